/** Recording a stream's work as a graph. */

import { hipEventDisableTiming, hipStreamCaptureMode } from "../../../ffi/hip/mod.ts";
import { OUT64 } from "../device.ts";
import { ok } from "../errors.ts";
import type { Stream } from "../stream.ts";
import { notA, requireSynchronous } from "../validate.ts";
import { Graph } from "./graph.ts";
import { leadsTo } from "./hazards.ts";
import type { Use } from "./node.ts";

const GLOBAL = hipStreamCaptureMode.hipStreamCaptureModeGlobal;

/**
 * Where in a capture an event was recorded.
 * @internal
 */
export interface CapturePoint {
  readonly capture: Capture;
  readonly stream: Stream;
  readonly steps: readonly number[];
}

interface Member {
  /** Kept here because the callback may dispose the stream. */
  readonly handle: bigint;
  /** The steps that its next one will follow. */
  steps: readonly number[];
  /** The streams other than the origin that have waited for it. */
  readonly waiters: Set<Stream>;
}

/** @internal */
export class Capture {
  readonly uses: Set<Use> = new Set();
  readonly copyForms: string[] = [];
  readonly members: Map<Stream, Member> = new Map();
  readonly #origin: Stream;
  /** The steps that nothing follows yet, and their streams. */
  readonly #leaves = new Map<number, Stream>();
  #steps = 0;

  constructor(origin: Stream) {
    this.#origin = origin;
    this.#member(origin);
  }

  /** Notes one operation that a stream has recorded. */
  add(stream: Stream, uses: readonly Use[]): void {
    const member = this.#member(stream);
    for (const use of uses) this.uses.add(use);
    for (const step of member.steps) this.#leaves.delete(step);
    member.steps = [++this.#steps];
    this.#leaves.set(this.#steps, stream);
  }

  pointOf(stream: Stream): CapturePoint {
    return { capture: this, stream, steps: this.#member(stream).steps };
  }

  /** Refuses a wait that this runtime would get wrong. */
  avoidWaitBugs(waiter: Stream, { stream, steps }: CapturePoint): void {
    if (waiter !== this.#origin && leadsTo(waiter, stream, (it) => this.#waitersOf(it))) {
      waiter.scope.avoid("capture-wait-cycle-crashes");
    }
    if (this.members.get(waiter)?.steps.some((step) => steps.includes(step))) {
      waiter.scope.avoid("repeated-capture-wait-fails");
    }
  }

  /** Notes a wait, which draws the stream into the capture. */
  follow(waiter: Stream, { stream, steps }: CapturePoint): void {
    const member = this.#member(waiter);
    member.steps = [...new Set([...member.steps, ...steps])];
    if (waiter !== this.#origin) this.#member(stream).waiters.add(waiter);
  }

  /** The streams with work that the origin has not waited for. */
  unjoined(): Stream[] {
    const { steps } = this.#member(this.#origin);
    return [...this.#leaves].filter(([step]) => !steps.includes(step)).map(([, stream]) => stream);
  }

  #waitersOf(stream: Stream): Iterable<Stream> {
    return this.members.get(stream)?.waiters ?? [];
  }

  #member(stream: Stream): Member {
    if (!stream.capturing) {
      this.members.set(stream, { handle: stream.handle, steps: [], waiters: new Set() });
      stream.capturing = this;
    }
    return this.members.get(stream)!;
  }
}

/** AMD's runtime never lets go of the streams of a capture that ends unjoined, so none does. */
function rejoin({ members }: Capture, origin: bigint, stream: Stream): void {
  const api = stream.device.enter();
  if (api.hipEventCreateWithFlags(OUT64, hipEventDisableTiming) !== 0) return;
  const event = OUT64[0];
  if (api.hipEventRecord(event, members.get(stream)!.handle) === 0) {
    api.hipStreamWaitEvent(origin, event, 0);
  }
  stream.device.runtime.whenFree(() => api.hipEventDestroy(event));
}

/** On some runtimes a failed capture leaves its streams unusable until they finish an empty one. */
function repair({ members }: Capture): void {
  for (const [{ device }, { handle }] of members) {
    if (!device.backend.knownBugs.has("failed-capture-breaks-stream")) return;
    const api = device.enter();
    api.hipStreamBeginCapture(handle, GLOBAL);
    if (api.hipStreamEndCapture(handle, OUT64) === 0) api.hipGraphDestroy(OUT64[0]);
  }
}

/** Captures what `record` queues. Whatever happens, the streams are usable afterwards. */
export function captureGraph(stream: Stream, record: () => unknown): Graph {
  const { device, handle, scope } = stream;
  const { runtime } = device;
  if (typeof record !== "function") throw notA("record", "a function", record);
  if (runtime.capture) throw new TypeError("A capture is already in progress");
  ok("hipStreamBeginCapture", device.enter().hipStreamBeginCapture(handle, GLOBAL));
  const capture = runtime.capture = new Capture(stream);

  const errors: unknown[] = [];
  try {
    requireSynchronous(record(), "A capture's callback cannot be async");
  } catch (error) {
    errors.push(error);
  }
  for (const loose of capture.unjoined()) {
    rejoin(capture, handle, loose);
    errors.push(new TypeError("A capture's stream must wait for the work on those that joined it"));
  }

  const status = device.enter().hipStreamEndCapture(handle, OUT64);
  const graph = status === 0 ? new Graph(scope, OUT64[0]) : undefined;
  for (const joined of capture.members.keys()) joined.capturing = undefined;
  runtime.capture = undefined;
  try {
    if (!graph) repair(capture);
    if (errors.length > 0) throw errors[0];
    ok("hipStreamEndCapture", status);
    if (scope.closed) throw new TypeError("The GPU was disposed");
    return graph!.adopt([...capture.uses], capture.copyForms);
  } catch (error) {
    graph?.[Symbol.dispose]();
    throw error;
  } finally {
    runtime.runDeferred();
  }
}
