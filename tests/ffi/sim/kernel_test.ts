import assert from "node:assert/strict";
import { cString } from "../../../ffi/pointer.ts";
import { kernelTest, list, ok, out, rule, sim } from "../harness.ts";

const COMPILED = { needsCompiler: true };

const range = (length: number): number[] => Array.from({ length }, (_, i) => i);

const BARRIERS = `
extern "C" __global__ void sum(unsigned* out) {
  __shared__ unsigned partial[256];
  unsigned t = threadIdx.y * blockDim.x + threadIdx.x;
  partial[t] = blockIdx.x * 256 + t;
  for (unsigned step = 128; step; step /= 2) {
    __syncthreads();
    if (t < step) partial[t] += partial[t + step];
  }
  if (threadIdx.x == 0 && threadIdx.y == 0) out[blockIdx.x] = partial[0];
}
extern "C" __global__ void reverse(unsigned* out, unsigned skipped) {
  extern __shared__ unsigned stage[];
  if (threadIdx.x < skipped) return;
  stage[threadIdx.x] = threadIdx.x;
  __syncthreads();
  out[threadIdx.x - skipped] = stage[blockDim.x - 1 - threadIdx.x + skipped];
}`;

rule("kernels see their 3D position, their XCD and their compute unit", (rig) => {
  const where = rig.kernel(
    rig.load(`
      extern "C" __global__ void where(uint4* __restrict__ out) {
        unsigned group = (blockIdx.z * gridDim.y + blockIdx.y) * gridDim.x + blockIdx.x;
        unsigned thread = (threadIdx.z * blockDim.y + threadIdx.y) * blockDim.x + threadIdx.x;
        out[group * 24 + thread] =
          make_uint4(group, thread, __builtin_amdgcn_s_getreg(6164), __smid() >> 6);
      }`),
    "where",
  );
  const result = rig.malloc(30 * 24 * 16);
  ok(rig.launch(where, [5, 3, 2], [2, 3, 4], [result]));
  const expected = range(30).flatMap((n) => range(24).flatMap((t) => [n, t, n % 8, n % 8]));
  assert.deepEqual(rig.words(result, expected.length), expected);
}, COMPILED);

for (const options of [[], ["-DHIP_SIM_UCONTEXT"]]) {
  rule(`barriers hold a workgroup together ${options}`, (rig) => {
    const module = rig.load(rig.compile(BARRIERS, [], options).image);
    const result = rig.malloc(4096);
    ok(rig.launch(rig.kernel(module, "sum"), [3], [16, 16], [result]));
    assert.deepEqual(rig.words(result, 3), range(3).map((n) => n * 65_536 + 32_640));
    ok(rig.launch(rig.kernel(module, "reverse"), [1], [1024], [result, 64], 0n, 4096));
    assert.deepEqual(rig.words(result, 960), range(960).map((i) => 1023 - i));
  }, COMPILED);
}

rule("atomics, bit counts and math give a GPU's answers", (rig) => {
  const module = rig.load(`
    __device__ __forceinline__ float length(float2 v) { return sqrtf(v.x * v.x + v.y * v.y); }
    extern "C" __global__ void mix(unsigned* w, unsigned long long* wide, float* real) {
      unsigned t = threadIdx.x;
      atomicAdd(w, t); atomicSub(w + 1, 1u); atomicMax(w + 2, t); atomicMin((int*)w + 3, -(int)t);
      atomicOr(w + 4, 1u << t); atomicXor(w + 5, 1u << t); atomicAnd(w + 6, t);
      atomicCAS(w + 7, 0u, 9u); atomicExch(w + 8, 7u);
      atomicAdd(wide, 1ull << 32); atomicAdd(real, 0.5f);
      __threadfence();
      if (t) return;
      w[12] = __popc(0xf0) + __popcll(~0ull); w[13] = __clz(0) + __clz(1) + __ffs(8);
      w[14] = __umulhi(1u << 31, 8); w[15] = min(3, 4) + max(1.0f, length(make_float2(3, 4)));
    }`);
  const w = rig.filled(64, 0);
  ok(rig.launch(rig.kernel(module, "mix"), [1], [8], [w, w + 40n, w + 36n]));
  const FOUR = 0x4080_0000;
  assert.deepEqual(
    rig.words(w, 16),
    [28, 2 ** 32 - 8, 7, 2 ** 32 - 7, 255, 255, 0, 9, 7, FOUR, 0, 8, 68, 67, 4, 8],
  );
}, COMPILED);

rule("kernels are found by C name or by name expression, and by nothing else", (rig) => {
  const expressions = ["put<7>", "outer::inner::nested", "mangled", "made_1"];
  const { image, lowered, log } = rig.compile(
    `// extern "C" __global__ void commented(int*) {}
    #define MAKE(n) extern "C" __global__ void made_##n(int* out) { *out = n; }
    MAKE(1)
    extern "C" { __global__ void __launch_bounds__(64, 1) braced(int* out) { *out = "}"[1] + 2; } }
    extern "C" __global__ void declared(int* out);
    __global__ void declared(int* out) { *out = 3; }
    namespace outer { extern "C" __global__ void inside(int* out) { *out = 4; } }
    template <int N> __global__ void put(int* out) { *out = N; }
    namespace outer::inner { __global__ void nested(int* out) { *out = VALUE; } }
    __global__ void mangled(int* out) { *out = 9; }`,
    expressions,
    ["-std=c++17", "-DVALUE=8", "-munsafe-fp-atomics"],
  );
  assert.equal(log, "");
  const module = rig.load(image);
  const result = rig.malloc(4);
  const values = ["made_1", "braced", "declared", "inside", ...lowered].map((name) => {
    ok(rig.launch(rig.kernel(module, name), [1], [1], [result]));
    return rig.words(result, 1)[0];
  });
  assert.deepEqual(values, [1, 2, 3, 4, 7, 8, 9, 1]);
  assert.equal(lowered[3], "made_1");
  for (const name of ["commented", "mangled"]) {
    assert.equal(rig.api.hipModuleGetFunction(list(0n), module, cString(name)), 500);
  }
}, COMPILED);

