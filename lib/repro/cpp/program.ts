/** Putting a recording together as one C++ file. */

import { caseReason, caseTitle, describeDevice, describeRuntime } from "../report/phrases.ts";
import { type CaseReport, type Report, wentWrong } from "../report/schema.ts";
import { shellCommand } from "../report/shell.ts";
import { formatCount } from "../../gpu/format.ts";
import { type Recorded, writeBody } from "./body.ts";
import { declarations } from "./headers.ts";
import { helpersFor } from "./helpers.ts";
import { braces } from "./loops.ts";
import type { Gap, Statement } from "./statement.ts";
import { breakLine, comment, commentLine, namesIn, quote } from "./text.ts";
import { type Repetition, repetitionFor } from "./trials.ts";

/** What a file is made from. */
export interface Export extends Pick<Report, "environment" | "env"> {
  /** Where it will be written. */
  readonly path: string;
  /** The case as the user's run reported it. */
  readonly original: CaseReport;
  /** How the run that was recorded ended. */
  readonly recorded: Pick<CaseReport, "status" | "reason">;
  readonly statements: Recorded;
  /** How it went when it was built and run, if it did not simply fail as the case did. */
  readonly tried?: "passed" | "failed scrambled";
}

/** The variables that have glibc overwrite memory when it is freed. */
export const SCRAMBLING = { MALLOC_PERTURB_: "165", GLIBC_TUNABLES: "glibc.malloc.tcache_count=0" };

/** A C++ file. */
export interface Program {
  readonly text: string;
  /** What its reader should be told beside it. */
  readonly notes: string[];
  /** How many trials it makes, unless one fails. */
  readonly trials: number;
}

const OUTCOMES = {
  pass: "passed",
  fail: "failed",
  skip: "was skipped",
  crash: "crashed",
  timeout: "timed out",
} as const;

function setenv([name, value]: [string, string]): string {
  return `setenv(${quote(name)}, ${quote(value)}, 0);`;
}

const SCRAMBLE = [
  ...Object.entries(SCRAMBLING).map(setenv),
  'execl("/proc/self/exe", "repro", nullptr);',
];

function heading({ path, environment, original }: Export, flags: string, rate: string): string[] {
  const [, stem = "repro", extension = "cpp"] = /([^/]+)\.(cpp|cc|cxx)$/.exec(path) ?? [];
  const program = stem.startsWith("-") ? `./${stem}` : stem;
  const files = shellCommand([`${program}.${extension}`, "-o", program]) + flags;
  const { host, devices, variables = {} } = environment;
  const device = devices.find(({ index }) => index === original.device);
  const set = Object.entries(variables).filter(([name]) => !/^DENO_HIP_(?!SIM_)/.test(name))
    .map(([name, value]) => `${name}=${value}`);
  return [
    ...comment(`${caseTitle(original)}. Exported by deno-hip. Build it with either of:`),
    commentLine(`  hipcc -O2 ${files} -lhiprtc`),
    commentLine(
      `  g++ -O2 -D__HIP_PLATFORM_AMD__ -I/opt/rocm/include ${files} ` +
        "-L/opt/rocm/lib -lamdhip64 -lhiprtc",
    ),
    ...comment(
      [
        `Ran on ${host}: ${describeRuntime(environment)}, device ${original.device}` +
        `${device ? ` (${describeDevice(device)})` : ""}` +
        `${set.length > 0 ? `, with ${shellCommand(set)}` : ""}.`,
        environment.notice,
        `There it ${OUTCOMES[original.status]}${rate}.`,
        caseReason(original),
      ].filter(Boolean).join(" "),
    ),
  ];
}

/** Why getting to the end of the program would not show that the case passes. */
function doubt(source: Export, all: readonly Statement[]): string | undefined {
  const { original, recorded, tried } = source;
  if (tried === "passed") {
    return "it passed when it was built and run where the case did not. The failure may depend " +
      "on timing, or on something else in the script's process";
  }
  if (all.some(({ gaps }) => gaps.length > 0)) return "it is incomplete";
  if (!all.some(({ checks }) => checks)) return "it has no check";
  if (all.some(({ culprit }) => culprit)) return undefined;
  if (recorded.status !== "pass") {
    return `the case ${OUTCOMES[recorded.status]} outside the calls and checks that it has`;
  }
  if (original.status !== "fail") return undefined;
  if (original.log) return "the case failed in JavaScript";
  const moved = all.some(({ movedToHost }) => movedToHost);
  return moved
    ? "the case checked its memory with a kernel, and this does so by copies"
    : undefined;
}

