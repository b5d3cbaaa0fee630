/** Lines up the cases of several runs. */

import { formatCount, plural } from "../../gpu/format.ts";
import { type CaseReport, type Report, wentWrong } from "./schema.ts";
import { caseTitle, describeFault } from "./phrases.ts";
import { joined } from "./text.ts";

const MAX_DIFFERING = 100;
const MAX_AGREEING = 20;

/** One case in every run. */
export interface ComparedCase {
  /** Its name, with its device if the runs used several. */
  title: string;
  /** Its result in each run that has it. */
  results: (CaseReport | undefined)[];
  /** Whether the runs disagree on its status or its diagnosis. */
  differs: boolean;
}

/** Several runs side by side. */
export interface Comparison {
  /** A bounded number of cases: those that differ, then those that went wrong, then the rest. */
  rows: ComparedCase[];
  /** How many cases differ, agree, and are left out of `rows`. */
  summary: string;
}

/** The short name of the run at `index`: A, B and so on. */
export function runLabel(index: number): string {
  return index < 26 ? String.fromCharCode(65 + index) : String(index + 1);
}

/** Matches cases by scenario, name and device. */
export function compare(reports: readonly Report[]): Comparison {
  const devices = new Set(reports.flatMap(({ cases }) => cases.map(({ device }) => device)));
  const byKey = new Map<string, ComparedCase>();
  reports.forEach(({ cases }, run) => {
    for (const result of cases) {
      const key = JSON.stringify([result.scenario, result.name, result.device]);
      if (!byKey.has(key)) {
        const title = caseTitle(result) + (devices.size > 1 ? ` [device ${result.device}]` : "");
        byKey.set(key, { title, results: reports.map(() => undefined), differs: false });
      }
      byKey.get(key)!.results[run] = result;
    }
  });
  for (const row of byKey.values()) {
    const outcomes = row.results.map((result) => result && result.status + describeFault(result));
    row.differs = new Set(outcomes).size > 1;
  }
  const { differing = [], wrong = [], fine = [] } = Object.groupBy(
    byKey.values(),
    ({ differs, results }) => differs ? "differing" : wentWrong(results[0]!) ? "wrong" : "fine",
  );
  const agreeing = [...wrong, ...fine];
  const rows = [...differing.slice(0, MAX_DIFFERING), ...agreeing.slice(0, MAX_AGREEING)];
  const summary = joined([
    `${plural(byKey.size, "case")}: ${formatCount(differing.length)} different`,
    `${formatCount(agreeing.length)} the same`,
    byKey.size > rows.length && `${formatCount(byKey.size - rows.length)} not listed`,
  ]);
  return { rows, summary };
}
