/** HIP's table, served by AMD's libamdhip64 and hiprtc. */

import type { Backend } from "../backend.ts";
import { bind } from "../bind.ts";
import { isSteeredByEnvironment } from "../compiler_options.ts";
import { type HipApi, SYMBOLS } from "../hip/mod.ts";
import { namingPermissions } from "../permission.ts";
import { Compiler, preloadComgr } from "./compiler.ts";
import { deviceFacts, explainNoDevice } from "./diagnose.ts";
import type { CodeObject } from "./elf.ts";
import { findRuntime, type Loaded } from "./find.ts";
import { codeFor } from "./image.ts";
import { type RocmLibrary, supportingLibraries } from "./inventory.ts";
import { memoryAt } from "./pointer.ts";
import { hipTable, offThreadCalls } from "./table.ts";
import { processorOf } from "./target.ts";
import { HipVersion } from "./versions.ts";

export { MASK_VARIABLES } from "./diagnose.ts";
export { partitionMode, type RocmLibrary } from "./inventory.ts";

interface Installation {
  readonly backend: Backend;
  readonly compiler: Compiler;
}

/** Keyed both by what was asked for and by the file found, so that each file has one backend. */
const installations = new Map<string | undefined, Installation>();

/**
 * Loads AMD's runtime, which may have no device. `library` is libamdhip64 or a folder that has it,
 * and is obeyed or fails; without it, the usual places are searched.
 *
 * @throws {UnavailableError} If there is no such library, or it does not load.
 */
export function loadAmd(library?: string): Backend {
  return installation(library).backend;
}

/** Loads the runtime as {@linkcode loadAmd} does, then its compiler, and lists the files in use. */
export function rocmLibraries(library?: string): RocmLibrary[] {
  const { backend, compiler } = installation(library);
  return [
    { name: "HIP", path: backend.library, version: backend.runtimeVersion },
    ...supportingLibraries(compiler),
  ];
}

/**
 * Loads the runtime as {@linkcode loadAmd} does, and requires that it has a device.
 *
 * @throws {UnavailableError} With the most likely cause, if it has none.
 */
export function loadAmdWithDevice(library?: string): Backend {
  const { backend, compiler } = installation(library);
  const count = new Int32Array(1);
  if (backend.api.hipGetDeviceCount(count) === 0 && count[0] > 0) return backend;
  throw explainNoDevice({ ...deviceFacts(), lacksComgr: !compiler.hasComgr() });
}

function installation(library: string | undefined): Installation {
  return installations.get(library) ?? namingPermissions(() => {
    const runtime = findRuntime(library);
    const found = installations.get(runtime.path) ?? install(runtime);
    installations.set(runtime.path, found).set(library, found);
    return found;
  });
}

function install(runtime: Loaded): Installation {
  preloadComgr(runtime);
  isSteeredByEnvironment(); // Notes the variables as the runtime is about to see them.
  const encoded = new Int32Array(1);
  const call = "hipRuntimeGetVersion";
  (bind(runtime.path, call, SYMBOLS[call]) as HipApi[typeof call])(encoded);
  const version = new HipVersion(encoded[0]);
  const compiler = new Compiler(runtime, version);
  const api = hipTable(runtime, version, () => compiler.hiprtc());
  const targets: string[] = [];
  const target = (device: number) => targets[device] ??= version.deviceTarget(api, device);

  /** Each kernel of a module asks about the same image. */
  const described = new WeakMap<Uint8Array, CodeObject>();

  const backend: Backend = {
    name: "amd",
    instance: runtime,
    library: runtime.path,
    runtimeVersion: `${version}`,
    api,
    offThread: offThreadCalls(runtime.path),
    knownBugs: version.knownBugs,
    detectsDestroyedHandles: true,
    arch: (device) => processorOf(target(device)),
    memoryAt: (address) => memoryAt(api, version, address),
    memset2DWidth: (widthBytes, elementSize) => version.memset2DWidth(widthBytes, elementSize),
    nodeType: (reported) => version.nodeType(reported),
    compiler: () => compiler.identity(),
    compileOptions: (device, options) => compiler.options(target(device), options),
    fatalOptions: (options) => compiler.fatalOptions(options),
    checkImage: (image, device) => void codeFor(image, target(device), version),
    parameterSizes(image, symbol, _kernel, device) {
      if (!described.has(image)) described.set(image, codeFor(image, target(device), version));
      const sizes = described.get(image)!.kernels.get(symbol);
      if (!sizes) throw new TypeError(`The code object describes no kernel named ${symbol}`);
      return sizes;
    },
  };
  return { backend, compiler };
}
