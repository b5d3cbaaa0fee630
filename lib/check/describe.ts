/** Findings in plain words. */

import { formatCount, formatHex, plural } from "../gpu/format.ts";
import type { Evidence, Findings, Mismatches, WrongByte } from "./findings.ts";
import { describePlace } from "./runs.ts";

const SHOWN = 5;

/** What the wrong bytes have in common, as clauses to follow their count. */
export function describeRegularity(evidence: Evidence): string {
  const { wholeLines, periodBytes, only } = evidence.regularity;
  return [
    wholeLines && ", in whole 128-byte lines",
    periodBytes && `, with a period of ${formatCount(periodBytes)} bytes`,
    only && `, ${describePlace(evidence)}`,
  ].filter(Boolean).join("");
}

/** The counts, as the start of a sentence. */
export function describeDamage(mismatches: Mismatches, bit?: number): string {
  const { stillPoison, corrupted, outOfBounds } = mismatches;
  const were = (count: number): string =>
    `${plural(count, "byte")} ${count === 1 ? "was" : "were"}`;
  return [
    stillPoison && `${were(stillPoison)} never written`,
    corrupted && `${were(corrupted)} wrong${bit === undefined ? "" : ` in bit ${bit}`}`,
    outOfBounds && `${were(outOfBounds)} written out of bounds`,
  ].filter(Boolean).join(" and ");
}

function describeByte({ offset, expected, actual, xcd, cu }: WrongByte): string {
  return `byte ${offset} is ${formatHex(actual)}, not ${formatHex(expected)}` +
    (xcd === undefined ? "" : `, from XCD ${xcd}`) + (cu === undefined ? "" : ` CU ${cu}`);
}

/** The lines that follow the summary in a `CheckError`'s message. */
export function describeFindings(findings: Findings): string[] {
  const { mismatches, evidence, xcds = [], unknownWriter, diagnosis } = findings;
  const share = ({ mismatches, bytes }: { mismatches: number; bytes: number }): string =>
    `${formatCount(mismatches)} of ${plural(bytes, "byte")} wrong`;
  const ranges = evidence?.ranges.slice(0, SHOWN).map(({ start, end }) => `[${start}, ${end})`);
  const unlisted = (evidence?.rangeCount ?? 0) - SHOWN;
  const rows: Record<string, (string | undefined)[] | undefined> = {
    kind: [diagnosis?.kind],
    suspect: [diagnosis?.suspect],
    wrong: [
      `${
        share({
          mismatches: mismatches.total,
          bytes: findings.bytesChecked + findings.guardBytesChecked,
        })
      }: ` +
      `${formatCount(mismatches.stillPoison)} still poison, ${formatCount(mismatches.corrupted)} ` +
      `corrupted, ${formatCount(mismatches.outOfBounds)} out of bounds`,
    ],
    ranges: ranges &&
      [ranges.join(" ") + (unlisted > 0 ? ` and ${formatCount(unlisted)} more` : "")],
    first: evidence?.first.slice(0, SHOWN).map(describeByte),
    writers: [
      ...xcds.map(({ id, badRecords, ...row }) =>
        `XCD ${id}: ${share(row)}${badRecords ? `, ${plural(badRecords, "bad record")}` : ""}`
      ),
      unknownWriter && `unknown: ${share(unknownWriter)}`,
    ],
  };
  return Object.entries(rows).flatMap(([label, lines = []]) =>
    lines.filter(Boolean).map((line, i) => `  ${(i === 0 ? label : "").padEnd(9)}${line}`)
  );
}
