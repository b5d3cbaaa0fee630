/** Comparing memory with what it should hold, on the host. */

import {
  extentOf,
  isContiguous,
  type Layout,
  linear,
  rowOffset,
  sizeOf,
} from "../gpu/memory/span.ts";
import type { Bits } from "./bits.ts";
import { type Block, Collector, mismatchesOf } from "./evidence.ts";
import { type Expectation, type Part, partsOf, startOf } from "./expectation.ts";
import type { Evidence, Mismatches } from "./findings.ts";
import { describeValue, forgive } from "./floats.ts";
import { Bytes, type Cycle, cycleOf, Reference } from "./reference.ts";
import { ELSEWHERE, ENDS_ROW, HEAD, PADDING, type Place, STARTS_ROW, TAIL } from "./runs.ts";
import { BLOCK, SHARED_BYTES, useThreads } from "./threads.ts";
import { download, type Filler } from "./transfer.ts";

/** The outcome of one read. */
export interface Reading {
  readonly mismatches: Mismatches;
  readonly evidence?: Evidence;
  /** Equal for two reads that saw the same, and absent if nothing was wrong. */
  readonly fingerprint?: number;
  /** The wrong bytes that were to be written, by their offset, if that was asked for. */
  readonly wrong?: Bits;
  /** A sentence on the first wrong float, under a tolerance. */
  readonly firstValue?: string;
}

const EDGE = 16;

/** The row of a part that the scan is in, or is coming to. Past the last, both ends are infinite. */
class Cursor {
  readonly part: Part;
  readonly rows: Layout;
  readonly content: Reference;
  row = -1;
  start = 0;
  end = 0;

  constructor(part: Part, base: number) {
    const { layout, content } = this.part = part;
    const offset = layout.offset - base;
    this.rows = isContiguous(layout) ? linear(offset, sizeOf(layout)) : { ...layout, offset };
    this.content = new Reference(content, sizeOf(layout));
    this.advance(1);
  }

  advance(rows: number): void {
    const { width, height, depth } = this.rows;
    const more = (this.row += rows) < height * depth && width > 0;
    this.start = more ? rowOffset(this.rows, this.row) : Infinity;
    this.end = this.start + width;
  }

  /** Where a byte of this row is among the part's bytes, rows packed. */
  indexOf(offset: number): number {
    return this.row * this.rows.width + offset - this.start;
  }

  readonly placeInRow: Place = (start, end) => {
    const edges = (start === this.start ? STARTS_ROW : 0) | (end === this.end ? ENDS_ROW : 0);
    if (this.rows.width <= 2 * EDGE) return edges | ELSEWHERE;
    if (end <= this.start + EDGE) return edges | HEAD;
    return edges | (start >= this.end - EDGE ? TAIL : ELSEWHERE);
  };

  readonly placeOutside: Place = (start, end) => {
    const { offset, width, pitch } = this.rows;
    const last = offset + extentOf(this.rows);
    if (start >= offset && end <= last + pitch - width) return PADDING;
    if (end <= offset) return start >= offset - EDGE ? HEAD : ELSEWHERE;
    return end <= last + EDGE ? TAIL : ELSEWHERE;
  };
}

/** The work that threads could share, as bytes of a plain pass. A short pattern needs next to none. */
function workIn({ part: { content }, rows }: Cursor): number {
  if (rows.width < SHARED_BYTES) return 0;
  return sizeOf(rows) * ("seed" in content ? 4 : content.length > 16 ? 1 : 0);
}

/** Goes through the rows and the gaps between them, and hands over each block that is wrong. */
class Scanner {
  /** The next one last. */
  readonly #cursors: Cursor[];
  readonly #base: number;
  readonly #poison: Reference | undefined;
  readonly #cycle: Cycle | undefined;
  readonly #placeOutside: Place = () => ELSEWHERE;
  readonly #onWrong: (block: Block) => void;

