/** Recording a stream's work as a graph. */

import {
  hipEventDisableTiming,
  hipStreamCaptureMode,
  hipStreamCaptureStatus,
  hipStreamUpdateCaptureDependenciesFlags,
} from "../../../ffi/hip/mod.ts";
import { bytesAt } from "../../../ffi/pointer.ts";
import { aside } from "../observer.ts";
import { OUT32, OUT64 } from "../out.ts";
import type { StreamState } from "../stream_state.ts";
import { notA, requireSynchronous } from "../validate.ts";
import { GraphState } from "./graph_state.ts";
import { addNode, EMPTY, type Operation } from "./operation.ts";
import { readEdges, readNodes } from "./query.ts";

/** One of HIP's three capture modes. */
export type CaptureMode = "global" | "thread-local" | "relaxed";

const MODES: Record<CaptureMode, number> = {
  global: hipStreamCaptureMode.hipStreamCaptureModeGlobal,
  "thread-local": hipStreamCaptureMode.hipStreamCaptureModeThreadLocal,
  relaxed: hipStreamCaptureMode.hipStreamCaptureModeRelaxed,
};
const SET = hipStreamUpdateCaptureDependenciesFlags.hipStreamSetCaptureDependencies;
const ACTIVE = hipStreamCaptureStatus.hipStreamCaptureStatusActive;
const [GRAPH, COUNT] = [new BigUint64Array(1), new BigUint64Array(1)];

/** Where in a capture an event was recorded. */
export interface CapturePoint {
  readonly capture: Capture;
  readonly nodes: readonly bigint[];
}

/** Sets the nodes that a capturing stream's next one will follow. */
function follow({ scope, device, handle }: StreamState, nodes: readonly bigint[]): void {
  const list = nodes.length > 0 ? BigUint64Array.from(nodes) : null;
  const status = device.enter().hipStreamUpdateCaptureDependencies(
    handle,
    list,
    BigInt(nodes.length),
    SET,
  );
  scope.ok("hipStreamUpdateCaptureDependencies", status);
}

export class Capture {
  /** What each of the nodes that the library has captured does. */
  readonly operations: Map<bigint, Operation> = new Map();
  /** The streams in it, with their handles, since the callback may dispose them. */
  readonly members: Map<StreamState, bigint> = new Map();
  readonly #origin: StreamState;

  constructor(origin: StreamState) {
    this.#origin = origin;
    this.#admit(origin);
  }

