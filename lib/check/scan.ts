/** Comparing memory with what it should hold, on the host. */

import type { ParsedPattern } from "../gpu/memory/pattern.ts";
import {
  extentOf,
  isContiguous,
  type Layout,
  linear,
  rowOffset,
  sizeOf,
} from "../gpu/memory/span.ts";
import type { BufferView } from "../gpu/memory/views.ts";
import type { Evidence, Mismatches, WrongByte } from "./findings.ts";
import { BLOCK, Bytes, type Cycle, cycleOf, Reference } from "./reference.ts";
import { ELSEWHERE, ENDS_ROW, HEAD, PADDING, type Place, Runs, STARTS_ROW, TAIL } from "./runs.ts";
import { download } from "./transfer.ts";

/** What should be in memory. */
export interface Expectation {
  /** All that is read. */
  readonly whole: BufferView | Uint8Array;
  /** The part of it that holds `content`, by offsets in the allocation. */
  readonly layout: Layout;
  readonly content: ParsedPattern;
  /** What the rest holds. Without it, the rest is not looked at. */
  readonly poison?: number;
  /** The pitch to draw the map with, if the memory is in rows. */
  readonly pitch?: number;
}

/** One bit for each byte. Its pages cost nothing until they are touched. */
export class Bitmap {
  readonly bits: Uint8Array;

  constructor(length: number) {
    this.bits = new Uint8Array(Math.ceil(length / 8));
  }

  has(index: number): boolean {
    return (this.bits[Math.floor(index / 8)] >> (index & 7) & 1) === 1;
  }

  set(start: number, end: number): void {
    for (let i = start; i < end;) {
      const at = Math.floor(i / 8);
      const whole = i & 7 ? 0 : Math.floor((end - i) / 8);
      if (whole > 0) this.bits.fill(0xff, at, at + whole);
      else this.bits[at] |= 1 << (i & 7);
      i += 8 * whole || 1;
    }
  }
}

/** The outcome of one read. */
export interface Reading {
  readonly mismatches: Mismatches;
  readonly evidence?: Evidence;
  /** Equal for two reads that saw the same. */
  readonly fingerprint: number;
  /** The wrong bytes, by their index in the layout, if that was asked for. */
  readonly wrong?: Bitmap;
}

const EDGE = 16;
const KEPT_BYTES = 20;
/** Below this, a loop beats the cost of calling the native comparison. */
const SHORT = 256;

class Scanner {
  readonly #rows: Layout;
  readonly #base: number;
  readonly #byteLength: number;
  readonly #poison: number;
  readonly #pitch: number | undefined;
  readonly #content: Reference;
  readonly #guard: Reference | undefined;
  readonly #cycle: Cycle | undefined;
  readonly #keepBitmap: boolean;
  /** Corrupted bytes, by their difference from the expected value. */
  readonly #differences = new Float64Array(256);
  readonly #first: WrongByte[] = [];
  #runs: Runs | undefined;
  #wrong: Bitmap | undefined;
  #stillPoison = 0;
  #outOfBounds = 0;
  #fingerprint = 0;
  /** The start and end of each run in the block that is being searched. */
  #bounds: Int32Array | undefined;
  // The row that the scan is in, or is coming to. Past the last row, both ends are infinite.
  #row = -1;
  #rowStart = 0;
  #rowEnd = 0;

  constructor({ whole, layout, content, poison, pitch }: Expectation, keepBitmap: boolean) {
    this.#base = whole instanceof Uint8Array ? 0 : whole.byteOffset;
    this.#byteLength = whole.byteLength;
    const offset = layout.offset - this.#base;
    this.#rows = isContiguous(layout) ? linear(offset, sizeOf(layout)) : { ...layout, offset };
    this.#cycle = cycleOf(this.#rows, content);
    this.#poison = poison ?? -1;
    this.#pitch = pitch;
    this.#keepBitmap = keepBitmap;
    this.#content = new Reference(content, sizeOf(layout));
    if (poison !== undefined) this.#guard = new Reference(Uint8Array.of(poison), whole.byteLength);
    this.#nextRow();
  }

