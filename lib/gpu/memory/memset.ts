/** The runtime's own memsets, and which of them it gets wrong. */

import type { CoreApi } from "../../../ffi/core.ts";
import { hipExtent, hipPitchedPtr } from "../../../ffi/hip/mod.ts";
import type { KnownBug } from "../../../ffi/known_bugs.ts";
import { pack } from "../../../ffi/struct.ts";
import type { Scope } from "../scope.ts";
import type { Stream } from "../stream.ts";
import { streamOn, type StreamState } from "../stream_state.ts";
import { describe, requireInteger } from "../validate.ts";
import { Borrowed } from "./borrowed.ts";
import { fill } from "./fill.ts";
import { isContiguous, linear, rowOffset, simplest, sizeOf, Span } from "./span.ts";

/** How to read a memset's value. */
export interface MemsetOptions {
  /** Bytes in each element, 1 by default. Offsets, widths and pitches must be multiples of it. */
  elementSize?: 1 | 2 | 4;
}

/** A memset as a graph holds it. */
export interface Memset {
  readonly kind: "memset";
  readonly span: Span;
  readonly value: number;
  readonly elementSize: number;
  /** Set if HIP's graph holds another node in its place, of this kind, because of these bugs. */
  readonly standIn?: { readonly kind: "kernel" | "memset"; readonly bugs: readonly KnownBug[] };
  /** Whether that node has not been given this memset's parameters, so that only a chain is right. */
  readonly isWithheld?: boolean;
}

/** Checks the value and the alignment. A misaligned memset aborts some runtimes. */
export function requireElements(span: Span, value: number, elementSize: number): void {
  if (elementSize === 1) return void requireInteger("value", value, 0, 0xff);
  if (elementSize !== 2 && elementSize !== 4) {
    throw new RangeError(`elementSize must be 1, 2 or 4, not ${describe(elementSize)}`);
  }
  requireInteger("value", value, 0, elementSize === 2 ? 0xffff : 0xffffffff);
  // Borrowed memory may begin anywhere.
  const start = Number(span.address % 16n);
  for (const part of ["offset", "width", "pitch"] as const) {
    const bytes = part === "offset" && (start - span.offset) % 16 ? start : span[part];
    if (bytes % elementSize === 0) continue;
    throw new RangeError(
      `The view is misaligned: its ${part} of ${bytes} bytes is not a multiple of ` +
        `elementSize ${elementSize}. Use fill() for any alignment`,
    );
  }
}

/** How a memset reaches the runtime. */
type Route = "stream" | "capture" | "node";

function skipsRows({ height, depth, pitch, slicePitch }: Span): boolean {
  return depth > 1 && slicePitch !== pitch * height;
}

/** The memsets that each bug spoils. A bug that is not listed here spoils them all. */
const SPOILS: Partial<Record<KnownBug, (memset: Memset, route: Route) => boolean>> = {
  // The runtime rounds the row up to 16 elements.
  "pitched-memset-node-overruns": ({ span, elementSize }, route) =>
    route === "node" && elementSize > 1 && !isContiguous(span) && span.width / elementSize % 16 > 0,
  "memset-node-writes-element-size": ({ span }, route) =>
    route === "node" && span.height * span.depth > 1,
  "memset-node-value-is-overwritten": (_, route) => route === "node",
  "pinned-memset-node-runs-early": ({ span }, route) =>
    route === "node" && span.allocation.kind === "pinned",
  "pinned-memset-fills-one-row": ({ span }) =>
    span.allocation.kind === "pinned" && !isContiguous(span),
  // Where adopted memory was registered from is not known.
  "unaligned-registered-memset-is-misplaced": ({ span: { allocation } }) =>
    allocation.kind === "pinned" &&
    (allocation instanceof Borrowed || allocation.handle % 16n > 0n),
  "3d-memset-ignores-slice-pitch": ({ span }, route) =>
    route !== "node" && skipsRows(span) && (route === "capture" || span.width === span.pitch),
  "memset-node-needs-last-padding": ({ span: { allocation, ...box } }, route) =>
    route !== "stream" && box.height * box.depth > 1 &&
    (box.depth > 1 ? box.slicePitch * box.depth : box.pitch * box.height) > allocation.byteLength,
  "memset-is-limited-to-one-slice": ({ span: { allocation, height, depth, dimensions } }, route) =>
    (route === "node" || dimensions < 3 ? height * depth : height) > allocation.sliceRows,
  "captured-3d-memset": ({ span }, route) => route === "capture" && span.depth > 1,
  "captured-pitched-memset-is-lost": ({ span }, route) =>
    route === "capture" && span.dimensions > 1,
};

/** The bugs of this runtime that a memset would meet. */
export function memsetBugs(scope: Scope, memset: Memset, route: Route): readonly KnownBug[] {
  return scope.bugsFor("fill").filter((bug) => SPOILS[bug]?.(memset, route) ?? true);
}

/** The bugs for which the runtime would not even add a memset's node. */
export function refusingBugs(scope: Scope, memset: Memset): readonly KnownBug[] {
  if (memset.span.dimensions === 1) return [];
  return memsetBugs(scope, memset, "node").filter((bug) =>
    bug === "memset-node-needs-last-padding" || bug === "memset-is-limited-to-one-slice"
  );
}

/** The bytes that a memset repeats. */
export function patternOf({ value, elementSize }: Memset): Uint8Array {
  return new Uint8Array(Uint32Array.of(value).buffer, 0, elementSize);
}

