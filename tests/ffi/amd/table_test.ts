import assert from "node:assert/strict";
import { loadAmd, rocmLibraries } from "../../../ffi/amd/mod.ts";
import {
  type HipApi,
  hipChannelFormatDesc,
  hipExtent,
  hipPitchedPtr,
  SYMBOLS,
} from "../../../ffi/hip/mod.ts";
import { addressOf, readCString } from "../../../ffi/pointer.ts";
import { pack, unpack } from "../../../ffi/struct.ts";
import { compile, realAmd } from "../support.ts";

const amd = realAmd()!;
const ignore = amd === undefined;
const KERNEL = `extern "C" __global__ void store(int* to) { *to = 1; }`;

function isNative(call: unknown): boolean {
  return `${call}`.includes("[native code]");
}

Deno.test("loadAmd() binds every function that the library exports", { ignore }, () => {
  const args = ["-D", "--defined-only", "--format=just-symbols", amd.library];
  const exported = new TextDecoder().decode(new Deno.Command("nm", { args }).outputSync().stdout)
    .match(/^hip\w+(?=@)/gm) as (keyof HipApi)[];
  assert.ok(exported.length > 400);
  if (amd.runtimeVersion.startsWith("6.3.")) assert.equal(exported.length, 472);
  assert.deepEqual(exported.filter((name) => !SYMBOLS[name]), []);

  // Deno wraps a function that returns a struct.
  const unbound = exported.filter((name) =>
    name !== "hipCreateChannelDesc" && !isNative(amd.api[name])
  );
  for (const name of unbound) {
    // HIP 6 changed the layout of several structs, and HIP 7 only that of this node.
    const needed = /^hipDrvGraph.*MemsetNode/.test(name) ? "7.0" : "6.0";
    assert.ok(parseInt(amd.runtimeVersion) < parseInt(needed), name);
    assert.throws(amd.api[name] as () => number, {
      message: new RegExp(`${name} .* ${amd.runtimeVersion}.* ${needed}`),
    });
  }
});

Deno.test("loadAmd() leaves a used function as a plain property", { ignore }, () => {
  const call = amd.api.hipGetErrorName;
  assert.equal(Object.getOwnPropertyDescriptor(amd.api, "hipGetErrorName")?.value, call);
  assert.equal(readCString(call(1)), "hipErrorInvalidValue");
});

Deno.test("loadAmd() passes and returns structs by value", { ignore }, () => {
  const format = unpack(hipChannelFormatDesc, amd.api.hipCreateChannelDesc(8, 16, 32, 0, 2));
  assert.deepEqual(format, { x: 8, y: 16, z: 32, w: 0, f: 2 });

  const out = new Uint8Array(hipPitchedPtr.size);
  assert.equal(amd.api.hipMalloc3D(out, pack(hipExtent, { width: 10n, height: 3n, depth: 2n })), 0);
  const { ptr, xsize, ysize } = unpack(hipPitchedPtr, out);
  assert.deepEqual([xsize, ysize], [10n, 3n]);
  assert.equal(amd.api.hipFree(ptr), 0);
});

Deno.test("loadAmd() gives one backend for each file, however it is named", { ignore }, () => {
  assert.equal(loadAmd(), amd);
  assert.equal(loadAmd(amd.library), amd);
  assert.equal(loadAmd(amd.library.replace(/\/[^/]+$/, "")), amd);
});

