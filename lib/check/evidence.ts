/** Counting and sorting the wrong bytes that a scan meets, in memory that does not grow with them. */

import { Buffer } from "node:buffer";
import { Bits } from "./bits.ts";
import type { Evidence, Mismatches, WrongByte } from "./findings.ts";
import type { Bytes } from "./reference.ts";
import { type Place, Runs } from "./runs.ts";
import { BLOCK } from "./threads.ts";

/** Up to `BLOCK` bytes of one row or one gap, of which some are wrong. */
export interface Block {
  /** From the start of the checked memory. */
  readonly offset: number;
  readonly length: number;
  /** Whether it was to be written. */
  readonly inside: boolean;
  readonly place: Place;
  readonly actual: Pick<Bytes, "bytes">;
  readonly expected: Pick<Bytes, "bytes">;
  /** What it held at first. Where that is not known, `expected` again. */
  readonly poison: Pick<Bytes, "bytes">;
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

function tally(differences: Int32Array, word: number, count: number): void {
  differences[word & 255] += count;
  differences[word >> 8 & 255] += count;
  differences[word >> 16 & 255] += count;
  differences[word >>> 24] += count;
}

/** Sorts one block's bytes. A fault often repeats, and a block like the last one is not sorted again. */
class Sorter {
  readonly wrong: Bits;
  /** Corrupted bytes, by their difference from the expected value. */
  readonly differences = new Int32Array(256);
  total = 0;
  /** The block's actual, expected and poison bytes, aligned and padded. */
  readonly #words: Int32Array[];
  readonly #bytes: Uint8Array[];
  #length = 0;

  constructor(most: number) {
    this.wrong = new Bits(most);
    this.#words = [0, 1, 2].map(() => new Int32Array(most + 31 >> 5 << 3));
    this.#bytes = this.#words.map(({ buffer }) => new Uint8Array(buffer));
  }

  sort({ length, actual, expected, poison }: Block): void {
    const arrays = [actual.bytes, expected.bytes, poison.bytes];
    const same = (bytes: Uint8Array, i: number): boolean =>
      Buffer.compare(bytes, this.#bytes[i].subarray(0, length)) === 0;
    if (length === this.#length && arrays.every(same)) return;
    this.#length = length;
    arrays.forEach((bytes, i) => this.#bytes[i].fill(0, length, length + 31 & ~31).set(bytes));
    this.#sortWords(length + 31 >> 5);
    this.total = this.wrong.count(0, length);
  }

  #sortWords(lines: number): void {
    const got = this.#words[0], want = this.#words[1], was = this.#words[2];
    const wrong = this.wrong.words, differences = this.differences.fill(0);
    // Words that are corrupted in the same way are counted together.
    let last = 0, count = 0;
    for (let line = 0; line < lines; line++) {
      let bits = 0;
      for (let i = line << 3, end = i + 8; i < end; i++) {
        const is = got[i], xor = is ^ want[i];
        if (xor === 0) continue;
        bits |= Math.imul(nonzeroBytes(xor), 0x10204080) >>> 28 << (i << 2);
        const corrupted = xor & Math.imul(nonzeroBytes(is ^ was[i]), 255);
        if (corrupted !== last) tally(differences, last, count), last = corrupted, count = 0;
        count = count + 1 | 0;
      }
      wrong[line] = bits;
    }
    tally(differences, last, count);
  }
}

/** Takes blocks in order of address. */
export class Collector {
  /** The wrong bytes that were to be written, by their offset, if that was asked for. */
  readonly wrong: Bits | undefined;
  readonly #runs: Runs;
  readonly #sorter: Sorter;
  readonly #differences = new Float64Array(256);
  readonly #first: WrongByte[] = [];
  readonly #byteLength: number;
  #inside = 0;
  #outside = 0;

  constructor(byteLength: number, start: number, pitch: number | undefined, keepBits: boolean) {
    this.#byteLength = byteLength;
    this.#sorter = new Sorter(Math.min(BLOCK, byteLength));
    this.#runs = new Runs(byteLength, start, pitch);
    if (keepBits) this.wrong = new Bits(byteLength);
  }

  add(block: Block): void {
    const { offset, length, inside } = block;
    this.#sorter.sort(block);
    const { wrong: bits, total, differences } = this.#sorter;
    if (inside) this.#inside += total;
    else this.#outside += total;
    for (let i = 1; inside && i < 256; i++) this.#differences[i] += differences[i];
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
      this.#differences.reduce((sum, count, bits) => bits & mask ? sum + count : sum, 0);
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
