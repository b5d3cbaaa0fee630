/** Events: points in a stream that can be waited for and timed. */

import { ok, ready } from "./errors.ts";
import type { CapturePoint } from "./graph/capture.ts";
import { poll, type WaitOptions } from "./poll.ts";
import { Resource, type Scope } from "./resource.ts";
import { type Stream, streamOn } from "./stream.ts";
import { notA } from "./validate.ts";

const ELAPSED = new Float32Array(1);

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
  /**
   * Where in a capture it was last recorded. It then marks no point in time.
   * @ignore
   */
  captured: CapturePoint | undefined;
  /** @ignore */
  inGraph = false;
  #stream: Stream | undefined;
  #followedCapturedWork = false;

  /** @ignore */
  constructor(scope: Scope, handle: bigint) {
    super(scope, "event", handle);
  }

  /** Marks the end of the work now queued on a stream, by default the null stream. */
  record(stream?: Stream): void {
    const queue = streamOn(this.device, stream);
    const point = queue.capturing?.pointOf(queue);
    if (point?.steps.length === 0 && this.#followedCapturedWork) {
      this.scope.avoid("captured-event-keeps-old-nodes");
    }
    ok("hipEventRecord", this.device.enter().hipEventRecord(this.handle, queue.handle));
    this.captured = point;
    if (point?.steps.length) this.#followedCapturedWork = true;
    if (queue !== this.#stream) this.#moveTo(queue);
  }

  #moveTo(stream: Stream | undefined): void {
    const previous = this.#stream;
    this.#stream = stream;
    stream?.countEvent(1);
    previous?.countEvent(-1);
  }

  /** Whether the marked work has finished. True if it was never recorded. */
  isDone(): boolean {
    return ready("hipEventQuery", this.device.enter().hipEventQuery(this.recordedHandle));
  }

  /** Blocks until the marked work has finished. */
  synchronize(): void {
    ok("hipEventSynchronize", this.device.enter().hipEventSynchronize(this.recordedHandle));
  }

  /** Resolves once the marked work has finished, and leaves the event loop free meanwhile. */
  async done(options?: WaitOptions): Promise<void> {
    options?.signal?.throwIfAborted();
    if (!this.isDone()) await poll(this.device.runtime, () => this.isDone(), options);
  }

  /** The device time from an earlier event to this one. Both must have finished. */
  millisecondsSince(start: Event): number {
    if (!(start instanceof Event)) throw notA("start", "an Event", start);
    start.handleOn(this.device);
    const api = this.device.enter();
    const status = api.hipEventElapsedTime(ELAPSED, start.recordedHandle, this.recordedHandle);
    ok("hipEventElapsedTime", status);
    return ELAPSED[0];
  }

  /**
   * The handle, unless it points into a capture, whose nodes HIP may have freed.
   * @ignore
   */
  get recordedHandle(): bigint {
    const { handle } = this;
    if (!this.captured) return handle;
    throw new TypeError("The event was last recorded in a capture. Record it again first");
  }

  /** @ignore */
  handleToWaitOn(stream: Stream): bigint {
    if (stream.device.backend !== this.device.backend) throw this.foreignTo(stream.device);
    const { capture } = this.device.runtime;
    if (capture && this.captured?.capture === capture) {
      const handle = this.handleOn(stream.device);
      capture.avoidWaitBugs(stream, this.captured);
      return handle;
    }
    if (!stream.capturing) return this.recordedHandle;
    throw new TypeError("A capturing stream can wait only on an event recorded in its capture");
  }

  /** @ignore */
  protected release(handle: bigint): void {
    if (this.inGraph) this.device.synchronize();
    ok("hipEventDestroy", this.device.enter().hipEventDestroy(handle));
    this.#moveTo(undefined);
  }
}
