/** A graph's nodes, with what each one needs in order to run. */

import type { Resource } from "../resource.ts";
import type { Graph } from "./graph.ts";
import type { HostCall } from "./host.ts";
import type { Outline } from "./topology.ts";

/** What a node does. */
export type NodeKind =
  | "kernel"
  | "copy"
  | "memset"
  | "host"
  | "child"
  | "empty"
  | "wait"
  | "record"
  | "other";

/** The kinds in the order of `hipGraphNodeType`. */
export const NODE_KINDS: readonly NodeKind[] = [
  "kernel",
  "copy",
  "memset",
  "host",
  "child",
  "empty",
  "wait",
  "record",
];

/**
 * Something that HIP knows only by its address, and that has to outlive every launch.
 * @internal
 */
export type Use = Resource | ArrayBufferView | HostCall;

/**
 * A copy's kinds of memory, or a child's shape.
 * @internal
 */
export type Form = string | Outline | undefined;

/** Where a new node goes. */
export interface NodeOptions {
  /** The nodes that must finish before it starts. */
  after?: readonly GraphNode[];
}

/** A step of a graph. It lasts until it is removed or its graph is disposed. */
export class GraphNode {
  /** What it does. A fill is a kernel. */
  readonly kind: NodeKind;
  /** The graph that it belongs to. */
  readonly graph: Graph;
  /**
   * Its place in the order in which the graph's nodes were made.
   * @ignore
   */
  readonly serial: number;
  /** @ignore */
  readonly uses: readonly Use[];
  /**
   * What an update may not change in a copy or a child. Unknown for a captured node.
   * @ignore
   */
  readonly form: Form;
  /** @ignore */
  removed = false;

  /** @ignore */
  constructor(
    graph: Graph,
    serial: number,
    kind: NodeKind,
    uses: readonly Use[],
    form: Form,
  ) {
    this.graph = graph;
    this.serial = serial;
    this.kind = kind;
    this.uses = uses;
    this.form = form;
  }

  /** HIP's `hipGraphNode_t`, for calls through `gpu.raw`. */
  get handle(): bigint {
    if (this.removed) throw new TypeError("The node was removed from its graph");
    if (this.graph.disposed) throw new TypeError("The node's graph was disposed");
    return this.graph.handleAt(this.serial);
  }
}
