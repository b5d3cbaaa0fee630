/** Uploads and downloads of any size, in a fixed amount of host memory. */

import { allocateHostBuffer, type HostBuffer } from "../gpu/memory/buffers.ts";
import { spanOf } from "../gpu/memory/span.ts";
import type { BufferView } from "../gpu/memory/views.ts";
import type { Scope } from "../gpu/scope.ts";
import { Stream } from "../gpu/stream.ts";

/** Up to this size a transfer is one `hipMemcpy` with pageable memory, as in a plain C++ test. */
const SINGLE_BYTES = 5 * 2 ** 20;
/** Small enough to be compared from the CPU's cache, and large enough to keep the link busy. */
const CHUNK_BYTES = 2 * 2 ** 20;
const PAGE_BYTES = 4096;

function pageable(): Uint8Array {
  return new Uint8Array(SINGLE_BYTES);
}

function pinnedPair(scope: Scope): HostBuffer[] {
  return [0, 1].map(() => allocateHostBuffer(scope, CHUNK_BYTES, "pinned"));
}

/** Sets every byte by copying from the host, so that no kernel is involved. */
export function upload(view: BufferView, byte: number): void {
  const { device } = spanOf(view).allocation;
  const { byteLength } = view;
  if (byteLength <= SINGLE_BYTES) {
    return view.write(device.shared(pageable).subarray(0, byteLength).fill(byte));
  }
  const [source] = device.shared(pinnedPair);
  const stream = new Stream(device.nullStream);
  source.bytes.fill(byte);
  for (let at = 0; at < byteLength; at += CHUNK_BYTES) {
    const length = Math.min(CHUNK_BYTES, byteLength - at);
    view.subarray(at).write(source.bytes.subarray(0, length), { stream });
  }
  stream.synchronize();
}

/**
 * Downloads on the null stream, and hands over each piece while the next is on its way. The host
 * memory is first marked with `filler`, so that a copy which writes nothing cannot pass.
 */
export function download(
  view: BufferView,
  filler: number,
  visit: (piece: Uint8Array, offset: number) => void,
): void {
  const { device } = spanOf(view).allocation;
  const { byteLength } = view;
  if (byteLength <= SINGLE_BYTES) {
    const into = device.shared(pageable).subarray(0, byteLength).fill(filler);
    return visit(view.read({ into }), 0);
  }
  const pair = device.shared(pinnedPair);
  const stream = new Stream(device.nullStream);
  const request = (at: number): Uint8Array => {
    const length = Math.min(CHUNK_BYTES, byteLength - at);
    const to = pair[at / CHUNK_BYTES % 2];
    const into = to.bytes.subarray(0, length);
    for (let i = length - 1; i >= 0; i -= PAGE_BYTES) into[i] = filler;
    return view.subarray(at, at + length).read({ into, stream });
  };
  let next = request(0);
  for (let at = 0; at < byteLength; at += CHUNK_BYTES) {
    const piece = next;
    stream.synchronize();
    if (at + CHUNK_BYTES < byteLength) next = request(at + CHUNK_BYTES);
    visit(piece, at);
  }
}
