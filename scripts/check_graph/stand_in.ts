/** Rebuilds a graph from nodes of the same kinds, each of which marks that it is done. */

import {
  type BufferView,
  type DeviceBuffer,
  expect,
  type Gpu,
  type Graph,
  type GraphNode,
  type Kernel,
  type ParameterType,
  type Stream,
} from "../../mod.ts";
import { AFTER, allNodes, BEFORE, type Node, pairAllocations, type Topology } from "./topology.ts";

/** Every byte of a mark that is done. */
export const DONE = 0x42;

const ONE = { grid: 1, block: 1 } as const;

/** A runtime makes a small copy with a kernel, and gives a large one to the copy engine. */
const SMALL_COPY_BYTES = 16 * 1024;
const LARGE_COPY_BYTES = 32 * 1024;
const MAX_LARGE_COPIES = 256;

/** A branch may share a hardware queue with the launch's stream, and a runtime has four queues. */
const STREAMS = 4;

/** Reads of memory that hold a kernel back for about ten milliseconds or more. */
const DELAY = 200_000;

/** The kernels of one launch share this many such delays, so that time stays bounded. */
const DELAYS_IN_A_LAUNCH = 8;

const BUSY_LAUNCHES = 64;

/** The conditions under which a graph is launched. */
export interface Turn {
  /** The kernels that are slow, so that a missing wait for one shows. */
  readonly held: readonly string[];
  /** Copies and other kernels run between the launches, as they would in an application. */
  readonly isBusy?: boolean;
}

/** Where a node marks that it is done. */
export interface Mark {
  readonly isPinned: boolean;
  readonly offset: number;
  readonly byteLength: number;
}

/** What stands for the kernel with an id: a kernel, and its arguments. */
export type KernelFor = (
  id: string,
  delay: number,
) => readonly [Kernel<ParameterType[]>, ...(BufferView | number)[]];

/** What all the stand-ins on a device share. */
export class Bench {
  readonly #kernels = new Map<string, Kernel<ParameterType[]>>();
  readonly #streams: Stream[] = [];

  constructor(readonly gpu: Gpu) {}

  /** The kernel named `step` in a source. */
  step(source: string, parameters: ParameterType[]): Kernel<ParameterType[]> {
    if (!this.#kernels.has(source)) {
      this.#kernels.set(source, this.gpu.compile(source).kernel("step", parameters));
    }
    return this.#kernels.get(source)!;
  }

  stream(launch: number): Stream {
    return this.#streams[launch] ??= this.gpu.stream();
  }
}

/** A graph's stand-in, with its marks. */
export class StandIn implements Disposable {
  /** The marks of the kernels, memsets and copies, by id. */
  readonly marks = new Map<string, Mark>();
  /** The marks in device memory. */
  readonly done: BufferView;
  /** Those of copies to the host. */
  readonly pinned?: BufferView;
  /** The nodes for which an empty node has had to stand. */
  readonly emptied = new Set<Node>();
  readonly #bench: Bench;
  readonly #topology: Topology;
  readonly #around: readonly string[];
  readonly #owned = new DisposableStack();
  readonly #sources = new Map<boolean, BufferView>();
  readonly #hasHostNode: boolean;

