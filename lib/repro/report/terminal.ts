/** A run, for a terminal. Each string is made for `console.log`, which ends its last line. */

import { plural } from "../../gpu/format.ts";
import type { Environment, FailureGroup, Report } from "./schema.ts";
import { compare, runLabel } from "./comparison.ts";
import { describePair, pairMatrices, type PairMatrix } from "./matrix.ts";
import { columns, paint, type Span, type Tone, WIDTH } from "./paint.ts";
import {
  describeDevice,
  describeOutcome,
  describeRuntime,
  describeSummary,
  INTERRUPTED,
  NO_HARDWARE,
  noticeOf,
} from "./phrases.ts";
import { joined, wrap } from "./text.ts";
import { caseVerdict, runVerdict } from "./verdict.ts";

export { useColour } from "./paint.ts";
export { type CaseOptions, renderCase } from "./terminal_case.ts";

/** The runtime, the devices and the notice, followed by an empty line. */
export function renderHeader(environment: Environment, colour: boolean): string {
  const rows: Span[][] = [
    [["faint", "backend"], `${describeRuntime(environment)} on ${environment.host}`],
    ...environment.devices.map((device): Span[] => [
      ["faint", `device ${device.index}`],
      describeDevice(device),
    ]),
  ];
  return paint([...columns(rows), ...paragraph("doubt", noticeOf(environment)), []], colour);
}

/** The header, and all else that a bug report should say of the installation. */
export function renderInventory({ environment, error }: Report, colour: boolean): string {
  const { libraries = [], libraryError, variables = {}, deno, backend } = environment;
  const set = Object.entries(variables).map(([name, value]) => `${name}=${value}`);
  const rows: Span[][] = [
    [["faint", "deno"], `${deno}`],
    ...libraries.map(({ name, version, path }): Span[] => [
      ["faint", name],
      joined([version, path], "  "),
    ]),
    ...(set.length > 0 ? set : ["none set"]).map((text, i): Span[] => [
      ["faint", i === 0 ? "variables" : ""],
      text,
    ]),
  ];
  // Where no runtime could be loaded, the run's own error says the same.
  const absent = paragraph("doubt", backend || !error ? libraryError : undefined);
  return renderHeader(environment, colour) + "\n" +
    paint([...columns(rows), ...absent, []], colour);
}

/** An empty line, then pair matrices, failure groups and the summary. */
export function renderFooter(report: Report, colour: boolean): string {
  const showDevice = report.environment.devices.length > 1;
  return paint([
    [],
    ...pairMatrices(report.cases).flatMap(matrixLines),
    ...(report.groups ?? []).flatMap((group) => groupLines(group, showDevice)),
    [[runVerdict(report), describeSummary(report.summary)]],
    ...caveats(report).flatMap((text) => paragraph("doubt", text)),
  ], colour);
}

/** Runs of the same cases side by side, with those that differ first and marked. */
export function renderComparison(reports: readonly Report[], colour: boolean): string {
  const { rows, summary } = compare(reports);
  const legend = reports.flatMap((report, run): Span[][] => [
    [["strong", runLabel(run)], describeRuntime(report.environment)],
    ["", [runVerdict(report), describeSummary(report.summary)]],
    ...caveats(report).flatMap((text) => paragraph("doubt", text)).map((line) => ["", ...line]),
  ]);
  const table = rows.map(({ title, results, differs }): Span[] => [
    ["doubt", differs ? "≠" : ""],
    [differs ? "strong" : "faint", title],
    ...results.map((result): Span => [
      differs ? caseVerdict(result) : "faint",
      result ? describeOutcome(result) : "not run",
    ]),
  ]);
  const heading = ["", "", ...reports.map((_, run): Span => ["strong", runLabel(run)])];
  return paint(
    [[], ...columns(legend), [], ...columns([heading, ...table]), [], [summary]],
    colour,
  );
}

function paragraph(tone: Tone, text: string | undefined): Span[][] {
  return text ? wrap(text, WIDTH).map((line) => [[tone, line]]) : [];
}

function caveats({ interrupted, error, environment }: Report): (string | undefined)[] {
  return [interrupted && INTERRUPTED, error, environment.backend === "sim" ? NO_HARDWARE : ""];
}

function matrixLines({ title, readers, rows }: PairMatrix): Span[][] {
  const heading = ["writer \\ reader", ...readers.map((reader) => `XCD ${reader}`)];
  const table = rows.map(({ writer, cells }): Span[] => [
    `XCD ${writer}`,
    ...cells.map((cell): Span => [caseVerdict(cell), describePair(cell)]),
  ]);
  return [
    [["strong", title], ["faint", "  numbers are wrong bytes"]],
    ...columns([heading, ...table], () => true),
    [],
  ];
}

function groupLines(group: FailureGroup, showDevice: boolean): Span[][] {
  return [
    [["bad", plural(group.count, "failure")], "  ", [
      "strong",
      `${group.scenario}: ${group.title}`,
    ]],
    [
      ["faint", "      smallest "],
      joined([group.smallest, showDevice && `[device ${group.device}]`], " "),
    ],
    [["faint", "      run it   "], group.command],
    [],
  ];
}
