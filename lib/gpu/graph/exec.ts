/** Launching and updating an executable graph. */

import { hipError_t, hipGraphExecUpdateResult } from "../../../ffi/hip/mod.ts";
import { OUT32, OUT64 } from "../device.ts";
import { enumName, GraphUpdateError, ok } from "../errors.ts";
import type { Arguments, ParameterType } from "../kernel/arguments.ts";
import { Kernel, type LaunchShape } from "../kernel/kernel.ts";
import { Module } from "../kernel/module.ts";
import type { CopyEnds } from "../memory/copy.ts";
import type { MemsetOptions } from "../memory/memset.ts";
import { spanOf } from "../memory/span.ts";
import type { Memory } from "../memory/views.ts";
import { Resource } from "../resource.ts";
import { createStream, type Stream, streamOn } from "../stream.ts";
import { notA } from "../validate.ts";
import { Graph } from "./graph.ts";
import { avoidDisablingBugs, childrenOf } from "./hazards.ts";
import { serve } from "./host.ts";
import type { GraphNode, NodeKind, Use } from "./node.ts";
import { copyPlan, memsetParameters } from "./parameters.ts";
import type { Outline } from "./topology.ts";
import type { Uses } from "./uses.ts";

/** AMD's runtime reads a node's old kernel when it is given a new one. */
function requireModules(uses: readonly Use[]): void {
  for (const use of uses) if (use instanceof Module) use.requireForGraph();
}

/**
 * An instantiated graph. Its methods take the nodes of the graph that it was made from, and change
 * only later launches of this executable.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { open } from "../../../mod.ts";
 *
 * using gpu = open();
 * using buffer = gpu.malloc(1);
 * using graph = gpu.graph();
 * const first = graph.memset(buffer, 1);
 * const second = graph.memset(buffer, 2, { after: [first] });
 * using exec = graph.instantiate();
 * exec.setMemset(first, buffer, 3);
 * exec.setEnabled(second, false);
 * await exec.run();
 * assert.deepEqual([...buffer.read()], [3]);
 * ```
 */
export class GraphExec extends Resource {
  readonly #graph: Graph;
  readonly #serialLimit: number;
  readonly #outline: Outline;
  #uses: Uses;
  /** What each node uses now, by serial number, where that is not what it was made with. */
  #replaced: (readonly Use[] | undefined)[] = [];
  #halfUpdated = false;

  /** @ignore */
  constructor(
    graph: Graph,
    handle: bigint,
    serialLimit: number,
    { uses, outline }: { uses: Uses; outline: Outline },
  ) {
    super(graph.scope, "executable graph", handle);
    this.#graph = graph;
    this.#serialLimit = serialLimit;
    this.#outline = outline;
    this.#uses = uses;
  }

  /** Queues the graph on the stream, or else on the null stream. */
  launch(stream?: Stream): void {
    const queue = this.#prepare(stream);
    if (this.#uses.hostCalls.size > 0) {
      throw new TypeError("A graph with a host node could deadlock in launch(). Use await run()");
    }
    queue.retain(this, 0);
    for (const { buffer } of this.#uses.arrays) queue.retain(buffer, 0);
    ok("hipGraphLaunch", this.device.enter().hipGraphLaunch(this.handle, queue.handle));
  }

  /**
   * Launches the graph and resolves when it has finished. An exception in a host node rejects it.
   * While a graph with a host node runs, other calls throw and disposals are put off.
   */
  async run(stream?: Stream): Promise<void> {
    const queue = this.#prepare(stream);
    if (this.#uses.hostCalls.size === 0) {
      this.launch(stream);
      return await queue.done();
    }
    const { runtime, backend: { offThread } } = this.device;
    if (runtime.capture) throw new TypeError("A graph with a host node cannot run in a capture");
    // On another thread the null stream would be that of another device.
    using spare = stream ? undefined : createStream(this.scope, false);
    const [exec, on] = [this.handle, (spare ?? queue).handle];
    await runtime.hold(() =>
      serve(this.#uses.hostCalls, async () => {
        const launched = await offThread.hipGraphLaunch(exec, on);
        const finished = await offThread.hipStreamSynchronize(on);
        ok("hipGraphLaunch", launched);
        ok("hipStreamSynchronize", finished);
      })
    );
  }

