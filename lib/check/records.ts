/** The records that say who wrote a byte: the kernel's side, their format, and their tally. */

import type { Device } from "../gpu/device.ts";
import type { Kernel } from "../gpu/kernel/kernel.ts";
import { allocateBuffer, type DeviceBuffer } from "../gpu/memory/buffers.ts";
import { spanOf } from "../gpu/memory/span.ts";
import type { Scope } from "../gpu/scope.ts";
import { compileWithProbe, ENGINE_COPY_BYTES, probeXcds, XCD_SOURCE } from "../gpu/xcd.ts";
import { ones } from "./bits.ts";
import type { Findings } from "./findings.ts";

/** Threads in a workgroup of a tracked kernel, and so the bytes that it writes. */
export const GROUP = 256;
/** A record holds a workgroup's index modulo this, which every count of XCDs up to 8 divides. */
const WORKGROUPS = 840 * 16;
/** A grid stays below 2^32 threads across, in rows that keep the XCDs in step. */
export const GROUPS_PER_ROW = WORKGROUPS * 1024;

/** The register holds ids 0 to 15. This stands for a record that is damaged or missing. */
export const UNKNOWN = 16;

/** HIP source for the word that says which XCD this is, and for reading such a word. */
export const RECORD_SOURCE = `${XCD_SOURCE}
__device__ inline unsigned xcd_record(unsigned tag, unsigned xcd = xcd_id()) { return tag << 8 | xcd << 4 | (15 - xcd); }
__device__ inline unsigned xcd_in(unsigned record, unsigned tag) {
  return record == xcd_record(tag, record >> 4 & 15) ? record >> 4 & 15 : ${UNKNOWN};
}`;

/**
 * HIP source to put before a kernel. It defines `xcd_id()` and `cu_id()`; `TRACKING`, the
 * parameters that `TRACKING_PARAMETERS` describes; `tracked_index()`, the index of a thread's byte,
 * which reruns move; and `track(i)`, which records this thread as the writer of byte `i`.
 */
export const TRACKING_SOURCE: string = `${RECORD_SOURCE}
#define TRACKING unsigned* track_xcds, unsigned* track_cus, unsigned track_tag, unsigned track_shift, \\
                 unsigned track_groups, unsigned track_turn, unsigned track_layer
#define track(i) track_byte(track_xcds, track_cus, track_tag, track_shift, i)
#ifdef __CUDA_ARCH__
#define tracked_index() turned_index(track_groups, track_turn)
#else
// To move workgroups to other XCDs, a rerun puts a layer of idle ones before them.
#define tracked_index() ({ \\
  if (blockIdx.z != track_layer || blockIdx.x >= (track_groups < ${GROUPS_PER_ROW} ? track_groups : ${GROUPS_PER_ROW})) return; \\
  turned_index(track_groups, track_turn); })
#endif
// It uses no blockDim or gridDim, which hiprtc would load from memory.
__device__ inline unsigned long long turned_index(unsigned groups, unsigned turn) {
  unsigned group = blockIdx.y * ${GROUPS_PER_ROW}u + blockIdx.x;
  if (group < groups) group += group < groups - turn ? turn : turn - groups;
  return (unsigned long long)group * ${GROUP} + threadIdx.x;
}
__device__ inline unsigned cu_record(unsigned tag, unsigned place) { return ((place ^ tag) * 0x9e3779b1u & 0xff000000u) | place; }
__device__ inline void track_byte(unsigned* xcds, unsigned* cus, unsigned tag, unsigned shift, unsigned long long i) {
  if (i & ((1u << shift) - 1)) return;
  cus[i >> shift] = cu_record(tag, blockIdx.x % ${WORKGROUPS} << 10 | (cu_id() & 1023));
  xcds[i >> shift] = xcd_record(tag);
}
`;

/**
 * HIP source, to follow `TRACKING_SOURCE`, that defines `on_one_xcd(xcd, claims, n, each)`: it calls
 * `each(i)` for every `i` below `n`, all on one XCD. Workgroups cannot be pinned, so launch a few
 * for each CU with `shapeOf`, and those that land there share the work. `claims` is 2,048 zero
 * bytes.
 */
export const ONE_XCD_SOURCE = `
template <class F> __device__ void on_one_xcd(unsigned xcd, unsigned long long* claims, unsigned long long n, F each) {
  if (xcd_id() != xcd || blockIdx.z + 1 < gridDim.z) return;
  for (unsigned long long tile; (tile = atomicAdd(claims + threadIdx.x, 1ull) * 4096) < n;)
    for (unsigned long long i = tile + threadIdx.x; i < tile + 4096 && i < n; i += 256) each(i);
}
`;

/** The types of the parameters that `TRACKING` declares. */
export const TRACKING_PARAMETERS = ["ptr", "ptr", "u32", "u32", "u32", "u32", "u32"] as const;

/** The XCD in a record. The tag is new in each run, so an earlier run's record is no record. */
export function writerIn(record: number, tag: number): number {
  const xcd = record >> 4 & 15;
  return record >>> 8 === tag && (record & 15) === 15 - xcd ? xcd : UNKNOWN;
}

/** The same, where the CU's record has to be valid too. */
export function writerInPair(xcdRecord: number, cuRecord: number, tag: number): number {
  const valid = (Math.imul(cuRecord & 0xffffff ^ tag, 0x9e3779b1) ^ cuRecord) >>> 24 === 0;
  return valid ? writerIn(xcdRecord, tag) : UNKNOWN;
}

