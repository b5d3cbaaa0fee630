import assert from "node:assert/strict";
import { hipHostNodeParams, hipMemsetParams } from "../../../ffi/hip/mod.ts";
import { pack } from "../../../ffi/struct.ts";
import { DEFAULT, list, memsetParams, ok, out, rule, sim } from "../harness.ts";

rule("hipGraphAddMemsetNode refuses what AMD's own test expects it to", (rig) => {
  const [graph, dst, node] = [rig.graph(), rig.malloc(1024), list(0n)];
  const add = rig.api.hipGraphAddMemsetNode;
  const good = memsetParams({ dst, width: 1024n });
  ok(add(node, graph, null, 0n, good));
  const statuses = [
    add(null, graph, null, 0n, good),
    add(node, 0n, null, 0n, good),
    add(node, graph, null, 2n ** 31n - 1n, good),
    add(node, graph, null, 9n, good),
    add(node, graph, null, 0n, null),
    add(node, graph, null, 0n, pack(hipMemsetParams, {})),
    ...[{ dst: 0n }, { elementSize: 9 }, { height: 0n }, { width: 0n }, { height: 2n, pitch: 513n }]
      .map((change) => add(node, graph, null, 0n, memsetParams({ dst, ...change }))),
  ];
  assert.deepEqual(statuses, statuses.map(() => 1));
});

rule("nodes can be disabled and enabled, while they are part of the executable", (rig) => {
  const { api } = rig;
  const [graph, dst, flag] = [rig.graph(), rig.filled(1, 0), new Uint32Array(1)];
  const parameters = memsetParams({ dst, value: 7 });
  const [node, empty] = [rig.memsetNode(graph, parameters), rig.emptyNode(graph)];
  const executable = rig.instantiate(graph);
  for (const enabled of [0, 2 ** 31 - 1]) {
    ok(api.hipGraphNodeSetEnabled(executable, node, enabled));
    ok(api.hipGraphNodeGetEnabled(executable, node, flag));
    rig.run(executable);
    assert.deepEqual([flag[0], rig.read(dst, 1)[0]], [enabled, enabled && 7]);
  }
  const [late, foreign] = [graph, rig.graph()].map((owner) => rig.memsetNode(owner, parameters));
  for (const bad of [0n, empty, late, foreign]) {
    assert.equal(api.hipGraphNodeSetEnabled(executable, bad, 1), 1);
  }
  assert.equal(api.hipGraphNodeSetEnabled(0n, node, 1), 1);
  ok(api.hipGraphDestroy(graph));
  assert.equal(api.hipGraphNodeSetEnabled(executable, node, 1), 1);
});

Deno.test("anything destroyed gives an error, never a crash", () => {
  const rig = sim();
  const { api } = rig;
  const [graph, dst] = [rig.graph(), rig.malloc(1)];
  const [kept, removed] = [0, 1].map(() => rig.memsetNode(graph, memsetParams({ dst })));
  const executable = rig.instantiate(graph);
  ok(api.hipGraphDestroyNode(removed));
  assert.equal(api.hipGraphNodeSetEnabled(executable, removed, 1), 1);
  ok(api.hipFree(dst));
  assert.equal(api.hipGraphLaunch(executable, 0n), 1);
  ok(api.hipGraphExecDestroy(executable));
  assert.equal(api.hipGraphNodeSetEnabled(executable, kept, 1), 1);
  assert.equal(api.hipGraphExecDestroy(executable), 1);
  ok(api.hipGraphDestroy(graph));
  assert.equal(api.hipGraphAddEmptyNode(list(0n), graph, null, 0n), 1);
  assert.equal(api.hipGraphDestroy(graph), 401);
});

rule("edges are checked when added, and cycles when the graph is used", (rig) => {
  const { api } = rig;
  const graph = rig.graph();
  const a = rig.emptyNode(graph);
  const b = rig.emptyNode(graph, a);
  const add = (from: bigint, to: bigint): number =>
    api.hipGraphAddDependencies(graph, list(from), list(to), 1n);
  const removeBackEdge = (): number => api.hipGraphRemoveDependencies(graph, list(b), list(a), 1n);
  assert.deepEqual([add(a, b), add(a, a), add(a, rig.emptyNode(rig.graph()))], [1, 1, 1]);
  assert.equal(removeBackEdge(), 1);
  ok(add(b, a));
  assert.equal(api.hipGraphInstantiate(list(0n), graph, null, null, 0n), 1);
  assert.equal(api.hipGraphGetNodes(graph, null, list(0n)), 1);
  ok(removeBackEdge());

  const c = rig.emptyNode(graph);
  const [nodes, count] = [list(9n, 9n, 9n, 9n), list(4n)];
  ok(api.hipGraphGetNodes(graph, nodes, count));
  assert.deepEqual([count[0], ...nodes], [3n, a, c, b, 0n]);
  const clone = out((pointer) => api.hipGraphClone(pointer, graph));
  ok(api.hipGraphDestroyNode(out((pointer) => api.hipGraphNodeFindInClone(pointer, a, clone))));
  assert.deepEqual([rig.size(graph), rig.size(clone)], [[3, 1], [2, 0]]);
});

Deno.test("a missing edge shows", () => {
  const rig = sim();
  const [graph, dst] = [rig.graph(), rig.malloc(1)];
  const [first, second] = [1, 2].map((value) =>
    rig.memsetNode(graph, memsetParams({ dst, value }))
  );
  rig.run(rig.instantiate(graph));
  assert.equal(rig.read(dst, 1)[0], 1);
  ok(rig.api.hipGraphAddDependencies(graph, list(first), list(second), 1n));
  rig.run(rig.instantiate(graph));
  assert.equal(rig.read(dst, 1)[0], 2);
});

