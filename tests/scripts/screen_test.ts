import assert from "node:assert/strict";
import { BACKEND, CAN_PLANT, planted, report, script } from "../support.ts";

const MIB = 2 ** 20;

function test(name, fn) {
  Deno.test({ name: `screen.ts ${name}`, ignore: !CAN_PLANT, fn });
}

function screened(args, device) {
  return report("screen", ["--backend", BACKEND, ...args], { env: planted(device) });
}

test("tests every GPU, and names the die of the one that is bad", async () => {
  const fault = "flip:device=1,xcd=2,width=16;flip:device=1,xcd=2,width=8";
  const { code, cases } = await screened(["--memory", "512K"], { fault, devices: 2, xcds: 6 });
  const [good, bad] = cases.toSorted((a, b) => a.device - b.device);
  assert.deepEqual([code, cases.length, good.status, bad.status], [1, 2, "pass", "fail"]);
  assert.deepEqual(good.coverage.xcds, [0, 1, 2, 3, 4, 5]);
  const { suspect, xcds, widths } = bad.diagnosis;
  assert.deepEqual([suspect, xcds, widths], ["writing-xcd", [2], [8, 16]]);
});

test("tells a stuck bit from the die on a GPU that has only one", async () => {
  const fault = "stuck:device=0,at=70001,bit=2,value=1;flip:device=1,width=any,at=70001";
  const { cases } = await screened(["--memory", "256K"], { fault, devices: 2, xcds: 1 });
  const verdicts = cases.toSorted((a, b) => a.device - b.device)
    .map(({ diagnosis }) => [diagnosis.suspect, diagnosis.xcds]);
  assert.deepEqual(verdicts, [["memory", []], [undefined, []]]);
});

test("takes a share of what is free, and goes on for a duration", async () => {
  const { code, cases: [{ coverage }] } = await screened(
    ["--memory", "1%", "--duration", "1s"],
    { memoryMib: 128 },
  );
  assert.equal(code, 0);
  assert.ok(coverage.memoryBytes > 0.6 * MIB && coverage.memoryBytes < 1.28 * MIB);
  assert.ok(coverage.seconds >= 1);
});

test("does not pass with too little memory, or with no GPU", async () => {
  const tooMuch = await screened(["--memory", "1G"], { memoryMib: 128 });
  assert.deepEqual([tooMuch.code, tooMuch.summary.pass, tooMuch.summary.fail], [2, 0, 0]);
  assert.equal((await script("screen", ["--memory", "1K"])).code, 2);
  const env = { DENO_HIP_BACKEND: "", SOFT_GPU_COUNT: "0" };
  assert.equal((await script("screen", [], { env })).code, 3);
});