  /** Turns a kernel, copy or memset node on or off. A disabled node still orders its neighbours. */
  setEnabled(node: GraphNode, enabled: boolean): void {
    if (typeof enabled !== "boolean") throw notA("enabled", "true or false", enabled);
    const handle = this.#own(node);
    if (!enabled) avoidDisablingBugs(this.scope, this.#outline, node);
    const status = this.device.enter().hipGraphNodeSetEnabled(this.handle, handle, +enabled);
    ok("hipGraphNodeSetEnabled", status);
  }

  /** Whether a kernel, copy or memset node is on. */
  isEnabled(node: GraphNode): boolean {
    const api = this.device.enter();
    ok("hipGraphNodeGetEnabled", api.hipGraphNodeGetEnabled(this.handle, this.#own(node), OUT32));
    return OUT32[0] !== 0;
  }

  /** Gives a memset node another target or value. */
  setMemset(node: GraphNode, target: Memory, value: number, options?: MemsetOptions): void {
    const handle = this.#ownOfKind(node, "memset");
    const span = spanOf("target", target);
    const parameters = memsetParameters(this.scope, span, value, options?.elementSize ?? 1);
    const api = this.device.enter();
    const status = api.hipGraphExecMemsetNodeSetParams(this.handle, handle, parameters);
    ok("hipGraphExecMemsetNodeSetParams", status);
    this.#replace(node, span.allocation.asUses);
  }

  /** Gives a copy node other ends, of the same kinds of memory. */
  setCopy(node: GraphNode, ends: CopyEnds): void {
    const handle = this.#ownOfKind(node, "copy");
    const plan = copyPlan(this.scope, ends);
    // AMD's runtime casts the node to the class that the call implies, without checking.
    if (node.form === undefined) {
      throw new TypeError("A captured copy cannot be changed alone. Capture again and update()");
    }
    if (node.form !== plan.form) {
      throw new TypeError("A copy node must keep its kinds of memory, and stay linear or pitched");
    }
    const { to, from, byteLength, kind, uses } = plan;
    const [api, exec] = [this.device.enter(), this.handle];
    if (plan.dimensions === 1) {
      const ends = [to.address, from.address, BigInt(byteLength), kind] as const;
      const status = api.hipGraphExecMemcpyNodeSetParams1D(exec, handle, ...ends);
      ok("hipGraphExecMemcpyNodeSetParams1D", status);
    } else {
      const status = api.hipGraphExecMemcpyNodeSetParams(exec, handle, plan.parameters());
      ok("hipGraphExecMemcpyNodeSetParams", status);
    }
    this.#replace(node, uses);
  }

  /** Gives a kernel node another kernel, shape or arguments. */
  setKernel<S extends readonly ParameterType[]>(
    node: GraphNode,
    kernel: Kernel<S>,
    shape: LaunchShape,
    ...values: Arguments<S>
  ): void {
    const handle = this.#ownOfKind(node, "kernel");
    if (!(kernel instanceof Kernel)) throw notA("kernel", "a Kernel", kernel);
    // Which module a captured node uses is not known, so all that it could be must be there.
    const current = this.#replaced[node.serial] ?? node.uses;
    requireModules(current.length > 0 ? current : this.#uses.list());
    const { parameters, uses } = kernel.asNode(this.device, shape, values as unknown[]);
    // AMD's runtime would check the shape against the old kernel's.
    kernel.requireOwnBounds();
    const api = this.device.enter();
    const status = api.hipGraphExecKernelNodeSetParams(this.handle, handle, parameters);
    ok("hipGraphExecKernelNodeSetParams", status);
    this.#replace(node, uses);
  }

  /**
   * Takes every node's parameters from a graph that was built in the same order, with the same
   * kinds of node and the same edges. Otherwise it throws `GraphUpdateError` with the reason.
   */
  update(graph: Graph): void {
    if (!(graph instanceof Graph)) throw notA("graph", "a Graph", graph);
    const [exec, source] = [this.handle, graph.handleOn(this.device)];
    const { uses, outline } = graph.snapshot();
    const { nodes } = outline;
    const api = this.device.enter();
    // AMD's runtime compares only the counts of nodes and of dependencies, and changes each node
    // before it looks at the next. A graph that differs in another way must not reach it.
    const sameSize = nodes.length === this.#outline.nodes.length;
    const difference = sameSize && outline.differenceFrom(this.#outline);
    if (difference) throw new GraphUpdateError(`hipGraphExecUpdateError${difference}`);
    requireModules(this.#uses.list());
    if (sameSize && childrenOf(outline).length > 0) {
      this.scope.avoid("child-graph-update-is-ignored");
    }

    const status = api.hipGraphExecUpdate(exec, source, OUT64, OUT32);
    this.#halfUpdated = sameSize ? status !== 0 : this.#halfUpdated;
    if (status === hipError_t.hipErrorGraphExecUpdateFailure) {
      throw new GraphUpdateError(enumName(hipGraphExecUpdateResult, OUT32[0]));
    }
    ok("hipGraphExecUpdate", status);
    this.#uses = uses;
    this.#outline.nodes.forEach(({ serial }, i) => this.#replaced[serial] = nodes[i].uses);
  }

  #prepare(stream: Stream | undefined): Stream {
    const { device } = this;
    this.handleOn(device);
    const queue = streamOn(device, stream);
    device.enter();
    if (queue.capturing) throw new TypeError("A launch cannot be captured. Use graph.child()");
    if (this.#halfUpdated) {
      throw new TypeError("The runtime refused an update part way through. Instantiate again");
    }
    this.#uses.requireLive();
    return queue;
  }

  #own(node: GraphNode): bigint {
    const handle = this.#graph.own(node);
    if (node.serial < this.#serialLimit) return handle;
    throw new TypeError("The node was added after this executable graph was made");
  }

  #ownOfKind(node: GraphNode, kind: NodeKind): bigint {
    const handle = this.#own(node);
    if (node.kind !== kind) throw new TypeError(`The node's kind is ${node.kind}, not ${kind}`);
    return handle;
  }

  #replace(node: GraphNode, uses: readonly Use[]): void {
    this.#uses.add(uses);
    this.#uses.remove(this.#replaced[node.serial] ?? node.uses);
    this.#replaced[node.serial] = uses;
  }

  /** @ignore */
  protected release(handle: bigint): void {
    // Before 6.2, the runtime frees a launch that is still running.
    this.device.runtime.waitForUsers(this);
    ok("hipGraphExecDestroy", this.device.enter().hipGraphExecDestroy(handle));
  }
}
