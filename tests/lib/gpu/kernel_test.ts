import assert from "node:assert/strict";
import { CompileError, hipDeviceAttribute_t, KnownBugError, open } from "../../../mod.ts";
import { BACKEND, SOFT_GPU } from "../../support.ts";
import { assertBytes, isolated, kernels, ONE, readsOptionVariables, refuses } from "./helpers.ts";

const SOURCE = `
struct Pair { int a; short b, c; };
extern "C" __global__ void echo(double* out, bool b, unsigned char u8, signed char i8,
    unsigned short u16, short i16, unsigned u32, int i32, float f32, double f64, Pair pair,
    const int* absent) {
  double values[] = {(double)b, (double)u8, (double)i8, (double)u16, (double)i16, (double)u32,
                     (double)i32, f32, f64, (double)(pair.a + pair.c), (double)!absent};
  for (int i = 0; i < 11; i++) out[i] = values[i];
}
extern "C" __global__ void wide(long long* out, unsigned long long u, long long i) {
  out[0] = u;
  out[1] = i;
}
extern "C" __global__ void census(unsigned* out) {
  atomicAdd(out, 1u);
  atomicAdd(out + 1, threadIdx.z + blockIdx.y * 100);
}
template <class T> __global__ void put(T* out) { *out = (T)VALUE; }`;

const REVERSE = `
extern "C" __global__ void reverse(unsigned char* bytes) {
  extern __shared__ unsigned char staged[];
  staged[threadIdx.x] = bytes[threadIdx.x];
  __syncthreads();
  bytes[threadIdx.x] = staged[blockDim.x - 1 - threadIdx.x];
}`;

const OPTIONS = { options: ["-DVALUE=42"], kernels: ["put<short>"] };
const SCALARS = ["bool", "u8", "i8", "u16", "i16", "u32", "i32", "f32", "f64"];
const ECHO = ["ptr", ...SCALARS, { bytes: 8 }, "ptr"];
const EXTREMES = [true, 255, -128, 65535, -32768, 2 ** 32 - 1, -(2 ** 31), 1.5, Math.PI];
const PAIR = Int16Array.of(40, 0, 9, 2);

Deno.test("arguments of every type reach a kernel, launched or as a node", async () => {
  using gpu = open();
  const echo = gpu.compile(SOURCE, OPTIONS).kernel("echo", ECHO);
  const [launched, built] = [gpu.malloc(88), gpu.malloc(88)];
  using graph = gpu.graph();
  graph.kernel(echo, ONE, built, ...EXTREMES, PAIR, null);
  echo.launch(ONE, launched, ...EXTREMES, PAIR, null);
  await graph.instantiate().run();
  for (const out of [launched, built]) {
    assert.deepEqual([...out.read({ into: new Float64Array(11) })], [
      ...EXTREMES.map(Number),
      42,
      1,
    ]);
  }
});

Deno.test("64-bit arguments take exact numbers and bigints", () => {
  using gpu = open();
  const wide = gpu.compile(SOURCE, OPTIONS).kernel("wide", ["ptr", "u64", "i64"]);
  using out = gpu.malloc(16);
  for (
    const [u, i] of [[2 ** 53 - 1, 1 - 2 ** 53], [2n ** 64n - 1n, -(2n ** 63n)], [2 ** 32, -1]]
  ) {
    wide.launch(ONE, out, u, i);
    assert.deepEqual(
      out.read({ into: new BigInt64Array(2) }),
      BigInt64Array.of(BigInt(u), BigInt(i)),
    );
  }
  for (const bad of [-1, -1n, 2n ** 64n, 2 ** 53, 0.5, NaN]) {
    refuses(RangeError, /Argument 2 of wide/, () => wide.launch(ONE, out, bad, 0));
  }
  refuses(RangeError, /Argument 3 of wide/, () => wide.launch(ONE, out, 0, 2n ** 63n));
});

Deno.test("an argument out of range or of the wrong type is refused by position", () => {
  using gpu = open();
  const echo = gpu.compile(SOURCE, OPTIONS).kernel("echo", ECHO);
  const good = [gpu.malloc(88), ...EXTREMES, PAIR, null];
  const refusesAt = (Kind) => (value, at) =>
    refuses(Kind, RegExp(`Argument ${at + 1} of`), () => echo.launch(ONE, ...good.with(at, value)));
  [256, -129, 65536, -32769, 2 ** 32, 2 ** 31, 1e39].forEach((value, i) =>
    refusesAt(RangeError)(value, i + 2)
  );
  refusesAt(RangeError)(new Uint8Array(7), 10);
  [good[0].address, 1, "1", null, 1n, [], {}, undefined, "1", 1n, [], new Uint8Array(4)]
    .forEach(refusesAt(TypeError));
  refuses(TypeError, /takes 12 arguments, not 11/, () => echo.launch(ONE, ...good.slice(1)));
});

