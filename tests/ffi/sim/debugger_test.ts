/** The mistakes that the simulator turns into errors, and the kernels that it runs as a GPU would. */

import assert from "node:assert/strict";
import { open } from "../../../lib/gpu/mod.ts";
import { BACKEND } from "../../support.ts";

const sim = (options = {}) => open({ backend: "sim", sim: options });
const range = (length) => Array.from({ length }, (_, i) => i);
const inKernel = (body) => `extern "C" __global__ void k(int* p) {\n${body};\n}`;

function results(gpu, kernel, threads, block = threads) {
  const out = gpu.malloc(threads * 4);
  out.memset(0);
  kernel.launch({ grid: 1, block }, out);
  return [...new Int32Array(out.read().buffer)];
}

// Each is an expression in the thread's number, and its value for a thread, of 100.
const WAVEFRONT = [
  ["__shfl(t, 5)", (t) => t - t % 64 + 5],
  ["__shfl(t, 19, 16)", (t) => t - t % 16 + 3],
  ["__shfl_up(t, 3, 32)", (t) => t % 32 < 3 ? t : t - 3],
  ["__shfl_down(t * 0.5, 2, 4) * 2", (t) => t % 4 > 1 ? t : t + 2],
  ["__shfl_xor((long long)t << 32, 3) >> 32", (t) => t ^ 3],
  ["__popcll(__ballot(t % 2))", (t) => t < 64 ? 32 : 18],
  ["__any(t == 70) + 2 * __all(t < 99)", (t) => t < 64 ? 2 : 1],
  ["t % 4 ? -1 : __popcll(__ballot(1))", (t) => t % 4 ? -1 : t < 64 ? 16 : 9],
  ["__lane_id() + warpSize", (t) => t % 64 + 64],
  ["__syncthreads_count(t < 70) + __syncthreads_and(t) + __syncthreads_or(t == 99)", () => 71],
];

Deno.test("shuffles and votes give a GPU's answers", { ignore: BACKEND === "nvidia" }, () => {
  using gpu = open();
  const module = gpu.compile(
    WAVEFRONT.map(([expression], i) => `
    extern "C" __global__ void k${i}(int* p) {
      int t = threadIdx.y * blockDim.x + threadIdx.x;
      p[t] = ${expression};
    }`).join("") + `
    __device__ int total(int x) {
      for (int step = warpSize / 2; step; step /= 2) x += __shfl_down(x, step);
      return x;
    }
    extern "C" __global__ void sum(int* p) {
      __shared__ int parts[16];
      int t = threadIdx.x, part = total(t);
      if (t % 64 == 0) parts[t / 64] = part;
      __syncthreads();
      if (t < 64) part = total(t < 16 ? parts[t] : 0);
      __syncthreads();
      if (t == 0) *p = part;
    }`,
  );
  for (const [i, [expression, expected]] of WAVEFRONT.entries()) {
    const found = results(gpu, module.kernel(`k${i}`, ["ptr"]), 100, [25, 4]);
    assert.deepEqual(found, range(100).map(expected), expression);
  }
  assert.equal(results(gpu, module.kernel("sum", ["ptr"]), 1024)[0], 1023 * 512);
});

Deno.test("lanes in different branches go on by their masks, and are otherwise an error", () => {
  using gpu = sim();
  const module = gpu.compile(`
    extern "C" __global__ void masked(int* p) {
      int t = threadIdx.x;
      p[t] = t < 32 ? __shfl_sync(0xffffffffull, t, 1) : __shfl_sync(~0ull << 32, t, 40);
      p[t] += __popcll(__ballot_sync(~0ull, 1));
    }
    extern "C" __global__ void unclear(int* p) {
      if (threadIdx.x < 32) *p = __shfl(1, 0);
      *p = __any(1);
    }`);
  const run = (name) => results(gpu, module.kernel(name, ["ptr"]), 64);
  assert.throws(() => run("unclear"), /kernel unclear.*different shuffles.* lines 8 and 9/);
  assert.deepEqual(run("masked"), range(64).map((t) => t < 32 ? 65 : 104));
});

Deno.test("a wild access is an error that names the kernel and the address", () => {
  using gpu = sim();
  const module = gpu.compile(`
    extern "C" __global__ void put(int* p, long i) { __syncthreads(); if (blockIdx.x == 2 && threadIdx.x) p[i] = 7; }
    extern "C" __global__ void divide(int* p, long i) { *p = *p / i; }
    extern "C" __global__ void trap(int*, long) { __builtin_trap(); }
    __device__ int deep(volatile int* p) { volatile int here = *p; return here == 1 ? 0 : deep(&here) + here; }
    extern "C" __global__ void overflow(int* p, long) { *p = deep(p); }`);
  const buffer = gpu.malloc(400);
  const run = (name, pointer, index) => {
    module.kernel(name, ["u64", "i64"]).launch({ grid: 4, block: 2 }, pointer, BigInt(index));
    gpu.raw.hipDeviceSynchronize();
  };
  const { address } = buffer;
  for (const index of [2000, -2000, 2 ** 20, 2 ** 31]) {
    const wild = `0x${(address + BigInt(4 * index)).toString(16)}`;
    const message = new RegExp(
      `kernel put, in workgroup \\(2,0,0\\), accessed ${wild}, which is in no`,
    );
    assert.throws(() => run("put", address, index), { message });
  }
  assert.throws(() => run("put", address, 2000), /offset 8000 from one of 400 bytes/);
  assert.throws(() => run("put", 0n, 1), /accessed 0x4,/);
  assert.throws(() => run("put", 0xcbcb_cbcb_cbcb_cbcbn, 0), /kernel put.* accessed/);
  assert.throws(() => run("trap", address, 0), /kernel trap.* trapped/);
  assert.throws(() => run("overflow", address, 0), /kernel overflow.* accessed/);
  if (Deno.build.arch === "x86_64") assert.throws(() => run("divide", address, 0), /by zero/);
  run("put", address, 99);
  assert.equal(buffer.read()[396], 7);
  buffer[Symbol.dispose]();
  assert.throws(() => run("put", address, 0), /which is in no allocation/);
});

