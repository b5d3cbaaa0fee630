/** The headers that source may include on any node, although one with only the runtime has none. */

const INCLUDE = /^[ \t]*#[ \t]*include[ \t]*[<"]([\w./]+)[>"]/gm;

const DEFINES_INTEGERS =
  /\btypedef\b[^;{]*\bu?int\d+_t\s*[;,]|\b(using|define)\s+u?int\d+_t\b|#\s*include/;

const WIDTHS = [[8, "char"], [16, "short"], [32, "int"], [64, "long long"]] as const;
const INTEGER_TYPES = WIDTHS
  .map(([bits, type]) =>
    `typedef signed ${type} int${bits}_t; typedef unsigned ${type} uint${bits}_t;`
  )
  .join("\n");
const INTEGER_MACROS = WIDTHS.map(([bits]) => {
  const [signed, unsigned] = bits === 64 ? ["ll", "ull"] : ["", bits === 32 ? "u" : ""];
  const most = 2n ** BigInt(bits - 1) - 1n;
  return `#define INT${bits}_MAX ${most}${signed}
#define INT${bits}_MIN (-INT${bits}_MAX - 1)
#define UINT${bits}_MAX ${2n * most + 1n}${unsigned}
#define INT${bits}_C(n) n${signed && `##${signed}`}
#define UINT${bits}_C(n) n${unsigned && `##${unsigned}`}`;
}).join("\n");

// Before HIP 7 the system's header, where there is one, contradicts hiprtc's own `int64_t`.
const INTEGERS = `#if !defined(__HIPCC_RTC__) || defined(__HIP_SIM__)
#include <cstdint>
#include <cstddef>
#elif HIP_VERSION_MAJOR >= 7 && __has_include(<cstdint>)
#include <cstdint>
#include <cstddef>
#else
${INTEGER_TYPES}
typedef long intptr_t, ptrdiff_t; typedef unsigned long uintptr_t;
namespace std {
${WIDTHS.map(([bits]) => `using ::int${bits}_t; using ::uint${bits}_t;`).join(" ")}
using ::intptr_t; using ::uintptr_t; using ::ptrdiff_t; using ::size_t;
}
${INTEGER_MACROS}
#define SIZE_MAX (~0ul)
#endif
`;

// hiprtc has `__half` built in.
const HALF =
  `#if !defined(__HIPCC_RTC__) || defined(__HIP_SIM__) || defined(__HIP_PLATFORM_NVIDIA__)
#include <hip/hip_fp16.h>
#endif
`;

const SUPPLIED = new Map([
  ["hip/hip_runtime.h", ""],
  ["hip/hip_fp16.h", HALF],
  ...["cstdint", "stdint.h", "cstddef", "stddef.h"].map((name) => [name, INTEGERS] as const),
]);

/** Takes those includes out, and gives what stands in for them. No line changes its number. */
export function supplyHeaders(text: string): { preamble: string; body: string } {
  const needed = new Set<string>();
  const body = text.replace(/^\uFEFF/, "").replace(INCLUDE, (line, name) => {
    if (!SUPPLIED.has(name)) return line;
    needed.add(SUPPLIED.get(name)!);
    return "";
  });
  // HIP 7 dropped `uint32_t` and its like, which every other compiler has with no header.
  if (/\bu?int(32|64)_t\b/.test(body) && !DEFINES_INTEGERS.test(body)) needed.add(INTEGERS);
  const preamble = [...needed].join("");
  return { preamble: preamble && `${preamble}#line 1\n`, body };
}
