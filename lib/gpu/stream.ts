/** Streams: queues of device work. */

import { type Event, EventState } from "./event.ts";
import { captureGraph, type CaptureMode } from "./graph/capture.ts";
import { Graph } from "./graph/graph.ts";
import { HostCall } from "./graph/host.ts";
import { waiting, type WaitOptions } from "./poll.ts";
import { stateOf } from "./state.ts";
import { StreamFacade, StreamState } from "./stream_state.ts";

/** Where to queue an operation. */
export interface StreamOption {
  /** With a stream, the operation is only queued on it. */
  stream?: Stream;
}

/** How to capture. */
export interface CaptureOptions {
  /**
   * Which threads HIP forbids calls such as `hipMalloc` meanwhile: all of them (`global`), this one
   * (`thread-local`, the default), or none (`relaxed`).
   */
  mode?: CaptureMode;
}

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
export class Stream extends StreamFacade {
  readonly #state = stateOf(StreamState, this);

  /** Blocks until all queued work has finished. */
  synchronize(): void {
    this.#state.synchronize();
  }

  /** Whether all queued work has finished. */
  isDone(): boolean {
    this.#state.handleOn(this.#state.device);
    return this.#state.isDone();
  }

  /** Resolves once all queued work has finished, and leaves the event loop free meanwhile. */
  done(options?: WaitOptions): Promise<void> {
    return waiting(this.#state.done(options));
  }

  /** Makes later work on this stream wait for an event, which may be of another device. */
  wait(event: Event): void {
    stateOf(EventState, event, "event").holdUp(this.#state);
  }

  /**
   * Calls a synchronous function after the stream's earlier work and before its later work. Under
   * capture it becomes a host node. Otherwise this blocks until it has run, since JavaScript cannot
   * run while its thread waits in HIP, and almost any later call might.
   */
  host(callback: () => unknown): void {
    this.#state.host(new HostCall(callback));
  }

  /**
   * Records what `record` queues on this stream as a graph, instead of running it. Other streams
   * join the capture by waiting on an event that is recorded within it.
   */
  capture(record: () => unknown, { mode = "thread-local" }: CaptureOptions = {}): Graph {
    return new Graph(captureGraph(this.#state, record, mode));
  }
}
