/** Making one report of a case's trials, including those that never ended. */

import { plural } from "../../gpu/format.ts";
import {
  type CaseReport,
  type DeviceReport,
  isMissing,
  type Trials,
  wentWrong,
} from "../report/schema.ts";
import type { Ending } from "./child.ts";

/** The name in a report of what happens while no case is running. */
export const OUTSIDE_ANY_CASE = "(outside any case)";

/** Begins the reason of a case that was skipped for lack of memory. */
export const NO_MEMORY = "Too little memory is free";

/** How a trial ended, and why. */
export type Outcome = Pick<CaseReport, "status" | "reason" | "log" | "skipped">;

/** A skip for lack of something that should be there. */
export const MISSING = { status: "skip", skipped: "missing" } as const;

/** How much a trial tells. A die tells more than a suspect, and that more than wrong bytes. */
export function weightOf(
  report: Pick<CaseReport, "status" | "skipped" | "diagnosis" | "mismatches">,
): number {
  if (!wentWrong(report)) return isMissing(report) ? 2 : report.status === "pass" ? 1 : 0;
  const { diagnosis, mismatches } = report;
  return diagnosis?.xcds.length
    ? 6
    : diagnosis?.suspect
    ? 5
    : diagnosis || mismatches?.total
    ? 4
    : 3;
}

/** The result of the case that a worker died in. */
export function deathOf(
  { timedOut, cause, log }: Ending,
  timeoutSeconds: number,
): Outcome {
  return {
    status: timedOut ? "timeout" : "crash",
    reason: timedOut
      ? `It was still running after ${timeoutSeconds} s.`
      : `The process ended with ${cause}.`,
    ...log && { log },
  };
}

/** A trial that was cut short. A failure that it had already found stays its result. */
export function cutShort(
  soFar: CaseReport,
  ending: Outcome,
): CaseReport {
  if (!wentWrong(soFar)) return { ...soFar, skipped: undefined, ...ending };
  const notes = [...soFar.notes ?? [], `After the failure: ${ending.reason}`];
  return { ...soFar, notes, log: ending.log };
}

/** A case for each way in which a node has less than `--expect-devices` or `--expect-xcds`. */
export function shortfalls(
  options: { "expect-devices"?: number; "expect-xcds"?: number },
  scenario: string,
  deviceCount: number | undefined,
  devices: readonly DeviceReport[],
): CaseReport[] {
  const compare = (of: "devices" | "xcds", device: number, found?: number): CaseReport[] => {
    const expected = options[`expect-${of}`];
    if (expected === undefined || found !== undefined && found >= expected) return [];
    const noun = of === "xcds" ? "XCD" : "device";
    const id = { scenario, name: `has ${plural(expected, noun)}`, device };
    if (found === undefined) return [{ ...id, ...MISSING, reason: `No ${noun} could be counted.` }];
    const reason = `Found ${plural(found, noun)}, where --expect-${of} is ${expected}.`;
    return [{ ...id, status: "fail", reason, shortfall: { of, expected, found } }];
  };
  return [
    ...deviceCount === undefined ? [] : compare("devices", devices[0]?.index ?? 0, deviceCount),
    ...devices.flatMap(({ index, xcdCount }) => compare("xcds", index, xcdCount)),
  ];
}

/** The trials of one case on one device. */
export class CaseTrials {
  readonly #trials: Trials = { total: 0, failed: 0, first: 0, firstFailed: 0 };
  readonly #blamed = new Set<number>();
  #kept: CaseReport | undefined;
  #seconds = 0;

  add(trial: CaseReport, first: boolean): void {
    const bad = wentWrong(trial);
    if (trial.status !== "skip") {
      this.#trials.total++;
      this.#trials.failed += +bad;
      this.#trials.first += +first;
      this.#trials.firstFailed += +(first && bad);
    }
    if (!this.#kept || weightOf(trial) > weightOf(this.#kept)) this.#kept = trial;
    for (const xcd of trial.diagnosis?.xcds ?? []) this.#blamed.add(xcd);
    this.#seconds += trial.seconds ?? 0;
  }

  /** The first of the most telling trials, with the counts if there could be several. */
  report(repeated: boolean): CaseReport {
    const report = { ...this.#kept!, seconds: this.#seconds };
    if (repeated && this.#trials.total > 0) report.trials = this.#trials;
    const others = [...this.#blamed].filter((xcd) => !report.diagnosis!.xcds.includes(xcd));
    if (others.length > 0) {
      report.notes = [...report.notes ?? [], `Other trials named XCD ${others.sort().join(", ")}.`];
    }
    return report;
  }
}

/** Whether a report is of one of the script's own cases, and not one that the runner added. */
export function isPlanned({ checks }: CaseReport): boolean {
  return checks !== undefined;
}
