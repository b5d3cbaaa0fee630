/** Putting recorded pieces together as one C++ file. */

import { caseReason, caseTitle, describeDevice, describeRuntime } from "../report/phrases.ts";
import { shellCommand } from "../report/shell.ts";
import { type CaseReport, type Environment, wentWrong } from "../report/schema.ts";
import type { Piece } from "./draft.ts";
import { declarations } from "./headers.ts";
import { helpersFor } from "./helpers.ts";
import { comment, commentLine, fold } from "./text.ts";

/** What a file is made from. */
export interface Recording {
  /** Where it will be written. */
  readonly path: string;
  readonly environment: Environment;
  /** The case as the user's run reported it. */
  readonly original: CaseReport;
  /** How the run that was recorded ended. */
  readonly recorded: Pick<CaseReport, "status" | "reason">;
  readonly pieces: readonly Piece[];
}

const OUTCOMES = {
  pass: "passed",
  fail: "failed",
  skip: "was skipped",
  crash: "crashed",
  timeout: "timed out",
} as const;

function heading({ path, environment, original }: Recording): string[] {
  const [, stem = "repro", extension = "cpp"] = /([^/]+)\.(cpp|cc|cxx)$/.exec(path) ?? [];
  const program = stem.startsWith("-") ? `./${stem}` : stem;
  const files = shellCommand([`${program}.${extension}`, "-o", program]);
  const { host, devices, variables = {} } = environment;
  const device = devices.find(({ index }) => index === original.device);
  const set = Object.entries(variables).map(([name, value]) => `${name}=${value}`);
  return [
    ...comment(`${caseTitle(original)}. Exported by deno-hip. Build it with either of:`),
    commentLine(`  hipcc -O2 ${files} -lhiprtc`),
    commentLine(
      `  g++ -O2 -D__HIP_PLATFORM_AMD__ -I/opt/rocm/include ${files} ` +
        "-L/opt/rocm/lib -lamdhip64 -lhiprtc",
    ),
    ...comment(
      `Ran on ${host}: ${describeRuntime(environment)}, device ${original.device}` +
        `${device ? ` (${describeDevice(device)})` : ""}` +
        `${set.length > 0 ? `, with ${shellCommand(set)}` : ""}. ${environment.notice ?? ""}`,
    ),
    ...comment(`There it ${OUTCOMES[original.status]}. ${caseReason(original) ?? ""}`),
  ];
}

/** The pieces that are not hidden, and those whose variables they need. */
function shown(pieces: readonly Piece[]): Piece[] {
  const used = new Set<string>();
  return pieces.filter(Boolean).reverse().filter(({ hidden, declares = [], uses }) => {
    if (hidden && !declares.some((variable) => used.has(variable))) return false;
    for (const variable of uses) used.add(variable);
    return true;
  }).reverse();
}

/** Why getting to the end of the program would not show that the case passes. */
function doubt({ recorded }: Recording, pieces: readonly Piece[]): string | undefined {
  if (pieces.some(({ stops }) => stops)) return "it is incomplete";
  if (!pieces.some(({ checks }) => checks)) return "it has no check";
  if (recorded.status === "pass" || pieces.some(({ culprit }) => culprit)) return undefined;
  return `the case ${OUTCOMES[recorded.status]} outside the calls and checks that it has`;
}

/** The file's text, and what its reader should be told beside it. */
export function renderProgram(recording: Recording): { text: string; notes: string[] } {
  const { original, recorded } = recording;
  const pieces = shown(recording.pieces);
  const died = recorded.status === "crash" || recorded.status === "timeout";
  if (died && !pieces.some(({ culprit, stops }) => culprit || stops)) {
    const notes = ["The recorded run ended between calls, so this wait is added for queued work."];
    pieces.push({ at: -1, lines: ["ok(hipDeviceSynchronize());"], needs: ["ok"], notes, uses: [] });
  }
  const inconclusive = doubt(recording, pieces);
  const caveats = [
    recorded.status !== original.status &&
    `The run that was recorded, with its checks on the host, ${OUTCOMES[recorded.status]}. ` +
      (recorded.reason ?? ""),
    inconclusive && `The program exits 2 and not 0 if nothing fails, because ${inconclusive}.`,
  ].filter((note) => typeof note === "string").map((note) => note.trimEnd());

  const needs = pieces.flatMap((piece) => piece.needs);
  const { includes, code } = helpersFor([...needs, "failures"]);
  const body = pieces.flatMap(({ notes, lines, culprit }) => [
    ...notes.flatMap(comment),
    ...culprit && wentWrong(recorded)
      ? [`// The recorded run ${OUTCOMES[recorded.status]} here.`]
      : [],
    ...lines,
  ]);
  const [verdict, exitCode] = inconclusive ? ["INCONCLUSIVE", 2] : ["PASSED", 0];
  const tops = pieces.flatMap(({ top = [] }) => top);
  const bottoms = pieces.flatMap(({ bottom = [] }) => bottom);
  const lines = [
    ...heading(recording),
    ...caveats.flatMap(comment),
    ...includes,
    ...declarations([...new Set(pieces.flatMap(({ call }) => call ?? []))]),
    "",
    ...code,
    ...tops.length > 0 ? ["", ...tops] : [],
    "",
    "int main() {",
    ...body.flatMap((line) => fold(line, "  ")),
    `  puts(failures ? "FAILED" : "${verdict}");`,
    `  return failures ? 1 : ${exitCode};`,
    "}",
    ...bottoms.flatMap((line) => ["", ...fold(line, "")]),
  ];
  const notes = new Set([...pieces.flatMap((piece) => piece.notes), ...caveats]);
  return { text: `${lines.join("\n")}\n`, notes: [...notes] };
}
