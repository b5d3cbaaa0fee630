/** The screen's kernels. Each makes one pass over memory, with accesses of one width. */

import { ADDRESS_WORD_SOURCE, POISON } from "../../gpu/memory/pattern.ts";
import { RECORD_SOURCE, UNKNOWN } from "../records.ts";

/** The bytes that a workgroup takes at a time, and that one record covers. */
export const TILE = 16 * 1024;
export const THREADS = 256;
/** What both words of a tile's `Miss` begin as. Zero is too common a result of a bad load. */
export const NO_MISS = POISON * 0x01010101;

/** What a pass does to each element. `invert` checks it and then stores its complement. */
export type Operation = "load" | "store" | "invert" | "atomic";

const TYPES = { 1: "unsigned char", 2: "unsigned short", 4: "u32", 8: "u64", 16: "uint4" };

/** The bytes in one access. */
export type Width = keyof typeof TYPES;

/** Every width, widest first. */
export const WIDTHS: readonly Width[] = [16, 8, 4, 2, 1];

function kernels(operation: Operation, widths: readonly Width[]): string {
  return widths.map((width) => `
extern "C" __global__ void __launch_bounds__(${THREADS})
${operation}_${width}(unsigned char* data, u32* records, Miss* misses, Pass pass) {
  each_tile<${TYPES[width]}, ${operation.toUpperCase()}>(data, records, misses, pass);
}`).join("");
}

