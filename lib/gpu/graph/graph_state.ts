/** One of HIP's graphs, and the library's record of what is in it. */

import { fillLaunch } from "../memory/fill.ts";
import { patternOf, refusingBugs } from "../memory/memset.ts";
import { addAllocationNode, type GraphAllocation } from "../memory/ordered.ts";
import { OUT64 } from "../out.ts";
import { ResourceState } from "../resource.ts";
import type { Scope } from "../scope.ts";
import { notA } from "../validate.ts";
import { toDot } from "./dot.ts";
import type { Graph } from "./graph.ts";
import { type GraphNode, type NodeOptions, NodeState, nodeStateOf } from "./node.ts";
import {
  type Addable,
  addNode,
  kindOf,
  type NodeKind,
  type Operation,
  requireReplaceable,
  setNode,
  type Settable,
} from "./operation.ts";
import {
  changeEdges,
  cloneGraph,
  createGraph,
  destroyGraph,
  destroyNode,
  findInClone,
  readEdges,
  readKind,
  readNodes,
} from "./query.ts";
import { References } from "./references.ts";
import { changeBugs } from "./repair.ts";
import { Snapshot } from "./snapshot.ts";

const NONE: never[] = [];
let parentHandles = new BigUint64Array(16);

/** The kind of node that HIP holds for an operation. */
function kindInHip(operation: Operation): NodeKind {
  if ("allocation" in operation && operation.allocation.early) return "empty";
  return operation.kind === "memset" && operation.standIn?.kind || kindOf(operation);
}

export class GraphState extends ResourceState {
  static override readonly described = "a Graph";
  facade!: Graph;
  /** In a clone, the counterpart of each node of the original, by its serial number. */
  readonly #counterparts: NodeState[] = [];
  #original: GraphState | undefined;
  /** In the order in which they were made, until `nodes()` drops those that were removed. */
  #nodes: NodeState[] = [];
  /** Their handles, by serial number. A bigint in each node would double the objects that the collector moves. */
  #handles = new BigUint64Array(8);
  #serials = 0;
  /** The two ends of each edge in turn, in the order in which the edges were made. */
  #edges: NodeState[] = [];
  /** What its nodes allocate or free. */
  readonly #memory = new Set<GraphAllocation>();
  #removals = false;
  /** Whether a handle has been given out, so that HIP has to be asked what the graph holds. */
  #exposed = false;

  constructor(scope: Scope, handle: bigint) {
    super(scope, "graph", handle);
  }

  static create(scope: Scope): GraphState {
    return new GraphState(scope, createGraph(scope));
  }

  override expose(): bigint {
    this.#exposed = true;
    return this.handle;
  }

  handleAt(serial: number): bigint {
    return this.#handles[serial];
  }

  /** A node's state, provided that it is one of this graph's. */
  own(node: GraphNode): NodeState {
    const state = nodeStateOf(node, "node");
    if (state.graph !== this) throw new TypeError("The node belongs to another graph");
    return state;
  }

  add(operation: Addable, options: NodeOptions | undefined): GraphNode {
    const parents = this.#parents(options?.after);
    let given = operation;
    if (operation.kind === "memset") {
      const bugs = refusingBugs(this.scope, operation);
      if (this.scope.repairs(bugs)) {
        given = fillLaunch(operation.span, patternOf(operation));
        operation = { ...operation, standIn: { kind: "kernel", bugs } };
      }
    }
    addNode(this.scope, this.handle, parentHandles, parents.length, given);
    if (operation.kind === "child" && operation.snapshot.exposed) this.#exposed = true;
    return this.#added(operation, parents);
  }

  malloc(byteLength: number, options: NodeOptions | undefined): [GraphNode, GraphAllocation] {
    const parents = this.#parents(options?.after);
    const place = [
      this.handle,
      parents.length > 0 ? parentHandles : null,
      BigInt(parents.length),
    ] as const;
    const allocation = addAllocationNode(this.scope, byteLength, ...place);
    return [this.#added({ kind: "malloc", allocation }, parents), allocation];
  }

  /** Gives a node another operation, for the executables that are made afterwards. */
  set(node: NodeState, operation: Settable): void {
    const old = node.operation;
    requireReplaceable(old, operation);
    // AMD's runtime reads the old kernel.
    if (old.kind === "kernel") old.kernel.module.requireForGraph();
    const bugs = changeBugs(this.scope, { from: old, to: operation, all: true, disabled: false });
    const standIn = old.kind === "memset" && old.standIn ||
      this.scope.repairs(bugs) && { kind: "memset", bugs } as const;
    if (standIn && operation.kind === "memset") {
      node.operation = { ...operation, standIn, isWithheld: true };
    } else {
      setNode(this.scope, node.handle, operation);
      node.operation = operation;
    }
  }

  changeEdge(change: "Add" | "Remove", from: NodeState, to: NodeState): void {
    if (from === to) throw new RangeError("An edge cannot join a node to itself");
    if (change === "Remove") this.#requireRemovable();
    changeEdges(this.scope, this.handle, change, [from.handle, to.handle]);
    if (change === "Add") return void this.#edges.push(from, to);
    const at = this.#edges.findIndex((it, i, all) =>
      i % 2 === 0 && it === from && all[i + 1] === to
    );
    if (at >= 0) this.#edges.splice(at, 2);
  }

  remove(node: NodeState): void {
    const { scope, handle } = this;
    this.#requireRemovable();
    if (scope.repairs(scope.bugsFor("unlink-first"))) {
      this.nodes();
      const ends = this.#edges.filter((it, i, all) => it === node || all[i ^ 1] === node);
      changeEdges(scope, handle, "Remove", ends.map((it) => it.handle));
    }
    destroyNode(scope, node.handle);
    node.removed = this.#removals = true;
  }

