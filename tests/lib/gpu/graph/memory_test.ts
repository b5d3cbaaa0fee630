import assert from "node:assert/strict";
import { open } from "../../../../mod.ts";
import { CAN_PLANT } from "../../../support.ts";
import { assertBytes, bufferOf, kernels, ONE, refuses } from "../helpers.ts";

/** Scenarios get HIP's own allocation nodes, which on AMD nothing else does. */
function testBothWays(name, body) {
  for (const allowKnownBugs of [false, true]) {
    Deno.test(`${name}${allowKnownBugs ? ", with no repair" : ""}`, async () => {
      using gpu = open({ allowKnownBugs });
      await body(gpu, gpu.stream());
    });
  }
}

const kindsOf = (graph) => graph.nodes().map(({ kind }) => kind);

testBothWays("memory from a stream is freed in that stream's order", async (gpu, stream) => {
  const { late, move, slowly } = kernels(gpu);
  const results = bufferOf(gpu, 0, 0, 0);
  for (let i = 0; i < 3; i++) {
    using scratch = gpu.malloc(1 << 20, { stream });
    late.launch({ ...ONE, stream }, scratch, i + 1, slowly);
    move.launch({ ...ONE, stream }, results.subarray(i), scratch);
  }
  await stream.done();
  assertBytes(results, [1, 2, 3]);

  const outlasting = gpu.malloc(2, { stream });
  outlasting.memset(5, { stream });
  stream[Symbol.dispose]();
  assertBytes(outlasting, [5, 5]);
  outlasting[Symbol.dispose]();
  refuses(TypeError, /disposed/, () => outlasting.memset(0));
  refuses(TypeError, /disposed/, () => gpu.malloc(1, { stream }));
});

testBothWays("a graph allocates, uses and frees memory at each launch", async (gpu, stream) => {
  const { add } = kernels(gpu);
  const [result, graph] = [bufferOf(gpu, 0), gpu.graph()];
  const { node, buffer } = graph.malloc(100);
  const filled = graph.copy({ from: result, to: buffer, after: [node] });
  const added = graph.kernel(add, { ...ONE, after: [filled] }, buffer, 1, 2);
  graph.free(buffer, {
    after: [graph.copy({ from: buffer.subarray(0, 1), to: result, after: [added] })],
  });
  assert.deepEqual(node.parameters(), { kind: "malloc", address: buffer.address, byteLength: 100 });
  buffer[Symbol.dispose]();
  assert.deepEqual(kindsOf(graph), ["malloc", "copy", "kernel", "copy", "free"]);
  using exec = graph.instantiate();
  graph[Symbol.dispose]();
  for (let i = 0; i < 3; i++) await exec.run(stream);
  assertBytes(result, [6]);
});

testBothWays("a capture makes nodes of an allocation and of its disposal", async (gpu, stream) => {
  const result = bufferOf(gpu, 0, 0, 0, 0);
  using graph = stream.capture(() => {
    using scratch = gpu.malloc(4, { stream });
    scratch.memset(7, { stream });
    gpu.copy({ from: scratch, to: result, stream });
  });
  assert.deepEqual(kindsOf(graph), ["malloc", "memset", "copy", "free"]);
  using exec = graph.instantiate();
  await exec.run(stream);
  assertBytes(result, [7, 7, 7, 7]);
  assert.equal(gpu.liveHandles, 4);
});

// ROCm/rocm-libraries#8105
testBothWays("memory that a captured graph allocated outlives the graph", async (gpu, stream) => {
  let buffer;
  {
    using graph = stream.capture(() => buffer = gpu.malloc(3, { stream }));
    using exec = graph.instantiate();
    await exec.run(stream);
  }
  buffer.memset(9);
  assertBytes(buffer, [9, 9, 9]);
  buffer[Symbol.dispose]();
});

Deno.test("allocation nodes work in a graph that needs a repair", async () => {
  using gpu = open();
  const [result, graph] = [gpu.malloc(4), gpu.graph()];
  const fills = [0, 1].map((i) => {
    const { node, buffer } = graph.malloc(8);
    using _ = buffer;
    const rows = buffer.pitched({ pitchBytes: 4, widthBytes: 2, height: 2 });
    const set = graph.memset(rows, 0x101 * (i + 1), { elementSize: 2, after: [node] });
    const copied = graph.copy({
      from: buffer.subarray(4, 6),
      to: result.subarray(2 * i),
      after: [set],
    });
    graph.free(buffer, { after: [copied] });
    return copied;
  });
  using exec = graph.instantiate();
  await exec.run();
  assertBytes(result, [1, 1, 2, 2]);
  result.memset(0);
  exec.setEnabled(fills[0], false);
  await exec.run();
  assertBytes(result, [0, 0, 2, 2]);
});

Deno.test(
  "ordered memory is given back, whichever owner goes last",
  { ignore: !CAN_PLANT },
  async () => {
    using gpu = open();
    const stream = gpu.stream(), size = 2 ** 26, { freeBytes } = gpu.memory();
    for (const order of ["bge", "gbe", "geb", "egb"]) {
      for (
        const [frees, launches] of [[false, false], [false, true], [true, false], [true, true]]
      ) {
        const g = gpu.graph(), { node, buffer: b } = g.malloc(size);
        if (frees) g.free(b, { after: [node] });
        const e = g.instantiate();
        if (launches) await e.run(stream);
        for (const name of order) ({ b, g, e })[name][Symbol.dispose]();
      }
    }
    for (let i = 0; i < 16; i++) gpu.malloc(size, { stream })[Symbol.dispose]();
    stream.synchronize();
    assert.ok(freeBytes - gpu.memory().freeBytes <= size, "Memory leaked");
  },
);

Deno.test("misuse of allocation nodes is refused", () => {
  using gpu = open();
  const graph = gpu.graph(), { node, buffer } = graph.malloc(1);
  refuses(TypeError, /cannot be cloned/, () => graph.clone());
  refuses(TypeError, /cannot be a child/, () => gpu.graph().child(graph));
  refuses(TypeError, /cannot be removed/, () => graph.remove(node));
  refuses(TypeError, /only what a graph allocates/, () => graph.free(gpu.malloc(1)));
  refuses(RangeError, /byteLength/, () => graph.malloc(0));
  const exec = graph.instantiate();
  refuses(TypeError, /an update/, () => exec.update(graph));
  buffer[Symbol.dispose]();
  refuses(TypeError, /buffer was disposed/, () => exec.launch());
});
