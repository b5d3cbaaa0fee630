/**
 * Rebuilds a graph from nodes that show in what order they ran.
 *
 * Each kernel, memset and copy marks memory of its own as done. A kernel also watches its
 * neighbours' marks: those before it must be done when it starts, and those after it must not be
 * done when it ends. It looks past the nodes that cannot watch for themselves.
 */

import {
  type BufferView,
  type DeviceBuffer,
  expect,
  type Findings,
  type Gpu,
  type Graph,
  type GraphNode,
  type Kernel,
  type Stream,
} from "../../mod.ts";
import {
  AFTER,
  allNodes,
  BEFORE,
  kernelsOf,
  launchEdges,
  neighboursOf,
  type Node,
  pairAllocations,
  searcher,
  type Topology,
} from "./topology.ts";

const DONE = 0x42;
const ONE = { grid: 1, block: 1 } as const;

/** A runtime makes a small copy with a kernel, and gives a large one to the copy engine. */
const SMALL_COPY_BYTES = 16 * 1024;
const LARGE_COPY_BYTES = 32 * 1024;
const MAX_LARGE_COPIES = 256;

/** The launch's stream shares a hardware queue with one branch, and a runtime has four queues. */
const STREAMS = 4;

// A negative mark is in pinned memory.
const SOURCE =
  `extern "C" __global__ void step(volatile int* done, volatile int* pinned, const int* marks,
    int* broken, int self, int first, int later, int end, int delay) {
  auto isDone = [&](int i) { return (marks[i] < 0 ? pinned[~marks[i]] : done[marks[i]]) != 0; };
  for (int i = first; i < later; i++) broken[i] = !isDone(i);
  for (int i = 0; i < delay; i++) (void)+done[self];
  for (int i = later; i < end; i++) broken[i] = isDone(i);
  done[self] = 0x42424242;
}`;

/** What went wrong in a launch. */
export interface Breach {
  /** The node that had to finish first, or the one whose bytes were wrong in the end. */
  readonly earlier: string;
  /** The node that did not wait for it. Absent if the fault is wrong bytes. */
  readonly later?: string;
  /** Which launch of the executable it was, from 0. */
  readonly launch: number;
}

/** The iterations for which some kernels are held back, so that a missing wait shows. */
export type Delays = ReadonlyMap<string, number>;

/** Where a node marks that it is done. */
interface Mark {
  readonly isPinned: boolean;
  readonly offset: number;
  readonly byteLength: number;
}

/** What all stand-ins on a device share. */
export class Bench {
  readonly step: Kernel<["ptr", "ptr", "ptr", "ptr", "i32", "i32", "i32", "i32", "i32"]>;
  readonly #streams: Stream[] = [];

  constructor(readonly gpu: Gpu) {
    this.step = gpu.compile(SOURCE)
      .kernel("step", ["ptr", "ptr", "ptr", "ptr", "i32", "i32", "i32", "i32", "i32"]);
  }

  stream(launch: number): Stream {
    return this.#streams[launch] ??= this.gpu.stream();
  }
}

/** A graph's stand-in, with its memory. */
export class StandIn implements Disposable {
  /** The pairs of nodes whose order a kernel watches. */
  readonly pairs: { earlier: string; later: string }[] = [];
  /** The nodes for which an empty node has to stand. */
  readonly emptied = new Set<Node>();
  readonly #bench: Bench;
  readonly #topology: Topology;
  readonly #owned = new DisposableStack();
  readonly #marks = new Map<string, Mark>();
  /** For each kernel, where in `pairs` its earlier and its later neighbours begin, and end. */
  readonly #watches = new Map<string, [first: number, later: number, end: number]>();
  readonly #sources = new Map<boolean, BufferView>();
  readonly #watched: BufferView;
  readonly #results: BufferView;
  readonly #done: BufferView;
  readonly #broken: BufferView;
  readonly #pinned?: BufferView;

