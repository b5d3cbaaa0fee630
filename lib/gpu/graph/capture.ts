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

/** One of HIP's three capture modes. */
export type CaptureMode = "global" | "thread-local" | "relaxed";

const MODES: Record<CaptureMode, number> = {
  global: hipStreamCaptureMode.hipStreamCaptureModeGlobal,
  "thread-local": hipStreamCaptureMode.hipStreamCaptureModeThreadLocal,
  relaxed: hipStreamCaptureMode.hipStreamCaptureModeRelaxed,
};
const SET = hipStreamUpdateCaptureDependenciesFlags.hipStreamSetCaptureDependencies;
const ACTIVE = hipStreamCaptureStatus.hipStreamCaptureStatusActive;
const COUNT = OUT64.subarray(1);

/** Where in a capture an event was recorded. */
export interface CapturePoint {
  readonly capture: Capture;
  readonly nodes: readonly bigint[];
}

interface Member {
  /** Kept here because the callback may dispose the stream. */
  readonly handle: bigint;
  /** The nodes that its next one will follow. */
  nodes: readonly bigint[];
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
  readonly members: Map<StreamState, Member> = new Map();
  readonly #origin: StreamState;
  /** The nodes that nothing follows yet, and their streams. */
  readonly #leaves = new Map<bigint, StreamState>();

  constructor(origin: StreamState) {
    this.#origin = origin;
    this.#member(origin);
  }

  /** Notes the operation that a stream has just recorded. */
  add(stream: StreamState, operation: Operation): void {
    const [node] = this.#catchUp(stream);
    if (node !== undefined) this.operations.set(node, operation);
  }

  /** Records a node that does nothing. */
  addEmpty(stream: StreamState): void {
    const { scope, device, handle } = stream;
    const parents = BigUint64Array.from(this.#catchUp(stream));
    const status = device.enter().hipStreamGetCaptureInfo_v2(
      handle,
      OUT32,
      null,
      OUT64,
      null,
      null,
    );
    scope.ok("hipStreamGetCaptureInfo_v2", status);
    if (OUT32[0] !== ACTIVE) throw new TypeError("The capture has already failed");
    addNode(scope, OUT64[0], parents, parents.length, EMPTY);
    follow(stream, [OUT64[0]]);
  }

  pointOf(stream: StreamState): CapturePoint {
    return { capture: this, nodes: this.#catchUp(stream) };
  }

  /** Makes a stream wait for an event of this capture, which draws the stream in. */
  wait(waiter: StreamState, event: bigint, point: CapturePoint): void {
    const { scope, device, handle } = waiter;
    const nodes = [...new Set([...waiter.capturing ? this.#catchUp(waiter) : [], ...point.nodes])];
    if (scope.repairs(scope.bugsFor("set-capture-dependencies"))) {
      // Runtimes go wrong in the links that they keep between streams and events. This makes none
      // but the one that each stream needs to the origin.
      if (!waiter.capturing) scope.ok("hipStreamWaitEvent", this.#link(this.#origin, handle));
      this.#member(waiter);
      follow(waiter, nodes);
    } else {
      scope.ok("hipStreamWaitEvent", device.enter().hipStreamWaitEvent(handle, event, 0));
    }
    this.#member(waiter).nodes = nodes;
  }

  /**
   * Makes the origin wait for any work that it does not follow, and says whether there was any.
   * AMD's runtime never lets go of the streams of a capture that ends unjoined.
   */
  rejoin(): boolean {
    if (this.members.size === 1) return false;
    for (const stream of this.members.keys()) this.#catchUp(stream);
    const { handle, nodes } = this.#member(this.#origin);
    const followed = new Set(nodes);
    const loose = [...this.#leaves].filter(([node]) => !followed.has(node));
    for (const [, stream] of loose) this.#origin.scope.handled(this.#link(stream, handle));
    return loose.length > 0;
  }

  /** Makes the stream `to` wait for a member, through a new event. Gives HIP's status. */
  #link(from: StreamState, to: bigint): number {
    const api = from.device.enter();
    const created = api.hipEventCreateWithFlags(OUT64, hipEventDisableTiming);
    if (created !== 0) return created;
    const event = OUT64[0];
    from.device.runtime.whenFree(() => api.hipEventDestroy(event));
    return api.hipEventRecord(event, this.#member(from).handle) ||
      api.hipStreamWaitEvent(to, event, 0);
  }

  /** Asks HIP for a stream's last nodes, which `gpu.raw` or another library may have added. */
  #catchUp(stream: StreamState): readonly bigint[] {
    const member = this.#member(stream);
    const nodes = aside(() => {
      const status = stream.device.enter().hipStreamGetCaptureInfo_v2(
        member.handle,
        OUT32,
        null,
        null,
        OUT64,
        COUNT,
      );
      // A capture that has failed says so when it ends.
      if (stream.scope.handled(status) !== 0 || OUT32[0] !== ACTIVE) return [];
      return [...new BigUint64Array(bytesAt(OUT64[0], 8 * Number(COUNT[0])).slice().buffer)];
    });
    if (nodes.length !== 1 || member.nodes.includes(nodes[0])) return member.nodes;
    for (const node of member.nodes) this.#leaves.delete(node);
    this.#leaves.set(nodes[0], stream);
    return member.nodes = nodes;
  }

  #member(stream: StreamState): Member {
    if (!stream.capturing) {
      this.members.set(stream, { handle: stream.handle, nodes: [] });
      stream.capturing = this;
    }
    return this.members.get(stream)!;
  }
}

/** On some runtimes a failed capture leaves its streams unusable until they finish an empty one. */
function restart({ members }: Capture): void {
  for (const [{ device, scope }, { handle }] of members) {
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
  if (capture.rejoin()) {
    errors.push(new TypeError("A capture's stream must wait for the work on those that joined it"));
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
