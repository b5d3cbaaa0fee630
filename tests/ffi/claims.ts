/** Has a C++ compiler judge what a table claims about a header. */

import assert from "node:assert/strict";
import { existsSync } from "node:fs";

export const HAS_CXX = Deno.env.get("PATH")?.split(":").some((at) => existsSync(`${at}/c++`));

/** The folder of HIP's headers on this machine, if any, and their major and minor version. */
export const HIP_HEADERS = ["/usr/include", "/opt/rocm/include"]
  .filter((include) => existsSync(`${include}/hip/hip_version.h`))
  .map((include) => {
    const text = Deno.readTextFileSync(`${include}/hip/hip_version.h`);
    return { include, version: text.match(/(?<=define HIP_VERSION_M..OR )\d+/g).join(".") };
  })[0];

/** `takes<Result, Parameters...>(function)` says whether these FFI types can call a function. */
const PREAMBLE = `
#include <cstddef>
#include <type_traits>
template <class T, int Size> constexpr bool whole =
  sizeof(T) == Size && std::is_scalar_v<T> && !std::is_floating_point_v<T>;
#define FFI(name, ...) struct name { template <class T> static constexpr bool fits = __VA_ARGS__; };
FFI(u8, whole<T, 1>) FFI(i8, whole<T, 1>) FFI(u16, whole<T, 2>) FFI(i16, whole<T, 2>)
FFI(u32, std::is_same_v<T, unsigned>) FFI(i32, whole<T, 4> && !u32::fits<T>)
FFI(u64, whole<T, 8>) FFI(i64, whole<T, 8>)
FFI(f32, std::is_same_v<T, float>) FFI(f64, std::is_same_v<T, double>)
FFI(buffer, std::is_pointer_v<T>) FFI(none, std::is_void_v<T>)
template <int Size> FFI(record, std::is_class_v<T> && sizeof(T) == Size)
template <class Result, class... Ffi, class R, class... C> constexpr bool takes(R (*)(C...)) {
  if constexpr (sizeof...(Ffi) != sizeof...(C)) return false;
  else return Result::template fits<R> && (Ffi::template fits<C> && ...);
}`;

/** The claims that are false after `header`, and those that name something that it lacks. */
export async function refute(include: string, header: string, claims: string[]) {
  const child = new Deno.Command("c++", {
    args: ["-std=c++17", "-fsyntax-only", "-w", `-I${include}`, "-xc++", "-"],
    env: { LC_ALL: "C" },
    stdin: "piped",
    stderr: "piped",
  }).spawn();
  const asserts = claims.map((claim) => `static_assert(${claim});`);
  const source = [PREAMBLE, header, '#line 1 "claims"', ...asserts].join("\n");
  const [complaints] = await Promise.all([
    new Response(child.stderr).text(),
    new Blob([source]).stream().pipeTo(child.stdin),
    child.status,
  ]);
  assert.doesNotMatch(complaints, /^(?!claims:)\S+ (fatal )?error/m);
  const refuted = (message: RegExp) => [
    ...new Set(Array.from(complaints.matchAll(message), ([, line]) => claims[Number(line) - 1])),
  ];
  return {
    wrong: refuted(/^claims:(\d+):\d+: error: static.assert/gm),
    unknown: refuted(/^claims:(\d+):\d+: error: (?!static.assert)/gm),
  };
}
