import assert from "node:assert/strict";
import { Buffer } from "node:buffer";
import { deflateSync, zstdCompressSync } from "node:zlib";
import { codeFor } from "../../../ffi/amd/image.ts";
import { decode } from "../../../ffi/amd/msgpack.ts";
import { runsOn, targetOf } from "../../../ffi/amd/target.ts";
import { HipVersion } from "../../../ffi/amd/versions.ts";
import { addressOf } from "../../../ffi/pointer.ts";
import { compile, realAmd } from "../support.ts";

const amd = realAmd()!;
const ignore = amd === undefined;

const SOURCE = `
  struct Triple { int a, b, c; };
  extern "C" __global__ void mixed(int* to, char c, short s, double d, Triple t) {
    to[blockIdx.x * blockDim.x] = c + s + d + t.c;
  }
  extern "C" __global__ void bare() {}`;
const other = amd?.arch(0) === "gfx90a" ? "gfx908" : "gfx90a";
const image = amd && compile(amd, SOURCE);
const foreign = amd && compile(amd, SOURCE, [`--offload-arch=${other}`]);

const TRIPLES = ["amdgcn", "amdgpu", "amdgpu9.0a"]
  .flatMap((arch) => [`${arch}-amd-amdhsa-`, `${arch}-amd-amdhsa-unknown`]);

const u64 = (...values: number[]) => new Uint8Array(BigUint64Array.from(values, BigInt).buffer);

/** Lays code objects out as `hipcc --genco` does. */
function bundle(codes: Record<string, Uint8Array>, triple = "amdgcn-amd-amdhsa-"): Uint8Array {
  const entries = [
    ["host-x86_64-unknown-linux--", new Uint8Array()] as const,
    ...Object.entries(codes).map(([target, code]) => [`hipv4-${triple}-${target}`, code] as const),
  ];
  const index: Uint8Array[] = [Buffer.from("__CLANG_OFFLOAD_BUNDLE__"), u64(entries.length)];
  const body: Uint8Array[] = [];
  let offset = 4096;
  for (const [id, code] of entries) {
    index.push(u64(offset, code.length, id.length), Buffer.from(id));
    body.push(Buffer.concat([code], Math.ceil(code.length / 4096) * 4096));
    offset += body.at(-1)!.length;
  }
  const end = offset - body.at(-1)!.length + entries.at(-1)![1].length;
  return Buffer.concat([Buffer.concat(index, 4096), ...body], end);
}

function compressed(plain: Uint8Array, method: 0 | 1): Uint8Array {
  const packed = method ? zstdCompressSync(plain) : deflateSync(plain);
  const sizes = new Uint8Array(Uint32Array.of(24 + packed.length, plain.length).buffer);
  return Buffer.concat([
    Buffer.from("CCOB"),
    Uint8Array.of(2, 0, method, 0),
    sizes,
    u64(0),
    packed,
  ]);
}

Deno.test("parameterSizes() lists the declared parameters only", { ignore }, () => {
  assert.deepEqual(amd.parameterSizes(image, "mixed", 0n, 0), [8, 1, 2, 8, 12]);
  assert.deepEqual(amd.parameterSizes(image, "bare", 0n, 0), []);
  assert.throws(() => amd.parameterSizes(image, "absent", 0n, 0), /no kernel named absent/);
});

Deno.test("checkImage() names both targets of a mismatch", { ignore }, () => {
  const expected = { name: "TypeError", message: new RegExp(`for ${other}.* is ${amd.arch(0)}`) };
  assert.throws(() => amd.checkImage(foreign, 0), expected);
  assert.throws(() => amd.checkImage(bundle({ [other]: foreign }), 0), expected);
  assert.throws(() => amd.checkImage(bundle({ [amd.arch(0)]: foreign }), 0), expected);
});

Deno.test("checkImage() accepts a bundle that HIP loads", { ignore }, () => {
  const both = bundle({ [other]: foreign, [amd.arch(0)]: image });
  amd.checkImage(both, 0);
  const module = new BigUint64Array(1);
  assert.equal(amd.api.hipModuleLoadData(module, addressOf(both)), 0);
  assert.equal(amd.api.hipModuleUnload(module[0]), 0);
  assert.deepEqual(amd.parameterSizes(both, "mixed", 0n, 0), [8, 1, 2, 8, 12]);
});

Deno.test("a compressed bundle is read only for a runtime that loads one", { ignore }, () => {
  const read = (bytes: Uint8Array, version: number) =>
    codeFor(bytes, other, new HipVersion(version));
  for (const method of [0, 1] as const) {
    const packed = compressed(bundle({ [other]: foreign }), method);
    assert.equal(read(packed, 60342134).target, other);
    assert.throws(() => read(packed, 60140091), /6.1.40091 cannot load a compressed/);
    assert.throws(() => read(packed.subarray(0, -1), 60342134), /truncated/);
    assert.throws(() => read(packed.fill(0xff, 24), 60342134), /does not decompress/);
  }
});

