/** Comparing floating-point values within a tolerance. */

import type { Layout } from "../gpu/memory/span.ts";
import { notA } from "../gpu/validate.ts";

/** A value passes if it is within `absolute + relative * |expected|`. Each is 0 by default. */
export interface Tolerance {
  /** In the values' own unit. */
  absolute?: number;
  /** As a share of the expected value. */
  relative?: number;
}

/** A tolerance, and the size in bytes of the floats that it is for. */
export interface FloatRule extends Required<Tolerance> {
  readonly size: 2 | 4 | 8;
}

const ARRAYS = { 2: Float16Array, 4: Float32Array, 8: Float64Array };

/** Checks a tolerance against what is expected of a layout, in memory that is read from `start`. */
export function floatRule(
  expected: unknown,
  tolerance: Tolerance,
  { offset, width, pitch }: Layout,
  start: number,
): FloatRule {
  const size = ([2, 4, 8] as const).find((size) => expected instanceof ARRAYS[size]);
  if (!size) throw notA("With a tolerance, expected", "an array of floats", expected);
  const { absolute = 0, relative = 0, ...others } = tolerance ?? {};
  if (typeof tolerance !== "object" || tolerance === null || Object.keys(others).length > 0) {
    throw notA("tolerance", "{ absolute, relative }", tolerance);
  }
  for (const [name, value] of Object.entries({ absolute, relative })) {
    if (!Number.isFinite(value) || value < 0) {
      throw new RangeError(`tolerance.${name} must be a finite number from 0 up, not ${value}`);
    }
  }
  if ([offset - start, width, pitch].some((bytes) => bytes % size !== 0)) {
    throw new RangeError(
      `With a tolerance, the view's offset, width and pitch must be multiples of ${size} bytes`,
    );
  }
  return { size, absolute, relative };
}

/** A copy of some bytes, as floats. */
function floatsIn(
  bytes: Uint8Array,
  { size }: FloatRule,
): InstanceType<typeof ARRAYS[2 | 4 | 8]> {
  return new ARRAYS[size](new Uint8Array(bytes).buffer);
}

/**
 * A copy of `actual` in which each value that is close enough has the expected bytes. Any NaN
 * matches NaN, and an infinity only itself. A value that is still the poison is never close.
 */
export function forgive(
  actual: Uint8Array,
  expected: Uint8Array,
  poison: Uint8Array | undefined,
  rule: FloatRule,
): Uint8Array {
  const { size, absolute, relative } = rule;
  const [got, want] = [floatsIn(actual, rule), floatsIn(expected, rule)];
  const was = poison && floatsIn(poison, rule);
  const result = new Uint8Array(expected);
  for (let i = 0; i < got.length; i++) {
    const is = got[i], should = want[i];
    const close = Number.isFinite(should)
      ? Math.abs(is - should) <= absolute + relative * Math.abs(should)
      : Object.is(is, should);
    if (close && !(was && Object.is(is, was[i]))) continue;
    for (let at = i * size; at < (i + 1) * size; at++) result[at] = actual[at];
  }
  return result;
}

/** A sentence on the first value that is not close enough. `index` is that of the block's first byte. */
export function describeValue(
  actual: Uint8Array,
  expected: Uint8Array,
  index: number,
  rule: FloatRule,
): string {
  const at = Math.floor(actual.findIndex((byte, i) => byte !== expected[i]) / rule.size);
  const [is, should] = [actual, expected].map((bytes) => floatsIn(bytes, rule)[at]);
  return `Value ${index / rule.size + at} is ${is}, not ${should}, which is beyond the tolerance.`;
}
