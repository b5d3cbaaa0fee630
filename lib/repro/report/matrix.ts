/** Arranges cases by the XCD that wrote and the XCD that read. */

import { formatCount } from "../../gpu/format.ts";
import type { CaseReport } from "./schema.ts";

/** The cases of one scenario on one device, writers down and readers across. */
export interface PairMatrix {
  /** The scenario and the device. */
  title: string;
  /** The XCD of each column. */
  readers: number[];
  /** Each writer, with a case for each reader unless that pair was not run. */
  rows: { writer: number; cells: (CaseReport | undefined)[] }[];
}

/** One matrix for each scenario and device that has cases with a `pair`. */
export function pairMatrices(cases: readonly CaseReport[]): PairMatrix[] {
  const paired = cases.filter(({ pair }) => pair).sort((a, b) => a.device - b.device);
  const byTitle = Map.groupBy(paired, ({ scenario, device }) => `${scenario} on device ${device}`);
  return [...byTitle].map(([title, members]) => {
    const ids = (role: "writer" | "reader"): number[] =>
      [...new Set(members.map(({ pair }) => pair![role]))].sort((a, b) => a - b);
    const readers = ids("reader");
    const rows = ids("writer").map((writer) => ({
      writer,
      cells: readers.map((reader) =>
        members.find(({ pair }) => pair!.writer === writer && pair!.reader === reader)
      ),
    }));
    return { title, readers, rows };
  });
}

/** A cell's text: "ok", the number of wrong bytes, or how else the case ended. */
export function describePair(cell: CaseReport | undefined): string {
  if (!cell) return "-";
  if (cell.status === "pass") return "ok";
  return cell.mismatches?.total ? formatCount(cell.mismatches.total) : cell.status;
}
