/** Which of the runtime's bugs a graph would meet, if HIP were given it as it is. */

import type { KnownBug, Repair } from "../../../ffi/known_bugs.ts";
import { type Memset, memsetBugs } from "../memory/memset.ts";
import type { Scope } from "../scope.ts";
import type { Operation } from "./operation.ts";
import type { Snapshot } from "./snapshot.ts";

/** The runtime recurses over a chain. This many nodes fit the stack of any thread that Deno has. */
const SAFE_CHAIN = 10_000;

/** The bugs that one node would meet. */
export function operationBugs(scope: Scope, operation: Operation): readonly KnownBug[] {
  switch (operation.kind) {
    case "memset":
      return operation.standIn?.bugs ?? memsetBugs(scope, operation, "node");
    case "copy":
      return operation.devicesBeside(scope.device).length > 0
        ? scope.bugsFor("copy-on-stream")
        : [];
    case "child":
      return [
        ...scope.bugsFor("inline-children"),
        ...graphBugs(scope, operation.snapshot),
      ];
    case "raw":
      return operation.type === "child" ? scope.bugsFor("inline-children") : [];
    default:
      return [];
  }
}

/**
 * The bugs that a graph would meet, with all its nodes enabled. A runtime walks a graph from its
 * oldest node, so it takes even a chain for branches unless it `beginsWithOldest`.
 */
export function graphBugs(
  scope: Scope,
  snapshot: Snapshot,
  beginsWithOldest = !snapshot.order[0],
): KnownBug[] {
  if (!scope.mayRepair) return [];
  const where = (applies: boolean, repair: Repair): readonly KnownBug[] =>
    applies ? scope.bugsFor(repair) : [];
  const bugs = new Set([
    ...where(snapshot.branches || !beginsWithOldest, "chain"),
    ...where(snapshot.longestChain > SAFE_CHAIN, "split"),
  ]);
  for (const operation of snapshot.operations) {
    for (const bug of operationBugs(scope, operation)) bugs.add(bug);
  }
  return [...bugs];
}

/** A node's new operation, given alone or in an update of `all` the nodes. */
interface Change {
  readonly from: Operation;
  readonly to: Operation;
  readonly all: boolean;
  readonly disabled: boolean;
}

function shapeOf({ span, elementSize }: Memset): string {
  return [elementSize, span.width, span.height * span.depth].join();
}

/** The changes that each bug spoils. A bug that is not listed here spoils all but a kernel's. */
const SPOILS: Partial<Record<KnownBug, (change: Change) => boolean>> = {
  "changed-copy-node-is-stale": ({ from, to, all, disabled }) =>
    to.kind === "copy" && (!all || disabled || from.kind !== "copy" || !from.equals(to)),
  "pitched-memset-update-fails": ({ from, to, all }) =>
    to.kind === "memset" && to.span.height * to.span.depth > 1 &&
    (all || from.kind !== "memset" || shapeOf(from) !== shapeOf(to)),
};

/** The bugs that a change to an executable would meet. */
export function changeBugs(scope: Scope, change: Change): KnownBug[] {
  const { to } = change;
  return scope.bugsFor("instantiate-again").filter((bug) =>
    to.kind === "raw"
      ? to.type === "copy" || to.type === "memset"
      : SPOILS[bug]?.(change) ?? to.kind !== "kernel"
  );
}
