/** Reading, copying and pruning one of HIP's graphs, by its handle. */

import { OUT32, OUT64 } from "../out.ts";
import type { Scope } from "../scope.ts";
import type { NodeKind } from "./operation.ts";

/** In the order of `hipGraphNodeType`. The two others are those of external semaphores. */
const KINDS: readonly NodeKind[] = [
  "kernel",
  "copy",
  "memset",
  "host",
  "child",
  "empty",
  "wait",
  "record",
  "other",
  "other",
  "malloc",
  "free",
];

/** Asking HIP for one counterpart takes time in proportion to the graph. */
const MOST_ASKED = 64;
const SAMPLES = 8;

export function createGraph(scope: Scope): bigint {
  scope.ok("hipGraphCreate", scope.device.enter().hipGraphCreate(OUT64, 0));
  return OUT64[0];
}

export function destroyGraph(scope: Scope, graph: bigint): void {
  scope.ok("hipGraphDestroy", scope.device.enter().hipGraphDestroy(graph));
}

function listNodes(scope: Scope, graph: bigint): BigUint64Array {
  const api = scope.device.enter();
  scope.ok("hipGraphGetNodes", api.hipGraphGetNodes(graph, null, OUT64));
  const nodes = new BigUint64Array(Number(OUT64[0]));
  if (nodes.length > 0) scope.ok("hipGraphGetNodes", api.hipGraphGetNodes(graph, nodes, OUT64));
  return nodes;
}

export function readNodes(scope: Scope, graph: bigint): bigint[] {
  return [...listNodes(scope, graph)];
}

export function readKind(scope: Scope, node: bigint): NodeKind {
  scope.ok("hipGraphNodeGetType", scope.device.enter().hipGraphNodeGetType(node, OUT32));
  return KINDS[scope.device.backend.nodeType(OUT32[0])] ?? "other";
}

/** The two ends of each edge in turn, as positions in `nodes`. */
export function readEdges(scope: Scope, graph: bigint, nodes: readonly bigint[]): number[] {
  if (nodes.length < 2) return [];
  const api = scope.device.enter();
  scope.ok("hipGraphGetEdges", api.hipGraphGetEdges(graph, null, null, OUT64));
  const [from, to] = [0, 1].map(() => new BigUint64Array(Number(OUT64[0])));
  if (from.length > 0) scope.ok("hipGraphGetEdges", api.hipGraphGetEdges(graph, from, to, OUT64));
  const positions = new Map(nodes.map((node, i) => [node, i]));
  return [...from].flatMap((node, i) => [positions.get(node)!, positions.get(to[i])!]);
}

export function cloneGraph(scope: Scope, graph: bigint): bigint {
  scope.ok("hipGraphClone", scope.device.enter().hipGraphClone(OUT64, graph));
  return OUT64[0];
}

/**
 * The counterparts in a fresh clone of a graph's nodes. A large clone lists them in the same order
 * as its original, which is tested on a sample.
 */
export function findInClone(
  scope: Scope,
  graph: bigint,
  nodes: readonly bigint[],
  clone: bigint,
): bigint[] {
  const ask = (node: bigint): bigint => {
    const status = scope.device.enter().hipGraphNodeFindInClone(OUT64, node, clone);
    scope.ok("hipGraphNodeFindInClone", status);
    return OUT64[0];
  };
  if (nodes.length <= MOST_ASKED) return nodes.map(ask);
  const [originals, twins] = [listNodes(scope, graph), listNodes(scope, clone)];
  let places: Map<bigint, number> | undefined;
  const found = nodes.map((node, i) => {
    if (originals[i] === node) return twins[i];
    places ??= new Map(Array.from(originals, (original, place) => [original, place]));
    return twins[places.get(node)!];
  });
  const stride = Math.ceil(nodes.length / SAMPLES);
  return nodes.every((node, i) => i % stride > 0 || ask(node) === found[i])
    ? found
    : nodes.map(ask);
}

export function destroyNode(scope: Scope, node: bigint): void {
  scope.ok("hipGraphDestroyNode", scope.device.enter().hipGraphDestroyNode(node));
}

/** Adds or removes edges, given as the two ends of each in turn. */
export function changeEdges(
  scope: Scope,
  graph: bigint,
  change: "Add" | "Remove",
  ends: readonly bigint[],
): void {
  if (ends.length === 0) return;
  const [from, to] = [0, 1].map((side) =>
    BigUint64Array.from(ends.filter((_, i) => i % 2 === side))
  );
  const call = `hipGraph${change}Dependencies` as const;
  scope.ok(call, scope.device.enter()[call](graph, from, to, BigInt(from.length)));
}
