/** What memory should hold, from the arguments of a check. */

import { type ParsedPattern, parsePattern, type Pattern } from "../gpu/memory/pattern.ts";
import { type Layout, sizeOf } from "../gpu/memory/span.ts";
import type { BufferView } from "../gpu/memory/views.ts";
import { notA } from "../gpu/validate.ts";
import { type FloatRule, floatRule, type Tolerance } from "./floats.ts";

/** A pattern, or an array with every expected byte, rows packed. */
export type Expected = Pattern;

/** How a check compares. */
export interface CheckOptions {
  /**
   * `host`, the default, uses plain copies. `device` uses kernels, which is far faster, and
   * downloads only to diagnose a failure. A kernel can see data that a copy misses.
   */
  on?: "host" | "device";
  /** How far each value may be from an expected array of floats. It is applied on the host. */
  tolerance?: Tolerance;
}

/** One view, by offsets in its allocation, and what it should hold. */
export interface Part {
  readonly layout: Layout;
  readonly content: ParsedPattern;
  readonly tolerance?: FloatRule;
}

/** What should be in memory. */
export interface Expectation<Whole = BufferView | Uint8Array> extends Part {
  /** All that is read. */
  readonly whole: Whole;
  /** Further parts. No two overlap. */
  readonly more?: readonly Part[];
  /** What the rest holds. Without it, the rest is not looked at. */
  readonly poison?: number;
  /** Every byte of the poison, where no one value differs from all that is expected. */
  readonly poisonBytes?: Uint8Array;
  /** The pitch to draw the map with, if the memory is in rows. */
  readonly pitch?: number;
  /** An array as long as `whole`, if that is to be copied in one piece. */
  readonly staging?: Uint8Array;
}

/** All the parts of an expectation. */
export function partsOf(expectation: Expectation): Part[] {
  return [expectation, ...expectation.more ?? []];
}

/** Where `whole` begins, as its parts count. */
export function startOf(whole: BufferView | Uint8Array): number {
  return whole instanceof Uint8Array ? 0 : whole.byteOffset;
}

/** Checks what is expected of a layout, within memory that is read from `start`. */
export function parsePart(
  layout: Layout,
  expected: Expected,
  start: number,
  { tolerance }: CheckOptions,
): Part {
  const content = parsePattern(expected, sizeOf(layout));
  if (tolerance === undefined) return { layout, content };
  return { layout, content, tolerance: floatRule(expected, tolerance, layout, start) };
}

/** Whether the options ask for the device. */
export function wantsDevice({ on = "host" }: CheckOptions): boolean {
  if (on !== "host" && on !== "device") throw notA("on", '"host" or "device"', on);
  return on === "device";
}
