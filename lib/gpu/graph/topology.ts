/** Questions about a graph's edges. */

import type { GraphNode } from "./node.ts";

/** An edge: `from` finishes before `to` starts. */
export interface Edge {
  /** The earlier node. */
  from: GraphNode;
  /** The later node. */
  to: GraphNode;
}

const CHILDLESS: number[] = [];

/**
 * A graph's shape at one moment. Nodes go by their positions, and keep the order in which they and
 * their edges were made, since that decides how a runtime schedules them and pairs them up.
 * @internal
 */
export class Outline {
  readonly nodes: readonly GraphNode[];
  readonly children: readonly (readonly number[])[];
  readonly parentCounts: Int32Array;
  /** The nodes on the longest path. */
  readonly longestChain: number;
  /** The forms of the copies that a capture made, whose nodes are not known one by one. */
  readonly capturedCopies: readonly string[];
  readonly #edges: number[] = [];

  /** Throws if there is a cycle, which HIP does not always notice. */
  constructor(nodes: readonly GraphNode[], edges: readonly Edge[], copies: readonly string[]) {
    const position = new Int32Array((nodes.at(-1)?.serial ?? 0) + 1);
    if (edges.length > 0) nodes.forEach(({ serial }, i) => position[serial] = i);
    const children = new Array<number[]>(nodes.length).fill(CHILDLESS);
    this.parentCounts = new Int32Array(nodes.length);
    for (const { from, to } of edges) {
      const parent = position[from.serial];
      if (children[parent] === CHILDLESS) children[parent] = [];
      children[parent].push(position[to.serial]);
      this.parentCounts[position[to.serial]]++;
      this.#edges.push(position[from.serial], position[to.serial]);
    }
    this.nodes = nodes;
    this.children = children;
    this.capturedCopies = copies;
    this.longestChain = this.#measure();
  }

  /** Whether it is anything but a single chain, so that a runtime may spread it over streams. */
  get branches(): boolean {
    const count = this.nodes.length;
    return this.longestChain < count || this.#edges.length > 2 * Math.max(count - 1, 0);
  }

  /** The end of the `hipGraphExecUpdateResult` name for the first difference, if there is one. */
  differenceFrom(other: Outline): string | undefined {
    const [ours, theirs] = [this.#describe(), other.#describe()];
    const at = ours.findIndex((part, i) => part !== theirs[i]);
    return ["TopologyChanged", "NodeTypeChanged", "ParametersChanged"][at];
  }

  toString(): string {
    return `(${this.#describe().join(";")})`;
  }

  #describe(): string[] {
    return [
      this.#edges.join(),
      this.nodes.map(({ kind }) => kind).join(),
      this.nodes.map(({ form }) => form).join() + this.capturedCopies.join(),
    ];
  }

  #measure(): number {
    if (this.#edges.length === 0) return Math.min(this.nodes.length, 1);
    const waiting = this.parentCounts.slice();
    const length = new Int32Array(waiting.length);
    const order = [...waiting.keys()].filter((node) => waiting[node] === 0);
    for (const node of order) {
      for (const child of this.children[node]) {
        length[child] = Math.max(length[child], length[node] + 1);
        if (--waiting[child] === 0) order.push(child);
      }
    }
    if (order.length < waiting.length) throw new RangeError("The graph's edges form a cycle");
    return length.reduce((longest, edges) => Math.max(longest, edges + 1), 0);
  }
}

/** A graph in Graphviz's DOT language. */
export function toDot(nodes: readonly GraphNode[], edges: readonly Edge[]): string {
  return [
    "digraph {",
    ...nodes.map(({ serial, kind }) => `  n${serial} [label="${serial}: ${kind}"];`),
    ...edges.map(({ from, to }) => `  n${from.serial} -> n${to.serial};`),
    "}\n",
  ].join("\n");
}
