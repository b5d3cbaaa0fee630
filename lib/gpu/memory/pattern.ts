/** Patterns: what `fill` writes and what a check expects. */

import { bytesOf } from "../../../ffi/pointer.ts";
import { notA, requireInteger } from "../validate.ts";

/** The usual poison. No byte of an address pattern has this value. */
export const POISON = 0xde;

/** Bytes that depend on their offset in the allocation, so that misplaced data shows. */
export interface AddressPattern {
  /** Tells one such pattern from another. */
  readonly seed: number;
}

/**
 * A byte; 1 to 16 bytes that repeat from a view's first byte, running on through its rows; or an
 * address pattern.
 */
export type Pattern = number | readonly number[] | ArrayBufferView | AddressPattern;

/**
 * A pattern in which each 32-bit word is a hash of its offset in the allocation.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { addressPattern, check, open } from "../../../mod.ts";
 *
 * using gpu = open();
 * using buffer = gpu.malloc(10_013);
 * buffer.fill(addressPattern(1));
 * assert.equal(check(buffer.subarray(3), addressPattern(1)).mismatches.total, 0);
 * ```
 */
export function addressPattern(seed = 0): AddressPattern {
  return { seed: requireInteger("seed", seed, 0, 0xffffffff) };
}

/** A pattern once it is checked: its bytes, or its seed. */
export type ParsedPattern = Uint8Array | AddressPattern;

/** Checks a pattern. An array of exactly `wholeLength` bytes is accepted too. */
export function parsePattern(pattern: Pattern, wholeLength?: number): ParsedPattern {
  if (typeof pattern === "number") return Uint8Array.of(requireInteger("pattern", pattern, 0, 255));
  if (typeof pattern === "object" && pattern !== null && "seed" in pattern) {
    return addressPattern(pattern.seed);
  }
  let bytes: Uint8Array;
  if (ArrayBuffer.isView(pattern)) bytes = bytesOf(pattern);
  else if (!Array.isArray(pattern)) {
    throw notA("pattern", "a byte, bytes or addressPattern()", pattern);
  } else {bytes = Uint8Array.from(pattern, (byte) =>
      requireInteger("A pattern's byte", byte, 0, 255));}
  if (bytes.length === wholeLength || bytes.length >= 1 && bytes.length <= 16) return bytes;
  const whole = wholeLength === undefined ? "" : `, or all ${wholeLength} expected bytes`;
  throw new RangeError(`A pattern must have 1 to 16 bytes${whole}, not ${bytes.length}`);
}

/** The fewest strides that add up to a multiple of `period`. */
export function repeatsIn(period: number, stride: number): number {
  let [divisor, rest] = [period, stride % period];
  while (rest > 0) [divisor, rest] = [rest, divisor % rest];
  return period / divisor;
}

/** The address pattern as the kernels compute it. `addressWords` is the host's check on them. */
export const ADDRESS_WORD_SOURCE = `
__device__ __forceinline__ unsigned address_word(unsigned low, unsigned high, unsigned seed) {
  unsigned word = (low + high * 0x85ebca6bu + seed * 0xc2b2ae35u + 1) * 0x9e3779b1u;
  word ^= word >> 15;
  unsigned poisoned = word ^ 0xdedededeu;
  return word ^ ~(((poisoned & 0x7f7f7f7fu) + 0x7f7f7f7fu) | poisoned | 0x7f7f7f7fu);
}`;

/** Writes `count` words of the address pattern, from word number `first` of the allocation. */
export function addressWords(into: Int32Array, count: number, first: number, seed: number): void {
  for (let done = 0; done < count;) {
    const high = Math.floor((first + done) / 2 ** 32), low = first + done >>> 0;
    const end = Math.min(count, done + 2 ** 32 - low) | 0;
    const index = low + Math.imul(high, 0x85ebca6b) + Math.imul(seed, 0xc2b2ae35) + 1 | 0;
    let product = Math.imul(index, 0x9e3779b1);
    for (; done < end; done++, product = product + (0x9e3779b1 | 0) | 0) {
      const word = product ^ product >>> 15;
      // Bytes that equal the poison have their top bit flipped.
      const poisoned = word ^ 0xdededede;
      into[done] = word ^ ~((poisoned & 0x7f7f7f7f) + 0x7f7f7f7f | poisoned | 0x7f7f7f7f);
    }
  }
}
