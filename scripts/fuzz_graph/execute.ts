/** Running a program on one device. */

import {
  type BufferView,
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
  BUFFERS,
  type Change,
  changesOf,
  endOf,
  isWork,
  type Node,
  type Place,
  placesOf,
  type Program,
  type Step,
  type Work,
  worksOf,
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
export class Runner {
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
  readonly #runner: Runner;
  readonly #program: Program;
  readonly #delay: number;
  readonly #owned = new DisposableStack();

  /** A slow kernel first reads memory `delay` times. */
  constructor(runner: Runner, program: Program, delay: number) {
    this.#delay = delay;
    this.#runner = runner;
    this.#program = program;
    const places = worksOf(program).flatMap(placesOf);
    for (const name of BUFFERS) {
      const own = places.filter(({ buffer }) => buffer === name);
      if (own.length === 0) continue;
      // HIP wants room for the last row's padding. One more byte, which no node writes, keeps the
      // data from being all poison.
      const size = Math.max(...own.map(({ offset, rows, pitch }) => offset + rows * pitch)) + 1;
      const rows = Math.max(...own.map(({ rows }) => rows));
      const whole = this.#allocate(name, size + 2 * GUARD_BYTES, rows);
      this.storage.push({ name, whole, data: whole.subarray(GUARD_BYTES, GUARD_BYTES + size) });
    }
  }

  /** Takes the steps, and yields once each `launch` has finished. A fair refusal ends it early. */
  *launches(): Generator<void> {
    const { nodes, steps } = this.#program;
    const { stream } = this.#runner;
    const handles = new Map<number, GraphNode>();
    const exec = this.#owned.use(this.#build(nodes, [], handles).instantiate());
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
      if (step.kind !== "launch") continue;
      stream.synchronize();
      yield;
    }
  }

  #take(step: Step, exec: GraphExec, handles: Map<number, GraphNode>): void {
    if (step.kind === "update") exec.update(this.#build(this.#program.nodes, step.changes));
    else if (step.kind === "set") this.#set(exec, handles.get(step.id)!, step.work);
    else if ("id" in step) exec.setEnabled(handles.get(step.id)!, step.kind === "enable");
    else exec.launch(this.#runner.stream);
  }

  #allocate(name: BufferName, byteLength: number, rows: number): BufferView {
    const { gpu } = this.#runner;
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

  #build(
    nodes: readonly Node[],
    changes: readonly Change[],
    handles = new Map<number, GraphNode>(),
  ): Graph {
    const graph = this.#owned.use(this.#runner.gpu.graph());
    const add = ({ id, operation, after: parents }: Node): GraphNode => {
      const after = parents.map((parent) => handles.get(parent)!);
      const now = changes.findLast((change) => change.id === id)?.work ?? operation;
      switch (now.kind) {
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
          return graph.kernel(this.#runner.mix, { ...shape, after }, ...values);
        }
      }
    };
    for (const node of nodes) handles.set(node.id, add(node));
    return graph;
  }

  #set(exec: GraphExec, node: GraphNode, work: Work): void {
    if (work.kind === "kernel") exec.setKernel(node, this.#runner.mix, ...this.#mixLaunch(work));
    else if (work.kind === "copy") exec.setCopy(node, this.#ends(work));
    else exec.setMemset(node, this.#view(work.to), work.value, { elementSize: work.elementSize });
  }

  [Symbol.dispose](): void {
    this.#owned.dispose();
  }
}
