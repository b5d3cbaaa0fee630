/**
 * Comparing and filling large arrays on several threads. One thread is slower than a download, and
 * a kernel must not help, since its launch may flush caches.
 */

import { addressWords } from "../gpu/memory/pattern.ts";

/** The most that is compared at once. */
export const BLOCK = 64 * 1024;
/** The least that is worth sharing among threads. */
export const SHARED_BYTES = 4 * BLOCK;
/** Starting a thread costs about as much as one pass over this many bytes. */
const BYTES_PER_THREAD = 192 * 2 ** 20;
const MOST_THREADS = 7;
const SPINS = 10_000;

type Job =
  | [copyBlock: 0, address: number]
  | [compareArray: 1, address: number]
  | [comparePattern: 2, offset: number, seed: number];

interface Shared {
  /** Blocks that are not yet taken, or -1 to stop; blocks that are done; blocks that are wrong. */
  readonly counts: Int32Array;
  /** The address and the length of the bytes, and then the `Job`. */
  readonly job: Float64Array;
  readonly block: number;
}

/** Observers are not told of it, since HIP never sees this address. */
function addressOf(array: Uint8Array): number {
  return Number(Deno.UnsafePointer.value(Deno.UnsafePointer.of(array as Uint8Array<ArrayBuffer>)));
}

/** Gives a function that takes blocks until none is left. Workers run this function's text. */
function taker({ counts, job, block }: Shared, generate: typeof addressWords): () => void {
  const parameters = ["usize", "usize", "usize"] as const;
  const { memcmp, memcpy } = Deno.dlopen("libc.so.6", {
    memcmp: { parameters, result: "i32" },
    memcpy: { parameters, result: "void" },
  }).symbols;
  const words = new Int32Array(block / 4 + 2);
  const generated = Number(Deno.UnsafePointer.value(Deno.UnsafePointer.of(words)));
  const isWrong = (at: number): number | void => {
    const [bytes, size] = [BigInt(job[0] + at), Math.min(block, job[1] - at)];
    if (job[2] === 0) return memcpy(bytes, BigInt(job[3]), BigInt(size));
    const offset = job[3] + at;
    if (job[2] === 1) return memcmp(bytes, BigInt(offset), BigInt(size));
    generate(words, offset % 4 + size + 3 >> 2, Math.floor(offset / 4), job[4]);
    return memcmp(bytes, BigInt(generated + offset % 4), BigInt(size));
  };
  return () => {
    for (let left; (left = Atomics.load(counts, 0)) > 0;) {
      if (Atomics.compareExchange(counts, 0, left, left - 1) !== left) continue;
      const blocks = Math.ceil(job[1] / block);
      if (!Atomics.load(counts, 2) && isWrong((blocks - left) * block)) Atomics.add(counts, 2, 1);
      if (Atomics.add(counts, 1, 1) + 1 === blocks) Atomics.notify(counts, 1);
    }
  };
}

const WORKER_SOURCE = `onmessage = ({ data }) => {
  const take = (${taker})(data, ${addressWords});
  // Waking a thread takes longer than the wait for the next piece, so it spins first.
  for (let left, busy = 0; (left = Atomics.load(data.counts, 0)) >= 0;) {
    if (left > 0) take(), busy = performance.now();
    else if (performance.now() > busy + 1) Atomics.wait(data.counts, 0, 0);
    else for (let i = 0; i < ${SPINS} && Atomics.load(data.counts, 0) === 0; i++);
  }
  close();
};`;

/** The caller works too, so a job gets done whether or not any thread comes. */
export class Threads implements Disposable {
  readonly #shared: Shared = {
    counts: new Int32Array(new SharedArrayBuffer(12)),
    job: new Float64Array(new SharedArrayBuffer(40)),
    block: BLOCK,
  };
  readonly #take = taker(this.#shared, addressWords);
  #started = 0;
  #wanted = 0;

  /** Has at least so many threads help, from the next job on. */
  want(count: number): void {
    this.#wanted = Math.max(this.#wanted, count);
  }

  /** Copies the first block over all the others. */
  spread(array: Uint8Array): void {
    this.#run(array.subarray(BLOCK), [0, addressOf(array)]);
  }

  /** Whether two arrays of one length are equal. */
  equal(actual: Uint8Array, expected: Uint8Array): boolean {
    return this.#run(actual, [1, addressOf(expected)]);
  }

  /** Whether these bytes, from this offset in their allocation, hold an address pattern. */
  holdPattern(actual: Uint8Array, offset: number, seed: number): boolean {
    return this.#run(actual, [2, offset, seed]);
  }

  #start(): void {
    const url = `data:text/javascript,${encodeURIComponent(WORKER_SOURCE)}`;
    const worker = new Worker(url, { type: "module" });
    // The others, and the caller, do the share of a thread that cannot start.
    worker.onerror = (event) => event.preventDefault();
    worker.postMessage(this.#shared);
  }

  #run(bytes: Uint8Array, what: Job): boolean {
    const { counts, job } = this.#shared;
    const blocks = Math.ceil(bytes.length / BLOCK);
    job.set([addressOf(bytes), bytes.length, ...what]);
    counts.fill(0, 1);
    Atomics.store(counts, 0, blocks);
    Atomics.notify(counts, 0);
    // Starting one holds up the caller, so those before it already have work.
    for (; this.#started < this.#wanted; this.#started++) this.#start();
    this.#take();
    // The last blocks take microseconds, unless their threads have lost the CPU.
    for (let done, spins = 0; (done = Atomics.load(counts, 1)) < blocks; spins++) {
      if (spins > SPINS) Atomics.wait(counts, 1, done, 1);
    }
    return Atomics.load(counts, 2) === 0;
  }

  [Symbol.dispose](): void {
    // Deno runs microtasks when it loads a built-in module, so a job may be under way.
    this.#take();
    Atomics.store(this.#shared.counts, 0, -1);
    Atomics.notify(this.#shared.counts, 0);
  }
}

let running: Threads | undefined;

/**
 * Asks for as many threads as pay for themselves on passes over so many bytes in all. They stay until
 * the caller's synchronous code ends, so that checks in a row share them and none delays an exit.
 */
export function useThreads(byteLength: number): void {
  const count = Math.min(
    Math.round(Math.sqrt(byteLength / BYTES_PER_THREAD)) - 1,
    navigator.hardwareConcurrency - 1,
    MOST_THREADS,
  );
  if (count < 1 || Deno.build.os !== "linux") return;
  if (!running) {
    running = new Threads();
    queueMicrotask(() => {
      running![Symbol.dispose]();
      running = undefined;
    });
  }
  running.want(count);
}

/** The threads, if any have been asked for and so many bytes are worth sharing. */
export function threadsFor(byteLength: number): Threads | undefined {
  return byteLength >= SHARED_BYTES ? running : undefined;
}
