/** A long run as many short cases, whose parameters are enough to run any one again. */

import type { CaseReport, Grouping } from "../../mod.ts";

const BATCH_GRAPHS = 200;

/** Some of a run's graphs. It is also its case's parameters. */
export type Batch = {
  /** The whole run's seed. */
  readonly seed: number;
  /** The numbers in the whole run of its first and last graphs, from 1. */
  readonly first: number;
  readonly last: number;
  readonly unsteered: boolean;
  readonly repaired: boolean;
};

/** What a case adds to its parameters once it has shrunk a failure. */
export type Shrunk = {
  /** The text that `--graph` takes. */
  readonly graph: string;
  readonly traits: readonly string[];
  /** Whether it fails through the library's repairs. */
  readonly repaired: boolean;
};

export function batchesOf(runs: number, shared: Omit<Batch, "first" | "last">): Batch[] {
  return Array.from({ length: Math.ceil(runs / BATCH_GRAPHS) }, (_, i) => ({
    ...shared,
    first: i * BATCH_GRAPHS + 1,
    last: Math.min(runs, (i + 1) * BATCH_GRAPHS),
  }));
}

export function nameOf({ seed, first, last, unsteered }: Batch): string {
  return `seed ${seed}, graphs ${first} to ${last}${unsteered ? ", unsteered" : ""}`;
}

/** What its own graphs are drawn from. A large odd stride keeps seeds from sharing batches. */
export function seedOf({ seed, first }: Batch): number {
  return seed + Math.imul(first - 1, 0x9e3779b1) | 0;
}

function describe(
  { name, status, parameters }: CaseReport,
): { title: string; args: string[]; size: number } {
  const { seed, last, unsteered, repaired, graph, traits } = parameters as Batch & Partial<Shrunk>;
  const mode = repaired ? ["--repaired"] : [];
  if (graph) {
    return { title: traits!.join(", "), args: ["--graph", graph, ...mode], size: graph.length };
  }
  const args = ["--seed", `${seed}`, "--runs", `${last}`, "--filter", name, "--print", ...mode];
  if (unsteered) args.push("--unsteered");
  return { title: `${status} before any graph was shrunk`, args, size: 0 };
}

/** Groups the batches that went wrong by the traits of their shrunk graphs. */
export function groupFailures(cases: readonly CaseReport[]): Grouping[] {
  const failures = cases
    .filter(({ parameters, status }) => parameters?.first && status !== "pass" && status !== "skip")
    .map((report) => ({ report, ...describe(report) }))
    .sort((a, b) => a.size - b.size);
  return [...Map.groupBy(failures, ({ title }) => title)].map(([title, alike]) => ({
    title,
    cases: alike.map(({ report }) => report),
    args: alike[0].args,
  }));
}
