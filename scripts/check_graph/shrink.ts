/** Looks for the smallest graph that has a failure. */

import type { Failure } from "./survey.ts";
import {
  allNodes,
  kernelsOf,
  launchEdges,
  neighboursOf,
  searcher,
  type Topology,
  without,
} from "./topology.ts";

const SHRINK_MS = 60_000;

/** Takes nodes and edges away for as long as the failure recurs. */
export async function shrink(
  failure: Failure,
  recurs: (trial: Failure) => Promise<boolean>,
  progress: (text: string) => void,
): Promise<Failure> {
  const { earlier, later } = failure;
  const deadline = performance.now() + SHRINK_MS;
  const attempt = async (change: Partial<Failure>): Promise<void> => {
    const trial = { ...failure, ...change };
    const ids = new Set([...trial.around, ...allNodes(trial.topology).map(({ id }) => id)]);
    if (ids.size === trial.around.length || earlier !== undefined && !ids.has(earlier)) return;
    if (later !== undefined && !isOrdered(trial.topology, earlier!, later)) return;
    progress(`shrinking, at ${ids.size - trial.around.length} nodes`);
    trial.held = trial.held.filter((id) => ids.has(id));
    if (await recurs(trial)) failure = trial;
  };
  /** Tries without all of a list, then without each half, and so on down to single items. */
  const dropParts = async <T>(
    list: () => readonly T[],
    change: (gone: Set<T>) => Partial<Failure>,
  ) => {
    for (let length = list().length; length > 0; length = length > 1 ? Math.ceil(length / 2) : 0) {
      const items = list();
      for (let at = 0; at < items.length && performance.now() < deadline; at += length) {
        await attempt(change(new Set(items.slice(at, at + length))));
      }
    }
  };
  const isOther = (id: string): boolean => id !== earlier && id !== later;
  const others = () => allNodes(failure.topology).map(({ id }) => id).filter(isOther);
  const size = () => others().length + failure.topology.edges.length;

  // With few kernels held, each is held for long, and the failure depends less on luck.
  await attempt({ held: later === undefined ? [] : holdersOf(failure.topology, earlier!) });
  if (failure.isBusy) await attempt({ isBusy: false });
  for (let before = Infinity; size() < before;) {
    before = size();
    await dropParts(others, (gone) => ({ topology: without(failure.topology, gone) }));
    await dropParts(() => failure.topology.edges, (gone) => {
      const { nodes, edges } = failure.topology;
      return { topology: { nodes, edges: edges.filter((edge) => !gone.has(edge)) } };
    });
  }
  await dropParts(
    () => failure.around.filter(isOther),
    (gone) => ({ around: failure.around.filter((id) => !gone.has(id)) }),
  );
  return failure;
}

/** Whether a graph still demands an order. One that does not may break it. */
function isOrdered(topology: Topology, earlier: string, later: string): boolean {
  return searcher(neighboursOf(launchEdges(topology)).children, () => true)(earlier).includes(
    later,
  );
}

/** The kernels that must be held to hold a node: itself, or else the nearest before it. */
function holdersOf(topology: Topology, id: string): string[] {
  const kernels = kernelsOf(topology);
  if (kernels.has(id)) return [id];
  const above = searcher(neighboursOf(launchEdges(topology)).parents, (it) => !kernels.has(it));
  return above(id).filter((it) => kernels.has(it));
}
