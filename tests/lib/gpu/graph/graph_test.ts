import assert from "node:assert/strict";
import { open } from "../../../../mod.ts";
import { assertBytes, bufferOf, kernels, ONE, refuses } from "../helpers.ts";

const pairs = (graph) =>
  graph.edges().map(({ from, to }) => [from, to].map((it) => graph.nodes().indexOf(it)).join(">"));

/** Adds nodes so that each follows the one before. */
function chain(...adders) {
  let after = [];
  return adders.map((add) => (after = [add({ after })])[0]);
}

Deno.test("every kind of node runs, in order, on each launch", async () => {
  using gpu = open();
  const { add } = kernels(gpu);
  const [buffer, event, stream] = [gpu.malloc(4), gpu.event(), gpu.stream()];
  const [host, seen] = [new Uint8Array(4), []];
  const [graph, inner] = [gpu.graph(), gpu.graph()];
  inner.kernel(add, ONE, buffer, 1, 100);
  const nodes = chain(
    (it) => graph.memset(buffer, 1, it),
    (it) => graph.fill(buffer.subarray(2), [2, 3], it),
    (it) => graph.kernel(add, { ...ONE, ...it }, buffer, 4, 10),
    (it) => graph.empty(it),
    (it) => graph.child(inner, it),
    (it) => graph.record(event, it),
    (it) => graph.wait(event, it),
    (it) => graph.copy({ from: buffer, to: host, ...it }),
    (it) => graph.host(() => seen.push(host.join()), it),
  );
  inner[Symbol.dispose]();
  assert.deepEqual(graph.nodes(), nodes);
  assert.equal(
    nodes.map(({ kind }) => kind).join(),
    "memset,kernel,kernel,empty,child,record,wait,copy,host",
  );
  using exec = graph.instantiate();
  graph[Symbol.dispose]();
  await exec.run();
  host.fill(0);
  await exec.run(stream);
  assert.deepEqual(seen, ["111,11,12,13", "111,11,12,13"]);
});

Deno.test("a node waits for all of its parents", async () => {
  using gpu = open();
  const { late, slowly } = kernels(gpu);
  const [buffer, host] = [bufferOf(gpu, ...Array(16).fill(0)), new Uint8Array(16)];
  using graph = gpu.graph();
  const root = graph.memset(buffer, 1);
  const after = [...host.keys()].map((i) =>
    graph.kernel(late, { ...ONE, after: [root] }, buffer.subarray(i), i, i % 5 ? 0 : slowly / 4)
  );
  graph.copy({ from: buffer, to: host, after });
  await graph.instantiate().run();
  assertBytes(host, host.keys());
});

Deno.test("a child with branches runs between its neighbours in a chain", async () => {
  using gpu = open();
  const { late, move, slowly } = kernels(gpu);
  const [a, b, c] = [0, 0, 0].map((byte) => bufferOf(gpu, byte));
  const [graph, inner] = [gpu.graph(), gpu.graph()];
  inner.empty();
  inner.kernel(move, ONE, b, a);
  chain(
    (it) => graph.kernel(late, { ...ONE, ...it }, a, 7, slowly),
    (it) => graph.child(inner, it),
    (it) => graph.kernel(move, { ...ONE, ...it }, c, b),
  );
  await graph.instantiate().run();
  assertBytes(c, [7]);
});

Deno.test("a graph with no nodes runs", async () => {
  using gpu = open();
  using graph = gpu.graph();
  await graph.clone().instantiate().run();
  assert.deepEqual([graph.nodes(), graph.edges(), graph.toDot()], [[], [], "digraph {\n}\n"]);
});

