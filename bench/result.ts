/** What a row measures, and how that is printed. */

import { formatCount } from "../mod.ts";

/** Rates are in GB/s, memory in MiB, and times in seconds. */
export type Unit = "GB/s" | "seconds" | "MiB" | "% of a core";

/** A figure, or the reason why there is none. */
export type Figure = number | string;

export interface Target {
  readonly text: string;
  /** Undefined if it cannot be judged, as when its peer is absent. */
  readonly met: boolean | undefined;
}

export interface Result {
  readonly work: string;
  readonly value: number;
  readonly unit: Unit;
  readonly peers?: Readonly<Record<string, Figure>>;
  readonly targets?: readonly Target[];
}

const TIMES = [["s", 1], ["ms", 1e-3], ["µs", 1e-6], ["ns", 1e-9]] as const;

function digits(value: number): string {
  return Math.abs(value) >= 99.95 ? formatCount(Math.round(value)) : value.toPrecision(3);
}

export function show(value: number, unit: Unit): string {
  if (unit !== "seconds") return `${digits(value)} ${unit}`;
  const [name, size] = TIMES.find(([, size]) => Math.abs(value) >= 10 * size) ?? TIMES[3];
  return `${digits(value / size)} ${name}`;
}

/** Above 1, the toolkit is ahead. */
function ratio(value: number, unit: Unit, peer: number): number {
  return unit === "GB/s" ? value / peer : peer / value;
}

/** The target of being at least `times` as fast as one of a result's peers. */
export function ahead({ value, unit, peers }: Result, peer: string, times: number): Target {
  const theirs = peers?.[peer];
  const met = typeof theirs === "number" ? ratio(value, unit, theirs) >= times : undefined;
  return { text: `${+times.toFixed(2)}x ${peer}`, met };
}

export function verdictOf({ met }: Target): "met" | "MISSED" | "not judged" {
  return met === undefined ? "not judged" : met ? "met" : "MISSED";
}

export function render({ work, value, unit, peers = {}, targets = [] }: Result): string {
  const beside = Object.entries(peers).map(([name, peer]) =>
    typeof peer === "number"
      ? `${name} ${show(peer, unit)} (${ratio(value, unit, peer).toFixed(2)}x)`
      : `${name} skipped: ${peer}`
  );
  const notes = [...beside, ...targets.map((one) => `target ${one.text}: ${verdictOf(one)}`)];
  const head = `  ${work.padEnd(58)} ${show(value, unit).padStart(11)}`;
  return [head, ...notes].join(beside.length > 1 || notes.length > 2 ? "\n      " : "   ");
}
