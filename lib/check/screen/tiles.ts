/** The memory under test: what it should hold, and the passes that write and read it. */

import { nativeVariable } from "../../../ffi/libc.ts";
import type { Device } from "../../gpu/device.ts";
import type { Kernel } from "../../gpu/kernel/kernel.ts";
import { compileModule, type Module } from "../../gpu/kernel/module.ts";
import {
  allocateBuffer,
  allocateHostBuffer,
  type DeviceBuffer,
  type HostBuffer,
} from "../../gpu/memory/buffers.ts";
import { addressWords, POISON } from "../../gpu/memory/pattern.ts";
import { linear } from "../../gpu/memory/span.ts";
import type { BufferView } from "../../gpu/memory/views.ts";
import type { Scope } from "../../gpu/scope.ts";
import { ENGINE_COPY_BYTES, probeXcds } from "../../gpu/xcd.ts";
import { nextTag } from "../records.ts";
import { scan } from "../scan.ts";
import { upload } from "../transfer.ts";
import { type Operation, SCREEN_SOURCE, THREADS, TILE, type Width } from "./kernels.ts";

export const LINE = 128;
/** The device memory that one tile takes, with its two records and its count of misses. */
export const TILE_COST = TILE + 16;

/** A grid stays below 2^32 threads, in a stride that keeps any number of XCDs in step. */
const MOST_WORKGROUPS = 840 * 2 ** 14;
/** The most tiles in one upload. */
export const SAMPLE_TILES = 256;
const MOST_VOUCHING = 256 * THREADS;
const PASS = ["ptr", "ptr", "ptr", { bytes: 40 }] as const;
const VOUCH = ["ptr", "ptr", "ptr", "u32", "u32", "u32", "u32", "ptr"] as const;

/** The address pattern, with `mask` laid over each of its bytes. */
export interface Masked {
  readonly seed: number;
  readonly mask: number;
}

/** Which workgroup, and so which XCD, takes which tile. */
export interface Mapping {
  /** By how many workgroups each tile moves on. */
  readonly rotation: number;
  readonly descending?: boolean;
}

/** A pass that changes memory. */
export interface Write extends Mapping {
  readonly operation: Exclude<Operation, "load">;
  readonly width: Width;
  /** How far into a cache line each tile begins. A multiple of the width. */
  readonly shift: number;
}

/** Consecutive tiles. */
export interface TileRange {
  readonly first: number;
  readonly count: number;
}

/** The record of each tile's XCD, as the last pass in one role left it. */
export interface Records {
  readonly buffer: DeviceBuffer;
  tag: number;
  mapping: Mapping;
}

export type Role = "writer" | "reader";

export function screenModule(scope: Scope): Module {
  return compileModule(scope, SCREEN_SOURCE, {});
}

export class Tiles implements Disposable {
  readonly device: Device;
  readonly count: number;
  readonly data: DeviceBuffer;
  readonly records: Readonly<Record<Role, Records>>;
  /** Two words for each tile, which only a wrong load touches. */
  readonly misses: DeviceBuffer;
  /** The device's XCDs. */
  readonly xcds: readonly number[];
  /** A bit for each XCD that has done a part of a clean phase. */
  seenXcds = 0;
  bytesMoved = 0;
  pattern: Masked = { seed: 0, mask: 0 };
  before: Masked = this.pattern;
  shift = 0;
  readonly #owned: DisposableStack;
  readonly #words: HostBuffer;
  readonly #vouch: Kernel<typeof VOUCH>;
  readonly #kernels = new Map<string, Kernel<typeof PASS>>();
  /** For one transfer at a time. New arrays would pile up, and be slow to touch. */
  readonly #scratch = new Int32Array(SAMPLE_TILES * TILE / 4 + 1);
  #writes = 0;
  #missesAreClear = false;
  #uploaded = false;

  constructor(scope: Scope, count: number) {
    using owned = new DisposableStack();
    const allocate = (bytes: number): DeviceBuffer =>
      owned.use(allocateBuffer(scope, Math.ceil(bytes / ENGINE_COPY_BYTES) * ENGINE_COPY_BYTES));
    const records = (): Records => ({
      buffer: allocate(4 * count),
      tag: 0,
      mapping: { rotation: 0 },
    });
    this.device = scope.device;
    this.count = count;
    this.xcds = scope.device.shared(probeXcds);
    this.#vouch = scope.device.shared(screenModule).kernel("vouch", VOUCH);
    this.#words = owned.use(allocateHostBuffer(scope, 4 * MOST_VOUCHING, "pinned"));
    this.records = { writer: records(), reader: records() };
    this.misses = allocate(8 * count);
    // The last tile, once shifted, reaches into one more line.
    this.data = owned.use(allocateBuffer(scope, count * TILE + LINE));
    this.#owned = owned.move();
  }

  get byteLength(): number {
    return this.count * TILE;
  }

  /** How many XCDs the workgroups go round. Where that is unknown, as many as any GPU has. */
  get turn(): number {
    return this.xcds.length || 8;
  }

  /** The variable that has kernels make this runtime's copies, in which a bad die then shows. */
  get copiedByKernels(): string | undefined {
    if (this.device.backend.name !== "amd") return undefined;
    if (nativeVariable("HSA_ENABLE_SDMA") === "0") return "HSA_ENABLE_SDMA";
    const forced = "GPU_FORCE_BLIT_COPY_SIZE";
    return 1024 * parseInt(nativeVariable(forced) ?? "") >= ENGINE_COPY_BYTES ? forced : undefined;
  }

