/** Copies between any two kinds of memory, in a stream or as a graph's node. */

import { hipMemcpy3DParms, hipMemcpyKind } from "../../../ffi/hip/mod.ts";
import { addressOf } from "../../../ffi/pointer.ts";
import { pack } from "../../../ffi/struct.ts";
import type { Device } from "../device.ts";
import type { Scope } from "../scope.ts";
import type { Stream } from "../stream.ts";
import { streamOn } from "../stream_state.ts";
import { notA } from "../validate.ts";
import { Allocation, type MemoryKind } from "./allocation.ts";
import { type Layout, linear, overlap, sizeOf, SpanFacade, spanOf } from "./span.ts";
import type { Memory } from "./views.ts";

/** The two ends of a copy. They may not overlap. */
export interface CopyEnds {
  /** The source. All of it is copied. */
  from: Memory | ArrayBufferView;
  /** The destination. */
  to: Memory | ArrayBufferView;
}

interface End {
  readonly address: bigint;
  readonly layout: Layout;
  readonly dimensions: number;
  readonly place: MemoryKind | "array";
  readonly owner: Allocation | ArrayBufferView;
}

function endOf(device: Device, name: string, end: Memory | ArrayBufferView): End {
  if (ArrayBuffer.isView(end)) {
    if ((end.buffer as ArrayBuffer).detached) {
      throw new TypeError(`The array "${name}" is detached: its buffer was disposed or moved`);
    }
    const layout = linear(0, end.byteLength);
    const allocation = Allocation.under(end);
    if (!allocation) {
      return { address: addressOf(end), layout, dimensions: 1, place: "array", owner: end };
    }
    allocation.visitFrom(device);
    const address = allocation.handle + BigInt(end.byteOffset - allocation.bytes.byteOffset);
    return { address, layout, dimensions: 1, place: allocation.kind, owner: allocation };
  }
  if (!(end instanceof SpanFacade)) throw notA(name, "a buffer, a region or a typed array", end);
  const span = spanOf(end, name);
  const { address, allocation, dimensions } = span;
  allocation.visitFrom(device);
  return { address, layout: span, dimensions, place: allocation.kind, owner: allocation };
}

function shapeOf({ layout: { width, height, depth }, dimensions }: End): string {
  return `${[width, height, depth].slice(0, dimensions).join(" x ")} bytes`;
}

/**
 * Never `hipMemcpyDefault`, with which HIP 6.0 counts a pitched view's offset twice. Pinned and
 * managed memory count as the host's, so that a copy waits, except opposite a plain array, where
 * AMD's nodes take them only as the device's.
 */
function kindOf(from: End["place"], to: End["place"]): number {
  const isDevice = (place: End["place"], other: End["place"]): boolean =>
    place === "device" || place !== "array" && other === "array";
  const { hipMemcpyHostToHost, hipMemcpyHostToDevice } = hipMemcpyKind;
  const { hipMemcpyDeviceToHost, hipMemcpyDeviceToDevice } = hipMemcpyKind;
  if (isDevice(from, to)) return to === "device" ? hipMemcpyDeviceToDevice : hipMemcpyDeviceToHost;
  return isDevice(to, from) ? hipMemcpyHostToDevice : hipMemcpyHostToHost;
}

/** A checked copy, ready to be issued or to become a node. */
export class CopyPlan {
  readonly kind = "copy";
  readonly from: End;
  readonly to: End;
  readonly dimensions: number;
  /** Its `hipMemcpyKind`. */
  readonly direction: number;
  readonly byteLength: number;
  readonly #source: Layout;
  readonly #target: Layout;

