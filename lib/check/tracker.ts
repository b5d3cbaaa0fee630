/** The records of who wrote each byte, and reading them back with due suspicion. */

import { Buffer } from "node:buffer";
import type { Arguments } from "../gpu/kernel/arguments.ts";
import { allocateBuffer, type DeviceBuffer } from "../gpu/memory/buffers.ts";
import { POISON } from "../gpu/memory/pattern.ts";
import type { Scope } from "../gpu/scope.ts";
import type { Bitmap } from "./scan.ts";
import type { Writers } from "./steps.ts";
import { countWriters, type TRACKING_PARAMETERS, UNKNOWN, writerIn } from "./xcd.ts";

/** Threads in a workgroup of a tracked kernel, and so the bytes that it writes. */
export const GROUP = 256;
const PIECE = 2 ** 20;
const SAMPLES = 16;

let lastTag = Math.floor(Math.random() * 2 ** 23);

/** Wrong bytes by their writer. Each array has a place for every XCD id, and one for `UNKNOWN`. */
export interface Attribution {
  readonly mismatches: number[];
  /** Workgroups with a wrong byte that was right in the first run. */
  readonly newGroups: number[];
  /** A few of the wrong bytes, each from a different workgroup. */
  readonly samples: number[][];
}

/** Two words for each byte or, where they would not fit in device memory, for each workgroup. */
export class Tracker implements Disposable {
  readonly perWorkgroup: boolean;
  /** Whether two reads of the records have disagreed. */
  misread = false;
  readonly #byteLength: number;
  readonly #shift: number;
  readonly #xcds: DeviceBuffer;
  readonly #cus: DeviceBuffer;
  #tag = 0;

  constructor(scope: Scope, byteLength: number) {
    const allocate = (records: number): DeviceBuffer[] => {
      using stack = new DisposableStack();
      const pair = [0, 1].map(() => stack.use(allocateBuffer(scope, 4 * records)));
      stack.move();
      return pair;
    };
    this.#byteLength = byteLength;
    // The margin leaves room for the runtime's and the checks' own small allocations.
    this.perWorkgroup = 8 * byteLength > 0.95 * scope.device.memory().freeBytes;
    this.#shift = this.perWorkgroup ? Math.log2(GROUP) : 0;
    [this.#xcds, this.#cus] = allocate(Math.ceil(byteLength / 2 ** this.#shift));
  }

  /** Poisons the records, and gives the arguments for the next run. */
  begin(rotation: number): Arguments<typeof TRACKING_PARAMETERS> {
    this.#tag = lastTag = lastTag % 0xffffff + 1;
    this.#xcds.memset(POISON);
    this.#cus.memset(POISON);
    return [this.#xcds, this.#cus, this.#tag, this.#shift, rotation];
  }

  /** Where the last run's records are. */
  get writers(): Writers {
    return { records: this.#xcds.address, tag: this.#tag, shift: this.#shift };
  }

  /** The bytes that each XCD wrote. */
  written(): number[] {
    const tally = (): number[] | undefined =>
      countWriters(this.#xcds, this.#byteLength, this.#tag, this.#shift);
    const first = tally();
    if (first?.[UNKNOWN] === 0) return first;
    const second = tally();
    if (!first || String(first) !== String(second)) this.misread = true;
    return second ?? [...new Array(UNKNOWN).fill(0), this.#byteLength];
  }

  /** Who wrote one byte. */
  writerOf(index: number): { xcd?: number; cu?: number } {
    const at = this.#recordOf(index);
    const xcd = writerIn(this.#read(this.#xcds, at, new Uint32Array(1))[0], this.#tag);
    if (xcd === UNKNOWN) return {};
    const [cu] = this.#read(this.#cus, at, new Uint32Array(1));
    return cu >>> 16 === (this.#tag & 0xffff) ? { xcd, cu: cu & 0xffff } : { xcd };
  }

  /** Sorts wrong bytes by writer. Only the records near them are downloaded. */
  attribute(wrong: Bitmap | undefined, wrongAtFirst?: Bitmap): Attribution {
    const perWriter = <T>(make: () => T): T[] => Array.from({ length: UNKNOWN + 1 }, make);
    const [mismatches, newGroups] = [perWriter(() => 0), perWriter(() => 0)];
    const samples = perWriter<number[]>(() => []);
    const scratch = new Uint32Array(wrong ? Math.min(PIECE, this.#byteLength) : 0);
    let [sampledGroup, newGroup] = [-1, -1];
    for (let start = 0; wrong && start < this.#byteLength; start += PIECE) {
      const end = Math.min(start + PIECE, this.#byteLength);
      const bits = wrong.bits.subarray(start / 8, Math.ceil(end / 8));
      if (bits.every((eight) => eight === 0)) continue;
      const count = this.#recordOf(end - 1) - this.#recordOf(start) + 1;
      const records = this.#readTwiceIfDamaged(this.#recordOf(start), scratch.subarray(0, count));
      for (let i = 0; i < end - start; i++) {
        if (bits[i >> 3] === 0) i |= 7;
        if (!(bits[i >> 3] >> (i & 7) & 1)) continue;
        const writer = writerIn(records[i >> this.#shift], this.#tag);
        const group = Math.floor((start + i) / GROUP);
        mismatches[writer]++;
        if (writer === UNKNOWN) continue;
        if (group !== sampledGroup && samples[writer].length < SAMPLES) {
          samples[writer].push(start + i);
          sampledGroup = group;
        }
        if (group !== newGroup && !wrongAtFirst?.has(start + i)) {
          newGroups[writer]++;
          newGroup = group;
        }
      }
    }
    return { mismatches, newGroups, samples };
  }

  #recordOf(index: number): number {
    return Math.floor(index / 2 ** this.#shift);
  }

  #read(records: DeviceBuffer, first: number, into: Uint32Array): Uint32Array {
    return records.subarray(4 * first, 4 * first + into.byteLength).read({ into: into.fill(0) });
  }

  #readTwiceIfDamaged(first: number, into: Uint32Array): Uint32Array {
    this.#read(this.#xcds, first, into);
    if (into.every((record) => writerIn(record, this.#tag) !== UNKNOWN)) return into;
    const again = this.#read(this.#xcds, first, new Uint32Array(into.length));
    const [before, after] = [into, again].map(({ buffer }) =>
      Buffer.from(buffer, 0, into.byteLength)
    );
    if (!before.equals(after)) this.misread = true;
    return again;
  }

  [Symbol.dispose](): void {
    this.#cus[Symbol.dispose]();
    this.#xcds[Symbol.dispose]();
  }
}
