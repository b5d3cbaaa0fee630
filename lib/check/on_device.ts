/** Comparing memory with what it should hold, in a kernel that only reads it. */

import { compileModule } from "../kernel/module.ts";
import type { Kernel } from "../kernel/kernel.ts";
import { DeviceBuffer } from "../memory/buffers.ts";
import { baseOf } from "../memory/fill.ts";
import type { Content } from "../memory/pattern.ts";
import { extentOf, type Layout, linear, sizeOf } from "../memory/span.ts";
import type { BufferView } from "../memory/views.ts";
import { planWalk, WALK_PARAMETERS, WALK_SOURCE } from "../memory/walk.ts";
import type { Scope } from "../resource.ts";
import type { Mismatches } from "./findings.ts";
import { type Expectation, mismatchesOf } from "./scan.ts";

/** Counts are spread over this many slots, so that a wavefront's atomics do not queue up. */
const SLOTS = 32;
const [LAUNCHES, INSIDE, OUTSIDE] = [0, 1, 3].map((row) => row * SLOTS);

// Results leave only through atomics, and no warp size is assumed.
const SOURCE = `${WALK_SOURCE}

__device__ __forceinline__ unsigned nonzero_bytes(unsigned word) {
  return (((word & 0x7f7f7f7fu) + 0x7f7f7f7fu) | word) & 0x80808080u;
}
struct Compare {
  unsigned poison, wrong, poisoned;
  __device__ void count(unsigned actual, unsigned expected) {
    unsigned bad = nonzero_bytes(actual ^ expected);
    wrong += __popc(bad);
    poisoned += __popc(bad & ~nonzero_bytes(actual ^ poison));
  }
  __device__ void chunk(const uint4* at, uint4 e) {
    uint4 a = *at;
    if (!((a.x ^ e.x) | (a.y ^ e.y) | (a.z ^ e.z) | (a.w ^ e.w))) return;
    count(a.x, e.x), count(a.y, e.y), count(a.z, e.z), count(a.w, e.w);
  }
  __device__ void word(const unsigned* at, unsigned expected) { count(*at, expected); }
  __device__ void byte(const unsigned char* at, unsigned expected) { count(*at, expected); }
  __device__ void report(u64* counts, unsigned row) {
    unsigned thread = threadIdx.y * blockDim.x + threadIdx.x;
    if (wrong) atomicAdd(counts + row + thread % ${SLOTS}, (u64)wrong);
    if (poisoned) atomicAdd(counts + row + ${SLOTS} + thread % ${SLOTS}, (u64)poisoned);
    if (!(thread | blockIdx.x | blockIdx.y | blockIdx.z)) atomicAdd(counts + ${LAUNCHES}, 1ull);
  }
};
#define PARAMETERS unsigned char* base, Walk w, unsigned poison, u64* counts, unsigned row, \\
                   const unsigned char* bytes
extern "C" __global__ void check_repeating(PARAMETERS) {
  Compare compare = {poison, 0, 0};
  walk<false>(base, w, compare);
  compare.report(counts, row);
}
extern "C" __global__ void check_address(PARAMETERS) {
  Compare compare = {poison, 0, 0};
  walk<true>(base, w, compare);
  compare.report(counts, row);
}
extern "C" __global__ void check_bytes(PARAMETERS) {
  Compare compare = {poison, 0, 0};
  for (u64 z = blockIdx.z; z < w.depth; z += gridDim.z)
    for (u64 y = (u64)blockIdx.y * blockDim.y + threadIdx.y; y < w.height; y += gridDim.y * blockDim.y)
      for (u64 x = (u64)blockIdx.x * blockDim.x + threadIdx.x; x < w.width; x += gridDim.x * blockDim.x)
        compare.byte(base + w.offset + z * w.slice_pitch + y * w.pitch + x,
                     bytes[(z * w.height + y) * w.width + x]);
  compare.report(counts, row);
}`;

const PARAMETERS = [...WALK_PARAMETERS, "u32", "ptr", "u32", "ptr"] as const;
const CHUNKS_PER_THREAD = 64;
const COUNTS = new BigUint64Array(5 * SLOTS);

function checker(scope: Scope): { kernels: Kernel<typeof PARAMETERS>[]; counts: DeviceBuffer } {
  const module = compileModule(scope, SOURCE, {});
  const names = ["check_repeating", "check_address", "check_bytes"];
  const kernels = names.map((name) => module.kernel(name, PARAMETERS));
  return { kernels, counts: new DeviceBuffer(scope, COUNTS.byteLength) };
}

/** The device's counts came back damaged, so they say nothing about the memory. */
export class UnreliableCountError extends Error {}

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

/** Counts wrong bytes. `guard` says whether the bytes around the layout count too. */
export function countOnDevice(
  { whole, layout, content, poison }: Expectation & { whole: BufferView },
  guard: boolean = poison !== undefined,
): Mismatches {
  const { device } = whole.span.allocation;
  const base = baseOf(whole.span);
  const { kernels, counts } = device.shared(checker);
  const long = content instanceof Uint8Array && content.length > 16;
  using bytes = long ? new DeviceBuffer(device.scope, content.length) : null;
  bytes?.write(content as Uint8Array);
  counts.memset(0);

  let launches = 0n;
  const launch = (part: Layout, expected: Content, row: number, from: BufferView | null): void => {
    if (sizeOf(part) === 0) return;
    const kernel = kernels[from ? 2 : expected instanceof Uint8Array ? 0 : 1];
    const plan = planWalk(device, part, from ? Uint8Array.of(0) : expected, CHUNKS_PER_THREAD);
    kernel.launch(plan, base, plan.walk, (poison ?? 0) * 0x01010101, counts, row, from);
    launches++;
  };
  launch(layout, content, INSIDE, bytes);
  if (guard) {
    for (const gap of gapsAround(layout, whole.byteOffset, whole.byteOffset + whole.byteLength)) {
      launch(gap, Uint8Array.of(poison!), OUTSIDE, null);
    }
  }

  counts.read({ into: COUNTS.fill(0xffffffffn) });
  if (COUNTS[LAUNCHES] !== launches) {
    throw new UnreliableCountError(
      `The check on the device counted ${COUNTS[LAUNCHES]} of its ${launches} launches, so its ` +
        "counts cannot be trusted. Check on the host",
    );
  }
  const sum = (row: number): number =>
    Number(COUNTS.subarray(row, row + SLOTS).reduce((total, count) => total + count));
  const stillPoison = poison === undefined ? 0 : sum(INSIDE + SLOTS);
  return mismatchesOf(stillPoison, sum(INSIDE) - stillPoison, sum(OUTSIDE));
}
