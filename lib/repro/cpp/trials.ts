/** How often a program has to try, to fail where the run failed only some of the time. */

import { type CaseReport, type Rate, wentWrong } from "../report/schema.ts";

/** The chance that a program passes all its trials, though the fault is there. */
const MISS = 0.001;
/** Standard deviations, for 95% confidence. */
const Z = 1.96;
const MOST_TRIALS = 100_000;

/** What the program does about a failure that may come and go. */
export interface Repetition extends Rate {
  /** How many trials it makes, unless one fails. */
  readonly trials: number;
  /** Whether only the first trial in a process has been seen to fail. */
  readonly needsFreshProcess: boolean;
}

/** The least rate that the evidence allows, by Wilson's interval. */
function lowestRate({ failed, total }: Rate): number {
  const spread = Z * Math.sqrt(failed * (total - failed) / total + Z * Z / 4);
  return (failed + Z * Z / 2 - spread) / (total + Z * Z);
}

/** Gives nothing if neither the run nor its recording went wrong. */
export function repetitionFor(
  original: CaseReport,
  recorded: Pick<CaseReport, "status">,
): Repetition | undefined {
  const [once, again] = [original, recorded].map((one) => Number(wentWrong(one)));
  const run = original.trials ?? { total: 1, failed: once, first: 1, firstFailed: once };
  if (run.failed + again === 0) return undefined;
  const all = { failed: run.failed + again, total: run.total + 1 };
  const needsFreshProcess = run.failed === run.firstFailed && all.failed < all.total;
  const rate = needsFreshProcess ? { failed: all.failed, total: run.first + 1 } : all;
  const trials = Math.ceil(Math.log(MISS) / Math.log1p(-lowestRate(rate)));
  const { failed, total } = run;
  return { failed, total, trials: Math.min(trials, MOST_TRIALS), needsFreshProcess };
}
