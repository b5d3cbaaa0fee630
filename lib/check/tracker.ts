/** The records of who wrote each byte, and reading them back with due suspicion. */

import { Buffer } from "node:buffer";
import type { Arguments } from "../gpu/kernel/arguments.ts";
import { allocateBuffer, type DeviceBuffer } from "../gpu/memory/buffers.ts";
import { spanOf } from "../gpu/memory/span.ts";
import type { Scope } from "../gpu/scope.ts";
import { ENGINE_COPY_BYTES, probeXcds } from "../gpu/xcd.ts";
import { Bits } from "./bits.ts";
import type { Attempt, Failure } from "./blame.ts";
import {
  countWriters,
  GROUP,
  isCorrupted,
  nextTag,
  placeIn,
  type TRACKING_PARAMETERS,
  UNKNOWN,
  writerInPair,
} from "./records.ts";
import type { Writers } from "./steps.ts";

/** The bytes whose records are downloaded at once. */
const PIECE = 2 ** 19;
const KEPT_FAILURES = 2048;

function perWriter(): number[] {
  return new Array(UNKNOWN + 1).fill(0);
}

/** One workgroup's worth of bytes. They have one writer, so any valid record speaks for all. */
interface Tile {
  readonly writer?: { xcd: number; workgroup: number };
  /** The first that is wrong, or has a bad record. */
  readonly failed?: number;
  readonly badRecords: number;
}

/** What one run's records show. Each array has a place for every XCD id, and one for `UNKNOWN`. */
export class Writes {
  written = perWriter();
  readonly mismatches = perWriter();
  /** Records that are not valid, by the writer of the valid ones beside them. */
  readonly badRecords = perWriter();
  /** How many of those were written with wrong bits. The rest were not written. */
  corruptedRecords = 0;
  /** Whether two downloads of the records disagreed. */
  unsteady = false;
  /** Whether a kernel read bad records where a download found none. */
  misread = false;
  /** At most one for each tile. */
  readonly failures: Failure[] = [];
  readonly #kept = perWriter();
  readonly #xcds: readonly number[];
  #lastWriter: Tile["writer"];
  /** The tiles since then, which have no valid record. */
  #gap: Tile[] = [];

  constructor(xcds: readonly number[]) {
    this.#xcds = xcds;
  }

