/** Which XCD a thread runs on, and the records that say which one wrote a byte. */

import type { Device } from "../gpu/device.ts";
import type { Kernel } from "../gpu/kernel/kernel.ts";
import { compileModule } from "../gpu/kernel/module.ts";
import { allocateBuffer, type DeviceBuffer } from "../gpu/memory/buffers.ts";
import { spanOf } from "../gpu/memory/span.ts";
import type { Scope } from "../gpu/scope.ts";
import { XCD_SOURCE } from "../gpu/xcd.ts";

/**
 * HIP source to put before a kernel. It defines `xcd_id()` and `cu_id()`; `TRACKING`, the
 * parameters that `TRACKING_PARAMETERS` describes; `tracked_index()`, a thread's index in a grid
 * whose mapping to XCDs can be rotated; and `track(i)`, which records this thread as the writer of
 * byte `i`.
 */
export const TRACKING_SOURCE: string = `${XCD_SOURCE}
#define TRACKING unsigned* xcd_of, unsigned* cu_of, unsigned tag, unsigned shift, unsigned rotation
#define tracked_index() rotated_index(rotation)
#define track(i) track_byte(xcd_of, cu_of, tag, shift, i)
__device__ inline unsigned long long rotated_index(unsigned rotation) {
  unsigned groups = gridDim.x * gridDim.y, group = blockIdx.y * gridDim.x + blockIdx.x + rotation;
  while (group >= groups) group -= groups;
  return (unsigned long long)group * blockDim.x + threadIdx.x;
}
__device__ inline void track_byte(unsigned* xcd_of, unsigned* cu_of, unsigned tag, unsigned shift, unsigned long long i) {
  if (i & ((1u << shift) - 1)) return;
  cu_of[i >> shift] = tag << 16 | cu_id();
  xcd_of[i >> shift] = tag << 8 | xcd_id() << 4 | (15 - xcd_id());
}
`;

/**
 * HIP source, to follow `TRACKING_SOURCE`, that defines `on_one_xcd(xcd, claims, n, each)`: it calls
 * `each(i)` for every `i` below `n`, all on one XCD. Workgroups cannot be pinned, so launch a few
 * for each CU, of 256 threads, and those that land there share the work. `claims` is 2,048 zero
 * bytes.
 */
export const ONE_XCD_SOURCE = `
template <class F> __device__ void on_one_xcd(unsigned xcd, unsigned long long* claims, unsigned long long n, F each) {
  if (xcd_id() != xcd) return;
  for (unsigned long long tile; (tile = atomicAdd(claims + threadIdx.x, 1ull) * 4096) < n;)
    for (unsigned long long i = tile + threadIdx.x; i < tile + 4096 && i < n; i += 256) each(i);
}
`;

/** The types of the parameters that `TRACKING` declares. */
export const TRACKING_PARAMETERS = ["ptr", "ptr", "u32", "u32", "u32"] as const;

/** The register holds ids 0 to 15. This stands for a record that is damaged or missing. */
export const UNKNOWN = 16;

/** The XCD in a record. The tag is new in each run, so an earlier run's record is no record. */
export function writerIn(record: number, tag: number): number {
  const xcd = record >> 4 & 15;
  return record >>> 8 === tag && (record & 15) === 15 - xcd ? xcd : UNKNOWN;
}

const SOURCE = `${TRACKING_SOURCE}
typedef unsigned long long u64;

// Neighbouring records are nearly always equal, so a thread adds up a run before it reports it.
struct Tally {
  u64* counts;
  unsigned tag, record;
  u64 bytes;
  __device__ void flush() {
    unsigned xcd = record >> 4 & 15;
    bool valid = record == (tag << 8 | xcd << 4 | (15 - xcd));
    if (bytes) atomicAdd(counts + (valid ? xcd : ${UNKNOWN}), bytes);
    bytes = 0;
  }
  __device__ void add(unsigned next, u64 more) {
    if (next != record) flush();
    record = next, bytes += more;
  }
};
extern "C" __global__ void count_writers(const unsigned* records, u64 n, unsigned tag,
                                         unsigned shift, u64* counts) {
  Tally tally = {counts, tag, 0, 0};
  const u64 thread = (u64)blockIdx.x * blockDim.x + threadIdx.x, each = 1u << shift;
  const u64 quads = n >> shift >> 2;
  for (u64 i = thread; i < quads; i += gridDim.x * blockDim.x) {
    uint4 r = ((const uint4*)records)[i];
    if (r.x == r.y && r.x == r.z && r.x == r.w) tally.add(r.x, 4 * each);
    else tally.add(r.x, each), tally.add(r.y, each), tally.add(r.z, each), tally.add(r.w, each);
  }
  const u64 start = (4 * quads + thread) << shift;
  if (start < n) tally.add(records[start >> shift], n - start < each ? n - start : each);
  tally.flush();
}`;

function counters(scope: Scope): {
  writers: Kernel<["ptr", "u64", "u32", "u32", "ptr"]>;
  counts: DeviceBuffer;
} {
  const module = compileModule(scope, SOURCE, {});
  return {
    writers: module.kernel("count_writers", ["ptr", "u64", "u32", "u32", "ptr"]),
    counts: allocateBuffer(scope, 8 * (UNKNOWN + 1)),
  };
}

/** Runs a counting kernel. Its counts must add up to `total`, or they are not believed. */
function count(device: Device, total: number, launch: () => void): number[] | undefined {
  const { counts } = device.shared(counters);
  counts.write(new Uint8Array(counts.byteLength));
  launch();
  const result = Array.from(counts.read({ into: new BigUint64Array(UNKNOWN + 1) }), Number);
  return result.reduce((sum, one) => sum + one) === total ? result : undefined;
}

/** The bytes that each XCD wrote, with those of unknown writers last. */
export function countWriters(
  records: DeviceBuffer,
  byteLength: number,
  tag: number,
  shift: number,
): number[] | undefined {
  const { device } = spanOf(records).allocation;
  const { writers, counts } = device.shared(counters);
  // A stride that is a multiple of the XCD count keeps each thread on one XCD's records.
  const grid = Math.min(Math.ceil(records.byteLength / 4096), 4 * device.limits.computeUnits);
  const launch = (): void =>
    writers.launch({ grid, block: 256 }, records, byteLength, tag, shift, counts);
  return count(device, byteLength, launch);
}

/** How many XCDs share a base die, for the parts whose layout is published. */
export function xcdsPerAid(arch: string, xcdCount: number): number | undefined {
  return xcdCount === 8 ? { gfx942: 2, gfx950: 4 }[arch] : undefined;
}
