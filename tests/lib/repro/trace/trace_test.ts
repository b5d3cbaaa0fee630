import assert from "node:assert/strict";
import { SYMBOLS } from "../../../../ffi/hip/mod.ts";
import { observers } from "../../../../ffi/observer.ts";
import { TRAITS } from "../../../../lib/repro/trace/traits.ts";
import { type Backend, type Gpu, open, selectBackend, traced } from "../../../../mod.ts";
import { CAN_PLANT, planted, ROOT, script } from "../../../support.ts";

async function traceOf(use: (gpu: Gpu) => unknown): Promise<string> {
  let log = "";
  using gpu = open({ backend: await traced(selectBackend(), { write: (text) => log += text }) });
  await use(gpu);
  return log.replace(/ \(0x[0-9a-f]+\)/g, "");
}

function assertHas(log: string, ...parts: string[]): void {
  for (const part of parts) assert.ok(log.includes(part), `No ${part} in:\n${log}`);
}

Deno.test("traced() names pointers, handles, enums, members and outputs", async () => {
  const log = await traceOf((gpu) => {
    const [buffer, graph] = [gpu.malloc(64), gpu.graph()];
    const set = graph.memset(buffer.subarray(4, 12), 0xabcd, { elementSize: 2 });
    graph.copy({ from: buffer.subarray(0, 8), to: buffer.subarray(32), after: [set] });
    gpu.raw.hipMemsetD8(0n, 1, 1n);
    return gpu.info;
  });
  assertHas(
    log,
    "hipMalloc(ptr: out, size: 64) = hipSuccess, ptr: buffer1\n",
    "{dst: buffer1 + 4, elementSize: 2, height: 1, pitch: 8, value: 0xabcd, width: 4}",
    "graph: graph1, pDependencies: [node1], numDependencies: 1, dst: buffer1 + 32",
    "kind: hipMemcpyDeviceToDevice) = hipSuccess, pGraphNode: node2\n",
    "hipMemsetD8(dest: null, value: 1, count: 1) = hipErrorInvalidValue\n",
    '= hipSuccess, name: "',
  );
});

Deno.test("traced() shows a kernel's arguments by their types", async () => {
  const log = await traceOf((gpu) => {
    gpu.compile('extern "C" __global__ void k(char*, float, long long) {}')
      .kernel("k", ["ptr", "f32", "i64"])
      .launch({ grid: 2, block: 1 }, gpu.malloc(8).subarray(3), 1.5, -7);
  });
  assertHas(log, 'kname: "k"', "f: kernel1, gridDimX: 2", "kernelParams: (buffer1 + 3, 1.5, -7)");
});

Deno.test("traced() leaves no observer behind, and two traces each hear of kernels", async () => {
  const logs = ["", ""];
  const inner = await traced(selectBackend(), { write: (text) => logs[0] += text });
  const backend = await traced(inner, { write: (text) => logs[1] += text });
  assert.equal(observers.length, 0);
  {
    using gpu = open({ backend });
    assert.equal(observers.length, 1);
    gpu.compile('extern "C" __global__ void k(char*, float, long long) {}')
      .kernel("k", ["ptr", "f32", "i64"]).launch({ grid: 1, block: 1 }, null, 2, 3);
  }
  assert.equal(observers.length, 0);
  for (const log of logs) assertHas(log, "kernelParams: (null, 2, 3)");
});

