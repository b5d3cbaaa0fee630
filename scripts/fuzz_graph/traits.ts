/** What a program has in it. Once it is shrunk, that is what its failure needs. */

import {
  allGraphs,
  allNodes,
  type Node,
  type Operation,
  placesOf,
  type Program,
  type Step,
  worksOf,
} from "./program.ts";

export type Trait =
  | Operation["kind"]
  | Step["kind"]
  /** Of the failure: it is a crash or a hang. */
  | "crash"
  | "capture"
  | "change"
  | "earlier work"
  | "branches"
  | "fork"
  | "wide fork"
  | "join"
  | "nested child"
  | "16 nodes"
  | "pinned memory"
  | "pinned memset"
  | "pitched memset"
  | "pitched memset of wide elements";

function widestFork(graph: readonly Node[]): number {
  const children = Map.groupBy(graph.flatMap(({ after }) => after), (id) => id);
  return Math.max(0, ...[...children.values()].map(({ length }) => length));
}

export function traitsOf(program: Program): Set<Trait> {
  const { captured, nodes, steps } = program;
  const [graphs, all, works] = [allGraphs(nodes), allNodes(nodes), worksOf(program)];
  const kinds = [...all.map(({ operation }) => operation), ...works, ...steps].map(({ kind }) =>
    kind
  );
  const memsets = works.filter((work) => work.kind === "memset");
  const pitched = memsets.filter(({ to }) => to.rows > 1);
  const fork = Math.max(...graphs.map(widestFork));
  const hasRoots = graphs.some((graph) =>
    graph.filter(({ after }) => after.length === 0).length > 1
  );
  const held: [Trait, unknown][] = [
    ["capture", captured],
    ["change", kinds.includes("set") || kinds.includes("update")],
    ["earlier work", kinds.includes("stream") || kinds.includes("queue")],
    ["branches", hasRoots || fork > 1],
    ["fork", fork > 1],
    ["wide fork", fork > 4],
    ["join", all.some(({ after }) => after.length > 1)],
    ["nested child", graphs.slice(1).flat().some(({ operation }) => operation.kind === "child")],
    // An allocation stands for four nodes.
    ["16 nodes", all.length + 3 * kinds.filter((kind) => kind === "malloc").length >= 16],
    ["pinned memory", works.flatMap(placesOf).some(({ buffer }) => buffer === "h")],
    ["pinned memset", memsets.some(({ to }) => to.buffer === "h")],
    ["pitched memset", pitched.length > 0],
    ["pitched memset of wide elements", pitched.some(({ elementSize }) => elementSize > 1)],
  ];
  return new Set([...kinds, ...held.flatMap(([trait, holds]) => holds ? trait : [])]);
}
