/** The patterns and the shapes that several rows go through. */

import { addressPattern, type BufferView, formatCount, type Pattern, type Region } from "../mod.ts";
import type { Bench } from "./bench.ts";

export const VALUE = 0x42;

export function repeating(length: number): number[] {
  return Array.from({ length }, (_, i) => VALUE + i);
}

/** Patterns by name: these lengths, and the address pattern. */
export function patterns(lengths: readonly number[]): [string, Pattern][] {
  const named = lengths.map((n): [string, Pattern] => [`${n}-byte pattern`, repeating(n)]);
  return [...named, ["address pattern", addressPattern(1)]];
}

export interface Shape {
  readonly width: number;
  readonly pitch: number;
  readonly height: number;
  readonly offset?: number;
  /** Slices, each of which has one more row that is left out. */
  readonly depth?: number;
}

export const HALF_ROWS: Shape = { width: 256, pitch: 512, height: 2 ** 20 };

/** Each spans at least 128 MiB, which is more than a GPU's cache, and at most `SHAPE_BYTES`. */
export const SHAPES: readonly Shape[] = [
  HALF_ROWS,
  { width: 39, pitch: 512, height: 2 ** 21 },
  { width: 16_381, pitch: 32_768, height: 2 ** 14, offset: 3 },
  { width: 1, pitch: 512, height: 2 ** 21 },
  { width: 1, pitch: 2, height: 2 ** 26 },
  { width: 4, pitch: 16, height: 2 ** 24 },
  { width: 13, pitch: 17, height: 2 ** 24 },
  { width: 100, pitch: 129, height: 2 ** 22, offset: 1 },
  { width: 1000, pitch: 1024, height: 2 ** 19 },
  { width: 4096, pitch: 8192, height: 2 ** 17 },
  { width: 4100, pitch: 4608, height: 2 ** 17 },
  { width: 10_013, pitch: 10_015, height: 2 ** 16, offset: 3 },
  { width: 2 ** 20, pitch: 2 ** 20 + 512, height: 1000 },
  { width: 256, pitch: 512, height: 255, depth: 2 ** 12 },
  { width: 7, pitch: 64, height: 3, depth: 2 ** 20, offset: 5 },
  { width: 2048, pitch: 2560, height: 2047, depth: 128 },
];

export const SHAPE_BYTES = 2 ** 30;

/** A shape at the start of a buffer, with fewer rows or slices if the run is shrunk. */
export function regionOf(bench: Bench, buffer: BufferView, shape: Shape): Region {
  const { width: widthBytes, pitch: pitchBytes, height, depth, offset } = shape;
  const view = buffer.subarray(offset);
  if (!depth) return view.pitched({ pitchBytes, widthBytes, height: bench.scaled(height, 2) });
  return view.pitched({ pitchBytes, widthBytes, height: height + 1, depth: bench.scaled(depth) })
    .region({ height });
}

/** The bytes that hold any of the shapes. */
export function shapeBytes(bench: Bench): number {
  return bench.scaled(SHAPE_BYTES, 6 * 2 ** 20);
}

export function nameOf({ widthBytes, pitchBytes, height, depth, byteOffset }: Region): string {
  const [width, pitch, ...counts] = [widthBytes, pitchBytes, height, ...depth > 1 ? [depth] : []]
    .map(formatCount);
  return `${width} of ${pitch} x ${counts.join(" x ")}${byteOffset ? ` at ${byteOffset}` : ""}`;
}

/** Sets one byte in every `step` to `byte`, and says how many that is. */
export function plant(buffer: BufferView, step: number, byte: number): number {
  const height = Math.ceil(buffer.byteLength / step);
  buffer.pitched({ pitchBytes: step, widthBytes: 1, height }).memset(byte);
  return height;
}
