import assert from "node:assert/strict";
import { open } from "../../../../mod.ts";
import { assertBytes, bufferOf, kernels, ONE, refuses } from "../helpers.ts";

for (const allowKnownBugs of [false, true]) {
  const how = allowKnownBugs ? ", with no repair" : "";
  Deno.test(`a memset node keeps its own parameters after its executable is retargeted${how}`, async () => {
    using gpu = open({ allowKnownBugs });
    const [first, second, graph] = [bufferOf(gpu, 0, 0), bufferOf(gpu, 0, 0, 0), gpu.graph()];
    const node = graph.memset(first, 0x201, { elementSize: 2 });
    using exec = graph.instantiate();
    exec.setMemset(node, second, 9);
    await exec.run();
    assertBytes(second, [9, 9, 9]);
    const shape = { elementSize: 2, widthBytes: 2, height: 1, pitchBytes: 2 };
    assert.deepEqual(node.parameters(), {
      kind: "memset",
      address: first.address,
      value: 0x201,
      ...shape,
    });
  });
}

Deno.test("setting a node's own parameters changes only the executables made afterwards", async () => {
  using gpu = open();
  const { add, late } = kernels(gpu);
  const [buffer, host, graph] = [bufferOf(gpu, 0, 0), new Uint8Array(2), gpu.graph()];
  const set = graph.memset(buffer, 1);
  const run = graph.kernel(add, { ...ONE, after: [set] }, buffer, 2, 10);
  const back = graph.copy({ from: buffer.subarray(0, 1), to: host, after: [run] });
  using before = graph.instantiate();
  graph.setMemset(set, buffer, 2);
  graph.setKernel(run, late, { grid: [1, 2], block: 3 }, buffer, 7, 4);
  graph.setCopy(back, { from: buffer, to: host });
  await before.run();
  assert.deepEqual([...host], [11, 0]);
  await graph.instantiate().run();
  assert.deepEqual([...host], [7, 2]);

  assert.equal(set.parameters().value, 2);
  assert.deepEqual(run.parameters(), {
    kind: "kernel",
    handle: late.handle,
    grid: [1, 2, 1],
    block: [3, 1, 1],
    sharedBytes: 0,
    arguments: [buffer.address, 7, 4],
  });
  assert.deepEqual([back.parameters().from, back.parameters().byteLength], [buffer.address, 2]);
  refuses(TypeError, /kind is kernel, not memset/, () => graph.setMemset(run, buffer, 0));
  refuses(TypeError, /keep its kinds/, () => graph.setCopy(back, { from: host, to: buffer }));
});

Deno.test("a captured memset of rows can be read and set, however it was captured", async () => {
  using gpu = open();
  const [buffer, stream] = [bufferOf(gpu, 0, 0, 0, 0), gpu.stream()];
  const column = (x) => buffer.subarray(x).pitched({ pitchBytes: 2, widthBytes: 1, height: 2 });
  const graph = stream.capture(() => column(0).memset(1, { stream }));
  const [node] = graph.nodes();
  graph.setMemset(node, column(1), 2);
  const { kind, value, height } = node.parameters();
  assert.deepEqual([kind, value, height], ["memset", 2, 2]);
  await graph.instantiate().run(stream);
  assertBytes(buffer, [0, 2, 0, 2]);
});

Deno.test("toDot() shows kernels' names, sizes and what is disabled", () => {
  using gpu = open();
  const [buffer, graph] = [gpu.malloc(4096), gpu.graph()];
  const set = graph.memset(buffer, 0x42);
  const run = graph.kernel(
    kernels(gpu).add,
    { grid: [2, 3], block: 64, after: [set] },
    buffer,
    1,
    1,
  );
  graph.copy({ from: buffer.subarray(0, 3), to: new Uint8Array(3), after: [run] });
  const lines = [
    "digraph {",
    '  n0 [label="0: memset 4 KiB to 0x42"];',
    '  n1 [label="1: kernel add <<<2x3, 64>>>"];',
    '  n2 [label="2: copy 3 bytes, device to array"];',
    "  n0 -> n1;",
    "  n1 -> n2;",
    "}\n",
  ];
  using exec = graph.instantiate();
  exec.setEnabled(run, false);
  assert.equal(graph.toDot(), lines.join("\n"));
  const off = '  n1 [label="1: kernel add <<<2x3, 64>>> (disabled)", style=dashed];';
  assert.equal(exec.toDot(), lines.with(2, off).join("\n"));
});

Deno.test("upload() runs nothing, and the launch after it does", async () => {
  using gpu = open();
  const [buffer, stream, graph] = [bufferOf(gpu, 0), gpu.stream(), gpu.graph()];
  graph.memset(buffer, 1);
  using exec = graph.instantiate();
  exec.upload(stream);
  await stream.done();
  assertBytes(buffer, [0]);
  await exec.run(stream);
  assertBytes(buffer, [1]);
});

Deno.test("each node of a large clone is its original's counterpart", () => {
  using gpu = open();
  const [buffer, graph, nodes] = [gpu.malloc(500), gpu.graph(), []];
  for (let i = 0; i < 500; i++) nodes.push(graph.memset(buffer.subarray(i), 1));
  for (let i = 1; i < 500; i += 3) graph.addEdge(nodes[i], nodes[i * i % i + (i >> 1)]);
  const clone = graph.clone();
  nodes.forEach((node, i) => assert.equal(clone.find(node).parameters().widthBytes, 500 - i));
});

Deno.test("a host function runs between a stream's earlier and later work, also under capture", async () => {
  using gpu = open();
  const { late, slowly } = kernels(gpu);
  const [flag, stream, seen] = [gpu.mallocHost(1), gpu.stream(), []];
  const work = () => {
    late.launch({ ...ONE, stream }, flag, 7, slowly);
    stream.host(() => seen.push(flag.bytes[0]));
    late.launch({ ...ONE, stream }, flag, 8, 0);
  };
  work();
  stream.synchronize();
  const graph = stream.capture(work);
  assert.deepEqual([seen, graph.nodes().map(({ kind }) => kind)], [[7], [
    "kernel",
    "host",
    "kernel",
  ]]);
  await graph.instantiate().run(stream);
  assert.deepEqual([seen, flag.bytes[0]], [[7, 7], 8]);
  refuses(TypeError, /cannot be async/, () => stream.host(() => Promise.resolve()));
});

Deno.test("only a relaxed capture lets its thread allocate", () => {
  using gpu = open();
  const stream = gpu.stream();
  const allocating = (mode) => stream.capture(() => gpu.malloc(1), { mode });
  for (const mode of ["global", "thread-local"]) {
    assert.throws(() => allocating(mode), { code: 900 });
  }
  assert.deepEqual(allocating("relaxed").nodes(), []);
  refuses(TypeError, /mode must be/, () => allocating("local"));
});
