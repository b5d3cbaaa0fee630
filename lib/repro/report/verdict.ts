/** Decides whether runs may be shown as green. */

import { type Report, type Status, wentWrong } from "./schema.ts";

/** How a result should look: passed, went wrong, or proved nothing. */
export type Verdict = "good" | "bad" | "doubt";

/** The look of one case. A case that was not run proved nothing. */
export function caseVerdict(result: { status: Status } | undefined): Verdict {
  if (result && wentWrong(result)) return "bad";
  return result?.status === "pass" ? "good" : "doubt";
}

/** The look of a run. It is good only if it finished, a case passed and none went wrong. */
export function runVerdict({ cases, interrupted, error }: Report): Verdict {
  if (cases.some(wentWrong)) return "bad";
  const isComplete = !interrupted && error === undefined;
  return isComplete && cases.some(({ status }) => status === "pass") ? "good" : "doubt";
}