  /** `around` has the stream's kernels that are queued. The `unmarked` kernel gets no mark. */
  constructor(bench: Bench, topology: Topology, around: readonly string[], unmarked?: string) {
    [this.#bench, this.#topology, this.#around] = [bench, topology, around];
    const nodes = [
      ...[BEFORE, AFTER].filter(({ id }) => around.includes(id)),
      ...allNodes(topology),
    ];
    const used = { device: 0, pinned: 0 };
    let large = 0;
    for (const { id, kind, direction, disabled, byteLength: size = 0 } of nodes) {
      const writes = ["kernel", "memset", "copy"].includes(kind) && direction !== "HtoH";
      if (!writes || disabled || id === unmarked) continue;
      const isLarge = size > SMALL_COPY_BYTES && large++ < MAX_LARGE_COPIES;
      const [isPinned, byteLength] = [direction === "DtoH", isLarge ? LARGE_COPY_BYTES : 4];
      const place = isPinned ? "pinned" : "device";
      this.marks.set(id, { isPinned, offset: used[place], byteLength });
      used[place] += byteLength;
    }
    this.#hasHostNode = nodes.some(({ kind }) => kind === "host");
    this.done = this.#owned.use(bench.gpu.malloc(used.device || 4));
    if (used.pinned > 0) this.pinned = this.#owned.use(bench.gpu.mallocHost(used.pinned));
  }

  /** A node's mark. A disabled node has none, and is aimed at the first. */
  markOf(id: string): BufferView {
    const { isPinned, offset = 0, byteLength = 4 } = this.marks.get(id) ?? {};
    return (isPinned ? this.pinned! : this.done).subarray(offset, offset + byteLength);
  }

  /** Builds and instantiates the graph, and launches it until `judge` finds something. */
  async run<T>(
    kernelFor: KernelFor,
    { held, isBusy }: Turn,
    judge: (launch: number) => T | undefined,
  ): Promise<T | undefined> {
    const { gpu } = this.#bench;
    const delay = Math.ceil(DELAY * Math.min(1, DELAYS_IN_A_LAUNCH / held.length));
    const delays = new Map(held.map((id) => [id, delay]));
    const stepOf = (id: string) => kernelFor(id, delays.get(id) ?? 0);
    const queue = (id: string, stream: Stream): void => {
      if (!this.#around.includes(id)) return;
      const [kernel, ...values] = stepOf(id);
      kernel.launch({ ...ONE, stream }, ...values);
    };
    // A copy makes the runtime reuse its memory for kernels' arguments, where nodes may keep data.
    const keepBusy = (launches: number): void => {
      if (!isBusy) return;
      this.#source(true).subarray(0, 4).read();
      const [kernel, ...values] = kernelFor(BEFORE.id, 0);
      for (let i = 0; i < launches; i++) kernel.launch(ONE, ...values);
    };
    keepBusy(0);
    using owned = new DisposableStack();
    const disabled: GraphNode[] = [];
    const exec = owned.use(this.#build(this.#topology, stepOf, owned, disabled).instantiate());
    for (const node of disabled) exec.setEnabled(node, false);
    for (let launch = 0; launch < STREAMS; launch++) {
      const stream = this.#bench.stream(launch);
      keepBusy(BUSY_LAUNCHES);
      this.done.memset(0);
      this.pinned?.memset(0);
      gpu.synchronize();
      queue(BEFORE.id, stream);
      if (this.#hasHostNode) await exec.run(stream);
      else exec.launch(stream);
      queue(AFTER.id, stream);
      gpu.synchronize();
      const found = judge(launch);
      if (found !== undefined) return found;
    }
  }

  /** The nodes whose marks are wrong after a launch. */
  undone(): string[] {
    const [done, pinned] = [this.done.read(), this.pinned?.read()];
    return [...this.marks].filter(([, { isPinned, offset, byteLength }]) =>
      (isPinned ? pinned! : done).subarray(offset, offset + byteLength).some((it) => it !== DONE)
    ).map(([id]) => id);
  }

  /** The same as a check, which counts towards a pass and can be exported. */
  expectDone(): void {
    if (this.marks.values().some(({ isPinned }) => !isPinned)) expect(this.done, DONE);
    if (this.pinned) expect(this.pinned, DONE);
  }

  [Symbol.dispose](): void {
    this.#owned.dispose();
  }

  #build(
    topology: Topology,
    stepOf: (id: string) => ReturnType<KernelFor>,
    owned: DisposableStack,
    disabled: GraphNode[],
  ): Graph {
    const { gpu } = this.#bench;
    const graph = owned.use(gpu.graph());
    const freed = topology === this.#topology ? pairAllocations(topology) : new Map();
    const allocated = new Set(freed.values());
    const buffers = new Map<string, DeviceBuffer>();
    const add = (node: Node): GraphNode => {
      const { kind, direction, inner } = node;
      if (kind === "kernel") {
        const [kernel, ...values] = stepOf(node.id);
        return graph.kernel(kernel, ONE, ...values);
      }
      if (kind === "memset") return graph.memset(this.markOf(node.id), DONE);
      if (direction === "HtoH") {
        return graph.copy({ from: new Uint8Array(4), to: new Uint8Array(4) });
      }
      if (kind === "copy") {
        const to = this.markOf(node.id);
        return graph.copy({
          from: this.#source(direction === "HtoD").subarray(0, to.byteLength),
          to,
        });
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
      if (inner?.nodes.length) return graph.child(this.#build(inner, stepOf, owned, []));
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
