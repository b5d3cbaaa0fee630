/** A cluster's health as a table, for a terminal and as an HTML page. */

import { formatCount, plural } from "../../../gpu/format.ts";
import { environmentFacts } from "../html.ts";
import { caseCard } from "../html_case.ts";
import { badge, cells, leftOut, page, table } from "../html_page.ts";
import { markup } from "../markup.ts";
import { columns, paint, type Span } from "../paint.ts";
import { joined } from "../text.ts";
import type { Verdict } from "../verdict.ts";
import { type Health, isHealthy, type Row, type State } from "./health.ts";

const HEADINGS = ["State", "Host", "Device", "XCD", "Runtime", "Detail"];
const MAX_DETAIL_LENGTH = 160;
const MAX_CARDS = 20;

function verdictOf(state: State): Verdict {
  if (state === "healthy") return "good";
  return ["failed", "crashed", "timed out"].includes(state) ? "bad" : "doubt";
}

/** The cells that follow the state. */
function describeRow({ host, device, xcds, environment, detail }: Row): string[] {
  const line = detail.replace(/\s+/g, " ");
  return [
    host,
    String(device ?? "-"),
    xcds?.join(",") || "-",
    joined([environment?.backend, environment?.runtimeVersion], " ") || "-",
    line.length > MAX_DETAIL_LENGTH ? `${line.slice(0, MAX_DETAIL_LENGTH)}…` : line,
  ];
}

function describeHosts({ hosts }: Health): string {
  const counts = [...Map.groupBy(hosts.values(), (state) => state)]
    .map(([state, members]) => `${formatCount(members.length)} ${state}`);
  return `${plural(hosts.size, "host")}: ${counts.join(", ")}`;
}

function overallVerdict({ rows }: Health): Verdict {
  return verdictOf(rows[0]?.state ?? "missing");
}

/** Every row, worst first, and then the number of hosts in each state. */
export function renderHealthTable(health: Health, colour: boolean): string {
  const headings = HEADINGS.map((heading): Span => ["faint", heading.toUpperCase()]);
  const rows = health.rows.map((row): Span[] => [
    [verdictOf(row.state), row.state],
    ...describeRow(row),
  ]);
  const summary: Span = [overallVerdict(health), describeHosts(health)];
  return paint([...columns([headings, ...rows]), [], [summary]], colour);
}

/** A page with every row, and the evidence for the worst. */
export function renderHealthHtml(health: Health): string {
  const { rows, hosts } = health;
  const unwell = [...hosts.values()].filter((state) => state !== "healthy").length;
  const headline = isHealthy(health)
    ? "Every host is healthy"
    : `${formatCount(unwell)} of ${plural(hosts.size, "host")} not shown to be healthy`;
  const { bad = [], good = [] } = Object.groupBy(
    rows,
    ({ host }) => hosts.get(host) === "healthy" ? "good" : "bad",
  );
  const examples = rows.filter(({ example }) => example);
  const cards = examples.slice(0, MAX_CARDS).map(({ example, host, device, environment }) =>
    caseCard(
      example!,
      joined([host, `device ${device}`, environment!.backend]),
      markup`<details><summary>Environment</summary>${environmentFacts(environment!)}</details>`,
    )
  );
  const hostTable = (title: string, members: Row[]) => {
    const body = members.map((row) =>
      cells(badge(verdictOf(row.state), row.state), ...describeRow(row))
    );
    return body.length > 0 &&
      markup`<h2>${title}</h2><div class="card">${table(HEADINGS, body, "hosts")}</div>`;
  };
  return page(overallVerdict(health), headline, markup`<p><b>${describeHosts(health)}</b></p>`, [
    hostTable("Worst first", bad),
    cards.length > 0 && markup`<h2>One failure from each device</h2>${cards}`,
    leftOut(examples.length - MAX_CARDS),
    hostTable("Healthy", good),
  ]);
}
