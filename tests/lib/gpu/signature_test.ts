import assert from "node:assert/strict";
import { type Kernel, open } from "../../../mod.ts";
import { ONE, refuses } from "./helpers.ts";

const SOURCE = `
struct Pair { int a, b; };
enum class Small : unsigned char { one = 1 };
typedef float real;
// __global__ void commented(int);
#if 0
__global__ void absent(int) {}
#endif
extern "C" __global__ void __launch_bounds__(64) all(const int* __restrict__, bool, signed char,
    unsigned short, int, unsigned, long, size_t, const real, double, Pair, Small) {}
__global__ void scale(float* x, float by) { x[threadIdx.x] *= by; }
extern "C" __global__ void mixed(unsigned* out, unsigned n, bool b) { *out = n + b; }
template <class T> __global__ void put(T* out, T value) { *out = value; }
#define MAKE(name) extern "C" __global__ void name(double) {}
MAKE(made)
extern "C" __global__ void none() {}`;

Deno.test("a kernel's signature comes from the compiler", () => {
  using gpu = open();
  using module = gpu.compile(SOURCE);
  const signatures = {
    all: [..."ptr bool i8 u16 i32 u32 i64 u64 f32 f64".split(" "), { bytes: 8 }, "u8"],
    "put<short>": ["ptr", "i16"],
    made: ["f64"],
    none: [],
  };
  for (const [name, signature] of Object.entries(signatures)) {
    assert.deepEqual(module.kernel(name).signature, signature);
  }
  using x = gpu.upload(Float32Array.of(1, 2, 3));
  const scale: Kernel = module.kernel("scale");
  scale.launch({ grid: 1, block: 3 }, x, 2);
  assert.deepEqual([...x.read(Float32Array)], [2, 4, 6]);
  refuses(TypeError, /Argument 2 of scale/, () => scale.launch(ONE, x, x));
});

Deno.test("plain kernels, and listed templates, take one compilation", () => {
  using plain = open();
  let compilations = 0;
  const { api } = plain.backend;
  const value = (...values) => (compilations++, api.hiprtcCompileProgram(...values));
  const counted = Object.create(api, { hiprtcCompileProgram: { value } });
  using gpu = open({ backend: { ...plain.backend, api: counted } });
  const source = SOURCE.replace(/#if 0[^]*?#endif/, "");
  using module = gpu.compile(source, { kernels: ["put<double>", "made"], cache: false });
  for (const name of ["all", "scale", "put<double>", "made"]) module.kernel(name);
  assert.equal(compilations, 1);
});

Deno.test("a declared signature is refused where it would change a value's meaning", () => {
  using gpu = open();
  using module = gpu.compile(SOURCE);
  const wrong = [["scale", ["ptr", "i32"]], ["scale", ["f64", "f32"]], ["made", ["ptr"]], [
    "mixed",
    ["ptr", "f32", "bool"],
  ]];
  for (const [name, signature] of wrong) {
    refuses(
      TypeError,
      /declares parameter \d as \w+, and the kernel takes/,
      () => module.kernel(name, signature),
    );
  }
  module.kernel("scale", ["u64", { bytes: 4 }]);

  using out = gpu.malloc(4);
  const mixed = module.kernel("mixed", ["ptr", "i32", "u8"]);
  mixed.launch(ONE, out, 2 ** 31 - 1, 1);
  assert.deepEqual([...out.read(Uint32Array)], [2 ** 31]);
  refuses(RangeError, /Argument 2 of mixed, .* takes as u32/, () => mixed.launch(ONE, out, -1, 0));
  refuses(RangeError, /Argument 3 of mixed, .* takes as bool/, () => mixed.launch(ONE, out, 0, 2));
});

Deno.test("a code object that describes no types is checked by sizes", () => {
  using gpu = open();
  const source = '#define MAKE extern "C" __global__ void k(float) {}\nMAKE';
  using module = gpu.load(gpu.compile(source).image);
  refuses(TypeError, /only the sizes .*\[4\] bytes/, () => module.kernel("k"));
  refuses(TypeError, /kernel has 1 of \[4\]/, () => module.kernel("k", ["f64"]));
  assert.deepEqual(module.kernel("k", ["f32"]).signature, ["f32"]);
});
