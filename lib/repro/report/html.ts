/** Reports as one HTML page that needs no script and no other file. */

import type { Suspect } from "../../check/findings.ts";
import { plural } from "../../gpu/format.ts";
import {
  type CaseReport,
  type FailureGroup,
  type Report,
  summarize,
  type SwitchSearch,
} from "./schema.ts";
import { ADVICE, adviceOf } from "./advice.ts";
import { compare, runLabel } from "./comparison.ts";
import { caseCard } from "./html_case.ts";
import { badge, cells, facts, leftOut, page, table } from "./html_page.ts";
import { type Fragment, type Markup, markup } from "./markup.ts";
import { describePair, pairMatrices, type PairMatrix } from "./matrix.ts";
import {
  caseReason,
  caseTitle,
  describeCures,
  describeDevice,
  describeEnv,
  describeExport,
  describeFault,
  describeOutcome,
  describeRate,
  describeRuntime,
  describeSummary,
  describeTrials,
  INTERRUPTED,
  isSimulated,
  noticeOf,
  tellingFirst,
} from "./phrases.ts";
import { joined, listed, printableLines } from "./text.ts";
import { caseVerdict, runVerdict, SWITCH_VERDICTS, type Verdict } from "./verdict.ts";

const MAX_FAILURE_CARDS = 20;
const MAX_PASS_CARDS = 8;
const MAX_ROWS = 300;
const PARTS: Partial<Record<Suspect, string>> = { memory: "memory", "copy-path": "copy path" };
const HEADLINES: Record<Verdict, string> = { good: "Passed", bad: "Failed", doubt: "Incomplete" };

/** A page with the verdict, then failures, then the rest. Its size is bounded for each report. */
export function renderHtml(reports: readonly Report[]): string {
  const verdicts = reports.map(runVerdict);
  const verdict = (["bad", "doubt"] as const).find((worst) => verdicts.includes(worst)) ??
    verdicts[0] ?? "doubt";
  const cases = reports.flatMap(({ cases }) => cases);
  const headline = HEADLINES[verdict] + describeSimulation(reports) + describeFaults(cases);
  const labels = reports.map((_, run) => reports.length > 1 ? `${runLabel(run)}: ` : "");
  const remarks = [
    markup`<p><b>${describeSummary(summarize(cases))}</b></p>`,
    reports.map((report, run) => runRemarks(report, labels[run]!)),
  ];
  return page(verdict, headline, remarks, [
    reports.length > 1 && comparisonSection(reports),
    reports.map((report, run) => failureSections(report, labels[run]!)),
    reports.map((report, run) => followUpSections(report, labels[run]!)),
    reports.map((report, run) => otherSections(report, labels[run]!)),
  ]);
}

function describeSimulation(reports: readonly Report[]): string {
  const simulated = reports.map(({ environment }) => environment).find(isSimulated);
  if (!simulated) return "";
  return simulated.backend === "sim" ? " on the simulator" : " on a software GPU";
}

/** The fault, if there is just one. An XCD or an address means nothing without its device. */
function describeFaults(cases: readonly CaseReport[]): string {
  const faults = new Set(cases.flatMap(({ diagnosis, device }) => {
    if (!diagnosis) return [];
    const { kind, suspect, xcds } = diagnosis;
    const part = xcds.length > 0 ? `XCD ${listed(xcds)}` : suspect && PARTS[suspect];
    return part ? `${part} of device ${device}, ${kind}` : `${kind} on device ${device}`;
  }));
  return faults.size === 1 ? `: ${[...faults][0]}` : "";
}

function runRemarks(report: Report, label: string): Fragment {
  const { environment, interrupted, error } = report;
  const caveats = [error, interrupted && INTERRUPTED, noticeOf(environment)];
  const runtime = joined([
    describeRuntime({ ...environment, library: undefined }),
    describeEnv(report),
  ], " with ");
  const { kind, summary } = adviceOf(report);
  const { action, verdict } = ADVICE[kind];
  const reasons = kind === "not-tested" && caveats.some(Boolean)
    ? ""
    : summary.slice(action.length);
  return [
    markup`<p class="advice ${verdict}"><b>${label}${action}</b>${reasons}</p>`,
    markup`<p class="faint">${label}${runtime} on ${environment.host}</p>`,
    caveats.map((text) => !!text && markup`<p class="doubt">${text}</p>`),
  ];
}

function section(title: string, items: readonly Fragment[]): Markup | false {
  return items.some(Boolean) && markup`<h2>${title}</h2>\n${items}\n`;
}

function card(...contents: Fragment[]): Markup {
  return markup`<div class="card">${contents}</div>`;
}

function comparisonSection(reports: readonly Report[]): Fragment {
  const { rows, summary } = compare(reports);
  const body = rows.map(({ title, results, differs }) => [
    cells(differs ? markup`<b>≠ ${title}</b>` : title),
    results.map((result) => {
      const tone = differs ? caseVerdict(result) : "faint";
      return markup`<td class="${tone}">${result ? describeOutcome(result) : "not run"}</td>`;
    }),
  ]);
  const headings = ["Case", ...reports.map((_, run) => runLabel(run))];
  return section("Side by side", [card(markup`<p>${summary}</p>`, table(headings, body))]);
}