Deno.test("WebAssembly still gets its own traps once a kernel has crashed", () => {
  using gpu = sim();
  assert.throws(() =>
    results(gpu, gpu.compile(inKernel("p[1 << 20] = 1")).kernel("k", ["ptr"]), 1)
  );
  // (module (memory 1) (func (export "f") (result i32) (i32.load (i32.const -1))))
  const hex =
    "0061736d010000000105016000017f030201000503010001070501016600000a09010700417f2802000b";
  const { f } = new WebAssembly.Instance(new WebAssembly.Module(Uint8Array.fromHex(hex))).exports;
  assert.throws(f, WebAssembly.RuntimeError);
});

/** Which of four nodes with no edges between them ran last, in each of several launches. */
async function lastToRun(options, launches) {
  using gpu = sim(options);
  const [buffer, child, graph] = [gpu.malloc(1), gpu.graph(), gpu.graph()];
  for (const value of range(4)) child.memset(buffer, value);
  graph.child(child);
  const exec = graph.instantiate();
  const values = [];
  for (const _ of range(launches)) {
    await exec.run();
    values.push(buffer.read()[0]);
  }
  return values;
}

Deno.test("nodes that are ready together run in both orders, and then as the seed says", async () => {
  const values = await lastToRun({}, 24);
  assert.deepEqual(values.slice(0, 2), [0, 3]);
  assert.deepEqual(new Set(values), new Set(range(4)));
  assert.deepEqual(await lastToRun({}, 24), values);
  assert.notDeepEqual(await lastToRun({ seed: 1 }, 24), values);
  assert.throws(() => sim({ seed: -1 }), /sim.seed must be a whole number/);
});

const NOT_ON_AMD = [
  [`int twice(int x) { return 2 * x; }\n${inKernel("*p = twice(*p)")}`, /:3:.*lacks __device__/],
  [`int count;\n${inKernel("count++")}`, /:3:.*count.*lacks __device__/],
  [`struct S { int get() { return 1; } };\n${inKernel("*p = S().get()")}`, /get.*lacks __device__/],
  [inKernel("atomicAdd((long long*)p, 1)"), /HIP has no atomicAdd for this type/],
  [inKernel("*p = __shfl_down_sync(0xffffffff, *p, 1)"), /64-bit mask/],
  [inKernel("__shared__ int a = 1"), /:2: error: a GPU cannot initialise/],
  [inKernel("__shared__ volatile int a[20000]; a[*p] = 1"), /65536 bytes of shared memory/],
  [inKernel("__shared__ int a[warpSize]"), /from HIP 7, warpSize is no constant/],
  [
    `\n#include <vector>\n${inKernel("")}`,
    /:2: error: this includes \S*vector, which AMD's hiprtc/,
  ],
];

const PORTABLE = `
#include <hip/hip_runtime.h>
#include <hip/hip_fp16.h>
#include <cstdint>
#include <stdint.h>
#include <cstddef>
namespace a { constexpr int one() { return 1; } const int two = 2; }
namespace b = a;
int onHost;
inline int unused(int x) { return x + onHost; }
int alsoUnused() { return unused(1); }
template <class... P> struct Sized { char k[sizeof...(P) + 1] = {1}, m[sizeof(int)]{2}; };
template <int N> struct Box;
template <> struct Box<sizeof(int)> {
  int x, y;
  __device__ Box(int x) : x{x}, y(2) { if (x) { y = 3; } }
  __device__ Box& operator=(int v) { x = v; return *this; }
};
template <int N, bool = N < 3> __device__ int below() { return N; }
__device__ int table[2] = {4, 5};
extern "C" __global__ void k(int* p) {
  std::uint8_t onHost = Sized<int>().k[0];
  __half h = __float2half(1.5f);
  *p = b::one() + b::two + Box<4>(1).y + table[onHost] + below<2>() + __half2float(__hadd(h, h));
}`;

Deno.test("a kernel that cannot be built on AMD is refused with the reason", {
  ignore: BACKEND !== "sim",
}, () => {
  using gpu = sim();
  for (const [source, message] of NOT_ON_AMD) assert.throws(() => gpu.compile(source), { message });
});

Deno.test("AMD refuses those kernels too", { ignore: BACKEND !== "amd" }, () => {
  using gpu = open();
  // The last two depend on the version, and on which headers the machine has.
  for (const [source] of NOT_ON_AMD.slice(0, -2)) assert.throws(() => gpu.compile(source), /error/);
});

Deno.test("the portable headers and unused host code build everywhere", () => {
  using gpu = open();
  assert.deepEqual(results(gpu, gpu.compile(PORTABLE).kernel("k", ["ptr"]), 1), [16]);
});
