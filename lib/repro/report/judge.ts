/** Judges a report: what state each device is in, and what to do about the node. */

import { plural } from "../../gpu/format.ts";
import { busIdOf, eccRose, explain, knownBugOf, Screened } from "./explain.ts";
import {
  caseTitle,
  describeCoverage,
  describeEcc,
  describeSummary,
  describeTrials,
  INTERRUPTED,
  isSimulated,
  NO_HARDWARE,
} from "./phrases.ts";
import {
  type AdviceKind,
  type CaseReport,
  type Report,
  type Status,
  summarize,
  wentWrong,
} from "./schema.ts";
import { joined } from "./text.ts";
import { isLacking } from "./verdict.ts";

/** The kinds of advice, most urgent first. */
export const ADVICE_KINDS: readonly AdviceKind[] = [
  "suspect-hardware",
  "unexplained",
  "runtime-bug",
  "not-tested",
  "healthy",
];

/** What can be said of a host, worst first. */
export const STATES = [
  "failed",
  "crashed",
  "timed out",
  "short",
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
export interface Judgement {
  /** What happened. */
  state: State;
  /** What to do about it. */
  advice: AdviceKind;
  /** Why, in a few words. */
  detail: string;
  /** For a failure, that without the counts of cases. */
  cause?: string;
  /** The device, unless this holds for the whole report. */
  device?: number;
  /** That device's PCI address. */
  busId?: string;
  /** The XCDs that diagnoses name. */
  xcds?: number[];
  /** The ids of the runtime's known bugs that showed. */
  knownBugs?: string[];
  /** The case that best shows what went wrong. */
  example?: CaseReport;
}

/** One judgement for each thing that is wrong with a report or a device, or else a healthy one. */
export function judge(report: Report, screened = new Screened().add(report)): Judgement[] {
  const { environment, cases, error, interrupted } = report;
  const found: Judgement[] = [];
  const notTested = (state: State, detail: string) =>
    found.push({ state, advice: "not-tested", detail });
  if (error !== undefined) notTested("error", error);
  if (interrupted) notTested("interrupted", INTERRUPTED);
  // An unfinished run already explains why a device has no result.
  const isFinished = found.length === 0;
  if (isSimulated(environment)) notTested("simulated", environment.notice ?? NO_HARDWARE);
  const contradiction = findContradiction(report);
  if (contradiction) notTested("inconsistent", contradiction);

  const byDevice = Map.groupBy(cases, ({ device }) => device);
  const indices = new Set([...environment.devices.map(({ index }) => index), ...byDevice.keys()]);
  for (const device of indices) {
    const own = byDevice.get(device) ?? [];
    const judged = judgeFailures(report, own, screened) ?? (isFinished && judgeSkips(own));
    if (judged) found.push({ ...judged, device, busId: busIdOf(report, device) });
  }
  if (isFinished && indices.size === 0) notTested("untested", "no cases ran");
  if (found.length === 0 && environment.backend !== "amd" && environment.backend !== "nvidia") {
    notTested("untested", "the report names no known backend");
  }
  if (found.length > 0) return found;
  return [{ state: "healthy", advice: "healthy", detail: describePass(report, indices.size) }];
}

/** What a run in which nothing went wrong covered, and what it left out. */
function describePass({ cases, summary, environment }: Report, devices: number): string {
  const screens = cases.filter(({ status, coverage }) => status === "pass" && coverage);
  const least = screens.toSorted((a, b) => a.coverage!.memoryBytes - b.coverage!.memoryBytes)[0];
  const isAll = new Set(screens.map(({ device }) => device)).size === devices;
  return joined([
    `${describeSummary(summary)} on ${plural(devices, "device")}`,
    isAll
      ? `screened ${devices > 1 ? "at least " : ""}${describeCoverage(least!.coverage!)}`
      : "memory was not screened",
    ...screens.map(({ ecc, device }) =>
      !!ecc && ecc.after.correctable > ecc.before.correctable &&
      `ECC on device ${device}: ${describeEcc(ecc)}`
    ),
    environment.notice,
  ], "; ");
}

function findContradiction({ cases, summary }: Report): string | undefined {
  const actual = summarize(cases);
  if (Object.entries(actual).some(([status, count]) => summary[status as Status] !== count)) {
    return `summary: ${describeSummary(summary)}; cases: ${describeSummary(actual)}`;
  }
  const falsePass = cases.find((result) => {
    const { status, mismatches, diagnosis, trials, xcds } = result;
    return status === "pass" && (mismatches?.total || diagnosis || trials?.failed ||
      xcds?.some((xcd) => xcd.mismatches) || eccRose(result, "uncorrectable"));
  });
  return falsePass && `${caseTitle(falsePass)} passed, yet records a failure`;
}

function judgeSkips(cases: readonly CaseReport[]): Judgement | undefined {
  const lacking = cases.find(isLacking);
  if (!lacking && cases.some(({ status }) => status === "pass")) return undefined;
  const detail = joined([describeSummary(summarize(cases)), (lacking ?? cases[0])?.reason], ": ");
  return { state: "untested", advice: "not-tested", detail };
}

function judgeFailures(
  report: Report,
  cases: readonly CaseReport[],
  screened: Screened,
): Judgement | undefined {
  const wrong = cases.filter(wentWrong).map((it) => ({ it, ...explain(report, it, screened) }));
  const advice = ADVICE_KINDS.find((kind) => wrong.some(({ advice }) => advice === kind));
  if (!advice) return undefined;
  const summary = summarize(cases);
  const telling = wrong.filter((one) => one.advice === advice);
  const example = (telling.find(({ it }) => it.diagnosis?.xcds.length) ?? telling[0]!).it;
  const causes = [...new Set(telling.map(({ cause }) => cause))];
  const xcds = advice === "suspect-hardware" ? telling.map(({ it }) => it.diagnosis?.xcds) : [];
  const cause = joined([
    ...causes.slice(0, 3),
    causes.length > 3 && `and ${causes.length - 3} more`,
    example.trials && describeTrials(example.trials),
  ], "; ");
  return {
    state: summary.fail ? "failed" : summary.crash ? "crashed" : "timed out",
    advice,
    detail: `${describeSummary(summary)}: ${cause}`,
    cause,
    xcds: [...new Set(xcds.flatMap((ids) => ids ?? []))].sort((a, b) => a - b),
    knownBugs: [...new Set(wrong.flatMap(({ it }) => knownBugOf(report, it) ?? []))],
    example,
  };
}

/** Orders judgements from the most urgent. */
export function byUrgency(a: Judgement, b: Judgement): number {
  return ADVICE_KINDS.indexOf(a.advice) - ADVICE_KINDS.indexOf(b.advice) ||
    STATES.indexOf(a.state) - STATES.indexOf(b.state);
}
