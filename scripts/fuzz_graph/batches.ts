/** A long run as many short cases, whose names are enough to run any one again. */

import type { CaseReport, Grouping } from "../../mod.ts";
import { allNodes, type Program } from "./program.ts";
import { formatLines, parse } from "./text.ts";

const BATCH_GRAPHS = 200;
const NAME = /^seed (\d+), graphs \d+ to (\d+)(, unsteered)?$/;
const GRAPH_NOTE = "| ";

/** Some of a run's graphs. */
export interface Batch {
  readonly name: string;
  /** What its own graphs are drawn from. */
  readonly seed: number;
  /** The number in the whole run of its first graph, from 1. */
  readonly first: number;
  readonly count: number;
}

export function batchesOf(seed: number, runs: number, unsteered: boolean): Batch[] {
  return Array.from({ length: Math.ceil(runs / BATCH_GRAPHS) }, (_, i) => {
    const [first, last] = [i * BATCH_GRAPHS + 1, Math.min(runs, (i + 1) * BATCH_GRAPHS)];
    const name = `seed ${seed}, graphs ${first} to ${last}${unsteered ? ", unsteered" : ""}`;
    // A large odd stride keeps neighbouring seeds from sharing batches.
    return { name, seed: seed + Math.imul(i, 0x9e3779b1) | 0, first, count: last - first + 1 };
  });
}

/** A program as notes, from which `groupFailures` reads it back. */
export function graphNotes(program: Program): string[] {
  return formatLines(program).map((line) => GRAPH_NOTE + line);
}

function describe(report: CaseReport): { title: string; args: string[]; size: number } {
  const text = (report.notes ?? [])
    .flatMap((note) => note.startsWith(GRAPH_NOTE) ? note.slice(GRAPH_NOTE.length) : [])
    .join("; ");
  if (!text) {
    const [, seed, runs, unsteered] = report.name.match(NAME)!;
    const args = ["--seed", seed, "--runs", runs, "--filter", report.name, "--print"];
    if (unsteered) args.push("--unsteered");
    return { title: `${report.status} before any graph was shrunk`, args, size: 0 };
  }
  const { nodes, steps } = parse(text);
  const kinds = (parts: readonly { kind: string }[]): string =>
    [...new Set(parts.map(({ kind }) => kind))].sort().join(", ");
  const operations = allNodes(nodes).map(({ operation }) => operation);
  const title = `${kinds(operations)} with ${kinds(steps)}`;
  return { title, args: ["--graph", text], size: text.length };
}

/** Groups the batches that went wrong by the kinds of node and step in their shrunk graphs. */
export function groupFailures(cases: readonly CaseReport[]): Grouping[] {
  const failures = cases
    .filter(({ name, status }) => NAME.test(name) && status !== "pass" && status !== "skip")
    .map((report) => ({ report, ...describe(report) }))
    .sort((a, b) => a.size - b.size);
  return [...Map.groupBy(failures, ({ title }) => title)].map(([title, alike]) => ({
    title,
    cases: alike.map(({ report }) => report),
    args: alike[0].args,
  }));
}
