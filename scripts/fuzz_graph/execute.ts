/** Running a program on one device. */

import {
  type BufferView,
  type Event,
  type Gpu,
  type Graph,
  type GraphExec,
  type GraphNode,
  GraphUpdateError,
  HipError,
  type Kernel,
  type LaunchShape,
  type Memory,
  type Stream,
} from "../../mod.ts";
import {
  allNodes,
  type BufferName,
  buffersOf,
  type Change,
  changed,
  changesOf,
  endOf,
  isWork,
  type Node,
  type Place,
  type Program,
  type Step,
  type Work,
} from "./program.ts";
import { mayRefuse } from "./rules.ts";

/** The result depends on what was there, so a kernel that runs twice or out of turn shows. */
const SOURCE = `
extern "C" __global__ void mix(const unsigned char* from, unsigned char* to, unsigned n,
                               unsigned value, unsigned delay) {
  if (threadIdx.x == 0) {
    for (unsigned i = 0; i < delay; i++) (void)+*(const volatile unsigned char*)from;
  }
  for (unsigned i = blockIdx.x * blockDim.x + threadIdx.x; i < n; i += gridDim.x * blockDim.x) {
    to[i] = 3 * to[i] + from[i] + value;
  }
}`;
const PARAMETERS = ["ptr", "ptr", "u32", "u32", "u32"] as const;
const GUARD_BYTES = 64;
/** HIP updates a pitched memset only if it is no wider and no taller than its allocation. */
const ALLOCATED_WIDTH = 512;

type MixLaunch = [LaunchShape, Memory, Memory, number, number, number];

/** One of a program's buffers. */
export interface Storage {
  readonly name: BufferName;
  /** With guards at both ends. */
  readonly whole: BufferView;
  readonly data: BufferView;
}

/** A device, with what lasts from one program to the next. */
export class Session {
  readonly gpu: Gpu;
  readonly stream: Stream;
  #mix: Kernel<typeof PARAMETERS> | undefined;

  constructor(gpu: Gpu) {
    this.gpu = gpu;
    this.stream = gpu.stream();
  }

  get mix(): Kernel<typeof PARAMETERS> {
    return this.#mix ??= this.gpu.compile(SOURCE).kernel("mix", PARAMETERS);
  }
}

/** One program on one device. */
export class Execution implements Disposable {
  /** The buffers that the program uses. Their contents are the caller's to set. */
  readonly storage: Storage[] = [];
  readonly #session: Session;
  readonly #program: Program;
  readonly #delay: number;
  readonly #owned = new DisposableStack();
  readonly #events = new Map<number, Event>();
  #sideStream: Stream | undefined;

  /** A slow kernel first reads memory `delay` times. */
  constructor(session: Session, program: Program, delay: number) {
    this.#delay = delay;
    this.#session = session;
    this.#program = program;
    for (const { name, size, rows } of buffersOf(program)) {
      const whole = this.#allocate(name, size + 2 * GUARD_BYTES, rows);
      this.storage.push({ name, whole, data: whole.subarray(GUARD_BYTES, GUARD_BYTES + size) });
    }
  }

  /** Takes the steps, and yields each time that it has waited. A fair refusal ends it early. */
  *waits(): Generator<void> {
    const { nodes, steps } = this.#program;
    const handles = new Map<number, GraphNode>();
    const exec = this.#owned.use(this.#graph([], handles).instantiate());
    const first = allNodes(nodes).flatMap(({ id, operation }) =>
      isWork(operation) ? [{ id, work: operation }] : []
    );
    const firstWork = new Map(first.map(({ id, work }) => [id, work]));
    for (const step of steps) {
      try {
        this.#take(step, exec, handles);
      } catch (error) {
        const changes = [...step.kind === "update" ? first : [], ...changesOf(step)];
        const refused = error instanceof GraphUpdateError ||
          error instanceof HipError && error.codeName === "hipErrorInvalidValue";
        if (refused && changes.some(({ id, work }) => mayRefuse(firstWork.get(id)!, work))) return;
        throw error;
      }
      if (step.kind !== "launch" && step.kind !== "sync") continue;
      this.#session.stream.synchronize();
      yield;
    }
  }

  #take(step: Step, exec: GraphExec, handles: Map<number, GraphNode>): void {
    if (step.kind === "update") exec.update(this.#graph(step.changes));
    else if (step.kind === "set") this.#set(exec, handles.get(step.id)!, step.work);
    else if (step.kind === "stream") this.#queue(step.work, this.#session.stream);
    else if ("id" in step) exec.setEnabled(handles.get(step.id)!, step.kind === "enable");
    else if (step.kind !== "sync") this.#launch(exec);
  }

  /** Launches, with the other stream's work before the wait node and after the record node. */
  #launch(exec: GraphExec): void {
    const { stream } = this.#session;
    const [first, last] = [this.#program.nodes[0], this.#program.nodes.at(-1)!];
    if (first.operation.kind === "wait" && first.operation.work) {
      this.#side.wait(this.#recorded(stream));
      this.#queue(first.operation.work, this.#side);
      this.#eventOf(first.id).record(this.#side);
    }
    exec.launch(stream);
    if (last.operation.kind === "record" && last.operation.work) {
      this.#side.wait(this.#eventOf(last.id));
      this.#queue(last.operation.work, this.#side);
      stream.wait(this.#recorded(this.#side));
    }
  }

  get #side(): Stream {
    return this.#sideStream ??= this.#newStream();
  }

