/** Views of memory. They own nothing, and cannot outlive or outrun their allocation. */

import { hostArray } from "../../../ffi/host_array.ts";
import type { StreamOption } from "../stream.ts";
import { notA, requireInteger } from "../validate.ts";
import type { MemoryKind } from "./allocation.ts";
import { copy } from "./copy.ts";
import { fill } from "./fill.ts";
import { memset, type MemsetOptions } from "./memset.ts";
import type { Pattern } from "./pattern.ts";
import { extentOf, linear, sizeOf, Span, SpanFacade, spanOf } from "./span.ts";

/** A rectangle or box within a region. By default it reaches to the region's far corner. */
export interface RegionOptions {
  /** Bytes from the start of a row. */
  xBytes?: number;
  /** Rows from the top. */
  y?: number;
  /** Slices from the front. */
  z?: number;
  /** Bytes in each row. */
  widthBytes?: number;
  /** Rows in each slice. */
  height?: number;
  /** Slices. */
  depth?: number;
}

/** How to read linear memory as rows. */
export interface PitchOptions {
  /** From one row to the next. */
  pitchBytes: number;
  /** Bytes in each row. By default the pitch. */
  widthBytes?: number;
  /** Rows in each slice. */
  height: number;
  /** Slices. Given this, the view is three-dimensional. */
  depth?: number;
}

/** A typed array's class. */
export interface ArrayType<T extends ArrayBufferView = ArrayBufferView> {
  /** Makes a view of a whole buffer. */
  new (buffer: ArrayBuffer): T;
  /** The bytes in each element. */
  readonly BYTES_PER_ELEMENT: number;
}

/** What buffers and regions have in common. */
export abstract class Memory extends SpanFacade {
  /** The address of the first byte, for calls through `gpu.raw`. */
  get address(): bigint {
    return spanOf(this).address;
  }

  /** The bytes that it covers, without any padding. */
  get byteLength(): number {
    return sizeOf(spanOf(this));
  }

  /** From the start of the allocation to the first byte. */
  get byteOffset(): number {
    return spanOf(this).offset;
  }

  /** Where the memory lives. */
  get kind(): MemoryKind {
    return spanOf(this).allocation.kind;
  }

  /**
   * Sets every element with the runtime's own memset. Without a stream it is ordered on the null
   * stream, and as in HIP it may return before the device has finished.
   */
  memset(value: number, options?: MemsetOptions & StreamOption): void {
    memset(spanOf(this), value, options?.elementSize ?? 1, options?.stream);
  }

  /** Writes a pattern with the toolkit's kernel, queued on the stream or else the null stream. */
  fill(pattern: Pattern, options?: StreamOption): void {
    fill(spanOf(this), pattern, options?.stream);
  }

  /** Downloads the bytes, with rows packed, into a new array. */
  read(options?: { into?: undefined }): Uint8Array<ArrayBuffer>;
  /** Downloads the bytes, with rows packed, into the start of an array, and returns that array. */
  read<T extends ArrayBufferView>(options: { into: T } & StreamOption): T;
  /** Downloads the bytes, with rows packed, into a new array of a type such as `Float32Array`. */
  read<T extends ArrayBufferView>(type: ArrayType<T>): T;
  read(options?: ArrayType | { into?: ArrayBufferView } & StreamOption): ArrayBufferView {
    if (typeof options === "function") {
      const { name, BYTES_PER_ELEMENT: size } = options;
      if (!size) throw notA("type", "a typed array's class", options);
      if (this.byteLength % size === 0) return new options(this.read().buffer);
      throw new RangeError(`A ${name} needs a multiple of ${size} bytes, not ${this.byteLength}`);
    }
    const into = options?.into ?? hostArray(this.byteLength);
    copy(spanOf(this).allocation.scope, this, into, options?.stream);
    return into;
  }

  /** Uploads an array: to the start of a buffer, or as all the packed rows of a region. */
  write(data: ArrayBufferView, options?: StreamOption): void {
    copy(spanOf(this).allocation.scope, data, this, options?.stream);
  }
}

/** Consecutive bytes of a buffer. */
export class BufferView extends Memory {
  /** The bytes from `begin` up to `end`. Unlike a typed array's, offsets out of range throw. */
  subarray(begin = 0, end: number = spanOf(this).width): BufferView {
    const { allocation, offset, width } = spanOf(this);
    requireInteger("begin", begin, 0, width);
    requireInteger("end", end, begin, width);
    return new BufferView(new Span(allocation, 1, linear(offset + begin, end - begin)));
  }

  /** These bytes as rows, so that the 2D or 3D calls apply to them. */
  pitched({ pitchBytes: pitch, widthBytes = pitch, height, depth }: PitchOptions): Region {
    const layout = {
      offset: spanOf(this).offset,
      pitch: requireInteger("pitchBytes", pitch, 1),
      width: requireInteger("widthBytes", widthBytes, 0, pitch),
      height: requireInteger("height", height, 1),
      depth: requireInteger("depth", depth ?? 1, 1),
      slicePitch: pitch * height,
    };
    const needed = extentOf({ ...layout, width: Math.max(widthBytes, 1) });
    if (needed > spanOf(this).width) {
      throw new RangeError(
        `These rows need ${needed} bytes, and the view has ${spanOf(this).width}`,
      );
    }
    return new Region(new Span(spanOf(this).allocation, depth === undefined ? 2 : 3, layout));
  }
}

/** The whole of a view's allocation, as linear memory. */
export function baseOf(memory: Memory): BufferView {
  return new BufferView(spanOf(memory).base);
}

/** A rectangle, or a box, of bytes. */
export class Region extends Memory {
  /** Bytes in each row. */
  get widthBytes(): number {
    return spanOf(this).width;
  }

  /** Rows in each slice. */
  get height(): number {
    return spanOf(this).height;
  }

  /** Slices: 1 in two dimensions. */
  get depth(): number {
    return spanOf(this).depth;
  }

  /** From one row to the next. */
  get pitchBytes(): number {
    return spanOf(this).pitch;
  }

  /** A part of this region. It may be empty. */
  region(options: RegionOptions = {}): Region {
    const { allocation, dimensions, offset, width, height, depth, pitch, slicePitch } = spanOf(
      this,
    );
    const x = requireInteger("xBytes", options.xBytes ?? 0, 0, width);
    const y = requireInteger("y", options.y ?? 0, 0, height);
    const z = requireInteger("z", options.z ?? 0, 0, depth);
    const layout = {
      offset: offset + z * slicePitch + y * pitch + x,
      width: requireInteger("widthBytes", options.widthBytes ?? width - x, 0, width - x),
      height: requireInteger("height", options.height ?? height - y, 0, height - y),
      depth: requireInteger("depth", options.depth ?? depth - z, 0, depth - z),
      pitch,
      slicePitch,
    };
    // An empty region at a far edge would otherwise point outside the allocation.
    if (layout.offset >= allocation.byteLength) layout.offset = offset;
    return new Region(new Span(allocation, dimensions, layout));
  }
}