Deno.test("edges are added, removed, listed and drawn", async () => {
  using gpu = open();
  using buffer = gpu.malloc(1);
  using graph = gpu.graph();
  const [a, b] = chain((it) => graph.memset(buffer, 1, it), (it) => graph.memset(buffer, 2, it));
  const c = graph.empty({ after: [a, b, a] });
  assert.deepEqual(pairs(graph), ["0>1", "0>2", "1>2"]);
  assert.throws(() => graph.addEdge(a, b), { name: "HipError", code: 1 });
  assert.throws(() => graph.removeEdge(b, a), { name: "HipError", code: 1 });
  refuses(RangeError, /itself/, () => graph.addEdge(a, a));
  graph.addEdge(b, a);
  for (const copy of ["instantiate", "clone"]) refuses(RangeError, /cycle/, () => graph[copy]());
  graph.removeEdge(a, b);
  graph.remove(c);
  assert.equal(
    graph.toDot(),
    'digraph {\n  n0 [label="0: memset 1 byte to 0x01"];\n  n1 [label="1: memset 1 byte to 0x02"];\n  n1 -> n0;\n}\n',
  );
  await graph.instantiate().run();
  assertBytes(buffer, [1]);
});

Deno.test("a clone and an executable are independent of their graph", async () => {
  using gpu = open();
  using buffer = gpu.malloc(1);
  using graph = gpu.graph();
  const [, b] = chain((it) => graph.memset(buffer, 1, it), (it) => graph.memset(buffer, 2, it));
  const [clone, exec] = [graph.clone(), graph.instantiate()];
  assert.deepEqual(pairs(clone), ["0>1"]);
  clone.remove(clone.find(b));
  graph.memset(buffer, 3, { after: [b] });
  await exec.run();
  assertBytes(buffer, [2]);
  await clone.instantiate().run();
  assertBytes(buffer, [1]);
  refuses(TypeError, /not cloned/, () => graph.find(b));
});

/** A memset of byte 0, a copy to byte 1 and a kernel on byte 2. */
function threeSteps(gpu, { late }, buffer, value) {
  const graph = gpu.graph();
  const nodes = chain(
    (it) => graph.memset(buffer.subarray(0, 1), value, it),
    (it) => graph.copy({ from: Uint8Array.of(value), to: buffer.subarray(1), ...it }),
    (it) => graph.kernel(late, { ...ONE, ...it }, buffer.subarray(2), value, 0),
  );
  return { graph, nodes };
}

Deno.test("each node is disabled and enabled in one executable only", async () => {
  using gpu = open();
  using buffer = gpu.malloc(3);
  const { graph, nodes } = threeSteps(gpu, kernels(gpu), buffer, 7);
  const [exec, other] = [graph.instantiate(), graph.instantiate()];
  for (const [i, node] of nodes.entries()) {
    for (const enabled of [false, true]) {
      exec.setEnabled(node, enabled);
      assert.deepEqual([exec.isEnabled(node), other.isEnabled(node)], [enabled, true]);
      buffer.memset(0);
      await exec.run();
      assertBytes(buffer, [7, 7, 7].with(i, enabled ? 7 : 0));
    }
  }
});

Deno.test("nodes of an executable take new parameters, even while disabled", async () => {
  using gpu = open();
  const compiled = kernels(gpu);
  const [old, fresh] = [gpu.malloc(3), bufferOf(gpu, 0, 0, 0, 0, 0, 0, 0, 0, 1)];
  const { graph, nodes } = threeSteps(gpu, compiled, old, 7);
  using exec = graph.instantiate();
  await exec.run();
  for (const node of nodes) exec.setEnabled(node, false);
  exec.setMemset(nodes[0], fresh.subarray(1, 6), 4);
  exec.setCopy(nodes[1], { from: Uint8Array.of(5, 6), to: fresh.subarray(6) });
  exec.setKernel(nodes[2], compiled.add, { grid: 1, block: 2 }, fresh.subarray(7), 2, 10);
  for (const node of nodes) exec.setEnabled(node, true);
  old[Symbol.dispose]();
  await exec.run();
  assertBytes(fresh, [0, 4, 4, 4, 4, 4, 5, 16, 11]);
  refuses(TypeError, /kind is copy, not memset/, () => exec.setMemset(nodes[1], fresh, 1));
  const download = { from: fresh, to: new Uint8Array(9) };
  refuses(TypeError, /kinds of memory/, () => exec.setCopy(nodes[1], download));
});

