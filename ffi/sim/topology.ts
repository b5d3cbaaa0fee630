/** Graphs as they are built: nodes and edges. */

import type { Operation } from "./operation.ts";
import { type Handles, newHandle } from "./table.ts";

/** A node of a graph. Its edges keep the order in which they were added. */
export interface Node {
  /** Handles rise, so they also tell which node is the older. */
  readonly handle: bigint;
  /** The handle of the node of which this is a clone, at any remove, or else its own. */
  readonly identity: bigint;
  /** The graph that holds it. */
  readonly graph: Graph;
  /** What it does. */
  operation: Operation;
  /** The nodes that it follows. */
  readonly before: Set<Node>;
  /** The nodes that follow it. */
  readonly after: Set<Node>;
}

/** Makes `to` follow `from`. */
export function link(from: Node, to: Node): void {
  from.after.add(to);
  to.before.add(from);
}

/** Removes an edge, and says whether there was one. */
export function unlink(from: Node, to: Node): boolean {
  return from.after.delete(to) && to.before.delete(from);
}

/** A graph that can still be edited. */
export class Graph {
  readonly #registry: Handles<Node>;
  readonly #byIdentity = new Map<bigint, Node>();

  /** Makes an empty graph, whose nodes will be listed in `registry` while they live. */
  constructor(registry: Handles<Node>, readonly device: number, readonly isClone = false) {
    this.#registry = registry;
  }

  /** The nodes, oldest first. */
  get nodes(): Node[] {
    return [...this.#byIdentity.values()];
  }

  /** Adds a node that follows `dependencies`. */
  add(operation: Operation, dependencies: Iterable<Node>, original?: Node): Node {
    const handle = newHandle();
    const identity = original?.identity ?? handle;
    const node: Node = {
      handle,
      identity,
      graph: this,
      operation,
      before: new Set(),
      after: new Set(),
    };
    for (const dependency of dependencies) link(dependency, node);
    this.#byIdentity.set(identity, node);
    this.#registry.set(handle, node);
    return node;
  }

  /** Removes a node and its edges. */
  remove(node: Node): void {
    for (const from of node.before) unlink(from, node);
    for (const to of node.after) unlink(node, to);
    this.#byIdentity.delete(node.identity);
    this.#registry.delete(node.handle);
  }

  /** Retires the handles of all the nodes. */
  destroy(): void {
    for (const { handle } of this.#byIdentity.values()) this.#registry.delete(handle);
  }

  /** This graph's counterpart of a node in a graph that it is related to by cloning. */
  counterpart(node: Node): Node | undefined {
    return this.#byIdentity.get(node.identity);
  }

  /** A copy with nodes of its own. */
  clone(): Graph {
    const copy = new Graph(this.#registry, this.device, true);
    const { nodes } = this;
    for (const node of nodes) copy.add(node.operation, [], node);
    for (const from of nodes) {
      for (const to of from.after) link(copy.counterpart(from)!, copy.counterpart(to)!);
    }
    return copy;
  }

  /** The nodes in the order in which HIP lists and matches them, or `undefined` if there is a cycle. */
  sorted(): Node[] | undefined {
    const { nodes } = this;
    const unmet = new Map(nodes.map((node) => [node, node.before.size]));
    const ready = nodes.filter((node) => node.before.size === 0);
    for (const node of ready) {
      for (const follower of node.after) {
        const left = unmet.get(follower)! - 1;
        unmet.set(follower, left);
        if (left === 0) ready.push(follower);
      }
    }
    return ready.length === nodes.length ? ready : undefined;
  }
}