  /** Fills memory from a new family of patterns, so that a write which is then lost shows as that. */
  reseed(seed: number, mapping: Mapping): void {
    [this.pattern, this.#writes] = [{ seed, mask: 0xff }, -1];
    this.write({ operation: "store", width: 16, shift: 0, ...mapping });
  }

  /** Changes every byte of memory. */
  write(write: Write): void {
    this.#advance(write.operation === "invert");
    this.shift = write.shift;
    this.#uploaded = false;
    this.#launch(write.operation, write.width, "writer", write, { first: 0, count: this.count });
  }

  /** Queues a pass that compares memory with the pattern. */
  load(width: Width, mapping: Mapping, window: TileRange = { first: 0, count: this.count }): void {
    this.#launch("load", width, "reader", mapping, window);
  }

  /** Loads, waits, and says whether every tile was written, read and right, and has its records. */
  verify(
    width: Width,
    mapping: Mapping,
    window: TileRange = { first: 0, count: this.count },
  ): boolean {
    this.load(width, mapping, window);
    const { reader } = this.records, writer = this.#uploaded ? reader : this.records.writer;
    const grid = Math.ceil(Math.min(window.count, MOST_VOUCHING) / THREADS);
    const words = new Uint32Array(this.#words.bytes.buffer, 0, grid * THREADS).fill(0);
    this.#vouch.launch(
      { grid, block: THREADS },
      writer.buffer,
      reader.buffer,
      this.misses,
      window.first,
      window.count,
      writer.tag,
      reader.tag,
      this.#words,
    );
    this.device.synchronize();
    let seen = 0;
    for (const word of words) {
      if ((word >>> 16 ^ word & 0xffff) !== 0xffff) return this.#missesAreClear = false;
      seen |= word & 0xffff;
    }
    this.seenXcds |= seen;
    return true;
  }

  /** Moves on to the next pattern, and gives it to these tiles alone, through the copy engine. */
  upload(...windows: TileRange[]): void {
    this.#advance(false);
    this.#uploaded = true;
    for (const view of windows.map((window) => this.view(window))) {
      view.write(patternBytes(this.pattern, view.byteOffset, view.byteLength, this.#scratch));
    }
  }

  /** Downloads a part of a buffer through the copy engine. The bytes hold until the next transfer. */
  download(buffer: DeviceBuffer, offset: number, length: number): Uint8Array {
    const copied = Math.max(length, ENGINE_COPY_BYTES);
    const from = Math.min(offset, buffer.byteLength - copied);
    const into = new Uint8Array(this.#scratch.buffer, 0, copied).fill(0);
    buffer.subarray(from, from + copied).read({ into });
    return into.subarray(offset - from, offset - from + length);
  }

  /** The index of the workgroup that had a tile in the last whole pass. */
  workgroupOf(role: Role, tile: number): number {
    const { rotation, descending } = this.records[role].mapping;
    return ((descending ? this.count - 1 - tile : tile) + rotation) % this.workgroups;
  }

  get workgroups(): number {
    return Math.min(this.count, MOST_WORKGROUPS);
  }

  view({ first, count }: TileRange): BufferView {
    return this.data.subarray(first * TILE + this.shift, (first + count) * TILE + this.shift);
  }

  /** What some tiles should hold. */
  expected({ first, count }: TileRange): Uint8Array {
    return patternBytes(this.pattern, first * TILE + this.shift, count * TILE);
  }

  /** Each pattern differs from the last in every byte. They come in complementary pairs. */
  #advance(invert: boolean): void {
    const { seed, mask } = this.before = this.pattern;
    const complement = invert || this.#writes++ % 2 !== 0;
    this.pattern = { seed, mask: complement ? mask ^ 0xff : mask + 0x35 & 0xff };
  }

  /** A bad die spoils the runtime's memset too, and a bad copy path spoils an upload. */
  #clearMisses(): void {
    const whole = this.misses, layout = linear(0, whole.byteLength);
    whole.memset(POISON);
    if (scan({ whole, layout, content: Uint8Array.of(POISON) }).evidence) upload(whole, POISON);
    this.#missesAreClear = true;
  }

  #launch(
    operation: Operation,
    width: Width,
    role: Role,
    mapping: Mapping,
    window: TileRange,
  ): void {
    const name = `${operation}_${width}`;
    if (!this.#kernels.has(name)) {
      this.#kernels.set(name, this.device.shared(screenModule).kernel(name, PASS));
    }
    if (!this.#missesAreClear) this.#clearMisses();
    const records = Object.assign(this.records[role], { tag: nextTag(), mapping });
    const grid = Math.min(window.count, MOST_WORKGROUPS);
    const pass = Uint32Array.of(
      window.first,
      window.count,
      mapping.rotation % grid,
      mapping.descending ? 1 : 0,
      this.shift,
      records.tag,
      ...[this.pattern, this.before].flatMap(({ seed, mask }) => [seed, mask * 0x01010101]),
    );
    const shape = { grid, block: THREADS };
    this.#kernels.get(name)!.launch(shape, this.data, records.buffer, this.misses, pass);
    const both = operation === "invert" || operation === "atomic";
    this.bytesMoved += (both ? 2 : 1) * window.count * TILE;
  }

  [Symbol.dispose](): void {
    this.#owned.dispose();
  }
}

/** The bytes that a pattern has from an offset on. */
export function patternBytes(
  { seed, mask }: Masked,
  offset: number,
  length: number,
  words = new Int32Array(Math.ceil(length / 4) + 1),
): Uint8Array {
  const skip = offset % 4, count = Math.ceil((skip + length) / 4);
  addressWords(words, count, (offset - skip) / 4, seed);
  const wide = Math.imul(mask, 0x01010101);
  for (let i = 0; i < count; i++) words[i] ^= wide;
  return new Uint8Array(words.buffer, skip, length);
}
