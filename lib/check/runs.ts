/** What the runs of wrong bytes have in common, in memory that does not grow with their number. */

import type { Bits } from "./bits.ts";
import type { Evidence, MemoryMap, Regularity } from "./findings.ts";

/** Where a run lies relative to the rows that were to be written. */
export const HEAD = 1, TAIL = 2, PADDING = 4, ELSEWHERE = 8;
/** Whether a run begins or ends where a row does, which excuses a partial line. */
export const STARTS_ROW = 16, ENDS_ROW = 32;

/** Gives those flags for a run. */
export type Place = (start: number, end: number) => number;

const LINE = 128;
const KEPT_RANGES = 32;
const WINDOW = 64;
const ONLY: Record<number, Regularity["only"]> = {
  [HEAD]: "heads",
  [TAIL]: "tails",
  [HEAD | TAIL]: "heads-and-tails",
  [PADDING]: "padding",
};

/** Where all the wrong bytes lie, in words. Empty if that is nowhere in particular. */
export function describePlace({ regularity: { only }, map }: Evidence): string {
  if (only === undefined) return "";
  if (only === "padding") return "only in the padding between rows";
  const ends = { "heads": "start", "tails": "end", "heads-and-tails": "start and end" }[only];
  return `only at the ${ends} of ${map.pitchBytes ? "rows" : "the range"}`;
}

function emptyMap(byteLength: number, pitch: number | undefined): MemoryMap {
  const across = pitch ?? byteLength;
  const down = Math.ceil(byteLength / across);
  const cellBytes = Math.ceil(across / (pitch ? 64 : 256));
  const cellRows = Math.ceil(down / 64);
  const [columns, rows] = [Math.ceil(across / cellBytes), Math.ceil(down / cellRows)];
  const counts = new Array<number>(columns * rows).fill(0);
  return { columns, rows, cellBytes, cellRows, ...pitch && { pitchBytes: pitch }, counts };
}

/** Takes runs in order of address, and merges those that touch. */
export class Runs {
  readonly #lineOffset: number;
  readonly #byteLength: number;
  readonly #map: MemoryMap;
  readonly #ranges: Evidence["ranges"] = [];
  #count = 0;
  #start = 0;
  #end = -1;
  #edges = 0;
  #places = 0;
  #wholeLines = true;
  #longest = 0;
  #cell = 0;
  #cellEnd = 0;
  // The last WINDOW runs, and the repetition that they show: `#lag` runs every `#period` bytes.
  readonly #starts = new Float64Array(WINDOW);
  readonly #ends = new Float64Array(WINDOW);
  #lag = 0;
  #period = 0;
  /** Runs before this one are already known to fit the period. */
  #compareFrom = 0;

  /** `lineOffset` is how far the buffer begins from a cache line. */
  constructor(byteLength: number, lineOffset: number, pitch: number | undefined) {
    this.#byteLength = byteLength;
    this.#lineOffset = lineOffset;
    this.#map = emptyMap(byteLength, pitch);
  }

  /** Adds the runs in `length` bytes of one row or one gap, which begin at `offset`. */
  addAll(offset: number, wrong: Bits, length: number, place: Place): void {
    const add = (at: number, most: number): number => {
      for (let start; most-- > 0 && (start = wrong.next(true, at, length)) < length;) {
        at = wrong.next(false, start, length);
        this.#add(offset + start, offset + at, place(offset + start, offset + at));
      }
      return at;
    };
    // After a window's worth, the first ranges, the place and any period are settled.
    const margin = WINDOW + 1;
    let at = add(0, margin);
    const rest = wrong.countRuns(at, length);
    if (rest > 2 * margin && !this.#wholeLines) {
      // Those between the margins are only counted. The last margin fills the window again.
      this.#close(false);
      this.#end = -1;
      if (this.#lag > 0 && !wrong.repeats(this.#period, at, wrong.lastRuns(1, length))) {
        this.#lag = 0;
      }
      const tail = wrong.lastRuns(margin, length);
      this.#mapRange(
        offset + at,
        offset + tail,
        (from, to) => wrong.count(from - offset, to - offset),
      );
      this.#compareFrom = this.#count + rest - 1;
      this.#count += rest - margin;
      at = tail;
    }
    add(at, Infinity);
  }

  #add(start: number, end: number, flags: number): void {
    if (start !== this.#end) {
      this.#close(false);
      this.#start = start;
      this.#edges = flags & STARTS_ROW;
    }
    this.#end = end;
    this.#edges = this.#edges & STARTS_ROW | flags & ENDS_ROW;
    this.#places |= flags & (STARTS_ROW - 1);
    this.#mapRange(start, end, (from, to) => to - from);
  }

  #mapRange(start: number, end: number, wrongIn: (from: number, to: number) => number): void {
    while (start < end) {
      if (start >= this.#cellEnd) this.#findCell(start);
      const stop = Math.min(end, this.#cellEnd);
      this.#map.counts[this.#cell] += wrongIn(start, stop);
      start = stop;
    }
  }

  finish(): Pick<Evidence, "rangeCount" | "ranges" | "regularity" | "map"> {
    this.#close(true);
    const only = ONLY[this.#places];
    const regularity: Regularity = {
      ...this.#wholeLines && this.#longest >= LINE && { wholeLines: true as const },
      ...this.#lag > 0 && { periodBytes: this.#period },
      ...only && { only },
    };
    return { rangeCount: this.#count, ranges: this.#ranges, regularity, map: this.#map };
  }

  #findCell(offset: number): void {
    const { columns, cellBytes, cellRows, pitchBytes = this.#byteLength } = this.#map;
    const row = Math.floor(offset / pitchBytes);
    const column = Math.floor((offset - row * pitchBytes) / cellBytes);
    this.#cell = Math.floor(row / cellRows) * columns + column;
    this.#cellEnd = row * pitchBytes + Math.min((column + 1) * cellBytes, pitchBytes);
  }

  #close(last: boolean): void {
    const start = this.#start, end = this.#end;
    if (end < 0) return;
    const index = this.#count++;
    if (index < KEPT_RANGES) this.#ranges.push({ start, end });
    if (this.#wholeLines) {
      this.#longest = Math.max(this.#longest, end - start);
      this.#wholeLines =
        ((start + this.#lineOffset) % LINE === 0 || !!(this.#edges & STARTS_ROW)) &&
        ((end + this.#lineOffset) % LINE === 0 || !!(this.#edges & ENDS_ROW));
    }
    this.#starts[index & WINDOW - 1] = start;
    this.#ends[index & WINDOW - 1] = end;
    if (index >= WINDOW) {
      if (this.#lag > 0 && index >= this.#compareFrom && !this.#repeats(index, last)) this.#lag = 0;
    } else if (last || index === WINDOW - 1) {
      this.#findPeriod(last);
    }
  }

  /** The first run may be cut short at its start, and the last at its end. */
  #repeats(index: number, last: boolean): boolean {
    const now = index & WINDOW - 1, then = index - this.#lag & WINDOW - 1;
    return (index === this.#lag || this.#starts[now] - this.#starts[then] === this.#period) &&
      (last || this.#ends[now] - this.#ends[then] === this.#period);
  }

  #findPeriod(complete: boolean): void {
    const count = this.#count;
    for (this.#lag = 1; 3 * this.#lag <= count; this.#lag++) {
      this.#period = this.#ends[this.#lag] - this.#ends[0];
      let index = this.#lag;
      while (index < count && this.#repeats(index, complete && index === count - 1)) index++;
      if (index === count) return;
    }
    this.#lag = 0;
  }
}
