/** How the fill and check kernels walk any layout in aligned 16-byte chunks. */

import type { Arguments } from "../kernel/arguments.ts";
import type { LaunchShape } from "../kernel/kernel.ts";
import type { Allocation } from "./allocation.ts";
import { ADDRESS_WORD_SOURCE, type ParsedPattern, repeatsIn } from "./pattern.ts";
import { type Layout, simplest } from "./span.ts";

/**
 * The grid covers two of a layout's axes whole, and each thread steps along the third. The host
 * picks a step that keeps the alignment and is a multiple of the pattern's length, so a repeating
 * pattern is worked out only once.
 */
export const WALK_SOURCE: string = `
typedef unsigned long long u64;
typedef long long i64;
struct Walk {
  i64 offset, width, height, depth, pitch, slice_pitch;
  i64 step, limit;        // the bytes in a step, and in the allocation
  u64 repeated[4];        // the pattern, repeated to 32 bytes
  unsigned period, seed;  // period 0 is the address pattern
  unsigned lead;          // chunks to start early, so that wavefronts begin on a cache line
  unsigned short axis, skew;  // skew: how far borrowed memory starts from a 16-byte boundary
};
${ADDRESS_WORD_SOURCE}

__device__ __forceinline__ uint4 address_chunk(u64 offset, unsigned seed) {
  unsigned low = (unsigned)(offset >> 2), high = (unsigned)(offset >> 34);
  return make_uint4(address_word(low, high, seed), address_word(low + 1, high, seed),
                    address_word(low + 2, high, seed), address_word(low + 3, high, seed));
}

__device__ __forceinline__ uint4 skewed_address_chunk(i64 offset, unsigned seed) {
  unsigned words[5], shift = (offset & 3) * 8;
#pragma unroll
  for (int i = 0; i < 5; i++) {
    const u64 index = (offset >> 2) + i;
    words[i] = address_word((unsigned)index, (unsigned)(index >> 32), seed);
    if (i > 0) words[i - 1] = (unsigned)(((u64)words[i] << 32 | words[i - 1]) >> shift);
  }
  return make_uint4(words[0], words[1], words[2], words[3]);
}

// Every period divides 720720, and a constant divisor spares a 64-bit division.
__device__ __forceinline__ uint4 repeating_chunk(const Walk& w, i64 index) {
  unsigned phase = (unsigned)index & (w.period - 1);
  if (w.period & (w.period - 1)) phase = (unsigned)((u64)(index + 720720) % 720720) % w.period;
  bool far = phase >= 8;
  u64 a = far ? w.repeated[1] : w.repeated[0], b = far ? w.repeated[2] : w.repeated[1],
      c = far ? w.repeated[3] : w.repeated[2];
  unsigned shift = phase % 8 * 8;
  u64 low = a >> shift | b << (63 - shift) << 1, high = b >> shift | c << (63 - shift) << 1;
  return make_uint4((unsigned)low, (unsigned)(low >> 32), (unsigned)high, (unsigned)(high >> 32));
}

// One thread's chunks. Bytes from() up to to() of each belong to the layout.
template <bool ADDRESS> struct Cursor {
  const Walk& w;
  i64 at, end, x;  // the chunk's offset in the allocation, where to stop, and its offset in its row
  uint4 repeating;

  __device__ __forceinline__ Cursor(const Walk& w) : w(w) {
    const i64 y = blockIdx.y * blockDim.y + threadIdx.y, z = blockIdx.z * blockDim.z + threadIdx.z;
    const i64 row = w.offset + z * w.slice_pitch + y * w.pitch;
    x = ((i64)(blockIdx.x * blockDim.x + threadIdx.x) - w.lead) * 16 - ((row + w.skew) & 15);
    at = end = row + x;
    if (x < w.width && y < w.height && z < w.depth) {
      end += w.axis == 0 ? w.width - x : w.axis == 1 ? (w.height - y) * w.pitch : (w.depth - z) * w.slice_pitch;
    }
    if (!ADDRESS) repeating = repeating_chunk(w, (z * w.height + y) * w.width + x);
  }
  __device__ __forceinline__ void advance() { at += w.step, x += w.axis == 0 ? w.step : 0; }
  __device__ __forceinline__ uint4 value() const {
    return !ADDRESS ? repeating : w.skew ? skewed_address_chunk(at, w.seed) : address_chunk(at, w.seed);
  }
  __device__ __forceinline__ bool whole() const { return x >= 0 && x <= w.width - 16; }
  __device__ __forceinline__ int from() const { return x < 0 ? (int)-x : 0; }
  __device__ __forceinline__ int to() const { return x > w.width - 16 ? (int)(w.width - x) : 16; }
};`;

