/** One case, for an HTML page. */

import type { Evidence } from "../../check/findings.ts";
import { formatCount, formatHex, formatSize, plural } from "../../gpu/format.ts";
import type { CaseReport } from "./schema.ts";
import { badge, cells, facts, table } from "./html_page.ts";
import { type Markup, markup } from "./markup.ts";
import {
  describeBadRange,
  describeFlippedBits,
  describeMismatches,
  describeRanges,
  describeRegularity,
  describeRow,
  describeWriter,
  roleOf,
  WRONG_BYTE_LABELS,
  xcdRows,
} from "./evidence.ts";
import { caseFacts, caseReason, caseTitle, describeFault, roughSize } from "./phrases.ts";
import { capitalised, joined, printableLines } from "./text.ts";
import { caseVerdict } from "./verdict.ts";

const MAX_RANGES = 4;
const MAX_WRONG_BYTES = 8;

/** From a few wrong bytes in a cell, which must still be plain to see, to all of them. */
const LEVELS = [0.2, 0.4, 0.6, 0.8, 1];

/** A card with all that is known of a case. `place` says where it ran; `more` goes at its end. */
export function caseCard(result: CaseReport, place: string, more?: Markup): Markup {
  const { status, mismatches, bytesChecked, evidence, diagnosis, log } = result;
  const reason = caseReason(result);
  const details = facts([
    ["Diagnosis", describeFault(result)],
    ...(diagnosis?.ranges ?? []).slice(0, MAX_RANGES)
      .map((range) => ["Bad memory", describeBadRange(range)] as const),
    ["Wrong", !!mismatches?.total && describeMismatches(mismatches, bytesChecked)],
    ["Ranges", evidence && describeRanges(evidence, MAX_RANGES)],
    ["Pattern", evidence && describeRegularity(evidence)],
    ["Flipped", evidence && describeFlippedBits(evidence)],
    ...caseFacts(result).map(([label, text]) => [capitalised(label), text] as const),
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
${more}</article>`;
}

/** A linear buffer is a histogram. A pitched one is a picture, shaded by how much is wrong. */
function memoryMap({ map, byteLength }: Evidence): Markup {
  const { columns, rows, cellBytes, cellRows, pitchBytes, counts } = map;
  const isPitched = pitchBytes !== undefined;
  const shares = counts.map((count) => Math.min(1, count / (cellBytes * cellRows)));
  const levels = shares.map((share) => Math.ceil(share * LEVELS.length) - 1);
  // One path for each level and one rectangle for each run of cells keep the page small.
  const paths = LEVELS.map(() => "");
  for (let start = 0, end = 1; start < levels.length; start = end++) {
    const level = levels[start]!;
    while (end < levels.length && end % columns !== 0 && levels[end] === level) end++;
    if (level < 0) continue;
    const [x, bottom, width] = [start % columns, Math.floor(start / columns) + 1, end - start];
    paths[level] += `M${x} ${bottom}h${width}v-${isPitched ? 1 : LEVELS[level]}h-${width}z`;
  }
  const shapes = paths.map((path, level) =>
    !!path && markup`<path opacity="${isPitched ? (1 + LEVELS[level]!) / 2 : 1}" d="${path}"/>`
  );
  const worst = shares.reduce((most, share) => Math.max(most, share), 0);
  const scale = joined([
    isPitched && `${plural(Math.ceil(byteLength / pitchBytes), "row")}, the first on top.`,
    `Wrong bytes in cells of ${formatSize(cellBytes)}` +
    (isPitched ? ` by ${plural(cellRows, "row")}.` : "."),
    `The worst is ${percent(worst)} wrong.`,
  ], " ");
  const end = isPitched ? `pitch ${formatCount(pitchBytes)}` : roughSize(byteLength);
  const height = Math.max(36, Math.min(rows * 12, 256));
  return markup`<figure><svg role="img" aria-label="Map of the wrong bytes" height="${height}"
viewBox="0 0 ${columns} ${rows}" preserveAspectRatio="none" shape-rendering="crispEdges">${shapes}
</svg><figcaption><span>0</span><span>${scale}</span><span>${end}</span></figcaption></figure>`;
}

function percent(share: number): string {
  return `${Number((share * 100).toPrecision(3))}%`;
}

function writerTable(result: CaseReport): Markup | false {
  const rows = xcdRows(result).map((row) => {
    const { name, aid, bytes, mismatches, share, isMarked } = row;
    const tone = isMarked ? "bad" : "";
    const wrong = mismatches > 0 &&
      markup`<div style="width:${percent(mismatches / bytes)}"></div>`;
    return [
      markup`<td class="${tone}">${name} <small class="faint">${aid}</small></td>`,
      cells(
        markup`<div class="bar" style="width:${percent(share)}">${wrong}</div>`,
        formatCount(bytes),
      ),
      markup`<td class="${tone}">${
        row.badRecords ? describeRow(row) : formatCount(mismatches)
      }</td>`,
    ];
  });
  const { suspect, xcds = [] } = result.diagnosis ?? {};
  const remark = suspect && xcds.length === 0 ? "(no XCD is the suspect)" : "";
  return rows.length > 0 &&
    table([capitalised(roleOf(result)), remark, "Bytes", "Wrong"], rows, "writers");
}

function wrongByteTable({ first }: Evidence): Markup | false {
  const rows = first.slice(0, MAX_WRONG_BYTES).map((wrong) =>
    cells(
      ...[wrong.offset, wrong.expected, wrong.actual].map((n) =>
        markup`<code>${formatHex(n)}</code>`
      ),
      markup`<small>${WRONG_BYTE_LABELS[wrong.kind]}</small>`,
      describeWriter(wrong) || "unknown",
    )
  );
  return rows.length > 0 && table(["First at", "Expected", "Got", "State", "Writer"], rows);
}
