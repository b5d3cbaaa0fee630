/** Making one memset of the sweep, and checking it. */

import {
  type BufferView,
  type CaseContext,
  expectStatus,
  type Gpu,
  type Graph,
  type GraphExec,
  HipError,
  type KnownBug,
  type Memory,
  type PitchedBuffer,
  type Stream,
} from "../../mod.ts";
import { BUG_CASES } from "../known_bugs/cases.ts";
import { served } from "../known_bugs/tools.ts";
import { CALLS, type Handles } from "./calls.ts";
import { bytesSet, isNode, type Point } from "./point.ts";

/** More than the longest overrun that rounding a row up to 16 elements can cause. */
const GUARD_BYTES = 64;
const VALUE = [0x45, 0x44, 0x43, 0x42];

/** The allocation, with a guard after every row and after the last, and the part of it to set. */
function allocate(gpu: Gpu, point: Point): { whole: BufferView | PitchedBuffer; target: Memory } {
  const { allocator, offset, width, height, depth, skip = 0, unpadded } = point;
  const widthBytes = Math.max(offset + width + (unpadded && height ? 0 : GUARD_BYTES), 1);
  const rows = (height ?? 1) + skip;
  const spare = height === undefined ? 0 : 1;
  const part = { xBytes: offset, widthBytes: width, height, depth };
  if (allocator === "3d" && depth !== undefined) {
    const whole = gpu.malloc3D({ widthBytes, height: rows, depth: depth + spare });
    return { whole, target: whole.region(part) };
  }
  const extent = { widthBytes, height: rows * (depth ?? 1) + spare };
  const whole = allocator === "pitched"
    ? gpu.mallocPitch(extent)
    : allocator === "3d"
    ? gpu.malloc3D({ ...extent, depth: 1 })
    : gpu
      [({ device: "malloc", managed: "mallocManaged", pinned: "mallocHost" } as const)[allocator]](
        widthBytes * extent.height,
      );
  const [flat, pitchBytes] = "flat" in whole ? [whole.flat, whole.pitchBytes] : [whole, widthBytes];
  const target = height === undefined
    ? flat.subarray(offset, offset + width)
    : flat.pitched({ pitchBytes, height: rows, depth }).region(part);
  return { whole, target };
}

/** The memset of a point, in each way that it can be made. */
class Memset {
  readonly #context: CaseContext;
  readonly #point: Point;
  readonly #target: Memory;
  readonly #value: number;

  constructor(context: CaseContext, point: Point, target: Memory, value: number) {
    this.#context = context;
    this.#point = point;
    this.#target = target;
    this.#value = value;
  }

  queue(stream?: Stream): void {
    if (this.#point.call) this.#call({ stream: stream?.handle });
    else this.#target.memset(this.#value, { elementSize: this.#point.elementSize, stream });
  }

  /** An executable graph that has it as a node. */
  instantiate(stream: Stream): GraphExec {
    const { gpu, skip } = this.#context;
    const { style, call, elementSize, height, width } = this.#point;
    const role = call && CALLS[call].role;
    if (style === "node" && role !== "set") return this.#graph().instantiate();

    // The node begins with another address and value. HIP lets only a linear one change its size.
    const other = { ...this.#point, width: height === undefined ? width + 16 : width };
    const graph = gpu.graph();
    const node = graph.memset(allocate(gpu, other).target, 1, { elementSize });
    if (role === "set") {
      this.#call({ node: node.handle });
      return graph.instantiate();
    }
    const exec = graph.instantiate();
    exec.launch(stream);
    stream.synchronize();
    try {
      if (call) this.#call({ exec: exec.handle, node: node.handle });
      else if (style === "updated") exec.update(this.#graph());
      else exec.setMemset(node, this.#target, this.#value, { elementSize });
    } catch (error) {
      if (!(error instanceof HipError && gpu.backend.name === "nvidia")) throw error;
      skip("CUDA may refuse a change to a memset node.");
    }
    return exec;
  }

  #graph(): Graph {
    const graph = this.#context.gpu.graph();
    if (this.#point.call) this.#call({ graph: graph.handle });
    else graph.memset(this.#target, this.#value, { elementSize: this.#point.elementSize });
    return graph;
  }

  #call({ stream = 0n, graph = 0n, node = 0n, exec = 0n }: Partial<Handles>): void {
    const { gpu, skip } = this.#context;
    const { call, elementSize, width, height = 1, depth = 1, skip: gap = 0 } = this.#point;
    const { issue, since = 0 } = CALLS[call!];
    if (parseInt(gpu.backend.runtimeVersion) < since) skip(`${call} differs before HIP ${since}.`);
    const target = this.#target;
    const memset = {
      dst: target.address,
      value: this.#value,
      elementSize,
      width: BigInt(width / elementSize),
      height: BigInt(height),
      depth: BigInt(depth),
      pitch: BigInt("pitchBytes" in target ? target.pitchBytes as number : width),
      sliceRows: BigInt(height + gap),
    };
    expectStatus(
      served(this.#context, () => issue(gpu.raw, memset, { stream, graph, node, exec })),
      "hipSuccess",
    );
  }
}

/** The listed bug that a failure of this memset is put down to. */
function listedBug({ backend }: Gpu, point: Point): KnownBug | undefined {
  return [...backend.knownBugs].findLast((id) => BUG_CASES[id].memsets?.(point));
}

/** Poisons, sets and checks. Both ends run on the device, unless something is wrong. */
export function runPoint(point: Point, context: CaseContext): void {
  const { gpu, poison, record, skip } = context;
  if (bytesSet(point) >= 2 ** 30 && 1.1 * bytesSet(point) > gpu.memory().freeBytes) {
    skip("The device has too little free memory.");
  }
  const knownBug = listedBug(gpu, point);
  if (knownBug) record({ knownBug });
  const pattern = VALUE.slice(-point.elementSize);
  const { whole, target } = allocate(gpu, point);
  const memset = new Memset(
    context,
    point,
    target,
    pattern.reduceRight((sum, byte) => sum * 256 + byte),
  );
  const poisoned = poison(whole, { on: "device" });

  const stream = point.style === "sync" ? undefined : gpu.stream();
  if (isNode(point)) memset.instantiate(stream!).launch(stream);
  else if (point.style === "captured") {
    stream!.capture(() => memset.queue(stream)).instantiate().launch(stream);
  } else memset.queue(stream);
  // The calls that end in _spt use this thread's own default stream.
  if (point.call) gpu.synchronize();
  else stream?.synchronize();
  poisoned.expect(target, pattern);
}
