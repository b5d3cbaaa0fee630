/**
 * Comparing a large address pattern on several threads. One thread computes the pattern at a
 * quarter of the speed of a download, and a kernel must not, since its launch may flush caches.
 */

import { addressWords } from "../gpu/memory/pattern.ts";
import { BLOCK } from "./reference.ts";

/** Starting a thread costs about as much as comparing this many bytes. */
const BYTES_PER_THREAD = 64 * 2 ** 20;
const MOST_THREADS = 7;
const SPINS = 10_000;

interface Shared {
  /** Blocks that are not yet taken, or -1 to stop; blocks that are done; blocks that are wrong. */
  readonly counts: Int32Array;
  /** The address and the length of the bytes, their offset in the allocation, and the seed. */
  readonly job: Float64Array;
  readonly block: number;
}

/** Gives a function that compares blocks until none is left. Workers run this function's text. */
function comparer({ counts, job, block }: Shared, generate: typeof addressWords): () => void {
  const { Buffer } = process.getBuiltinModule("node:buffer");
  const words = new Int32Array(block / 4 + 2);
  // Each new view counts as memory to collect, and downloads come to the same two places.
  const views = new Map<number, Uint8Array>();
  const bytesAt = (address: number, length: number): Uint8Array => {
    if (views.get(address)?.length !== length) {
      const pointer = Deno.UnsafePointer.create(BigInt(address))!;
      views.set(address, new Uint8Array(Deno.UnsafePointerView.getArrayBuffer(pointer, length)));
    }
    return views.get(address)!;
  };
  const isRight = (actual: Uint8Array, offset: number, seed: number): boolean => {
    generate(words, offset % 4 + actual.length + 3 >> 2, Math.floor(offset / 4), seed);
    return Buffer.compare(actual, new Uint8Array(words.buffer, offset % 4, actual.length)) === 0;
  };
  // A thread that cannot do this must fail before it takes a block.
  isRight(bytesAt(Number(Deno.UnsafePointer.value(Deno.UnsafePointer.of(words))), 4), 0, 0);
  return () => {
    for (let left; (left = Atomics.load(counts, 0)) > 0;) {
      if (Atomics.compareExchange(counts, 0, left, left - 1) !== left) continue;
      const at = (left - 1) * block;
      const actual = bytesAt(job[0], job[1]).subarray(at, at + block);
      if (!isRight(actual, job[2] + at, job[3])) Atomics.add(counts, 2, 1);
      if (Atomics.add(counts, 1, 1) + 1 >= job[1] / block) Atomics.notify(counts, 1);
    }
  };
}

/** The caller compares too, and never waits for a thread to start. */
export class AddressThreads implements Disposable {
  readonly #shared: Shared = {
    counts: new Int32Array(new SharedArrayBuffer(12)),
    job: new Float64Array(new SharedArrayBuffer(32)),
    block: BLOCK,
  };
  readonly #compare = comparer(this.#shared, addressWords);

  /** As many as pay for themselves on so many bytes, if any do. */
  static for(byteLength: number): AddressThreads | undefined {
    const spare = navigator.hardwareConcurrency - 1;
    const count = Math.min(
      Math.floor(Math.sqrt(byteLength / BYTES_PER_THREAD)) - 1,
      spare,
      MOST_THREADS,
    );
    return count > 0 ? new AddressThreads(count) : undefined;
  }

  constructor(count: number) {
    const source = `onmessage = ({ data }) => {
      const compare = (${comparer})(data, ${addressWords});
      // Waking a thread takes longer than the wait for the next piece, so it spins first.
      for (let left, busy = 0; (left = Atomics.load(data.counts, 0)) >= 0;) {
        if (left > 0) compare(), busy = performance.now();
        else if (performance.now() > busy + 1) Atomics.wait(data.counts, 0, 0);
        else for (let i = 0; i < ${SPINS} && Atomics.load(data.counts, 0) === 0; i++);
      }
      close();
    };`;
    const url = `data:text/javascript,${encodeURIComponent(source)}`;
    for (let i = 0; i < count; i++) {
      const worker = new Worker(url, { type: "module" });
      // The others, and the caller, do the share of a thread that cannot start.
      worker.onerror = (event) => event.preventDefault();
      worker.postMessage(this.#shared);
    }
  }

  /** Whether these bytes, from this offset in their allocation, are all right. */
  areRight(actual: Uint8Array, offset: number, seed: number): boolean {
    const { counts, job } = this.#shared;
    const blocks = Math.ceil(actual.length / BLOCK);
    const address = Deno.UnsafePointer.value(
      Deno.UnsafePointer.of(actual as Uint8Array<ArrayBuffer>),
    );
    job.set([Number(address), actual.length, offset, seed]);
    counts.fill(0, 1);
    Atomics.store(counts, 0, blocks);
    Atomics.notify(counts, 0);
    this.#compare();
    // The last blocks take microseconds, unless their threads have lost the CPU.
    for (let done, spins = 0; (done = Atomics.load(counts, 1)) < blocks; spins++) {
      if (spins > SPINS) Atomics.wait(counts, 1, done, 1);
    }
    return Atomics.load(counts, 2) === 0;
  }

  [Symbol.dispose](): void {
    Atomics.store(this.#shared.counts, 0, -1);
    Atomics.notify(this.#shared.counts, 0);
  }
}