const WALK = new Uint8Array(112);
const WORDS = new Uint32Array(WALK.buffer);

/** The allocation's base, and a `Walk`. */
export const WALK_PARAMETERS = ["ptr", { bytes: 112 }] as const;

/** A launch that covers a layout. */
export interface WalkPlan extends LaunchShape {
  readonly grid: readonly [number, number, number];
  /** The `Walk` struct. It is reused by the next plan. */
  readonly walk: Arguments<typeof WALK_PARAMETERS>[1];
}

const THREADS = 256;
const MOST_THREADS_IN_Z = 64;
const MOST_BLOCKS = [2 ** 23, 0xffff, 0xffff];
/** Workgroups for each compute unit that keep a device busy. */
const BUSY = 8;
const LINE = 128;

/** The least power of two that covers `count`, or `most` if that is less. */
function covering(count: number, most: number): number {
  return count >= most ? most : 1 << 32 - Math.clz32(count - 1);
}

function setSize(index: number, size: number): void {
  WORDS[2 * index] = size >>> 0;
  WORDS[2 * index + 1] = size / 2 ** 32;
}

/** Plans a walk in which each thread takes about `chunksPerThread`, if the device is then full. */
export function planWalk(
  allocation: Allocation,
  layout: Layout,
  pattern: ParsedPattern,
  chunksPerThread: number,
): WalkPlan {
  const { offset, width, height, depth, pitch, slicePitch } = simplest(layout);
  const period = pattern instanceof Uint8Array ? pattern.length : 0;
  const skew = Number(allocation.handle % BigInt(LINE));
  // Every row begins at the same place within a block of this many bytes.
  const alike = height === 1 ? LINE : LINE / repeatsIn(LINE, pitch);
  const lead = width >= 1024 && alike === LINE ? (skew + offset) % LINE >> 4 : 0;
  const misalignment = (skew + offset) % Math.min(alike, 16) + Math.max(16 - alike, 0);
  const columns = lead + Math.ceil((misalignment + width) / 16);

  const blockX = covering(columns, THREADS);
  const blockY = covering(height, THREADS / blockX);
  const blockZ = covering(depth, Math.min(THREADS / blockX / blockY, MOST_THREADS_IN_Z));
  const block = [blockX, blockY, blockZ] as const;
  const grid: [number, number, number] = [
    Math.ceil(columns / blockX),
    Math.ceil(height / blockY),
    Math.ceil(depth / blockZ),
  ];

  const axis = grid.indexOf(Math.max(grid[0], grid[1], grid[2]));
  const blockBytes = block[axis] * (axis === 0 ? 16 : axis === 1 ? pitch : slicePitch);
  const blockPayload = block[axis] * (axis === 0 ? 16 : axis === 1 ? width : width * height);
  const aligning = repeatsIn(16, blockBytes);
  const multiple = aligning * repeatsIn(period || 1, aligning * blockPayload);
  const filling = BUSY * allocation.device.limits.computeUnits * grid[axis] /
    (grid[0] * grid[1] * grid[2]);
  const wanted = Math.min(
    Math.max(filling, grid[axis] / chunksPerThread),
    MOST_BLOCKS[axis] - multiple,
  );
  grid[axis] = Math.min(grid[axis], Math.ceil(wanted / multiple) * multiple);

  setSize(0, offset);
  setSize(1, width);
  setSize(2, height);
  setSize(3, depth);
  setSize(4, pitch);
  setSize(5, slicePitch);
  setSize(6, grid[axis] * blockBytes);
  setSize(7, allocation.byteLength);
  for (let i = 0; i < 32; i++) {
    WALK[64 + i] = i < period ? (pattern as Uint8Array)[i] : WALK[64 + i - period];
  }
  WORDS[24] = period;
  WORDS[25] = pattern instanceof Uint8Array ? 0 : pattern.seed;
  WORDS[26] = lead;
  WORDS[27] = axis | skew % 16 << 16;
  return { grid, block, walk: WALK };
}
