import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import {
  DRIVER_ATTRIBUTES,
  DRIVER_CONSTANTS,
  DRIVER_FUNCTIONS,
  DRIVER_STRUCTS,
} from "../../../ffi/nvidia/abi.ts";
import { NVRTC_FUNCTIONS } from "../../../ffi/nvidia/nvrtc.ts";

const INCLUDE = `${Deno.env.get("CUDA_HOME") ?? "/usr/local/cuda"}/include`;
const hasCompiler = Deno.env.get("PATH")?.split(":").some((folder) => existsSync(`${folder}/c++`));

const PREAMBLE = `
#include <cstddef>
#include <type_traits>
template <class T, int Size> constexpr bool whole = sizeof(T) == Size && !std::is_floating_point_v<T>;
struct u8 { template <class T> static constexpr bool fits = whole<T, 1>; };
struct u16 { template <class T> static constexpr bool fits = whole<T, 2>; };
struct u32 { template <class T> static constexpr bool fits = std::is_same_v<T, unsigned>; };
struct i32 { template <class T> static constexpr bool fits = whole<T, 4> && !u32::fits<T>; };
struct u64 { template <class T> static constexpr bool fits = whole<T, 8>; };
struct buffer { template <class T> static constexpr bool fits = std::is_pointer_v<T>; };
template <class... Ffi, class R, class... C> constexpr bool takes(R (*)(C...)) {
  return i32::fits<R> && (Ffi::template fits<C> && ...);
}`;

function signatures(table: Record<string, readonly string[]>): string[] {
  return Object.entries(table).map(([name, types]) => `takes<${types}>(${name})`);
}

/** The compiler's complaints about claims made of a header. */
async function refute(header: string, claims: string[]): Promise<string> {
  const child = new Deno.Command("c++", {
    args: ["-std=c++17", "-fsyntax-only", "-w", `-I${INCLUDE}`, "-include", header, "-xc++", "-"],
    stdin: "piped",
    stderr: "piped",
  }).spawn();
  const asserts = claims.map((claim) => `static_assert(${claim}, "${claim}");`);
  await new Blob([[PREAMBLE, ...asserts].join("\n")]).stream().pipeTo(child.stdin);
  const [complaints] = await Promise.all([new Response(child.stderr).text(), child.status]);
  return complaints;
}

function headerTest(header: string, claims: string[], wrong: string): void {
  Deno.test(`nvidia: the tables agree with ${header}`, {
    ignore: !hasCompiler || !existsSync(`${INCLUDE}/${header}`),
  }, async () => {
    assert.equal(await refute(header, claims), "");
    assert.match(await refute(header, [wrong]), /static.assert/);
  });
}

/** Attributes whose names in the two APIs differ by more than spelling. */
const RENAMED: Record<string, string> = {
  MemoryBusWidth: "GlobalMemoryBusWidth",
  IsMultiGpuBoard: "MultiGpuBoard",
  ReservedSharedMemPerBlock: "ReservedSharedMemoryPerBlock",
};

function attributeName(hipName: string): string {
  const name = hipName.replace("hipDeviceAttribute", "").replace(
    "MultiProcessor",
    "Multiprocessor",
  );
  return `CU_DEVICE_ATTRIBUTE_${
    (RENAMED[name] ?? name).replace(/(?<=[a-z\d])(?=[A-Z])/g, "_").toUpperCase()
  }`;
}

headerTest("cuda.h", [
  ...signatures(DRIVER_FUNCTIONS),
  ...Object.entries(DRIVER_STRUCTS).flatMap(([name, { size, at }]) => [
    `sizeof(${name}) == ${size}`,
    ...Object.entries(at).map(([member, offset]) => `offsetof(${name}, ${member}) == ${offset}`),
  ]),
  ...Object.entries(DRIVER_CONSTANTS).map(([name, value]) => `${name} == ${value}`),
  ...Object.entries(DRIVER_ATTRIBUTES).map(([name, value]) => `${attributeName(name)} == ${value}`),
], "takes<u64, u8, u32>(cuMemsetD8_v2)");

headerTest("nvrtc.h", signatures(NVRTC_FUNCTIONS), "takes<u64, i32>(nvrtcGetCUBIN)");
