/** Random race-free graphs, launched, changed and launched again, against the simulator. */

import {
  type Case,
  type CaseContext,
  formatCount,
  run,
  type Scenario,
  scenario,
  UsageError,
} from "../mod.ts";
import { type Batch, batchesOf, graphNotes, groupFailures } from "./fuzz_graph/batches.ts";
import { Comparison } from "./fuzz_graph/compare.ts";
import { generate } from "./fuzz_graph/generate.ts";
import { allNodes, type Program } from "./fuzz_graph/program.ts";
import { problemOf } from "./fuzz_graph/rules.ts";
import { check, confirm, search } from "./fuzz_graph/search.ts";
import { format, parse } from "./fuzz_graph/text.ts";

const DEFAULT_RUNS = 1000;

const FLAGS = {
  seed: { kind: "integer", max: 2 ** 32 - 1, help: "draws the same graphs again (default random)" },
  runs: { kind: "integer", min: 1, max: 1e7, help: `graphs to draw (default ${DEFAULT_RUNS})` },
  unsteered: { kind: "switch", help: "also run graphs that reach this runtime's known bugs" },
  print: { kind: "switch", help: "print each graph on standard error before it runs" },
  graph: { kind: "text", help: "run just this graph, as a failure prints it" },
} as const;

function compare({ gpu, note }: CaseContext, allowKnownBugs: boolean): Comparison {
  if (gpu.backend.name === "sim") {
    note("The simulator was compared with itself, so only the fuzzer's logic was tested.");
  }
  return new Comparison(gpu, allowKnownBugs);
}

function randomGraphs(batch: Batch, unsteered: boolean, print: boolean): Case {
  return async (context) => {
    const { note, progress, skip } = context;
    const programs = await generate(batch.seed, batch.count);
    using comparison = compare(context, unsteered);
    const { graphs, launches, refusals, finding } = search(comparison, programs, (one, stage) => {
      if (print) console.error("%s", format(one));
      progress(stage);
    });
    if (finding) {
      const { index, original, shrunk, difference } = finding;
      const [before, after] = [original, shrunk].map(({ nodes }) => allNodes(nodes).length);
      note(
        `Graph ${batch.first + index} differed. Its nodes were shrunk from ${before} to ${after}:`,
      );
      graphNotes(shrunk).forEach(note);
      return confirm(comparison, shrunk, difference);
    }
    if (graphs === 0) skip("Every graph would reach a known bug. --unsteered runs them.");
    if (launches === 0) skip("Every graph ended at an update that the platform may refuse.");
    note(
      `Graphs run: ${graphs}. Launches compared: ${formatCount(launches)}. ` +
        `Left out for known bugs: ${batch.count - graphs}. Ended at a fair refusal: ${refusals}.`,
    );
  };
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

function oneGraph(program: Program): Case {
  return (context) => {
    graphNotes(program).forEach(context.note);
    using comparison = compare(context, true);
    if (!check(comparison, program).stop) return;
    context.skip("The device or the simulator refused an update that a platform may refuse.");
  };
}

export const fuzzGraphScenario: Scenario = scenario({
  name: "fuzz_graph",
  description: "Random graphs give the same bytes as on the simulator.",
  flags: FLAGS,
  cases({ seed, runs, unsteered, print, graph }, planning) {
    if (graph !== undefined) {
      if (seed === undefined && runs === undefined) return { graph: oneGraph(readGraph(graph)) };
      throw new UsageError("--graph runs one graph, so it cannot go with --seed or --runs");
    }
    const batches = batchesOf(seed ?? planning.seed, runs ?? DEFAULT_RUNS, unsteered);
    return Object.fromEntries(batches.map((it) => [it.name, randomGraphs(it, unsteered, print)]));
  },
  group: groupFailures,
});

if (import.meta.main) await run(fuzzGraphScenario, import.meta.url);