function cards(cases: readonly CaseReport[]): Markup[] {
  return cases.map((result) => caseCard(result, `device ${result.device}`));
}

function failureSections(report: Report, label: string): Fragment {
  const { cases, groups = [] } = report;
  const ordered = tellingFirst(report);
  const rest = ordered.slice(MAX_FAILURE_CARDS);
  return [
    section(`${label}Failure groups`, [
      ...groups.slice(0, MAX_ROWS).map(groupCard),
      leftOut(groups.length - MAX_ROWS),
    ]),
    section(`${label}Writer by reader`, pairMatrices(cases).map(matrixCard)),
    section(`${label}Failures`, [...cards(ordered.slice(0, MAX_FAILURE_CARDS)), caseTable(rest)]),
  ];
}

function followUpSections({ switches = [], export: exported }: Report, label: string): Fragment {
  return [
    section(`${label}Runtime switches`, switches.map(switchCard)),
    section(`${label}C++`, [
      exported && card(
        [describeExport(exported), ...exported.notes ?? []].map((text) => markup`<p>${text}</p>`),
        !!exported.source && markup`<pre>${printableLines(exported.source).join("\n")}</pre>`,
      ),
    ]),
  ];
}

function switchCard(search: SwitchSearch): Markup {
  const rows = search.tried.map((it) =>
    cells(
      badge(SWITCH_VERDICTS[it.outcome], it.outcome),
      markup`<code>${it.setting}</code>`,
      describeRate(it),
      it.effect,
    )
  );
  return card(
    markup`<h3>${caseTitle(search)} <small class="faint">device ${search.device}</small></h3>`,
    markup`<p><b>${describeCures(search)}</b></p>`,
    table(["", "Switch", "Trials", "Effect"], [
      cells("", "None", describeRate(search.baseline), ""),
      ...rows,
    ]),
  );
}

function otherSections(report: Report, label: string): Fragment {
  const { cases } = report;
  const { skip = [], pass = [] } = Object.groupBy(cases, ({ status }) => status);
  const tracked = pass.filter(({ xcds, coverage, pair }) => (xcds ?? coverage) && !pair).slice(
    0,
    MAX_PASS_CARDS,
  );
  const plain = pass.filter((result) => !tracked.includes(result));
  return [
    section(`${label}Skipped`, [caseTable(skip)]),
    section(`${label}Passed`, [...cards(tracked), caseTable(plain)]),
    section(`${label}Environment`, [card(environmentFacts(report))]),
  ];
}

function groupCard({ scenario, title, count, smallest, device, command }: FailureGroup): Markup {
  return card(
    markup`<h3>${badge("bad", plural(count, "failure"))} ${scenario}: ${title}</h3>`,
    facts([["Smallest", `${smallest}, on device ${device}`]]),
    markup`<pre>${command}</pre>`,
  );
}

function matrixCard({ title, readers, rows }: PairMatrix): Markup {
  const body = rows.map(({ writer, cells }) => [
    markup`<th>XCD ${writer}</th>`,
    cells.map((cell) => markup`<td class="${caseVerdict(cell)}">${describePair(cell)}</td>`),
  ]);
  return card(
    markup`<h3>${title} <small class="faint">numbers are wrong bytes</small></h3>`,
    table(["writer \\ reader", ...readers.map((reader) => `XCD ${reader}`)], body, "matrix"),
  );
}

/** A row for each case. A long table starts folded, so that what follows it can be found. */
function caseTable(cases: readonly CaseReport[]): Markup | false {
  if (cases.length === 0) return false;
  const rows = cases.slice(0, MAX_ROWS).map((result) => {
    const { status, device, bytesChecked, trials, notes = [] } = result;
    const remarks = joined([
      describeFault(result) || caseReason(result),
      !!bytesChecked && `${plural(bytesChecked, "byte")} checked`,
      trials && describeTrials(trials),
      ...notes,
    ], "; ");
    return cells(badge(caseVerdict(result), status), caseTitle(result), device, remarks);
  });
  return card(markup`<details${cases.length <= 20 && " open"}>
<summary>${plural(cases.length, "case")}</summary>
${table(["Status", "Case", "Device", "Remarks"], rows)}${leftOut(cases.length - MAX_ROWS)}
</details>`);
}

/** Where a run took place. */
export function environmentFacts({ environment, command, env }: Report): Markup | false {
  const { host, os, cpu, devices, variables, deno, startedAt } = environment;
  return facts([
    ["Command", command && markup`<code>${command}</code>`],
    ["Host", joined([host, os, cpu])],
    ["Runtime", describeRuntime(environment)],
    ...devices.map((device) => [`Device ${device.index}`, describeDevice(device)] as const),
    ...Object.entries({ ...variables, ...env }).map(([name, value]) =>
      [name, markup`<code>${value || "(empty)"}</code>`] as const
    ),
    ["Deno", deno],
    ["Started", startedAt],
  ]);
}
