/** One case, for a terminal. */

import type { Evidence } from "../../check/findings.ts";
import { formatHex, plural } from "../../gpu/format.ts";
import { type CaseReport, wentWrong } from "./schema.ts";
import { columns, paint, type Styled, WIDTH } from "./paint.ts";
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
import { joined, printableLines, wrap } from "./text.ts";
import { caseVerdict } from "./verdict.ts";

const INDENT = "      ";
const LABEL_WIDTH = 9;
const TEXT_WIDTH = WIDTH - INDENT.length - LABEL_WIDTH;
const BAR_CELLS = 32;
const MAP_CELLS = 64;
const MAP_LEVELS = "▁▂▃▄▅▆▇█";
const MAX_RANGES = 3;
const MAX_WRONG_BYTES = 3;

/** How to show a case. */
export interface CaseOptions {
  /** Whether to use colour. */
  colour: boolean;
  /** Whether to name its device. */
  showDevice?: boolean;
}

/** A case's result and its evidence, with no final newline. */
export function renderCase(result: CaseReport, { colour, showDevice }: CaseOptions): string {
  const { status, mismatches, evidence, diagnosis, log } = result;
  const isWrong = wentWrong(result);
  const reason = caseReason(result) ?? "";
  const badRanges = diagnosis?.ranges?.slice(0, MAX_RANGES) ?? [];
  const reasonLines = wrap(reason, TEXT_WIDTH).map((line): Styled[] => [["strong", line]]);
  const remark = isWrong ? describeFault(result) : joined([
    reason,
    status === "pass" && !!result.bytesChecked && plural(result.bytesChecked, "byte"),
  ]);
  return paint([
    [
      [caseVerdict(result), isWrong ? status.toUpperCase() : status],
      "  ",
      showDevice ? `[device ${result.device}] ` : "",
      [isWrong ? "strong" : "plain", caseTitle(result)],
      remark && "  ",
      [isWrong ? "bad" : "faint", remark],
    ],
    ...field("wrong", mismatches?.total ? describeMismatches(mismatches, result.bytesChecked) : ""),
    ...(evidence ? evidenceLines(evidence) : []),
    ...labelled("memory", badRanges.map((range) => [["bad", describeBadRange(range)]])),
    ...labelled(`${roleOf(result)}s`, writerBars(result)),
    ...labelled(diagnosis ? "verdict" : "reason", isWrong && reason ? reasonLines : []),
    ...caseFacts(result).flatMap(([label, text]) => field(label, text)),
    ...labelled("log", log ? printableLines(log).map((line) => [["faint", line]]) : []),
  ], colour);
}

function labelled(label: string, lines: Styled[][]): Styled[][] {
  return lines.map((line, index) => [
    INDENT,
    ["faint", (index === 0 ? label : "").padEnd(LABEL_WIDTH)],
    ...line,
  ]);
}

function field(label: string, text: string): Styled[][] {
  return text ? labelled(label, wrap(text, TEXT_WIDTH).map((line) => [line])) : [];
}

function evidenceLines(evidence: Evidence): Styled[][] {
  const wrongBytes = evidence.first.slice(0, MAX_WRONG_BYTES).map((wrong): Styled[] => [
    formatHex(wrong.offset),
    `expected ${formatHex(wrong.expected)}, got ${formatHex(wrong.actual)}`,
    ["bad", WRONG_BYTE_LABELS[wrong.kind]],
    describeWriter(wrong),
  ]);
  return [
    ...labelled("map", [mapLine(evidence)]),
    ...field("ranges", describeRanges(evidence, MAX_RANGES)),
    ...field("pattern", describeRegularity(evidence)),
    ...field("flipped", describeFlippedBits(evidence)),
    ...labelled("first", columns(wrongBytes)),
  ];
}

/** The buffer from start to end, each mark as tall as the share of its bytes that are wrong. */
function mapLine({ map, byteLength }: Evidence): Styled[] {
  const step = Math.ceil(map.counts.length / MAP_CELLS);
  const marks: Styled[] = [];
  for (let start = 0; start < map.counts.length; start += step) {
    const cells = map.counts.slice(start, start + step);
    const wrong = cells.reduce((sum, count) => sum + count, 0);
    const share = Math.min(1, wrong / (cells.length * map.cellBytes * map.cellRows));
    const mark = MAP_LEVELS[Math.ceil(share * MAP_LEVELS.length) - 1];
    marks.push(mark ? ["bad", mark] : ["faint", "·"]);
  }
  return [["faint", "0 "], ...marks, ["faint", ` ${roughSize(byteLength)}`]];
}

/** A bar as long as what each XCD wrote. The wrong part is solid, so that it shows in plain text. */
function writerBars(result: CaseReport): Styled[][] {
  const rows = xcdRows(result);
  const names = columns(rows.map(({ name, aid, isMarked }) => [
    [isMarked ? "bad" : "plain", name],
    ["faint", aid],
  ]));
  const counts = columns(
    rows.map((row) => [
      plural(row.bytes, "byte"),
      describeRow(row) ? [row.isMarked ? "bad" : "plain", describeRow(row)] : ["good", "ok"],
    ]),
    (column) => column === 0,
  );
  return rows.map(({ bytes, mismatches, share }, index) => {
    const length = Math.ceil(share * BAR_CELLS);
    const wrong = bytes && Math.ceil(Math.min(1, mismatches / bytes) * length);
    return [
      ...names[index]!,
      ["bad", "█".repeat(wrong)],
      ["good", "─".repeat(length - wrong)],
      " ".repeat(BAR_CELLS - length + 2),
      ...counts[index]!,
    ];
  });
}
