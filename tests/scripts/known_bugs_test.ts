import assert from "node:assert/strict";
import { KNOWN_BUGS, open } from "../../mod.ts";
import { runTrial } from "../../lib/repro/runner/trial.ts";
import { caseOf } from "../../scripts/known_bugs/case.ts";
import { allCases, BUG_CASES } from "../../scripts/known_bugs/cases.ts";
import { BACKEND, planted, report, SOFT_GPU } from "../support.ts";
import { PAGE, withTables } from "./known_bugs_page.ts";

const CASES = allCases();
const LONG = Deno.env.get("DENO_HIP_TEST_LONG") === "1";
/** A small device, on which the large cases skip themselves. */
const env = planted({ devices: SOFT_GPU ? 2 : 1, memoryMib: LONG ? 8192 : 256 });
const onSim = (name, fn) => Deno.test({ name, ignore: BACKEND !== "sim", fn });
const onHip = (name, fn) => Deno.test({ name, ignore: !SOFT_GPU, fn });

function wentWrong(cases) {
  return cases.filter(({ status }) => status !== "pass" && status !== "skip");
}

/** Runs one case in this process, on a simulator with a planted fault or with calls replaced. */
async function trial(name, { sim = {}, replace = () => ({}) } = {}) {
  using gpu = open({ backend: "sim", sim });
  const { api } = gpu.backend;
  const calls = Object.entries(replace(api)).map(([call, value]) => [call, { value }]);
  const backend = { ...gpu.backend, api: Object.create(api, Object.fromEntries(calls)) };
  const settings = { maxBytes: Infinity, repaired: false };
  const planned = { scenario: "known_bugs", name, ...caseOf(CASES[name], settings) };
  return (await runTrial(planned, { backend })).report;
}

onSim("known_bugs finds none on the simulator", async () => {
  const { cases } = await report("known_bugs", [], { env });
  assert.deepEqual(wentWrong(cases), []);
  assert.deepEqual(cases.map(({ name }) => name), Object.keys(CASES));
  for (const { name, reason } of cases.filter(({ status }) => status === "skip")) {
    assert.match(
      reason,
      /memory|NotSupported|D2D16|RootNodes|copies HIP|gfx targets|thorough|two dev/,
      name,
    );
  }
});

onHip("without its repair, a bug shows exactly where the list says", async () => {
  const { code, cases, environment } = await report("known_bugs", [], { env });
  const release = environment.runtimeVersion.split(".", 2).join(".");
  assert.equal(code, 1);
  for (const { name, knownBug, status } of wentWrong(cases)) {
    const { versions = [], suspected = [] } = KNOWN_BUGS[knownBug] ?? {};
    assert.ok([...versions, ...suspected].includes(release), `${name}: ${status} on ${release}`);
  }
  for (const [id, { name }] of Object.entries(BUG_CASES)) {
    if (!KNOWN_BUGS[id].versions.includes(release)) continue;
    // A race can hide from one run on a busy machine.
    const shown = wentWrong(cases).find((one) => one.name === name) ??
      wentWrong(
        (await report("known_bugs", ["--filter", name, "--repeat", "30"], { env })).cases,
      )[0];
    assert.equal(shown?.knownBug, id, `${id} did not show on ${release}`);
    assert.equal(shown.log?.match(/ReferenceError|TypeError/)?.[0], undefined, shown.log);
  }
});

onHip("with its repair, no bug shows", async () => {
  const { cases, environment } = await report("known_bugs", ["--repaired"], { env });
  const release = environment.runtimeVersion.split(".", 2).join(".");
  assert.deepEqual(wentWrong(cases), []);
  for (const [id, { name }] of Object.entries(BUG_CASES)) {
    if (!KNOWN_BUGS[id].versions.includes(release)) continue;
    assert.equal(cases.find((one) => one.name === name).status, "pass", id);
  }
});

Deno.test({
  name: "each bug's switch cures it, on the newest release that has it",
  ignore: !SOFT_GPU || !LONG,
  async fn() {
    using gpu = open();
    for (const [id, { versions, curedBy }] of Object.entries(KNOWN_BUGS)) {
      if (!curedBy || !gpu.backend.runtimeVersion.startsWith(`${versions.at(-1)}.`)) continue;
      const cured = { ...env, ...Object.fromEntries([curedBy.split("=")]) };
      const args = ["--filter", BUG_CASES[id].name, "--repeat", "5"];
      assert.equal((await report("known_bugs", args, { env: cured })).code, 0, id);
    }
  },
});

Deno.test("the page's tables are those of the list", () => {
  const page = Deno.readTextFileSync(PAGE);
  assert.ok(page === withTables(page), "Run: deno run -A tests/scripts/known_bugs_page.ts");
});

onSim("the cases of memsets fail when memsets lose bytes", async () => {
  const faults = "drop:kernels=blit,width=any,every=1";
  for (
    const name of [
      "memset at an odd address",
      "3D memset of part of a volume",
      "pitched memset node of bytes",
      "memset node after a copy from pinned memory",
      "hipMallocPitch of 256 x 256",
    ]
  ) assert.equal((await trial(name, { sim: { faults } })).diagnosis?.kind, "lost-write", name);
});

onSim("the cases of ordering fail when edges are ignored", async () => {
  const replace = (api) => ({
    hipGraphAddKernelNode: (node, graph, _parents, _count, parameters) =>
      api.hipGraphAddKernelNode(node, graph, null, 0n, parameters),
    hipGraphAddHostNode: (node, graph, _parents, _count, parameters) =>
      api.hipGraphAddHostNode(node, graph, null, 0n, parameters),
  });
  for (
    const name of [
      "disabled kernels in six chains",
      "disabled copy at a join",
      "one writer and 16 readers",
      "edge from a fork to a join",
      "fork after a child graph",
      "host node after a kernel",
    ]
  ) assert.ok((await trial(name, { replace })).mismatches?.total > 0, name);
});

onSim("other cases fail when their own bug is planted", async () => {
  const dropped = (call) => () => ({ [call]: () => 0 });
  const firstRowOnly = (api) => ({
    hipMemcpy2D: (to, toPitch, from, fromPitch, width, _height, kind) =>
      api.hipMemcpy2D(to, toPitch, from, fromPitch, width, 1n, kind),
  });
  const widthAsBytes = (api) => ({
    hipMemsetD2D16: (to, pitch, value, width, height) =>
      api.hipMemset2D(to, pitch, value & 0xff, width, height),
  });
  for (
    const [name, replace] of [
      ["update of a disabled kernel", dropped("hipGraphExecKernelNodeSetParams")],
      ["replay after its input changes", dropped("hipMemcpyAsync")],
      ["upload after a finished hipMemset", LONG && dropped("hipMemcpyAsync")],
      ["2D upload of a million one-byte rows", firstRowOnly],
      ["hipMemsetD2D16", widthAsBytes],
    ].filter(([, replace]) => replace)
  ) assert.ok((await trial(name, { replace })).mismatches?.total > 0, name);
});

onSim("a stale download is a bad read-back, and no XCD is blamed", async () => {
  const name = "copies through new pinned buffers";
  const { status, diagnosis } = await trial(name, { sim: { faults: "stale" } });
  assert.deepEqual([status, diagnosis.kind, diagnosis.xcds], ["fail", "bad-readback", []]);
});

onSim("a large case is skipped before it runs out of memory", async () => {
  const sim = { memoryBytes: 2 ** 30 };
  const { status, reason, checks } = await trial("launch of just under 2^32 threads", { sim });
  assert.deepEqual([status, checks], ["skip", 0]);
  assert.match(reason, /of device memory; 1 GiB is free/);
});
