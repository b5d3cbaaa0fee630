/** Judges a report, and ranks hosts by their worst. */

import { plural } from "../../../gpu/format.ts";
import {
  type CaseReport,
  type Environment,
  type Report,
  type Status,
  summarize,
  wentWrong,
} from "../schema.ts";
import { caseReason, caseTitle, describeSummary, INTERRUPTED, NO_HARDWARE } from "../phrases.ts";
import { joined } from "../text.ts";

/** What can be said of a host, worst first. */
export const STATES = [
  "failed",
  "crashed",
  "timed out",
  "error",
  "missing",
  "unreadable",
  "inconsistent",
  "interrupted",
  "untested",
  "simulated",
  "healthy",
] as const;

/** One of {@link STATES}. */
export type State = typeof STATES[number];

/** One thing that is known of a host. */
export interface Row {
  /** The host. */
  host: string;
  /** How it is. */
  state: State;
  /** Why, in a few words. */
  detail: string;
  /** The device, unless this holds for the whole report. */
  device?: number;
  /** The XCDs that diagnoses name. */
  xcds?: number[];
  /** Where the report was made, if there is one. */
  environment?: Environment;
  /** The case that best shows what went wrong. */
  example?: CaseReport;
}

const STATE_OF_STATUS = [["fail", "failed"], ["crash", "crashed"], [
  "timeout",
  "timed out",
]] as const;
const HARDWARE_BACKENDS: readonly unknown[] = ["amd", "nvidia"];

/** A row for each thing that is wrong with a report or a device in it, or else one healthy row. */
export function judge(report: Report): Row[] {
  const { environment, cases, summary, error, interrupted } = report;
  const { host, backend, devices } = environment;
  const rows: Omit<Row, "host">[] = [];
  if (error !== undefined) rows.push({ state: "error", detail: error });
  if (interrupted) rows.push({ state: "interrupted", detail: INTERRUPTED });
  // An unfinished run already explains why a device has no result.
  const isFinished = rows.length === 0;
  if (backend === "sim") rows.push({ state: "simulated", detail: NO_HARDWARE });
  const contradiction = findContradiction(report);
  if (contradiction) rows.push({ state: "inconsistent", detail: contradiction });

  const byDevice = Map.groupBy(cases, ({ device }) => device);
  const indices = new Set([...devices.map(({ index }) => index), ...byDevice.keys()]);
  for (const device of indices) {
    const row = judgeDevice(byDevice.get(device) ?? []);
    if (row && (isFinished || row.state !== "untested")) rows.push({ ...row, device });
  }
  if (isFinished && indices.size === 0) rows.push({ state: "untested", detail: "no cases ran" });

  if (rows.length === 0) {
    const passed = `${describeSummary(summary)} on ${plural(indices.size, "device")}`;
    rows.push(
      HARDWARE_BACKENDS.includes(backend)
        ? { state: "healthy", detail: joined([passed, environment.notice], ". ") }
        : { state: "untested", detail: "the report names no known backend" },
    );
  }
  return rows.map((row) => ({ ...row, host, environment }));
}

function findContradiction({ cases, summary }: Report): string | undefined {
  const actual = summarize(cases);
  if (Object.entries(actual).some(([status, count]) => summary[status as Status] !== count)) {
    return `summary: ${describeSummary(summary)}; cases: ${describeSummary(actual)}`;
  }
  const falsePass = cases.find(({ status, mismatches, diagnosis, trials, xcds }) =>
    status === "pass" &&
    (mismatches?.total || diagnosis || trials?.failed || xcds?.some((xcd) => xcd.mismatches))
  );
  return falsePass && `${caseTitle(falsePass)} passed, yet records a failure`;
}

function judgeDevice(cases: readonly CaseReport[]): Omit<Row, "host"> | undefined {
  const summary = summarize(cases);
  const worst = STATE_OF_STATUS.find(([status]) => summary[status] > 0);
  if (!worst) {
    if (summary.pass > 0) return undefined;
    return {
      state: "untested",
      detail: joined([describeSummary(summary), cases[0]?.reason], ": "),
    };
  }
  const wrong = cases.filter(wentWrong);
  const diagnoses = wrong.flatMap(({ diagnosis }) => diagnosis ?? []);
  const example = wrong.find(({ diagnosis }) => diagnosis?.xcds.length) ??
    wrong.find(({ status }) => status === worst[0])!;
  const cause = [...new Set(diagnoses.map(({ kind }) => kind))].join(", ") || caseReason(example);
  return {
    state: worst[1],
    detail: joined([describeSummary(summary), cause], ": "),
    xcds: [...new Set(diagnoses.flatMap(({ xcds }) => xcds))].sort((a, b) => a - b),
    example,
  };
}

/** What is known of a cluster. */
export interface Health {
  /** All rows. A host's are together, and both hosts and rows go from worst to best. */
  rows: Row[];
  /** The state of each host, which is that of its worst row. */
  hosts: Map<string, State>;
}

/** Adds a row for each expected host that has none, and puts the worst first. */
export function rank(judged: readonly Row[], expected: Iterable<string> = []): Health {
  const byHost = Map.groupBy(judged, ({ host }) => host);
  for (const host of expected) {
    if (!byHost.has(host)) byHost.set(host, [{ host, state: "missing", detail: "no report" }]);
  }
  const byState = (a: Row, b: Row): number => STATES.indexOf(a.state) - STATES.indexOf(b.state);
  const byNumberedName = new Intl.Collator("en", { numeric: true }).compare;
  const groups = [...byHost.values()]
    .map((rows) => rows.sort((a, b) => byState(a, b) || (a.device ?? -1) - (b.device ?? -1)))
    .sort(([a], [b]) => byState(a!, b!) || byNumberedName(a!.host, b!.host));
  return {
    rows: groups.flat(),
    hosts: new Map(groups.map(([worst]) => [worst!.host, worst!.state])),
  };
}

/** Whether there are hosts, and all of them are healthy. */
export function isHealthy({ hosts }: Health): boolean {
  return hosts.size > 0 && hosts.values().every((state) => state === "healthy");
}