  constructor(bench: Bench, topology: Topology) {
    [this.#bench, this.#topology] = [bench, topology];
    const { gpu } = bench;
    const nodes = [BEFORE, ...allNodes(topology), AFTER].filter(({ disabled }) => !disabled);
    const { deviceBytes, pinnedBytes } = this.#placeMarks(nodes);
    const watched = this.#planWatches();
    this.#watched = this.#owned.use(gpu.malloc(watched.byteLength));
    this.#watched.write(watched);
    this.#results = this.#owned.use(gpu.malloc(deviceBytes + watched.byteLength));
    this.#done = this.#results.subarray(0, deviceBytes);
    this.#broken = this.#results.subarray(deviceBytes);
    if (pinnedBytes > 0) this.#pinned = this.#owned.use(gpu.mallocHost(pinnedBytes));
  }

  /** Builds and instantiates the graph, and launches it until `judge` finds something. */
  async run<T>(delays: Delays, judge: (launch: number) => T | undefined): Promise<T | undefined> {
    const { gpu, step } = this.#bench;
    using owned = new DisposableStack();
    const disabled: GraphNode[] = [];
    const exec = owned.use(this.#build(this.#topology, delays, owned, disabled).instantiate());
    for (const node of disabled) exec.setEnabled(node, false);
    const hasHostNode = allNodes(this.#topology).some(({ kind }) => kind === "host");
    for (let launch = 0; launch < STREAMS; launch++) {
      const stream = this.#bench.stream(launch);
      this.#results.memset(0);
      this.#pinned?.memset(0);
      gpu.synchronize();
      step.launch({ ...ONE, stream }, ...this.#arguments(BEFORE, delays));
      if (hasHostNode) await exec.run(stream);
      else exec.launch(stream);
      step.launch({ ...ONE, stream }, ...this.#arguments(AFTER, delays));
      gpu.synchronize();
      const found = judge(launch);
      if (found !== undefined) return found;
    }
  }

  /** What went wrong in the last launch. Wrong bytes come first, as they can fake a missing wait. */
  breaches(launch: number): Breach[] {
    const [results, pinned] = [this.#results.read(), this.#pinned?.read()];
    const wrong = [...this.#marks].filter(([, { isPinned, offset, byteLength }]) =>
      (isPinned ? pinned! : results).subarray(offset, offset + byteLength).some((it) => it !== DONE)
    );
    if (wrong.length > 0) return wrong.map(([earlier]) => ({ earlier, launch }));
    const broken = new Int32Array(results.buffer, this.#done.byteLength);
    return this.pairs.filter((_, i) => broken[i]).map((pair) => ({ ...pair, launch }));
  }

  /** The same as checks, which count towards a pass and can be exported. */
  expect(): Findings {
    expect(this.#done, DONE);
    if (this.#pinned) expect(this.#pinned, DONE);
    return expect(this.#broken, 0);
  }

  [Symbol.dispose](): void {
    this.#owned.dispose();
  }

  #placeMarks(nodes: readonly Node[]): { deviceBytes: number; pinnedBytes: number } {
    const used = { deviceBytes: 0, pinnedBytes: 0 };
    let large = 0;
    for (const { id, kind, direction, byteLength: size = 0 } of nodes) {
      if (!["kernel", "memset", "copy"].includes(kind) || direction === "HtoH") continue;
      const isPinned = direction === "DtoH";
      const byteLength = size > SMALL_COPY_BYTES && large++ < MAX_LARGE_COPIES
        ? LARGE_COPY_BYTES
        : 4;
      const place = isPinned ? "pinnedBytes" : "deviceBytes";
      this.#marks.set(id, { isPinned, offset: used[place], byteLength });
      used[place] += byteLength;
    }
    return used;
  }

  /** Fills in the pairs, and gives the mark to look at for each. */
  #planWatches(): Int32Array {
    const kernels = kernelsOf(this.#topology);
    const { parents, children } = neighboursOf(launchEdges(this.#topology));
    const [above, below] = [parents, children].map((next) =>
      searcher(next, (id) => !kernels.has(id))
    );
    const watched: number[] = [];
    const watch = (id: string, earlier: string, later: string): void => {
      const mark = this.#marks.get(id);
      if (!mark) return;
      watched.push(mark.isPinned ? ~(mark.offset / 4) : mark.offset / 4);
      this.pairs.push({ earlier, later });
    };
    for (const kernel of kernels) {
      const first = watched.length;
      for (const id of above(kernel)) watch(id, id, kernel);
      const later = watched.length;
      for (const id of below(kernel)) if (!kernels.has(id)) watch(id, kernel, id);
      this.#watches.set(kernel, [first, later, watched.length]);
    }
    return Int32Array.from(watched);
  }

  #arguments({ id }: Node, delays: Delays) {
    const memory = [this.#done, this.#pinned ?? this.#done, this.#watched, this.#broken] as const;
    const self = (this.#marks.get(id)?.offset ?? 0) / 4;
    return [...memory, self, ...this.#watches.get(id) ?? [0, 0, 0], delays.get(id) ?? 0] as const;
  }

  #build(topology: Topology, delays: Delays, owned: DisposableStack, disabled: GraphNode[]): Graph {
    const { gpu, step } = this.#bench;
    const graph = owned.use(gpu.graph());
    const freed = topology === this.#topology ? pairAllocations(topology) : new Map();
    const allocated = new Set(freed.values());
    const buffers = new Map<string, DeviceBuffer>();
    const add = (node: Node): GraphNode => {
      const { kind, direction, inner } = node;
      const { isPinned, offset = 0, byteLength = 4 } = this.#marks.get(node.id) ?? {};
      const mark = () =>
        (isPinned ? this.#pinned! : this.#done).subarray(offset, offset + byteLength);
      if (kind === "kernel") return graph.kernel(step, ONE, ...this.#arguments(node, delays));
      if (kind === "memset") return graph.memset(mark(), DONE);
      if (direction === "HtoH") {
        return graph.copy({ from: new Uint8Array(4), to: new Uint8Array(4) });
      }
      if (kind === "copy") {
        const from = this.#source(direction === "HtoD").subarray(0, byteLength);
        return graph.copy({ from, to: mark() });
      }
      if (kind === "host") return graph.host(() => {});
      if (kind === "record" || kind === "wait") {
        const event = owned.use(gpu.event());
        event.record();
        return graph[kind](event);
      }
      if (allocated.has(node.id)) {
        const { node: added, buffer } = graph.malloc(256);
        buffers.set(node.id, owned.use(buffer));
        return added;
      }
      if (freed.has(node.id)) return graph.free(buffers.get(freed.get(node.id))!);
      // Some runtimes crash on a child with no nodes, which only shrinking can leave.
      if (inner?.nodes.length) return graph.child(this.#build(inner, delays, owned, []));
      if (kind !== "empty") this.emptied.add(node);
      return graph.empty();
    };
    const added = new Map(topology.nodes.map((node) => [node.id, add(node)]));
    for (const [from, to] of topology.edges) graph.addEdge(added.get(from)!, added.get(to)!);
    for (const node of topology.nodes) if (node.disabled) disabled.push(added.get(node.id)!);
    return graph;
  }

  /** Memory that copies take their mark from. */
  #source(isPinned: boolean): BufferView {
    if (!this.#sources.has(isPinned)) {
      const source = this.#bench.gpu[isPinned ? "mallocHost" : "malloc"](LARGE_COPY_BYTES);
      this.#owned.use(source).memset(DONE);
      this.#sources.set(isPinned, source);
    }
    return this.#sources.get(isPinned)!;
  }
}