/** Issues the memset that fits a span's dimensions and element size. */
export function memset(span: Span, value: number, elementSize: number, stream?: Stream): void {
  const { allocation, address } = span;
  const { device, scope } = allocation;
  requireElements(span, value, elementSize);
  const queue = stream === undefined ? undefined : streamOn(device, stream);
  const api = device.enter();
  const capture = queue?.capturing;
  if (span.dimensions === 1 && !capture && allocation.kind !== "pinned") {
    const count = elementSize === 1 ? span.bigWidth : BigInt(span.width / elementSize);
    return memsetLinear(scope, api, address, value, elementSize, count, queue?.handle);
  }
  const whole: Memset = { kind: "memset", span, value, elementSize };
  if (sizeOf(span) === 0) {
    if (!capture || scope.allows("captured-empty-memset-fails")) issue(whole, queue);
  } else if (span.dimensions === 1 || elementSize === 1) {
    const bugs = memsetBugs(scope, whole, capture ? "capture" : "stream");
    const filled = scope.repairs(bugs);
    if (filled) fillInstead(whole, stream);
    else issue(whole, queue);
    capture?.add(queue!, filled ? { ...whole, standIn: { kind: "kernel", bugs } } : whole);
  } else {
    memsetWideRows(whole, stream);
  }
}

/** Beyond this many rows, one kernel does the work of a call for each. */
const MOST_ROWS = 1024;

/** HIP has no pitched memset of wider elements before 7.1, and none that is always right since. */
function memsetWideRows(whole: Memset, stream: Stream | undefined): void {
  const { span, value, elementSize } = whole;
  const { allocation, allocation: { scope, device } } = span;
  const layout = simplest(span), rows = layout.height * layout.depth;
  const queue = streamOn(device, stream);
  const width = layout.depth === 1 && rows > 1 && !queue.capturing &&
    (rows <= allocation.sliceRows || !scope.repairs(refusingBugs(scope, whole))) &&
    device.backend.memset2DWidth?.(layout.width, elementSize);
  if (width) {
    const call = elementSize === 2 ? "hipMemsetD2D16" : "hipMemsetD2D32";
    const shape = [span.address, BigInt(layout.pitch), value, BigInt(width), BigInt(rows)] as const;
    if (stream) scope.ok(`${call}Async`, device.enter()[`${call}Async`](...shape, queue.handle));
    else scope.ok(call, device.enter()[call](...shape));
  } else if (rows > MOST_ROWS && !scope.exact) {
    fillInstead(whole, stream);
  } else {
    for (let row = 0; row < rows; row++) {
      const part = new Span(allocation, 1, linear(rowOffset(layout, row), layout.width));
      memset(part, value, elementSize, stream);
    }
  }
}

function fillInstead(whole: Memset, stream: Stream | undefined): void {
  fill(whole.span, patternOf(whole), stream);
  // As HIP's own does, a blocking memset of host memory ends before it returns.
  const { kind, device } = whole.span.allocation;
  if (!stream && kind !== "device") device.nullStream.synchronize();
}

function issue({ span, value, elementSize }: Memset, queue: StreamState | undefined): void {
  const { scope, device } = span.allocation;
  if (span.dimensions > 1 && elementSize === 1) {
    return memsetPitched(scope, device.enter(), span, value, queue?.handle);
  }
  const count = BigInt(sizeOf(span) / elementSize);
  memsetLinear(scope, device.enter(), span.address, value, elementSize, count, queue?.handle);
}

function memsetLinear(
  scope: Scope,
  api: CoreApi,
  address: bigint,
  value: number,
  elementSize: number,
  count: bigint,
  queue: bigint | undefined,
): void {
  if (queue === undefined) {
    if (elementSize === 1) scope.ok("hipMemsetD8", api.hipMemsetD8(address, value, count));
    else if (elementSize === 2) scope.ok("hipMemsetD16", api.hipMemsetD16(address, value, count));
    else scope.ok("hipMemsetD32", api.hipMemsetD32(address, value | 0, count));
  } else if (elementSize === 1) {
    scope.ok("hipMemsetD8Async", api.hipMemsetD8Async(address, value, count, queue));
  } else if (elementSize === 2) {
    scope.ok("hipMemsetD16Async", api.hipMemsetD16Async(address, value, count, queue));
  } else {
    scope.ok("hipMemsetD32Async", api.hipMemsetD32Async(address, value | 0, count, queue));
  }
}

function memsetPitched(
  scope: Scope,
  api: CoreApi,
  span: Span,
  value: number,
  queue: bigint | undefined,
): void {
  const { address: ptr, bigWidth: width } = span;
  const pitch = BigInt(span.pitch);
  if (span.dimensions === 2) {
    const rows = [ptr, pitch, value, width, BigInt(span.height * span.depth)] as const;
    if (queue === undefined) scope.ok("hipMemset2D", api.hipMemset2D(...rows));
    else scope.ok("hipMemset2DAsync", api.hipMemset2DAsync(...rows, queue));
    return;
  }
  const ysize = BigInt(span.slicePitch / span.pitch);
  const volume = pack(hipPitchedPtr, { ptr, pitch, xsize: pitch, ysize });
  const extent = pack(hipExtent, { width, height: BigInt(span.height), depth: BigInt(span.depth) });
  if (queue === undefined) scope.ok("hipMemset3D", api.hipMemset3D(volume, value, extent));
  else scope.ok("hipMemset3DAsync", api.hipMemset3DAsync(volume, value, extent, queue));
}
