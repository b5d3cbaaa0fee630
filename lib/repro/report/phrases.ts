/** The wording that all the formats share. Nothing here is escaped yet. */

import { formatCount, formatHex, formatSize, plural } from "../../gpu/format.ts";
import {
  type CaseReport,
  type Coverage,
  type DeviceReport,
  type Environment,
  type ExportOutcome,
  type Rate,
  type Report,
  type Status,
  type SwitchSearch,
  type Trials,
  wentWrong,
} from "./schema.ts";
import { shellCommand } from "./shell.ts";
import { joined, listed } from "./text.ts";

/** Said of every report from the simulator. */
export const NO_HARDWARE = "No hardware was tested: this ran on the simulator.";

/** Said of a run that a signal stopped. */
export const INTERRUPTED = "The run was interrupted, so cases are missing.";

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

/** The kind of fault and what it is laid on, such as "corrupted, XCD 2, stores of 8 bytes, bit 3". */
export function describeFault({ diagnosis }: CaseReport): string {
  if (!diagnosis) return "";
  const { kind, suspect, xcds, bit, widths = [], ranges: [range, ...others] = [] } = diagnosis;
  const access = suspect === "reading-xcd" ? "loads" : "stores";
  return joined([
    kind,
    xcds.length > 0 && `XCD ${listed(xcds)}`,
    suspect === "memory" &&
    joined(
      ["memory", range && `at ${describeOffsets(range)}`, others.length > 0 && "and more"],
      " ",
    ),
    suspect === "copy-path" && "in the copy path",
    suspect === "kernel" && "in the script's own kernel",
    suspect === "ordering" && "out of order",
    suspect !== "memory" && widths.length > 0
      ? `${access} of ${listed(widths)} byte${widths.at(-1) === 1 ? "" : "s"}`
      : suspect === "reading-xcd" && access,
    bit !== undefined && `bit ${bit}`,
  ]);
}

/** A range of bytes, with its last one included. */
export function describeOffsets({ start, end }: { start: number; end: number }): string {
  return end - start === 1 ? formatHex(start) : `${formatHex(start)}-${formatHex(end - 1)}`;
}

/** What a screen tested. */
export function describeCoverage(coverage: Coverage): string {
  const { memoryBytes, rounds, widths, xcds, atomics, copiedBytes } = coverage;
  const dies = xcds.length > 0 ? ` on ${plural(xcds.length, "XCD")}` : "";
  const work = listed([
    widths.length > 0 && `stores and loads of ${listed(widths)} bytes`,
    atomics && "atomics",
    !!copiedBytes && `${roughSize(copiedBytes)} of copies`,
  ].filter((part) => typeof part === "string"));
  return joined(
    [`${roughSize(memoryBytes)} for ${plural(rounds, "round")}${dies}`, work],
    ", with ",
  );
}

/** How much a screen moved, and how fast. */
export function describeTraffic({ bytesMoved, seconds }: Coverage): string {
  const rate = seconds ? Number((bytesMoved / seconds / 1e9).toPrecision(3)) : undefined;
  if (rate === undefined) return roughSize(bytesMoved);
  return `${roughSize(bytesMoved)} at ${rate < 1000 ? rate : formatCount(rate)} GB/s`;
}

/** The driver's counts of memory errors, and how many of them are new. */
export function describeEcc({ before, after }: NonNullable<CaseReport["ecc"]>): string {
  const names = {
    correctable: "corrected",
    uncorrectable: "uncorrected",
    retiredPages: "pages retired",
  };
  return joined((["correctable", "uncorrectable", "retiredPages"] as const).map((key) => {
    const [now, added] = [after[key], after[key]! - before[key]!];
    return now !== undefined &&
      `${formatCount(now)} ${names[key]}${added > 0 ? ` (${formatCount(added)} new)` : ""}`;
  }));
}

/** The variables that `--env` set for a run. Empty if none. */
export function describeEnv({ env = {} }: Report): string {
  return shellCommand(Object.entries(env).map(([name, value]) => `${name}=${value}`));
}

/** Failures out of trials. */
export function describeRate({ failed, total }: Rate, noun = "trial"): string {
  return `${formatCount(failed)} of ${plural(total, noun)} failed`;
}

/** What a search of the runtime's switches comes to. */
export function describeCures({ tried }: SwitchSearch): string {
  const { cures, unsure } = Object.groupBy(tried, ({ outcome }) => outcome);
  if (cures) return `Workaround: set ${cures.map(({ setting }) => setting).join(" or ")}`;
  return unsure || tried.length === 0
    ? "Cannot tell whether a switch cures it."
    : "No switch cures it.";
}

/** Whether the C++ was written, and how it fared. */
export function describeExport({ path, error, compiler, runs }: ExportOutcome): string {
  if (error !== undefined) return `${path} was not written: ${error}`;
  if (!runs) return `${path} was written, and has not been run.`;
  return `${path} was built with ${compiler ?? "a compiler"}, and ${describeRate(runs, "run")}.`;
}

/** A report's failures, led by those that name a suspect and by the smallest of each group. */
export function tellingFirst({ cases, groups = [] }: Report): CaseReport[] {
  const isSmallest = (result: CaseReport): boolean =>
    groups.some(({ scenario, smallest, device }) =>
      scenario === result.scenario && smallest === result.name && device === result.device
    );
  const failures = cases.filter(wentWrong);
  const named = failures.filter(({ diagnosis }) => diagnosis?.suspect);
  return [...new Set([...failures.filter(isSmallest), ...named, ...failures])];
}

/** Whether the GPU was the simulator, or a software device under AMD's runtime. */
export function isSimulated({ backend, devices, notice = "" }: Environment): boolean {
  return backend === "sim" || /no hardware was tested/i.test(notice) ||
    devices.some(({ name }) => name?.startsWith("soft-gpu"));
}

/** What the terminal and the page both say of a case beside its evidence, by label. */
export function caseFacts(result: CaseReport): [label: string, text: string][] {
  const { coverage, ecc, knownBug, trials, notes = [] } = result;
  const facts: [string, string | false | undefined][] = [
    ["covered", coverage && describeCoverage(coverage)],
    [
      "rounds",
      !!coverage?.failedRounds && coverage.rounds > 1 &&
      describeRate({ failed: coverage.failedRounds, total: coverage.rounds }, "round"),
    ],
    ["moved", coverage && describeTraffic(coverage)],
    ["ECC", ecc && describeEcc(ecc)],
    ["bug", wentWrong(result) && knownBug],
    ["trials", trials && describeTrials(trials)],
    ...notes.map((note): [string, string] => ["note", note]),
  ];
  return facts.filter((fact): fact is [string, string] => !!fact[1]);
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
export function noticeOf(environment: Environment): string | undefined {
  return environment.notice ?? (isSimulated(environment) ? NO_HARDWARE : undefined);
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
  return `${describeRate({ failed, total })} (${apart})`;
}

/** A status in a few words, for a cell of a table. */
export function describeOutcome(result: CaseReport): string {
  const { status, trials } = result;
  return joined([status, trials && `${trials.failed}/${trials.total}`, describeFault(result)], " ");
}