rule("arguments of any size are copied at the call, and launches are checked", (rig) => {
  const { image } = rig.compile(`
    struct Triple { int a, b, c; };
    extern "C" __global__ void add(char small, Triple t, double real, int* out) {
      *out = small + t.a + t.b + t.c + real;
    }
    extern "C" __global__ __launch_bounds__(64) void bounded() {}`);
  const module = rig.load(image);
  const [add, bounded] = [rig.kernel(module, "add"), rig.kernel(module, "bounded")];
  assert.deepEqual(rig.backend.parameterSizes(image, "add", add, 0), [1, 12, 8, 8]);
  assert.deepEqual(rig.backend.parameterSizes(image, "bounded", bounded, 0), []);

  const [triple, result] = [Int32Array.of(10, 100, 1000), rig.malloc(4)];
  const values = [Int8Array.of(-1), triple, Float64Array.of(3), result];
  ok(rig.launch(add, [1], [1], values));
  triple.fill(0);
  assert.deepEqual(rig.words(result, 1), [1112]);

  assert.equal(rig.launch(add, [0], [1], values), 9);
  assert.equal(rig.launch(add, [1], [0], values), 9);
  assert.equal(rig.launch(add, [2 ** 24], [256], values), 9);
  assert.equal(rig.launch(add, [1], [1025], values), 1);
  assert.equal(rig.launch(add, [1, 2 ** 21], [1], values), 1);
  assert.equal(rig.launch(add, [1], [1], values, 0n, 65_537), 1);
  assert.equal(rig.launch(bounded, [1], [65], []), 719);
  assert.equal(rig.launch(0n, [1], [1], values), 400);
  assert.equal(rig.api.hipModuleLaunchKernel(add, 1, 1, 1, 1, 1, 1, 0, 0n, null, null), 1);
}, COMPILED);

kernelTest("each load of an image has its own globals, also after an unload", () => {
  const rig = sim();
  const { image } = rig.compile(`
    __device__ int calls;
    template <int> __device__ int count() { static int again; return ++calls + 10 * ++again; }
    extern "C" __global__ void next(int* out) { *out = count<0>(); }`);
  const result = rig.malloc(4);
  const next = (module: bigint): number => {
    ok(rig.launch(rig.kernel(module, "next"), [1], [1], [result]));
    return rig.words(result, 1)[0];
  };
  const [first, second] = [rig.load(image), rig.load(image)];
  assert.deepEqual([next(first), next(first), next(second)], [11, 22, 11]);

  const kernel = rig.kernel(first, "next");
  ok(rig.launch(kernel, [1], [1], [result]));
  ok(rig.api.hipModuleUnload(first));
  assert.deepEqual(rig.words(result, 1), [33]);
  assert.equal(rig.launch(kernel, [1], [1], [result]), 400);
  assert.equal(next(rig.load(image)), 11);
});

kernelTest("a damaged code object is refused", () => {
  const rig = sim();
  const { image } = rig.compile(`extern "C" __global__ void nothing() {}`);
  rig.backend.checkImage(image, 0);
  const damaged = image.with(1000, image[1000] ^ 1);
  for (const bad of [new Uint8Array(), new Uint8Array(64).fill(7), image.slice(0, -1), damaged]) {
    assert.throws(() => rig.backend.checkImage(bad, 0), TypeError);
  }
  assert.equal(rig.api.hipModuleLoadData(list(0n), rig.hold(damaged)), 200);
});

kernelTest("a failed compile names the user's line and the cause", () => {
  const rig = sim();
  const failure = (body: string): string => {
    const { status, log } = rig.compile(
      `\nextern "C" __global__ void k(int* p) {\n${body}\n}`,
    );
    assert.equal(status, 6);
    return log;
  };
  assert.match(failure("*p = missing;"), /test\.hip:3:.*missing/);
  assert.match(failure("#error stop here"), /test\.hip:3:.*stop here/);
  assert.match(
    failure("__builtin_amdgcn_s_barrier();"),
    /test\.hip:3: .*run '__builtin_amdgcn_s_b/,
  );
  assert.match(failure('\nasm volatile("s_nop 0");'), /test\.hip:4: .*inline assembly/);
  assert.match(failure("void undefined(); undefined();"), /undefined/);
});

rule("a kernel node keeps the arguments it was given until they are replaced", (rig) => {
  const { api } = rig;
  const put = rig.kernel(
    rig.load(`extern "C" __global__ void put(int* p, int v) { *p = v; }`),
    "put",
  );
  const [graph, result, value] = [rig.graph(), rig.malloc(4), Int32Array.of(5)];
  const parameters = rig.kernelParams(put, 1, [result, value]);
  const node = out((p) => api.hipGraphAddKernelNode(p, graph, null, 0n, parameters));
  value[0] = 6;
  const executable = rig.instantiate(graph);
  rig.run(executable);
  assert.deepEqual(rig.words(result, 1), [5]);

  ok(api.hipGraphExecKernelNodeSetParams(executable, node, parameters));
  rig.run(executable);
  assert.deepEqual(rig.words(result, 1), [6]);
  const tooWide = rig.kernelParams(put, 1025, [result, 7]);
  assert.equal(api.hipGraphExecKernelNodeSetParams(executable, node, tooWide), 1);
}, COMPILED);