Deno.test("a signature must agree with the kernel in count and sizes", () => {
  using gpu = open();
  using module = gpu.compile(SOURCE, OPTIONS);
  for (
    const signature of [[], ["ptr", "u64"], ["ptr", "u32", "i64"], ["ptr", "u64", "i64", "u8"]]
  ) {
    refuses(TypeError, /kernel has 3 of \[8, 8, 8\]/, () => module.kernel("wide", signature));
  }
  refuses(TypeError, /not a parameter type/, () => module.kernel("wide", ["pointer"]));
});

Deno.test("grids and blocks have three dimensions, whose threads count themselves atomically", () => {
  using gpu = open();
  using module = gpu.compile(SOURCE, OPTIONS);
  using buffer = gpu.malloc(200);
  buffer.memset(0);
  module.kernel("census", ["ptr"]).launch({ grid: [3, 2, 2], block: [4, 2, 2] }, buffer);
  assert.deepEqual([...buffer.read({ into: new Uint32Array(50) }).subarray(0, 2)], [192, 9696]);
});

Deno.test("a workgroup shares memory across a barrier", () => {
  using gpu = open();
  const compile = () => gpu.compile(REVERSE);
  // soft-gpu gives that runtime a newer one's compiler.
  if (SOFT_GPU && gpu.backend.runtimeVersion.startsWith("6.0.")) {
    return refuses(KnownBugError, /^Known bug newer-dynamic-shared-crashes/, compile);
  }
  using module = compile();
  using buffer = gpu.malloc(200);
  const bytes = Uint8Array.from({ length: 200 }, (_, i) => i);
  buffer.write(bytes);
  module.kernel("reverse", ["ptr"]).launch({ grid: 1, block: 200, sharedBytes: 200 }, buffer);
  assertBytes(buffer, bytes.toReversed());
});

Deno.test("a launch beyond the device's limits, or of 2^32 threads, is refused", () => {
  using gpu = open();
  const { late } = kernels(gpu);
  const [buffer, graph] = [gpu.malloc(1), gpu.graph()];
  const shapes = [
    [{ grid: 2 ** 24, block: 256 }, /below 2\^32/],
    [{ grid: 2 ** 32, block: 1 }, /grid/],
    [{ grid: 2 ** 24 + 1, block: 256 }, /below 2\^32/],
    [{ grid: [1, 2 ** 24], block: [1, 256] }, /grid/],
    [{ grid: [1, 1, 2 ** 26], block: [1, 1, 64] }, /grid/],
    [{ grid: 1, block: [64, 32] }, /Threads per block/],
    [{ grid: 1, block: 1, sharedBytes: gpu.limits.sharedBytes + 1 }, /sharedBytes/],
    ...[0, -1, 1.5, NaN].map((grid) => [{ grid, block: 1 }, /grid/]),
  ];
  for (const [shape, message] of shapes) {
    refuses(RangeError, message, () => late.launch(shape, buffer, 1, 0));
    refuses(RangeError, message, () => graph.kernel(late, shape, buffer, 1, 0));
  }
});

Deno.test("2^32 threads in y or z are refused, however large a grid the device claims", () => {
  using plain = open();
  const { api } = plain.backend;
  const roomy = [
    hipDeviceAttribute_t.hipDeviceAttributeMaxGridDimY,
    hipDeviceAttribute_t.hipDeviceAttributeMaxGridDimZ,
  ];
  const value = (out, id, device) =>
    roomy.includes(id) ? (out[0] = 2 ** 31 - 1, 0) : api.hipDeviceGetAttribute(out, id, device);
  const backend = {
    ...plain.backend,
    api: Object.create(api, { hipDeviceGetAttribute: { value } }),
  };
  using gpu = open({ backend });
  const [{ late }, buffer] = [kernels(gpu), gpu.malloc(1)];
  for (const axis of [1, 2]) {
    const shape = { grid: [1, 1, 1].with(axis, 2 ** 26), block: [1, 1, 1].with(axis, 64) };
    refuses(RangeError, /below 2\^32/, () => late.launch(shape, buffer, 1, 0));
  }
});

Deno.test({
  name: "a launch beyond the kernel's own bounds or shared memory is an error",
  ignore: BACKEND === "sim",
  async fn() {
    await isolated(() => {
      using gpu = open();
      const kernel = gpu.compile(`extern "C" __global__ void __launch_bounds__(64) k(char* p) {
        __shared__ char staged[40000];
        staged[threadIdx.x * p[1]] = 7;
        __syncthreads();
        *p = staged[p[2]];
      }`).kernel("k", ["ptr"]);
      const buffer = bufferOf(gpu, 0, 0, 0);
      const node = gpu.graph().kernel(kernels(gpu).late, ONE, buffer, 1, 0);
      for (const shape of [{ grid: 1, block: 128 }, { ...ONE, sharedBytes: 40_000 }]) {
        assert.throws(() => kernel.launch(shape, buffer));
        assert.throws(() => gpu.graph().kernel(kernel, shape, buffer).graph.instantiate());
        assert.throws(() => node.graph.instantiate().setKernel(node, kernel, shape, buffer));
      }
      kernel.launch({ ...ONE, sharedBytes: 8 }, buffer);
      assertBytes(buffer, [7, 0, 0]);
    });
  },
});

