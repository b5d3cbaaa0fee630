/**
 * Rebuilds a graph from its DOT dump, and tests whether this runtime keeps to its order.
 *
 * ```sh
 * deno run -A scripts/check_graph.ts graph.dot --try-switches --emit-cpp repro.cpp --markdown issue.md
 * ```
 *
 * @module
 */

import { basename } from "node:path";
import {
  type CaseContext,
  CheckError,
  formatCount,
  run,
  type Scenario,
  scenario,
  UsageError,
} from "../mod.ts";
import { Child, CHILD_FLAG, serve } from "./check_graph/child.ts";
import { describeBreach, describeNodes, matchBug } from "./check_graph/describe.ts";
import { readDump } from "./check_graph/dump.ts";
import { shrink } from "./check_graph/shrink.ts";
import { Bench } from "./check_graph/stand_in.ts";
import { type Failure, Survey } from "./check_graph/survey.ts";
import { AFTER, allNodes, BEFORE, kernelsOf, type Topology } from "./check_graph/topology.ts";
import { witness } from "./check_graph/witness.ts";

/** A graph that could not be shrunk to this is not put in the report, and is exported whole. */
const MAX_RECORDED_NODES = 200;

const NOT_SHOWN = "Your kernels never ran. This does not test them, their data or their timing, " +
  "or updates of the graph, and it cannot show that the graph has every edge that they need.";

async function checkGraph(topology: Topology, context: CaseContext): Promise<void> {
  const { gpu, note, progress, record, rerun } = context;
  const bench = new Bench(gpu);
  const recorded = rerun?.parameters?.shrunk as Failure | undefined;
  if (rerun?.purpose === "export" && recorded) {
    return await witness(bench, recorded, (standIn) => standIn.expectDone());
  }

  // A switch is a workaround only if it cures the whole graph, and how that fails is known by now.
  if (rerun) {
    const found = await search(bench, topology, context);
    if (found) throw errorOf(found);
    return;
  }

  using child = new Child(gpu);
  const whole = { topology, around: [BEFORE.id, AFTER.id], held: [...kernelsOf(topology)] };
  const { crash } = await child.attempt(whole);
  const found = crash ? { ...whole, crash } : await search(bench, topology, context);
  if (!found) return;
  const shrunk = await shrink(found, async (trial) => {
    const outcome = await child.attempt(trial);
    return crash ? outcome.crash === crash : outcome.recurs;
  }, progress);
  note(`It fails with ${count(shrunk.topology)} of the ${count(topology)} nodes:`);
  describeNodes(shrunk.topology).forEach(note);
  record({ knownBug: matchBug(shrunk, gpu.backend.knownBugs) });
  if (allNodes(shrunk.topology).length <= MAX_RECORDED_NODES) record({ parameters: { shrunk } });
  throw errorOf(shrunk);
}

function count(graph: Topology): string {
  return formatCount(allNodes(graph).length);
}

async function search(
  bench: Bench,
  topology: Topology,
  { note, progress }: CaseContext,
): Promise<Failure | undefined> {
  using survey = new Survey(bench, topology);
  const found = await survey.search(progress);
  if (found) {
    // This is kept even if the run is stopped while the graph is being shrunk.
    note(`In the whole graph, on launch ${found.launch! + 1}: ${describeBreach(found)}`);
    return found;
  }
  note(
    `Nodes: ${count(topology)}. Pairs whose order held: ${formatCount(survey.pairs.length)}, ` +
      `in each of ${survey.launches} launches.`,
  );
  const emptied = new Set(survey.emptied.values().map(({ symbol, kind }) => symbol ?? kind));
  if (emptied.size > 0) note(`Empty nodes stood in for: ${[...emptied].join(", ")}.`);
  note(NOT_SHOWN);
}

function errorOf(failure: Failure): CheckError {
  const summary = describeBreach(failure);
  if (failure.crash) return new CheckError(summary);
  return new CheckError(summary, {
    bytesChecked: 0,
    guardBytesChecked: 0,
    mismatches: { total: 0, stillPoison: 0, corrupted: 0, outOfBounds: 0 },
    diagnosis: failure.later === undefined
      ? { kind: "corrupted", xcds: [], summary }
      : { kind: "late-write", suspect: "ordering", xcds: [], summary },
  });
}

export const checkGraphScenario: Scenario = scenario({
  name: "check_graph",
  description: "The runtime keeps to the edges of a graph that HIP, CUDA or toDot() has dumped.",
  flags: {
    dump: { kind: "text", positional: true, placeholder: "FILE", help: "the graph, as a DOT file" },
  },
  cases({ dump }) {
    if (dump === undefined) throw new UsageError("Name a graph's DOT dump, as in: graph.dot");
    const topology = readDump(dump);
    return { [basename(dump)]: (context) => checkGraph(topology, context) };
  },
});

if (Deno.args[0] === CHILD_FLAG) await serve(Deno.args[1]);
if (import.meta.main) await run(checkGraphScenario, import.meta.url);