  constructor(expectation: Expectation, onWrong: (block: Block) => void) {
    const { whole, content, poison, poisonBytes } = expectation;
    this.#base = startOf(whole);
    this.#onWrong = onWrong;
    this.#cursors = partsOf(expectation).map((part) => new Cursor(part, this.#base))
      .sort((a, b) => a.start < b.start ? 1 : -1);
    if (poison !== undefined) {
      this.#poison = new Reference(poisonBytes ?? Uint8Array.of(poison), whole.byteLength);
    }
    useThreads(this.#cursors.reduce((sum, cursor) => sum + workIn(cursor), 0));
    if (this.#cursors.length > 1) return;
    this.#placeOutside = this.#cursors[0].placeOutside;
    if (!poisonBytes) this.#cycle = cycleOf(this.#cursors[0].rows, content);
  }

  /** Takes the pieces in order. */
  take(array: Uint8Array, pieceOffset: number): void {
    const piece = new Bytes(array);
    const pieceEnd = pieceOffset + array.length;
    const cycle = this.#cycle, cursors = this.#cursors;
    // Nothing from here up to `at` is wrong.
    let rightFrom = pieceOffset;
    for (let at = pieceOffset; at < pieceEnd;) {
      const cursor = cursors[cursors.length - 1];
      if (cycle && at === cursor.start && at - rightFrom >= cycle.byteLength) {
        // Rows that equal the ones just found right are right too, which one comparison can show.
        const cycles = cyclesAhead(cycle, cursor.row, pieceEnd - at);
        const start = at - pieceOffset, length = cycles * cycle.byteLength;
        if (cycles > 0 && piece.equal(start, piece, start - cycle.byteLength, length)) {
          cursor.advance(cycles * cycle.rows);
          at += length;
          continue;
        }
        if (cycles > 0) rightFrom = at + length;
      }
      const inside = at >= cursor.start;
      const length = Math.min(inside ? cursor.end : cursor.start, pieceEnd) - at;
      if (!this.#compare(piece, at - pieceOffset, length, at, inside ? cursor : undefined)) {
        rightFrom = Math.max(rightFrom, at + length);
      }
      at += length;
      if (at < cursor.end) continue;
      cursor.advance(1);
      let i = cursors.length - 1;
      for (; i > 0 && cursors[i - 1].start < cursor.start; i--) cursors[i] = cursors[i - 1];
      cursors[i] = cursor;
    }
  }

  /** Compares a part of one row, or of a gap, and says whether it is right. */
  #compare(piece: Bytes, start: number, length: number, offset: number, row?: Cursor): boolean {
    const reference = row ? row.content : this.#poison;
    const index = row ? row.indexOf(offset) : offset;
    if (!reference || reference.matches(piece, start, index, this.#base + offset, length)) {
      return true;
    }
    let right = true;
    for (let done = 0; done < length; done += BLOCK) {
      const size = Math.min(BLOCK, length - done);
      const from = reference.locate(index + done, this.#base + offset + done, size);
      if (piece.equal(start + done, reference, from, size)) continue;
      const actual = piece.part(start + done, size);
      right = this.#report(actual, reference.part(from, size), offset + done, row) && right;
    }
    return right;
  }

  /** Hands over a block that differs, unless a tolerance makes it right. */
  #report(got: Uint8Array, want: Uint8Array, offset: number, row?: Cursor): boolean {
    const { length } = got;
    const was = this.#poison?.part(this.#poison.locate(offset, 0, length), length);
    const tolerance = row?.part.tolerance;
    const actual = new Bytes(tolerance ? forgive(got, want, was, tolerance) : got);
    const expected = new Bytes(want);
    if (tolerance && actual.equal(0, expected, 0, length)) return true;
    const place = row ? row.placeInRow : this.#placeOutside;
    const poison = was ? new Bytes(was) : expected;
    const describe = tolerance &&
      (() => describeValue(actual.bytes, want, row.indexOf(offset), tolerance));
    this.#onWrong({ offset, length, inside: !!row, place, actual, expected, poison, describe });
    return false;
  }
}

/** How many cycles from a row's start end at another row's, with one more behind them. */
function cyclesAhead({ rows, byteLength, group }: Cycle, row: number, room: number): number {
  const behind = row % group;
  if (behind < rows) return 0;
  const fit = Math.min(room, Math.max(BLOCK, byteLength)) / byteLength;
  return Math.floor(Math.min(fit, (group - 1 - behind) / rows));
}

/**
 * What a byte holds if the download drops it: no poison, no short pattern's byte, and huge as a
 * float. A long array may hold any one value for a whole line, so there the filler has several.
 */
function fillerFor(expectation: Expectation): Filler {
  const { content, layout, poison, whole } = expectation;
  const arrays = partsOf(expectation).flatMap(({ content }) => "seed" in content ? [] : [content]);
  const short = arrays.filter(({ length }) => length <= 16);
  const count = short.length < arrays.length ? 7 : 1;
  const free: number[] = [];
  for (let byte = 0xf9; byte > 0 && free.length < count; byte--) {
    if (byte !== poison && !short.some((it) => it.includes(byte))) free.push(byte);
  }
  return {
    bytes: Uint8Array.from(free.length > 0 ? free : [0xf9, 0xf8, 0xf7]),
    once: "seed" in content && (poison === undefined || sizeOf(layout) === whole.byteLength),
  };
}

/** Reads the memory, and gives the fingerprint of what was wrong. */
function read(expectation: Expectation, onWrong?: (block: Block) => void): number | undefined {
  let fingerprint: number | undefined;
  const scanner = new Scanner(expectation, (block) => {
    // Not imported, since only a failure needs it.
    const { crc32 } = process.getBuiltinModule("node:zlib");
    fingerprint = crc32(block.actual.bytes, ((fingerprint ?? 0) ^ block.offset) >>> 0);
    onWrong?.(block);
  });
  const { whole, staging } = expectation;
  if (whole instanceof Uint8Array) scanner.take(whole, 0);
  else download(whole, fillerFor(expectation), (piece, at) => scanner.take(piece, at), staging);
  return fingerprint;
}

/** Reads the memory by a plain download, and compares every byte. */
export function scan(expectation: Expectation, keepBits = false): Reading {
  const { whole, pitch, poison } = expectation;
  let collector: Collector | undefined;
  let firstValue: string | undefined;
  const fingerprint = read(expectation, (block) => {
    (collector ??= new Collector(whole.byteLength, startOf(whole), pitch, keepBits)).add(block);
    firstValue ??= block.describe?.();
  });
  if (!collector) return { mismatches: mismatchesOf(0, 0, 0) };
  return { ...collector.finish(poison), fingerprint, wrong: collector.wrong, firstValue };
}

/** Reads the memory again. It gives `earlier` itself if nothing has changed, which is quick. */
export function rescan(expectation: Expectation, earlier: Reading): Reading {
  const fingerprint = read(expectation);
  if (fingerprint === undefined) return { mismatches: mismatchesOf(0, 0, 0) };
  return fingerprint === earlier.fingerprint ? earlier : scan(expectation);
}
