/** hiprtc's calls, served by NVRTC, which is loaded by the first of them. */

import { checksum } from "../checksum.ts";
import { UnavailableError } from "../backend.ts";
import { hiprtcResult } from "../hip/mod.ts";
import { fileStatus, folderOf, realPath, SharedLibrary } from "../libc.ts";
import { addressOf, bytesOf, cString } from "../pointer.ts";
import { bindLazily } from "../bind.ts";
import type { Calls } from "./driver.ts";
import { findNvrtc } from "./find_nvrtc.ts";
import { nvrtcOptions } from "./options.ts";
import { HALF, HALF_NAME, PRELUDE, PRELUDE_NAME } from "./prelude.ts";

/** The parameters of each function. All return an `nvrtcResult`, numbered as hiprtc's are. */
export const NVRTC_FUNCTIONS = {
  nvrtcVersion: ["buffer", "buffer"],
  nvrtcGetNumSupportedArchs: ["buffer"],
  nvrtcGetSupportedArchs: ["buffer"],
  nvrtcCreateProgram: ["buffer", "buffer", "buffer", "i32", "buffer", "buffer"],
  nvrtcCompileProgram: ["u64", "i32", "buffer"],
  nvrtcDestroyProgram: ["buffer"],
  nvrtcAddNameExpression: ["u64", "buffer"],
  nvrtcGetLoweredName: ["u64", "buffer", "buffer"],
  nvrtcGetProgramLogSize: ["u64", "buffer"],
  nvrtcGetProgramLog: ["u64", "buffer"],
  nvrtcGetCUBINSize: ["u64", "buffer"],
  nvrtcGetCUBIN: ["u64", "buffer"],
  nvrtcGetPTXSize: ["u64", "buffer"],
  nvrtcGetPTX: ["u64", "buffer"],
} as const;

/** The compiler of one driver. */
export interface Compiler {
  /** hiprtc's functions. */
  readonly calls: Calls<`hiprtc${string}`>;
  /** Text that changes whenever the code that it would produce might. */
  identity(): string;
  /** The options for a device of a compute capability, the user's included. */
  options(capability: number, options: readonly string[]): string[];
}

const { HIPRTC_ERROR_INVALID_INPUT: INVALID_INPUT } = hiprtcResult;

/** Strings that NVRTC is given the addresses of, and so must never be collected. */
const constants = new Map<string, Uint8Array>();

/** A caller's array of strings, with some constant ones added. */
function extended(list: ArrayBufferView | null, count: number, added: string[]): BigUint64Array {
  const result = new BigUint64Array(count + added.length);
  if (list) bytesOf(result).set(bytesOf(list).subarray(0, 8 * count));
  for (const [index, text] of added.entries()) {
    if (!constants.has(text)) constants.set(text, cString(text));
    result[count + index] = addressOf(constants.get(text)!);
  }
  return result;
}

/** Makes the compiler for a driver of a major version. Nothing is looked for until it is used. */
export function createCompiler(driverMajor: number): Compiler {
  let found: string | undefined;
  const path = (): string => found ??= findNvrtc(driverMajor);
  const nvrtc = bindLazily(load, NVRTC_FUNCTIONS);
  let fixedOptions: string[] | undefined;

  function load(): string {
    const library = SharedLibrary.load(path());
    if (typeof library !== "string") return path();
    throw new UnavailableError(
      "no-compiler",
      `${path()} did not load (${library}).`,
      "Reinstall it.",
    );
  }

  function prepare(): string[] {
    const [major, minor] = [new Int32Array(1), new Int32Array(1)];
    nvrtc.nvrtcVersion(major, minor);
    // NVRTC asks the loader for its other half by name, which fails off the loader's path.
    for (const file of [path(), realPath(path()) ?? path()]) {
      SharedLibrary.load(`${folderOf(file)}/libnvrtc-builtins.so.${major[0]}.${minor[0]}`);
    }
    return [
      `--pre-include=${PRELUDE_NAME}`,
      // HIP lets device code call constexpr functions and lambdas that are not marked for it.
      "--device-as-default-execution-space",
      // From 12.9 NVRTC keeps a disk cache of its own, which would only duplicate the caller's.
      ...major[0] * 100 + minor[0] >= 1209 ? ["--no-cache"] : [],
    ];
  }

  function knownTargets(): number[] {
    const count = new Int32Array(1);
    nvrtc.nvrtcGetNumSupportedArchs(count);
    const targets = new Int32Array(count[0]);
    nvrtc.nvrtcGetSupportedArchs(targets);
    return [...targets];
  }

  /** A `compute_` target gives PTX alone. */
  function hasCubin(program: bigint): boolean {
    const size = new BigUint64Array(1);
    return nvrtc.nvrtcGetCUBINSize(program, size) === 0 && size[0] > 0n;
  }

  const calls: Compiler["calls"] = {
    hiprtcCreateProgram(program, source, name, count, headers, names) {
      if (!program || !source || count < 0 || (count > 0 && !(headers && names))) {
        return INVALID_INPUT;
      }
      return nvrtc.nvrtcCreateProgram(
        program,
        source,
        name,
        count + 2,
        extended(headers, count, [PRELUDE, HALF]),
        extended(names, count, [PRELUDE_NAME, HALF_NAME]),
      );
    },
    hiprtcCompileProgram(program, count, options) {
      if (count < 0 || (count > 0 && !options)) return INVALID_INPUT;
      const all = extended(options, count, fixedOptions ??= prepare());
      return nvrtc.nvrtcCompileProgram(program, all.length, all);
    },
    hiprtcDestroyProgram: (program) => program ? nvrtc.nvrtcDestroyProgram(program) : INVALID_INPUT,
    hiprtcAddNameExpression: (program, name) =>
      name ? nvrtc.nvrtcAddNameExpression(program, name) : INVALID_INPUT,
    hiprtcGetLoweredName: (program, name, lowered) =>
      name && lowered ? nvrtc.nvrtcGetLoweredName(program, name, lowered) : INVALID_INPUT,
    hiprtcGetProgramLogSize: (program, size) =>
      size ? nvrtc.nvrtcGetProgramLogSize(program, size) : INVALID_INPUT,
    hiprtcGetProgramLog: (program, log) =>
      log ? nvrtc.nvrtcGetProgramLog(program, log) : INVALID_INPUT,
    hiprtcGetCodeSize(program, size) {
      if (!size) return INVALID_INPUT;
      return (hasCubin(program) ? nvrtc.nvrtcGetCUBINSize : nvrtc.nvrtcGetPTXSize)(program, size);
    },
    hiprtcGetCode(program, code) {
      if (!code) return INVALID_INPUT;
      return (hasCubin(program) ? nvrtc.nvrtcGetCUBIN : nvrtc.nvrtcGetPTX)(program, code);
    },
  };

  return {
    calls,
    identity() {
      const status = fileStatus(path());
      return [
        realPath(path()),
        status?.byteLength,
        status?.modifiedNanoseconds,
        checksum(PRELUDE + HALF),
      ]
        .join(" ");
    },
    options: (capability, options) => nvrtcOptions(capability, options, knownTargets),
  };
}
