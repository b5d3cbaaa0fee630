/** Comparing memory with what it should hold, in a kernel that only reads it. */

import type { Device } from "../gpu/device.ts";
import { compileModule, type Module } from "../gpu/kernel/module.ts";
import type { Kernel } from "../gpu/kernel/kernel.ts";
import { allocateBuffer, allocateHostBuffer, type DeviceBuffer } from "../gpu/memory/buffers.ts";
import type { ParsedPattern } from "../gpu/memory/pattern.ts";
import { extentOf, type Layout, linear, sizeOf, spanOf } from "../gpu/memory/span.ts";
import { baseOf, type BufferView } from "../gpu/memory/views.ts";
import { planWalk, WALK_PARAMETERS, WALK_SOURCE } from "../gpu/memory/walk.ts";
import type { Scope } from "../gpu/scope.ts";
import { mismatchesOf } from "./evidence.ts";
import { type Expectation, partsOf } from "./expectation.ts";
import type { Mismatches } from "./findings.ts";
import { scan } from "./scan.ts";

/** Counts are spread over this many slots, so that atomics do not queue up at one cache line. */
const SLOTS = 128;
const [INSIDE, OUTSIDE, NOT_OUTSIDE, LAUNCHES] = [0, 2, 4, 6].map((row) => row * SLOTS);
const LOADS = 4;

// Results leave only through atomics, and no warp size is assumed.
export const COMPARE_SOURCE = `${WALK_SOURCE}

__device__ __forceinline__ unsigned nonzero_bytes(unsigned word) {
  return (((word & 0x7f7f7f7fu) + 0x7f7f7f7fu) | word) & 0x80808080u;
}
// The top bit of each byte of a word, from byte \`from\` up to byte \`to\`.
__device__ __forceinline__ unsigned bytes_within(int from, int to) {
  if (from >= 4 || to <= 0) return 0;
  return 0x80808080u << 8 * (from > 0 ? from : 0) & 0x80808080u >> 8 * (to < 4 ? 4 - to : 0);
}
// A chunk that may run past the end of the allocation.
__device__ __forceinline__ uint4 load_last(const unsigned char* at, i64 available) {
  if (available >= 16) return *(const uint4*)at;
  u64 low = 0, high = 0;
#pragma unroll 1
  for (int i = (int)available - 1; i >= 0; i--) high = high << 8 | low >> 56, low = low << 8 | at[i];
  return make_uint4((unsigned)low, (unsigned)(low >> 32), (unsigned)high, (unsigned)(high >> 32));
}
struct Compare {
  unsigned poison, wrong, poisoned;
  __device__ __forceinline__ void count(unsigned actual, unsigned expected, unsigned within) {
    unsigned bad = nonzero_bytes(actual ^ expected) & within;
    wrong += __popc(bad);
    poisoned += __popc(bad & ~nonzero_bytes(actual ^ poison));
  }
  template <class C> __device__ __forceinline__ void chunk(uint4 a, const C& c) {
    const uint4 e = c.value();
    if (!((a.x ^ e.x) | (a.y ^ e.y) | (a.z ^ e.z) | (a.w ^ e.w))) return;
    uint4 m = make_uint4(~0u, ~0u, ~0u, ~0u);
    if (!c.whole()) {
      const int from = c.from(), to = c.to();
      m = make_uint4(bytes_within(from, to), bytes_within(from - 4, to - 4),
                     bytes_within(from - 8, to - 8), bytes_within(from - 12, to - 12));
    }
    count(a.x, e.x, m.x), count(a.y, e.y, m.y), count(a.z, e.z, m.z), count(a.w, e.w, m.w);
  }
  // Memory reaches its full rate only with several loads in flight from each thread.
  template <bool ADDRESS> __device__ __forceinline__ void walk(const unsigned char* base, const Walk& w) {
    Cursor<ADDRESS> c(w);
    const i64 end = c.end < w.limit - 15 ? c.end : w.limit - 15;
#pragma unroll 1
    while (c.at + ${LOADS - 1} * w.step < end) {
      uint4 actual[${LOADS}];
#pragma unroll
      for (int i = 0; i < ${LOADS}; i++) actual[i] = *(const uint4*)(base + c.at + i * w.step);
#pragma unroll
      for (int i = 0; i < ${LOADS}; i++, c.advance()) chunk(actual[i], c);
    }
#pragma unroll 1
    for (; c.at < c.end; c.advance()) chunk(load_last(base + c.at, w.limit - c.at), c);
  }
  __device__ void report(u64* counts, unsigned row) {
    unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
    if (wrong) atomicAdd(counts + row + thread % ${SLOTS}, (u64)wrong);
    if (poisoned) atomicAdd(counts + row + ${SLOTS} + thread % ${SLOTS}, (u64)poisoned);
    if (!(thread | blockIdx.x | blockIdx.y | blockIdx.z)) atomicAdd(counts + ${LAUNCHES}, 1ull);
  }
};
#define PARAMETERS unsigned char* base, Walk w, unsigned poison, u64* counts, unsigned row, \\
                   const unsigned char* bytes
extern "C" __global__ void check_repeating(PARAMETERS) {
  Compare compare = {poison, 0, 0};
  compare.walk<false>(base, w);
  compare.report(counts, row);
}
extern "C" __global__ void check_address(PARAMETERS) {
  Compare compare = {poison, 0, 0};
  compare.walk<true>(base, w);
  compare.report(counts, row);
}
extern "C" __global__ void check_bytes(PARAMETERS) {
  Compare compare = {poison, 0, 0};
#define EACH(i, size) for (i64 i = blockIdx.i * blockDim.i + threadIdx.i; i < size; i += gridDim.i * blockDim.i)
  EACH(z, w.depth) EACH(y, w.height) EACH(x, w.width) {
    compare.count(base[w.offset + z * w.slice_pitch + y * w.pitch + x],
                  bytes[(z * w.height + y) * w.width + x], ~0u);
  }
  compare.report(counts, row);
}
extern "C" __global__ void copy_counts(const u64* counts, u64* to) {
  for (unsigned i = threadIdx.x; i <= ${LAUNCHES}; i += blockDim.x) to[i] = counts[i];
}`;