  #nextRow(): void {
    const { width, height, depth } = this.#rows;
    const more = ++this.#row < height * depth && width > 0;
    this.#rowStart = more ? rowOffset(this.#rows, this.#row) : Infinity;
    this.#rowEnd = this.#rowStart + width;
  }

  /** Takes the pieces in order. */
  take(array: Uint8Array, pieceOffset: number): void {
    const piece = new Bytes(array);
    const pieceEnd = pieceOffset + array.length;
    const cycle = this.#cycle;
    // Nothing from here up to `at` is wrong.
    let rightFrom = pieceOffset;
    for (let at = pieceOffset; at < pieceEnd;) {
      if (cycle && at === this.#rowStart && at - rightFrom >= cycle.byteLength) {
        // Rows that equal the ones just found right are right too, which one comparison can show.
        const cycles = this.#cyclesAhead(cycle, pieceEnd - at);
        const start = at - pieceOffset, length = cycles * cycle.byteLength;
        if (cycles > 0 && piece.equal(start, piece, start - cycle.byteLength, length)) {
          this.#row += cycles * cycle.rows - 1;
          this.#nextRow();
          at += length;
          continue;
        }
        if (cycles > 0) rightFrom = at + length;
      }
      const inside = at >= this.#rowStart;
      const length = Math.min(inside ? this.#rowEnd : this.#rowStart, pieceEnd) - at;
      if (!this.#compare(piece, at - pieceOffset, length, at, inside)) {
        rightFrom = Math.max(rightFrom, at + length);
      }
      at += length;
      if (at === this.#rowEnd) this.#nextRow();
    }
  }

  /** How many cycles from this row's start end at another row's, with one more behind them. */
  #cyclesAhead({ rows, byteLength, group }: Cycle, room: number): number {
    const behind = this.#row % group;
    if (behind < rows) return 0;
    const fit = Math.min(room, Math.max(BLOCK, byteLength)) / byteLength;
    return Math.floor(Math.min(fit, (group - 1 - behind) / rows));
  }

  /** Compares a part of one row or of one gap, and says whether it is right. */
  #compare(piece: Bytes, start: number, length: number, offset: number, inside: boolean): boolean {
    const reference = inside ? this.#content : this.#guard;
    const index = inside ? this.#row * this.#rows.width + offset - this.#rowStart : 0;
    if (!reference || reference.repeatsThrough(piece, start, index, length)) return true;
    let right = true;
    for (let done = 0; done < length; done += BLOCK) {
      const size = Math.min(BLOCK, length - done);
      const from = reference.locate(index + done, this.#base + offset + done, size);
      if (size >= SHORT && piece.equal(start + done, reference, from, size)) continue;
      if (!this.#search(piece, start + done, reference, from, size, offset + done, inside)) {
        right = false;
      }
    }
    return right;
  }

  /** Records the wrong bytes, and says whether there were none. */
  #search(
    actual: Bytes,
    a: number,
    expected: Bytes,
    e: number,
    length: number,
    offset: number,
    inside: boolean,
  ): boolean {
    const { bytes: got, words: gotWords } = actual, { bytes: want, words: wantWords } = expected;
    const bounds = this.#bounds ??= new Int32Array(Math.min(BLOCK, this.#byteLength) + 1);
    const [differences, poison, lastWord] = [this.#differences, this.#poison, length - 4];
    let used = 0, wrong = 0, poisoned = 0, fingerprint = 0;
    for (let i = 0; i < length; i++) {
      if (got[a + i] === want[e + i]) {
        while (
          i < lastWord && gotWords.getInt32(a + i + 1, true) === wantWords.getInt32(e + i + 1, true)
        ) i += 4;
        continue;
      }
      bounds[used++] = i;
      do {
        // Bytes that are wrong in the same way are counted together.
        const first = i++, is = got[a + first], should = want[e + first];
        while (
          i <= lastWord && got[a + i] === is &&
          gotWords.getInt32(a + i, true) === Math.imul(is, 0x01010101) &&
          wantWords.getInt32(e + i, true) === Math.imul(should, 0x01010101)
        ) i += 4;
        const count = i - first;
        wrong += count;
        if (is === poison) poisoned += count;
        else if (inside) differences[is ^ should] += count;
        fingerprint = Math.imul(fingerprint ^ first, 0x01000193) + (count << 8 | is) | 0;
      } while (i < length && got[a + i] !== want[e + i]);
      bounds[used++] = i;
    }
    if (used === 0) return true;

    if (inside) this.#stillPoison += poisoned;
    else this.#outOfBounds += wrong;
    this.#fingerprint = Math.imul(this.#fingerprint ^ offset, 0x01000193) + fingerprint | 0;
    for (let run = 0; run < used && this.#first.length < KEPT_BYTES; run += 2) {
      for (let i = bounds[run]; i < bounds[run + 1] && this.#first.length < KEPT_BYTES; i++) {
        this.#keep(offset + i, got[a + i], want[e + i], inside);
      }
    }
    this.#addRuns(offset, bounds, used, inside);
    return false;
  }

  #keep(offset: number, actual: number, expected: number, inside: boolean): void {
    const kind = !inside ? "outOfBounds" : actual === this.#poison ? "stillPoison" : "corrupted";
    this.#first.push({ offset, expected, actual, kind });
  }

  #addRuns(offset: number, bounds: Int32Array, used: number, inside: boolean): void {
    this.#runs ??= new Runs(this.#byteLength, this.#base, this.#pitch);
    this.#runs.addAll(offset, bounds, used, inside ? this.#placeInRow : this.#placeOutside);
    if (!inside || !this.#keepBitmap) return;
    const wrong = this.#wrong ??= new Bitmap(sizeOf(this.#rows));
    const index = offset + this.#row * this.#rows.width - this.#rowStart;
    for (let run = 0; run < used; run += 2) wrong.set(index + bounds[run], index + bounds[run + 1]);
  }

  readonly #placeInRow: Place = (start, end) => {
    const edges = (start === this.#rowStart ? STARTS_ROW : 0) |
      (end === this.#rowEnd ? ENDS_ROW : 0);
    if (this.#rows.width <= 2 * EDGE) return edges | ELSEWHERE;
    if (end <= this.#rowStart + EDGE) return edges | HEAD;
    return edges | (start >= this.#rowEnd - EDGE ? TAIL : ELSEWHERE);
  };

  readonly #placeOutside: Place = (start, end) => {
    const { offset, width, pitch } = this.#rows;
    const last = offset + extentOf(this.#rows);
    if (start >= offset && end <= last + pitch - width) return PADDING;
    if (end <= offset) return start >= offset - EDGE ? HEAD : ELSEWHERE;
    return end <= last + EDGE ? TAIL : ELSEWHERE;
  };

  finish(): Reading {
    const [stillPoison, outOfBounds] = [this.#stillPoison, this.#outOfBounds];
    const fingerprint = this.#fingerprint;
    if (!this.#runs) return { mismatches: mismatchesOf(0, 0, 0), fingerprint };
    const withBits = (mask: number): number =>
      this.#differences.reduce((sum, count, bits) => bits & mask ? sum + count : sum, 0);
    const evidence: Evidence = {
      byteLength: this.#byteLength,
      ...this.#poison >= 0 && { poison: this.#poison },
      first: this.#first,
      flippedBits: Array.from({ length: 8 }, (_, bit) => withBits(1 << bit)),
      ...this.#runs.finish(),
    };
    const mismatches = mismatchesOf(stillPoison, withBits(0xff), outOfBounds);
    return { mismatches, evidence, fingerprint, wrong: this.#wrong };
  }
}

/** The three counts, with their total. */
export function mismatchesOf(
  stillPoison: number,
  corrupted: number,
  outOfBounds: number,
): Mismatches {
  return { total: stillPoison + corrupted + outOfBounds, stillPoison, corrupted, outOfBounds };
}

/** Reads the memory by a plain download, and compares every byte. */
export function scan(expectation: Expectation, keepBitmap = false): Reading {
  const { whole, content, poison } = expectation;
  const scanner = new Scanner(expectation, keepBitmap);
  if (whole instanceof Uint8Array) {
    scanner.take(whole, 0);
  } else {
    const value = content instanceof Uint8Array ? content[0] : undefined;
    const filler = [0xb5, 0xb6, 0xb7].find((byte) => byte !== poison && byte !== value)!;
    download(whole, filler, (piece, offset) => scanner.take(piece, offset));
  }
  return scanner.finish();
}
