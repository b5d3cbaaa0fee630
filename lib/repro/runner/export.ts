/** `--emit-cpp`: choosing a case, having a fresh worker record it, and writing and trying the file. */

import type { ThreadKey } from "../cpp/body.ts";
import { type Export, type Program, renderProgram } from "../cpp/program.ts";
import { collect } from "../cpp/recording.ts";
import type { Statement } from "../cpp/statement.ts";
import { caseTitle } from "../report/phrases.ts";
import { type CaseReport, type ExportOutcome, wentWrong } from "../report/schema.ts";
import { printable } from "../report/text.ts";
import { writeAtomically } from "../report/write.ts";
import { type RunResult, runWorker } from "./child.ts";
import { deathOf, isPlanned } from "./outcome.ts";
import { reproduce } from "./reproduce.ts";

/** A program of up to so many lines goes into the report. */
const LINES_QUOTED = 200;
/** Past this, no one would read it, and a compiler would take minutes. */
const MOST_LINES = 50_000;

/** Nothing can be written, for the reason in the message. */
class Refusal extends Error {}

/** Runs a case once more, in a fresh process, and gives what it did. */
async function recordCase(
  { launcher, runtime }: RunResult,
  original: CaseReport,
): Promise<{ statements: Map<ThreadKey, Statement[]>; recorded: ReturnType<typeof deathOf> }> {
  const { scenario, name, device, parameters } = original;
  const title = `"${caseTitle(original)}"`;
  const statements = new Map<ThreadKey, Statement[]>();
  let report: CaseReport | undefined;
  let refusal: string | undefined;
  const only = { scenario, name, purpose: "export", parameters } as const;
  // Whatever the case prints has been shown once already.
  const quiet = { ...launcher, label: undefined, print() {} };
  const ending = await runWorker(quiet, { runtime, device, from: 0, only }, (message) => {
    if (message.type === "recorded") collect(statements, message.data);
    else if (message.type === "trial") report = message.report;
    else if (message.type === "usage" || message.type === "unavailable") refusal = message.text;
  });
  if (launcher.signal.aborted) throw new Refusal("the run was interrupted");
  if (refusal) {
    throw new Refusal(`${title} cannot be exported, because ${refusal.replace(/\.$/, "")}`);
  }
  if (statements.size === 0) {
    throw new Refusal(`the process that was to record ${title} ended with ${ending.cause}`);
  }
  return { statements, recorded: report ?? deathOf(ending, launcher.timeoutSeconds) };
}

async function writeCase(
  path: string,
  run: RunResult,
  original: CaseReport,
  announcement: string,
  say: (text: string) => void,
): Promise<ExportOutcome> {
  const { environment, env } = run.report;
  const source = { ...await recordCase(run, original), path, environment, env, original };
  const write = (tried?: Export["tried"]): Program & { lines: number } => {
    const program = renderProgram({ ...source, tried });
    const lines = program.text.split("\n").length;
    if (lines > MOST_LINES) {
      throw new Refusal(`it would have more than ${MOST_LINES} lines, since few calls make a loop`);
    }
    try {
      writeAtomically(path, program.text);
    } catch (error) {
      throw new Refusal((error as Error).message);
    }
    return { ...program, lines };
  };
  const sayNotes = (notes: readonly string[]): void => notes.forEach((note) => say(`  ${note}`));

  const first = write();
  say(announcement);
  sayNotes(first.notes);
  const { note, tried, ...outcome } = await reproduce(first, run, original);
  const { text, lines, notes } = tried ? write(tried) : first;
  sayNotes([note, ...notes.filter((one) => !first.notes.includes(one))]);
  const { scenario, name, device } = original;
  const quoted = lines <= LINES_QUOTED ? text : undefined;
  return { path, scenario, name, device, source: quoted, notes: [...notes, note], ...outcome };
}

/** Writes the first case that went wrong, or else the first that passed, and tells its report. */
export async function exportCase(path: string, runs: readonly RunResult[]): Promise<ExportOutcome> {
  const candidates = runs.flatMap((run) => run.report.cases.map((original) => ({ run, original })))
    .filter(({ original }) => original.status !== "skip" && isPlanned(original));
  const chosen = candidates.find(({ original }) => wentWrong(original)) ?? candidates.at(0);
  const { launcher, report } = chosen?.run ?? runs[0];
  const say = (text: string): void => launcher.printError(printable(text));
  try {
    if (!chosen) throw new Refusal("no case ran");
    const { run, original } = chosen;
    const why = wentWrong(original)
      ? "the first case that went wrong"
      : `the ${candidates.length > 1 ? "first" : "only"} case that ran; none went wrong`;
    const announcement = `Wrote "${caseTitle(original)}" to ${path} (${why}).`;
    return report.export = await writeCase(path, run, original, announcement, say);
  } catch (error) {
    if (!(error instanceof Refusal)) throw error;
    say(`${path} was not written: ${error.message}.`);
    return report.export = { path, error: error.message };
  }
}
