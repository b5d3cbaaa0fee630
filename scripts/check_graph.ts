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
import { describeBreach, describeNodes, matchBug } from "./check_graph/describe.ts";
import { readDump } from "./check_graph/dump.ts";
import { delaysOf, type Failure, shrink, turnsOf } from "./check_graph/search.ts";
import { Bench, StandIn } from "./check_graph/stand_in.ts";
import { allNodes, type Topology } from "./check_graph/topology.ts";

/** A graph that could not be shrunk to this is not put in the report. */
const MAX_RECORDED_NODES = 100;

async function checkGraph(topology: Topology, context: CaseContext): Promise<void> {
  const { gpu, note, progress, record, rerun } = context;
  const bench = new Bench(gpu);
  if (rerun?.purpose === "export") {
    const shrunk = rerun.parameters?.shrunk as Failure | undefined;
    using standIn = new StandIn(bench, shrunk?.topology ?? topology);
    for (const held of shrunk ? [shrunk.held] : turnsOf(topology)) {
      await standIn.run(delaysOf(held), () => void standIn.expect());
    }
    return;
  }

  const found = await search(bench, topology, context);
  if (!found) return;
  // A switch is a workaround only if it cures the whole graph, and how that fails is known by now.
  if (rerun) throw errorOf(found);
  // Shrinking runs other graphs, which may crash the runtime.
  note(`In the whole graph: ${describeBreach(found)}`);
  const shrunk = await shrink(bench, found, (nodes) => progress(`shrinking, at ${nodes} nodes`));
  const [before, after] = [topology, shrunk.topology].map((it) => allNodes(it).length);
  note(`It fails with ${formatCount(after)} of the ${formatCount(before)} nodes:`);
  describeNodes(shrunk.topology).forEach(note);
  if (after <= MAX_RECORDED_NODES) {
    record({ parameters: { shrunk }, knownBug: matchBug(shrunk, gpu.backend.knownBugs) });
  }
  throw errorOf(shrunk);
}

async function search(
  bench: Bench,
  topology: Topology,
  { note, progress }: CaseContext,
): Promise<Failure | undefined> {
  using standIn = new StandIn(bench, topology);
  let launches = 0;
  for (const held of turnsOf(topology)) {
    const breach = await standIn.run(delaysOf(held), (launch) => {
      progress(`launch ${++launches}`);
      const [breach] = standIn.breaches(launch);
      if (!breach) standIn.expect();
      return breach;
    });
    if (breach) return { topology, held, breach };
  }
  note(
    `Nodes: ${formatCount(allNodes(topology).length)}. Pairs whose order held: ` +
      `${formatCount(standIn.pairs.length)}, in each of ${launches} launches.`,
  );
  const emptied = new Set(standIn.emptied.values().map(({ symbol, kind }) => symbol ?? kind));
  if (emptied.size > 0) note(`Empty nodes stood in for: ${[...emptied].join(", ")}.`);
  note(
    "Your kernels never ran. This does not test them, their data or their timing, or updates of " +
      "the graph, and it cannot show that the graph has every edge that they need.",
  );
}

function errorOf(failure: Failure): CheckError {
  const summary = describeBreach(failure);
  const isOrder = failure.breach.later !== undefined;
  return new CheckError(summary, {
    bytesChecked: 0,
    guardBytesChecked: 0,
    mismatches: { total: 0, stillPoison: 0, corrupted: 0, outOfBounds: 0 },
    diagnosis: isOrder
      ? { kind: "late-write", suspect: "ordering", xcds: [], summary }
      : { kind: "corrupted", xcds: [], summary },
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

if (import.meta.main) await run(checkGraphScenario, import.meta.url);
