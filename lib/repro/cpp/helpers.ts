/** The C++ that exported statements call. A file gets only the helpers and headers that it names. */

import { ADDRESS_WORD_SOURCE } from "../../gpu/memory/pattern.ts";
import { namesIn, pack } from "./text.ts";

const HERE = "int line = __builtin_LINE()";

/** Each header, with the names that call for it. */
const HEADERS = {
  "array": ["array"],
  "atomic": ["atomic"],
  "cmath": ["fabs"],
  "csignal": ["raise"],
  "cstring": ["memcpy", "memset"],
  "functional": ["function"],
  "hip/hiprtc.h": ["hiprtcProgram"],
  "string": ["string"],
  "sys/prctl.h": ["prctl"],
  "sys/wait.h": ["waitpid"],
  "thread": ["thread"],
  "unistd.h": ["fork", "execl"],
  "vector": ["vector"],
};

const COMPILE = `
static Code compile(const char* source, std::vector<const char*> options = {}) {
  hiprtcProgram it; size_t size; Code code;  // Given no target, hiprtc compiles for the current device.
  if (hiprtcCreateProgram(&it, source, "kernel.hip", 0, 0, 0) || hiprtcCompileProgram(it, options.size(), options.data())
      || hiprtcGetCodeSize(it, &size)) fputs("hiprtc cannot compile the kernels\\n", stderr), _Exit(2);
  return code.resize(size), hiprtcGetCode(it, code.data()), hiprtcDestroyProgram(&it), code;
}`;

const COMPILE_NAMES = `
// Compiles for the current device, and finds the symbols of some C++ names.
static Code compile_names(const char* source, std::vector<const char*> options,
                          std::vector<const char*> names, int exit_code = 2) {
  auto check = [&](hiprtcResult result) {
    if (result != HIPRTC_SUCCESS) fprintf(stderr, "%s\\n", hiprtcGetErrorString(result)), _Exit(exit_code);
  };
  hiprtcProgram program;
  check(hiprtcCreateProgram(&program, source, "kernel.hip", 0, nullptr, nullptr));
  for (const char* name : names) check(hiprtcAddNameExpression(program, name));
  hiprtcResult result = hiprtcCompileProgram(program, options.size(), options.data());
  size_t size = 0;
  if (result != HIPRTC_SUCCESS && hiprtcGetProgramLogSize(program, &size) == HIPRTC_SUCCESS) {
    std::string log(size, 0);
    if (hiprtcGetProgramLog(program, &log[0]) == HIPRTC_SUCCESS) fputs(log.c_str(), stderr);
  }
  check(result);
  check(hiprtcGetCodeSize(program, &size));
  Code code;
  code.resize(size);
  check(hiprtcGetCode(program, code.data()));
  for (const char* name : names) {
    const char* symbol;
    check(hiprtcGetLoweredName(program, name, &symbol));
    code.symbols.push_back(symbol);
  }
  check(hiprtcDestroyProgram(&program));
  return code;
}`;

const THREADS = `
static std::vector<std::function<void()>> bodies;
static std::vector<std::atomic<long>> reached;
static thread_local size_t self;
static void add_thread(std::function<void()> body) { bodies.push_back(body); }
static void barrier() {  // Waits for every thread that has not ended.
  long mine = ++reached[self];
  for (auto& other : reached) while (other < mine) std::this_thread::yield();
}
static void run_threads() {  // They start together.
  std::vector<std::thread> threads;
  reached = std::vector<std::atomic<long>>(bodies.size());
  for (size_t n = 0; n < bodies.size(); n++)
    threads.emplace_back([n] { self = n, barrier(), bodies[n](), reached[n] = 1L << 62; });
  for (auto& one : threads) one.join();
  bodies.clear();
}`;