  constructor(device: Device, source: CopyEnds["from"], target: CopyEnds["to"]) {
    const from = this.from = endOf(device, "from", source);
    const to = this.to = endOf(device, "to", target);
    this.dimensions = Math.max(from.dimensions, to.dimensions);
    this.direction = kindOf(from.place, to.place);
    this.byteLength = sizeOf(from.layout);

    const { width, height, depth } = (to.dimensions > 1 ? to : from).layout;
    const fits = to.dimensions === 1
      ? this.byteLength <= to.layout.width
      : this.byteLength === sizeOf(to.layout) &&
        (from.dimensions === 1 || from.layout.width === width && from.layout.height === height);
    if (!fits) throw new RangeError(`Cannot copy ${shapeOf(from)} to ${shapeOf(to)}`);

    const place = ({ address, layout, dimensions }: End): Layout => {
      const pitch = dimensions === 1 ? width : layout.pitch;
      const slicePitch = dimensions === 1 ? width * height : layout.slicePitch;
      return { offset: Number(address), width, height, depth, pitch, slicePitch };
    };
    this.#source = place(from);
    this.#target = place(to);
    if (this.byteLength > 0 && overlap(this.#source, this.#target)) {
      throw new RangeError("The source and the destination of a copy overlap");
    }
  }

  /** What must stay the same when an executable graph's copy is updated. */
  get signature(): string {
    return `${this.dimensions === 1 ? "linear" : "pitched"} ${this.from.place} to ${this.to.place}`;
  }

  /** Throws unless its arrays will stay in place until a copy that runs later. */
  requireFixedArrays(): void {
    for (const { owner } of [this.from, this.to]) {
      if (!ArrayBuffer.isView(owner) || !(owner.buffer as ArrayBuffer).resizable) continue;
      throw new TypeError("A copy that runs later cannot use a resizable ArrayBuffer");
    }
  }

  equals(other: CopyPlan): boolean {
    return this.parameters().toHex() === other.parameters().toHex();
  }

  /** The devices other than this one whose memory it touches. */
  devicesBeside(device: Device): Device[] {
    return [this.from, this.to].flatMap(({ owner }) =>
      owner instanceof Allocation && owner.device !== device ? [owner.device] : []
    );
  }

  /** The copy as `hipMemcpy3DParms`. Given an `xsize`, AMD's runtime refuses some that fit. */
  parameters(): Uint8Array {
    const [source, target] = [this.#source, this.#target];
    return pack(hipMemcpy3DParms, {
      "srcPtr.ptr": this.from.address,
      "srcPtr.pitch": BigInt(source.pitch),
      "srcPtr.ysize": BigInt(source.slicePitch / source.pitch),
      "dstPtr.ptr": this.to.address,
      "dstPtr.pitch": BigInt(target.pitch),
      "dstPtr.ysize": BigInt(target.slicePitch / target.pitch),
      "extent.width": BigInt(source.width),
      "extent.height": BigInt(source.height),
      "extent.depth": BigInt(source.depth),
      kind: this.direction,
    });
  }

  issue(scope: Scope, queue: bigint | undefined): void {
    const api = scope.device.enter();
    const { direction: kind, from: { address: from }, to: { address: to } } = this;
    const width = BigInt(this.#source.width);
    if (this.dimensions === 1) {
      if (queue === undefined) scope.ok("hipMemcpy", api.hipMemcpy(to, from, width, kind));
      else scope.ok("hipMemcpyAsync", api.hipMemcpyAsync(to, from, width, kind, queue));
    } else if (this.dimensions === 2) {
      const [toPitch, fromPitch] = [BigInt(this.#target.pitch), BigInt(this.#source.pitch)];
      const rows = [to, toPitch, from, fromPitch, width, BigInt(this.#source.height)] as const;
      if (queue === undefined) scope.ok("hipMemcpy2D", api.hipMemcpy2D(...rows, kind));
      else scope.ok("hipMemcpy2DAsync", api.hipMemcpy2DAsync(...rows, kind, queue));
    } else if (queue === undefined) {
      scope.ok("hipMemcpy3D", api.hipMemcpy3D(this.parameters()));
    } else {
      scope.ok("hipMemcpy3DAsync", api.hipMemcpy3DAsync(this.parameters(), queue));
    }
  }
}

/** Copies now, or queues the copy if there is a stream. An empty copy makes no call. */
export function copy(
  scope: Scope,
  from: CopyEnds["from"],
  to: CopyEnds["to"],
  stream?: Stream,
): void {
  const { device } = scope;
  const plan = new CopyPlan(device, from, to);
  const queue = stream === undefined ? undefined : streamOn(device, stream);
  device.enter();
  if (plan.byteLength === 0) return;
  if (queue) {
    plan.requireFixedArrays();
    for (const { owner } of [plan.from, plan.to]) {
      if (queue.capturing || !ArrayBuffer.isView(owner)) continue;
      queue.retain(owner.buffer, owner.buffer.byteLength);
    }
    plan.issue(scope, queue.handle);
    return queue.capturing?.add(queue, plan);
  }
  // The runtime orders a blocking copy with only one device's work, before it and after it.
  const others = scope.allows("blocking-copy-overtakes-other-device")
    ? []
    : plan.devicesBeside(device);
  if (others.length === 0) return plan.issue(scope, undefined);
  const waitForAll = (): void => [device, ...others].forEach((it) => it.nullStream.synchronize());
  waitForAll();
  plan.issue(scope, undefined);
  waitForAll();
}
