/** The shapes of graph that some runtimes crash on, or run out of order. */

import type { KnownBug } from "../../../ffi/backend.ts";
import { HOST_COPY } from "../memory/copy.ts";
import type { Scope } from "../resource.ts";
import type { GraphNode } from "./node.ts";
import { Outline } from "./topology.ts";

/** The longest chain that has been seen to instantiate on a runtime which recurses over it. */
const SAFE_CHAIN = 30_000;
/** The same for a launch that recurses, on the smaller stack of the thread that `run` may use. */
const SAFE_CHAIN_OFF_THREAD = 10_000;
/** A node's children are dealt out in turn to this many streams. */
const STREAMS = 4;

/** Refuses a graph that this runtime could not instantiate, or would launch wrongly. */
export function avoidGraphBugs(scope: Scope, outline: Outline): void {
  if (outline.longestChain > SAFE_CHAIN) scope.avoid("deep-graph-crashes");
  if (!outline.branches) return;
  const avoid = (bug: KnownBug, reaches: (outline: Outline) => boolean): void => {
    if (scope.avoids(bug) && reaches(outline)) scope.avoid(bug);
  };
  avoid(
    "deep-graph-crashes",
    ({ longestChain, nodes }) =>
      longestChain > SAFE_CHAIN_OFF_THREAD && nodes.some(({ kind }) => kind === "host"),
  );
  avoid("child-graph-loses-order", (it) => childrenOf(it).length > 0);
  avoid("host-copy-node-loses-order", hasHostCopy);
  avoid(
    "record-node-waits-for-one",
    ({ nodes, parentCounts }) =>
      nodes.some(({ kind }, i) => kind === "record" && parentCounts[i] > 1),
  );
  avoid("fork-loses-edges", forkLosesEdge);
  avoid("wide-fork-loses-edges", wideForkLosesEdge);
}

function hasHostCopy({ nodes, capturedCopies }: Outline): boolean {
  return nodes.some(({ form }) => form === HOST_COPY) || capturedCopies.includes(HOST_COPY);
}

/** Refuses a graph that this runtime would get wrong as a node of another, even of a chain. */
export function avoidChildBugs(scope: Scope, child: Outline): void {
  if (child.nodes.length === 0) scope.avoid("empty-child-graph-crashes");
  avoidGraphBugs(scope, child);
  if (!scope.avoids("child-graph-loses-order")) return;
  // Runtimes that schedule the outer graph soundly still cut a child into chains.
  if (childrenOf(child).some(({ branches }) => branches) || forkLosesEdge(child)) {
    scope.avoid("child-graph-loses-order");
  }
}

/** Refuses to disable a node that would then drop a wait. */
export function avoidDisablingBugs(scope: Scope, outline: Outline, node: GraphNode): void {
  const suspect = node.kind === "copy" || scope.avoids("disabled-node-loses-order");
  if (!suspect || !outline.branches) return;
  const at = outline.nodes.indexOf(node);
  const { children, parentCounts } = outline;
  // The first node is on the launch's stream, and a first child is on its parent's.
  const needsNoWait = parentCounts[at] === 0
    ? at === 0 || children[at].length === 0
    : parentCounts[at] === 1 && children.some((all, parent) => all[0] === at && parent < at);
  if (needsNoWait) return;
  scope.avoid("disabled-node-loses-order");
  if (node.kind === "copy" && !String(node.form).startsWith("pitched")) {
    scope.avoid("disabled-copy-loses-order");
  }
}

/** The graphs in a graph's child nodes. */
export function childrenOf({ nodes }: Outline): Outline[] {
  return nodes.flatMap(({ form }) => form instanceof Outline ? [form] : []);
}

/**
 * One scheduler cuts a graph into chains by a depth-first walk. Once a node's chain has gone on to
 * one child, it forgets that node's edges to children that the walk has already reached.
 */
function forkLosesEdge({ children }: Outline): boolean {
  const kept = children.map((): number[] => []);
  const lost: [number, number][] = [];
  const reached = new Set<number>();
  const beginsChain = new Set<number>();
  for (const start of children.keys()) {
    if (reached.has(start)) continue;
    reached.add(start);
    beginsChain.add(start);
    const path = [{ node: start, next: 0, continued: false }];
    for (let step = path.at(-1); step; step = path.at(-1)) {
      const child = children[step.node].at(step.next++);
      if (child === undefined) {
        path.pop();
      } else if (reached.has(child)) {
        if (step.continued) lost.push([step.node, child]);
        else kept[step.node].push(child);
        step.continued ||= beginsChain.has(child);
      } else {
        kept[step.node].push(child);
        reached.add(child);
        if (step.continued) beginsChain.add(child);
        step.continued = true;
        path.push({ node: child, next: 0, continued: false });
      }
    }
  }
  return lost.some(([from, to]) => !leadsTo(from, to, (node) => kept[node]));
}

/**
 * The other makes a node's fifth and later children wait only if they have a second parent. It
 * trusts an earlier child on the same stream to have waited, which one that has other parents, or
 * that was placed before its parent, may not have done.
 */
function wideForkLosesEdge({ children, parentCounts }: Outline): boolean {
  const forks = children.filter((all) => all.slice(STREAMS).some((it) => parentCounts[it] === 1));
  if (forks.length === 0) return false;
  return children.some((all, parent) => all.some((child) => child < parent)) ||
    forks.some((all) =>
      all.some((child, i) =>
        i > STREAMS && i % STREAMS > 0 && parentCounts[child] === 1 &&
        parentCounts[all[i % STREAMS]] > 1
      )
    );
}

/** Whether following `next` from one thing, no times or more, reaches another. */
export function leadsTo<T>(from: T, to: T, next: (each: T) => Iterable<T>): boolean {
  const seen = new Set([from]);
  for (const each of seen) {
    if (each === to) return true;
    for (const following of next(each)) seen.add(following);
  }
  return false;
}
