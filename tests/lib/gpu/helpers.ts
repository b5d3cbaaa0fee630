/** What the library's tests share. */

import assert from "node:assert/strict";
import { selectBackend } from "../../../mod.ts";

export const LONG = Deno.env.get("DENO_HIP_TEST_LONG") === "1";

/** fast-check's settings: `DENO_HIP_TEST_RUNS` and `DENO_HIP_TEST_SEED`, or else fixed ones. */
export function seeded(defaultRuns) {
  const setting = (name) => Deno.env.get(`DENO_HIP_TEST_${name}`) || undefined;
  return { numRuns: Number(setting("RUNS") ?? defaultRuns), seed: Number(setting("SEED") ?? 1) };
}

/** Whether the compiler takes options from `HIPRTC_COMPILE_OPTIONS_APPEND`. */
export function readsOptionVariables() {
  const { name, runtimeVersion } = selectBackend();
  return name === "amd" && parseInt(runtimeVersion) >= 6;
}

export const ONE = { grid: 1, block: 1 };

const SOURCE = `
__device__ unsigned char counter[700] __attribute__((aligned(16)));
extern "C" __global__ void add(unsigned char* bytes, unsigned count, unsigned char amount) {
  for (unsigned i = threadIdx.x; i < count; i += blockDim.x) bytes[i] += amount;
}
extern "C" __global__ void late(unsigned char* to, unsigned char value, unsigned turns) {
  for (volatile unsigned i = 0; i < turns; i = i + 1) {}
  *to = value;
}
extern "C" __global__ void move(unsigned char* to, const unsigned char* from) { *to = *from; }
extern "C" __global__ void step(volatile unsigned char* done, unsigned self, unsigned after,
                                unsigned turns) {
  unsigned char verdict = 1;
  for (unsigned i = 0; i < 32; i++) if (after >> i & 1 && !done[i]) verdict = 2;
  for (volatile unsigned i = 0; i < turns; i = i + 1) {}
  done[self] = verdict;
}`;

/** A few kernels. `slowly` is a count of turns that keeps `late` busy for some milliseconds. */
export function kernels(gpu) {
  const module = gpu.compile(SOURCE);
  return {
    module,
    add: module.kernel("add"),
    late: module.kernel("late", ["ptr", "u8", "u32"]),
    move: module.kernel("move", ["ptr", "ptr"]),
    step: module.kernel("step", ["ptr", "u32", "u32", "u32"]),
    slowly: 100_000,
  };
}

/** Bytes that differ from their neighbours, and by `seed`. */
export function counting(length, seed = 0) {
  return Uint8Array.from({ length }, (_, i) => (i * 7 + (i >> 8) + seed) % 251);
}

/** A device buffer that holds these bytes. */
export function bufferOf(gpu, ...bytes) {
  const buffer = gpu.malloc(bytes.length);
  buffer.write(Uint8Array.from(bytes));
  return buffer;
}

export function assertBytes(memory, expected, message) {
  assert.deepEqual(memory.read?.() ?? memory, Uint8Array.from(expected), message);
}

/** Asserts that a call is refused as a misuse. */
export function refuses(Kind, message, call) {
  assert.throws(call, (error) => {
    assert.equal(error.name, Kind.name, error.stack);
    assert.match(error.message, message);
    return true;
  });
}

/**
 * Runs a function in a new process, which must end by itself within the limit. It sees only
 * `assert`, what `mod.ts`, `model.ts` and this file export, and its JSON argument.
 */
export async function attempt(body, { argument, env, flags = ["-A"], seconds = 60 } = {}) {
  const source = `
    import assert from "node:assert/strict";
    import * as library from "${import.meta.resolve("../../../mod.ts")}";
    import * as helpers from "${import.meta.url}";
    import * as model from "${import.meta.resolve("./model.ts")}";
    Object.assign(globalThis, library, helpers, model);
    await (${body})(${JSON.stringify(argument)});`;
  const child = new Deno.Command(Deno.execPath(), {
    args: ["run", ...flags, "--no-prompt", "--v8-flags=--expose-gc", "--ext=js", "-"],
    env: { NO_COLOR: "1", ...env },
    stdin: "piped",
    stdout: "piped",
    stderr: "piped",
  }).spawn();
  const timer = setTimeout(() => child.kill("SIGKILL"), seconds * 1000);
  await ReadableStream.from([new TextEncoder().encode(source)]).pipeTo(child.stdin);
  const { code, stdout, stderr } = await child.output();
  clearTimeout(timer);
  const decoder = new TextDecoder();
  return { code, stdout: decoder.decode(stdout), stderr: decoder.decode(stderr) };
}

/** `attempt`, which has to succeed. It gives what was printed. */
export async function isolated(body, options) {
  const { code, stdout, stderr } = await attempt(body, options);
  assert.equal(code, 0, `${code === 137 ? "Timed out" : `Exit ${code}`}: ${stdout}${stderr}`);
  return stdout;
}
