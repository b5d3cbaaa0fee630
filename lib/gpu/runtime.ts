/** The state that everything opened on one loaded runtime shares, whichever device it is on. */

import type { Backend } from "../../ffi/backend.ts";
import { runAll } from "./errors.ts";
import type { Capture } from "./graph/capture.ts";
import type { StreamState } from "./stream_state.ts";

const runtimes = new WeakMap<object, Runtime>();

export class Runtime {
  /** The thread's current device, or -1 if the next call has to select one. */
  current = -1;
  /**
   * Whether a JavaScript host node is pending. It holds up every device, because ROCm runs all
   * callbacks, and its own completion handlers, on one thread.
   */
  held = false;
  capture: Capture | undefined;
  /** Whether a chain is being instantiated, which may use memory that only a graph still holds. */
  repairing = false;
  /** Counts disposals, so that a graph rechecks its resources only after one. */
  disposals = 0;
  /** The streams whose queued work keeps something alive. */
  readonly retaining: Set<StreamState> = new Set();
  readonly #deferred: (() => void)[] = [];

  static of(backend: Backend): Runtime {
    if (!runtimes.has(backend.instance)) runtimes.set(backend.instance, new Runtime());
    return runtimes.get(backend.instance)!;
  }

  /** Whether a call that waits would deadlock, or would invalidate a capture. */
  get occupied(): boolean {
    return this.held || this.capture !== undefined;
  }

  /** Runs a release now, or as soon as the runtime is no longer occupied. */
  whenFree(release: () => void): void {
    if (this.occupied) this.#deferred.push(release);
    else release();
  }

  runDeferred(): void {
    runAll(this.#deferred.splice(0));
  }

  /** Refuses all other calls until `work` settles. */
  async hold(work: () => Promise<void>): Promise<void> {
    this.held = true;
    this.current = -1;
    try {
      await work();
    } finally {
      this.held = false;
      this.runDeferred();
    }
  }

  /** Within `hold`, makes calls at a moment when no host node is pending. */
  between(calls: () => void): void {
    this.held = false;
    try {
      calls();
    } finally {
      [this.held, this.current] = [true, -1];
    }
  }

  /** The streams whose queued work may still refer to an object. */
  usersOf(object: object): StreamState[] {
    return [...this.retaining].filter((stream) => stream.retains(object));
  }
}
