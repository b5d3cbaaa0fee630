/** Random graph programs with no race, and a model that runs them in plain JavaScript. */

import * as fc from "npm:fast-check@5.0.1";

/** A cell is 32 bytes. The first are on the device, then come pinned ones, then typed arrays. */
const [CELL, DEVICE, PINNED, ALL] = [32, 12, 14, 16];
const TURNS = 1500;

const SOURCE = `
extern "C" __global__ void mix(unsigned* to, const unsigned* from, unsigned key, unsigned turns) {
  for (volatile unsigned i = 0; i < turns; i = i + 1) {}
  to[threadIdx.x] = to[threadIdx.x] * 31 + from[threadIdx.x] * 7 + key;
}`;

const cell = (count) => fc.nat(count - 1);
const rarely = (odds) => fc.nat(odds - 1).map((it) => it === odds - 1);
const kind = (name, fields) => fc.record({ kind: fc.constant(name), extra: fc.nat(99), ...fields });

const { node, leaf } = fc.letrec((tie) => ({
  leaf: fc.oneof(
    {
      weight: 6,
      arbitrary: kind("kernel", {
        to: cell(PINNED),
        from: cell(PINNED),
        value: fc.nat(255),
        slow: rarely(8),
      }),
    },
    {
      weight: 3,
      arbitrary: kind("memset", {
        to: cell(PINNED),
        value: fc.nat(255),
        size: fc.constantFrom(1, 2, 4),
        rows: rarely(3),
      }),
    },
    {
      weight: 3,
      arbitrary: kind("copy", {
        to: cell(ALL),
        from: cell(ALL),
        value: fc.nat(255),
        rows: rarely(4),
      }),
    },
    { weight: 1, arbitrary: kind("empty", {}) },
  ),
  child: kind("child", { nodes: fc.array(tie("node"), { maxLength: 4 }) }),
  node: fc.oneof({ maxDepth: 2 }, { weight: 14, arbitrary: tie("leaf") }, {
    weight: 1,
    arbitrary: tie("child"),
  }),
}));

const change = fc.record({
  verb: fc.constantFrom("toggle", "toggle", "set", "set", "update"),
  node: fc.nat(999),
  value: fc.nat(255),
});

const launches = fc.array(fc.array(change, { maxLength: 3 }), { minLength: 1, maxLength: 3 });
const list = (of, minLength, maxLength) => fc.array(of, { minLength, maxLength, size: "max" });
/** `raw` reads the graph's handle, so that the library has to ask HIP what the graph holds. */
const style = fc.constantFrom(
  "built",
  "backwards",
  "chain",
  "captured",
  "captured",
  "cloned",
  "pruned",
  "edited",
  "raw",
  "raw backwards",
);

const chain = fc.constantFrom(
  "chain",
  "chain",
  "raw chain",
  "backwards chain",
  "raw backwards chain",
);

export const programs = fc.oneof(
  { weight: 6, arbitrary: fc.record({ nodes: list(node, 1, 16), style, launches }) },
  { weight: 1, arbitrary: fc.record({ nodes: list(node, 50, 90), style, launches }) },
  // Most of these need no repair, so they test the runtime's own path.
  {
    weight: 3,
    arbitrary: fc.record({ nodes: list(leaf, 1, 6), style: chain, launches }),
  },
);

/** A copy's ends may not overlap. */
const sourceOf = ({ kind, from, to }) => kind === "copy" && from === to ? (from + 1) % ALL : from;
const leaves = (nodes) => nodes.flatMap((it) => it.kind === "child" ? leaves(it.nodes) : [it]);

/** For each node, those that it has to follow, and now and then one more. */
function parentsOf(nodes, chain) {
  const [writer, readers] = [[], []];
  return nodes.map((node, i) => {
    const work = leaves([node]).filter(({ kind }) => kind !== "empty");
    const [writes, reads] = [work.map(({ to }) => to), work.flatMap((it) => sourceOf(it) ?? [])];
    const parents = new Set([...writes, ...reads].flatMap((it) => writer[it] ?? []));
    for (const it of writes) for (const reader of readers[it] ?? []) parents.add(reader);
    if (i > 0 && node.extra < 30) parents.add(node.extra % i);
    for (const it of reads) (readers[it] ??= []).push(i);
    for (const it of writes) [writer[it], readers[it]] = [i, []];
    return chain ? i > 0 ? [i - 1] : [] : [...parents];
  });
}

