/** Streams, and keeping alive what their queued work refers to. */

import { hipStreamNonBlocking } from "../../ffi/hip/mod.ts";
import { type Device, OUT64 } from "./device.ts";
import { ok, ready } from "./errors.ts";
import { Event } from "./event.ts";
import { type Capture, captureGraph } from "./graph/capture.ts";
import type { Graph } from "./graph/graph.ts";
import { poll, type WaitOptions } from "./poll.ts";
import { Resource, type Scope } from "./resource.ts";
import { notA } from "./validate.ts";

/** Where to queue an operation. */
export interface StreamOption {
  /** With a stream, the operation is only queued on it. */
  stream?: Stream;
}

// A stream that is never waited on is asked whether it is idle once it retains this much.
const RETAINED_BYTES = 32 * 2 ** 20;
const BYTES_PER_ENTRY = 4096;

/**
 * A queue of device work.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { open } from "../../mod.ts";
 *
 * using gpu = open();
 * using stream = gpu.stream();
 * using buffer = gpu.malloc(2);
 * buffer.memset(7, { stream });
 * await stream.done();
 * assert.deepEqual([...buffer.read()], [7, 7]);
 * ```
 */
export class Stream extends Resource {
  /**
   * The capture that this stream has begun or joined.
   * @ignore
   */
  capturing: Capture | undefined;
  readonly #handle: bigint;
  readonly #retained = new Set<object>();
  #retainedBytes = 0;
  #askAtBytes = RETAINED_BYTES;
  #waiters = 0;
  #events = 0;
  #released = false;

  /** @ignore */
  constructor(scope: Scope, handle: bigint) {
    super(scope, "stream", handle);
    this.#handle = handle;
  }

  /** Blocks until all queued work has finished. */
  synchronize(): void {
    ok("hipStreamSynchronize", this.device.enter().hipStreamSynchronize(this.handle));
    this.forget();
  }

  /** Whether all queued work has finished. */
  isDone(): boolean {
    return this.#query(this.handle);
  }

  /** Resolves once all queued work has finished, and leaves the event loop free meanwhile. */
  async done(options?: WaitOptions): Promise<void> {
    options?.signal?.throwIfAborted();
    if (this.isDone()) return;
    this.#waiters++;
    try {
      await poll(this.device.runtime, () => this.#released || this.#query(this.#handle), options);
    } finally {
      this.#waiters--;
    }
  }

  /** Makes later work on this stream wait for an event, which may be of another device. */
  wait(event: Event): void {
    if (!(event instanceof Event)) throw notA("event", "an Event", event);
    const awaited = event.handleToWaitOn(this);
    ok("hipStreamWaitEvent", this.device.enter().hipStreamWaitEvent(this.handle, awaited, 0));
    event.captured?.capture.follow(this, event.captured);
  }

  /**
   * Records what `record` queues on this stream as a graph, instead of running it. The capture is
   * in global mode. Other streams join it by waiting on an event that is recorded within it.
   */
  capture(record: () => unknown): Graph {
    return captureGraph(this, record);
  }

  /**
   * Keeps something alive until this stream is seen idle. Call it before queueing the work.
   * @ignore
   */
  retain(thing: object, byteLength: number): void {
    if (this.#retained.has(thing)) return;
    if (this.#retainedBytes > this.#askAtBytes && !this.device.runtime.occupied) {
      if (!this.isDone()) this.#askAtBytes = this.#retainedBytes + RETAINED_BYTES;
    }
    this.#retained.add(thing);
    this.#retainedBytes += byteLength + BYTES_PER_ENTRY;
    this.device.runtime.retaining.add(this);
  }

  /** @ignore */
  retains(thing: object): boolean {
    return this.#retained.has(thing);
  }

  /**
   * Lets go of everything, now that the stream is idle.
   * @ignore
   */
  forget(): void {
    if (this.#retained.size === 0) return;
    this.#retained.clear();
    this.#retainedBytes = 0;
    this.#askAtBytes = RETAINED_BYTES;
    this.device.runtime.retaining.delete(this);
  }

  /**
   * Waits, even if the stream is disposed and only its release is still to come.
   * @ignore
   */
  drain(): void {
    const status = this.device.enter().hipStreamSynchronize(this.#handle);
    this.forget();
    ok("hipStreamSynchronize", status);
  }

  /** @ignore */
  drainRetained(): void {
    if (this.#retained.size > 0) this.drain();
  }

  /**
   * Counts the events last recorded here. AMD's runtime reads the stream whenever such an event is
   * used, so a disposed stream is destroyed only when none is left.
   * @ignore
   */
  countEvent(change: 1 | -1): void {
    this.#events += change;
    if (this.#released && this.#events === 0) this.device.runtime.whenFree(() => this.#destroy());
  }

  #destroy(): void {
    ok("hipStreamDestroy", this.device.enter().hipStreamDestroy(this.#handle));
  }

  #query(handle: bigint): boolean {
    const idle = ready("hipStreamQuery", this.device.enter().hipStreamQuery(handle));
    if (idle) this.forget();
    return idle;
  }

  /** @ignore */
  protected release(): void {
    try {
      // Afterwards nothing could tell when the work ends.
      if (this.#waiters > 0 || this.#events > 0 || this.#retained.size > 0) this.drain();
    } finally {
      this.#released = true;
      if (this.#events === 0) this.#destroy();
    }
  }
}

/** Makes a stream. */
export function createStream(scope: Scope, nonBlocking: boolean): Stream {
  const flags = nonBlocking ? hipStreamNonBlocking : 0;
  ok("hipStreamCreateWithFlags", scope.device.enter().hipStreamCreateWithFlags(OUT64, flags));
  return new Stream(scope, OUT64[0]);
}

/** The stream that an option names, or the device's null stream. It is checked to be usable. */
export function streamOn(device: Device, stream: Stream | undefined): Stream {
  if (stream === undefined) return device.nullStream;
  if (!(stream instanceof Stream)) throw notA("stream", "a Stream", stream);
  stream.handleOn(device);
  return stream;
}
