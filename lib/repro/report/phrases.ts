/** The wording that the terminal, HTML and JUnit reports share. Nothing here is escaped yet. */

import type { Evidence, Mismatches, WrongByte, XcdCount } from "../../check/findings.ts";
import { describePlace } from "../../check/runs.ts";
import { formatCount, formatHex, formatSize, plural } from "../../gpu/format.ts";
import type { CaseReport, DeviceReport, Environment, Report, Status, Trials } from "./schema.ts";
import { joined } from "./text.ts";

/** Said of every report from the simulator. */
export const NO_HARDWARE = "No hardware was tested: this ran on the simulator.";

/** Said of a run that a signal stopped. */
export const INTERRUPTED = "The run was interrupted, so cases are missing.";

/** The label of each kind of wrong byte. */
export const WRONG_BYTE_LABELS: Record<WrongByte["kind"], string> = {
  stillPoison: "STILL POISON",
  corrupted: "CORRUPTED",
  outOfBounds: "OUT OF BOUNDS",
};

const STATUS_VERBS: Record<Status, string> = {
  fail: "failed",
  crash: "crashed",
  timeout: "timed out",
  pass: "passed",
  skip: "skipped",
};

/** A size that is short to read: from 1 MiB up it is rounded, and marked if that changed it. */
export function roughSize(bytes: number): string {
  const unit = bytes >= 2 ** 34 ? 2 ** 30 : bytes >= 2 ** 20 ? 2 ** 20 : 1;
  return (bytes % unit === 0 ? "" : "~") + formatSize(Math.round(bytes / unit) * unit);
}

/** A case's full name. */
export function caseTitle({ scenario, name }: { scenario: string; name: string }): string {
  return `${scenario}: ${name}`;
}

/** Why a case did not pass. */
export function caseReason({ reason, diagnosis }: CaseReport): string | undefined {
  return reason ?? diagnosis?.summary;
}

/** The kind of fault and what it is blamed on, such as "corrupted, XCD 2, bit 3". */
export function describeFault({ diagnosis }: CaseReport): string {
  if (!diagnosis) return "";
  const { kind, xcds, bit } = diagnosis;
  return joined([
    kind,
    xcds.length > 0 && `XCD ${xcds.join(" and ")}`,
    bit !== undefined && `bit ${bit}`,
  ]);
}

/** The backend, its version and its library. */
export function describeRuntime({ backend, runtimeVersion, library }: Environment): string {
  return joined([backend ?? "no runtime", runtimeVersion, library && `(${library})`], " ");
}

/** What is known of a device, apart from its index. */
export function describeDevice(device: DeviceReport): string {
  const { name, arch, xcdCount, partitionMode, memoryBytes, busId } = device;
  return joined([
    name,
    arch,
    xcdCount !== undefined && plural(xcdCount, "XCD"),
    partitionMode && `partition mode ${partitionMode}`,
    memoryBytes !== undefined && roughSize(memoryBytes),
    busId,
  ]);
}

/** The notice of a run. A simulated one always has one. */
export function noticeOf({ notice, backend }: Environment): string | undefined {
  return notice ?? (backend === "sim" ? NO_HARDWARE : undefined);
}

/** The counts that are not zero, bad ones first. */
export function describeSummary(summary: Report["summary"]): string {
  const parts = Object.entries(STATUS_VERBS).map(([status, verb]) => {
    const count = summary[status as Status];
    return count > 0 && `${formatCount(count)} ${verb}`;
  });
  return joined(parts) || "no cases ran";
}

/** Failures out of trials, with first launches apart from later ones. */
export function describeTrials({ total, failed, first, firstFailed }: Trials): string {
  const later = total - first;
  const apart = joined([
    `first launch ${formatCount(firstFailed)} of ${formatCount(first)}`,
    later > 0 && `later ${formatCount(failed - firstFailed)} of ${formatCount(later)}`,
  ]);
  return `${formatCount(failed)} of ${plural(total, "trial")} failed (${apart})`;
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
  const shown = ranges.slice(0, limit).map(({ start, end }) =>
    end - start === 1 ? formatHex(start) : `${formatHex(start)}-${formatHex(end - 1)}`
  );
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

/** One row of a case's table of writers. */
export interface WriterRow extends Pick<XcdCount, "bytes" | "mismatches"> {
  /** The XCD, or that the writer is unknown. */
  writer: string;
  /** Its base die. Empty if that is not known. */
  aid: string;
  /** Its bytes, as a fraction of the busiest writer's. */
  share: number;
}

/** A row for each XCD that wrote, and one for bytes whose writer is unknown. */
export function writerRows({ xcds = [], unknownWriter }: CaseReport): WriterRow[] {
  const rows = xcds.map(({ id, aid, bytes, mismatches }) => (
    { writer: `XCD ${id}`, aid: aid === undefined ? "" : `AID ${aid}`, bytes, mismatches }
  ));
  if (unknownWriter?.bytes) rows.push({ ...unknownWriter, writer: "unknown", aid: "" });
  const most = Math.max(1, ...rows.map(({ bytes }) => bytes));
  return rows.map((row) => ({ ...row, share: row.bytes / most }));
}

/** A status in a few words, for a cell of a table. */
export function describeOutcome(result: CaseReport): string {
  const { status, trials } = result;
  return joined([status, trials && `${trials.failed}/${trials.total}`, describeFault(result)], " ");
}