/** What a valid CU record holds. */
export function placeIn(cuRecord: number): { cu: number; workgroup: number } {
  return { cu: cuRecord & 1023, workgroup: cuRecord >> 10 & 0x3fff };
}

/** Whether a record that is not valid was written with a few wrong bits, rather than not at all. */
export function isCorrupted(xcdRecord: number, cuRecord: number, tag: number): boolean {
  return cuRecord !== 0 && ones(xcdRecord >>> 8 ^ tag) <= 6;
}

let recentTags: number[] = [];

/** A tag at least 8 bits away from what records may hold at first: one byte repeated, or a recent tag. */
export function nextTag(): number {
  for (;;) {
    const tag = Math.floor(Math.random() * 2 ** 24);
    const unequalBits = (tag ^ tag >> 8 | tag ^ tag >> 16) & 255;
    if (unequalBits !== 255 || recentTags.some((other) => ones(tag ^ other) < 8)) continue;
    recentTags = [tag, ...recentTags.slice(0, 15)];
    return tag;
  }
}

export const TALLY_SOURCE = `${TRACKING_SOURCE}
typedef unsigned long long u64;

// Neighbouring records are nearly always equal, so a thread adds up a run before it reports it.
struct Tally {
  u64* counts;
  unsigned tag, writer;
  u64 bytes;
  __device__ void flush() {
    if (bytes) atomicAdd(counts + writer, bytes);
    bytes = 0;
  }
  __device__ void add(unsigned x, unsigned c, u64 more) {
    unsigned xcd = c == cu_record(tag, c & 0xffffff) ? xcd_in(x, tag) : ${UNKNOWN};
    if (xcd != writer) flush();
    writer = xcd, bytes += more;
  }
};
extern "C" __global__ void count_writers(const unsigned* xcds, const unsigned* cus, u64 n,
                                         unsigned tag, unsigned shift, u64* counts) {
  Tally tally = {counts, tag, 0, 0};
  const u64 thread = (u64)blockIdx.x * blockDim.x + threadIdx.x, each = 1u << shift;
  const u64 quads = n >> shift >> 2;
  for (u64 i = thread; i < quads; i += gridDim.x * blockDim.x) {
    const uint4 x = ((const uint4*)xcds)[i], c = ((const uint4*)cus)[i];
    if (!((x.x ^ x.y) | (x.x ^ x.z) | (x.x ^ x.w) | (c.x ^ c.y) | (c.x ^ c.z) | (c.x ^ c.w))) tally.add(x.x, c.x, 4 * each);
    else tally.add(x.x, c.x, each), tally.add(x.y, c.y, each), tally.add(x.z, c.z, each), tally.add(x.w, c.w, each);
  }
  const u64 last = 4 * quads + thread, start = last << shift;
  if (start < n) tally.add(xcds[last], cus[last], n - start < each ? n - start : each);
  tally.flush();
}`;

const TALLY_PARAMETERS = ["ptr", "ptr", "u64", "u32", "u32", "ptr"] as const;

function tallier(scope: Scope): { kernel: Kernel<typeof TALLY_PARAMETERS>; counts: DeviceBuffer } {
  return {
    kernel: compileWithProbe(scope, TALLY_SOURCE).kernel("count_writers", TALLY_PARAMETERS),
    counts: allocateBuffer(scope, ENGINE_COPY_BYTES),
  };
}

/** The bytes that each XCD wrote, if a kernel finds a valid record for every one. */
export function countWriters(
  [xcds, cus]: readonly DeviceBuffer[],
  byteLength: number,
  tag: number,
  shift: number,
): number[] | undefined {
  const { device } = spanOf(xcds).allocation;
  const { kernel, counts } = device.shared(tallier);
  // A stride that is a multiple of the XCD count keeps each thread on one XCD's records.
  const grid = Math.min(Math.ceil(xcds.byteLength / 4096), 4 * device.limits.computeUnits);
  counts.write(new Uint8Array(counts.byteLength));
  kernel.launch({ grid, block: 256 }, xcds, cus, byteLength, tag, shift, counts);
  const result = Array.from(new BigUint64Array(counts.read().buffer, 0, UNKNOWN + 1), Number);
  const whole = result[UNKNOWN] === 0 && result.reduce((sum, one) => sum + one) === byteLength;
  return whole ? result : undefined;
}

/** The rows of a report, from counts that have a place for every XCD id and for `UNKNOWN`. */
export function xcdRows(
  device: Device,
  bytes: readonly number[],
  mismatches: readonly number[],
  badRecords: readonly number[] = [],
): Pick<Findings, "xcds" | "unknownWriter"> {
  const count = device.shared(probeXcds).length;
  const sum = (counts: readonly number[]): number => counts.reduce((all, one) => all + one);
  if (count === 0) {
    return { xcds: [], unknownWriter: { bytes: sum(bytes), mismatches: sum(mismatches) } };
  }
  // How many XCDs share a base die, for the parts whose layout is published.
  const perAid = count === 8 && { gfx942: 2, gfx950: 4 }[device.backend.arch(device.index)];
  const row = (id: number) => ({ bytes: bytes[id], mismatches: mismatches[id] });
  const rows = Array.from({ length: UNKNOWN }, (_, id) => ({
    id,
    ...row(id),
    ...badRecords[id] > 0 && { badRecords: badRecords[id] },
    ...perAid && { aid: Math.floor(id / perAid) },
  }));
  return {
    xcds: rows.filter(({ bytes, mismatches, badRecords }) => bytes + mismatches > 0 || badRecords),
    ...bytes[UNKNOWN] > 0 && { unknownWriter: row(UNKNOWN) },
  };
}
