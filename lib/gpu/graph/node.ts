/** A graph's nodes and edges, as users see them. */

import { notA } from "../validate.ts";
import type { Graph } from "./graph.ts";
import type { GraphState } from "./graph_state.ts";
import { kindOf, type NodeKind, type Operation } from "./operation.ts";
import { type NodeParameters, readParameters } from "./parameters.ts";

/** Where a new node goes. */
export interface NodeOptions {
  /** The nodes that must finish before it starts. */
  after?: readonly GraphNode[];
}

/** An edge: `from` finishes before `to` starts. */
export interface Edge {
  /** The earlier node. */
  from: GraphNode;
  /** The later node. */
  to: GraphNode;
}

export class NodeState {
  readonly graph: GraphState;
  /** Its place in the order in which the graph's nodes were made. */
  readonly serial: number;
  #facade: GraphNode | undefined;
  operation: Operation;
  removed = false;

  constructor(graph: GraphState, serial: number, operation: Operation) {
    this.graph = graph;
    this.serial = serial;
    this.operation = operation;
  }

  get facade(): GraphNode {
    return this.#facade ??= new GraphNode(this);
  }

  requireLive(): void {
    if (this.removed) throw new TypeError("The node was removed from its graph");
    if (this.graph.disposed) throw new TypeError("The node's graph was disposed");
  }

  get handle(): bigint {
    this.requireLive();
    return this.graph.handleAt(this.serial);
  }
}

/** The state behind a node. `name` is the argument to blame if it is something else. */
export let nodeStateOf: (node: unknown, name: string) => NodeState;

/** A step of a graph. It lasts until it is removed or its graph is disposed. */
export class GraphNode {
  /** What it does. A fill is a kernel. */
  readonly kind: NodeKind;
  /** The graph that it belongs to. */
  readonly graph: Graph;
  readonly #state: NodeState;

  /** Only the toolkit has a state to pass. */
  constructor(state: object) {
    this.#state = state as NodeState;
    this.kind = kindOf(this.#state.operation);
    this.graph = this.#state.graph.facade;
  }

  static {
    nodeStateOf = (node, name) => {
      if (typeof node === "object" && node !== null && #state in node) return node.#state;
      throw notA(name, "a GraphNode", node);
    };
  }

  /** Its own parameters, as HIP reports them. A change to an executable leaves them alone. */
  parameters(): NodeParameters {
    const { graph, handle, operation } = this.#state;
    return readParameters(graph.scope, handle, operation);
  }

  /** HIP's `hipGraphNode_t`, for calls through `gpu.raw`. */
  get handle(): bigint {
    const { graph, handle } = this.#state;
    graph.expose();
    return handle;
  }
}