Deno.test("new parameters do not reach a launch that is already queued", () => {
  using gpu = open();
  const compiled = kernels(gpu);
  const [first, second] = [bufferOf(gpu, 0, 0, 0), bufferOf(gpu, 0, 0, 0)];
  using stream = gpu.stream();
  using exec = threeSteps(gpu, compiled, first, 7).graph.instantiate();
  compiled.late.launch({ ...ONE, stream }, first, 1, compiled.slowly);
  exec.launch(stream);
  exec.update(threeSteps(gpu, compiled, second, 8).graph);
  exec.launch(stream);
  assert.deepEqual([...first.read(), ...second.read()], [7, 7, 7, 8, 8, 8]);
});

Deno.test("an update swaps host nodes too", async () => {
  using gpu = open();
  const seen = [];
  const [first, second] = [1, 2].map((it) => gpu.graph().host(() => seen.push(it)).graph);
  using exec = first.instantiate();
  exec.update(second);
  await exec.run();
  assert.deepEqual(seen, [2]);
});

Deno.test("a refused update gives HIP's reason, and changes nothing", async () => {
  using gpu = open();
  using buffer = gpu.malloc(2);
  const build = (value, second) => {
    const graph = gpu.graph();
    second(graph, { after: [graph.memset(buffer, value)] });
    return graph;
  };
  const copy = (from) => (graph, it) => graph.copy({ from, to: buffer.subarray(1), ...it });
  using exec = build(1, copy(Uint8Array.of(2))).instantiate();
  const cases = [
    ["TopologyChanged", () => {}],
    ["TopologyChanged", (graph) => copy(Uint8Array.of(9))(graph, {})],
    ["NodeTypeChanged", (graph, it) => graph.empty(it)],
    ["ParametersChanged", copy(gpu.malloc(1))],
  ];
  for (const [reason, second] of cases) {
    assert.throws(() => exec.update(build(9, second)), {
      name: "GraphUpdateError",
      code: 910,
      reason: `hipGraphExecUpdateError${reason}`,
    });
    await exec.run();
    assertBytes(buffer, [1, 2]);
  }
});

Deno.test("an update is refused if the same edges were added in another order", () => {
  using gpu = open();
  const build = (order) => {
    const graph = gpu.graph();
    const nodes = [graph.empty(), graph.empty(), graph.empty()];
    for (const i of order) graph.addEdge(nodes[0], nodes[i]);
    return graph;
  };
  // AMD's runtime would pair each child with the other one.
  assert.throws(() => build([1, 2]).instantiate().update(build([2, 1])), { reason: /Topology/ });
});

Deno.test("a node of another graph, a removed one and a later one are refused", () => {
  using gpu = open();
  using buffer = gpu.malloc(1);
  const [graph, other] = [gpu.graph(), gpu.graph()];
  const [own, removed] = [graph.memset(buffer, 1), graph.memset(buffer, 1)];
  using exec = graph.instantiate();
  graph.remove(removed);
  const cases = [
    [other.memset(buffer, 1), /another graph/],
    [graph.clone().find(own), /another graph/],
    [removed, /removed/],
    [undefined, /must be a GraphNode/],
  ];
  for (const [node, message] of cases) {
    refuses(TypeError, message, () => graph.empty({ after: [own, node] }));
    refuses(TypeError, message, () => graph.addEdge(own, node));
    refuses(TypeError, message, () => graph.removeEdge(node, own));
    refuses(TypeError, message, () => graph.remove(node));
    refuses(TypeError, message, () => exec.setEnabled(node, false));
    refuses(TypeError, message, () => exec.isEnabled(node));
    refuses(TypeError, message, () => exec.setMemset(node, buffer, 2));
  }
  assert.deepEqual(graph.nodes(), [own]);
  refuses(TypeError, /added after/, () => exec.isEnabled(graph.memset(buffer, 1)));
  refuses(RangeError, /own child/, () => graph.child(graph));
  refuses(RangeError, /at least one byte/, () => graph.memset(buffer.subarray(1), 1));
});
