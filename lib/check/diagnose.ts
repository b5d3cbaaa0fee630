/** From wrong bytes to a diagnosis: reading them again, and saying what is and is not known. */

import { UnavailableError } from "../../ffi/backend.ts";
import { HipError } from "../gpu/errors.ts";
import { plural } from "../gpu/format.ts";
import { sizeOf } from "../gpu/memory/span.ts";
import type { BufferView } from "../gpu/memory/views.ts";
import { ENGINE_COPY_BYTES } from "../gpu/xcd.ts";
import { describeDamage, describeRegularity } from "./describe.ts";
import { type Expectation, partsOf } from "./expectation.ts";
import type { BadRange, Diagnosis, Evidence, Findings, Mismatches } from "./findings.ts";
import { countOnDevice, suitsDevice, UnreliableCountError } from "./on_device.ts";
import { type Reading, rescan, scan } from "./scan.ts";
import { foundSoFar, hostOnly, progress } from "./steps.ts";

/** Whether copying all of this uses the copy engine. */
export function usesCopyEngine({ byteLength, kind }: BufferView): boolean {
  return kind === "device" && byteLength > ENGINE_COPY_BYTES / 2;
}

/** Asks the device for more, unless it cannot answer. What was found must not be lost for that. */
export function ifPossible<T>(ask: () => T): T | undefined {
  try {
    return ask();
  } catch (error) {
    const expected = [UnavailableError, UnreliableCountError, HipError];
    if (!expected.some((kind) => error instanceof kind)) throw error;
  }
}

function kindOf({ stillPoison, corrupted, outOfBounds }: Mismatches): Diagnosis["kind"] {
  if (outOfBounds >= Math.max(stillPoison, corrupted)) return "out-of-bounds";
  return stillPoison >= corrupted ? "lost-write" : "corrupted";
}

function wrongBits({ flippedBits }: Evidence): number[] {
  return flippedBits.flatMap((count, bit) => count > 0 ? [bit] : []);
}

/** The diagnosis of memory that is as a read found it. */
export function asRead({ mismatches, evidence, firstValue }: Reading, doubt = ""): Diagnosis {
  const bits = evidence ? wrongBits(evidence) : [];
  const bit = bits.length === 1 ? bits[0] : undefined;
  const summary = `${describeDamage(mismatches, bit)}${
    evidence ? describeRegularity(evidence) : ""
  }.`;
  const kind = kindOf(mismatches);
  return {
    kind,
    xcds: [],
    ...bit !== undefined && { bit },
    summary: [summary, firstValue, doubt].filter(Boolean).join(" "),
  };
}

/** The diagnosis where a read found these `mismatches`, and the memory was right afterwards. */
export function rightLater(explanation: string, mismatches?: Mismatches): Diagnosis {
  if (mismatches && mismatches.stillPoison === mismatches.total) {
    const summary = `${explanation} They were still poison, so the write landed late: a wait or ` +
      "a dependency is missing, in the program or in the runtime. No XCD is named.";
    return { kind: "late-write", suspect: "ordering", xcds: [], summary };
  }
  const summary = `${explanation} The read is at fault, or the write landed late. No XCD is named.`;
  return { kind: "bad-readback", xcds: [], summary };
}

/** Lays a failure on memory, once another way of writing has left the same bytes wrong. */
export function onMemory(diagnosis: Diagnosis, whole: BufferView, evidence: Evidence): Diagnosis {
  const ranges = evidence.ranges.map(({ start, end }): BadRange => {
    const differences = evidence.first.filter(({ offset }) => offset >= start && offset < end)
      .reduce((all, { expected, actual }) => all | expected ^ actual, 0);
    const bits = [0, 1, 2, 3, 4, 5, 6, 7].filter((bit) => differences >> bit & 1);
    const address = `0x${(whole.address + BigInt(start)).toString(16)}`;
    return { start, end, address, bits: differences ? bits : wrongBits(evidence) };
  });
  const summary = `${diagnosis.summary} Both a copy and a kernel left them wrong, so the memory ` +
    "is the suspect.";
  return { ...diagnosis, suspect: "memory", ranges, summary };
}

