/** Uploads and downloads: in a fixed amount of host memory, or whole through a `staging` array. */

import { allocateHostBuffer, type HostBuffer } from "../gpu/memory/buffers.ts";
import { spanOf } from "../gpu/memory/span.ts";
import type { BufferView } from "../gpu/memory/views.ts";
import type { Scope } from "../gpu/scope.ts";
import { Stream } from "../gpu/stream.ts";
import { ENGINE_COPY_BYTES } from "../gpu/xcd.ts";
import { repeat } from "./reference.ts";
import { BLOCK, threadsFor, useThreads } from "./threads.ts";

/** Up to this size a transfer is one `hipMemcpy` with pageable memory, as in a plain C++ test. */
const SINGLE_BYTES = 5 * 2 ** 20;
/** Small enough to be compared from the CPU's cache, and large enough to keep the link busy. */
const CHUNK_BYTES = 2 * 2 ** 20;
/** From this size on, a download repays starting every thread, and those need larger chunks. */
const LARGE_BYTES = 3 * 2 ** 30;
const LARGE_CHUNK_BYTES = 8 * 2 ** 20;
/** What has just been compared is marked again while it is still in the nearest large cache. */
const CACHED_BYTES = 2 ** 18;

function pageable(): Uint8Array {
  return new Uint8Array(SINGLE_BYTES);
}

function singleFor(view: BufferView): Uint8Array | undefined {
  if (view.byteLength > SINGLE_BYTES) return undefined;
  return spanOf(view).allocation.device.shared(pageable).subarray(0, view.byteLength);
}

function pinnedPair(scope: Scope, byteLength = CHUNK_BYTES): HostBuffer[] {
  return [0, 1].map(() => allocateHostBuffer(scope, byteLength, "pinned"));
}

function largePair(scope: Scope): HostBuffer[] {
  return pinnedPair(scope, LARGE_CHUNK_BYTES);
}

/** The start and end of each chunk. The last is never so short that HIP would copy it with a kernel. */
function chunksOf(byteLength: number, size: number): [number, number][] {
  const starts = Array.from({ length: Math.ceil(byteLength / size) }, (_, i) => i * size);
  if (byteLength - starts.at(-1)! < ENGINE_COPY_BYTES) {
    starts[starts.length - 1] -= ENGINE_COPY_BYTES;
  }
  return starts.map((start, i) => [start, starts[i + 1] ?? byteLength]);
}

/** Fills an array with bytes that repeat, though not always in step. */
function mark(array: Uint8Array, bytes: Uint8Array): Uint8Array {
  const threads = threadsFor(array.length);
  repeat(threads ? array.subarray(0, BLOCK) : array, bytes);
  threads?.spread(array);
  return array;
}

/** Sets every byte by copying from the host. */
export function upload(view: BufferView, byte: number, staging?: Uint8Array): void {
  const { device } = spanOf(view).allocation;
  const { byteLength } = view;
  const single = staging ?? singleFor(view);
  if (single) return view.write(mark(single, Uint8Array.of(byte)));
  const [source] = device.shared(pinnedPair);
  const stream = new Stream(device.nullStream);
  source.bytes.fill(byte);
  for (const [start, end] of chunksOf(byteLength, CHUNK_BYTES)) {
    view.subarray(start).write(source.bytes.subarray(0, end - start), { stream });
  }
  stream.synchronize();
}

/** What a byte holds if a download drops it. */
export interface Filler {
  readonly bytes: Uint8Array;
  /** Whether no stretch of what is expected repeats, so that an earlier piece is filler enough. */
  readonly once: boolean;
}

/**
 * Downloads on the null stream, and hands over each piece while the next is on its way. All the
 * host memory is first set to the filler, so that no byte which the copy drops can pass.
 */
export function download(
  view: BufferView,
  filler: Filler,
  visit: (piece: Uint8Array, offset: number) => void,
  staging?: Uint8Array,
): void {
  const single = staging ?? singleFor(view);
  if (single) return visit(view.read({ into: mark(single, filler.bytes) }), 0);
  const { device } = spanOf(view).allocation;
  const { byteLength } = view;
  const large = byteLength >= LARGE_BYTES;
  if (large) useThreads(Infinity);
  const pair = device.shared(large ? largePair : pinnedPair).map(({ bytes }) =>
    mark(bytes, filler.bytes)
  );
  const stream = new Stream(device.nullStream);
  const size = pair[0].length;
  const chunks = chunksOf(byteLength, size);
  const request = (index: number): Uint8Array => {
    const [start, end] = chunks[index];
    return view.subarray(start, end).read({
      into: pair[index % 2].subarray(0, end - start),
      stream,
    });
  };
  const step = filler.once || threadsFor(size) ? size : CACHED_BYTES;
  let next = request(0);
  for (const [index, [at]] of chunks.entries()) {
    const chunk = next;
    stream.synchronize();
    if (index + 1 < chunks.length) next = request(index + 1);
    for (let done = 0; done < chunk.length; done += step) {
      const piece = chunk.subarray(done, done + step);
      visit(piece, at + done);
      if (!filler.once) mark(piece, filler.bytes);
    }
  }
}
