/** A graph in Graphviz's DOT language. */

import type { NodeState } from "./node.ts";
import { kindOf } from "./operation.ts";

export function toDot(
  nodes: readonly NodeState[],
  edges: readonly (readonly NodeState[])[],
): string {
  return [
    "digraph {",
    ...nodes.map(({ serial, operation }) =>
      `  n${serial} [label="${serial}: ${kindOf(operation)}"];`
    ),
    ...edges.map(([from, to]) => `  n${from.serial} -> n${to.serial};`),
    "}\n",
  ].join("\n");
}
