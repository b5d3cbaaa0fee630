/** Medians of repeated work, on the host's clock and on the device's. */

import type { Gpu } from "../mod.ts";

const MOST_SAMPLES = 200;

export function median(values: readonly number[]): number {
  return values.toSorted((a, b) => a - b)[values.length >> 1];
}

export function gigabytesPerSecond(byteLength: number, seconds: number): number {
  return byteLength / seconds / 1e9;
}

export function once(work: () => unknown): number {
  const start = performance.now();
  work();
  return (performance.now() - start) / 1000;
}

export async function awaited(work: () => Promise<unknown>): Promise<number> {
  const start = performance.now();
  await work();
  return (performance.now() - start) / 1000;
}

/** The median of as many samples as fit in `seconds`, and at least three, after a warm-up. */
export function sample(take: () => number, seconds = 0.05): number {
  take();
  const samples: number[] = [];
  const end = performance.now() + 1000 * seconds;
  while (samples.length < 3 || samples.length < MOST_SAMPLES && performance.now() < end) {
    samples.push(take());
  }
  return median(samples);
}

/** Seconds until `work` returns. */
export function onHost(work: () => unknown, seconds?: number): number {
  return sample(() => once(work), seconds);
}

/** Device seconds for what `queue` puts on the null stream. */
export function onDevice(gpu: Gpu, queue: () => void): number {
  using start = gpu.event();
  using end = gpu.event();
  return sample(() => {
    // The first one keeps the device busy while the timed one is being queued.
    queue();
    start.record();
    queue();
    end.record();
    end.synchronize();
    return end.millisecondsSince(start) / 1000;
  }, 0.02);
}
