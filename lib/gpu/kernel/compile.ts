/** Compiling HIP source with hiprtc. */

import {
  isSteeredByEnvironment,
  readsNoFile,
  searchVariables,
} from "../../../ffi/compiler_options.ts";
import { hiprtcResult } from "../../../ffi/hip/mod.ts";
import { addressOf, cString, readCString } from "../../../ffi/pointer.ts";
import { CompileError } from "../errors.ts";
import { aside, tell } from "../observer.ts";
import { OUT64 } from "../out.ts";
import type { Scope } from "../scope.ts";
import { notA } from "../validate.ts";
import { type Compiled, readCache, writeCache } from "./cache.ts";
import { supplyHeaders } from "./headers.ts";
import { apparentKernels, describing } from "./signature.ts";

/** How to compile. */
export interface CompileOptions {
  /** Options for the compiler, such as `-DWIDTH=4`. The device's target is added. */
  options?: readonly string[];
  /** Kernels to compile in this one go: templates such as `scale<float>`, and what macros make. */
  kernels?: readonly string[];
  /** False compiles afresh, and leaves the disk cache alone. */
  cache?: boolean;
}

/** Ways for source to depend on what the cache's key cannot see: a file, or the time. */
const LOOKS_OUTSIDE =
  /(#|%:|\?\?=)(\s|\/\*([^*]|\*(?!\/))*\*\/)*(include|import|embed)|__has_(include|embed)|\.inc(bin|lude)|__(DATE|TIME|TIMESTAMP)__/;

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
  const { preamble, body } = supplyHeaders(text);
  const source = preamble + body;
  const { backend, index } = device;
  const compiler = [backend.name, backend.compiler(), searchVariables(), backend.arch(index)];
  const flags = backend.compileOptions(index, options);
  const cached = cache && !isSteeredByEnvironment() && readsNoFile(options) &&
    !LOOKS_OUTSIDE.test([body, ...options, ...kernels].join("\n").replace(/\\\s*\n/g, ""));
  const key = JSON.stringify([compiler, flags, kernels, source + describing(["k"])]);
  const found = cached ? readCache(key) : undefined;
  if (found) {
    tell(backend, { kind: "source", source, options, kernels: Object.keys(found.symbols) });
    return found;
  }

  const lastWords = backend.fatalOptions?.(flags);
  if (lastWords !== undefined) {
    const log = `The options ${flags.join(" ")} would make the compiler end the process:\n`;
    throw new CompileError(hiprtcResult.HIPRTC_ERROR_INVALID_OPTION, log + lastWords);
  }
  const apparent = apparentKernels(body);
  let described = [...new Set([...kernels, ...apparent.keys()])];
  while (true) {
    const named = [...new Set([...kernels, ...described.filter((name) => !apparent.get(name))])];
    tell(backend, { kind: "source", source, options, kernels: named });
    try {
      const compiled = aside(() =>
        runCompiler(scope, source + describing(described), flags, named)
      );
      if (cached) writeCache(key, compiled);
      return compiled;
    } catch (error) {
      if (!(error instanceof CompileError) || described.length === 0) throw error;
      // A wrong guess must not fail the build, and the log that is thrown is of the source alone.
      const quoted = new Set(error.log.match(/(?<=['‘"])\w+(?=['’"])/g));
      const fewer = [described.filter((name) => !quoted.has(name)), kernels, []];
      described = [...fewer.find(({ length }) => length < described.length)!];
    }
  }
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
