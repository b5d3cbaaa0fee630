/** From wrong bytes to a diagnosis: reading them again, and saying what is and is not known. */

import { UnavailableError } from "../../ffi/backend.ts";
import { HipError } from "../gpu/errors.ts";
import { formatCount, plural } from "../gpu/format.ts";
import { sizeOf } from "../gpu/memory/span.ts";
import type { Diagnosis, Evidence, Findings, Mismatches } from "./findings.ts";
import { countOnDevice, UnreliableCountError } from "./on_device.ts";
import { describePlace } from "./runs.ts";
import { type Expectation, type Reading, scan } from "./scan.ts";
import { progress } from "./steps.ts";

/** A diagnosis, and whether the first read is sound enough to lay its bytes at an XCD's door. */
export interface Verdict {
  readonly diagnosis: Diagnosis;
  readonly confirmed: boolean;
}

function kindOf({ stillPoison, corrupted, outOfBounds }: Mismatches): Diagnosis["kind"] {
  if (outOfBounds >= Math.max(stillPoison, corrupted)) return "out-of-bounds";
  return stillPoison >= corrupted ? "lost-write" : "corrupted";
}

function onlyBit({ flippedBits }: Evidence): number | undefined {
  const bits = flippedBits.flatMap((count, bit) => count > 0 ? [bit] : []);
  return bits.length === 1 ? bits[0] : undefined;
}

function describeRegularity(evidence: Evidence): string {
  const { wholeLines, periodBytes, only } = evidence.regularity;
  return [
    wholeLines && ", in whole 128-byte lines",
    periodBytes && `, with a period of ${formatCount(periodBytes)} bytes`,
    only && `, ${describePlace(evidence)}`,
  ].filter(Boolean).join("");
}

function describeDamage({ stillPoison, corrupted, outOfBounds }: Mismatches, bit?: number): string {
  const were = (count: number): string =>
    `${plural(count, "byte")} ${count === 1 ? "was" : "were"}`;
  return [
    stillPoison && `${were(stillPoison)} never written`,
    corrupted && `${were(corrupted)} wrong${bit === undefined ? "" : ` in bit ${bit}`}`,
    outOfBounds && `${were(outOfBounds)} written out of bounds`,
  ].filter(Boolean).join(" and ");
}

/** A diagnosis that clears the memory and blames a read. */
export function badReadback(explanation: string): Diagnosis {
  const summary = `${explanation} The read is at fault, or the write landed late. No XCD is named.`;
  return { kind: "bad-readback", xcds: [], summary };
}

function readByKernel(expectation: Expectation): Mismatches | undefined {
  const { whole } = expectation;
  try {
    return whole instanceof Uint8Array ? undefined : countOnDevice({ ...expectation, whole });
  } catch (error) {
    // The verdict is in, and must not be lost because a second opinion cannot be had.
    const expected = [UnavailableError, UnreliableCountError, HipError];
    if (!expected.some((kind) => error instanceof kind)) throw error;
  }
}

/** Diagnoses a read that found wrong bytes. The download goes first: a kernel may flush caches. */
export function diagnose(expectation: Expectation, first: Reading): Verdict {
  progress("reading again");
  const second = scan(expectation);
  const kernel = readByKernel(expectation);
  const evidence = first.evidence!;
  const right = [
    second.mismatches.total === 0 && "a second download",
    kernel?.total === 0 && "a kernel",
  ].filter(Boolean);
  if (right.length > 0) {
    const diagnosis = badReadback(
      `A download had ${plural(first.mismatches.total, "wrong byte")}` +
        `${describeRegularity(evidence)}, but ${right.join(" and ")} found the memory right.`,
    );
    return { diagnosis, confirmed: false };
  }

  const confirmed = second.fingerprint === first.fingerprint;
  const bit = onlyBit(second.evidence!);
  const summary =
    `${describeDamage(second.mismatches, bit)}${describeRegularity(second.evidence!)}.` +
    (confirmed
      ? ""
      : " The first download differed from this second one, so reads are unsound too.");
  const kind = kindOf(second.mismatches);
  return { diagnosis: { kind, xcds: [], ...bit !== undefined && { bit }, summary }, confirmed };
}

/** The findings of a read, before any diagnosis. */
export function findingsOf(
  { whole, layout, poison }: Expectation,
  { mismatches, evidence }: Pick<Reading, "mismatches" | "evidence">,
): Findings {
  const bytesChecked = sizeOf(layout);
  const guardBytesChecked = poison === undefined ? 0 : whole.byteLength - bytesChecked;
  return { bytesChecked, guardBytesChecked, mismatches, ...evidence && { evidence } };
}

/** Checks by a plain download, and diagnoses whatever is wrong. */
export function examine(expectation: Expectation): Findings {
  const reading = scan(expectation);
  const findings = findingsOf(expectation, reading);
  if (reading.evidence) findings.diagnosis = diagnose(expectation, reading).diagnosis;
  return findings;
}