const PARAMETERS = [...WALK_PARAMETERS, "u32", "ptr", "u32", "ptr"] as const;
const CHUNKS_PER_THREAD = 32;
const COUNTS = new BigUint64Array(LAUNCHES + 1);
const HALVES = new Uint32Array(COUNTS.buffer);

function checker(
  scope: Scope,
): { module: Module; kernels: Kernel<typeof PARAMETERS>[]; counts: DeviceBuffer } {
  const module = compileModule(scope, COMPARE_SOURCE, {});
  const names = ["check_repeating", "check_address", "check_bytes"];
  const kernels = names.map((name) => module.kernel(name, PARAMETERS));
  return { module, kernels, counts: allocateBuffer(scope, COUNTS.byteLength) };
}

function readByKernel(device: Device): void {
  const { module, counts } = device.shared(checker);
  using pinned = allocateHostBuffer(device.scope, COUNTS.byteLength, "pinned");
  const words = new BigUint64Array(pinned.bytes.buffer);
  words.set(COUNTS);
  module.kernel("copy_counts", ["ptr", "ptr"]).launch({ grid: 1, block: 256 }, counts, pinned);
  device.nullStream.synchronize();
  COUNTS.set(words);
}

/** The device's counts came back damaged, so they say nothing about the memory. */
export class UnreliableCountError extends Error {}

function sum(row: number): number {
  let total = 0;
  for (let i = 2 * row; i < 2 * (row + SLOTS); i += 2) total += HALVES[i] + HALVES[i + 1] * 2 ** 32;
  return total;
}

