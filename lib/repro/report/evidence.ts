/** The wording of a failed check's evidence. Nothing here is escaped yet. */

import type { BadRange, Evidence, Mismatches, WrongByte, XcdCount } from "../../check/findings.ts";
import { describePlace } from "../../check/runs.ts";
import { formatCount, plural } from "../../gpu/format.ts";
import { describeOffsets } from "./phrases.ts";
import type { CaseReport } from "./schema.ts";
import { joined, listed } from "./text.ts";

/** The label of each kind of wrong byte. */
export const WRONG_BYTE_LABELS: Record<WrongByte["kind"], string> = {
  stillPoison: "STILL POISON",
  corrupted: "CORRUPTED",
  outOfBounds: "OUT OF BOUNDS",
};

/** Memory that is wrong whoever uses it: its offsets, its address and its bits. */
export function describeBadRange(range: BadRange): string {
  const { address, bits } = range;
  return joined([
    `offset ${describeOffsets(range)} (address ${address})`,
    bits.length === 8 ? "every bit" : bits.length > 0 && `bit ${listed(bits)}`,
  ]);
}

/** The totals of a failed check. */
export function describeMismatches(mismatches: Mismatches, bytesChecked?: number): string {
  const { total, stillPoison, corrupted, outOfBounds } = mismatches;
  const checked = bytesChecked === undefined ? "" : ` (${formatCount(bytesChecked)} checked)`;
  const kinds = joined([
    stillPoison > 0 && `${formatCount(stillPoison)} still poison`,
    corrupted > 0 && `${formatCount(corrupted)} corrupted`,
    outOfBounds > 0 && `${formatCount(outOfBounds)} out of bounds`,
  ]);
  return `${plural(total, "byte")}${checked}: ${kinds}`;
}

/** The first `limit` runs of wrong bytes, each with its last byte included. */
export function describeRanges({ ranges, rangeCount }: Evidence, limit: number): string {
  const shown = ranges.slice(0, limit).map(describeOffsets);
  const more = rangeCount - shown.length;
  return joined([shown.join(", "), more > 0 && `and ${formatCount(more)} more`], " ");
}

/** What the wrong bytes have in common. Empty if nothing. */
export function describeRegularity(evidence: Evidence): string {
  const { wholeLines, periodBytes } = evidence.regularity;
  return joined([
    wholeLines && "whole 128-byte lines",
    periodBytes !== undefined && `repeats every ${plural(periodBytes, "byte")}`,
    describePlace(evidence),
  ]);
}

/** How often each bit is wrong. Empty if no byte is corrupted. */
export function describeFlippedBits({ flippedBits }: Evidence): string {
  return joined(flippedBits.map((count, bit) => count > 0 && `bit ${bit} × ${formatCount(count)}`));
}

/** Who wrote a wrong byte. Empty if that is not known. */
export function describeWriter({ xcd, cu }: WrongByte): string {
  return joined([xcd !== undefined && `XCD ${xcd}`, cu !== undefined && `CU ${cu}`], " ");
}

/** One row of a case's table of XCDs. */
export interface XcdRow extends Pick<XcdCount, "bytes" | "mismatches" | "badRecords"> {
  /** The XCD, or that it is unknown. */
  name: string;
  /** Its base die. Empty if that is not known. */
  aid: string;
  /** Its bytes, as a fraction of the busiest one's. */
  share: number;
  /** It had wrong bytes or records, and the failure is not laid on something else. */
  isMarked: boolean;
}

/** A row for each XCD that wrote or read, and one for bytes whose XCD is unknown. */
export function xcdRows({ xcds = [], unknownWriter, diagnosis }: CaseReport): XcdRow[] {
  const rows = xcds.map(({ id, aid, ...counts }) => (
    { ...counts, name: `XCD ${id}`, aid: aid === undefined ? "" : `AID ${aid}` }
  ));
  if (unknownWriter?.bytes) rows.push({ ...unknownWriter, name: "XCD unknown", aid: "" });
  const most = Math.max(1, ...rows.map(({ bytes }) => bytes));
  const isCleared = diagnosis?.suspect !== undefined && diagnosis.xcds.length === 0;
  return rows.map((row) => (
    {
      ...row,
      share: row.bytes / most,
      isMarked: !isCleared && !!(row.mismatches || row.badRecords),
    }
  ));
}

/** What the XCDs of those rows did. A screen counts by reader when memory itself was right. */
export function roleOf({ coverage, diagnosis }: CaseReport): "writer" | "reader" {
  return coverage && diagnosis?.kind === "bad-readback" ? "reader" : "writer";
}

/** What went wrong in a row. Empty if nothing. */
export function describeRow({ mismatches, badRecords }: XcdRow): string {
  return joined([
    mismatches > 0 && `${formatCount(mismatches)} wrong`,
    !!badRecords && plural(badRecords, "bad record"),
  ]);
}
