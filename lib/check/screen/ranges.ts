/** Finding memory that is wrong whoever writes it, and with whatever instruction. */

import { Buffer } from "node:buffer";
import { formatCount, formatHex, plural } from "../../gpu/format.ts";
import { ones } from "../bits.ts";
import type { BadRange } from "../findings.ts";
import { ownerOf } from "./alias.ts";
import type { Patience } from "./inquiry.ts";
import { TILE } from "./kernels.ts";
import { type Phase, storeOf } from "./round.ts";
import { readTile, recordedXcd } from "./survey.ts";
import { LINE, type Tiles } from "./tiles.ts";

const KEPT_RANGES = 32;
/** Stands for the copy engine, among the XCDs that wrote a byte and among the widths. */
const COPY_WRITER = 1 << 16, COPY_WIDTH = 32;

/** How each byte of a line has failed. All but `times` are sets of bits. */
class Line {
  readonly times = new Uint32Array(LINE);
  readonly writers = new Uint32Array(LINE);
  readonly widths = new Uint8Array(LINE);
  readonly bits = new Uint8Array(LINE);
}

class Sightings {
  /** By offset. */
  readonly lines = new Map<number, Line>();
  /** Pairs of lines, by the lower offset, in which one has held the other's data. */
  readonly aliases = new Map<number, number>();
  readonly #memory: Tiles;

  constructor(memory: Tiles) {
    this.#memory = memory;
  }

  /** Downloads a tile, which was last written by this writer and at this width. */
  look(tile: number, writer: number, width: number): void {
    // What a kernel finds right, the download itself has spoiled.
    if (this.#memory.verify(16, { rotation: 0 }, { first: tile, count: 1 })) return;
    const { offset, actual, expected } = readTile(this.#memory, tile);
    const mark = (offset: number, bits: number): void => {
      const i = offset % LINE, line = this.lines.get(offset - i) ?? new Line();
      this.lines.set(offset - i, line);
      line.times[i]++, line.writers[i] |= writer, line.widths[i] |= width, line.bits[i] |= bits;
    };
    for (let at = 0; at < TILE; at += LINE) {
      const line = offset + at, bytes = actual.subarray(at, at + LINE);
      if (Buffer.compare(bytes, expected.subarray(at, at + LINE)) === 0) continue;
      const other = ownerOf(bytes, this.#memory.pattern, this.#memory.byteLength);
      if (other !== undefined) this.aliases.set(Math.min(line, other), Math.max(line, other));
      for (let i = 0; i < LINE; i++) {
        const bits = bytes[i] ^ expected[at + i];
        // Of two lines that are one cell, the last to be written looks right.
        if (other !== undefined) mark(other + i, bits);
        if (other !== undefined || bits !== 0) mark(line + i, bits);
      }
    }
  }

  /**
   * The bytes that have failed at two widths and under most writers. They must also make up most
   * of what has failed, since errors that fall anywhere hit some byte often by chance.
   */
  ranges(): BadRange[] {
    const { xcds, data } = this.#memory;
    const ranges: (Omit<BadRange, "bits" | "address"> & { mask: number })[] = [];
    let lead = 0;
    for (const [start, line] of [...this.lines].sort(([a], [b]) => a - b)) {
      for (let i = 0; i < LINE; i++) {
        const writers = ones(line.writers[i]);
        const bad = ones(line.widths[i]) > 1 && writers > (Math.max(xcds.length, 1) + 1) / 2;
        lead += bad ? line.times[i] : -line.times[i];
        if (!bad) continue;
        if (ranges.at(-1)?.end !== start + i) ranges.push({ start: start + i, end: 0, mask: 0 });
        const range = ranges.at(-1)!;
        range.end = start + i + 1;
        range.mask |= line.bits[i];
      }
    }
    return ranges.slice(0, lead > 0 ? KEPT_RANGES : 0).map(({ start, end, mask }) => ({
      start,
      end,
      address: `0x${(data.address + BigInt(start)).toString(16)}`,
      bits: [0, 1, 2, 3, 4, 5, 6, 7].filter((bit) => mask >> bit & 1),
    }));
  }
}

function explain(ranges: BadRange[], aliases: Map<number, number>): string {
  const [{ start, end, bits }] = ranges;
  const other = aliases.get(start - start % LINE);
  const more = ranges.length === KEPT_RANGES ? "at least " : "";
  const what = other !== undefined
    ? `the lines at offsets ${formatHex(start - start % LINE)} and ${formatHex(other)} hold ` +
      "each other's data"
    : `${ranges.length > 1 ? `${more}${formatCount(ranges.length)} ranges are bad, first ` : ""}` +
      `${plural(end - start, "byte")} at offset ${formatHex(start)}, in ` +
      `${bits.length > 1 ? "bits" : "bit"} ${bits.join(", ")}`;
  return `The fault stays with the memory when its writer and the width change: ${what}. No XCD is named.`;
}

/**
 * Has every XCD, and the copy engine, write these tiles with both values in every bit, and gives the
 * bytes that stay wrong. All of memory is written, since another address may be what spoils them.
 */
export function badRanges(
  memory: Tiles,
  phase: Phase,
  wrongTiles: readonly number[],
  patience: Patience,
): { ranges: BadRange[]; reason: string } | undefined {
  // A wrong byte of a shifted tile may lie in the next one.
  const near = wrongTiles.flatMap((tile) => phase.write.shift ? [tile, tile + 1] : [tile]);
  const tiles = new Set(near.filter((tile) => tile < memory.count));
  const sightings = new Sightings(memory);
  const { xcds, turn } = memory, own = storeOf(phase).width;
  for (let tries = 0, cycle = 0; tiles.size > 0 && patience(tries); cycle++) {
    for (let i = 0; i < 2 * turn; i++, tries++) {
      const width = (i >> 1) + cycle & 1 ? own : own === 16 ? 4 : 16;
      const mapping = { rotation: i >> 1, descending: cycle % 4 > 1 };
      memory.write({ operation: "store", width, shift: 0, ...mapping });
      for (const tile of tiles) {
        const inTurn = xcds[memory.workgroupOf("writer", tile) % turn] ?? 0;
        sightings.look(tile, 1 << (recordedXcd(memory, "writer", tile) ?? inTurn), width);
      }
    }
    // HIP makes a copy of a single tile with a kernel.
    const twins = [...sightings.aliases].flat().map((line) => Math.floor(line / TILE));
    const windows = [...new Set([...tiles, ...twins])].map((tile) => ({
      first: Math.min(tile, memory.count - 2),
      count: 2,
    }));
    for (let value = 0; value < 2; value++) {
      memory.upload(...windows);
      for (const tile of tiles) sightings.look(tile, COPY_WRITER, COPY_WIDTH);
    }
    const ranges = sightings.ranges();
    if (ranges.length > 0) return { ranges, reason: explain(ranges, sightings.aliases) };
  }
}
