/** A stream's workings: keeping alive what its queued work refers to. */

import { hipStreamNonBlocking } from "../../ffi/hip/mod.ts";
import type { Device } from "./device.ts";
import type { Capture } from "./graph/capture.ts";
import type { HostCall } from "./graph/host.ts";
import { OUT64 } from "./out.ts";
import { poll, type WaitOptions } from "./poll.ts";
import { Resource, ResourceState } from "./resource.ts";
import type { Scope } from "./scope.ts";
import { stateOf } from "./state.ts";
import type { Stream } from "./stream.ts";
import { notA } from "./validate.ts";

// A stream that is never waited on is asked whether it is idle once it retains this much.
const RETAINED_BYTES = 32 * 2 ** 20;
const BYTES_PER_ENTRY = 4096;

export class StreamState extends ResourceState {
  static override readonly described = "a Stream";
  /** The capture that this stream has begun or joined. */
  capturing: Capture | undefined;
  readonly #handle: bigint;
  readonly #retained = new Set<object>();
  #retainedBytes = 0;
  #askAtBytes = RETAINED_BYTES;
  #waiters = 0;
  #dependents = 0;
  #released = false;

  constructor(scope: Scope, handle: bigint) {
    super(scope, "stream", handle);
    this.#handle = handle;
  }

  static create(scope: Scope, nonBlocking: boolean): StreamState {
    const flags = nonBlocking ? hipStreamNonBlocking : 0;
    const status = scope.device.enter().hipStreamCreateWithFlags(OUT64, flags);
    scope.ok("hipStreamCreateWithFlags", status);
    return new StreamState(scope, OUT64[0]);
  }

  synchronize(): void {
    this.scope.ok("hipStreamSynchronize", this.device.enter().hipStreamSynchronize(this.handle));
    this.forget();
  }

  /** It answers even if the stream is disposed and only its release is still to come. */
  isDone(): boolean {
    const status = this.device.enter().hipStreamQuery(this.#handle);
    const idle = this.scope.ready("hipStreamQuery", status);
    if (idle) this.forget();
    return idle;
  }

  async done(options?: WaitOptions): Promise<void> {
    options?.signal?.throwIfAborted();
    this.handleOn(this.device);
    if (this.isDone()) return;
    this.#waiters++;
    try {
      await poll(this.device.runtime, () => this.#released || this.isDone(), options);
    } finally {
      this.#waiters--;
    }
  }

  /** Calls a function once the work so far is done, or captures it as a host node. */
  host(call: HostCall): void {
    if (!this.capturing) {
      this.synchronize();
      return call.run();
    }
    const status = this.device.enter().hipLaunchHostFunc(this.handle, call.entryPoint, call.id);
    this.scope.ok("hipLaunchHostFunc", status);
    this.capturing.add(this, call);
  }

  /** Keeps something alive until this stream is seen idle. Call it before queueing the work. */
  retain(object: object, byteLength: number): void {
    if (this.#retained.has(object)) return;
    if (this.#retainedBytes > this.#askAtBytes && !this.device.runtime.occupied) {
      if (!this.isDone()) this.#askAtBytes = this.#retainedBytes + RETAINED_BYTES;
    }
    this.#retained.add(object);
    this.#retainedBytes += byteLength + BYTES_PER_ENTRY;
    this.device.runtime.retaining.add(this);
  }

  retains(object: object): boolean {
    return this.#retained.has(object);
  }

  /** Lets go of everything, now that the stream is idle. */
  forget(): void {
    if (this.#retained.size === 0) return;
    this.#retained.clear();
    this.#retainedBytes = 0;
    this.#askAtBytes = RETAINED_BYTES;
    this.device.runtime.retaining.delete(this);
  }

  /** Waits, even if the stream is disposed and only its release is still to come. */
  drain(): void {
    const status = this.device.enter().hipStreamSynchronize(this.#handle);
    this.forget();
    this.scope.ok("hipStreamSynchronize", status);
  }

  drainRetained(): void {
    if (this.#retained.size > 0) this.drain();
  }

  /**
   * Counts the buffers that will be freed here, and the events last recorded here, since AMD's
   * runtime reads the stream whenever one is used. It is destroyed only when none is left.
   */
  countDependent(change: 1 | -1): void {
    this.#dependents += change;
    if (this.#released && this.#dependents === 0) {
      this.device.runtime.whenFree(() => this.#destroy());
    }
  }

  #destroy(): void {
    this.scope.ok("hipStreamDestroy", this.device.enter().hipStreamDestroy(this.#handle));
  }

  protected release(): void {
    try {
      // Afterwards nothing could tell when the work ends.
      if (this.#waiters > 0 || this.#dependents > 0 || this.#retained.size > 0) this.drain();
    } finally {
      this.#released = true;
      if (this.#dependents === 0) this.#destroy();
    }
  }
}

let stateIn: (value: object) => StreamState | undefined;

/**
 * A public object over a stream.
 * @internal
 */
export abstract class StreamFacade extends Resource {
  readonly #state = stateOf(StreamState, this);

  static {
    stateIn = (value) => #state in value ? value.#state : undefined;
  }
}

/** The stream that an option names, or the device's null stream. It is checked to be usable. */
export function streamOn(device: Device, stream: Stream | undefined): StreamState {
  if (stream === undefined) return device.nullStream;
  const state = typeof stream === "object" && stream !== null && stateIn(stream);
  if (!state) throw notA("stream", "a Stream", stream);
  state.handleOn(device);
  return state;
}
