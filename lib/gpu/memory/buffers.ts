/** The owners of memory: views that free their allocation when they are disposed. */

import type { Scope } from "../resource.ts";
import { requireInteger } from "../validate.ts";
import { allocate, allocatePitched, type MemoryKind } from "./allocation.ts";
import { linear, Span } from "./span.ts";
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
  /** @ignore */
  constructor(scope: Scope, byteLength: number, kind: MemoryKind = "device") {
    super(new Span(allocate(scope, kind, byteLength), 1, linear(0, byteLength)));
  }

  /** Frees the memory, once the work queued on it has finished. */
  [Symbol.dispose](): void {
    this.span.allocation[Symbol.dispose]();
  }
}

/** Pinned or managed memory, which the host can also reach directly. */
export class HostBuffer extends DeviceBuffer {
  /** The memory itself. Wait for device work before touching it. Disposal detaches the array. */
  get bytes(): Uint8Array<ArrayBuffer> {
    return this.span.allocation.bytes;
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
  /** @ignore */
  constructor(scope: Scope, extent: Partial<Extent>, dimensions: 2 | 3) {
    const width = requireInteger("widthBytes", extent.widthBytes, 1);
    const height = requireInteger("height", extent.height, 1);
    const slices = dimensions === 3 ? requireInteger("depth", extent.depth, 1) : undefined;
    const { allocation, pitch } = allocatePitched(scope, width, height, slices);
    const [depth, slicePitch] = [slices ?? 1, pitch * height];
    super(new Span(allocation, dimensions, { offset: 0, width, height, depth, pitch, slicePitch }));
  }

  /** The whole allocation as linear memory, padding included. */
  get flat(): BufferView {
    return baseOf(this.span);
  }

  /** Frees the memory, once the work queued on it has finished. */
  [Symbol.dispose](): void {
    this.span.allocation[Symbol.dispose]();
  }
}