Deno.test("a template is found by name, whether or not it was listed", () => {
  using gpu = open();
  using module = gpu.compile(SOURCE, OPTIONS);
  using out = gpu.malloc(4);
  module.kernel("put<float>", ["ptr"]).launch(ONE, out);
  assert.equal(out.read({ into: new Float32Array(1) })[0], 42);
  module.kernel("put<short>", ["ptr"]).launch(ONE, out);
  assert.equal(out.read({ into: new Int16Array(2) })[0], 42);
});

Deno.test("a module's image loads again, and a damaged one is refused", () => {
  using gpu = open();
  const { image } = kernels(gpu).module;
  using module = gpu.load(image);
  for (const damaged of [new Uint8Array(), new Uint8Array(999), image.slice(0, image.length / 2)]) {
    refuses(TypeError, /code object/i, () => gpu.load(damaged));
  }
  image.fill(0);
  using out = gpu.malloc(1);
  module.kernel("late", ["ptr", "u8", "u32"]).launch(ONE, out, 7, 0);
  assertBytes(out, [7]);
  refuses(RangeError, /no kernel "absent"/, () => module.kernel("absent", []));
});

Deno.test("a compile error carries the compiler's log", () => {
  using gpu = open();
  assert.throws(
    () => gpu.compile('extern "C" __global__ void k() { no_such_name(); }'),
    (error) => {
      assert.ok(error instanceof CompileError);
      assert.match(error.log, /no_such_name/);
      assert.match(error.message, /no_such_name/);
      return true;
    },
  );
  assert.equal(gpu.liveHandles, 0);
});

Deno.test({
  name: "a target that hiprtc does not know is refused, and another's code is not loaded",
  ignore: BACKEND !== "amd",
  fn: () =>
    isolated(() => {
      using gpu = open();
      const compileFor = (target) => () =>
        gpu.compile('extern "C" __global__ void k() {}', { options: [`--offload-arch=${target}`] });
      for (const target of ["gfx9999", "", "gfx942:bogus+", "sm_90"]) {
        refuses(RangeError, /does not know the target/, compileFor(target));
      }
      const other = gpu.info.arch === "gfx90a" ? "gfx942" : "gfx90a";
      refuses(TypeError, RegExp(other), compileFor(other));
    }).then(() => {}),
});

Deno.test("source may include the usual headers where none is installed", () => {
  using gpu = open();
  const headers = ["hip/hip_runtime.h", "hip/hip_fp16.h", "cstdint", "stdint.h", "cstddef"];
  const source = `\uFEFF${headers.map((name) => `#include <${name}>\r\n`).join("")}
    __global__ void k(std::int64_t* out, uint8_t small, std::size_t size, float x) {
      out[0] = __LINE__;
      out[1] = INT64_MIN + UINT32_MAX + UINT64_C(1) * small + size + sizeof(uintptr_t);
      out[2] = (int16_t)__half2float(__hadd(__float2half(x), __float2half(1.0f)));
    }`;
  const out = gpu.malloc(24);
  gpu.compile(source).kernel("k").launch(ONE, out, 200, 3, 2048);
  assert.deepEqual([...out.read(BigInt64Array)], [8n, -(2n ** 63n) + 2n ** 32n + 210n, 2048n]);
  for (const own of ["", "typedef unsigned uint32_t;"]) {
    const kernel = gpu.compile(`${own} __global__ void k(uint32_t) {}`).kernel("k");
    assert.deepEqual(kernel.signature, ["u32"]);
  }
});

Deno.test(
  "options on which the compiler would exit are an error",
  { ignore: BACKEND !== "amd" },
  async () => {
    await isolated(() => {
      using gpu = open();
      const compile = (...options) => gpu.compile("__global__ void k() {}", { options });
      refuses(
        CompileError,
        /end the process:\n.*Unknown.*-no-such/,
        () => compile("-mllvm", "-no-such"),
      );
      refuses(CompileError, /end the process/, () => compile("-mllvm", "-help"));
      compile("-mllvm", "-unroll-threshold=7").kernel("k");
    });
    if (!readsOptionVariables()) return;
    await isolated(() => {
      refuses(CompileError, /-no-such/, () => open().compile("__global__ void k() {}"));
    }, { env: { HIPRTC_COMPILE_OPTIONS_APPEND: "-mllvm -no-such" } });
  },
);