rule("a child graph is copied when added, and runs in its place", (rig) => {
  const { api } = rig;
  const [graph, child, dst, event] = [rig.graph(), rig.graph(), rig.filled(3, 0), rig.event()];
  const inner = rig.memsetNode(child, memsetParams({ dst, value: 1, width: 2n }));
  rig.memsetNode(child, memsetParams({ dst: dst + 1n, value: 2 }), inner);
  const nested = out((p) => api.hipGraphAddChildGraphNode(p, graph, null, 0n, child));
  ok(api.hipGraphDestroy(child));
  const copy = out((p) =>
    api.hipGraphAddMemcpyNode1D(p, graph, list(nested), 1n, dst + 2n, dst + 1n, 1n, DEFAULT)
  );
  out((p) => api.hipGraphAddEventRecordNode(p, graph, list(copy), 1n, event));
  rig.run(rig.instantiate(graph));
  assert.deepEqual([...rig.read(dst, 3)], [1, 2, 2]);
  ok(api.hipEventElapsedTime(new Float32Array(1), event, event));
});

Deno.test("a host node runs in order, in a later macrotask when launched off the thread", async () => {
  const rig = sim();
  const { address, bytes } = rig.pinned(1);
  const seen: unknown[] = [];
  const callback = new Deno.UnsafeCallback(
    { parameters: ["u64"], result: "void" },
    (userData) => void seen.push(userData, bytes[0]),
  );
  const [graph, stream] = [rig.graph(), rig.stream()];
  const fill = rig.memsetNode(graph, memsetParams({ dst: address, value: 5 }));
  const fn = Deno.UnsafePointer.value(callback.pointer);
  const parameters = pack(hipHostNodeParams, { fn, userData: 77n });
  out((p) => rig.api.hipGraphAddHostNode(p, graph, list(fill), 1n, parameters));

  ok(await rig.backend.offThread.hipGraphLaunch(rig.instantiate(graph), stream));
  const waiting = rig.backend.offThread.hipStreamSynchronize(stream);
  await Promise.resolve();
  assert.equal(seen.length, 0);
  ok(await waiting);
  callback.close();
  assert.deepEqual(seen, [77n, 5]);
});

rule("a node's parameters can change, within HIP's limits", (rig) => {
  const { api } = rig;
  const [graph, dst, source] = [rig.graph(), rig.filled(8, 0), rig.filled(8, 9)];
  const rows = { dst, height: 2n, pitch: 2n };
  const fill = rig.memsetNode(graph, memsetParams(rows));
  const copy = out((p) =>
    api.hipGraphAddMemcpyNode1D(p, graph, null, 0n, dst + 4n, source, 1n, DEFAULT)
  );
  const executable = rig.instantiate(graph);
  const setFill = (change: object): number =>
    api.hipGraphExecMemsetNodeSetParams(executable, fill, memsetParams({ ...rows, ...change }));
  const setCopy = (count: bigint, kind: number): number =>
    api.hipGraphExecMemcpyNodeSetParams1D(executable, copy, dst + 6n, source, count, kind);
  assert.deepEqual([setFill({ value: 3, pitch: 3n }), setFill({ width: 2n })], [0, 1]);
  assert.deepEqual([setCopy(2n, DEFAULT), setCopy(0n, DEFAULT), setCopy(1n, 3)], [0, 1, 1]);
  rig.run(executable);
  assert.deepEqual([...rig.read(dst, 8)], [3, 0, 0, 3, 0, 0, 9, 9]);
});

Deno.test("a launch is unaffected by later changes to its executable", () => {
  const rig = sim();
  const [graph, dst] = [rig.graph(), rig.malloc(1)];
  const node = rig.memsetNode(graph, memsetParams({ dst, value: 1 }));
  const executable = rig.instantiate(graph);
  ok(rig.api.hipGraphLaunch(executable, 0n));
  ok(rig.api.hipGraphExecMemsetNodeSetParams(executable, node, memsetParams({ dst, value: 2 })));
  ok(rig.api.hipGraphExecDestroy(executable));
  assert.equal(rig.read(dst, 1)[0], 1);
});

rule("an update takes a graph of the same shape, or says why not", (rig) => {
  const dst = rig.filled(8, 0);
  const fill = (graph: bigint, change = {}): bigint =>
    rig.memsetNode(graph, memsetParams({ dst, ...change }));
  const original = rig.graph();
  rig.emptyNode(original, fill(original));
  const executable = rig.instantiate(original);
  const update = (build: (graph: bigint) => unknown): number[] => {
    const [graph, reason] = [rig.graph(), new Int32Array(1)];
    build(graph);
    return [rig.api.hipGraphExecUpdate(executable, graph, list(0n), reason), reason[0]];
  };
  assert.deepEqual(update(fill), [910, 2]);
  assert.deepEqual(update((g) => [fill(g), rig.emptyNode(g)]), [910, 2]);
  assert.deepEqual(update((g) => [fill(g), fill(g)]), [910, 3]);
  assert.deepEqual(update((g) => rig.emptyNode(g, fill(g, { value: 4, width: 2n }))), [0, 0]);
  rig.run(executable);
  assert.deepEqual([...rig.read(dst, 3)], [4, 4, 0]);
});

Deno.test("a chain of 100,000 nodes runs in order", () => {
  const rig = sim();
  const [graph, dst] = [rig.graph(), rig.malloc(1)];
  const last = list(rig.memsetNode(graph, memsetParams({ dst, value: 1 })));
  for (let i = 0; i < 100_000; i++) ok(rig.api.hipGraphAddEmptyNode(last, graph, last, 1n));
  rig.memsetNode(graph, memsetParams({ dst, value: 2 }), last[0]);
  rig.run(rig.instantiate(graph));
  assert.equal(rig.read(dst, 1)[0], 2);
});
