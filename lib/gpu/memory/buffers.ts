/** The owners of memory: views that free their allocation when they are disposed. */

import type { Scope } from "../scope.ts";
import type { StreamState } from "../stream_state.ts";
import { requireInteger } from "../validate.ts";
import {
  ALIGNMENT,
  allocate,
  allocatePitched,
  type Allocation,
  type MemoryKind,
} from "./allocation.ts";
import { guardUnits, withinGuards } from "./guards.ts";
import { allocateOnStream } from "./ordered.ts";
import { Span, spanOf, wholeOf } from "./span.ts";
import { baseOf, BufferView, Region } from "./views.ts";

/** The size of a pitched allocation. */
export interface Extent {
  /** Bytes in each row, before padding. */
  widthBytes: number;
  /** Rows in each slice. */
  height: number;
  /** Slices. */
  depth: number;
}

/** Linear memory. */
export class DeviceBuffer extends BufferView implements Disposable {
  /** Frees the memory, once the work queued on it has finished. */
  [Symbol.dispose](): void {
    spanOf(this).allocation[Symbol.dispose]();
  }
}

/** Pinned or managed memory, which the host can also reach directly. */
export class HostBuffer extends DeviceBuffer {
  /**
   * The memory itself. Wait for device work before touching it. Disposal detaches the array, unless
   * it is one that was registered.
   */
  get bytes(): Uint8Array<ArrayBuffer> {
    return spanOf(this).allocation.bytes;
  }
}

/**
 * Device memory in padded rows.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { open } from "../../../mod.ts";
 *
 * using gpu = open();
 * using image = gpu.mallocPitch({ widthBytes: 3, height: 2 });
 * image.memset(0);
 * image.region({ xBytes: 1, y: 1 }).memset(9);
 * assert.deepEqual([...image.read()], [0, 0, 0, 0, 9, 9]);
 * ```
 */
export class PitchedBuffer extends Region implements Disposable {
  /** The whole allocation as linear memory, padding included. */
  get flat(): BufferView {
    return baseOf(this);
  }

  /** Frees the memory, once the work queued on it has finished. */
  [Symbol.dispose](): void {
    spanOf(this).allocation[Symbol.dispose]();
  }
}

function allocateLinear(
  scope: Scope,
  byteLength: number,
  make: (size: number) => Allocation,
): Span {
  const margin = guardUnits(scope, ALIGNMENT) * ALIGNMENT;
  return wholeOf(
    withinGuards(make(requireInteger("byteLength", byteLength, 1) + 2 * margin), margin),
  );
}

/** Allocates linear memory. */
export function allocateBuffer(
  scope: Scope,
  byteLength: number,
  kind: MemoryKind = "device",
): DeviceBuffer {
  return new DeviceBuffer(allocateLinear(scope, byteLength, (size) => allocate(scope, kind, size)));
}

/** Allocates in a stream's order. A graph's memory comes and goes, so it can have no guards. */
export function allocateOrderedBuffer(
  scope: Scope,
  byteLength: number,
  stream: StreamState,
): DeviceBuffer {
  if (stream.capturing) return bufferOver(allocateOnStream(scope, byteLength, stream));
  return new DeviceBuffer(allocateLinear(scope, byteLength, (size) => {
    const allocation = allocateOnStream(scope, size, stream);
    // Guards are written and read outside the stream's order.
    if (size > byteLength) stream.synchronize();
    return allocation;
  }));
}

/** Allocates linear memory that the host can reach. */
export function allocateHostBuffer(scope: Scope, byteLength: number, kind: MemoryKind): HostBuffer {
  return new HostBuffer(allocateLinear(scope, byteLength, (size) => allocate(scope, kind, size)));
}

/** Allocates padded rows, or slices of them. */
export function allocatePitchedBuffer(
  scope: Scope,
  extent: Partial<Extent>,
  dimensions: 2 | 3,
): PitchedBuffer {
  const width = requireInteger("widthBytes", extent.widthBytes, 1);
  const height = requireInteger("height", extent.height, 1);
  const slices = dimensions === 3 ? requireInteger("depth", extent.depth, 1) : undefined;
  // Guards are whole rows, or whole slices.
  const rowsInUnit = slices ? height : 1;
  const units = guardUnits(scope, Math.ceil(width / ALIGNMENT) * ALIGNMENT * rowsInUnit);
  const { allocation, pitch } = slices
    ? allocatePitched(scope, width, height, slices + 2 * units)
    : allocatePitched(scope, width, height + 2 * units, undefined);
  const layout = {
    offset: 0,
    width,
    height,
    depth: slices ?? 1,
    pitch,
    slicePitch: pitch * height,
  };
  return new PitchedBuffer(
    new Span(withinGuards(allocation, units * rowsInUnit * pitch), dimensions, layout),
  );
}

/** The buffer that owns a linear allocation. */
export function bufferOver(allocation: Allocation): DeviceBuffer {
  return new DeviceBuffer(wholeOf(allocation));
}
