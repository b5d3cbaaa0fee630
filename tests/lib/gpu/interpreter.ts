/** Runs a program of `commands.ts`. It orders all work on the same memory, so nothing races. */

import { deviceCount, HipError, open } from "../../../mod.ts";
import { counting, kernels } from "./helpers.ts";
import { spanOf } from "../../../lib/gpu/memory/span.ts";

const isDisposed = (memory) => !ArrayBuffer.isView(memory) && spanOf(memory).allocation.disposed;

const ordered = new WeakSet();
const PITCHED = { widthBytes: 48, height: 6, depth: 4 };
const ALLOCATORS = [
  (gpu, bytes) => gpu.malloc(bytes),
  (gpu, bytes) => gpu.mallocHost(bytes),
  (gpu, bytes) => gpu.mallocManaged(bytes),
  (gpu) => gpu.mallocPitch(PITCHED),
  (gpu) => gpu.malloc3D(PITCHED),
  (_, bytes) => new Uint8Array(bytes),
  (gpu, bytes) => gpu.upload(new Uint8Array(bytes)),
  (gpu, bytes) => {
    using stream = gpu.stream();
    const buffer = gpu.malloc(bytes, { stream });
    stream.synchronize();
    ordered.add(buffer);
    return buffer;
  },
  (gpu, bytes) => gpu.register(new Uint8Array(bytes + 4).subarray(4)),
  (gpu, bytes) => gpu.adopt(gpu.malloc(bytes + 12).address + 12n, bytes),
  (gpu) => kernels(gpu).module.global("counter"),
];

const pick = (pool, index) => pool[index % pool.length];

/** An error without what may differ by platform: pitches, addresses and versions. */
function describe(error) {
  if (error instanceof HipError) return `${error.call}: ${error.reason ?? error.codeName}`;
  return `${error.name}: ${error.message.replace(/\d[\d.]*/g, "#")}`;
}

/** What each command returned or threw, and then all the memory. */
export async function interpret(backend, program) {
  using machine = new Machine(backend);
  const log = [];
  for (const command of [...program, { op: "observe" }]) {
    try {
      log.push(await machine[command.op](command) ?? "ok");
    } catch (error) {
      log.push(describe(error));
    }
  }
  return log;
}

class Machine {
  memory = [];
  streams = [];
  events = [];
  graphs = [];
  execs = [];
  #gpus;
  #owners = new Map();
  #kernels = new Map();
  #built = new Map();
  #hostCalls = 0;
  /** Where the latest work went, while it may still be running. */
  #busy;

