import assert from "node:assert/strict";
import { open } from "../../mod.ts";
import { runTrial } from "../../lib/repro/runner/trial.ts";
import { knownBugs } from "../../scripts/known_bugs.ts";
import { caseOf, TRIED } from "../../scripts/known_bugs/bug.ts";
import { BACKEND, report, ROOT, SOFT_GPU } from "../support.ts";

const BUGS = knownBugs();
const LONG = Deno.env.get("DENO_HIP_TEST_LONG") === "1";
const LIMIT = LONG ? [] : ["--max-memory", "64M"];

function wentWrong(cases) {
  return cases.filter(({ status }) => status !== "pass" && status !== "skip");
}

/** Runs one case in this process, on a simulator with a planted fault or with calls replaced. */
async function trial(name, { sim = {}, replace = () => ({}) } = {}) {
  using gpu = open({ backend: "sim", sim });
  const { api } = gpu.backend;
  const calls = Object.entries(replace(api)).map(([call, value]) => [call, { value }]);
  const backend = { ...gpu.backend, api: Object.create(api, Object.fromEntries(calls)) };
  const planned = { scenario: "known_bugs", name, ...caseOf(BUGS[name], Infinity) };
  return (await runTrial(planned, { backend })).report;
}

Deno.test({
  name: "known_bugs finds none on the simulator",
  ignore: BACKEND !== "sim",
  async fn() {
    const { code, cases } = await report("known_bugs", LIMIT);
    assert.deepEqual(wentWrong(cases), []);
    assert.equal(code, 0);
    assert.equal(cases.length, Object.keys(BUGS).length);
    for (const { name, reason } of cases.filter(({ status }) => status === "skip")) {
      assert.match(reason, /memory|NotSupported|copies HIP 6\.3|no gfx targets|--thorough/, name);
    }
  },
});

Deno.test({
  name: "known_bugs finds just the bugs that it records as seen on this release",
  ignore: !SOFT_GPU,
  async fn() {
    const { code, cases, environment } = await report("known_bugs", LIMIT);
    const release = TRIED.find((it) => environment.runtimeVersion.startsWith(it.slice(0, 4)));
    const expected = Object.keys(BUGS).filter((name) => BUGS[name].seen.includes(release));
    const steady = (name) => !BUGS[name].intermittent;
    const found = wentWrong(cases).map(({ name }) => name);
    assert.deepEqual(found.filter(steady), expected.filter(steady));
    assert.equal(code, 1);
    // A crash is a case's result like any other, so it has the same notes.
    assert.ok(cases.some(({ status }) => status === "crash"));
    for (const { name, notes } of cases) assert.ok(notes.includes(`Source: ${BUGS[name].source}`));
  },
});

Deno.test("the cases of memsets fail when memsets lose bytes", async () => {
  const faults = "drop:kernels=blit,width=any,every=1";
  for (
    const name of [
      "memset at an odd address",
      "3D memset of part of a volume",
      "2D memsets on seven streams",
      "pitched memset node of bytes",
      "captured memset node after other kernels",
      "hipMallocPitch of 256 x 256",
    ]
  ) assert.equal((await trial(name, { sim: { faults } })).diagnosis?.kind, "lost-write", name);
});

Deno.test("the cases of ordering fail when edges are ignored", async () => {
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

Deno.test("other cases fail when their own bug is planted", async () => {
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

Deno.test("a stale download is a bad read-back, and no XCD is blamed", async () => {
  const name = "copies through new pinned buffers";
  const { status, diagnosis } = await trial(name, { sim: { faults: "stale" } });
  assert.deepEqual([status, diagnosis.kind, diagnosis.xcds], ["fail", "bad-readback", []]);
});

Deno.test("a large case is skipped before it runs out of memory", async () => {
  const sim = { memoryBytes: 2 ** 30 };
  const { status, reason, checks } = await trial("launch of 2^32 threads or more", { sim });
  assert.deepEqual([status, checks], ["skip", 0]);
  assert.match(reason, /of device memory; 1 GiB is free/);
});

Deno.test("the page of known bugs has every case, and says where it was seen", () => {
  const rows = Deno.readTextFileSync(`${ROOT}docs/known-bugs.md`).split("\n")
    .map((line) => line.split("|").slice(1, -1).map((cell) => cell.trim()));
  for (const [name, { seen, seenOnly }] of Object.entries(BUGS)) {
    const where = rows.find(([first]) => first === name)?.at(-1);
    if (seenOnly) assert.match(where, /^Only /, name);
    else assert.equal(where, seen.join(", ") || "None of them", name);
  }
});