const WRITERS = `
// Sorts wrong bytes by the XCD that the kernel recorded as the writer of each 1 << shift bytes.
static void expect_writers(const Bytes& got, const Bytes& want, size_t offset, size_t size,
                           const unsigned char* records, unsigned tag, unsigned shift) {
  size_t written[17] = {}, wrong[17] = {};
  Bytes words = download(records, 4 * (((size - 1) >> shift) + 1));
  for (size_t i = 0; i < size; i++) {
    unsigned record;
    memcpy(&record, &words[4 * (i >> shift)], 4);
    unsigned xcd = record >> 4 & 15;
    if (record != (tag << 8 | xcd << 4 | (15 - xcd))) xcd = 16;
    written[xcd]++, wrong[xcd] += got[offset + i] != want[(offset + i) % want.size()];
  }
  for (int xcd = 0; xcd < 16; xcd++)
    if (written[xcd]) fprintf(stderr, "XCD %d: %zu of %zu bytes are wrong\\n", xcd, wrong[xcd], written[xcd]);
  if (written[16]) fprintf(stderr, "%zu bytes have a damaged record, or none\\n", written[16]), failures++;
}`;

const WITHIN = `
static double float_at(const unsigned char* bytes, int size) {
  if (double value; size == 8) return memcpy(&value, bytes, 8), value;
  if (float value; size == 4) return memcpy(&value, bytes, 4), value;
  int exponent = bytes[1] >> 2 & 31, fraction = (bytes[1] & 3) << 8 | bytes[0];
  double value = exponent ? ldexp(1024 + fraction, exponent - 25) : ldexp(fraction, -24);
  return (bytes[1] >> 7 ? -1 : 1) * (exponent < 31 ? value : fraction ? NAN : INFINITY);
}
// \`want\`, with each float of the box that is close enough, and is not still poison, taken from \`got\`.
static Bytes within(Bytes want, const Bytes& got, Box box, int size, double absolute, double relative,
                    const Bytes& poisoned) {
  for (size_t row = 0; row < box.height * box.depth; row++)
    for (size_t x = 0, at = row_start(box, row); x < box.width; x += size, at += size) {
      double is = float_at(&got[at], size), should = float_at(&want[at], size);
      bool close = std::isfinite(should) ? fabs(is - should) <= absolute + relative * fabs(should)
                                         : is == should || (std::isnan(is) && std::isnan(should));
      bool written = poisoned.empty();
      for (int i = 0; i < size && !written; i++) written = got[at + i] != poisoned[(at + i) % poisoned.size()];
      if (close && written) memcpy(&want[at], &got[at], size);
    }
  return want;
}`;

