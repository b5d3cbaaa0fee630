/** `--emit-cpp`: choosing a case, having a fresh worker record it, and writing the file. */

import { caseTitle } from "../report/phrases.ts";
import { printable } from "../report/text.ts";
import { writeAtomically } from "../report/write.ts";
import { type RunResult, runWorker } from "./child.ts";
import { type CaseReport, type ExportOutcome, wentWrong } from "../report/schema.ts";
import { deathOf, OUTSIDE_ANY_CASE } from "./outcome.ts";
import type { Piece } from "../cpp/draft.ts";
import { renderProgram } from "../cpp/program.ts";

function say(text: string): void {
  console.error("%s", printable(text));
}

/** Writes the first case that went wrong, or else the first that passed. Says whether it could. */
export async function exportCase(
  path: string,
  runs: readonly RunResult[],
): Promise<ExportOutcome> {
  const refuse = (error: string): ExportOutcome => {
    say(`${path} was not written: ${error}.`);
    return { path, error };
  };
  const candidates = runs.flatMap((run) => run.report.cases.map((original) => ({ run, original })))
    .filter(({ original }) => original.status !== "skip" && original.name !== OUTSIDE_ANY_CASE);
  const chosen = candidates.find(({ original }) => wentWrong(original)) ?? candidates[0];
  if (!chosen) return refuse("no case ran");

  const { run: { launcher, runtime, report: { environment } }, original } = chosen;
  const { scenario, name, device, parameters } = original;
  const title = `"${caseTitle(original)}"`;
  let pieces: Piece[] | undefined;
  let report: CaseReport | undefined;
  let refusal: string | undefined;
  const only = { scenario, name, purpose: "export", parameters } as const;
  const job = { runtime, device, from: 0, only };
  // Whatever the case prints has been shown once already.
  const ending = await runWorker({ ...launcher, label: undefined, print() {} }, job, (message) => {
    if (message.type === "recorded") {
      const piece = message.data as Piece | null;
      if (piece) pieces![piece.at] = piece;
      else pieces = [];
    } else if (message.type === "trial") report = message.report;
    else if (message.type === "usage" || message.type === "unavailable") refusal = message.text;
  });
  if (launcher.signal.aborted) return refuse("the run was interrupted");
  if (refusal) return refuse(`${title} cannot be exported, because ${refusal.replace(/\.$/, "")}`);
  if (!pieces) return refuse(`the process that was to record ${title} ended with ${ending.cause}`);

  const recorded = report ?? deathOf(ending, launcher.timeoutSeconds);
  const { text, notes } = renderProgram({ path, environment, original, recorded, pieces });
  writeAtomically(path, text);
  const why = wentWrong(original)
    ? "the first case that went wrong"
    : `the ${candidates.length > 1 ? "first" : "only"} case that ran; none went wrong`;
  say(`Wrote ${title} to ${path} (${why}).`);
  for (const note of notes) say(`  ${note}`);
  return chosen.run.report.export = { path, scenario, name, device, notes };
}
