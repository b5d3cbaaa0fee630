/** Building a graph. */

import { OUT32, OUT64 } from "../device.ts";
import { ok } from "../errors.ts";
import { Event } from "../event.ts";
import type { Arguments, ParameterType } from "../kernel/arguments.ts";
import { Kernel, type LaunchShape } from "../kernel/kernel.ts";
import type { CopyEnds } from "../memory/copy.ts";
import { planFill } from "../memory/fill.ts";
import type { MemsetOptions } from "../memory/memset.ts";
import type { Pattern } from "../memory/pattern.ts";
import { sizeOf, spanOf } from "../memory/span.ts";
import { baseOf, type Memory } from "../memory/views.ts";
import { Resource, type Scope } from "../resource.ts";
import { notA } from "../validate.ts";
import { GraphExec } from "./exec.ts";
import { avoidChildBugs, avoidGraphBugs } from "./hazards.ts";
import { HostCall } from "./host.ts";
import {
  type Form,
  GraphNode,
  NODE_KINDS,
  type NodeKind,
  type NodeOptions,
  type Use,
} from "./node.ts";
import { copyPlan, memsetParameters, requireBytes } from "./parameters.ts";
import { type Edge, Outline, toDot } from "./topology.ts";
import { Uses } from "./uses.ts";

const NONE: never[] = [];
let dependencies = new BigUint64Array(16);

/** Makes an empty graph. */
export function createGraph(scope: Scope): Graph {
  ok("hipGraphCreate", scope.device.enter().hipGraphCreate(OUT64, 0));
  return new Graph(scope, OUT64[0]);
}

/**
 * Work and the order between its steps, to be instantiated and launched many times.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { open } from "../../../mod.ts";
 *
 * using gpu = open();
 * using buffer = gpu.malloc(2);
 * const host = new Uint8Array(2);
 * using graph = gpu.graph();
 * const set = graph.memset(buffer, 9);
 * graph.copy({ from: buffer, to: host, after: [set] });
 * using exec = graph.instantiate();
 * await exec.run();
 * assert.deepEqual([...host], [9, 9]);
 * ```
 */
export class Graph extends Resource {
  /** Every node ever made, by serial number. A removed one leaves a hole. */
  readonly #nodes: (GraphNode | undefined)[] = [];
  /** Their handles. A bigint in each node would double the objects that the collector moves. */
  #handles = new BigUint64Array(8);
  /** In the order in which they were made. Those of a removed node linger until `nodes()`. */
  #edges: Edge[] = [];
  #captured: { uses: readonly Use[]; copies: readonly string[] } = { uses: NONE, copies: NONE };
  readonly #originals = new WeakMap<GraphNode, GraphNode>();
  #removals = false;

  /** @ignore */
  constructor(scope: Scope, handle: bigint) {
    super(scope, "graph", handle);
  }

  /** Adds the runtime's own memset of a buffer or a rectangle. */
  memset(target: Memory, value: number, options?: NodeOptions & MemsetOptions): GraphNode {
    const span = spanOf("target", target);
    const parents = this.#parents(options);
    const parameters = memsetParameters(this.scope, span, value, options?.elementSize ?? 1);
    const status = this.device.enter()
      .hipGraphAddMemsetNode(OUT64, this.handle, list(parents), BigInt(parents.length), parameters);
    ok("hipGraphAddMemsetNode", status);
    return this.#added("memset", parents, span.allocation.asUses);
  }

  /** Adds a fill by the toolkit's kernel, for any pattern and shape. */
  fill(target: Memory, pattern: Pattern, options?: NodeOptions): GraphNode {
    const span = spanOf("target", target);
    span.addressOn(this.device);
    requireBytes(sizeOf(span));
    const { kernel, grid, block, walk } = planFill(span, pattern);
    return this.kernel(kernel, { grid, block, after: options?.after }, baseOf(span), walk);
  }

