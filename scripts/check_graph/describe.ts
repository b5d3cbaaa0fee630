/** Says what went wrong, in the dump's names. */

import type { Failure } from "./survey.ts";
import { AFTER, allNodes, BEFORE, neighboursOf, type Node, type Topology } from "./topology.ts";

const MAX_SYMBOL_LENGTH = 100;
const MAX_LISTED = 20;

function nameOf({ id, kind, symbol = "", direction, disabled }: Node): string {
  const short = symbol.length > MAX_SYMBOL_LENGTH
    ? `${symbol.slice(0, MAX_SYMBOL_LENGTH)}…`
    : symbol;
  return `${id} (${[disabled && "disabled", kind, short, direction].filter(Boolean).join(" ")})`;
}

/** What happened, in a sentence. */
export function describeBreach({ topology, earlier = "", later, crash }: Failure): string {
  if (crash) return `The graph ends the process with ${crash}.`;
  const names = new Map(allNodes(topology).map((node) => [node.id, nameOf(node)]))
    .set(BEFORE.id, "the stream's earlier work").set(AFTER.id, "The stream's later work");
  return later === undefined
    ? `${names.get(earlier)} wrote the wrong bytes, or none.`
    : `${names.get(later)} did not wait for ${names.get(earlier)}.`;
}

/** A line for each of the first nodes, with its parents. */
export function describeNodes({ nodes, edges }: Topology, inside = ""): string[] {
  const { parents } = neighboursOf(edges);
  return nodes.flatMap((node) => {
    const after = parents.get(node.id)?.slice(0, MAX_LISTED).join(", ");
    return [
      `${nameOf(node)}, ${after ? `after ${after}` : "a root"}${inside}`,
      ...node.inner ? describeNodes(node.inner, ` in ${node.id}`) : [],
    ];
  }).slice(0, MAX_LISTED);
}

/** The first of a runtime's known bugs that a shrunk failure looks like. */
export function matchBug({ topology, ...breach }: Failure, known: ReadonlySet<string>) {
  const nodes = allNodes(topology);
  const { parents, children } = neighboursOf(topology.edges);
  const node = (id?: string) => nodes.find((it) => it.id === id);
  const widest = children.values().reduce((most, { length }) => Math.max(most, length), 0);
  const isRoot = ({ id }: Node) => !parents.has(id);
  const isPlain = nodes.every(({ kind, disabled }) => kind !== "child" && !disabled);
  const signs: Record<string, boolean> = breach.crash
    ? {
      "nested-child-graph-crashes": nodes.some(({ inner }) => inner?.nodes.some((it) => it.inner)),
      "child-among-many-branches-crashes": nodes.some(({ inner }) => inner),
      "deep-graph-crashes": nodes.length > 10_000,
    }
    : breach.later === undefined
    ? { "memset-node-value-is-overwritten": node(breach.earlier)?.kind === "memset" }
    : {
      "second-root-starts-early": breach.earlier === BEFORE.id &&
        topology.nodes.filter(isRoot).length > 1,
      "disabled-copy-loses-order": nodes.some((it) => it.disabled && it.kind === "copy"),
      "disabled-node-loses-order": nodes.some((it) => it.disabled),
      "host-copy-node-loses-order": nodes.some((it) => it.direction === "HtoH"),
      "fork-after-child-loses-order": nodes.some((it) => it.inner && children.get(it.id)?.[1]),
      "child-graph-loses-order": nodes.some((it) => it.inner),
      "record-node-waits-for-one": nodes.some((it) =>
        it.kind === "record" && parents.get(it.id)?.[1]
      ),
      "wide-fork-loses-edges": isPlain && widest >= 5,
      "fork-loses-edges": isPlain && widest >= 2,
    };
  return Object.keys(signs).find((id) => signs[id] && known.has(id));
}
