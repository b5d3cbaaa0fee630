/** Running one case once, and turning whatever happens into its report. */

import type { CaseReport } from "../report/schema.ts";
import { type Attempt, attempt, type Setting, unexpectedOf } from "./attempt.ts";
import type { Planned } from "./command.ts";

/** How a trial ended. */
export interface Trial extends Pick<Attempt, "abandoned"> {
  readonly report: CaseReport;
  /** What the case threw that was neither a failed check nor a skip. */
  readonly unexpected?: unknown;
}

/** Runs a case once. */
export async function runTrial(planned: Planned, setting: Setting): Promise<Trial> {
  const { tally, thrown, abandoned } = await attempt(
    planned,
    setting,
    (context, tally) =>
      planned.run({
        ...context,
        async threads(count, data) {
          tally.awaited++;
          try {
            const { runThreads } = await import("./threads.ts");
            return await runThreads(planned, setting, tally, count, data);
          } finally {
            tally.awaited--;
          }
        },
      }),
  );
  const report = tally.report(thrown);
  if (report.status === "pass" && report.checks === 0) {
    report.status = "fail";
    report.reason = "The case checked nothing. Use expect(), expectStatus() or expectEqual().";
  }
  return { report, unexpected: unexpectedOf(thrown), abandoned };
}
