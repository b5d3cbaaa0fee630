/** Random race-free graphs, launched, changed and launched again, against a model. */

import {
  type Case,
  type CaseContext,
  expectEqual,
  formatCount,
  type KnownBug,
  run,
  type Scenario,
  scenario,
  UsageError,
} from "../mod.ts";
import {
  type Batch,
  batchesOf,
  groupFailures,
  nameOf,
  seedOf,
  type Shrunk,
} from "./fuzz_graph/batches.ts";
import { Comparison } from "./fuzz_graph/compare.ts";
import { generate } from "./fuzz_graph/generate.ts";
import { IsolatedComparison } from "./fuzz_graph/isolated.ts";
import { allNodes, type Program } from "./fuzz_graph/program.ts";
import { problemOf } from "./fuzz_graph/rules.ts";
import { confirm, CONFIRM_DELAY, search } from "./fuzz_graph/search.ts";
import { format, formatLines, parse } from "./fuzz_graph/text.ts";
import { traitsOf } from "./fuzz_graph/traits.ts";

const DEFAULT_RUNS = 1000;

const FLAGS = {
  seed: { kind: "integer", max: 2 ** 32 - 1, help: "draws the same graphs again (default random)" },
  runs: { kind: "integer", min: 1, max: 1e7, help: `graphs to draw (default ${DEFAULT_RUNS})` },
  unsteered: {
    kind: "switch",
    help: "shrink every failure, even one like a listed bug already met",
  },
  repaired: { kind: "switch", help: "run through the library's repairs, so that all should pass" },
  print: { kind: "switch", help: "print each graph on standard error before it runs" },
  graph: { kind: "text", help: "run just this graph, as a failure prints it" },
} as const;

/** The listed bugs that this process has met. */
const met = new Map<KnownBug, Program>();

/** Puts a program in the case's report, as data and for the reader. */
function show({ record, note }: CaseContext, program: Program, repaired: boolean): void {
  const parameters: Shrunk = {
    graph: format(program),
    traits: [...traitsOf(program)].sort(),
    repaired,
  };
  record({ parameters });
  for (const line of formatLines(program)) note(`| ${line}`);
}

async function hunt(context: CaseContext, batch: Batch, print: boolean): Promise<void> {
  const { gpu, note, progress, record, skip } = context;
  const programs = await generate(seedOf(batch), batch.last - batch.first + 1);
  using here = new Comparison(gpu.backend, gpu.index);
  // Another process would not have the faults that were planted in this one's simulator.
  await using apart = gpu.backend.name === "sim" ? undefined : new IsolatedComparison(gpu);
  const { agreed, comparisons, refusals, setAside, finding } = await search(
    apart ?? here,
    programs,
    {
      ...batch,
      met,
      listed: gpu.backend.knownBugs,
      announce(program, stage) {
        if (print) console.error("%s", format(program));
        progress(stage);
      },
    },
  );
  const bugs = [...setAside].map(([id, { count, shrunk }]) => ({
    id,
    count,
    graph: format(shrunk),
  }));
  record({ parameters: { agreed, comparisons, refusals, setAside: bugs } });
  note(
    `Graphs that agreed: ${agreed}. Comparisons: ${
      formatCount(comparisons)
    }. Ended at a fair refusal: ${refusals}.`,
  );
  if (bugs.length > 0) {
    note(`Set aside as listed bugs: ${bugs.map(({ id, count }) => `${count} ${id}`).join(", ")}.`);
  }
  if (finding) {
    const { index, original, shrunk, repaired } = finding;
    const [before, after] = [original, shrunk].map(({ nodes }) => allNodes(nodes).length);
    const how = repaired ? " through the library's repairs" : "";
    note(
      `Graph ${
        batch.first + index
      } differed${how}. Its nodes were shrunk from ${before} to ${after}:`,
    );
    show(context, shrunk, repaired);
    return confirm(here, finding);
  }
  if (comparisons === 0) skip("Every graph met a listed bug, or an update that may be refused.");
  const explained = bugs.reduce((sum, { count }) => sum + count, agreed);
  expectEqual(explained, programs.length, "The number of graphs that agreed or were set aside");
}

function readGraph(text: string): Program {
  try {
    const program = parse(text);
    const problem = problemOf(program);
    if (problem) throw new SyntaxError(problem);
    return program;
  } catch (error) {
    throw error instanceof SyntaxError ? new UsageError(`--graph: ${error.message}`) : error;
  }
}

function oneGraph(context: CaseContext, program: Program, repaired: boolean): void {
  const { backend, index } = context.gpu;
  show(context, program, repaired);
  using comparison = new Comparison(backend, index);
  if (!comparison.check(program, { delay: CONFIRM_DELAY, repaired }).refused) return;
  context.skip("The device refused an update that a platform may refuse.");
}

export const fuzzGraphScenario: Scenario = scenario({
  name: "fuzz_graph",
  description: "Random graphs give the bytes that they should, or meet a listed bug.",
  flags: FLAGS,
  cases({ seed, runs, unsteered, repaired, print, graph }, planning): Record<string, Case> {
    if (graph !== undefined) {
      if (seed !== undefined || runs !== undefined) {
        throw new UsageError("--graph runs one graph, so it cannot go with --seed or --runs");
      }
      const program = readGraph(graph);
      return { graph: (context) => oneGraph(context, program, repaired) };
    }
    const shared = { seed: seed ?? planning.seed, unsteered, repaired };
    return Object.fromEntries(
      batchesOf(runs ?? DEFAULT_RUNS, shared).map((batch): [string, Case] => [
        nameOf(batch),
        { parameters: batch, long: true, run: (context) => hunt(context, batch, print) },
      ]),
    );
  },
  group: groupFailures,
});

if (import.meta.main) await run(fuzzGraphScenario, import.meta.url);
