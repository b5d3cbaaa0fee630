import assert from "node:assert/strict";
import {
  BACKEND,
  CAN_PLANT,
  deno,
  planted,
  report,
  ROOT,
  script,
  SOFT_GPU,
  temporaryFolder,
} from "../support.ts";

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

test("refuses --emit-cpp, since a program would have none of its checks", async () => {
  using folder = temporaryFolder();
  const path = `${folder.path}/screen.cpp`;
  const { code, stderr } = await script("screen", ["--backend", BACKEND, "--emit-cpp", path]);
  assert.equal(code, 2);
  assert.match(stderr, /would have no check/);
  assert.throws(() => Deno.statSync(path), Deno.errors.NotFound);
});

Deno.test({
  name: "screen.ts accuses neither memory nor the copy path where kernels make the copies",
  ignore: !SOFT_GPU,
  async fn() {
    // soft-gpu ignores HSA_ENABLE_SDMA, while HIP itself obeys the other.
    for (
      const [variable, value, fault] of [
        ["GPU_FORCE_BLIT_COPY_SIZE", "65536", "flip:op=load,xcd=0,width=any,kernels=all,at=70001"],
        ["HSA_ENABLE_SDMA", "0", "flip:op=download,at=70001"],
      ]
    ) {
      const args = ["--memory", "256K", "--env", `${variable}=${value}`];
      const { code, cases: [{ diagnosis }] } = await screened(args, { fault });
      assert.deepEqual([code, diagnosis.suspect], [1, undefined]);
      assert.match(diagnosis.summary, new RegExp(`Nothing is named: ${variable}`));
    }
  },
});

test("advises a drain where GPUs are expected and there is none", async () => {
  const args = ["--memory", "256K", "--expect-devices", "8"];
  const { code, advice } = await screened(args, { devices: "0" });
  assert.deepEqual([code, advice.kind], [1, "suspect-hardware"]);
  assert.match(advice.summary, /Found 0 devices.* is 8, or the driver/);
});

test("runs from main.ts with no npm package at hand", async () => {
  using folder = temporaryFolder();
  const args = ["run", "-A", "--cached-only", "scripts/main.ts", "screen", "--list"];
  const { code, stdout } = await deno(args, { env: { DENO_DIR: folder.path } });
  assert.deepEqual([code, stdout], [0, "screen: memory\n"]);
});

test("as a health check, drains for a fault in any of several runs", async () => {
  using folder = temporaryFolder();
  Deno.writeTextFileSync(`${folder.path}/scontrol`, '#!/bin/sh\necho "$@"\n', { mode: 0o755 });
  const faults = "DENO_HIP_SIM_FAULT=,flip:xcd=1";
  const { code, stdout } = await new Deno.Command(`${ROOT}cluster/health-check.sh`, {
    args: [`${ROOT}scripts/screen.ts`, "--backend", "sim", "--memory", "256K", "--env", faults],
    env: { DENO: Deno.execPath(), PATH: `${folder.path}:${Deno.env.get("PATH")}` },
  }).output();
  assert.equal(code, 1);
  assert.match(new TextDecoder().decode(stdout), /State=DRAIN Reason=.*XCD 1/);
});
