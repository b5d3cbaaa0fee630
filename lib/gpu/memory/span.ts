/** The geometry under every view: slices of rows of bytes, within one allocation. */

import type { Device } from "../device.ts";
import { notA } from "../validate.ts";
import type { Allocation } from "./allocation.ts";

/** Where some bytes are, as plain numbers. All are in bytes except `height` and `depth`. */
export interface Layout {
  /** From the start of the allocation to the first byte. */
  readonly offset: number;
  /** The length of a row. */
  readonly width: number;
  /** Rows in a slice. */
  readonly height: number;
  /** Slices. */
  readonly depth: number;
  /** From one row to the next. */
  readonly pitch: number;
  /** From one slice to the next: a multiple of `pitch`. */
  readonly slicePitch: number;
}

/** A single row of bytes. */
export function linear(offset: number, width: number): Layout {
  return { offset, width, height: 1, depth: 1, pitch: width, slicePitch: width };
}

/** Just the numbers. */
export function layoutOf({ offset, width, height, depth, pitch, slicePitch }: Layout): Layout {
  return { offset, width, height, depth, pitch, slicePitch };
}

/** The bytes in a layout, without its gaps. */
export function sizeOf({ width, height, depth }: Layout): number {
  return width * height * depth;
}

/** From a layout's first byte to just past its last. */
export function extentOf(layout: Layout): number {
  const { width, height, depth, pitch, slicePitch } = layout;
  return sizeOf(layout) === 0 ? 0 : (depth - 1) * slicePitch + (height - 1) * pitch + width;
}

/** Whether a layout has no gaps. */
export function isContiguous(layout: Layout): boolean {
  return extentOf(layout) === sizeOf(layout);
}

/** The same bytes in the same order, in as few dimensions as they fit. */
export function simplest(layout: Layout): Layout {
  const { offset, width, height, depth, pitch, slicePitch } = layout;
  if (isContiguous(layout)) return linear(offset, sizeOf(layout));
  const rows = (width: number, height: number, pitch: number): Layout => ({
    offset,
    width,
    height,
    depth: 1,
    pitch,
    slicePitch: pitch * height,
  });
  if (height === 1 || width === pitch) return rows(width * height, depth, slicePitch);
  return slicePitch === pitch * height ? rows(width, height * depth, pitch) : layout;
}

/** Where row number `row` begins, counting through all the slices. */
export function rowOffset({ offset, height, pitch, slicePitch }: Layout, row: number): number {
  const slice = Math.floor(row / height);
  return offset + slice * slicePitch + (row - slice * height) * pitch;
}

/** Whether two layouts in one address space share a byte. */
export function overlap(a: Layout, b: Layout): boolean {
  if (a.offset + extentOf(a) <= b.offset || b.offset + extentOf(b) <= a.offset) return false;
  for (let i = 0, j = 0; i < a.height * a.depth && j < b.height * b.depth;) {
    const [startA, startB] = [rowOffset(a, i), rowOffset(b, j)];
    if (startA + a.width <= startB) i++;
    else if (startB + b.width <= startA) j++;
    else return true;
  }
  return false;
}

/** The state of a buffer, a view or a region. */
export class Span implements Layout {
  readonly allocation: Allocation;
  /** Which family of HIP calls applies: the plain, the 2D or the 3D. */
  readonly dimensions: 1 | 2 | 3;
  readonly offset: number;
  readonly width: number;
  readonly height: number;
  readonly depth: number;
  readonly pitch: number;
  readonly slicePitch: number;
  /** Converted once, and only if asked for, since a graph may hold a span for each node. */
  #bigWidth: bigint | undefined;
  #address: bigint | undefined;

  constructor(allocation: Allocation, dimensions: 1 | 2 | 3, layout: Layout) {
    this.allocation = allocation;
    this.dimensions = dimensions;
    this.offset = layout.offset;
    this.width = layout.width;
    this.height = layout.height;
    this.depth = layout.depth;
    this.pitch = layout.pitch;
    this.slicePitch = layout.slicePitch;
    allocation.handleOn(allocation.device);
  }

  /** `width` as the calls take it. */
  get bigWidth(): bigint {
    return this.#bigWidth ??= BigInt(this.width);
  }

  /** The first byte's address, provided that the memory is live and on this device. */
  addressOn(device: Device): bigint {
    const base = this.allocation.handleOn(device);
    return this.#address ??= base + BigInt(this.offset);
  }

  /** The whole of its allocation, as linear memory. */
  get base(): Span {
    return wholeOf(this.allocation);
  }

  get address(): bigint {
    return this.addressOn(this.allocation.device);
  }
}

/** All of an allocation, as linear memory. */
export function wholeOf(allocation: Allocation): Span {
  return new Span(allocation, 1, linear(0, allocation.byteLength));
}

let spanIn: (value: object) => Span | undefined;

/**
 * A public object over a span.
 * @internal
 */
export abstract class SpanFacade {
  readonly #span: Span;

  /** Only the toolkit has a span to pass. */
  constructor(span: object) {
    this.#span = span as Span;
  }

  static {
    spanIn = (value) => #span in value ? value.#span : value instanceof Span ? value : undefined;
  }
}

/** The span under an argument that has to be a buffer or a region. */
export function spanOf(memory: unknown, name = "this"): Span {
  const span = typeof memory === "object" && memory !== null && spanIn(memory);
  if (span) return span;
  throw notA(name, "a buffer or a region", memory);
}