/** The findings of a read, before any diagnosis. */
export function findingsOf(expectation: Expectation, { mismatches, evidence }: Reading): Findings {
  const { whole, poison } = expectation;
  const bytesChecked = partsOf(expectation).reduce((sum, { layout }) => sum + sizeOf(layout), 0);
  const guardBytesChecked = poison === undefined ? 0 : whole.byteLength - bytesChecked;
  return { bytesChecked, guardBytesChecked, mismatches, ...evidence && { evidence } };
}

/** Tells observers of wrong bytes, before the device is asked for anything more. */
function unconfirmed(expectation: Expectation, reading: Reading): Diagnosis {
  const diagnosis = asRead(reading, "No second read has confirmed it, and no XCD is named.");
  foundSoFar({ ...findingsOf(expectation, reading), diagnosis });
  return diagnosis;
}

/**
 * Diagnoses a read that found wrong bytes. It is `confirmed` if the memory is really as it was
 * read. The second download comes before the kernel, whose launch may flush caches.
 */
export function diagnose(
  expectation: Expectation,
  first: Reading,
): { diagnosis: Diagnosis; confirmed?: boolean } {
  const diagnosis = unconfirmed(expectation, first);
  progress("reading again");
  const second = ifPossible(() => rescan(expectation, first));
  if (!second) return { diagnosis };
  const { total } = second.mismatches;
  const download = `A download had ${plural(first.mismatches.total, "wrong byte")}` +
    describeRegularity(first.evidence!);
  if (total === 0) {
    const explanation = `${download}, but a second download found the memory right.`;
    return { diagnosis: rightLater(explanation, first.mismatches) };
  }

  if (!suitsDevice(expectation)) return stillWrong(first, second);
  const kernel = ifPossible(() => countOnDevice(expectation, { doubtCopies: true }));
  if (kernel?.total === 0) {
    const explanation = `${download}, but a kernel found the memory right.`;
    if (!ifPossible(() => rescan(expectation, second))?.evidence) {
      return { diagnosis: rightLater(explanation, first.mismatches) };
    }
    const summary =
      `${explanation} A download after that was wrong again, so the copy is at fault.`;
    const suspect = usesCopyEngine(expectation.whole) && { suspect: "copy-path" as const };
    return { diagnosis: { kind: "bad-readback", ...suspect, xcds: [], summary } };
  }
  const landing = kernel && kernel.total < total && total < first.mismatches.total &&
    first.mismatches.stillPoison === first.mismatches.total;
  if (!landing) return stillWrong(first, second);
  return { diagnosis: rightLater(`${download}, and each later read had fewer.`, first.mismatches) };
}

function stillWrong(first: Reading, second: Reading): { diagnosis: Diagnosis; confirmed: boolean } {
  const confirmed = second.fingerprint === first.fingerprint;
  const doubt = "The first download differed from this second one, so either reads are unsound " +
    "too, or something is still writing.";
  return { diagnosis: asRead(second, confirmed ? "" : doubt), confirmed };
}

function examineOnHost(expectation: Expectation): Findings {
  const reading = scan(expectation);
  const findings = findingsOf(expectation, reading);
  if (reading.evidence) findings.diagnosis = diagnose(expectation, reading).diagnosis;
  return findings;
}

/** Checks, and diagnoses whatever is wrong. A check on the device turns to the host for that. */
export function examine(expectation: Expectation, onDevice = false): Findings {
  if (!onDevice || hostOnly() || !suitsDevice(expectation)) return examineOnHost(expectation);
  let mismatches: Mismatches;
  try {
    mismatches = countOnDevice(expectation);
  } catch (error) {
    if (error instanceof UnreliableCountError) return examineOnHost(expectation);
    throw error;
  }
  const counted = findingsOf(expectation, { mismatches });
  if (mismatches.total === 0) return counted;
  const diagnosis = unconfirmed(expectation, { mismatches });
  const downloaded = ifPossible(() => examineOnHost(expectation)) ?? { ...counted, diagnosis };
  if (downloaded.diagnosis) return downloaded;
  const explanation = "A kernel read wrong bytes, but a download found the memory right.";
  // A die that still reads the poison when the memory is right is no matter of ordering.
  const again = ifPossible(() => countOnDevice(expectation));
  const gone = again?.total === 0 ? mismatches : undefined;
  return { ...counted, diagnosis: rightLater(explanation, gone) };
}