  /** The nodes, in the order in which they were added. */
  nodes(): readonly NodeState[] {
    this.handleOn(this.device);
    if (this.#exposed) {
      this.read();
    } else if (this.#removals) {
      this.#nodes = this.#nodes.filter(({ removed }) => !removed);
      this.#edges = this.#edges.filter((it, i, all) => !it.removed && !all[i ^ 1].removed);
      this.#removals = false;
    }
    return this.#nodes;
  }

  /** The edges as the runtime reports them, sorted by their first node and then their second. */
  readEdges(): [NodeState, NodeState][] {
    const ends = this.#readEnds(this.nodes());
    return ends.flatMap((from, i): [NodeState, NodeState][] => i % 2 ? [] : [[from, ends[i + 1]]])
      .sort(([a, b], [c, d]) => a.serial - c.serial || b.serial - d.serial);
  }

  /** Brings the record into line with HIP. `made` has the operations of nodes that are new to it. */
  read(made: ReadonlyMap<bigint, Operation> = new Map()): void {
    const unknown = new Set(readNodes(this.scope, this.handle));
    this.#nodes = this.#nodes.filter((node) => {
      const handle = this.#handles[node.serial];
      // A new node can have the address of one that was destroyed.
      node.removed ||= !unknown.has(handle) ||
        readKind(this.scope, handle) !== kindInHip(node.operation);
      return !node.removed && unknown.delete(handle);
    });
    for (const [handle, operation] of made) {
      if (unknown.delete(handle)) this.#record(handle, operation);
    }
    for (const handle of unknown) {
      this.#record(handle, { kind: "raw", type: readKind(this.scope, handle) });
      this.#exposed = true;
    }
    this.#edges = this.#readEnds(this.#nodes);
  }

  /** The graph as it is now, checked to be safe for HIP to copy. */
  snapshot(): { nodes: readonly NodeState[]; snapshot: Snapshot; references: References } {
    const nodes = this.nodes().slice();
    const operations = nodes.map(({ operation }) => operation);
    const references = new References(this.device.runtime, operations);
    const snapshot = new Snapshot(operations, this.#edgesBetween(nodes), this.#exposed);
    return { nodes, snapshot, references };
  }

  toDot(): string {
    const nodes = this.nodes();
    const operations = nodes.map(({ operation }) => operation);
    return toDot(nodes.map(({ serial }) => serial), {
      operations,
      edges: this.#edgesBetween(nodes),
    });
  }

  clone(): GraphState {
    const { scope, handle } = this;
    const { nodes, snapshot } = this.snapshot();
    snapshot.requireCopyable("be cloned");
    const clone = new GraphState(scope, cloneGraph(scope, handle));
    findInClone(scope, handle, nodes.map((it) => it.handle), clone.handle).forEach((twin, i) => {
      clone.#counterparts[nodes[i].serial] = clone.#record(twin, nodes[i].operation);
    });
    clone.#edges = this.#edges.map(({ serial }) => clone.#counterparts[serial]);
    [clone.#original, clone.#exposed] = [this, this.#exposed];
    return clone;
  }

  /** In a clone, the counterpart of a node of the original. */
  find({ graph, serial }: NodeState): NodeState | undefined {
    return graph === this.#original ? this.#counterparts[serial] : undefined;
  }

  /** CUDA forbids it, and it could free memory before its last use. */
  #requireRemovable(): void {
    if (this.#memory.size === 0) return;
    throw new TypeError("Nodes and edges cannot be removed from a graph that allocates or frees");
  }

  /** The two ends of each edge in turn, as positions in `nodes`. */
  #edgesBetween(nodes: readonly NodeState[]): number[] {
    const positions = new Int32Array(this.#serials);
    if (this.#edges.length > 0) nodes.forEach(({ serial }, i) => positions[serial] = i);
    return this.#edges.map(({ serial }) => positions[serial]);
  }

  /** Records the node whose handle is in `OUT64`. */
  #added(operation: Operation, parents: readonly NodeState[]): GraphNode {
    const node = this.#record(OUT64[0], operation);
    for (const parent of parents) this.#edges.push(parent, node);
    return node.facade;
  }

  /** HIP leaves a half-made node behind if a dependency is bad, so all are checked first. */
  #parents(after: NodeOptions["after"]): readonly NodeState[] {
    if (after === undefined) return NONE;
    if (!Array.isArray(after)) throw notA("after", "an array of nodes", after);
    const parents = (after.length > 1 ? [...new Set(after)] : after).map((it) => this.own(it));
    if (parents.length > parentHandles.length) {
      parentHandles = new BigUint64Array(2 * parents.length);
    }
    for (let i = 0; i < parents.length; i++) parentHandles[i] = parents[i].handle;
    return parents;
  }

  #readEnds(nodes: readonly NodeState[]): NodeState[] {
    return readEdges(this.scope, this.handle, nodes.map(({ handle }) => handle)).map((i) =>
      nodes[i]
    );
  }

  #record(handle: bigint, operation: Operation): NodeState {
    const serial = this.#serials++;
    if (serial === this.#handles.length) {
      const old = this.#handles;
      (this.#handles = new BigUint64Array(2 * serial)).set(old);
    }
    this.#handles[serial] = handle;
    const node = new NodeState(this, serial, operation);
    this.#nodes.push(node);
    if (operation.kind === "malloc" || operation.kind === "free") {
      operation.allocation.hold(this);
      this.#memory.add(operation.allocation);
    }
    return node;
  }

  protected release(handle: bigint): void {
    [this.#nodes, this.#edges] = [[], []];
    destroyGraph(this.scope, handle);
    for (const allocation of this.#memory) allocation.letGo(this);
  }
}
