import assert from "node:assert/strict";
import * as fc from "npm:fast-check@5.0.1";
import { open } from "../../../../mod.ts";
import { kernels, ONE, seeded } from "../helpers.ts";

const KINDS = [
  "empty",
  "memset",
  "copy",
  "rows",
  "upload",
  "host copy",
  "record",
  "child",
  "forked child",
];

/** A node's `parents` count back from it. `backwards` makes children before their parents. */
const shapes = fc.record({
  nodes: fc.array(
    fc.record({
      kind: fc.oneof(
        { weight: 3, arbitrary: fc.constantFrom("quick", "slow") },
        { weight: 1, arbitrary: fc.constantFrom(...KINDS) },
      ),
      parents: fc.uniqueArray(fc.oneof(fc.nat(2), fc.nat(11)), { maxLength: 2 }),
      onFirst: fc.boolean(),
      disabled: fc.constantFrom(false, false, false, false, true),
    }),
    { minLength: 2, maxLength: 12, size: "max" },
  ),
  backwards: fc.constantFrom(false, false, false, true),
});

/** Runs a graph whose kernels each check that those before them are done, and lists the failures. */
function outOfOrder(gpu, { step }, { nodes, backwards }) {
  using done = gpu.malloc(32);
  using scratch = gpu.malloc(64);
  using event = gpu.event();
  using stream = gpu.stream();
  using graph = gpu.graph();
  const parentsOf = (i) => {
    const back = nodes[i].parents.map((distance) => i - 1 - distance);
    return [...new Set(nodes[i].onFirst && i > 0 ? [0, ...back] : back)].filter((it) => it >= 0);
  };
  const runs = ({ kind, disabled }) => /child/.test(kind) || /quick|slow/.test(kind) && !disabled;
  const before = [];
  nodes.forEach((_, i) => {
    before[i] = parentsOf(i).reduce((all, it) => all | before[it] | runs(nodes[it]) << it, 0);
  });
  const kernel = (into, i, turns) => into.kernel(step, ONE, done, i, before[i], turns);
  const column = (x) => scratch.subarray(x).pitched({ pitchBytes: 32, widthBytes: 1, height: 2 });
  const child = (i, forked) => {
    using inner = gpu.graph();
    if (forked) inner.empty();
    kernel(inner, i, 20_000);
    return graph.child(inner);
  };
  const add = {
    quick: (i) => kernel(graph, i, 0),
    slow: (i) => kernel(graph, i, 20_000),
    empty: () => graph.empty(),
    memset: (i) => graph.memset(scratch.subarray(i, i + 1), 1),
    copy: (i) => graph.copy({ from: scratch.subarray(63), to: scratch.subarray(i) }),
    rows: (i) => graph.copy({ from: column(31), to: column(i) }),
    upload: (i) => graph.copy({ from: new Uint8Array(1), to: scratch.subarray(i) }),
    "host copy": () => graph.copy({ from: new Uint8Array(1), to: new Uint8Array(1) }),
    record: () => graph.record(event),
    child: (i) => child(i, false),
    "forked child": (i) => child(i, true),
  };
  const made = [];
  const order = [...nodes.keys()];
  for (const i of backwards ? order.toReversed() : order) made[i] = add[nodes[i].kind](i);
  for (const i of order) for (const parent of parentsOf(i)) graph.addEdge(made[parent], made[i]);

  using exec = graph.instantiate();
  for (const i of order) {
    const switchable = ["kernel", "copy", "memset"].includes(made[i].kind);
    if (nodes[i].disabled && switchable) exec.setEnabled(made[i], false);
  }
  done.memset(0, { stream });
  exec.launch(stream);
  const verdicts = done.read({ into: new Uint8Array(32), stream });
  stream.synchronize();
  gpu.synchronize();
  return order.filter((i) => verdicts[i] !== +runs(nodes[i]));
}

Deno.test("a graph of any shape runs in the order of its edges", async () => {
  using gpu = open();
  const compiled = kernels(gpu);
  const inOrder = async (shape) => assert.deepEqual(await outOfOrder(gpu, compiled, shape), []);
  await fc.assert(fc.asyncProperty(shapes, inOrder), seeded(100));
});

Deno.test("a disabled memset of any size stays off through updates, and keeps the order", () => {
  using gpu = open();
  const { late, move, slowly } = kernels(gpu);
  const [flag, seen, target] = [gpu.malloc(1), gpu.malloc(1), gpu.malloc(8192)];
  const stream = gpu.stream();
  for (const [first, second] of [[16, 4096], [4096, 8192], [8192, 16], [8192, 8192]]) {
    const build = (size, value) => {
      const graph = gpu.graph();
      const node = graph.memset(target.subarray(0, size), value);
      graph.kernel(move, { ...ONE, after: [node] }, seen, flag);
      return { graph, node };
    };
    const { graph, node } = build(first, 1);
    const exec = graph.instantiate();
    const gives = (size, value) => {
      for (const buffer of [flag, seen, target]) buffer.memset(0, { stream });
      late.launch({ ...ONE, stream }, flag, 7, slowly);
      exec.launch(stream);
      exec.launch(stream);
      stream.synchronize();
      assert.deepEqual([...seen.read()], [7]);
      assert.deepEqual(target.read(), new Uint8Array(8192).fill(value, 0, size));
      assert.equal(exec.isEnabled(node), size > 0);
    };
    exec.setEnabled(node, false);
    gives(0);
    exec.setMemset(node, target.subarray(0, second), 2);
    gives(0);
    exec.update(build(second, 3).graph);
    gives(0);
    exec.setEnabled(node, true);
    gives(second, 3);
  }
});

Deno.test("a small memset node that grows into 2-byte elements is right, or is refused", () => {
  using gpu = open();
  const [target, graph] = [gpu.malloc(4098), gpu.graph()];
  const node = graph.memset(target.subarray(0, 1), 1);
  const exec = graph.instantiate();
  const grow = () => exec.setMemset(node, target, 0x6e5c, { elementSize: 2 });
  if (gpu.backend.name === "nvidia") return assert.throws(grow, { code: 1 });
  grow();
  exec.launch();
  exec.launch();
  assert.ok(target.read({ into: new Uint16Array(2049) }).every((word) => word === 0x6e5c));
});