/** By the name that each defines. Each comes after those that it uses. */
function helpers(used: ReadonlySet<string>, failed: number): Record<string, string> {
  return {
    Bytes: "using Bytes = std::vector<unsigned char>;",
    Code: used.has("compile_names")
      ? "struct Code : std::vector<char> { std::vector<std::string> symbols; };"
      : "using Code = std::vector<char>;",
    failures: `static ${used.has("run_threads") ? "std::atomic<int>" : "int"} failures{0};`,
    ok: `
static void ok(hipError_t status, ${HERE}) {
  if (status) fprintf(stderr, "line %d: %s\\n", line, hipGetErrorName(status)), _Exit(${failed});
}`,
    poll: `
template <class Query> static void poll(Query query, ${HERE}) {
  hipError_t status;
  while ((status = query()) == hipErrorNotReady) {}
  ok(status, line);
}`,
    expect_status: `
static void expect_status(hipError_t got, hipError_t want, ${HERE}) {
  if (got == want) return;
  fprintf(stderr, "line %d: %s, not %s\\n", line, hipGetErrorName(got), hipGetErrorName(want));
  failures++;
}`,
    expect_equal: `
static void expect_equal(long long got, long long want, const char* what, ${HERE}) {
  if (got != want) fprintf(stderr, "line %d: %s is %lld, not %lld\\n", line, what, got, want), failures++;
}`,
    download: `
static Bytes download(const void* memory, size_t size, ${HERE}) {
  Bytes bytes(size, 0xcd);  // Marked, so that a copy which writes nothing cannot pass.
  return ok(hipMemcpy(bytes.data(), memory, size, hipMemcpyDefault), line), bytes;
}`,
    expect: `
static void expect(const Bytes& got, const Bytes& pattern, ${HERE}) {
  size_t wrong = 0;
  for (size_t i = 0, n = pattern.size(); i < got.size(); i++)
    if (got[i] != pattern[i % n] && wrong++ < 8) fprintf(stderr, "byte %zu is 0x%02x, not 0x%02x\\n", i, got[i], pattern[i % n]);
  if (wrong) fprintf(stderr, "line %d: %zu of %zu bytes are wrong\\n", line, wrong, got.size()), failures++;
}`,
    repeat: `
static void repeat(unsigned char* to, size_t size, const Bytes& pattern) {
  for (size_t i = 0, k = 0; i < size; i++, k = k + 1 < pattern.size() ? k + 1 : 0) to[i] = pattern[k];
}`,
    repeated: `
static Bytes repeated(size_t size, const Bytes& pattern) { Bytes all(size); return repeat(all.data(), size, pattern), all; }`,
    Box: `
struct Box { size_t offset, width, height = 1, pitch = 0, depth = 1, slice = 0; };
static size_t row_start(Box box, size_t row) { return box.offset + row % box.height * box.pitch + row / box.height * box.slice; }`,
    with: `
static Bytes with(Bytes bytes, Box box, const Bytes& pattern) {  // The box holds the pattern, repeated.
  for (size_t row = 0, next = 0; row < box.height * box.depth; row++)
    for (size_t x = 0, at = row_start(box, row); x < box.width; x++) bytes[at + x] = pattern[next++ % pattern.size()];
  return bytes;
}`,
    within: WITHIN,
    poison: `
static void poison(void* memory, size_t size, const Bytes& pattern, ${HERE}) {
  ok(hipMemcpy(memory, repeated(size, pattern).data(), size, hipMemcpyDefault), line);
  expect(download(memory, size, line), pattern, line);
}`,
    expect_writers: WRITERS,
    address_pattern: `${ADDRESS_WORD_SOURCE.replace("__device__ __forceinline__", "static")}
// Each word is a hash of its place in the allocation, in which the box counts from \`origin\`.
static Bytes address_pattern(unsigned seed, size_t origin, Box box) {
  Bytes bytes;
  for (size_t row = 0; row < box.height * box.depth; row++)
    for (size_t x = 0, at = origin + row_start(box, row); x < box.width; x++, at++)
      bytes.push_back(address_word(at >> 2, at >> 34, seed) >> 8 * (at % 4));
  return bytes;
}`,
    renew: `
static void renew(unsigned char*& host, size_t size) { free(host), host = (unsigned char*)calloc(size, 1); }`,
    put_address: "static void put_address(void* to, void* address) { memcpy(to, &address, 8); }",
    arguments: `
template <class... T> static void** arguments(T... x) { return new void*[sizeof...(T) + 1]{new T(x)...}; }`,
    compile: COMPILE,
    compile_names: COMPILE_NAMES,
    run_threads: THREADS,
    in_fresh_processes: `
// Returns in a new process for each trial, until one of them does not pass.
static void in_fresh_processes(int trials) {
  int status = 0;
  for (pid_t child; trials-- > 0 && (status == 0 || status == 2 << 8); waitpid(child, &status, 0)) {
    if ((child = fork()) < 0) perror("fork"), _Exit(2);
    if (child == 0) return (void)prctl(PR_SET_PDEATHSIG, SIGKILL);
  }
  if (WIFSIGNALED(status)) raise(WTERMSIG(status));
  _Exit(WEXITSTATUS(status));
}`,
  };
}

/** The `#include` lines and the definitions for these names. A failed call exits with `failed`. */
export function helpersFor(
  names: ReadonlySet<string>,
  failed: number,
): { includes: string[]; code: string[] } {
  const used = new Set(names);
  const code = Object.entries(helpers(names, failed)).reverse().flatMap(([name, text]) => {
    if (!used.has(name)) return [];
    for (const other of namesIn(text)) used.add(other);
    return text.trimStart();
  }).reverse();
  const headers = Object.entries(HEADERS)
    .flatMap(([header, words]) => words.some((word) => used.has(word)) ? header : []);
  const all = ["cstdio", "cstdlib", "hip/hip_runtime_api.h", ...headers].sort();
  const isShort = (text: string): boolean => text.length < 50;
  return {
    includes: all.map((header) => `#include <${header}>`),
    code: [...pack(code.filter(isShort)), ...code.filter((text) => !isShort(text))],
  };
}