  /** Adds a copy. A typed array is read or written at each launch, and is kept alive for that. */
  copy(options: CopyEnds & NodeOptions): GraphNode {
    const parents = this.#parents(options);
    const plan = copyPlan(this.scope, options);
    const { to, from, byteLength, kind, uses } = plan;
    const [api, place] = [this.device.enter(), this.#place(parents)];
    if (plan.dimensions === 1) {
      const size = BigInt(byteLength);
      const status = api.hipGraphAddMemcpyNode1D(...place, to.address, from.address, size, kind);
      ok("hipGraphAddMemcpyNode1D", status);
    } else {
      ok("hipGraphAddMemcpyNode", api.hipGraphAddMemcpyNode(...place, plan.parameters()));
    }
    return this.#added("copy", parents, uses, plan.form);
  }

  /** Adds a kernel launch. The arguments are copied now. */
  kernel<S extends readonly ParameterType[]>(
    kernel: Kernel<S>,
    options: LaunchShape & NodeOptions,
    ...values: Arguments<S>
  ): GraphNode {
    if (!(kernel instanceof Kernel)) throw notA("kernel", "a Kernel", kernel);
    const parents = this.#parents(options);
    const { parameters, uses } = kernel.asNode(this.device, options, values as unknown[]);
    const status = this.device.enter().hipGraphAddKernelNode(...this.#place(parents), parameters);
    ok("hipGraphAddKernelNode", status);
    return this.#added("kernel", parents, uses);
  }

  /** Adds a call of a synchronous function, which may not use the GPU. Launch it with `run`. */
  host(callback: () => unknown, options?: NodeOptions): GraphNode {
    const call = new HostCall(callback);
    const parents = this.#parents(options);
    const api = this.device.enter();
    ok("hipGraphAddHostNode", api.hipGraphAddHostNode(...this.#place(parents), call.parameters()));
    return this.#added("host", parents, [call]);
  }

  /** Adds a node that only joins its edges. */
  empty(options?: NodeOptions): GraphNode {
    const parents = this.#parents(options);
    const status = this.device.enter()
      .hipGraphAddEmptyNode(OUT64, this.handle, list(parents), BigInt(parents.length));
    ok("hipGraphAddEmptyNode", status);
    return this.#added("empty", parents, NONE);
  }

  /** Adds a copy of another graph, as it is now, as one node. */
  child(graph: Graph, options?: NodeOptions): GraphNode {
    if (!(graph instanceof Graph)) throw notA("graph", "a Graph", graph);
    if (graph === this) throw new RangeError("A graph cannot be its own child");
    const child = graph.handleOn(this.device);
    const parents = this.#parents(options);
    const { uses, outline } = graph.snapshot();
    avoidChildBugs(this.scope, outline);
    const status = this.device.enter().hipGraphAddChildGraphNode(...this.#place(parents), child);
    ok("hipGraphAddChildGraphNode", status);
    return this.#added("child", parents, uses.list(), outline);
  }

  /** Adds a node that records an event. */
  record(event: Event, options?: NodeOptions): GraphNode {
    return this.#eventNode("hipGraphAddEventRecordNode", "record", event, options);
  }

  /** Adds a node that waits for an event. */
  wait(event: Event, options?: NodeOptions): GraphNode {
    return this.#eventNode("hipGraphAddEventWaitNode", "wait", event, options);
  }

  /** Makes `to` wait for `from`. */
  addEdge(from: GraphNode, to: GraphNode): void {
    this.#changeEdge("hipGraphAddDependencies", from, to);
    this.#edges.push({ from, to });
  }

  /** Removes an edge. */
  removeEdge(from: GraphNode, to: GraphNode): void {
    this.#changeEdge("hipGraphRemoveDependencies", from, to);
    this.#edges.splice(this.#edges.findIndex((it) => it.from === from && it.to === to), 1);
  }

  /** Removes a node and its edges. */
  remove(node: GraphNode): void {
    ok("hipGraphDestroyNode", this.device.enter().hipGraphDestroyNode(this.own(node)));
    node.removed = this.#removals = true;
    this.#nodes[node.serial] = undefined;
  }

  /** The nodes, in the order in which they were added. */
  nodes(): GraphNode[] {
    this.handleOn(this.device);
    if (this.#removals) {
      this.#edges = this.#edges.filter(({ from, to }) => !from.removed && !to.removed);
      this.#removals = false;
    }
    const nodes = this.#nodes;
    return nodes.includes(undefined) ? nodes.filter((it) => !!it) : nodes.slice() as GraphNode[];
  }

  /** The edges as the runtime reports them, sorted by `from` and then `to`. */
  edges(): Edge[] {
    return this.#readEdges()
      .sort((a, b) => a.from.serial - b.from.serial || a.to.serial - b.to.serial);
  }

  #readEdges(): Edge[] {
    const byHandle = new Map(this.nodes().map((node) => [node.handle, node]));
    const api = this.device.enter();
    ok("hipGraphGetEdges", api.hipGraphGetEdges(this.handle, null, null, OUT64));
    const [from, to] = [0, 1].map(() => new BigUint64Array(Number(OUT64[0])));
    if (from.length > 0) ok("hipGraphGetEdges", api.hipGraphGetEdges(this.handle, from, to, OUT64));
    return Array.from(from, (one, i) => ({ from: byHandle.get(one)!, to: byHandle.get(to[i])! }));
  }

  /** The graph in Graphviz's DOT language. */
  toDot(): string {
    return toDot(this.nodes(), this.edges());
  }

  /** An independent copy. Its `find` gives the counterparts of this graph's nodes. */
  clone(): Graph {
    const { nodes } = this.snapshot().outline;
    const api = this.device.enter();
    ok("hipGraphClone", api.hipGraphClone(OUT64, this.handle));
    const clone = new Graph(this.scope, OUT64[0]);
    clone.#captured = this.#captured;
    for (const node of nodes) {
      ok("hipGraphNodeFindInClone", api.hipGraphNodeFindInClone(OUT64, node.handle, clone.handle));
      clone.#originals.set(node, clone.#added(node.kind, NONE, node.uses, node.form));
    }
    clone.#edges = this.#edges.map((it) => ({ from: clone.find(it.from), to: clone.find(it.to) }));
    return clone;
  }

  /** In a clone, the counterpart of a node of the original. */
  find(original: GraphNode): GraphNode {
    const node = this.#originals.get(original);
    if (!node) throw new TypeError("The graph was not cloned from one with that node");
    return node;
  }

  /** Makes an executable copy of the graph as it is now. It may outlive the graph. */
  instantiate(): GraphExec {
    const snapshot = this.snapshot();
    avoidGraphBugs(this.scope, snapshot.outline);
    const status = this.device.enter().hipGraphInstantiate(OUT64, this.handle, null, null, 0n);
    ok("hipGraphInstantiate", status);
    return new GraphExec(this, OUT64[0], this.#nodes.length, snapshot);
  }

  /**
   * The graph as it is now, checked to be safe for HIP to copy.
   * @ignore
   */
  snapshot(): { uses: Uses; outline: Outline } {
    const nodes = this.nodes();
    const uses = new Uses(this.device.runtime);
    uses.add(this.#captured.uses);
    for (const node of nodes) if (node.uses !== NONE) uses.add(node.uses);
    uses.requireLive();
    return { uses, outline: new Outline(nodes, this.#edges, this.#captured.copies) };
  }

  /**
   * Learns the nodes that a capture made.
   * @ignore
   */
  adopt(uses: readonly Use[], copies: readonly string[]): this {
    this.#captured = { uses, copies };
    const api = this.device.enter();
    ok("hipGraphGetNodes", api.hipGraphGetNodes(this.handle, null, OUT64));
    const handles = new BigUint64Array(Number(OUT64[0]));
    if (handles.length > 0) {
      ok("hipGraphGetNodes", api.hipGraphGetNodes(this.handle, handles, OUT64));
    }
    for (const handle of handles) {
      ok("hipGraphNodeGetType", api.hipGraphNodeGetType(handle, OUT32));
      const kind = NODE_KINDS[this.device.backend.nodeType(OUT32[0])] ?? "other";
      OUT64[0] = handle;
      this.#added(kind, NONE, NONE);
    }
    if (handles.length > 1) this.#edges = this.#readEdges();
    return this;
  }

  /**
   * A node's handle, provided that it is one of this graph's.
   * @ignore
   */
  own(node: GraphNode): bigint {
    if (!(node instanceof GraphNode)) throw notA("node", "a GraphNode", node);
    if (node.graph !== this) throw new TypeError("The node belongs to another graph");
    return node.handle;
  }

  /** @ignore */
  handleAt(serial: number): bigint {
    return this.#handles[serial];
  }

  /** HIP leaves a half-made node behind if a dependency is bad, so all are checked first. */
  #parents(options: NodeOptions | undefined): readonly GraphNode[] {
    const after = options?.after;
    if (after === undefined) return NONE;
    if (!Array.isArray(after)) throw notA("after", "an array of nodes", after);
    for (const node of after) this.own(node);
    return after.length > 1 ? [...new Set(after)] : after;
  }

  #place(parents: readonly GraphNode[]): [BigUint64Array, bigint, BigUint64Array | null, bigint] {
    return [OUT64, this.handle, list(parents), BigInt(parents.length)];
  }

  #added(
    kind: NodeKind,
    parents: readonly GraphNode[],
    uses: readonly Use[],
    form?: Form,
  ): GraphNode {
    const serial = this.#nodes.length;
    if (serial === this.#handles.length) {
      const old = this.#handles;
      (this.#handles = new BigUint64Array(2 * serial)).set(old);
    }
    this.#handles[serial] = OUT64[0];
    const node = new GraphNode(this, serial, kind, uses, form);
    this.#nodes.push(node);
    for (const from of parents) this.#edges.push({ from, to: node });
    return node;
  }

  #eventNode(
    call: "hipGraphAddEventRecordNode" | "hipGraphAddEventWaitNode",
    kind: NodeKind,
    event: Event,
    options: NodeOptions | undefined,
  ): GraphNode {
    if (!(event instanceof Event)) throw notA("event", "an Event", event);
    event.handleOn(this.device);
    const parents = this.#parents(options);
    ok(call, this.device.enter()[call](...this.#place(parents), event.recordedHandle));
    event.inGraph = true;
    return this.#added(kind, parents, [event]);
  }

  #changeEdge(
    call: "hipGraphAddDependencies" | "hipGraphRemoveDependencies",
    from: GraphNode,
    to: GraphNode,
  ): void {
    OUT64[0] = this.own(from);
    dependencies[0] = this.own(to);
    if (from === to) throw new RangeError("An edge cannot join a node to itself");
    ok(call, this.device.enter()[call](this.handle, OUT64, dependencies, 1n));
  }

  /** @ignore */
  protected release(handle: bigint): void {
    this.#nodes.length = 0;
    ok("hipGraphDestroy", this.device.enter().hipGraphDestroy(handle));
  }
}

/** The nodes' handles as a C array, which the next call reuses. */
function list(nodes: readonly GraphNode[]): BigUint64Array | null {
  if (nodes.length === 0) return null;
  if (nodes.length > dependencies.length) dependencies = new BigUint64Array(2 * nodes.length);
  for (let i = 0; i < nodes.length; i++) dependencies[i] = nodes[i].handle;
  return dependencies;
}
