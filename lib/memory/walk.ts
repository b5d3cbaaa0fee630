/** How the fill and check kernels walk any layout in aligned 16-byte chunks. */

import type { Device } from "../device.ts";
import type { Arguments } from "../kernel/arguments.ts";
import type { LaunchShape } from "../kernel/kernel.ts";
import { ADDRESS_WORD_SOURCE, type Content } from "./pattern.ts";
import { isContiguous, type Layout, linear, sizeOf } from "./span.ts";

/**
 * A thread keeps its column of chunks while it strides. The host picks strides that are multiples
 * of the pattern's length and keep the alignment, so a repeating pattern is worked out only once.
 */
export const WALK_SOURCE: string = `
typedef unsigned long long u64;
typedef long long i64;
struct Walk {
  u64 offset, width, height, depth, pitch, slice_pitch;
  u64 repeated[4];        // the pattern, repeated to 32 bytes
  unsigned period, seed;  // period 0 is the address pattern
  unsigned lead, unused;  // chunks to start early, so that wavefronts begin on a cache line
};
${ADDRESS_WORD_SOURCE}

__device__ __forceinline__ uint4 address_chunk(u64 offset, unsigned seed) {
  unsigned low = (unsigned)(offset >> 2), high = (unsigned)(offset >> 34);
  return make_uint4(address_word(low, high, seed), address_word(low + 1, high, seed),
                    address_word(low + 2, high, seed), address_word(low + 3, high, seed));
}

__device__ __forceinline__ uint4 repeating_chunk(const Walk& w, u64 index) {
  unsigned phase = w.period & (w.period - 1) ? index % w.period : index & (w.period - 1);
  bool far = phase >= 8;
  u64 a = far ? w.repeated[1] : w.repeated[0], b = far ? w.repeated[2] : w.repeated[1],
      c = far ? w.repeated[3] : w.repeated[2];
  unsigned shift = phase % 8 * 8;
  u64 low = a >> shift | b << (63 - shift) << 1, high = b >> shift | c << (63 - shift) << 1;
  return make_uint4((unsigned)low, (unsigned)(low >> 32), (unsigned)high, (unsigned)(high >> 32));
}

template <class Visitor>
__device__ __forceinline__ void edge_word(unsigned char* at, unsigned value, int from, int to,
                                          Visitor& visit) {
  if (from <= 0 && to >= 4) return visit.word((unsigned*)at, value);
  for (int i = from < 0 ? 0 : from; i < to && i < 4; i++) visit.byte(at + i, value >> 8 * i & 255);
}

template <bool ADDRESS, class Visitor>
__device__ __forceinline__ void walk(unsigned char* base, const Walk& w, Visitor& visit) {
  const i64 width = w.width, across = (i64)gridDim.x * blockDim.x * 16;
  const i64 column = ((i64)blockIdx.x * blockDim.x + threadIdx.x - w.lead) * 16;
  const u64 top = (u64)blockIdx.y * blockDim.y + threadIdx.y, down = (u64)gridDim.y * blockDim.y;
  for (u64 z = blockIdx.z; z < w.depth; z += gridDim.z) {
    u64 row = w.offset + z * w.slice_pitch + top * w.pitch;
    const i64 first = column - (i64)(row & 15);
    uint4 value = make_uint4(0, 0, 0, 0);
    if (!ADDRESS) value = repeating_chunk(w, (z * w.height + top) * width + first + 1024 * w.period);
    for (u64 y = top; y < w.height; y += down, row += down * w.pitch) {
      for (i64 x = first; x < width; x += across) {
        unsigned char* at = base + row + x;
        if (ADDRESS) value = address_chunk(row + x, w.seed);
        if (x >= 0 && x + 16 <= width) {
          visit.chunk((uint4*)at, value);
        } else if (x > -16) {
          int from = x < 0 ? (int)-x : 0, to = width - x < 16 ? (int)(width - x) : 16;
          edge_word(at, value.x, from, to, visit);
          edge_word(at + 4, value.y, from - 4, to - 4, visit);
          edge_word(at + 8, value.z, from - 8, to - 8, visit);
          edge_word(at + 12, value.w, from - 12, to - 12, visit);
        }
      }
    }
  }
}`;

/** The allocation's base, and a `Walk`. */
export const WALK_PARAMETERS = ["ptr", { bytes: 96 }] as const;

/** A launch that covers a layout. */
export interface WalkPlan extends LaunchShape {
  readonly grid: readonly [number, number, number];
  /** The `Walk` struct. It is reused by the next plan. */
  readonly walk: Arguments<typeof WALK_PARAMETERS>[1];
}

const THREADS = 256;
const LINE = 128;
const WALK = new Uint8Array(96);
const WALK_VIEW = new DataView(WALK.buffer);

function gcd(a: number, b: number): number {
  return b === 0 ? a : gcd(b, a % b);
}

/** At most about `wanted` blocks: all that are needed, or else a multiple of `step`. */
function blocks(needed: number, wanted: number, step: number): number {
  return Math.min(needed, Math.max(1, Math.floor(wanted / step)) * step);
}

/** Plans a walk in which each thread takes about `chunksPerThread`, if the device is then full. */
export function planWalk(
  device: Device,
  target: Layout,
  content: Content,
  chunksPerThread: number,
): WalkPlan {
  const layout = isContiguous(target) ? linear(target.offset, sizeOf(target)) : target;
  const { offset, width, height, depth, pitch, slicePitch } = layout;
  const period = content instanceof Uint8Array ? content.length : 0;
  const oneRow = height * depth === 1;
  const lead = width >= 1024 && (oneRow || pitch % LINE === 0) ? offset % LINE >> 4 : 0;
  const misalignment = oneRow || pitch % 16 === 0 ? offset % 16 : 15;
  const columns = lead + Math.ceil((misalignment + width) / 16);

  const blockX = Math.min(THREADS, 2 ** Math.ceil(Math.log2(columns)));
  const blockY = Math.min(THREADS / blockX, 2 ** Math.ceil(Math.log2(height)));
  const [needX, needY] = [Math.ceil(columns / blockX), Math.ceil(height / blockY)];
  const gridZ = Math.min(depth, 0xffff);
  const fullDevice = device.limits.computeUnits * 8;
  const wanted = Math.max(fullDevice / gridZ, needX * needY / chunksPerThread);
  const stepX = (period || 1) / gcd(period || 1, 16);
  const stepY = stepX * 16 / gcd(16, gcd(blockY * pitch, blockY * (period > 1 ? width : 0)));
  const gridX = blocks(needX, Math.min(wanted, 2 ** 23), stepX);
  const gridY = blocks(needY, Math.min(wanted / gridX, 0xffff), stepY);

  [offset, width, height, depth, pitch, slicePitch].forEach((value, i) => {
    WALK_VIEW.setUint32(8 * i, value >>> 0, true);
    WALK_VIEW.setUint32(8 * i + 4, value / 2 ** 32, true);
  });
  for (let i = 0; i < 32; i++) WALK[48 + i] = period && (content as Uint8Array)[i % period];
  WALK_VIEW.setUint32(80, period, true);
  WALK_VIEW.setUint32(84, content instanceof Uint8Array ? 0 : content.seed, true);
  WALK_VIEW.setUint32(88, lead, true);
  return { grid: [gridX, gridY, gridZ], block: [blockX, blockY], walk: WALK };
}
