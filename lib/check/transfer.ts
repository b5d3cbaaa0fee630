/** Uploads and downloads: in a fixed amount of host memory, or whole through a `staging` array. */

import { Buffer } from "node:buffer";
import { allocateHostBuffer, type HostBuffer } from "../gpu/memory/buffers.ts";
import { spanOf } from "../gpu/memory/span.ts";
import type { BufferView } from "../gpu/memory/views.ts";
import type { Scope } from "../gpu/scope.ts";
import { Stream } from "../gpu/stream.ts";

/** Up to this size a transfer is one `hipMemcpy` with pageable memory, as in a plain C++ test. */
const SINGLE_BYTES = 5 * 2 ** 20;
/** Small enough to be compared from the CPU's cache, and large enough to keep the link busy. */
const CHUNK_BYTES = 2 * 2 ** 20;
/** What has just been compared is marked again while it is still in the nearest large cache. */
const CACHED_BYTES = 2 ** 18;

function pageable(): Uint8Array {
  return new Uint8Array(SINGLE_BYTES);
}

function singleFor(view: BufferView): Uint8Array | undefined {
  if (view.byteLength > SINGLE_BYTES) return undefined;
  return spanOf(view).allocation.device.shared(pageable).subarray(0, view.byteLength);
}

function pinnedPair(scope: Scope): HostBuffer[] {
  return [0, 1].map(() => allocateHostBuffer(scope, CHUNK_BYTES, "pinned"));
}

/** Sets every byte by copying from the host. */
export function upload(view: BufferView, byte: number, staging?: Uint8Array): void {
  const { device } = spanOf(view).allocation;
  const { byteLength } = view;
  const single = staging ?? singleFor(view);
  if (single) return view.write(single.fill(byte));
  const [source] = device.shared(pinnedPair);
  const stream = new Stream(device.nullStream);
  source.bytes.fill(byte);
  for (let at = 0; at < byteLength; at += CHUNK_BYTES) {
    const length = Math.min(CHUNK_BYTES, byteLength - at);
    view.subarray(at).write(source.bytes.subarray(0, length), { stream });
  }
  stream.synchronize();
}

/** What a byte holds if a download drops it. */
export interface Filler {
  readonly bytes: Uint8Array;
  /** Whether no stretch of what is expected repeats, so that an earlier piece is filler enough. */
  readonly once: boolean;
}

function mark(array: Uint8Array, { bytes }: Filler): Uint8Array {
  if (bytes.length === 1) return array.fill(bytes[0]);
  Buffer.from(array.buffer, array.byteOffset, array.length).fill(bytes);
  return array;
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
  if (single) return visit(view.read({ into: mark(single, filler) }), 0);
  const { device } = spanOf(view).allocation;
  const { byteLength } = view;
  const pair = device.shared(pinnedPair).map(({ bytes }) => mark(bytes, filler));
  const stream = new Stream(device.nullStream);
  const request = (at: number): Uint8Array => {
    const length = Math.min(CHUNK_BYTES, byteLength - at);
    const into = pair[at / CHUNK_BYTES % 2].subarray(0, length);
    return view.subarray(at, at + length).read({ into, stream });
  };
  const step = filler.once ? CHUNK_BYTES : CACHED_BYTES;
  let next = request(0);
  for (let at = 0; at < byteLength; at += CHUNK_BYTES) {
    const chunk = next;
    stream.synchronize();
    if (at + CHUNK_BYTES < byteLength) next = request(at + CHUNK_BYTES);
    for (let done = 0; done < chunk.length; done += step) {
      const piece = chunk.subarray(done, done + step);
      visit(piece, at + done);
      if (!filler.once) mark(piece, filler);
    }
  }
}