// No kernel assumes a warp size, or has a barrier.
export const SCREEN_SOURCE = `${RECORD_SOURCE}${ADDRESS_WORD_SOURCE}
#define INLINE __device__ __forceinline__
typedef unsigned u32;
typedef unsigned long long u64;
enum Operation { LOAD, STORE, INVERT, ATOMIC };
struct Pattern { u32 seed, mask; };
struct Pass { u32 first, tiles, rotation, descending, shift, tag; Pattern now, before; };

// Either word marks its tile as wrong, so a die that loses atomics, or stores, cannot hide a miss.
struct alignas(8) Miss {
  u32 counts;  // Grows by wrong bytes, and by those that still held the pattern before << 16.
  u32 sample;  // Offset << 16 | expected << 8 | actual.
  INLINE void compare(u32 actual, u32 expected, u32 before, u32 offset) {
#pragma unroll 1
    for (; actual != expected; actual >>= 8, expected >>= 8, before >>= 8, offset++) {
      if (!((actual ^ expected) & 255)) continue;
      counts += (actual ^ before) & 255 ? 1 : 0x10001;
      sample = offset << 16 | (expected & 255) << 8 | (actual & 255);
    }
  }
};

template <class T> INLINE u32 word_of(const T& value, int i) { return (u32)((u64)value >> 32 * i); }
INLINE u32 word_of(const uint4& v, int i) { return i == 0 ? v.x : i == 1 ? v.y : i == 2 ? v.z : v.w; }

// One access by one thread: where it is, and what a pattern has there.
template <class T> struct Element {
  T* at;
  u32 low, high, skip, offset;
  INLINE u32 word(Pattern pattern, int i) const {
    const u32 whole = address_word(low + i, high, pattern.seed) ^ pattern.mask;
    return sizeof(T) < 4 ? whole >> skip & (sizeof(T) == 1 ? 0xff : 0xffff) : whole;
  }
  INLINE T value(Pattern pattern) const {
    return (T)(sizeof(T) < 8 ? word(pattern, 0) : (u64)word(pattern, 1) << 32 | word(pattern, 0));
  }
};
template <> INLINE uint4 Element<uint4>::value(Pattern p) const {
  return make_uint4(word(p, 0), word(p, 1), word(p, 2), word(p, 3));
}

// A shifted tile leaves its first bytes to the workgroup before, and takes those of the next tile.
// Two XCDs then share a cache line, while every access stays aligned.
template <class T> INLINE Element<T> element(unsigned char* data, u32 tile, u32 row, u32 shift) {
  u32 offset = (row * ${THREADS} + threadIdx.x) * sizeof(T);
  if (row == 0 && offset < shift) tile++;
  const u64 start = (u64)tile * ${TILE};
  const u32 first = (u32)(start >> 2) + threadIdx.x * (u32)sizeof(T) / 4;
  return {(T*)(data + start) + threadIdx.x + row * ${THREADS},
          first + row * (u32)(${THREADS / 4} * sizeof(T)), (u32)(start >> 34),
          threadIdx.x * (u32)sizeof(T) % 4 * 8, (offset - shift) % ${TILE}};
}

template <class T> INLINE void add(T*, const T&, const T&) {}
INLINE void add(u32* at, u32 from, u32 to) { atomicAdd(at, to - from); }
INLINE void add(u64* at, u64 from, u64 to) { atomicAdd(at, to - from); }

// Memory reaches its full rate only with several loads in flight from each thread. A miss is noted
// from the registers, since a second load might be right.
template <class T, int ROWS>
INLINE void verify(unsigned char* data, u32 tile, u32 from, u32 shift, Pattern expected,
                   Pattern before, Miss* miss) {
  constexpr int WORDS = (sizeof(T) + 3) / 4;
  u32 actual[ROWS * WORDS], wrong = 0;
#pragma unroll
  for (int row = 0; row < ROWS; row++) {
    const T value = *element<T>(data, tile, from + row, shift).at;
#pragma unroll
    for (int i = 0; i < WORDS; i++) actual[row * WORDS + i] = word_of(value, i);
  }
#pragma unroll
  for (int n = 0; n < ROWS * WORDS; n++) {
    wrong |= actual[n] ^ element<T>(data, tile, from + n / WORDS, shift).word(expected, n % WORDS);
  }
  if (!wrong) return;
  // Registers cannot be indexed, so they move up a place at each turn.
  Miss seen = {0, 0};
#pragma unroll 1
  for (u32 n = 0; n < ROWS * WORDS; n++) {
    const Element<T> e = element<T>(data, tile, from + n / WORDS, shift);
    const int i = n % WORDS;
    seen.compare(actual[0], e.word(expected, i), e.word(before, i), e.offset + 4 * i);
#pragma unroll
    for (int k = 1; k < ROWS * WORDS; k++) actual[k - 1] = actual[k];
  }
  miss->sample = seen.sample;
  atomicAdd(&miss->counts, seen.counts);
}

template <class T, Operation OPERATION>
INLINE void each_tile(unsigned char* data, u32* records, Miss* misses, const Pass& p) {
  constexpr int ROWS = ${TILE / THREADS} / sizeof(T), BATCH = ROWS < 16 ? ROWS : 16;
  u32 turn = blockIdx.x - p.rotation + (blockIdx.x < p.rotation ? gridDim.x : 0);
#pragma unroll 1
  for (; turn < p.tiles; turn += gridDim.x) {
    const u32 tile = p.first + (p.descending ? p.tiles - 1 - turn : turn);
    if (threadIdx.x == 0) records[tile] = xcd_record(p.tag);
#pragma unroll
    for (int from = 0; from < ROWS; from += BATCH) {
      if (OPERATION == LOAD) verify<T, BATCH>(data, tile, from, p.shift, p.now, p.before, misses + tile);
      if (OPERATION == INVERT) verify<T, BATCH>(data, tile, from, p.shift, p.before, p.now, misses + tile);
#pragma unroll
      for (int row = from; row < from + BATCH && OPERATION != LOAD; row++) {
        const Element<T> e = element<T>(data, tile, row, p.shift);
        if (OPERATION == ATOMIC) add(e.at, e.value(p.before), e.value(p.now));
        else *e.at = e.value(p.now);
      }
    }
  }
}
${kernels("load", WIDTHS)}${kernels("store", WIDTHS)}
${kernels("invert", [16])}${kernels("atomic", [4, 8])}

// Each thread vouches for its tiles with a word in host memory: the XCDs that it saw, and their
// complement. A pass therefore rests on neither atomics nor the copy engine, and silence fails.
extern "C" __global__ void vouch(const u32* writers, const u32* readers, const u64* misses, u32 first,
                                 u32 tiles, u32 writer_tag, u32 reader_tag, u32* words) {
  const u32 thread = blockIdx.x * ${THREADS} + threadIdx.x;
  u32 seen = 0;
  for (u32 tile = first + thread; tile < first + tiles; tile += gridDim.x * ${THREADS}) {
    seen |= 1u << xcd_in(writers[tile], writer_tag) | 1u << xcd_in(readers[tile], reader_tag);
    if (misses[tile] != ${NO_MISS}u * 0x100000001ull) seen |= 1u << ${UNKNOWN};
  }
  if (!(seen >> ${UNKNOWN})) words[thread] = ~seen << 16 | seen;
}`;