  constructor(backend) {
    const length = Math.min(deviceCount(backend), 2);
    this.#gpus = Array.from({ length }, (_, device) => open({ backend, device }));
    [0, 1, 2, 3, 4, 5, 0, 5, 6, 7, 8, 9, 10].forEach((kind, slot) => {
      this.allocate({ slot, kind, device: +(slot === 6), bytes: 700 });
    });
    for (const nonBlocking of [false, true, false]) this.stream({ nonBlocking, device: 0 });
    this.events.push(this.#gpus[0].event());
  }

  [Symbol.dispose]() {
    for (const gpu of this.#gpus) gpu[Symbol.dispose]();
  }

  allocate({ slot, kind, device, bytes }) {
    const gpu = pick(this.#gpus, device);
    const memory = ALLOCATORS[kind](gpu, bytes);
    const contents = counting(memory.byteLength, slot * 31);
    this.#settle();
    memory.flat?.memset(0xaa);
    if (memory.write) memory.write(contents);
    else memory.set(contents);
    this.#owners.set(memory, gpu);
    // Only a freed slot is refilled, so that a graph's nodes never come to share memory.
    if (!this.memory[slot] || isDisposed(this.memory[slot])) {
      this.memory[slot] = memory;
    }
  }

  stream({ nonBlocking, device }) {
    const gpu = pick(this.#gpus, device);
    this.streams.push(gpu.stream({ nonBlocking }));
    this.#owners.set(this.streams.at(-1), gpu);
  }

  wait({ stream, how }) {
    return pick(this.streams, stream)[how]();
  }

  host({ stream: index }) {
    const stream = pick(this.streams, index);
    this.#turnTo(this.#owners.get(stream), stream);
    stream.host(() => this.#hostCalls++);
  }

  read({ slot, type }) {
    this.#settle();
    return pick(this.memory, slot).read?.(globalThis[type]);
  }

  dispose({ pool, which }) {
    const resource = pick(this[pool], which);
    // Stream-ordered memory waits only for the stream that it came from.
    if (resource === this.#busy?.stream || ordered.has(resource)) this.#settle();
    resource?.[Symbol.dispose]?.();
  }

  observe() {
    this.#settle();
    const contents = this.memory.map((memory) => {
      if (!memory.read) return memory.toHex();
      if (isDisposed(memory)) return "disposed";
      if (!memory.flat) return memory.read().toHex();
      const { pitchBytes, height, depth } = memory;
      const rows = memory.flat.pitched({ pitchBytes, widthBytes: 256, height: height * depth });
      return rows.read().toHex();
    });
    return { contents, hostCalls: this.#hostCalls };
  }

  work({ work, stream: index }) {
    const stream = this.#stream(index);
    const gpu = this.#owners.get(work.from && stream || pick(this.memory, work.to.memory));
    // The host may touch a typed array as soon as the call is made.
    const ends = [work.from, work.to].map((end) => end && this.#view(end, work));
    if (this.#busy?.isGraph && ends.some(ArrayBuffer.isView)) this.#settle();
    this.#turnTo(gpu, stream);
    this.#issue(gpu, work, stream);
  }

  async graph({ nodes, chain, clone, stream }) {
    const build = (shift) => this.#build(nodes, chain, shift);
    let { graph, made, errors } = build(0);
    if (clone) {
      using original = graph;
      graph = original.clone();
      made = made.map(({ node, work }) => ({ node: graph.find(node), work }));
    }
    this.#instantiate(graph, made, (shift) => build(shift).graph);
    await this.launch({ exec: this.execs.length - 1, stream, wait: true });
    return [...errors, graph.toDot()];
  }

  async capture({ steps, ending, stream }) {
    const origin = pick(this.streams, stream);
    const gpu = this.#owners.get(origin);
    const errors = [];
    const record = (shift) => {
      let current = origin;
      const turnTo = (next) => {
        if (next === current || next.disposed) return;
        using event = gpu.event();
        event.record(current);
        next.wait(event);
        current = next;
      };
      for (const step of steps) {
        this.#noting(errors, () => {
          turnTo(pick(this.streams, stream + step.stream));
          this.#issue(gpu, step.work, current, shift);
        });
      }
      if (ending === "throw") throw new Error("Thrown by the callback");
      if (ending === "allocate") gpu.malloc(1);
      if (ending === "read") gpu.copy({ from: new Uint8Array(1), to: new Uint8Array(1) });
      if (ending === "join") turnTo(origin);
    };
    const build = (shift) => origin.capture(() => record(shift));
    this.#instantiate(build(0), [], build);
    await this.launch({ exec: this.execs.length - 1, stream, wait: false });
    return errors;
  }

  async launch({ exec: which, stream: index, wait, upload }) {
    const [exec, stream] = [pick(this.execs, which), this.#stream(index)];
    if (!exec) return;
    this.#turnTo(this.#gpus[exec.device.index], stream);
    this.#busy.isGraph = true;
    if (upload) exec.upload(stream);
    if (wait) await exec.run(stream);
    else exec.launch(stream);
  }

  async enable({ exec: which, node: index, enabled }) {
    const { exec, node } = this.#node(which, index);
    if (!node) return;
    exec.setEnabled(node, enabled);
    await this.launch({ exec: which, wait: true });
    return exec.isEnabled(node);
  }

  async set({ exec: which, node: index, shift, inGraph }) {
    const { exec, node, work } = this.#node(which, index);
    if (!work?.to) return;
    const it = inGraph ? node.graph : exec;
    const to = this.#view(work.to, work, shift);
    if (work.op === "memset") it.setMemset(node, to, work.value ^ 1, { elementSize: work.size });
    else if (work.op === "copy") it.setCopy(node, { from: this.#view(work.from, work), to });
    else it.setKernel(node, this.#add(this.#gpus[0]), { grid: 1, block: 2 }, to, 1, shift);
    if (inGraph) exec.update(node.graph);
    await this.launch({ exec: which, wait: true });
    const { kind, value, elementSize } = node.parameters();
    return [kind, value, elementSize];
  }

  async update({ exec: which, shift, other }) {
    const exec = pick(this.execs, which);
    if (!exec) return;
    using graph = this.#built.get(other < 0 ? exec : pick(this.execs, other)).build(shift);
    exec.update(graph);
    // Its nodes may now be on other memory than `set` would order them by.
    if (other >= 0) this.#built.get(exec).made = [];
    await this.launch({ exec: which, wait: true });
  }

  edit({ exec, how, from, to }) {
    const [first, second] = [from, to].map((index) => this.#node(exec, index).node);
    if (!first) return;
    first.graph[how](first, second);
    first.graph.clone()[Symbol.dispose]();
    return first.graph.toDot();
  }

  #stream(index) {
    return index === undefined ? undefined : pick(this.streams, index);
  }

  #node(which, index) {
    const exec = pick(this.execs, which);
    return { exec, ...pick(this.#built.get(exec)?.made ?? [], index) };
  }

  #add(gpu) {
    if (!this.#kernels.has(gpu)) this.#kernels.set(gpu, kernels(gpu));
    return this.#kernels.get(gpu).add;
  }

  #settle() {
    if (this.#busy) { for (const gpu of this.#gpus) gpu.synchronize(); }
    this.#busy = undefined;
  }

  /** Orders what comes next after the latest work, by an event where there is a stream to wait. */
  #turnTo(gpu, stream) {
    const busy = this.#busy;
    if (busy && busy.gpu === gpu && busy.stream === stream) return;
    const usable = stream && !stream.disposed && this.#owners.get(stream) === gpu;
    if (busy && usable && !busy.isGraph) {
      using event = busy.gpu.event({ timing: false });
      event.record(busy.stream);
      stream.wait(event);
    } else this.#settle();
    this.#busy = { gpu, stream: usable ? stream : undefined };
  }

  #noting(errors, call) {
    try {
      call();
    } catch (error) {
      errors.push(describe(error));
    }
  }

  #view(
    { memory: index, dimensions, asArray, x, y, z, spare },
    { from: isCopy, extent },
    shift = 0,
  ) {
    const memory = pick(this.memory, index);
    const { widthBytes, height, depth } = extent;
    const xBytes = x + shift * 4;
    const end = xBytes + widthBytes * height * depth;
    if (!memory.read) return isCopy ? memory.subarray(xBytes, end) : memory;
    if (memory.region) {
      return memory.region({ xBytes, y, ...extent, ...memory.depth > 1 ? { z } : { depth: 1 } });
    }
    if (asArray && isCopy && memory.kind !== "device") {
      return memory.bytes.subarray(xBytes, end);
    }
    if (dimensions === 1) return memory.subarray(xBytes, end);
    const rows = { pitchBytes: widthBytes + spare, widthBytes };
    if (dimensions === 2 && depth === 1) {
      return memory.subarray(xBytes).pitched({ ...rows, height });
    }
    return memory.subarray(xBytes).pitched({ ...rows, height: height + y, depth }).region({ y });
  }

  #issue(gpu, work, stream, shift) {
    const to = this.#view(work.to, work, shift);
    if (work.op === "staged") {
      const from = this.#view(work.from, work);
      using scratch = gpu.malloc(from.byteLength, { stream });
      gpu.copy({ from, to: scratch, stream });
      gpu.copy({ from: scratch, to, stream });
    } else if (work.op === "copy") gpu.copy({ from: this.#view(work.from, work), to, stream });
    else if (work.op === "memset") to.memset(work.value, { elementSize: work.size, stream });
    else if (work.op === "fill") to.fill(patternOf(work), { stream });
    else this.#add(gpu).launch({ grid: 1, block: work.block, stream }, ...addArguments(to, work));
  }

  #addNode(graph, work, after, shift) {
    const to = work.to && this.#view(work.to, work, shift);
    switch (work.op) {
      case "copy":
        return graph.copy({ from: this.#view(work.from, work), to, after });
      case "staged": {
        const from = this.#view(work.from, work);
        const { node, buffer } = graph.malloc(from.byteLength, { after });
        using scratch = buffer;
        const there = graph.copy({ from, to: scratch, after: [node] });
        return graph.free(scratch, { after: [graph.copy({ from: scratch, to, after: [there] })] });
      }
      case "memset":
        return graph.memset(to, work.value, { elementSize: work.size, after });
      case "fill":
        return graph.fill(to, patternOf(work), { after });
      case "add": {
        const shape = { grid: 1, block: work.block, after };
        return graph.kernel(this.#add(this.#gpus[0]), shape, ...addArguments(to, work));
      }
      case "host":
        return graph.host(() => this.#hostCalls++, { after });
      case "record":
        return graph.record(this.events[0], { after });
      case "child": {
        using child = this.#build(work.nodes, true, shift).graph;
        return graph.child(child, { after });
      }
      default:
        return graph.empty({ after });
    }
  }

  #build(works, chain, shift) {
    const graph = this.#gpus[0].graph();
    const [made, errors, latest] = [[], [], new Map()];
    for (const work of works) {
      const places = (work.nodes ?? [work]).flatMap(({ from, to }) => [from, to].filter(Boolean));
      const touched = chain ? [0] : places.map(({ memory }) => memory);
      const after = touched.map((memory) => latest.get(memory)).filter(Boolean);
      this.#noting(errors, () => {
        const node = this.#addNode(graph, work, after, shift);
        for (const memory of touched) latest.set(memory, node);
        made.push({ node, work });
      });
    }
    return { graph, made, errors };
  }

  #instantiate(graph, made, build) {
    this.graphs.push(graph);
    this.execs.push(graph.instantiate());
    this.#built.set(this.execs.at(-1), { made, build });
  }
}

function patternOf({ value, length }) {
  return length === 1 ? value : counting(length <= 17 ? length : 17, value);
}

function addArguments(to, { value }) {
  return [to, Math.min(to.widthBytes ?? Infinity, to.byteLength), value];
}
