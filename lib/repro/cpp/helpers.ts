/** The C++ that exported statements call. A file gets only the helpers that it uses. */

import { ADDRESS_WORD_SOURCE } from "../../gpu/memory/pattern.ts";

/** A helper's name. Those that begin with `<` are headers. */
export type Need =
  | `<${string}>`
  | "ok"
  | "poll"
  | "failures"
  | "bytes"
  | "download"
  | "expect"
  | "poison"
  | "writers"
  | "address"
  | "status"
  | "equal"
  | "arguments"
  | "compile";

interface Helper {
  readonly needs?: readonly Need[];
  readonly code: string;
}

const HERE = "int line = __builtin_LINE()";

/** Each comes after those that it needs. */
const HELPERS: Readonly<Partial<Record<Need, Helper>>> = {
  bytes: { needs: ["<vector>"], code: "using Bytes = std::vector<unsigned char>;" },
  failures: { code: "static int failures = 0;" },
  ok: {
    needs: ["<cstdlib>"],
    code: `
static void ok(hipError_t status, ${HERE}) {
  if (status != hipSuccess) fprintf(stderr, "line %d: %s\\n", line, hipGetErrorName(status)), exit(1);
}`,
  },
  poll: {
    needs: ["ok"],
    code: `
template <class Query> static void poll(Query query, ${HERE}) {
  hipError_t status;
  while ((status = query()) == hipErrorNotReady) {}
  ok(status, line);
}`,
  },
  status: {
    needs: ["failures"],
    code: `
static void expect_status(hipError_t got, hipError_t want, ${HERE}) {
  if (got == want) return;
  fprintf(stderr, "line %d: %s, not %s\\n", line, hipGetErrorName(got), hipGetErrorName(want));
  failures++;
}`,
  },
  equal: {
    needs: ["failures"],
    code: `
static void expect_equal(long long got, long long want, const char* what, ${HERE}) {
  if (got != want) fprintf(stderr, "line %d: %s is %lld, not %lld\\n", line, what, got, want), failures++;
}`,
  },
  download: {
    needs: ["bytes", "ok"],
    code: `
static Bytes download(const void* memory, size_t size, ${HERE}) {
  Bytes bytes(size, 0xcd);  // Marked, so that a copy which writes nothing cannot pass.
  ok(hipMemcpy(bytes.data(), memory, size, hipMemcpyDefault), line);
  return bytes;
}`,
  },
  expect: {
    needs: ["bytes", "failures"],
    code: `
// The box must hold the pattern, repeated. Every other byte must be \`rest\`, if that is given.
struct Box { size_t offset, width, height = 1, pitch = 0, depth = 1, slice = 0; };
static void expect(Bytes got, Box box, const Bytes& pattern, int rest = -1, ${HERE}) {
  size_t wrong = 0, next = 0;
  auto compare = [&](size_t i, int want) {
    if (got[i] != want && wrong++ < 8) fprintf(stderr, "byte %zu is 0x%02x, not 0x%02x\\n", i, got[i], want);
    got[i] = rest;
  };
  for (size_t row = 0; row < box.height * box.depth; row++) {
    size_t start = box.offset + row / box.height * box.slice + row % box.height * box.pitch;
    for (size_t x = 0; x < box.width; x++) compare(start + x, pattern[next++ % pattern.size()]);
  }
  for (size_t i = 0; rest >= 0 && i < got.size(); i++) compare(i, rest);
  if (wrong) fprintf(stderr, "line %d: %zu of %zu bytes are wrong\\n", line, wrong, got.size()), failures++;
}`,
  },
  poison: {
    needs: ["download", "expect"],
    code: `
static void poison(void* memory, size_t size, unsigned char byte, ${HERE}) {
  ok(hipMemcpy(memory, Bytes(size, byte).data(), size, hipMemcpyDefault), line);
  expect(download(memory, size, line), {.offset = 0, .width = size}, {byte}, -1, line);
}`,
  },
  writers: {
    needs: ["download", "failures", "<algorithm>", "<cstring>"],
    code: `
// Sorts wrong bytes by the XCD that the kernel recorded as the writer of each 1 << shift bytes.
static void expect_writers(const unsigned char* got, size_t size, const Bytes& pattern,
                           const unsigned char* records, unsigned tag, unsigned shift) {
  size_t written[17] = {}, wrong[17] = {}, piece = 1 << 20;
  for (size_t start = 0; start < size; start += piece) {
    size_t count = std::min(piece, size - start);
    Bytes words = download(records + 4 * (start >> shift), 4 * (((count - 1) >> shift) + 1));
    for (size_t i = 0; i < count; i++) {
      unsigned record;
      memcpy(&record, &words[4 * (i >> shift)], 4);
      unsigned xcd = record >> 4 & 15;
      if (record != (tag << 8 | xcd << 4 | (15 - xcd))) xcd = 16;
      written[xcd]++, wrong[xcd] += got[start + i] != pattern[(start + i) % pattern.size()];
    }
  }
  for (int xcd = 0; xcd < 16; xcd++)
    if (written[xcd]) fprintf(stderr, "XCD %d: %zu of %zu bytes are wrong\\n", xcd, wrong[xcd], written[xcd]);
  if (written[16]) fprintf(stderr, "%zu bytes have a damaged record, or none\\n", written[16]), failures++;
}`,
  },
  address: {
    needs: ["expect"],
    code: `${ADDRESS_WORD_SOURCE.replace("__device__ __forceinline__", "static")}
// Each word is a hash of its place in the allocation, in which the box counts from \`origin\`.
static Bytes address_pattern(unsigned seed, size_t origin, Box box) {
  Bytes bytes;
  for (size_t row = 0; row < box.height * box.depth; row++) {
    size_t start = origin + box.offset + row / box.height * box.slice + row % box.height * box.pitch;
    for (size_t at = start; at < start + box.width; at++)
      bytes.push_back(address_word(at >> 2, at >> 34, seed) >> 8 * (at % 4));
  }
  return bytes;
}`,
  },
  arguments: {
    needs: ["<cstdint>"],
    code: `
// HIP's kernelParams: a pointer to each argument. They last until the program ends.
template <class... T> static void** arguments(T... values) {
  return new void*[sizeof...(T) + 1]{new T(values)...};
}`,
  },
  compile: {
    needs: ["<hip/hiprtc.h>", "<cstdlib>", "<string>", "<vector>"],
    code: `
// Given no target, hiprtc compiles for the current device. \`symbols\` are those of \`kernels\`.
struct Code { std::string image; std::vector<std::string> symbols; };
static Code compile(const char* source, std::vector<const char*> options = {},
                    std::vector<const char*> kernels = {}) {
  auto check = [](hiprtcResult result) {
    if (result != HIPRTC_SUCCESS) fprintf(stderr, "%s\\n", hiprtcGetErrorString(result)), exit(1);
  };
  hiprtcProgram program;
  check(hiprtcCreateProgram(&program, source, "kernel.hip", 0, nullptr, nullptr));
  for (const char* name : kernels) check(hiprtcAddNameExpression(program, name));
  hiprtcResult result = hiprtcCompileProgram(program, options.size(), options.data());
  size_t size = 0;
  if (result != HIPRTC_SUCCESS && hiprtcGetProgramLogSize(program, &size) == HIPRTC_SUCCESS) {
    std::string log(size, 0);
    if (hiprtcGetProgramLog(program, &log[0]) == HIPRTC_SUCCESS) fputs(log.c_str(), stderr);
  }
  check(result);
  check(hiprtcGetCodeSize(program, &size));
  Code code = {std::string(size, 0), {}};
  check(hiprtcGetCode(program, &code.image[0]));
  for (const char* name : kernels) {
    const char* symbol;
    check(hiprtcGetLoweredName(program, name, &symbol));
    code.symbols.push_back(symbol);
  }
  check(hiprtcDestroyProgram(&program));
  return code;
}`,
  },
};

/** The `#include` lines and the definitions that these needs come to. */
export function helpersFor(needs: Iterable<Need>): { includes: string[]; code: string[] } {
  const all = new Set<Need>(["<hip/hip_runtime_api.h>", "<cstdio>", ...needs]);
  for (const need of all) for (const other of HELPERS[need]?.needs ?? []) all.add(other);
  const headers = [...all].filter((need) => need.startsWith("<")).sort();
  return {
    includes: headers.map((header) => `#include ${header}`),
    code: Object.entries(HELPERS).flatMap(([name, helper]) =>
      all.has(name as Need) ? helper!.code : []
    ),
  };
}
