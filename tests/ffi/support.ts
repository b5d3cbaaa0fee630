/** Shared by the tests of `ffi/`: the real runtime, stand-in libraries and child processes. */

import assert from "node:assert/strict";
import { loadAmd } from "../../ffi/amd/mod.ts";
import { type Backend, UnavailableError } from "../../ffi/backend.ts";
import { compile as compileWith } from "./harness.ts";

/** AMD's runtime, if this machine has it and a device. */
export function realAmd(): Backend | undefined {
  try {
    const backend = loadAmd();
    return backend.api.hipGetDeviceCount(new Int32Array(1)) === 0 ? backend : undefined;
  } catch (error) {
    if (!(error instanceof UnavailableError)) throw error;
  }
}

/** Compiles HIP source for device 0 through the raw table. */
export function compile(backend: Backend, source: string, options: string[] = []): Uint8Array {
  const { status, log, image } = compileWith(
    backend.api,
    source,
    [],
    backend.compileOptions(0, options),
  );
  assert.equal(status, 0, log);
  return image;
}

/** A temporary folder that is removed with its scope. */
export function scratch(): Disposable & { path: string } {
  const path = Deno.realPathSync(Deno.makeTempDirSync());
  return { path, [Symbol.dispose]: () => Deno.removeSync(path, { recursive: true }) };
}

/** Builds a shared library from C source. */
export function buildLibrary(path: string, source: string, ...flags: string[]): string {
  Deno.mkdirSync(path.slice(0, path.lastIndexOf("/")), { recursive: true });
  Deno.writeTextFileSync(`${path}.cpp`, `extern "C" {\n${source}\n}`);
  const args = ["-shared", "-fPIC", "-nostdlib", "-o", path, `${path}.cpp`, ...flags];
  const { success, stderr } = new Deno.Command("g++", { args }).outputSync();
  assert.ok(success, new TextDecoder().decode(stderr));
  return path;
}

/** The source of a runtime that knows only its version and that it has one device. */
export function runtimeSource(version: number): string {
  return `int hipRuntimeGetVersion(int* version) { *version = ${version}; return 0; }
    int hipGetDeviceCount(int* count) { *count = 1; return 0; }`;
}

/** What `selectBackend` gave or threw. */
export interface Selection {
  name: string;
  library?: string;
  runtimeVersion?: string;
  reason?: string;
  message?: string;
}

/** Calls `selectBackend` in a new process, whose environment is only what is given. */
export function selectInChild(
  options: object,
  env: Record<string, string> = {},
  flags: string[] = ["-A"],
): Selection {
  const script = new URL("select_child.ts", import.meta.url).href;
  const kept = ["PATH", "HOME", "DENO_DIR", "XDG_CACHE_HOME", "SOFT_GPU_CLAIM_IMAGES"];
  const inherited = Object.entries(Deno.env.toObject()).filter(([name]) => kept.includes(name));
  const { success, stdout, stderr } = new Deno.Command(Deno.execPath(), {
    args: ["run", "--no-prompt", ...flags, script, JSON.stringify(options)],
    clearEnv: true,
    env: { ...Object.fromEntries(inherited), ...env },
  }).outputSync();
  assert.ok(success, new TextDecoder().decode(stderr));
  return JSON.parse(new TextDecoder().decode(stdout));
}
