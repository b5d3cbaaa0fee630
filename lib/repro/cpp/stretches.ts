/** Finding the stretches of bytes that a compact statement can write. */

import { Buffer } from "node:buffer";

/** From a first byte to just past the last. */
export type Stretch = readonly [start: number, end: number];

const LONGEST_PERIOD = 16;
/** A stretch of one byte gets a `memset` of its own from this length. */
const CONSTANT_BYTES = 64;
/** Changes are merged across fewer unchanged bytes than this. */
const GAP_BYTES = 32;

/** Whether two arrays hold the same bytes. */
export function same(a: Uint8Array, b: Uint8Array): boolean {
  return Buffer.compare(a, b) === 0;
}

/** The short pattern that some bytes repeat, or else all of them. */
export function periodOf(bytes: Uint8Array): Uint8Array {
  for (let period = 1; period <= LONGEST_PERIOD && period < bytes.length; period++) {
    if (same(bytes.subarray(period), bytes.subarray(0, -period))) return bytes.subarray(0, period);
  }
  return bytes;
}

/** Where two arrays differ. */
export function* changedStretches(before: Uint8Array, after: Uint8Array): Generator<Stretch> {
  for (let at = 0; at < after.length; at++) {
    if (before[at] === after[at]) continue;
    const start = at;
    let end = at + 1;
    for (; at < after.length && at - end < GAP_BYTES; at++) {
      if (before[at] !== after[at]) end = at + 1;
    }
    at--;
    yield [start, end];
  }
}

/** Cuts bytes into long stretches of one value, and what lies between them. */
export function* splitAtConstants(bytes: Uint8Array): Generator<Stretch> {
  let done = 0;
  for (let start = 0, end = 0; start < bytes.length; start = end) {
    while (end < bytes.length && bytes[end] === bytes[start]) end++;
    if (end - start < CONSTANT_BYTES) continue;
    if (start > done) yield [done, start];
    yield [start, done = end];
  }
  if (done < bytes.length) yield [done, bytes.length];
}