Deno.test("checkImage() refuses a truncated image or another kind of file", { ignore }, () => {
  const refusal = { name: "TypeError", message: /Not a usable AMD GPU code object/ };
  for (const whole of [image, bundle({ [amd.arch(0)]: image })]) {
    for (let length = whole.length - 1; length >= 0; length -= length < 200 ? 1 : 37) {
      assert.throws(() => amd.checkImage(whole.subarray(0, length), 0), refusal);
    }
  }
  assert.throws(() => amd.checkImage(Buffer.from(SOURCE), 0), refusal);
  assert.throws(() => amd.checkImage(Deno.readFileSync("/bin/sh"), 0), /not AMDGPU/);
  assert.throws(() => amd.checkImage(bundle({}), 0), /no AMD GPU code/);
});

Deno.test("checkImage() refuses damaged names that would crash HIP", { ignore }, () => {
  for (const name of ["amdhsa.kernels", "mixed.kd", "\0.strtab"]) {
    const offset = Buffer.from(image).indexOf(name) + 1;
    assert.throws(() => amd.checkImage(image.with(offset, 0x58), 0), /disagree|has no .strtab/);
  }
});

Deno.test("checkImage() accepts code with no kernel", { ignore }, () => {
  assert.doesNotThrow(() => amd.checkImage(compile(amd, "__device__ int counter;"), 0));
});

Deno.test("checkImage() answers any damaged byte with a TypeError or nothing", { ignore }, () => {
  let refused = 0;
  for (let offset = 0; offset < image.length; offset += offset < 64 ? 1 : 7) {
    try {
      amd.checkImage(image.with(offset, ~image[offset]), 0);
    } catch (error) {
      assert.match(`${error}`, /^TypeError: (Not a usable|The code object is for)/);
      refused++;
    }
  }
  assert.ok(refused > 50);
});

Deno.test("targetOf() reads every LLVM's spelling of a triple", () => {
  for (const triple of TRIPLES) {
    for (const target of ["gfx942", "gfx90a:sramecc+:xnack-", "gfx9-4-generic"]) {
      assert.equal(targetOf(`${triple}-${target}`), target);
      assert.equal(targetOf(`hipv4-${triple}-${target}`), target);
    }
  }
  assert.equal(targetOf("amdgpu12.50-amd-amdhsa"), "gfx1250");
  const others = [
    "host-x86_64-unknown-linux--",
    "amdgcn-amd-amdpal--gfx942",
    "amdgcn-amd-amdhsa--",
  ];
  assert.deepEqual(others.map(targetOf), [undefined, undefined, undefined]);
});

Deno.test("checkImage() accepts a newer LLVM's triples", { ignore }, () => {
  // The feature flags leave room to write a longer triple in a string of the same length.
  const flagged = compile(amd, SOURCE, ["--offload-arch=gfx90a:sramecc+:xnack-"]);
  const old = "amdgcn-amd-amdhsa--gfx90a:sramecc+:xnack-";
  const names = [
    "amdgcn-amd-amdhsa-unknown-gfx90a:sramecc+",
    "amdgpu9.0a-amd-amdhsa-unknown-gfx90a",
  ];
  for (const name of names) {
    const newer = Buffer.from(flagged);
    newer.write(`${"-".repeat(old.length - name.length)}${name}`, newer.indexOf(old));
    for (const it of [newer, ...TRIPLES.map((triple) => bundle({ gfx90a: newer }, triple))]) {
      const { target } = codeFor(it, "gfx90a:sramecc+:xnack-", new HipVersion(70253211));
      assert.equal(target, name.slice(name.indexOf("gfx")));
    }
  }
});

Deno.test("runsOn() compares processors and the features that the code requires", () => {
  const device = "gfx942:sramecc+:xnack-";
  const codes = [
    "gfx942",
    "gfx942:xnack-",
    device,
    "gfx9-4-generic",
    "gfx942:xnack+",
    "gfx90a",
    "gfx9-generic",
  ];
  assert.deepEqual(codes.filter((code) => runsOn(code, device, true)), codes.slice(0, 4));
  assert.deepEqual(codes.filter((code) => runsOn(code, device, false)), codes.slice(0, 3));
});

Deno.test("decode() reads each width of MessagePack, and refuses garbage", () => {
  const hex = (text: string) => decode(Uint8Array.fromHex(text.replaceAll(" ", "")));
  assert.deepEqual(
    hex("dc0009 7f ff c0 c3 cd0100 d1fffe ca3fc00000 d9026869 de0001 a161 90"),
    [127, -1, null, true, 256, -2, 1.5, "hi", new Map([["a", []]])],
  );
  for (const garbage of ["", "c1", "a561", "ddffffffff", "91".repeat(100_000)]) {
    assert.throws(() => hex(garbage), { name: "TypeError", message: /the metadata/ });
  }
});
