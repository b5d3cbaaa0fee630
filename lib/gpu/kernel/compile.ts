/** Compiling HIP source with hiprtc. */

import { addressOf, cString, readCString } from "../../../ffi/pointer.ts";
import { CompileError } from "../errors.ts";
import { aside, tell } from "../observer.ts";
import { OUT64 } from "../out.ts";
import type { Scope } from "../scope.ts";
import { notA } from "../validate.ts";
import { type Compiled, readCache, writeCache } from "./cache.ts";

/** How to compile. */
export interface CompileOptions {
  /** Options for the compiler, such as `-DWIDTH=4`. The device's target is added. */
  options?: readonly string[];
  /** Kernels that are not `extern "C"`, such as `scale<float>`, to compile in this one go. */
  kernels?: readonly string[];
  /** False compiles afresh, and leaves the disk cache alone. */
  cache?: boolean;
}

// Every compiler has this header built in, and a node with only the runtime has no such file.
const RUNTIME_HEADER = /^[ \t]*#[ \t]*include[ \t]*[<"]hip\/hip_runtime\.h[>"]/gm;
// The key cannot see into a header, so source that includes one of the user's is never cached.
const INCLUDES_A_FILE = /#\s*include(?!\s*[<"]hip\/)/;

function requireText(name: string, texts: readonly unknown[]): void {
  if (!Array.isArray(texts)) throw notA(name, "an array of strings", texts);
  for (const text of texts) {
    if (typeof text !== "string") throw notA(name, "text", text);
    if (text.includes("\0")) throw new RangeError(`${name} must not contain a NUL character`);
  }
}

/** Gives the code object for a device, from the cache if it is there. */
export function compile(scope: Scope, text: string, settings: CompileOptions): Compiled {
  const { options = [], kernels = [], cache = true } = settings;
  requireText("source", [text]);
  requireText("options", options);
  requireText("kernels", kernels);
  const { device } = scope;
  device.enter();
  const source = text.replace(/^\uFEFF/, "").replace(RUNTIME_HEADER, "");
  const { backend, index } = device;
  const compiler = backend.compiler();
  const flags = backend.compileOptions(index, options);
  const cached = cache && !INCLUDES_A_FILE.test(source) &&
    !options.some((option) => /^--?(pre-)?include(?!-path)|^-imacros/.test(option));
  const key = JSON.stringify([backend.name, compiler, backend.arch(index), flags, kernels, source]);
  tell(backend, { kind: "source", source, options, kernels });
  let compiled = cached ? readCache(key) : undefined;
  if (!compiled) {
    compiled = aside(() => runCompiler(scope, source, flags, kernels));
    if (cached) writeCache(key, compiled);
  }
  return compiled;
}

function runCompiler(
  scope: Scope,
  source: string,
  flags: readonly string[],
  kernels: readonly string[],
): Compiled {
  const api = scope.device.enter();
  const created = api.hiprtcCreateProgram(
    OUT64,
    cString(source),
    cString("kernel.hip"),
    0,
    null,
    null,
  );
  scope.ok("hiprtcCreateProgram", created);
  const program = OUT64[0];
  const fetch = (what: "ProgramLog" | "Code", spare: number): Uint8Array => {
    scope.ok(`hiprtcGet${what}Size`, api[`hiprtcGet${what}Size`](program, OUT64));
    const bytes = new Uint8Array(Number(OUT64[0]) + spare);
    if (OUT64[0] > 0n) scope.ok(`hiprtcGet${what}`, api[`hiprtcGet${what}`](program, bytes));
    return bytes;
  };
  try {
    for (const name of kernels) {
      scope.ok("hiprtcAddNameExpression", api.hiprtcAddNameExpression(program, cString(name)));
    }
    const status = api.hiprtcCompileProgram(program, flags.length, stringArray(flags));
    if (status !== 0) {
      throw new CompileError(scope.handled(status), readCString(fetch("ProgramLog", 1)));
    }
    const symbols = kernels.map((name) => {
      scope.ok("hiprtcGetLoweredName", api.hiprtcGetLoweredName(program, cString(name), OUT64));
      return [name, readCString(OUT64[0])];
    });
    return { image: fetch("Code", 0), symbols: Object.fromEntries(symbols) };
  } finally {
    api.hiprtcDestroyProgram(BigUint64Array.of(program));
  }
}

/** A `char**`, in one block with its strings so that they live as long as it does. */
function stringArray(strings: readonly string[]): Uint8Array {
  const encoded = strings.map(cString);
  let at = 8 * (strings.length + 1);
  const block = new Uint8Array(encoded.reduce((size, { length }) => size + length, at));
  const pointers = new BigUint64Array(block.buffer, 0, strings.length);
  encoded.forEach((string, i) => {
    block.set(string, at);
    pointers[i] = addressOf(block) + BigInt(at);
    at += string.length;
  });
  return block;
}
