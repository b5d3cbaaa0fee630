/** A graph has one right result only if its edges order every two nodes that touch the same byte. */

import {
  endOf,
  mapGraphs,
  type Node,
  nodeWorks,
  type Place,
  placesOf,
  type Program,
  rowStarts,
  type Work,
} from "./program.ts";

export function overlap(one: Place, other: Place): boolean {
  if (one.buffer !== other.buffer) return false;
  if (endOf(one) <= other.offset || endOf(other) <= one.offset) return false;
  const others = rowStarts(other);
  return rowStarts(one).some((x) => others.some((y) => x < y + other.width && y < x + one.width));
}

function conflict(one: Work, other: Work): boolean {
  return placesOf(one).some((place) => overlap(place, other.to)) ||
    placesOf(other).some((place) => overlap(place, one.to));
}

/** Adds the edges that a program needs to be free of races, and tells `added` of each. */
export function orderConflicts(
  program: Program,
  added?: (from: Node, to: Node) => void,
): Program {
  const order = (graph: readonly Node[]): Node[] => {
    const works = graph.map((node) => nodeWorks([node], program.steps));
    const ancestors = new Map<number, Set<number>>();
    return graph.map((node, i) => {
      const [after, above] = [[...node.after], new Set<number>()];
      const inherit = (id: number): void => {
        for (const ancestor of [id, ...ancestors.get(id)!]) above.add(ancestor);
      };
      after.forEach(inherit);
      // The nearest comes first, since an edge from it may make others needless.
      for (let j = i - 1; j >= 0; j--) {
        if (above.has(graph[j].id)) continue;
        if (!works[i].some((one) => works[j].some((other) => conflict(one, other)))) continue;
        added?.(graph[j], node);
        after.push(graph[j].id);
        inherit(graph[j].id);
      }
      ancestors.set(node.id, above);
      return { ...node, after };
    });
  };
  return { ...program, nodes: mapGraphs(program.nodes, order) };
}
