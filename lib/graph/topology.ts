/** Questions about a graph's edges. */

import type { GraphNode } from "./node.ts";

/** An edge: `from` finishes before `to` starts. */
export interface Edge {
  /** The earlier node. */
  from: GraphNode;
  /** The later node. */
  to: GraphNode;
}

/** The nodes on the longest path. Throws if there is a cycle, which HIP does not always notice. */
export function longestChain(nodes: readonly GraphNode[]): number {
  const size = (nodes.at(-1)?.serial ?? 0) + 1;
  const children = new Int32Array(size);
  const length = new Int32Array(size);
  for (const { parents } of nodes) for (const { serial } of parents) children[serial]++;
  const order = nodes.filter(({ serial }) => children[serial] === 0);
  let longest = 0;
  for (const node of order) {
    const below = length[node.serial] + 1;
    longest = Math.max(longest, below);
    for (const parent of node.parents) {
      length[parent.serial] = Math.max(length[parent.serial], below);
      if (--children[parent.serial] === 0) order.push(parent);
    }
  }
  if (order.length < nodes.length) throw new RangeError("The graph's edges form a cycle");
  return longest;
}

/**
 * What must agree before one graph can update another, with nodes paired in order of creation.
 * @internal
 */
export class Outline {
  readonly nodes: readonly GraphNode[];
  /** For each node, its parents' positions and then -1. */
  readonly #edges: number[] = [];
  readonly #capturedCopies: string;

  constructor(nodes: readonly GraphNode[], capturedCopies: string) {
    this.nodes = nodes;
    this.#capturedCopies = capturedCopies;
    const position = new Int32Array((nodes.at(-1)?.serial ?? 0) + 1);
    nodes.forEach(({ serial }, i) => position[serial] = i);
    for (const { parents } of nodes) {
      for (const { serial } of parents) this.#edges.push(position[serial]);
      this.#edges.push(-1);
    }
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
      this.nodes.map(({ form }) => form).join() + this.#capturedCopies,
    ];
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