Deno.test("offThread launches a graph and waits for it", { ignore }, async () => {
  const { api, offThread } = amd;
  const make = (call: (out: BigUint64Array) => number) => {
    const out = new BigUint64Array(1);
    assert.equal(call(out), 0);
    return out[0];
  };
  const memory = make((out) => api.hipMalloc(out, 4n));
  const stream = make((out) => api.hipStreamCreate(out));
  assert.equal(api.hipStreamBeginCapture(stream, 0), 0);
  assert.equal(api.hipMemsetAsync(memory, 7, 4n, stream), 0);
  const graph = make((out) => api.hipStreamEndCapture(stream, out));
  const exec = make((out) => api.hipGraphInstantiate(out, graph, null, null, 0n));
  assert.equal(await offThread.hipGraphLaunch(exec, stream), 0);
  assert.equal(await offThread.hipStreamSynchronize(stream), 0);
  const bytes = new Uint8Array(4);
  assert.equal(api.hipMemcpyDtoH(addressOf(bytes), memory, 4n), 0);
  assert.deepEqual([...bytes], [7, 7, 7, 7]);
  const freed = [api.hipGraphExecDestroy(exec), api.hipGraphDestroy(graph), api.hipFree(memory)];
  assert.deepEqual([...freed, api.hipStreamDestroy(stream)], [0, 0, 0, 0]);
});

Deno.test("compileOptions() puts the device's target first", { ignore }, () => {
  assert.match(amd.arch(0), /^gfx[0-9a-f]+$/);
  const [target, ...rest] = amd.compileOptions(0, ["-O1", "-DTEXT=--offload-arch=gfx999"]);
  assert.match(target, new RegExp(`^--offload-arch=${amd.arch(0)}(:\\w+[+-])*$`));
  assert.deepEqual(rest, ["-O1", "-DTEXT=--offload-arch=gfx999"]);
  assert.throws(() => amd.compileOptions(99, []), { name: "RangeError", message: /device 99/ });
});

Deno.test("compileOptions() takes a known target in any spelling", { ignore }, () => {
  for (const option of ["--offload-arch=gfx908", "--gpu-architecture gfx908", "-mcpu=gfx908"]) {
    const options = amd.compileOptions(0, ["-O1", ...option.split(" ")]);
    assert.deepEqual(options, ["--offload-arch=gfx908", "-O1"]);
  }
});

Deno.test("compileOptions() refuses what would crash hiprtc", { ignore }, () => {
  const spellings = [
    "--offload-arch=",
    "--offload-arch ",
    "--gpu-architecture=",
    "--cuda-gpu-arch=",
    "-mcpu=",
  ];
  const targets = ["gfx999", "", "native", "gfx942:foo+", "gfx1100:xnack+", "gfx90a,gfx942"];
  for (const spelling of spellings) {
    for (const target of targets) {
      assert.throws(
        () => amd.compileOptions(0, `${spelling}${target}`.split(" ")),
        (error) => error instanceof RangeError && error.message.includes(`"${target}"`),
      );
    }
  }
  const two = ["--offload-arch=gfx908", "--offload-arch=gfx90a"];
  assert.throws(() => amd.compileOptions(0, two), { name: "RangeError", message: /one target/ });
});

Deno.test("compileOptions() refuses a generic target before HIP 6.4", {
  ignore: ignore || !/^6\.[0-3]\./.test(amd.runtimeVersion),
}, () => {
  const options = ["--offload-arch=gfx11-generic"];
  assert.throws(() => amd.compileOptions(0, options), { name: "RangeError", message: /generic/ });
});

Deno.test("compiler() is the same before and after a compile", { ignore }, () => {
  const before = amd.compiler();
  assert.match(before, /libamd_comgr\S* \d+ \d+/);
  compile(amd, KERNEL);
  assert.equal(amd.compiler(), before);
});

Deno.test("rocmLibraries() lists files that the process has mapped", { ignore }, () => {
  const libraries = rocmLibraries();
  assert.deepEqual(libraries.map(({ name }) => name), ["HIP", "hiprtc", "comgr", "HSA"]);
  const mapped = Deno.readTextFileSync("/proc/self/maps");
  for (const { path } of libraries) assert.ok(mapped.includes(Deno.realPathSync(path)), path);
  for (const { version } of libraries.slice(0, 3)) assert.match(version!, /^\d+\.\d+/);
});