  /** Takes tiles in order. */
  add(tile: Tile): void {
    this.#count(tile);
    const [before, gap, xcds] = [this.#lastWriter, this.#gap, this.#xcds];
    if (!tile.writer) return void (gap.length < xcds.length && gap.push(tile));
    [this.#lastWriter, this.#gap] = [tile.writer, []];
    if (!before || gap.length === 0 || gap.length === xcds.length) return;
    // A die that spoils all its records shows as a gap where workgroups go round the XCDs in turn.
    const after = (steps: number) => ({
      xcd: xcds[(xcds.indexOf(before.xcd) + steps) % xcds.length],
      workgroup: before.workgroup + steps,
    });
    const { xcd, workgroup } = after(gap.length + 1);
    if (tile.writer.xcd !== xcd || tile.writer.workgroup !== workgroup) return;
    for (const [i, missed] of gap.entries()) {
      this.badRecords[UNKNOWN] -= missed.badRecords;
      this.#count({ ...missed, writer: after(i + 1) });
    }
  }

  #count({ writer, failed, badRecords }: Tile): void {
    this.badRecords[writer?.xcd ?? UNKNOWN] += badRecords;
    if (!writer || failed === undefined || this.#kept[writer.xcd]++ >= KEPT_FAILURES) return;
    this.failures.push({ ...writer, thread: failed % GROUP, address: failed });
  }
}

/**
 * Two words for each byte or, where they would not fit in device memory, for each workgroup.
 * Nothing touches them before the kernel does: the tag tells a record from what was there.
 */
export class Tracker implements Disposable {
  readonly perWorkgroup: boolean;
  readonly #byteLength: number;
  readonly #shift: number;
  readonly #xcds: DeviceBuffer;
  readonly #cus: DeviceBuffer;
  #tag = 0;

  constructor(scope: Scope, byteLength: number) {
    this.#byteLength = byteLength;
    // The margins leave room for a rerun's second buffer, and for the runtime's own allocations.
    this.perWorkgroup = 9 * byteLength > 0.95 * scope.device.memory().freeBytes;
    this.#shift = this.perWorkgroup ? Math.log2(GROUP) : 0;
    const size = 4 * (this.#recordOf(byteLength - 1) + 1);
    using stack = new DisposableStack();
    this.#cus = stack.use(allocateBuffer(scope, size));
    this.#xcds = allocateBuffer(scope, size);
    stack.move();
  }

  /** The arguments for a run in which workgroup 0 of this `layer` has the bytes of workgroup `turn`. */
  begin(turn: number, layer: number): Arguments<typeof TRACKING_PARAMETERS> {
    const groups = Math.ceil(this.#byteLength / GROUP);
    this.#tag = nextTag();
    return [this.#xcds, this.#cus, this.#tag, this.#shift, groups, turn % groups, layer];
  }

  /** Where the last run's records are. */
  get writers(): Writers {
    return { records: this.#xcds.address, tag: this.#tag, shift: this.#shift };
  }

  /** Who wrote one byte. */
  writerOf(index: number): { xcd?: number; cu?: number } {
    const [[xcdRecord], [cuRecord]] = this.#download(this.#recordOf(index), 1);
    const xcd = writerInPair(xcdRecord, cuRecord, this.#tag);
    return xcd === UNKNOWN ? {} : { xcd, cu: placeIn(cuRecord).cu };
  }

  /**
   * Sorts the last run's bytes by writer. `wrong` has a bit for each, from `origin` on. If a kernel
   * finds every record valid, only those near wrong bytes are downloaded.
   */
  read(wrong: Bits | undefined, origin: number): { writes: Writes; attempt: Attempt } {
    const length = this.#byteLength;
    const tally = countWriters([this.#xcds, this.#cus], length, this.#tag, this.#shift);
    const writes = new Writes(spanOf(this.#xcds).allocation.device.shared(probeXcds));
    const unrecorded = tally ? undefined : new Bits(length);
    const nextWrong = (from: number, to: number): number =>
      wrong ? wrong.next(true, origin + from, origin + to) - origin : to;
    for (let start = 0; start < length; start += PIECE) {
      const end = Math.min(start + PIECE, length);
      const from = tally ? nextWrong(start, end) : start;
      if (from < end) this.#readPiece(from - from % GROUP, end, writes, nextWrong, unrecorded);
    }
    if (tally) writes.written = tally;
    else writes.misread = writes.written[UNKNOWN] === 0;
    const attempt: Attempt = {
      failures: writes.failures,
      alone: writes.written.filter((bytes, xcd) => bytes > 0 && xcd !== UNKNOWN).length === 1 &&
        length > GROUP,
      wrongAt: (index) => !!(wrong?.has(origin + index) || unrecorded?.has(index)),
      xcdAt: (index) => this.writerOf(index).xcd,
    };
    return { writes, attempt };
  }

  /** Given `unrecorded`, it checks every record, and notes there the bytes that have no valid one. */
  #readPiece(
    start: number,
    end: number,
    writes: Writes,
    nextWrong: (from: number, to: number) => number,
    unrecorded: Bits | undefined,
  ): void {
    const [first, shift, tag] = [this.#recordOf(start), this.#shift, this.#tag];
    const count = this.#recordOf(end - 1) - first + 1;
    const [xcds, cus] = this.#download(first, count);
    const writerAt = (index: number): number => {
      const at = index - start >> shift;
      return writerInPair(xcds[at], cus[at], tag);
    };
    let doubtful = false;
    for (let from = start; from < end; from += GROUP) {
      const to = Math.min(from + GROUP, end);
      let [failed, valid, bad] = [to, -1, 0];
      for (let i = nextWrong(from, to); i < to; i = nextWrong(i + 1, to)) {
        const writer = writerAt(i);
        writes.mismatches[writer]++;
        doubtful ||= writer === UNKNOWN;
        if (failed === to) failed = i;
        if (valid < 0 && writer !== UNKNOWN) valid = i;
      }
      for (let i = from; unrecorded && i < to; i++) {
        const writer = writerAt(i);
        writes.written[writer]++;
        if (writer !== UNKNOWN) {
          if (valid < 0) valid = i;
          continue;
        }
        unrecorded.add(i);
        failed = Math.min(failed, i);
        if (shift > 0 && i > from) continue;
        const at = i - start >> shift;
        bad++, writes.corruptedRecords += +isCorrupted(xcds[at], cus[at], tag);
      }
      doubtful ||= bad > 0;
      const writer = valid < 0 ? undefined : {
        xcd: writerAt(valid),
        workgroup: placeIn(cus[valid - start >> shift]).workgroup,
      };
      writes.add({ writer, failed: failed < to ? failed : undefined, badRecords: bad });
    }
    if (!doubtful) return;
    const again = this.#download(first, count);
    writes.unsteady ||= [xcds, cus].some(({ buffer }, i) =>
      !Buffer.from(buffer).equals(Buffer.from(again[i].buffer))
    );
  }

  #recordOf(index: number): number {
    return Math.floor(index / 2 ** this.#shift);
  }

  #download(first: number, count: number): Int32Array[] {
    const size = Math.min(Math.max(4 * count, ENGINE_COPY_BYTES), this.#xcds.byteLength);
    const start = Math.min(4 * first, this.#xcds.byteLength - size);
    return [this.#xcds, this.#cus].map((records) =>
      new Int32Array(records.subarray(start, start + size).read().buffer, 4 * first - start, count)
    );
  }

  [Symbol.dispose](): void {
    using _ = this.#cus;
    this.#xcds[Symbol.dispose]();
  }
}
