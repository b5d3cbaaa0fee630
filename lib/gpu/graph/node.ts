/** A graph's nodes and edges, as users see them. */

import { Facade, stateOf } from "../state.ts";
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
  static readonly described = "a GraphNode";
  readonly graph: GraphState;
  /** Its place in the order in which the graph's nodes were made. */
  readonly serial: number;
  readonly facade: GraphNode;
  operation: Operation;
  removed = false;

  constructor(graph: GraphState, serial: number, operation: Operation) {
    this.graph = graph;
    this.serial = serial;
    this.operation = operation;
    this.facade = new GraphNode(this);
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

/** A step of a graph. It lasts until it is removed or its graph is disposed. */
export class GraphNode extends Facade {
  /** What it does. A fill is a kernel. */
  get kind(): NodeKind {
    return kindOf(stateOf(NodeState, this).operation);
  }

  /** The graph that it belongs to. */
  get graph(): Graph {
    return stateOf(NodeState, this).graph.facade;
  }

  /** Its own parameters, as HIP reports them. A change to an executable leaves them alone. */
  parameters(): NodeParameters {
    const { graph, handle, operation } = stateOf(NodeState, this);
    return readParameters(graph.scope, handle, operation);
  }

  /** HIP's `hipGraphNode_t`, for calls through `gpu.raw`. */
  get handle(): bigint {
    const { graph, handle } = stateOf(NodeState, this);
    graph.expose();
    return handle;
  }
}
