/** After a phase that was not clean: which tiles were wrong, and which XCDs had them. */

import { Buffer } from "node:buffer";
import type { DeviceBuffer } from "../../gpu/memory/buffers.ts";
import { Bits } from "../bits.ts";
import { mismatchesOf } from "../evidence.ts";
import type { MemoryMap, Mismatches, WrongByte } from "../findings.ts";
import { UNKNOWN, writerIn } from "../records.ts";
import { NO_MISS, TILE } from "./kernels.ts";
import type { Role, Tiles } from "./tiles.ts";

/** Tiles whose records are downloaded at once. */
const CHUNK = 2 ** 18;
const KEPT_TILES = 32;
const MAP_COLUMNS = 256;

/** Words of records, which hold until the next download. */
function download(memory: Tiles, records: DeviceBuffer, first: number, count: number): Uint32Array {
  const { buffer, byteOffset } = memory.download(records, 4 * first, 4 * count);
  return new Uint32Array(buffer, byteOffset, count);
}

/** What each XCD did in one role. Every array has a place for each id, and one for `UNKNOWN`. */
export class Shares {
  readonly bytes = new Array<number>(UNKNOWN + 1).fill(0);
  readonly mismatches = new Array<number>(UNKNOWN + 1).fill(0);
  /** The first wrong tiles. */
  readonly tiles = Array.from({ length: UNKNOWN + 1 }, (): number[] => []);
  readonly #memory: Tiles;
  readonly #role: Role;
  #damagedBy = UNKNOWN;

  constructor(memory: Tiles, role: Role) {
    this.#memory = memory;
    this.#role = role;
  }

  /** Adds consecutive tiles, given the wrong bytes in each. */
  add(first: number, wrong: Uint16Array): void {
    const { buffer, tag } = this.#memory.records[this.#role];
    const records = download(this.#memory, buffer, first, wrong.length);
    for (let i = 0; i < wrong.length; i++) {
      const xcd = writerIn(records[i], tag);
      this.bytes[xcd] += TILE;
      this.mismatches[xcd] += wrong[i];
      if (wrong[i] > 0 && this.tiles[xcd].length < KEPT_TILES) this.tiles[xcd].push(first + i);
    }
  }

  /** A die may spoil every record that it writes. If all others have signed theirs, the rest are its. */
  finish(): void {
    const { xcds, byteLength } = this.#memory;
    const silent = xcds.filter((xcd) => this.bytes[xcd] === 0);
    const oneShare = Math.abs(this.bytes[UNKNOWN] - byteLength / xcds.length) <= TILE;
    if (silent.length !== 1 || !oneShare) return;
    const xcd = this.#damagedBy = silent[0];
    for (const list of [this.bytes, this.mismatches, this.tiles]) {
      [list[xcd], list[UNKNOWN]] = [list[UNKNOWN], list[xcd]];
    }
  }

  /** The XCD that had a tile. It holds until the next pass in this role. */
  xcdAt(tile: number): number | undefined {
    const xcd = recordedXcd(this.#memory, this.#role, tile) ?? this.#damagedBy;
    return xcd === UNKNOWN ? undefined : xcd;
  }
}

/** The XCD in a tile's record, unless that is damaged. */
export function recordedXcd(memory: Tiles, role: Role, tile: number): number | undefined {
  const { buffer, tag } = memory.records[role];
  const xcd = writerIn(download(memory, buffer, tile, 1)[0], tag);
  return xcd === UNKNOWN ? undefined : xcd;
}

/** What the kernels noted in the last phase. It takes one bit of host memory for each tile. */
export class Survey {
  readonly mismatches: Mismatches;
  readonly wrong: Bits;
  readonly wrongTiles: number = 0;
  readonly shares: Readonly<Record<Role, Shares>>;
  readonly map: MemoryMap;
  /** For the first wrong tiles, one byte as the kernel read it. */
  readonly samples: (Omit<WrongByte, "kind"> & { tile: number })[] = [];

  constructor(memory: Tiles) {
    const cellTiles = Math.ceil(memory.count / MAP_COLUMNS);
    const counts = new Array<number>(Math.ceil(memory.count / cellTiles)).fill(0);
    const cellBytes = cellTiles * TILE;
    this.map = { columns: counts.length, rows: 1, cellBytes, cellRows: 1, counts };
    this.wrong = new Bits(memory.count);
    this.shares = { writer: new Shares(memory, "writer"), reader: new Shares(memory, "reader") };
    let [total, stale] = [0, 0];
    const perTile = new Uint16Array(Math.min(CHUNK, memory.count));
    for (let first = 0; first < memory.count; first += CHUNK) {
      const wrong = perTile.subarray(0, memory.count - first).fill(0);
      const misses = download(memory, memory.misses, 2 * first, 2 * wrong.length);
      for (let i = 0; i < wrong.length; i++) {
        const tile = first + i, count = misses[2 * i] - NO_MISS >>> 0, sample = misses[2 * i + 1];
        if (count === 0 && sample === NO_MISS) continue;
        // The fault may have hit the count too.
        total += wrong[i] = Math.min(count & 0xffff || 1, TILE);
        stale += Math.min(count >>> 16, wrong[i]);
        counts[Math.floor(tile / cellTiles)] += wrong[i];
        this.wrong.add(tile);
        if (this.wrongTiles++ >= KEPT_TILES) continue;
        const offset = tile * TILE + memory.shift + (sample >>> 16) % TILE;
        this.samples.push({ tile, offset, expected: sample >> 8 & 0xff, actual: sample & 0xff });
      }
      for (const shares of Object.values(this.shares)) shares.add(first, wrong);
    }
    for (const shares of Object.values(this.shares)) shares.finish();
    this.mismatches = mismatchesOf(stale, total - stale, 0);
  }
}

/** A tile as a download finds it, until the next download, and as it should be. */
export function readTile(
  memory: Tiles,
  tile: number,
): { offset: number; actual: Uint8Array; expected: Uint8Array } {
  const window = { first: tile, count: 1 }, offset = memory.view(window).byteOffset;
  return {
    offset,
    actual: memory.download(memory.data, offset, TILE),
    expected: memory.expected(window),
  };
}

/** Whether a download finds a tile wrong too, which tells a bad write from a bad read. */
export function holdsWrongBytes(memory: Tiles, tile: number): boolean {
  const { actual, expected } = readTile(memory, tile);
  return Buffer.compare(actual, expected) !== 0;
}