/** The offsets in a cell that a node covers. */
function offsetsOf({ kind, rows, value }) {
  const all = [...Array(CELL).keys()];
  return rows
    ? all.filter((at) => at % 8 < 4)
    : kind === "copy"
    ? all.slice(0, 1 + value % CELL)
    : all;
}

function mixed(to, from, key) {
  const [a, b] = [to, from].map((it) => new Uint32Array(it.buffer, it.byteOffset, it.length / 4));
  a.forEach((word, i) => a[i] = Math.imul(word, 31) + Math.imul(b[i], 7) + key);
}

/** Runs nodes in their order on the bytes of all the cells. */
function model(bytes, nodes) {
  const at = (index) => bytes.subarray(index * CELL, (index + 1) * CELL);
  for (const node of leaves(nodes)) {
    const [to, from] = [at(node.to), at(sourceOf(node))];
    if (node.kind === "kernel") mixed(to, from, node.value);
    if (node.kind === "copy") { for (const i of offsetsOf(node)) to[i] = from[i]; }
    if (node.kind === "memset") {
      for (const i of offsetsOf(node)) {
        to[i] = i % node.size ? 0 : node.value;
      }
    }
  }
}

/** Gives a function that runs a program on a GPU, and gives what each launch left and should have. */
export function runnerOn(gpu) {
  const mix = gpu.compile(SOURCE).kernel("mix", ["ptr", "ptr", "u32", "u32"]);
  const [device, seen] = [gpu.malloc(DEVICE * CELL), gpu.malloc(DEVICE * CELL)];
  const [pinned, arrays] = [gpu.mallocHost(2 * CELL), new Uint8Array(2 * CELL)];
  const streams = Array.from({ length: 6 }, () => gpu.stream({ nonBlocking: true }));
  const [stream] = streams, everything = { grid: 1, block: DEVICE * CELL / 4, stream };

  const at = (index) => {
    const [memory, first] = index < DEVICE
      ? [device, 0]
      : index < PINNED
      ? [pinned, DEVICE]
      : [arrays, PINNED];
    return memory.subarray((index - first) * CELL, (index - first + 1) * CELL);
  };
  const inRows = (node) =>
    node.rows && (node.kind === "memset" || Math.max(node.to, sourceOf(node)) < PINNED);
  const view = (node, index) =>
    inRows(node)
      ? at(index).pitched({ pitchBytes: 8, widthBytes: 4, height: 4 })
      : at(index).subarray(0, offsetsOf(node).length);
  const clean = (nodes) =>
    nodes.map((it) =>
      it.kind === "child" ? { ...it, nodes: clean(it.nodes) } : { ...it, rows: inRows(it) }
    );
  const argumentsOf = (node, options) =>
    node.kind === "kernel"
      ? [
        mix,
        { grid: 1, block: CELL / 4, ...options },
        at(node.to),
        at(node.from),
        node.value,
        node.slow ? TURNS : 0,
      ]
      : node.kind === "memset"
      ? [view(node, node.to), node.value, { elementSize: node.size, ...options }]
      : [{ from: view(node, sourceOf(node)), to: view(node, node.to), ...options }];

  function hexOf(buffer) {
    const read = buffer.read({ into: new Uint8Array(DEVICE * CELL), stream });
    stream.synchronize();
    return read.toHex() + pinned.bytes.toHex() + arrays.toHex();
  }

  function build(nodes, style) {
    const graph = gpu.graph(), parents = parentsOf(nodes, style.includes("chain")), made = [];
    const order = [...nodes.keys()];
    for (const i of style.includes("backwards") ? order.reverse() : order) {
      const after = style.includes("backwards") ? [] : parents[i].map((it) => made[it]);
      using child = nodes[i].kind === "child" ? build(nodes[i].nodes, style).graph : undefined;
      made[i] = child
        ? graph.child(child, { after })
        : nodes[i].kind === "empty"
        ? graph.empty({ after })
        : graph[nodes[i].kind](...argumentsOf(nodes[i], { after }));
    }
    if (style.includes("backwards")) {
      parents.forEach((all, i) => all.forEach((it) => graph.addEdge(made[it], made[i])));
    }
    if (style === "pruned") {
      const extra = graph.empty();
      for (const node of made) graph.addEdge(extra, node);
      graph.remove(extra);
    }
    if (style.includes("raw")) graph.handle;
    if (style !== "cloned") return { graph, made };
    using _ = graph;
    const clone = graph.clone();
    return { graph: clone, made: made.map((it) => clone.find(it)) };
  }

  function capture(nodes) {
    using events = new DisposableStack();
    const mark = (on) => {
      const event = events.use(gpu.event());
      event.record(on);
      return event;
    };
    const graph = stream.capture(() => {
      const [start, ends] = [mark(stream), []];
      parentsOf(nodes).forEach((parents, i) => {
        const on = streams[nodes[i].extra % streams.length];
        for (const event of [start, ...parents.map((it) => ends[it])]) on.wait(event);
        const [first, ...rest] = argumentsOf(nodes[i], { stream: on });
        if (nodes[i].kind === "copy") gpu.copy(first);
        else first[nodes[i].kind === "kernel" ? "launch" : "memset"](...rest);
        ends.push(mark(on));
      });
      for (const event of ends) stream.wait(event);
    });
    return { graph, made: graph.nodes() };
  }

  return (program) => {
    const captured = program.style === "captured";
    let nodes = clean(program.nodes);
    // A capture has neither children nor empty nodes, and sets rows of wider elements one by one.
    if (captured) {
      nodes = leaves(nodes).filter(({ kind }) => kind !== "empty").map((it) =>
        it.rows ? { ...it, size: 1 } : it
      );
    }
    const make = () => captured ? capture(nodes) : build(nodes, program.style);
    const revalued = (it, value) =>
      it.kind === "child"
        ? { ...it, nodes: it.nodes.map((inner) => revalued(inner, value)) }
        : { ...it, value: (it.value + value) % 256 };
    const set = (target, i, value) => {
      nodes = nodes.with(i, revalued(nodes[i], nodes[i].kind === "child" ? 0 : value));
      const method = { kernel: "setKernel", memset: "setMemset", copy: "setCopy" }[nodes[i].kind];
      if (method) target[method](made[i], ...argumentsOf(nodes[i]));
    };
    const bytes = Uint8Array.from({ length: ALL * CELL }, (_, i) => i * 37 + (i >> 5));
    const onDevice = bytes.subarray(0, DEVICE * CELL);
    device.write(onDevice, { stream });
    stream.synchronize();
    pinned.bytes.set(bytes.subarray(DEVICE * CELL, PINNED * CELL));
    arrays.set(bytes.subarray(PINNED * CELL));
    const { graph, made } = make();
    if (program.style === "edited") nodes.forEach((_, i) => set(graph, i, 1));
    using _ = graph;
    using exec = graph.instantiate();
    const disabled = new Set();

    const results = program.launches.map((changes) => {
      for (const { verb, node, value } of changes) {
        const i = node % nodes.length;
        if (verb === "update") {
          nodes = nodes.map((it) => revalued(it, value));
          using next = make().graph;
          exec.update(next);
        } else if (!["kernel", "memset", "copy"].includes(nodes[i]?.kind)) {
          continue;
        } else if (verb === "toggle") {
          exec.setEnabled(made[i], disabled.delete(i) || !disabled.add(i));
        } else {
          set(exec, i, value);
        }
      }
      // Nothing may run before the launch.
      const idle = hexOf(device), unchanged = bytes.toHex();
      // Slow work comes before the launch, and a reader after it.
      seen.memset(0, { stream });
      mix.launch(everything, device, device, 1, TURNS);
      exec.launch(stream);
      mix.launch(everything, seen, device, 0, 0);
      const launched = hexOf(seen);

      mixed(onDevice, onDevice, 1);
      model(bytes, nodes.filter((_, i) => !disabled.has(i)));
      const expected = bytes.slice().fill(0, 0, DEVICE * CELL);
      mixed(expected.subarray(0, DEVICE * CELL), onDevice, 0);
      return [idle + launched, unchanged + expected.toHex()];
    });
    const [actual, expected] = [0, 1].map((side) => results.map((it) => it[side]));
    return { actual, expected, repairs: exec.repairs };
  };
}