/** Goes round the statements until a trial fails. */
function repeated(lines: string[], { trials }: Repetition, inProcesses: boolean): string[] {
  if (inProcesses) return [`in_fresh_processes(${trials});`, ...lines];
  const isSelection = (line: string): boolean => line.trimStart().startsWith("ok(hipSetDevice(");
  if (lines.some(isSelection) && !isSelection(lines[0])) lines = ["ok(hipSetDevice(0));", ...lines];
  const head = `for (int trial = 0; trial < ${trials} && !failures; trial++)`;
  return `${head} ${braces(lines.join("\n"))}`.split("\n");
}

/** Writes the file. */
export function renderProgram(source: Export): Program {
  const { original, recorded, env = {} } = source;
  const statements = new Map(source.statements);
  const all = [...statements.values()].flat();
  const died = recorded.status === "crash" || recorded.status === "timeout";
  if (died && !all.some(({ stops }) => stops)) {
    // Within a call, it may have been capturing, when no wait is allowed.
    const isInCall = all.some(({ culprit }) => culprit);
    const wait = {
      ...{ at: -1, declares: [], constants: [], gaps: [] },
      lines: [isInCall ? "(void)hipDeviceSynchronize();" : "ok(hipDeviceSynchronize());"],
      note: isInCall ? undefined : "The recorded run ended between calls, so this wait is added.",
    };
    statements.set("", [...statements.get("") ?? [], wait]);
    all.push(wait);
  }
  const gaps: Gap[] = all.flatMap((one) => one.gaps);
  const lacksWork = gaps.some(({ lacks }) => lacks === "work");
  const inconclusive = doubt(source, all);
  const repetition = repetitionFor(original, recorded);
  const rate = repetition && repetition.total > 1
    ? ` in ${formatCount(repetition.failed)} of ${formatCount(repetition.total)} trials`
    : "";
  const caveats = [
    recorded.status !== original.status &&
    `The run that was recorded, alone in a fresh process, ${OUTCOMES[recorded.status]}. ` +
      (recorded.reason ?? "The failure may need luck, or the cases that ran before it."),
    source.tried === "failed scrambled" &&
    "It failed only when freed host memory was overwritten, so it starts again with that turned " +
      "on. This suggests that the runtime reads memory which is freed or uninitialised.",
    lacksWork
      ? "The program exits 2 whatever it finds, because it lacks some of the case's work."
      : inconclusive && `The program exits 2 and not 0 if nothing fails, because ${inconclusive}.`,
  ].filter((note) => typeof note === "string");

  const blame = wentWrong(recorded) ? `The recorded run ${OUTCOMES[recorded.status]} here.` : "";
  const body = writeBody(statements, blame);
  // A program that is cut short frees nothing, so it cannot go round in one process.
  const inProcesses = died || all.some(({ stops }) => stops) || repetition?.needsFreshProcess;
  const [verdict, code] = inconclusive ? ["INCONCLUSIVE", 2] : ["PASSED", 0];
  const main = [
    ...body.declarations,
    ...Object.entries(env).filter(([, value]) => value !== "").map(setenv),
    ...source.tried === "failed scrambled"
      ? `if (!getenv("MALLOC_PERTURB_")) ${braces(SCRAMBLE.join("\n"))}`.split("\n")
      : [],
    ...repetition ? repeated(body.lines, repetition, inProcesses === true) : body.lines,
    lacksWork
      ? 'return puts("INCONCLUSIVE"), 2;'
      : `return puts(failures ? "FAILED" : "${verdict}"), failures ? 1 : ${code};`,
  ];
  const used = new Set(main.flatMap(namesIn));
  const helpers = helpersFor(used, lacksWork ? 2 : 1);
  const lines = [
    ...heading(source, used.has("run_threads") ? " -pthread" : "", rate),
    ...caveats.flatMap(comment),
    ...helpers.includes,
    // A loop's counter stands where numbers of any type did.
    ...main.some((line) => line.includes("for (long "))
      ? ['#pragma GCC diagnostic ignored "-Wnarrowing"']
      : [],
    ...declarations(used),
    "",
    ...helpers.code,
    ...body.before,
    "",
    "int main() {",
    ...main.flatMap((line) => breakLine(line.trimStart(), `  ${/^ */.exec(line)![0]}`)),
    "}",
    ...body.after,
  ];
  const notes = [
    ...gaps.map(({ text }) => text),
    ...all.flatMap(({ note }) => note ?? []),
    ...caveats,
    ...rate && repetition!.failed < repetition!.total
      ? [`The case went wrong${rate}, so the program tries up to ${repetition!.trials} times.`]
      : [],
  ];
  const trials = repetition?.trials ?? 1;
  return { text: `${lines.join("\n")}\n`, notes: [...new Set(notes)], trials };
}
