/** Choosing a poison that differs, at every byte, from what will be expected there. */

import { POISON } from "../gpu/memory/pattern.ts";
import { linear } from "../gpu/memory/span.ts";
import type { BufferView } from "../gpu/memory/views.ts";
import type { Expectation, Part } from "./expectation.ts";
import { blocksOf } from "./reference.ts";
import { upload } from "./transfer.ts";

/** A buffer, and its poison. */
export type Poisoning = Omit<Expectation<BufferView>, keyof Part | "more">;

const SECOND_CHOICE = POISON ^ 0xff;

function mayHold({ content }: Part, byte: number): boolean {
  return content instanceof Uint8Array ? content.includes(byte) : byte !== POISON;
}

/** The offsets in the buffer at which a part expects what the poison already is. */
export function* clashes({ whole, poison, poisonBytes }: Poisoning, part: Part): Generator<number> {
  if (!poisonBytes && !mayHold(part, poison!)) return;
  // Under a tolerance, only a whole float that is still poison is noticed.
  const unit = part.tolerance?.size ?? 1;
  for (const [offset, bytes] of blocksOf(part)) {
    const at = offset - whole.byteOffset;
    yield* equalUnits(bytes, poisonBytes?.subarray(at) ?? poison!, unit, at);
  }
}

function equalUnits(a: Uint8Array, b: Uint8Array | number, unit: number, offset: number): number[] {
  const found = [];
  for (let i = 0; i < a.length; i++) {
    const start = i, end = i + unit;
    while (i < end && a[i] === (typeof b === "number" ? b : b[i])) i++;
    if (i === end) found.push(offset + start);
    i = end - 1;
  }
  return found;
}

/**
 * The usual poison if no part holds it, or else another byte. Zero and 0xff are too common as
 * faults. Where every value is taken, it is the usual one with other bytes where that would clash.
 */
export function choosePoison(
  whole: BufferView,
  parts: readonly Part[],
): { poison: number; poisonBytes?: Uint8Array } {
  if (!parts.some((part) => mayHold(part, POISON))) return { poison: POISON };
  const taken = new Uint8Array(256);
  for (const { content } of parts) {
    if (!(content instanceof Uint8Array)) taken.fill(1);
    else for (let i = 0; i < content.length; i++) taken[content[i]] = 1;
  }
  const free = taken[SECOND_CHOICE] ? taken.subarray(0, 0xff).indexOf(0, 1) : SECOND_CHOICE;
  if (free > 0) return { poison: free };

  const poisonBytes = new Uint8Array(whole.byteLength).fill(POISON);
  for (let changed = true; changed;) {
    changed = false;
    for (const part of parts) {
      for (const at of clashes({ whole, poisonBytes }, part)) {
        poisonBytes[at] = poisonBytes[at] === POISON ? SECOND_CHOICE : poisonBytes[at] + 1;
        changed = parts.length > 1;
      }
    }
  }
  return { poison: POISON, poisonBytes };
}

/** Writes the poison, and gives what a check should then find. */
export function writePoison(
  { whole, poison, poisonBytes, staging }: Poisoning,
  byKernel = false,
): Expectation<BufferView> {
  if (poisonBytes) whole.write(poisonBytes);
  else if (byKernel) whole.fill(poison!);
  else upload(whole, poison!, staging);
  const content = poisonBytes ?? Uint8Array.of(poison!);
  return { whole, layout: linear(whole.byteOffset, whole.byteLength), content, staging };
}
