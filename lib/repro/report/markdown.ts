/** Reports as the text of an issue, under the headings of ROCm's issue form. */

import { KNOWN_BUGS, type KnownBug } from "../../../ffi/known_bugs.ts";
import { plural } from "../../gpu/format.ts";
import { adviceOf } from "./advice.ts";
import { curesOf, knownBugOf } from "./explain.ts";
import {
  caseTitle,
  describeDevice,
  describeEnv,
  describeExport,
  describeRate,
  describeRuntime,
  describeSummary,
  describeTrials,
  INTERRUPTED,
  noticeOf,
  tellingFirst,
} from "./phrases.ts";
import { type CaseReport, type Report, wentWrong } from "./schema.ts";
import { shellCommand } from "./shell.ts";
import { renderComparison, renderSwitches } from "./terminal.ts";
import { renderCase } from "./terminal_case.ts";
import { joined, printable, printableLines } from "./text.ts";

// GitHub takes 65,536 characters in an issue, and these keep well within that.
const MAX_CASES = 3;
const MAX_BLOCK_LENGTH = 8000;
const MAX_SOURCE_LENGTH = 16_000;

type Paragraph = string | false | undefined;

/** The issue for the first run that went wrong, with the others beside it. */
export function renderMarkdown(reports: readonly Report[]): string {
  const report = reports.find(({ cases }) => cases.some(wentWrong)) ?? reports[0]!;
  const { os, cpu, devices, backend, runtimeVersion, library, libraries = [] } = report.environment;
  const gpus = Map.groupBy(devices, (it) => describeDevice({ ...it, busId: undefined }));
  const advice = adviceOf(report);
  const sections: Record<string, Paragraph[]> = {
    "Problem Description": problem(report, reports),
    "Operating System": [os && code(os)],
    "CPU": [cpu && code(cpu)],
    "GPU": [...gpus].map(([text, all]) => `${all.length} × ${code(text)}`),
    "ROCm Version": [
      runtimeVersion && joined([
        `${backend === "amd" ? "HIP runtime" : "Not ROCm:"} ${code(runtimeVersion)}`,
        library && `from ${code(library)}`,
      ]),
      ...libraries.map(({ name, version, path }) => code(joined([name, version, path], " "))),
    ],
    "ROCm Component": [backend === "amd" && "HIP"],
    "Steps to Reproduce": steps(report, reports),
    "Additional Information": [
      reports.length > 1 && block(renderComparison(reports, false).trim()),
      !!report.switches?.length && block(renderSwitches(report, false).trim()),
      advice.kind === "suspect-hardware" && block(advice.summary),
      `Found with deno-hip, on Deno ${code(report.environment.deno ?? "of an unknown version")}.`,
    ],
  };
  return Object.entries(sections)
    .map(([title, paragraphs]) => `### ${title}\n\n${joined(paragraphs, "\n\n") || "Not known."}\n`)
    .join("\n");
}

function problem(report: Report, reports: readonly Report[]): Paragraph[] {
  const { environment, summary, error, interrupted } = report;
  const failures = tellingFirst(report);
  const notice = noticeOf(environment);
  const setting = describeEnv(report);
  return [
    `With ${code(describeRuntime({ ...environment, library: undefined }))}` +
    `${setting && ` and ${code(setting)}`}: ${describeSummary(summary)}.` +
    (reports.length > 1 ? ` All ${reports.length} runs are compared at the end.` : ""),
    notice && `**Note:** ${code(notice)}`,
    interrupted && INTERRUPTED,
    error && block(error),
    ...failures.slice(0, MAX_CASES).flatMap((result) => failure(report, result)),
    failures.length > MAX_CASES && `And ${plural(failures.length - MAX_CASES, "more failure")}.`,
  ];
}

function failure(report: Report, result: CaseReport): Paragraph[] {
  const search = report.switches?.find((it) =>
    caseTitle(it) === caseTitle(result) && it.device === result.device
  );
  const rate = joined([
    result.trials && describeTrials(result.trials),
    search && `${describeRate(search.baseline)}, each in a fresh process`,
  ], "; ");
  const id = knownBugOf(report, result);
  const symptom = id && Object.hasOwn(KNOWN_BUGS, id) && KNOWN_BUGS[id as KnownBug].symptom;
  const cures = curesOf(report, result).map(code).join(" or ");
  return [
    block(renderCase(result, { colour: false, showDevice: true })),
    joined([
      `- **Failure rate:** ${rate || "1 of 1 trial failed"}`,
      id && `- **Known bug:** ${joined([code(id), symptom && code(symptom)], ": ")}`,
      search && `- **Goes away with:** ${cures || "none of the runtime's switches, for certain"}`,
    ], "\n"),
  ];
}

function steps(report: Report, reports: readonly Report[]): Paragraph[] {
  const { command, environment: { variables }, env, groups = [] } = report;
  const exports = Object.entries({ ...variables, ...env })
    .map(([name, value]) => `export ${name}=${shellCommand([value])}`);
  const exported = reports.find((it) => it.export)?.export;
  const source = exported?.source ?? "";
  return [
    command && "With deno-hip, which calls HIP directly:",
    command && block([...exports, command].join("\n"), "sh"),
    groups.length > 0 && "The smallest case of each kind:",
    groups.length > 0 && block(groups.map(({ command }) => command).join("\n"), "sh"),
    exported && "In plain C++:",
    exported && block(joined([describeExport(exported), ...exported.notes ?? []], "\n")),
    source.length > 0 && source.length <= MAX_SOURCE_LENGTH
      ? block(source, "cpp", MAX_SOURCE_LENGTH)
      : exported && !exported.error && "The program is too long to quote here.",
  ];
}

/** More backticks than any run of them in the text. */
function ticks(text: string, least: number): string {
  const runs = text.matchAll(/`+/g);
  return "`".repeat(runs.reduce((most, [run]) => Math.max(most, run.length + 1), least));
}

/** Text from a report is always code, where GitHub makes no link, mention or markup of it. */
function code(text: string): string {
  const [line, fence] = [printable(text), ticks(text, 1)];
  return fence.length > 1 ? `${fence} ${line} ${fence}` : `${fence}${line}${fence}`;
}

function block(text: string, language = "text", limit = MAX_BLOCK_LENGTH): string {
  const whole = printableLines(text).join("\n");
  const shown = whole.length > limit
    ? `${whole.slice(0, limit).toWellFormed()}\n[cut short]`
    : whole;
  const fence = ticks(shown, 3);
  return `${fence}${language}\n${shown}\n${fence}`;
}
