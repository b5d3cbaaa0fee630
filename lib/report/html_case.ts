/** One case, for an HTML page. */

import type { Evidence } from "../check/findings.ts";
import type { CaseReport } from "../scenario/report.ts";
import { badge, cells, facts, table } from "./html_page.ts";
import { type Markup, markup } from "./markup.ts";
import {
  caseReason,
  caseTitle,
  describeFault,
  describeFlippedBits,
  describeMismatches,
  describeRanges,
  describeRegularity,
  describeTrials,
  describeWriter,
  writerRows,
  WRONG_BYTE_LABELS,
} from "./phrases.ts";
import { byteSize, counted, grouped, hex, joined, printableLines } from "./text.ts";
import { caseVerdict } from "./verdict.ts";

const MAX_RANGES = 4;
const MAX_WRONG_BYTES = 8;

/** From a few wrong bytes in a cell, which must still be plain to see, to all of them. */
const SHADES = [0.55, 0.7, 0.85, 1];

/** A card with all that is known of a case. `place` says where it ran. */
export function caseCard(result: CaseReport, place: string): Markup {
  const { status, mismatches, bytesChecked, evidence, trials, notes = [], log } = result;
  const reason = caseReason(result);
  const details = facts([
    ["Diagnosis", describeFault(result)],
    ["Wrong", !!mismatches?.total && describeMismatches(mismatches, bytesChecked)],
    ["Ranges", evidence && describeRanges(evidence, MAX_RANGES)],
    ["Pattern", evidence && describeRegularity(evidence)],
    ["Flipped", evidence && describeFlippedBits(evidence)],
    ["Trials", trials && describeTrials(trials)],
    ...notes.map((note) => ["Note", note] as const),
  ]);
  const tables = [writerTable(result), !!evidence && wrongByteTable(evidence)].filter(Boolean);
  return markup`<article class="card">
<h3>${badge(caseVerdict(result), status)} ${caseTitle(result)}
<small class="faint">${place}</small></h3>
${!!reason && markup`<p>${reason}</p>`}
${evidence && memoryMap(evidence)}
${details}
${tables.length > 0 && markup`<div class="split">${tables}</div>`}
${!!log && markup`<pre>${printableLines(log).join("\n")}</pre>`}
</article>`;
}

function memoryMap({ map, byteLength }: Evidence): Markup {
  const { columns, rows, cellBytes, cellRows, pitchBytes, counts } = map;
  const shadeAt = (cell: number): number =>
    Math.ceil(Math.min(1, counts[cell]! / (cellBytes * cellRows)) * SHADES.length) - 1;
  // One path for each shade and one rectangle for each run of cells keep the page small.
  const paths = SHADES.map(() => "");
  for (let start = 0, end = 1; start < counts.length; start = end++) {
    const shade = shadeAt(start);
    while (end < counts.length && end % columns !== 0 && shadeAt(end) === shade) end++;
    if (shade < 0) continue;
    const width = end - start;
    paths[shade] += `M${start % columns} ${Math.floor(start / columns)}h${width}v1h-${width}z`;
  }
  const isPitched = pitchBytes !== undefined;
  const scale = joined([
    isPitched && `${counted(Math.ceil(byteLength / pitchBytes), "row")}, the first on top.`,
    `Red cells hold wrong bytes. A cell is ${byteSize(cellBytes)}` +
    (isPitched ? ` by ${counted(cellRows, "row")}.` : "."),
  ], " ");
  const end = isPitched ? `pitch ${grouped(pitchBytes)}` : byteSize(byteLength);
  const height = Math.max(36, Math.min(rows * 12, 256));
  return markup`<figure><svg role="img" aria-label="Map of the wrong bytes" height="${height}"
viewBox="0 0 ${columns} ${rows}" preserveAspectRatio="none" shape-rendering="crispEdges">
${paths.map((path, shade) => !!path && markup`<path opacity="${SHADES[shade]}" d="${path}"/>`)}
</svg><figcaption><span>0</span><span>${scale}</span><span>${end}</span></figcaption></figure>`;
}

function writerTable(result: CaseReport): Markup | false {
  const percent = (share: number): string => `${(share * 100).toFixed(1)}%`;
  const rows = writerRows(result).map(({ writer, aid, bytes, mismatches, share }) => {
    const tone = mismatches > 0 ? "bad" : "";
    const wrong = mismatches > 0 &&
      markup`<div style="width:${percent(mismatches / bytes)}"></div>`;
    return [
      markup`<td class="${tone}">${writer} <small class="faint">${aid}</small></td>`,
      cells(
        markup`<div class="bar" style="width:${percent(share)}">${wrong}</div>`,
        grouped(bytes),
      ),
      markup`<td class="${tone}">${grouped(mismatches)}</td>`,
    ];
  });
  return rows.length > 0 && table(["Writer", "", "Bytes", "Wrong"], rows, "writers");
}

function wrongByteTable({ first }: Evidence): Markup | false {
  const rows = first.slice(0, MAX_WRONG_BYTES).map((wrong) =>
    cells(
      ...[wrong.offset, wrong.expected, wrong.actual].map((n) => markup`<code>${hex(n)}</code>`),
      markup`<small>${WRONG_BYTE_LABELS[wrong.kind]}</small>`,
      describeWriter(wrong) || "unknown",
    )
  );
  return rows.length > 0 && table(["First at", "Expected", "Got", "State", "Writer"], rows);
}
