/** The bytes that a scan on the host expects, and where it can tell that they repeat. */

import { Buffer } from "node:buffer";
import { addressWords, type ParsedPattern, repeatsIn } from "../gpu/memory/pattern.ts";
import { type Layout, rowOffset, sizeOf } from "../gpu/memory/span.ts";
import type { Part } from "./expectation.ts";
import { BLOCK, threadsFor } from "./threads.ts";

/** Below this, a loop beats the cost of calling the native comparison. */
const SHORT = 256;
const LAG_PERIODS = 256;
/** From this pitch on, going row by row costs nothing that shows. */
const WIDE_PITCH = 8192;

/** Fills an array with bytes that repeat. `Buffer`'s own `fill` goes a byte at a time. */
export function repeat(array: Uint8Array, bytes: Uint8Array): Uint8Array {
  if (bytes.length === 1) return Uint8Array.prototype.fill.call(array, bytes[0]);
  array.set(bytes.subarray(0, array.length));
  for (let done = bytes.length; done < array.length; done *= 2) array.copyWithin(done, 0, done);
  return array;
}

/** Bytes that can be read singly, a word at a time, or by the native comparison. */
export class Bytes {
  readonly bytes: Uint8Array;
  readonly words: DataView;

  constructor({ buffer, byteOffset, byteLength }: ArrayBufferView) {
    this.bytes = new Uint8Array(buffer, byteOffset, byteLength);
    this.words = new DataView(buffer, byteOffset, byteLength);
  }

  part(at: number, length: number): Uint8Array {
    return this.bytes.subarray(at, at + length);
  }

  equal(at: number, other: Bytes, otherAt: number, length: number): boolean {
    if (length >= SHORT) {
      const [own, others] = [this.part(at, length), other.part(otherAt, length)];
      return threadsFor(length)?.equal(own, others) ?? Buffer.compare(own, others) === 0;
    }
    let i = 0;
    while (
      i + 4 <= length &&
      this.words.getInt32(at + i, true) === other.words.getInt32(otherAt + i, true)
    ) i += 4;
    while (i < length && this.bytes[at + i] === other.bytes[otherAt + i]) i++;
    return i === length;
  }
}

/** Serves the expected bytes a block at a time. */
export class Reference extends Bytes {
  readonly #period: number = 0;
  readonly #seed: number = 0;
  readonly #generated: Int32Array | undefined;

  constructor(content: ParsedPattern, byteLength: number) {
    const size = Math.min(BLOCK, byteLength);
    const block = !(content instanceof Uint8Array)
      ? new Int32Array((size >> 2) + 2)
      : content.length >= byteLength
      ? content
      : repeat(Buffer.allocUnsafe(size + content.length), content);
    super(block);
    if (block instanceof Int32Array) this.#generated = block;
    if (!(content instanceof Uint8Array)) this.#seed = content.seed;
    else if (block !== content) this.#period = content.length;
  }

  /** Where in `bytes` the next `length` expected bytes are. */
  locate(index: number, allocationOffset: number, length: number): number {
    if (!this.#generated) return this.#period ? index % this.#period : index;
    const skip = allocationOffset & 3;
    const first = (allocationOffset - skip) / 4;
    addressWords(this.#generated, skip + length + 3 >> 2, first, this.#seed);
    return skip;
  }

  /** Whether a stretch longer than a block is seen at once to be right. */
  matches(actual: Bytes, at: number, index: number, offset: number, length: number): boolean {
    if (length <= BLOCK) return false;
    if (this.#generated) {
      return !!threadsFor(length)?.holdPattern(actual.part(at, length), offset, this.#seed);
    }
    if (!this.#period) return actual.equal(at, this, index, length);
    // Comparing it with itself a little way back sends only one stream through the cache.
    const lag = this.#period * LAG_PERIODS;
    return actual.equal(at, this, index % this.#period, lag) &&
      actual.equal(at + lag, actual, at, length - lag);
  }
}

/** A part's expected bytes, a block at a time, each with its offset in the allocation. */
export function* blocksOf({ layout, content }: Part): Generator<[number, Uint8Array]> {
  const reference = new Reference(content, sizeOf(layout));
  for (let row = 0; row < layout.height * layout.depth; row++) {
    for (let x = 0; x < layout.width; x += BLOCK) {
      const size = Math.min(BLOCK, layout.width - x), offset = rowOffset(layout, row) + x;
      yield [offset, reference.part(reference.locate(row * layout.width + x, offset, size), size)];
    }
  }
}

/** Within each `group` of rows, the expected bytes repeat after so many rows and bytes. */
export interface Cycle {
  readonly rows: number;
  readonly byteLength: number;
  readonly group: number;
}

/** A cycle that is short enough to be worth using, if these rows have one. */
export function cycleOf(layout: Layout, content: ParsedPattern): Cycle | undefined {
  const { width, height, depth, pitch, slicePitch } = layout;
  if (!(content instanceof Uint8Array) || content.length > 16 || height === 1) return;
  const slices = repeatsIn(content.length, width * height);
  if (depth > 1 && slices * slicePitch <= BLOCK) {
    return { rows: slices * height, byteLength: slices * slicePitch, group: height * depth };
  }
  const rows = repeatsIn(content.length, width);
  if (pitch < WIDE_PITCH) return { rows, byteLength: rows * pitch, group: height };
}
