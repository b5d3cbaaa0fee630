/** A cluster's health, for a terminal, as an HTML page and as JSON. */

import { formatCount, plural } from "../../../gpu/format.ts";
import { ADVICE, adviceFrom } from "../advice.ts";
import { environmentFacts } from "../html.ts";
import { caseCard } from "../html_case.ts";
import { badge, cells, leftOut, page, table } from "../html_page.ts";
import type { State } from "../judge.ts";
import { markup } from "../markup.ts";
import { columns, paint, type Styled } from "../paint.ts";
import { describeEnv, isSimulated } from "../phrases.ts";
import { joined } from "../text.ts";
import type { Verdict } from "../verdict.ts";
import type { Merged } from "./gather.ts";
import { type Health, isHealthy, type Row } from "./health.ts";
import { compressHostList } from "./hostlist.ts";

const HEADINGS = ["State", "Host", "Device", "XCD", "Advice", "Runtime", "Detail"];
const STRAY_TITLE = "Lines that are part of no report";
const MAX_LINE_LENGTH = 240;
const MAX_CARDS = 20;
const MAX_STRAY = 50;

function verdictOf(state: State): Verdict {
  if (state === "healthy") return "good";
  return ["failed", "crashed", "timed out", "short"].includes(state) ? "bad" : "doubt";
}

function shortLine(text: string): string {
  const line = text.replace(/\s+/g, " ");
  return line.length > MAX_LINE_LENGTH ? `${line.slice(0, MAX_LINE_LENGTH)}…` : line;
}

/** The cells that follow the state. */
function describeRow({ host, device, busId, xcds, advice, report, detail }: Row): string[] {
  const { backend, runtimeVersion } = report?.environment ?? {};
  return [
    host,
    String(device ?? "-"),
    xcds?.join(",") || "-",
    ADVICE[advice].word,
    joined([backend, runtimeVersion, report && describeEnv(report)], " ") || "-",
    shortLine(joined([busId && `[${busId}]`, detail], " ")),
  ];
}

function worstRows(health: Health): Row[] {
  return [...health.values()].map(([worst]) => worst!);
}

function describeHosts(health: Health): string {
  const counts = [...Map.groupBy(worstRows(health), ({ state }) => state)]
    .map(([state, members]) => `${formatCount(members.length)} ${state}`);
  return `${plural(health.size, "host")}: ${counts.join(", ")}`;
}

/** For each kind of advice that calls for something, its hosts as a list that Slurm takes. */
function adviceLines(health: Health): [Verdict, string][] {
  return [...Map.groupBy(worstRows(health), ({ advice }) => advice)]
    .filter(([kind]) => kind !== "healthy")
    .map(([kind, rows]) => {
      const hosts = compressHostList(rows.map(({ host }) => host));
      const isMadeUp = rows.every(({ report }) => report && isSimulated(report.environment));
      return [
        ADVICE[kind].verdict,
        `${hosts}${isMadeUp ? " (simulated)" : ""}: ${ADVICE[kind].action}`,
      ];
    });
}

function overallVerdict(health: Health): Verdict {
  return verdictOf(worstRows(health)[0]?.state ?? "missing");
}

function strayLines({ stray }: Merged): string[] {
  const lines = stray.slice(0, MAX_STRAY).map(({ line, files: [first, ...others] }) =>
    `${first}${others.length > 0 ? ` and ${formatCount(others.length)} more` : ""}: ` +
    shortLine(line)
  );
  const more = stray.length - MAX_STRAY;
  return more > 0 ? [...lines, `And ${formatCount(more)} more, which --json gives.`] : lines;
}

/** Every row, worst first; then stray lines, advice, and the number of hosts in each state. */
export function renderHealthTable(merged: Merged, colour: boolean): string {
  const { health, stray } = merged;
  const headings = HEADINGS.map((heading): Styled => ["faint", heading.toUpperCase()]);
  const rows = [...health.values()].flat().map((row): Styled[] => [
    [verdictOf(row.state), row.state],
    ...describeRow(row),
  ]);
  const strays: Styled[][] = [
    [["doubt", `${STRAY_TITLE}:`]],
    ...strayLines(merged).map((line) => ["  ", line]),
    [],
  ];
  return paint([
    ...columns([headings, ...rows]),
    [],
    ...stray.length > 0 ? strays : [],
    ...adviceLines(health).map((line) => [line]),
    [[overallVerdict(health), describeHosts(health)]],
  ], colour);
}

/** A page with every row, and the evidence for the worst. */
export function renderHealthHtml(merged: Merged): string {
  const { health, stray } = merged;
  const { bad = [], good = [] } = Object.groupBy(
    health.values(),
    ([worst]) => worst!.state === "healthy" ? "good" : "bad",
  );
  const headline = isHealthy(health)
    ? "Every host is healthy, as far as tested"
    : `${formatCount(bad.length)} of ${plural(health.size, "host")} not shown to be healthy`;
  const examples = bad.flat().filter(({ example }) => example);
  const cards = examples.slice(0, MAX_CARDS).map(({ example, host, device, busId, report }) =>
    caseCard(
      example!,
      joined([host, `device ${device}`, busId, report!.environment.backend, describeEnv(report!)]),
      markup`<details><summary>Environment</summary>${environmentFacts(report!)}</details>`,
    )
  );
  const hostTable = (title: string, members: Row[]) => {
    const body = members.map((row) =>
      cells(badge(verdictOf(row.state), row.state), ...describeRow(row))
    );
    return body.length > 0 &&
      markup`<h2>${title}</h2><div class="card">${table(HEADINGS, body, "hosts")}</div>`;
  };
  return page(overallVerdict(health), headline, [
    markup`<p><b>${describeHosts(health)}</b></p>`,
    adviceLines(health).map(([verdict, line]) => markup`<p class="${verdict}">${line}</p>`),
  ], [
    hostTable("Worst first", bad.flat()),
    stray.length > 0 &&
    markup`<h2>${STRAY_TITLE}</h2><div class="card"><pre>${
      strayLines(merged).join("\n")
    }</pre></div>`,
    cards.length > 0 && markup`<h2>One failure from each device</h2>${cards}`,
    leftOut(examples.length - MAX_CARDS),
    hostTable("Healthy", good.flat()),
  ]);
}

/** Every host and row. It has no `schema`, so a later merge cannot take it for a report. */
export function renderHealthJson({ health, stray }: Merged): string {
  const hosts = [...health].map(([host, rows]) => ({
    host,
    state: rows[0]!.state,
    advice: adviceFrom(rows),
    rows: rows.map(({ state, advice, detail, device, busId, xcds, knownBugs, report }) => {
      const { backend, runtimeVersion } = report?.environment ?? {};
      const run = { backend, runtimeVersion, env: report?.env, command: report?.command };
      return { state, advice, detail, device, busId, xcds, knownBugs, ...run };
    }),
  }));
  return JSON.stringify({ hosts, stray });
}
