/** Events: points in a stream that can be waited for and timed. */

import { hipEventDisableTiming } from "../../ffi/hip/mod.ts";
import type { CapturePoint } from "./graph/capture.ts";
import { OUT64 } from "./out.ts";
import { poll, waiting, type WaitOptions } from "./poll.ts";
import { Resource, ResourceState } from "./resource.ts";
import type { Scope } from "./scope.ts";
import { stateOf } from "./state.ts";
import type { Stream } from "./stream.ts";
import { streamOn, type StreamState } from "./stream_state.ts";

const ELAPSED = new Float32Array(1);

export class EventState extends ResourceState {
  static override readonly described = "an Event";
  inGraph = false;
  /** Where in a capture it was last recorded. It then marks no point in time. */
  #captured: CapturePoint | undefined;
  #stream: StreamState | undefined;

  constructor(scope: Scope, handle: bigint) {
    super(scope, "event", handle);
  }

  static create(scope: Scope, flags: number): EventState {
    const status = scope.device.enter().hipEventCreateWithFlags(OUT64, flags);
    scope.ok("hipEventCreateWithFlags", status);
    return new EventState(scope, OUT64[0]);
  }

  /** The handle, unless it points into a capture, whose nodes HIP may have freed. */
  get recordedHandle(): bigint {
    const { handle } = this;
    this.requireUncaptured();
    return handle;
  }

  requireUncaptured(): void {
    if (!this.#captured) return;
    throw new TypeError("The event was last recorded in a capture. Record it again first");
  }

  record(stream: StreamState): void {
    this.scope.ok("hipEventRecord", this.device.enter().hipEventRecord(this.handle, stream.handle));
    this.#captured = stream.capturing?.pointOf(stream);
    if (stream !== this.#stream) this.#moveTo(stream);
  }

  /** Makes a stream's later work wait for this. */
  holdUp(stream: StreamState): void {
    const { device, scope } = stream;
    if (device.backend !== this.device.backend) throw this.foreignTo(device);
    const { capture } = device.runtime;
    if (capture && this.#captured?.capture === capture) {
      return capture.wait(stream, this.handleOn(device), this.#captured);
    }
    if (stream.capturing) {
      throw new TypeError("A capturing stream can wait only on an event recorded in its capture");
    }
    const awaited = this.recordedHandle;
    scope.ok("hipStreamWaitEvent", device.enter().hipStreamWaitEvent(stream.handle, awaited, 0));
  }

  #moveTo(stream: StreamState | undefined): void {
    const previous = this.#stream;
    this.#stream = stream;
    stream?.countDependent(1);
    previous?.countDependent(-1);
  }

  protected release(handle: bigint): void {
    if (this.inGraph) this.device.synchronize();
    this.scope.ok("hipEventDestroy", this.device.enter().hipEventDestroy(handle));
    this.#moveTo(undefined);
  }
}

/** Makes the later work on `to` wait for the work so far on `from`. */
export function link(from: StreamState, to: StreamState): void {
  using event = EventState.create(to.scope, hipEventDisableTiming);
  event.record(from);
  event.holdUp(to);
}

/**
 * A point in a stream.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { open } from "../../mod.ts";
 *
 * using gpu = open();
 * using buffer = gpu.malloc(1 << 20);
 * using start = gpu.event();
 * using end = gpu.event();
 * start.record();
 * buffer.memset(0);
 * end.record();
 * await end.done();
 * assert.ok(end.millisecondsSince(start) >= 0);
 * ```
 */
export class Event extends Resource {
  readonly #state = stateOf(EventState, this);

  /** Marks the end of the work now queued on a stream, by default the null stream. */
  record(stream?: Stream): void {
    this.#state.record(streamOn(this.#state.device, stream));
  }

  /** Whether the marked work has finished. True if it was never recorded. */
  isDone(): boolean {
    const { scope, device, recordedHandle } = this.#state;
    return scope.ready("hipEventQuery", device.enter().hipEventQuery(recordedHandle));
  }

  /** Blocks until the marked work has finished. */
  synchronize(): void {
    const { scope, device, recordedHandle } = this.#state;
    scope.ok("hipEventSynchronize", device.enter().hipEventSynchronize(recordedHandle));
  }

  /** Resolves once the marked work has finished, and leaves the event loop free meanwhile. */
  done(options?: WaitOptions): Promise<void> {
    const wait = async (): Promise<void> => {
      options?.signal?.throwIfAborted();
      if (!this.isDone()) await poll(this.#state.device.runtime, () => this.isDone(), options);
    };
    return waiting(wait());
  }

  /** The device time from an earlier event to this one. Both must have finished. */
  millisecondsSince(start: Event): number {
    const { scope, device, recordedHandle } = this.#state;
    const first = stateOf(EventState, start, "start");
    first.handleOn(device);
    const status = device.enter().hipEventElapsedTime(
      ELAPSED,
      first.recordedHandle,
      recordedHandle,
    );
    scope.ok("hipEventElapsedTime", status);
    return ELAPSED[0];
  }
}
