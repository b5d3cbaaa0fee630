/** The runtime's own memsets. */

import { type HipApi, hipExtent, hipPitchedPtr } from "../../../ffi/hip/mod.ts";
import { pack } from "../../../ffi/struct.ts";
import { ok } from "../errors.ts";
import type { Scope } from "../resource.ts";
import { type Stream, streamOn } from "../stream.ts";
import { describe, requireInteger } from "../validate.ts";
import { isContiguous, rowOffset, sizeOf, type Span } from "./span.ts";

/** How to read a memset's value. */
export interface MemsetOptions {
  /** Bytes in each element, 1 by default. Offsets, widths and pitches must be multiples of it. */
  elementSize?: 1 | 2 | 4;
}

/** Checks the value and the alignment. A misaligned memset aborts some runtimes. */
export function requireElements(span: Span, value: number, elementSize: number): void {
  if (elementSize === 1) return void requireInteger("value", value, 0, 0xff);
  if (elementSize !== 2 && elementSize !== 4) {
    throw new RangeError(`elementSize must be 1, 2 or 4, not ${describe(elementSize)}`);
  }
  requireInteger("value", value, 0, elementSize === 2 ? 0xffff : 0xffffffff);
  for (const part of ["offset", "width", "pitch"] as const) {
    if (span[part] % elementSize === 0) continue;
    throw new RangeError(
      `The view is misaligned: its ${part} of ${span[part]} bytes is not a multiple of ` +
        `elementSize ${elementSize}. Use fill() for any alignment`,
    );
  }
}

/** Refuses a memset of rows that this runtime would get wrong, in a stream or in a node. */
export function avoidRowBugs(scope: Scope, span: Span, asNode: boolean): void {
  if (sizeOf(span) === 0) return;
  if (span.allocation.kind === "pinned" && !isContiguous(span)) {
    scope.avoid("pinned-memset-fills-one-row");
  }
  if (asNode && span.height * span.depth > 1) scope.avoid("memset-node-writes-element-size");
}

/** Refuses what this runtime gets wrong in `hipMemset2D` and `hipMemset3D` alone. */
function avoidStreamBugs(scope: Scope, span: Span, captured: boolean): void {
  const { width, height, depth, pitch, slicePitch } = span;
  if (sizeOf(span) === 0) return;
  const skipsRows = depth > 1 && slicePitch !== pitch * height;
  if (captured) {
    scope.avoid("captured-pitched-memset-is-lost");
    if (skipsRows || depth > 1 && height === 1) scope.avoid("captured-3d-memset");
  } else if (skipsRows && width === pitch) {
    scope.avoid("3d-memset-ignores-slice-pitch");
  }
}

/** Issues the memset that fits a span's dimensions and element size. */
export function memset(span: Span, value: number, elementSize: number, stream?: Stream): void {
  const { allocation, address } = span;
  const { device } = allocation;
  requireElements(span, value, elementSize);
  const queue = stream === undefined ? undefined : streamOn(device, stream).handle;
  const api = device.enter();
  // Some runtimes refuse an empty memset under capture, where it should make no node.
  if (stream?.capturing && sizeOf(span) === 0 && !allocation.scope.allowKnownBugs) return;
  if (span.dimensions === 1) {
    const count = elementSize === 1 ? span.bigWidth : BigInt(span.width / elementSize);
    memsetRun(api, address, value, elementSize, count, queue);
  } else if (elementSize === 1) {
    const captured = stream?.capturing !== undefined;
    avoidRowBugs(allocation.scope, span, captured);
    avoidStreamBugs(allocation.scope, span, captured);
    memsetRows(api, span, value, queue);
  } else {
    // HIP has no pitched memset of wider elements before 7.1, and that one miscounts the width.
    const runs = isContiguous(span) ? 1 : span.height * span.depth;
    const count = BigInt(sizeOf(span) / runs / elementSize);
    for (let row = 0; row < runs; row++) {
      const start = address + BigInt(row && rowOffset(span, row) - span.offset);
      memsetRun(api, start, value, elementSize, count, queue);
    }
  }
  if (stream?.capturing && sizeOf(span) > 0) stream.capturing.add(stream, allocation.asUses);
}

function memsetRun(
  api: HipApi,
  address: bigint,
  value: number,
  elementSize: number,
  count: bigint,
  queue: bigint | undefined,
): void {
  if (queue === undefined) {
    if (elementSize === 1) ok("hipMemsetD8", api.hipMemsetD8(address, value, count));
    else if (elementSize === 2) ok("hipMemsetD16", api.hipMemsetD16(address, value, count));
    else ok("hipMemsetD32", api.hipMemsetD32(address, value | 0, count));
  } else if (elementSize === 1) {
    ok("hipMemsetD8Async", api.hipMemsetD8Async(address, value, count, queue));
  } else if (elementSize === 2) {
    ok("hipMemsetD16Async", api.hipMemsetD16Async(address, value, count, queue));
  } else {
    ok("hipMemsetD32Async", api.hipMemsetD32Async(address, value | 0, count, queue));
  }
}

function memsetRows(api: HipApi, span: Span, value: number, queue: bigint | undefined): void {
  const { address: ptr, bigWidth: width } = span;
  const pitch = BigInt(span.pitch);
  if (span.dimensions === 2) {
    const rows = BigInt(span.height * span.depth);
    if (queue === undefined) ok("hipMemset2D", api.hipMemset2D(ptr, pitch, value, width, rows));
    else ok("hipMemset2DAsync", api.hipMemset2DAsync(ptr, pitch, value, width, rows, queue));
    return;
  }
  const ysize = BigInt(span.slicePitch / span.pitch);
  const volume = pack(hipPitchedPtr, { ptr, pitch, xsize: pitch, ysize });
  const extent = pack(hipExtent, { width, height: BigInt(span.height), depth: BigInt(span.depth) });
  if (queue === undefined) ok("hipMemset3D", api.hipMemset3D(volume, value, extent));
  else ok("hipMemset3DAsync", api.hipMemset3DAsync(volume, value, extent, queue));
}
