/** Launching and updating an executable graph. */

import type { KnownBug } from "../../../ffi/known_bugs.ts";
import { link } from "../event.ts";
import type { Arguments, ParameterType } from "../kernel/arguments.ts";
import type { Kernel, LaunchShape } from "../kernel/kernel.ts";
import type { CopyEnds } from "../memory/copy.ts";
import type { MemsetOptions } from "../memory/memset.ts";
import type { Memory } from "../memory/views.ts";
import { waiting } from "../poll.ts";
import { Resource } from "../resource.ts";
import { stateOf } from "../state.ts";
import type { Stream } from "../stream.ts";
import { streamOn, StreamState } from "../stream_state.ts";
import { notA } from "../validate.ts";
import { ExecState } from "./exec_state.ts";
import { Executable } from "./executable.ts";
import type { Graph } from "./graph.ts";
import { GraphState } from "./graph_state.ts";
import { serve } from "./host.ts";
import type { GraphNode } from "./node.ts";
import { copyOf, launchOf, memsetOf } from "./operation.ts";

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
  readonly #state = stateOf(ExecState, this);

  /** The ids of the runtime's bugs that it works around. With none, HIP has the graph as it is. */
  get repairs(): KnownBug[] {
    return [...this.#state.repairs];
  }

  /** Queues the graph on the stream, or else on the null stream. */
  launch(stream?: Stream): void {
    const { scope, references } = this.#state;
    const queue = this.#queue(stream);
    const launches = this.#state.launches();
    if (references.hostCalls.size > 0) {
      throw new TypeError("A graph with a host node could deadlock in launch(). Use await run()");
    }
    for (const { buffer } of references.arrays) queue.retain(buffer, 0);
    this.#state.follow(queue);
    for (const launch of launches) {
      if (launch instanceof Executable) launch.queue("hipGraphLaunch", queue);
      else launch.issue(scope, queue.handle);
    }
    this.#state.noteLaunch(queue);
  }

  /**
   * Launches the graph and resolves when it has finished. An exception in a host node rejects it.
   * While a graph with a host node runs, other calls throw and disposals are put off.
   */
  run(stream?: Stream): Promise<void> {
    return waiting(this.#run(stream));
  }

  /** Has the runtime do a first launch's preparation now, in a stream's order, and run nothing. */
  upload(stream?: Stream): void {
    const queue = this.#queue(stream);
    for (const it of this.#state.launches()) {
      if (it instanceof Executable) it.queue("hipGraphUpload", queue);
    }
  }

  /** It as `graph.toDot()` would show it, with its changes, and with disabled nodes dashed. */
  toDot(): string {
    return this.#state.toDot();
  }

  /** Turns a kernel, copy or memset node on or off. A disabled node still orders its neighbours. */
  setEnabled(node: GraphNode, enabled: boolean): void {
    if (typeof enabled !== "boolean") throw notA("enabled", "true or false", enabled);
    this.#state.setEnabled(node, enabled);
  }

  /** Whether a kernel, copy or memset node is on. */
  isEnabled(node: GraphNode): boolean {
    return this.#state.isEnabled(node);
  }

  /** Gives a memset node another target or value. */
  setMemset(node: GraphNode, target: Memory, value: number, options?: MemsetOptions): void {
    this.#state.set(node, memsetOf(this.#state.scope, target, value, options));
  }

  /** Gives a copy node other ends, of the same kinds of memory. */
  setCopy(node: GraphNode, ends: CopyEnds): void {
    this.#state.set(node, copyOf(this.#state.scope, ends));
  }

  /** Gives a kernel node another kernel, shape or arguments. */
  setKernel<S extends readonly ParameterType[]>(
    node: GraphNode,
    kernel: Kernel<S>,
    shape: LaunchShape,
    ...values: Arguments<S>
  ): void {
    this.#state.set(node, launchOf(this.#state.scope, kernel, shape, values));
  }

  /**
   * Takes every node's parameters from a graph that was built in the same order, with the same
   * kinds of node and the same edges. Otherwise it throws `GraphUpdateError` with the reason.
   */
  update(graph: Graph): void {
    this.#state.update(stateOf(GraphState, graph, "graph"));
  }

  async #run(stream: Stream | undefined): Promise<void> {
    const { scope, device, references: { hostCalls } } = this.#state;
    const queue = this.#queue(stream);
    if (hostCalls.size === 0) {
      this.launch(stream);
      return await queue.done();
    }
    const { runtime, backend: { offThread } } = device;
    const launches = this.#state.launches();
    if (runtime.capture) throw new TypeError("A graph with a host node cannot run in a capture");
    // On another thread the null stream would be that of another device.
    using spare = stream ? undefined : StreamState.create(scope, false);
    // The null stream follows every blocking stream, and the spare one would follow only it.
    if (spare) link(queue, spare);
    this.#state.follow(spare ?? queue);
    const on = (spare ?? queue).handle;
    this.#state.noteLaunch(spare ?? queue);
    await runtime.hold(() =>
      serve(hostCalls, async () => {
        for (const launch of launches) {
          let launched = 0;
          if (launch instanceof Executable) {
            launched = await offThread.hipGraphLaunch(launch.handle, on);
          } else runtime.between(() => launch.issue(scope, on));
          const finished = await offThread.hipStreamSynchronize(on);
          scope.ok("hipGraphLaunch", launched);
          scope.ok("hipStreamSynchronize", finished);
        }
      })
    );
  }

  #queue(stream: Stream | undefined): StreamState {
    const queue = streamOn(this.#state.device, stream);
    if (queue.capturing) throw new TypeError("A launch cannot be captured. Use graph.child()");
    return queue;
  }
}
