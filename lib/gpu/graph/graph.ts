/** Building a graph. */

import { type Event, EventState } from "../event.ts";
import type { Arguments, ParameterType } from "../kernel/arguments.ts";
import type { Kernel, LaunchShape } from "../kernel/kernel.ts";
import { bufferOver, type DeviceBuffer } from "../memory/buffers.ts";
import type { CopyEnds } from "../memory/copy.ts";
import { fillLaunch } from "../memory/fill.ts";
import type { MemsetOptions } from "../memory/memset.ts";
import { GraphAllocation } from "../memory/ordered.ts";
import type { Pattern } from "../memory/pattern.ts";
import { sizeOf, spanOf } from "../memory/span.ts";
import type { Memory } from "../memory/views.ts";
import { Resource } from "../resource.ts";
import { stateOf } from "../state.ts";
import { GraphExec } from "./exec.ts";
import { ExecState } from "./exec_state.ts";
import { GraphState } from "./graph_state.ts";
import { HostCall } from "./host.ts";
import { type Edge, type GraphNode, type NodeOptions, nodeStateOf } from "./node.ts";
import { copyOf, EMPTY, launchOf, memsetOf, requireBytes } from "./operation.ts";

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
  readonly #state = Object.assign(stateOf(GraphState, this), { facade: this as Graph });

  /** Adds the runtime's own memset of a buffer or a rectangle. */
  memset(target: Memory, value: number, options?: NodeOptions & MemsetOptions): GraphNode {
    return this.#state.add(memsetOf(this.#state.scope, target, value, options), options);
  }

  /** Adds a fill by the toolkit's kernel, for any pattern and shape. */
  fill(target: Memory, pattern: Pattern, options?: NodeOptions): GraphNode {
    const span = spanOf(target, "target");
    span.addressOn(this.#state.device);
    requireBytes(sizeOf(span));
    return this.#state.add(fillLaunch(span, pattern), options);
  }

  /** Adds a copy. A typed array is read or written at each launch, and is kept alive for that. */
  copy(options: CopyEnds & NodeOptions): GraphNode {
    return this.#state.add(copyOf(this.#state.scope, options), options);
  }

  /** Adds a kernel launch. The arguments are copied now. */
  kernel<S extends readonly ParameterType[]>(
    kernel: Kernel<S>,
    options: LaunchShape & NodeOptions,
    ...values: Arguments<S>
  ): GraphNode {
    return this.#state.add(launchOf(this.#state.scope, kernel, options, values), options);
  }

  /** Adds a call of a synchronous function, which may not use the GPU. Launch it with `run`. */
  host(callback: () => unknown, options?: NodeOptions): GraphNode {
    return this.#state.add(new HostCall(callback), options);
  }

  /** Adds a node that only joins its edges. */
  empty(options?: NodeOptions): GraphNode {
    return this.#state.add(EMPTY, options);
  }

  /** Adds a copy of another graph, as it is now, as one node. */
  child(graph: Graph, options?: NodeOptions): GraphNode {
    const child = stateOf(GraphState, graph, "graph");
    if (graph === this) throw new RangeError("A graph cannot be its own child");
    const handle = child.handleOn(this.#state.device);
    const { snapshot } = child.snapshot();
    snapshot.requireCopyable("be a child");
    return this.#state.add({ kind: "child", graph: handle, snapshot }, options);
  }

  /** Adds a node that records an event. */
  record(event: Event, options?: NodeOptions): GraphNode {
    return this.#addEvent("record", event, options);
  }

  /** Adds a node that waits for an event. */
  wait(event: Event, options?: NodeOptions): GraphNode {
    return this.#addEvent("wait", event, options);
  }

  /**
   * Adds a node that allocates, and gives its buffer for the nodes after it. Unless a graph frees
   * the buffer, it lasts from the launch until it is disposed, and so can outlive the graph.
   */
  malloc(byteLength: number, options?: NodeOptions): { node: GraphNode; buffer: DeviceBuffer } {
    const [node, allocation] = this.#state.malloc(byteLength, options);
    return { node, buffer: bufferOver(allocation) };
  }

  /** Adds a node that frees an allocation node's buffer, which can then be disposed at any time. */
  free(buffer: DeviceBuffer, options?: NodeOptions): GraphNode {
    const { allocation } = spanOf(buffer, "buffer");
    allocation.handleOn(this.#state.device);
    if (!(allocation instanceof GraphAllocation) || allocation.hasFreeNode) {
      throw new TypeError("A graph can free only what a graph allocates, and only once");
    }
    const node = this.#state.add({ kind: "free", allocation }, options);
    allocation.hasFreeNode = true;
    return node;
  }

  /** Gives a memset node another target or value. Executables already made keep the old ones. */
  setMemset(node: GraphNode, target: Memory, value: number, options?: MemsetOptions): void {
    this.#state.set(this.#state.own(node), memsetOf(this.#state.scope, target, value, options));
  }

  /** Gives a copy node other ends, of the same kinds of memory. */
  setCopy(node: GraphNode, ends: CopyEnds): void {
    this.#state.set(this.#state.own(node), copyOf(this.#state.scope, ends));
  }

  /** Gives a kernel node another kernel, shape or arguments. */
  setKernel<S extends readonly ParameterType[]>(
    node: GraphNode,
    kernel: Kernel<S>,
    shape: LaunchShape,
    ...values: Arguments<S>
  ): void {
    this.#state.set(this.#state.own(node), launchOf(this.#state.scope, kernel, shape, values));
  }

  /** Makes `to` wait for `from`. */
  addEdge(from: GraphNode, to: GraphNode): void {
    this.#state.changeEdge("Add", this.#state.own(from), this.#state.own(to));
  }

  /** Removes an edge. */
  removeEdge(from: GraphNode, to: GraphNode): void {
    this.#state.changeEdge("Remove", this.#state.own(from), this.#state.own(to));
  }

  /** Removes a node and its edges. */
  remove(node: GraphNode): void {
    this.#state.remove(this.#state.own(node));
  }

  /** The nodes, in the order in which they were added. */
  nodes(): GraphNode[] {
    return this.#state.nodes().map(({ facade }) => facade);
  }

  /** The edges as the runtime reports them, sorted by `from` and then `to`. */
  edges(): Edge[] {
    return this.#state.readEdges().map(([from, to]) => ({ from: from.facade, to: to.facade }));
  }

  /** The graph in Graphviz's DOT language, with kernels' names and the sizes of the work. */
  toDot(): string {
    return this.#state.toDot();
  }

  /** An independent copy. Its `find` gives the counterparts of this graph's nodes. */
  clone(): Graph {
    return new Graph(this.#state.clone());
  }

  /** In a clone, the counterpart of a node of the original. */
  find(original: GraphNode): GraphNode {
    const node = this.#state.find(nodeStateOf(original, "original"));
    if (!node) throw new TypeError("The graph was not cloned from one with that node");
    return node.facade;
  }

  /** Makes an executable copy of the graph as it is now. It may outlive the graph. */
  instantiate(): GraphExec {
    return new GraphExec(new ExecState(this.#state));
  }

  #addEvent(kind: "record" | "wait", of: Event, options: NodeOptions | undefined): GraphNode {
    const event = stateOf(EventState, of, "event");
    event.handleOn(this.#state.device);
    event.requireUncaptured();
    event.inGraph = true;
    return this.#state.add({ kind, event }, options);
  }
}