Deno.test("traced() shows the calls that a repair really makes", async () => {
  const base = selectBackend();
  const knownBugs = new Set(["disabled-node-loses-order", "wide-fork-loses-edges"]);
  let log = "";
  const backend = await traced({ ...base, knownBugs }, { write: (text) => log += text });
  using gpu = open({ backend });
  const [buffer, graph] = [gpu.malloc(8), gpu.graph()];
  const root = graph.memset(buffer, 1);
  for (let i = 0; i < 6; i++) graph.memset(buffer.subarray(i, i + 1), 2, { after: [root] });
  log = "";
  assert.notEqual(graph.instantiate().repairs.length, 0);
  const [, given] = /hipGraphInstantiate\(pGraphExec: out, graph: (\w+)/.exec(log);
  assert.notEqual(given, "graph1");
  assert.match(log, new RegExp(`hipGraphAdd\\w+\\(.*graph: ${given}\\b`));
});

Deno.test("traced() names memory from a stream and from a graph", async () => {
  const log = await traceOf((gpu) => {
    using exact = open({ backend: gpu.backend, allowKnownBugs: true });
    exact.malloc(8, { stream: exact.stream() });
    const graph = exact.graph();
    const { node, buffer } = graph.malloc(16);
    graph.memset(buffer.subarray(4), 1, { after: [node] });
  });
  assertHas(log, "dev_ptr: buffer1\n", "pNodeParams.dptr: buffer2\n", "{dst: buffer2 + 4,");
});

Deno.test("the table of traits names real parameters, and has every call that allocates", () => {
  for (
    const [name, { allocates, reads = [], exchanges = [], opaque = [] }] of Object.entries(TRAITS)
  ) {
    const { at = [], size = [], rows = {} } = allocates ?? {};
    const parameters = SYMBOLS[name].c.parameters.map(([, parameter]) => parameter);
    for (const path of [at, size, Object.values(rows), reads, exchanges, opaque].flat()) {
      assert.ok(parameters.includes(path.split(".")[0]), `${name} has no ${path}`);
    }
  }
  const allocating = Object.keys(SYMBOLS).filter((name) =>
    /alloc/i.test(name) && /^(void\*|hipDeviceptr_t)\*$/.test(SYMBOLS[name].c.parameters[0][0])
  );
  assert.ok(allocating.length > 10);
  assert.deepEqual(allocating.filter((name) => !TRAITS[name]?.allocates), []);
});

Deno.test("traced() shows calls on another thread", async () => {
  const log = await traceOf(async (gpu) => {
    const graph = gpu.graph();
    graph.host(() => {});
    await graph.instantiate().run(gpu.stream());
  });
  const launch = "hipGraphLaunch(graphExec: exec1, stream: stream1)";
  assertHas(log, `${launch} begins on another thread\n`, `${launch} = hipSuccess\n`);
});

Deno.test("traced() writes a call before making it, and counts repeated polls", async () => {
  const base = selectBackend();
  const answers = [600, 600, 600, 0];
  let [log, seen] = ["", ""];
  const hipStreamQuery = (): number => (seen ||= log, answers.shift()!);
  const hipInit = (): never => assert.fail("absent");
  const api = Object.create(base.api, {
    hipStreamQuery: { value: hipStreamQuery },
    hipInit: { value: hipInit },
  });
  const backend: Backend = await traced({ ...base, api }, { write: (text) => log += text });
  while (backend.api.hipStreamQuery(0n) !== 0);
  assert.throws(() => backend.api.hipInit(0), /absent/);
  assert.equal(seen, "hipStreamQuery(stream: null)");
  assert.match(
    log,
    /NotReady\n\(the same, 2 more times\)\n.*= hipSuccess\nhipInit.* threw .*absent/,
  );
});

Deno.test(
  "--trace shows the call that crashed, and whose it was",
  { ignore: !CAN_PLANT },
  async () => {
    const args = ["--filter", "crash", "--trace", "--device", "all", "--json"];
    const env = planted({ devices: 2 });
    const { code, stdout, stderr } = await script(`${ROOT}tests/lib/repro/cpp/cases.ts`, args, {
      env,
    });
    assert.deepEqual([code, JSON.parse(stdout).summary.crash], [1, 2]);
    for (const device of [0, 1]) {
      const call = String.raw`hipMemcpy\(dst: buffer1, src: 0x8, .*HostToDevice\)(?! =)`;
      assert.match(stderr, new RegExp(String.raw`^\[device ${device}, pid \d+\] ${call}`, "m"));
    }
  },
);
