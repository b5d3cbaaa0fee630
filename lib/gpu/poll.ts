/** Waiting for the device without blocking the event loop. */

import type { Runtime } from "./runtime.ts";

/** How to give up on a wait. */
export interface WaitOptions {
  /** Aborting rejects the wait with the signal's reason. The device's work goes on. */
  signal?: AbortSignal;
}

// A wait on one of Deno's pool threads wakes about 90 µs late and spins a core, so poll instead:
// on every turn of the event loop at first, then on a timer that adds about 2% to the wait.
const EAGER_MS = 20;
const LONGEST_PAUSE_MS = 10;

/** Resolves once `finished` says so. It is not asked while a HIP call would be unsafe. */
export function poll(
  runtime: Runtime,
  finished: () => boolean,
  { signal }: WaitOptions = {},
): Promise<void> {
  const start = performance.now();
  return new Promise((resolve, reject) => {
    const turn = (): void => {
      try {
        signal?.throwIfAborted();
        if (!runtime.occupied && finished()) return resolve();
      } catch (error) {
        return reject(error);
      }
      const waited = performance.now() - start;
      if (waited < EAGER_MS) setImmediate(turn);
      else setTimeout(turn, Math.min(waited / 50, LONGEST_PAUSE_MS));
    };
    setImmediate(turn);
  });
}

let pending = 0;

/** How many of this thread's `done()` and `run()` calls have not settled. */
export function pendingWaits(): number {
  return pending;
}

/** Counts a wait as pending until it settles. */
export async function waiting(wait: Promise<void>): Promise<void> {
  pending++;
  try {
    await wait;
  } finally {
    pending--;
  }
}
