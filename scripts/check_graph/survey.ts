/**
 * Watches the whole order of a graph at once.
 *
 * Each kernel looks at its neighbours' marks: those before it must be done when it starts, and
 * those after it must not be when it ends. It looks past the nodes that cannot look for themselves.
 */

import { type BufferView, expect } from "../../mod.ts";
import { type Bench, type KernelFor, StandIn, type Turn } from "./stand_in.ts";
import {
  AFTER,
  BEFORE,
  kernelsOf,
  launchEdges,
  neighboursOf,
  searcher,
  type Topology,
} from "./topology.ts";

/** Kernels that are held together can hide each other, so they take turns. */
const TURNS = 7;

// A negative mark is in pinned memory.
const SOURCE = `
extern "C" __global__ void step(volatile int* done, volatile int* pinned, const int* marks,
                                int* broken, int self, int first, int later, int end, int delay) {
  auto isDone = [&](int i) { return (marks[i] < 0 ? pinned[~marks[i]] : done[marks[i]]) != 0; };
  for (int i = first; i < later; i++) broken[i] = !isDone(i);
  for (int i = 0; i < delay; i++) (void)+done[self];
  for (int i = later; i < end; i++) broken[i] = isDone(i);
  done[self] = 0x42424242;
}`;

/** What went wrong in a launch. */
export interface Breach {
  /** The node that had to finish first, or the one whose bytes were wrong in the end. */
  readonly earlier?: string;
  /** The node that did not wait for it. Absent if the fault is wrong bytes. */
  readonly later?: string;
  /** The signal that ended the process, in which case no node is known. */
  readonly crash?: string;
}

/** A launch that went wrong, and what it takes to make it again. It is JSON. */
export interface Failure extends Breach, Turn {
  readonly topology: Topology;
  /** The stream's kernels that were queued around the launch. */
  readonly around: readonly string[];
  /** Which launch of the executable it was, from 0, if that is known. */
  readonly launch?: number;
}

/** Holds the stream's earlier work, then each kernel that matters, and at last keeps busy. */
function turnsOf(topology: Topology): Turn[] {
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
  return [[BEFORE.id], ...turns.values()].map((held): Turn => ({ held })).concat({
    held: [],
    isBusy: true,
  });
}

/** A stand-in whose kernels watch their neighbours. */
export class Survey extends StandIn {
  /** The pairs of nodes whose order is watched. */
  readonly pairs: Breach[] = [];
  launches = 0;
  readonly #topology: Topology;
  readonly #kernelFor: KernelFor;
  readonly #broken: BufferView;

  constructor(bench: Bench, topology: Topology) {
    super(bench, topology, [BEFORE.id, AFTER.id]);
    this.#topology = topology;
    const kernels = kernelsOf(topology);
    const { parents, children } = neighboursOf(launchEdges(topology));
    const [above, below] = [parents, children].map((next) =>
      searcher(next, (id) => !kernels.has(id))
    );
    const watched: number[] = [];
    const watch = (id: string, pair: Breach): void => {
      const mark = this.marks.get(id);
      if (!mark) return;
      watched.push(mark.isPinned ? ~(mark.offset / 4) : mark.offset / 4);
      this.pairs.push(pair);
    };
    const watches = new Map<string, number[]>();
    for (const kernel of kernels) {
      const first = watched.length;
      for (const id of above(kernel)) watch(id, { earlier: id, later: kernel });
      const later = watched.length;
      for (const id of below(kernel)) {
        if (!kernels.has(id)) watch(id, { earlier: kernel, later: id });
      }
      watches.set(kernel, [this.marks.get(kernel)!.offset / 4, first, later, watched.length]);
    }

    const step = bench.step(SOURCE, [
      "ptr",
      "ptr",
      "ptr",
      "ptr",
      "i32",
      "i32",
      "i32",
      "i32",
      "i32",
    ]);
    const table = bench.gpu.malloc(4 * watched.length);
    table.write(Int32Array.from(watched));
    this.#broken = bench.gpu.malloc(table.byteLength);
    const memory = [this.done, this.pinned ?? this.done, table, this.#broken];
    this.#kernelFor = (id, delay) => [step, ...memory, ...watches.get(id) ?? [0, 0, 0, 0], delay];
  }

  /** Launches the graph with each turn's kernels held, and gives the first failure. */
  async search(progress: (text: string) => void): Promise<Failure | undefined> {
    for (const turn of turnsOf(this.#topology)) {
      const found = await this.run(this.#kernelFor, turn, (launch) => {
        progress(`launch ${++this.launches}`);
        const breach = this.#breach();
        if (breach) return { ...breach, launch };
        this.expectDone();
        expect(this.#broken, 0);
      });
      if (found) {
        return { ...found, topology: this.#topology, around: [BEFORE.id, AFTER.id], ...turn };
      }
    }
  }

  /** Wrong bytes come first, since they can look like a missing wait. */
  #breach(): Breach | undefined {
    const [earlier] = this.undone();
    if (earlier !== undefined) return { earlier };
    const broken = this.#broken.read({ into: new Int32Array(this.pairs.length) });
    return this.pairs.find((_, i) => broken[i]);
  }
}
