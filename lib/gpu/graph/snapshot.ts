/** A graph as it was at one moment. */

import { isMemoryNode, kindOf, type Operation } from "./operation.ts";

/**
 * Nodes go by their positions. They and their edges keep the order in which they were made, since
 * that is how a runtime pairs them up in an update.
 */
export class Snapshot {
  readonly operations: readonly Operation[];
  /** The two ends of each edge in turn. */
  readonly edges: readonly number[];
  /** The positions, each after all that it waits for. */
  readonly order: Int32Array;
  /** The nodes on the longest path. */
  readonly longestChain: number;
  /** Whether the operations may not be the whole truth, because of calls through `gpu.raw`. */
  readonly exposed: boolean;

  /** Throws on a cycle, which HIP does not always notice. */
  constructor(operations: readonly Operation[], edges: readonly number[], exposed: boolean) {
    this.operations = operations;
    this.edges = edges;
    [this.order, this.longestChain] = sort(operations.length, edges);
    this.exposed = exposed;
  }

  /** Whether it is anything but a single chain, so that a runtime may spread it over streams. */
  get branches(): boolean {
    const count = this.operations.length;
    return this.longestChain < count || this.edges.length > 2 * Math.max(count - 1, 0);
  }

  /** Whether HIP's graph lacks a change that was made to it. */
  get withholds(): boolean {
    return this.operations.some((it) =>
      it.kind === "memset" ? it.isWithheld : it.kind === "child" && it.snapshot.withholds
    );
  }

  /** Throws if it allocates or frees, since HIP cannot copy such a graph. */
  requireCopyable(verb: string): void {
    if (!this.operations.some(isMemoryNode)) return;
    throw new TypeError(`A graph that allocates or frees memory cannot ${verb}`);
  }

  /** The end of the `hipGraphExecUpdateResult` name for the first difference, if there is one. */
  differenceFrom(other: Snapshot): string | undefined {
    const [ours, theirs] = [this.#describe(), other.#describe()];
    const at = ours.findIndex((part, i) => part !== theirs[i]);
    return ["TopologyChanged", "NodeTypeChanged", "ParametersChanged"][at];
  }

  #describe(): string[] {
    const fixed = (it: Operation): string =>
      it.kind === "copy" ? it.signature : it.kind === "child" ? `(${it.snapshot.#describe()})` : "";
    const { operations } = this;
    return [
      `${operations.length}:${this.edges}`,
      operations.map(kindOf).join(),
      operations.map(fixed).join(),
    ];
  }
}

/** Sorts nodes so that every edge points forward, and counts those on the longest path. */
export function sort(count: number, edges: readonly number[]): [Int32Array, number] {
  // Each node's edges are a linked list.
  const first = new Int32Array(count).fill(-1), next = new Int32Array(edges.length / 2);
  const waiting = new Int32Array(count), depth = new Int32Array(count);
  for (let edge = next.length - 1; edge >= 0; edge--) {
    next[edge] = first[edges[2 * edge]];
    first[edges[2 * edge]] = edge;
    waiting[edges[2 * edge + 1]]++;
  }
  const order = new Int32Array(count);
  let sorted = 0;
  for (let node = 0; node < count; node++) if (waiting[node] === 0) order[sorted++] = node;
  for (let i = 0; i < sorted; i++) {
    for (let edge = first[order[i]]; edge >= 0; edge = next[edge]) {
      const child = edges[2 * edge + 1];
      depth[child] = depth[order[i]] + 1;
      if (--waiting[child] === 0) order[sorted++] = child;
    }
  }
  if (sorted < count) throw new RangeError("The graph's edges form a cycle");
  return [order, count && depth[order[count - 1]] + 1];
}
