import assert from "node:assert/strict";
import { checkImage } from "../../../ffi/nvidia/image.ts";
import { createCompiler } from "../../../ffi/nvidia/nvrtc.ts";
import { fatalOptions, nvrtcOptions } from "../../../ffi/nvidia/options.ts";
import { compile, ifAvailable } from "../harness.ts";

const compiler = createCompiler(13);
const needsNvrtc = { ignore: !ifAvailable(compiler.identity), sanitizeResources: false };
const build = (source: string, options: string[] = [], ...names: string[]) =>
  compile(compiler.calls, source, names, compiler.options(90, options));
const encode = (text: string) => new TextEncoder().encode(text);

Deno.test("nvidia: clang's options are translated, and unknown targets refused", () => {
  const options = (...given: string[]) => nvrtcOptions(90, given, () => [80, 90]);
  assert.deepEqual(options("-O3", "-DN=1", "-ffast-math"), [
    "--gpu-architecture=sm_90",
    "-DN=1",
    "--use_fast_math",
  ]);
  assert.deepEqual(options("-arch", "sm_80"), ["--gpu-architecture=sm_80"]);
  for (
    const bad of [
      "--offload-arch=gfx942",
      "--offload-arch=sm_90",
      "-arch=gfx90a",
      "-arch=sm_11",
      "-arch",
    ]
  ) {
    assert.throws(() => options(bad), RangeError, bad);
  }
});

Deno.test("nvidia: options on which the assembler exits are known", () => {
  assert.match(fatalOptions(["-Xptxas", "--help"])!, /--help/);
  assert.match(fatalOptions(["--ptxas-options=-O3,--version"])!, /--version/);
  assert.equal(fatalOptions(["--ptxas-options=-v", "-DX=-h2"]), undefined);
});

Deno.test("nvidia: checkImage refuses garbage, AMD code and a short fatbin", () => {
  const amd = new Uint8Array(64);
  amd.set(encode("\x7fELF"));
  amd[18] = 224;
  const refused: [Uint8Array, RegExp][] = [
    [new Uint8Array(), /not a code object/],
    [encode("hello, world"), /not a code object/],
    [amd, /AMD.*sm_90/],
    [encode("__CLANG_OFFLOAD_BUNDLE__"), /AMD.*sm_90/],
    [encode(".version 9.0\n.target sm_100\n"), /sm_100.*sm_90/],
    [Uint8Array.of(0x50, 0xed, 0x55, 0xba, 1, 0, 16, 0, 1, 0, 0, 0, 0, 0, 0, 0), /truncated/],
  ];
  for (const [image, message] of refused) {
    assert.throws(() => checkImage(image, 90), { name: "TypeError", message });
  }
});

Deno.test("nvidia: checkImage takes only a whole cubin for the device", needsNvrtc, () => {
  const source = "__device__ char big[1 << 20]; __global__ void k() { big[clock()] = 1; }";
  const code = build(source).image;
  checkImage(code, 90);
  checkImage(build(source, ["-arch=compute_80"]).image, 90);
  assert.throws(() => checkImage(code, 80), { name: "TypeError", message: /sm_90.*sm_80/ });
  for (let length = 0; length < code.length; length += 7) {
    assert.throws(() => checkImage(code.subarray(0, length), 90), TypeError);
  }
});

Deno.test("nvidia: HIP source compiles unchanged", needsNvrtc, () => {
  const body = `
    constexpr int twice(int x) { return 2 * x; }
    template <class T> __global__ void k(T* out) {
      HIP_DYNAMIC_SHARED(uint32_t, shared)
      out[hipThreadIdx_x] = __shfl_down(shared[0], 1) + __ballot(1) + __smid() + twice(__lane_id());
    }`;
  for (const source of [body, `#include <hip/hip_runtime.h>\n${body}`]) {
    const { log, lowered } = build(source, ["-O3", "-std=c++17"], "k<int>");
    assert.deepEqual({ log, lowered }, { log: "", lowered: ["_Z1kIiEvPT_"] });
  }
});

Deno.test("nvidia: the log has the user's line numbers", needsNvrtc, () => {
  const { log } = build("#include <hip/hip_runtime.h>\n\n__global__ void k() { nonsense; }");
  assert.match(log, /^test\.hip\(3\): error.*nonsense/);
});
