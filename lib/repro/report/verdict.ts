/** Decides whether runs may be shown as green. */

import { type CaseReport, type Report, type Status, wentWrong } from "./schema.ts";

/** How a result should look: passed, went wrong, or proved nothing. */
export type Verdict = "good" | "bad" | "doubt";

/** The look of one case. A case that was not run proved nothing. */
export function caseVerdict(result: { status: Status } | undefined): Verdict {
  if (result && wentWrong(result)) return "bad";
  return result?.status === "pass" ? "good" : "doubt";
}

/** Whether a case was skipped for lack of something. A skip that does not say may have been. */
export function isLacking({ status, skipped }: CaseReport): boolean {
  return status === "skip" && skipped !== "not-applicable";
}

/** The look of a run. It is good only if it ran in full, a case passed and none went wrong. */
export function runVerdict({ cases, interrupted, error }: Report): Verdict {
  if (cases.some(wentWrong)) return "bad";
  const isComplete = !interrupted && error === undefined && !cases.some(isLacking);
  return isComplete && cases.some(({ status }) => status === "pass") ? "good" : "doubt";
}

/** The look of each outcome of a runtime switch. */
export const SWITCH_VERDICTS = { cures: "good", fails: "bad", unsure: "doubt" } as const;
