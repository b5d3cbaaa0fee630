/** Looks for a launch that goes wrong, and for the smallest graph in which it still does. */

import { type Bench, type Breach, type Delays, StandIn } from "./stand_in.ts";
import {
  AFTER,
  allNodes,
  BEFORE,
  kernelsOf,
  launchEdges,
  neighboursOf,
  searcher,
  type Topology,
  without,
} from "./topology.ts";

/** Reads of memory that hold a kernel back for ten milliseconds or more. */
const DELAY = 200_000;

/** The kernels of one launch share this many such delays, so that time stays bounded. */
const DELAYS_IN_A_LAUNCH = 8;

/** Kernels that are held together can hide each other, so they take turns. */
const TURNS = 7;

const SHRINK_MS = 60_000;

/** A graph and the kernels to hold back in it, for which a launch went wrong. It is JSON. */
export interface Failure {
  readonly topology: Topology;
  readonly held: readonly string[];
  readonly breach: Breach;
}

/** What to hold back in each turn: the stream's earlier work, and then each kernel that matters. */
export function turnsOf(topology: Topology): string[][] {
  const { parents, children } = neighboursOf(launchEdges(topology));
  const kernels = kernelsOf(topology);
  // Within a plain chain of kernels, holding the last has the effect of holding any.
  const junctions = [...kernels].slice(1, -1).filter((id) => {
    const [child, other] = children.get(id)!;
    return other !== undefined || child === AFTER.id || !kernels.has(child) ||
      parents.get(child)!.length > 1;
  });
  // The shift keeps a graph that repeats itself from falling in step with the turns.
  const turns = Map.groupBy(junctions, (_, i) => (i + Math.floor(i / TURNS)) % TURNS);
  return [[BEFORE.id], ...turns.values()];
}

/** The kernels that must be held to hold a node: itself, or else the nearest before it. */
function holdersOf(topology: Topology, id: string): string[] {
  const kernels = kernelsOf(topology);
  if (kernels.has(id)) return [id];
  const above = searcher(neighboursOf(launchEdges(topology)).parents, (it) => !kernels.has(it));
  return above(id).filter((it) => kernels.has(it));
}

/** How long each of some kernels is held. */
export function delaysOf(held: readonly string[]): Delays {
  const delay = Math.ceil(DELAY * Math.min(1, DELAYS_IN_A_LAUNCH / held.length));
  return new Map(held.map((id) => [id, delay]));
}

/** Takes nodes and then edges away for as long as the same nodes break the same order. */
export async function shrink(
  bench: Bench,
  failure: Failure,
  progress: (nodes: number) => void,
): Promise<Failure> {
  const { earlier, later } = failure.breach;
  const deadline = performance.now() + SHRINK_MS;
  const attempt = async (topology: Topology, hold = failure.held): Promise<boolean> => {
    const ids = new Set([BEFORE.id, ...allNodes(topology).map(({ id }) => id)]);
    const isWhole = ids.has(earlier) &&
      (later === undefined || later === AFTER.id || ids.has(later));
    if (!isWhole || performance.now() > deadline) return false;
    progress(ids.size - 1);
    const held = hold.filter((id) => ids.has(id));
    using standIn = new StandIn(bench, topology);
    const breach = await standIn.run(
      delaysOf(held),
      (launch) =>
        standIn.breaches(launch).find((it) => it.earlier === earlier && it.later === later),
    );
    if (breach) failure = { topology, held, breach };
    return breach !== undefined;
  };

  // With few kernels held, each is held for long, and the failure depends less on luck.
  await attempt(failure.topology, later === undefined ? [] : holdersOf(failure.topology, earlier));
  const others = () =>
    allNodes(failure.topology).map(({ id }) => id).filter((id) => id !== earlier && id !== later);
  const size = () => others().length + failure.topology.edges.length;
  for (let before = Infinity; size() < before;) {
    before = size();
    await dropParts(others, (ids) => attempt(without(failure.topology, new Set(ids))));
    await dropParts(() => failure.topology.edges, (gone) => {
      const { nodes, edges } = failure.topology;
      return attempt({ nodes, edges: [...new Set(edges).difference(new Set(gone))] });
    });
  }
  return failure;

  /** Tries to drop all of a list, then halves, and so on down to single items. */
  async function dropParts<T>(list: () => readonly T[], drop: (part: T[]) => Promise<boolean>) {
    for (let length = list().length; length > 0; length = length > 1 ? Math.ceil(length / 2) : 0) {
      const items = list();
      for (let at = 0; at < items.length && performance.now() < deadline; at += length) {
        await drop(items.slice(at, at + length));
      }
    }
  }
}
