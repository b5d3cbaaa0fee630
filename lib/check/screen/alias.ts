/** Telling, from the data in a line, which address it was written to. */

import { Buffer } from "node:buffer";
import { LINE, type Masked, patternBytes } from "./tiles.ts";

/** A word with a byte that stood in for the poison cannot be traced back, so a few are tried. */
const WORDS_TRIED = 4;

/** Undoes `address_word`, for an allocation in which the word's number has this high half. */
function lowHalfOf(word: number, high: number, seed: number): number {
  const index = Math.imul(word ^ word >>> 15 ^ word >>> 30, 0x0e8b2f51);
  return index - Math.imul(high, 0x85ebca6b) - Math.imul(seed, 0xc2b2ae35) - 1 >>> 0;
}

/** The offset of the line at which a pattern has exactly these bytes, if there is one. */
export function ownerOf(line: Uint8Array, pattern: Masked, byteLength: number): number | undefined {
  const words = new DataView(line.buffer, line.byteOffset, LINE);
  for (let i = 0; i < WORDS_TRIED; i++) {
    const word = words.getInt32(4 * i, true) ^ Math.imul(pattern.mask, 0x01010101);
    for (let high = 0; high * 2 ** 34 < byteLength; high++) {
      const offset = high * 2 ** 34 + 4 * (lowHalfOf(word, high, pattern.seed) - i);
      if (offset < 0 || offset >= byteLength || offset % LINE !== 0) continue;
      if (Buffer.compare(line, patternBytes(pattern, offset, LINE)) === 0) return offset;
    }
  }
}