/** The parts of a range that a layout leaves out. */
function gapsAround(layout: Layout, start: number, end: number): Layout[] {
  if (sizeOf(layout) === 0) return [linear(start, end - start)];
  const { offset, width, height, depth, pitch, slicePitch } = layout;
  const [last, slice] = [offset + extentOf(layout), (height - 1) * pitch + width];
  const betweenSlices = linear(offset + slice, slicePitch - slice);
  return [
    linear(start, offset - start),
    { offset: offset + width, width: pitch - width, height: height - 1, depth, pitch, slicePitch },
    { ...betweenSlices, height: depth - 1, pitch: slicePitch },
    linear(last, end - last),
  ];
}

/** A fault that spoilt the data could spoil the expected bytes alike, so they are read back. */
function uploadChecked(to: BufferView, bytes: Uint8Array): BufferView {
  to.write(bytes);
  if (!scan({ whole: to, layout: linear(0, bytes.length), content: bytes }).evidence) return to;
  throw new UnreliableCountError("The expected bytes did not reach the device intact");
}

/** Whether the kernels can make this comparison. */
export function suitsDevice(expectation: Expectation): expectation is Expectation<BufferView> {
  const { whole, poisonBytes, tolerance } = expectation;
  return !(whole instanceof Uint8Array || poisonBytes || tolerance);
}

/**
 * Counts wrong bytes. `guard` says whether the bytes around the parts count too. Where copies are in
 * doubt, a kernel brings the counts to the host as well.
 */
export function countOnDevice(
  expectation: Expectation<BufferView>,
  { guard = expectation.poison !== undefined, doubtCopies = false } = {},
): Mismatches {
  const { whole, poison } = expectation;
  const parts = partsOf(expectation);
  const { device } = spanOf(whole).allocation;
  const base = baseOf(whole);
  const { kernels, counts } = device.shared(checker);
  using uploads = new DisposableStack();
  counts.memset(0);

  let launches = 0n;
  const launch = (part: Layout, expected: ParsedPattern, row: number): void => {
    if (sizeOf(part) === 0) return;
    const long = expected instanceof Uint8Array && expected.length > 16;
    const from = long
      ? uploadChecked(uploads.use(allocateBuffer(device.scope, expected.length)), expected)
      : null;
    const kernel = kernels[from ? 2 : expected instanceof Uint8Array ? 0 : 1];
    const plan = planWalk(
      spanOf(whole).allocation,
      part,
      from ? Uint8Array.of(0) : expected,
      CHUNKS_PER_THREAD,
    );
    kernel.launch(plan, base, plan.walk, (poison ?? 0) * 0x01010101, counts, row, from);
    launches++;
  };
  for (const { layout, content } of parts) launch(layout, content, INSIDE);
  if (guard) {
    const untouched = Uint8Array.of(poison!);
    const [start, end] = [whole.byteOffset, whole.byteOffset + whole.byteLength];
    for (const gap of gapsAround(expectation.layout, start, end)) launch(gap, untouched, OUTSIDE);
    // The further parts lie in the first one's gaps.
    for (const { layout } of parts.slice(1)) launch(layout, untouched, NOT_OUTSIDE);
  }

  COUNTS.fill(0xffffffffn);
  if (doubtCopies) readByKernel(device);
  else counts.read({ into: COUNTS });
  if (COUNTS[LAUNCHES] !== launches) {
    throw new UnreliableCountError(
      `The check on the device counted ${COUNTS[LAUNCHES]} of its ${launches} launches, so its ` +
        "counts cannot be trusted. Check on the host",
    );
  }
  const stillPoison = poison === undefined ? 0 : sum(INSIDE + SLOTS);
  return mismatchesOf(
    stillPoison,
    sum(INSIDE) - stillPoison,
    Math.abs(sum(OUTSIDE) - sum(NOT_OUTSIDE)),
  );
}