  /** Notes the operation that a stream has just recorded. */
  add(stream: StreamState, operation: Operation): void {
    for (const node of this.#read(stream).nodes) this.operations.set(node, operation);
  }

  /** Records a node that does nothing. */
  addEmpty(stream: StreamState): void {
    const { graph, nodes } = this.#read(stream);
    if (!graph) throw new TypeError("The capture has already failed");
    addNode(stream.scope, graph, BigUint64Array.from(nodes), nodes.length, EMPTY);
    follow(stream, [OUT64[0]]);
  }

  pointOf(stream: StreamState): CapturePoint {
    return { capture: this, nodes: this.#read(stream).nodes };
  }

  /** Makes a stream wait for an event of this capture, which draws the stream in. */
  wait(waiter: StreamState, event: bigint, point: CapturePoint): void {
    const { scope, device, handle } = waiter;
    if (!scope.repairs(scope.bugsFor("set-capture-dependencies"))) {
      scope.ok("hipStreamWaitEvent", device.enter().hipStreamWaitEvent(handle, event, 0));
      return this.#admit(waiter);
    }
    // Runtimes go wrong in the links that they keep between streams and events. This makes none
    // but the one that each stream needs to the origin.
    const own = waiter.capturing ? this.#read(waiter).nodes : [];
    if (!waiter.capturing) scope.ok("hipStreamWaitEvent", this.#link(this.#origin, handle));
    this.#admit(waiter);
    follow(waiter, [...new Set([...own, ...point.nodes])]);
  }

  /**
   * Makes the origin wait for any work that it does not follow, and says whether there was any.
   * AMD's runtime never lets go of the streams of a capture that ends unjoined.
   */
  rejoin(): boolean {
    if (this.members.size === 1) return false;
    const { scope } = this.#origin;
    const { graph, nodes } = this.#read(this.#origin);
    if (!graph) return false;
    const followed = new Set(nodes);
    aside(() => {
      const all = readNodes(scope, graph);
      readEdges(scope, graph, all).forEach((end, i) => i % 2 === 0 && followed.add(all[end]));
    });
    const loose = [...this.members.keys()]
      .filter((stream) => this.#read(stream).nodes.some((node) => !followed.has(node)));
    for (const stream of loose) scope.handled(this.#link(stream, this.members.get(this.#origin)!));
    return loose.length > 0;
  }

  /** Makes the stream `to` wait for a member, through a new event. Gives HIP's status. */
  #link(from: StreamState, to: bigint): number {
    const api = from.device.enter();
    const created = api.hipEventCreateWithFlags(OUT64, hipEventDisableTiming);
    if (created !== 0) return created;
    const event = OUT64[0];
    from.device.runtime.whenFree(() => api.hipEventDestroy(event));
    return api.hipEventRecord(event, this.members.get(from)!) ||
      api.hipStreamWaitEvent(to, event, 0);
  }

  /**
   * Asks HIP what a stream's next node will follow, since `gpu.raw` or another library may have
   * added to it. A capture that has failed has no graph, and says why when it ends.
   */
  #read(stream: StreamState): { graph?: bigint; nodes: bigint[] } {
    return aside(() => {
      const [api, handle] = [stream.device.enter(), this.members.get(stream)!];
      const status = api.hipStreamGetCaptureInfo_v2(handle, OUT32, null, GRAPH, OUT64, COUNT);
      if (stream.scope.handled(status) !== 0 || OUT32[0] !== ACTIVE) return { nodes: [] };
      const { buffer } = bytesAt(OUT64[0], 8 * Number(COUNT[0]));
      return { graph: GRAPH[0], nodes: [...new BigUint64Array(buffer)] };
    });
  }

  #admit(stream: StreamState): void {
    if (!stream.capturing) this.members.set(stream, stream.handle);
    stream.capturing = this;
  }
}

/** On some runtimes a failed capture leaves its streams unusable until they finish an empty one. */
function restart({ members }: Capture): void {
  for (const [{ device, scope }, handle] of members) {
    if (!scope.repairs(scope.bugsFor("restart-capture"))) continue;
    const api = device.enter();
    scope.handled(api.hipStreamBeginCapture(handle, MODES["thread-local"]));
    if (scope.handled(api.hipStreamEndCapture(handle, OUT64)) === 0) api.hipGraphDestroy(OUT64[0]);
  }
}

/** Captures what `record` queues. Whatever happens, the streams are usable afterwards. */
export function captureGraph(
  stream: StreamState,
  record: () => unknown,
  mode: CaptureMode,
): GraphState {
  const { device, handle, scope } = stream;
  const { runtime } = device;
  if (typeof record !== "function") throw notA("record", "a function", record);
  if (!Object.hasOwn(MODES, mode)) {
    throw notA("mode", '"global", "thread-local" or "relaxed"', mode);
  }
  if (runtime.capture) throw new TypeError("A capture is already in progress");
  scope.ok("hipStreamBeginCapture", device.enter().hipStreamBeginCapture(handle, MODES[mode]));
  const capture = runtime.capture = new Capture(stream);

  const errors: unknown[] = [];
  try {
    requireSynchronous(record(), "A capture's callback cannot be async");
  } catch (error) {
    errors.push(error);
  }
  try {
    if (capture.rejoin()) {
      throw new TypeError("A capture's stream must wait for the work on those that joined it");
    }
  } catch (error) {
    errors.push(error);
  }

  const status = scope.handled(device.enter().hipStreamEndCapture(handle, OUT64));
  const graph = status === 0 ? new GraphState(scope, OUT64[0]) : undefined;
  for (const joined of capture.members.keys()) joined.capturing = undefined;
  runtime.capture = undefined;
  try {
    if (!graph) restart(capture);
    if (errors.length > 0) throw errors[0];
    scope.ok("hipStreamEndCapture", status);
    if (scope.closed) throw new TypeError("The GPU was disposed");
    graph!.read(capture.operations);
    return graph!;
  } catch (error) {
    graph?.[Symbol.dispose]();
    throw error;
  } finally {
    runtime.runDeferred();
  }
}