  #newStream(): Stream {
    return this.#owned.use(this.#session.gpu.stream({ nonBlocking: true }));
  }

  #recorded(stream: Stream): Event {
    const event = this.#owned.use(this.#session.gpu.event());
    event.record(stream);
    return event;
  }

  #eventOf(id: number): Event {
    if (!this.#events.has(id)) this.#events.set(id, this.#recorded(this.#session.stream));
    return this.#events.get(id)!;
  }

  #queue(work: Work, stream: Stream): void {
    if (work.kind === "copy") return this.#session.gpu.copy({ ...this.#ends(work), stream });
    if (work.kind === "memset") {
      return this.#view(work.to).memset(work.value, { elementSize: work.elementSize, stream });
    }
    const [shape, ...values] = this.#mixLaunch(work);
    this.#session.mix.launch({ ...shape, stream }, ...values);
  }

  #allocate(name: BufferName, byteLength: number, rows: number): BufferView {
    const { gpu } = this.#session;
    if (name === "h") return this.#owned.use(gpu.mallocHost(byteLength));
    try {
      const height = Math.max(rows, Math.ceil(byteLength / ALLOCATED_WIDTH));
      const extent = { widthBytes: ALLOCATED_WIDTH, height };
      if (name === "b") return this.#owned.use(gpu.mallocPitch(extent)).flat;
    } catch (error) {
      // HIP 5.5 to 6.1 have no hipMallocPitch on a GPU without image support.
      if (!(error instanceof HipError && error.codeName === "hipErrorInvalidValue")) throw error;
    }
    return this.#owned.use(gpu.malloc(byteLength));
  }

  #view(place: Place): Memory {
    const { data } = this.storage.find(({ name }) => name === place.buffer)!;
    const bytes = data.subarray(place.offset, endOf(place));
    if (place.rows === 1) return bytes;
    return bytes.pitched({ pitchBytes: place.pitch, widthBytes: place.width, height: place.rows });
  }

  #ends({ from, to }: { from: Place; to: Place }): { from: Memory; to: Memory } {
    return { from: this.#view(from), to: this.#view(to) };
  }

  #mixLaunch({ from, to, value, slow }: Work & { kind: "kernel" }): MixLaunch {
    const shape = { grid: Math.min(3, Math.ceil(to.width / 64)), block: 64 };
    return [shape, this.#view(from), this.#view(to), to.width, value, slow ? this.#delay : 0];
  }

  #graph(changes: readonly Change[], handles?: Map<number, GraphNode>): Graph {
    const { captured, nodes } = this.#program;
    return captured ? this.#capture(nodes, changes) : this.#build(nodes, changes, handles);
  }

  /** A node goes on the stream of a parent that is still last there, or else on a new fork. */
  #capture(nodes: readonly Node[], changes: readonly Change[]): Graph {
    const origin = this.#newStream();
    return this.#owned.use(origin.capture(() => {
      const start = this.#recorded(origin);
      const done = new Map<number, { event: Event; stream: Stream }>();
      const follow = (waiter: Stream, id: number): void => {
        const { event, stream } = done.get(id)!;
        if (stream !== waiter) waiter.wait(event);
      };
      const lastOn = new Map<number, Stream>();
      for (const [i, node] of nodes.entries()) {
        const parent = node.after.find((id) => lastOn.has(id));
        const stream = i === 0 ? origin : lastOn.get(parent!) ?? this.#newStream();
        if (i > 0 && node.after.length === 0) stream.wait(start);
        for (const id of node.after) follow(stream, id);
        const operation = changed(node, changes);
        if (isWork(operation)) this.#queue(operation, stream);
        lastOn.delete(parent!);
        lastOn.set(node.id, stream);
        done.set(node.id, { event: this.#recorded(stream), stream });
      }
      for (const id of lastOn.keys()) follow(origin, id);
    }));
  }

  #build(
    nodes: readonly Node[],
    changes: readonly Change[],
    handles = new Map<number, GraphNode>(),
  ): Graph {
    const graph = this.#owned.use(this.#session.gpu.graph());
    const add = (node: Node): GraphNode => {
      const after = node.after.map((parent) => handles.get(parent)!);
      const now = changed(node, changes);
      switch (now.kind) {
        case "wait":
        case "record":
          return graph[now.kind](this.#eventOf(node.id), { after });
        case "malloc": {
          const { from, to } = this.#ends(now.work as Work & { kind: "copy" });
          const { node, buffer } = graph.malloc(now.work!.to.width, { after });
          const filled = graph.copy({ from, to: buffer, after: [node] });
          const used = graph.copy({ from: buffer, to, after: [filled] });
          return graph.free(this.#owned.use(buffer), { after: [used] });
        }
        case "empty":
          return graph.empty({ after });
        case "child":
          return graph.child(this.#build(now.nodes, changes), { after });
        case "copy":
          return graph.copy({ ...this.#ends(now), after });
        case "memset":
          return graph.memset(this.#view(now.to), now.value, {
            elementSize: now.elementSize,
            after,
          });
        case "kernel": {
          const [shape, ...values] = this.#mixLaunch(now);
          return graph.kernel(this.#session.mix, { ...shape, after }, ...values);
        }
      }
    };
    for (const node of nodes) handles.set(node.id, add(node));
    return graph;
  }

  #set(exec: GraphExec, node: GraphNode, work: Work): void {
    if (work.kind === "kernel") exec.setKernel(node, this.#session.mix, ...this.#mixLaunch(work));
    else if (work.kind === "copy") exec.setCopy(node, this.#ends(work));
    else exec.setMemset(node, this.#view(work.to), work.value, { elementSize: work.elementSize });
  }

  [Symbol.dispose](): void {
    this.#owned.dispose();
  }
}
