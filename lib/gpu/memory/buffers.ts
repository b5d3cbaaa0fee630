/** The owners of memory: views that free their allocation when they are disposed. */

import type { Scope } from "../scope.ts";
import { requireInteger } from "../validate.ts";
import { allocate, allocatePitched, type Allocation, type MemoryKind } from "./allocation.ts";
import { linear, Span, spanOf } from "./span.ts";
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
  /** The memory itself. Wait for device work before touching it. Disposal detaches the array. */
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

/** Allocates linear memory. */
export function allocateBuffer(
  scope: Scope,
  byteLength: number,
  kind: MemoryKind = "device",
): DeviceBuffer {
  return bufferOver(allocate(scope, kind, byteLength));
}

/** Allocates linear memory that the host can reach. */
export function allocateHostBuffer(scope: Scope, byteLength: number, kind: MemoryKind): HostBuffer {
  return new HostBuffer(new Span(allocate(scope, kind, byteLength), 1, linear(0, byteLength)));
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
  const { allocation, pitch } = allocatePitched(scope, width, height, slices);
  const layout = {
    offset: 0,
    width,
    height,
    depth: slices ?? 1,
    pitch,
    slicePitch: pitch * height,
  };
  return new PitchedBuffer(new Span(allocation, dimensions, layout));
}

/** The buffer that owns a linear allocation. */
export function bufferOver(allocation: Allocation): DeviceBuffer {
  return new DeviceBuffer(new Span(allocation, 1, linear(0, allocation.byteLength)));
}
