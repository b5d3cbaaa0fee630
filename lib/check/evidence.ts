/** Counting and sorting the wrong bytes that a scan meets, in memory that does not grow with them. */

import { Bits } from "./bits.ts";
import type { Evidence, Mismatches, WrongByte } from "./findings.ts";
import { BLOCK, type Bytes } from "./reference.ts";
import { type Place, Runs } from "./runs.ts";

/** Up to `BLOCK` bytes of one row or one gap, of which some are wrong. */
export interface Block {
  /** From the start of the checked memory. */
  readonly offset: number;
  readonly length: number;
  /** Whether it was to be written. */
  readonly inside: boolean;
  readonly place: Place;
  readonly actual: Bytes;
  readonly expected: Bytes;
  /** What it held at first. Where that is not known, `expected` again. */
  readonly poison: Bytes;
  /** Says what its first wrong float is, if it has floats. */
  readonly describe?: () => string;
}

const KEPT_BYTES = 20;

/** The three counts, with their total. */
export function mismatchesOf(
  stillPoison: number,
  corrupted: number,
  outOfBounds: number,
): Mismatches {
  return { total: stillPoison + corrupted + outOfBounds, stillPoison, corrupted, outOfBounds };
}

/** The lowest bit of each byte that is not zero. */
function nonzeroBytes(word: number): number {
  return ((word & 0x7f7f7f7f) + 0x7f7f7f7f | word) >>> 7 & 0x01010101;
}

/** Sets a bit in `wrong` for each wrong byte, and counts corrupted ones by their difference. */
function sort(block: Block, wrong: Int32Array, differences: Float64Array): void {
  const { length, actual: { words: got }, expected: { words: want }, poison: { words: was } } =
    block;
  const tally = (difference: number, count: number): void => {
    differences[difference & 255] += count;
    differences[difference >> 8 & 255] += count;
    differences[difference >> 16 & 255] += count;
    differences[difference >>> 24] += count;
  };
  // Words that are wrong in the same way are counted together.
  let lastXor = 0, lastUnlike = 0, nibble = 0, corrupted = 0, count = 0, bits = 0, i = 0;
  for (; i + 4 <= length; i += 4) {
    const is = got.getInt32(i, true), xor = is ^ want.getInt32(i, true);
    if (xor !== 0) {
      const unlike = is ^ was.getInt32(i, true);
      if (xor !== lastXor || unlike !== lastUnlike) {
        if (corrupted !== 0) tally(corrupted, count);
        lastXor = xor, lastUnlike = unlike, count = 0;
        nibble = Math.imul(nonzeroBytes(xor), 0x10204080) >>> 28;
        corrupted = xor & Math.imul(nonzeroBytes(unlike), 255);
      }
      count++;
      bits |= nibble << i;
    }
    if ((i & 31) === 28) wrong[i >> 5] = bits, bits = 0;
  }
  tally(corrupted, count);
  const word = i >> 5;
  for (; i < length; i++) {
    const is = got.getUint8(i), xor = is ^ want.getUint8(i);
    if (xor !== 0) bits |= 1 << i;
    if (is !== was.getUint8(i)) differences[xor]++;
  }
  wrong[word] = bits;
}

/** Takes blocks in order of address. */
export class Collector {
  /** The wrong bytes that were to be written, by their offset, if that was asked for. */
  readonly wrong: Bits | undefined;
  readonly #runs: Runs;
  readonly #block = new Bits(BLOCK);
  /** Corrupted bytes by their difference from the expected value, inside and outside. */
  readonly #differences = [new Float64Array(256), new Float64Array(256)];
  readonly #first: WrongByte[] = [];
  readonly #byteLength: number;
  #inside = 0;
  #outside = 0;

  constructor(byteLength: number, start: number, pitch: number | undefined, keepBits: boolean) {
    this.#byteLength = byteLength;
    this.#runs = new Runs(byteLength, start, pitch);
    if (keepBits) this.wrong = new Bits(byteLength);
  }

  add(block: Block): void {
    const { offset, length, inside } = block;
    const bits = this.#block;
    sort(block, bits.words, this.#differences[inside ? 0 : 1]);
    if (inside) this.#inside += bits.count(0, length);
    else this.#outside += bits.count(0, length);
    for (
      let i = 0;
      this.#first.length < KEPT_BYTES && (i = bits.next(true, i, length)) < length;
      i++
    ) {
      const [actual, expected] = [block.actual.bytes[i], block.expected.bytes[i]];
      const lost = actual === block.poison.bytes[i];
      const kind = !inside ? "outOfBounds" : lost ? "stillPoison" : "corrupted";
      this.#first.push({ offset: offset + i, expected, actual, kind });
    }
    this.#runs.addAll(offset, bits, length, block.place);
    if (!inside || !this.wrong) return;
    for (let i = 0; i < length; i += 32) {
      if (bits.words[i >> 5] !== 0) this.wrong.add(offset + i, bits.words[i >> 5]);
    }
  }

  finish(poison: number | undefined): { mismatches: Mismatches; evidence: Evidence } {
    const withBits = (mask: number): number =>
      this.#differences[0].reduce((sum, count, bits) => bits & mask ? sum + count : sum, 0);
    const corrupted = withBits(0xff);
    return {
      mismatches: mismatchesOf(this.#inside - corrupted, corrupted, this.#outside),
      evidence: {
        byteLength: this.#byteLength,
        ...poison !== undefined && { poison },
        first: this.#first,
        flippedBits: Array.from({ length: 8 }, (_, bit) => withBits(1 << bit)),
        ...this.#runs.finish(),
      },
    };
  }
}
