/** A run, for a terminal. Each string is made for `console.log`, which ends its last line. */

import { plural } from "../../gpu/format.ts";
import type { Environment, FailureGroup, Report } from "./schema.ts";
import { ADVICE, adviceOf } from "./advice.ts";
import { compare, runLabel } from "./comparison.ts";
import { describePair, pairMatrices, type PairMatrix } from "./matrix.ts";
import { columns, paint, type Styled, type Tone, WIDTH } from "./paint.ts";
import {
  caseTitle,
  describeCures,
  describeDevice,
  describeEnv,
  describeExport,
  describeOutcome,
  describeRate,
  describeRuntime,
  describeSummary,
  INTERRUPTED,
  NO_HARDWARE,
  noticeOf,
} from "./phrases.ts";
import { joined, wrap } from "./text.ts";
import { caseVerdict, runVerdict, SWITCH_VERDICTS } from "./verdict.ts";

export { useColour } from "./paint.ts";
export { type CaseOptions, renderCase } from "./terminal_case.ts";

/** The runtime, the devices and the notice, followed by an empty line. */
export function renderHeader(environment: Environment, colour: boolean): string {
  const rows: Styled[][] = [
    [["faint", "backend"], `${describeRuntime(environment)} on ${environment.host}`],
    ...environment.devices.map((device): Styled[] => [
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
  const rows: Styled[][] = [
    [["faint", "deno"], `${deno}`],
    ...libraries.map(({ name, version, path }): Styled[] => [
      ["faint", name],
      joined([version, path], "  "),
    ]),
    ...(set.length > 0 ? set : ["none set"]).map((text, i): Styled[] => [
      ["faint", i === 0 ? "variables" : ""],
      text,
    ]),
  ];
  // Where no runtime could be loaded, the run's own error says the same.
  const absent = paragraph("doubt", backend || !error ? libraryError : undefined);
  return renderHeader(environment, colour) + "\n" +
    paint([...columns(rows), ...absent, []], colour);
}

/** An empty line, then pair matrices, failure groups, the advice and the summary. */
export function renderFooter(report: Report, colour: boolean): string {
  const showDevice = report.environment.devices.length > 1;
  const advice = adviceOf(report);
  // The caveats under the summary already say why such a run tested nothing.
  const isSaid = advice.kind === "not-tested" && caveats(report).some(Boolean);
  return paint([
    [],
    ...pairMatrices(report.cases).flatMap(matrixLines),
    ...(report.groups ?? []).flatMap((group) => groupLines(group, showDevice)),
    ...paragraph(ADVICE[advice.kind].verdict, isSaid ? undefined : advice.summary),
    [[runVerdict(report), describeSummary(report.summary)]],
    ...caveats(report).flatMap((text) => paragraph("doubt", text)),
  ], colour);
}

/** What `--try-switches` and `--emit-cpp` found, after an empty line. Empty if neither ran. */
export function renderFollowUp(report: Report, colour: boolean): string {
  const exported = report.export &&
    [describeExport(report.export), ...report.export.notes ?? []].flatMap((text, line) =>
      paragraph(line === 0 ? "strong" : "plain", text)
    );
  return joined(
    [renderSwitches(report, colour), exported && paint([[], ...exported], colour)],
    "\n",
  );
}

/** How each failure fared under the runtime's switches, after an empty line. */
export function renderSwitches({ switches = [] }: Report, colour: boolean): string {
  const lines = switches.flatMap((search): Styled[][] => {
    const rows = search.tried.map((it): Styled[] => [
      [SWITCH_VERDICTS[it.outcome], it.outcome],
      [it.outcome === "cures" ? "strong" : "plain", it.setting],
      describeRate(it),
      ["faint", it.effect],
    ]);
    return [
      [],
      [["strong", `Switches for ${caseTitle(search)} [device ${search.device}]`]],
      ...columns([["", "no switch", describeRate(search.baseline)], ...rows])
        .map((row) => ["  ", ...row]),
      ...paragraph("strong", describeCures(search)),
    ];
  });
  return paint(lines, colour);
}

/** Runs of the same cases side by side, with those that differ first and marked. */
export function renderComparison(reports: readonly Report[], colour: boolean): string {
  const { rows, summary } = compare(reports);
  const legend = reports.flatMap((report, run): Styled[][] => [
    [
      ["strong", runLabel(run)],
      joined([describeRuntime(report.environment), describeEnv(report)], "  "),
    ],
    ["", [runVerdict(report), describeSummary(report.summary)]],
    ...caveats(report).flatMap((text) => paragraph("doubt", text)).map((line) => ["", ...line]),
  ]);
  const table = rows.map(({ title, results, differs }): Styled[] => [
    ["doubt", differs ? "≠" : ""],
    [differs ? "strong" : "faint", title],
    ...results.map((result): Styled => [
      differs ? caseVerdict(result) : "faint",
      result ? describeOutcome(result) : "not run",
    ]),
  ]);
  const heading = ["", "", ...reports.map((_, run): Styled => ["strong", runLabel(run)])];
  return paint(
    [[], ...columns(legend), [], ...columns([heading, ...table]), [], [summary]],
    colour,
  );
}

function paragraph(tone: Tone, text: string | undefined): Styled[][] {
  return text ? wrap(text, WIDTH).map((line) => [[tone, line]]) : [];
}

function caveats({ interrupted, error, environment }: Report): (string | undefined)[] {
  return [interrupted && INTERRUPTED, error, environment.backend === "sim" ? NO_HARDWARE : ""];
}

function matrixLines({ title, readers, rows }: PairMatrix): Styled[][] {
  const heading = ["writer \\ reader", ...readers.map((reader) => `XCD ${reader}`)];
  const table = rows.map(({ writer, cells }): Styled[] => [
    `XCD ${writer}`,
    ...cells.map((cell): Styled => [caseVerdict(cell), describePair(cell)]),
  ]);
  return [
    [["strong", title], ["faint", "  numbers are wrong bytes"]],
    ...columns([heading, ...table], () => true),
    [],
  ];
}

function groupLines(group: FailureGroup, showDevice: boolean): Styled[][] {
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
