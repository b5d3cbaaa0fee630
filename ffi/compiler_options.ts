/** What options and variables can do to a compilation, whichever backend's compiler takes them. */

import { nativeVariable } from "./libc.ts";

/** These add options, or replace files that are part of every build. */
const STEERING_VARIABLES = [
  "HIPRTC_COMPILE_OPTIONS_APPEND",
  "HIPRTC_LINK_OPTIONS_APPEND",
  "AMD_COMGR_DRIVER_OPTIONS_APPEND",
  "CCC_OVERRIDE_OPTIONS",
  "HIP_DEVICE_LIB_PATH",
  "COMPILER_PATH",
  "GCC_EXEC_PREFIX",
];
/** These say where the system's own headers and tools are. */
const SEARCH_VARIABLES = ["CPATH", "CPLUS_INCLUDE_PATH", "ROCM_PATH", "HIP_PATH", "LLVM_PATH"];

/** A macro, a level, a warning, the language or the target. */
const PLAIN = /^(-[DU].|-[Og]\w*$|-W[\w=+-]+$|--?(std|offload-arch|gpu-architecture)=)/s;
/** Any other option whose value, if it has one, is clearly no file's name. */
const SWITCH = /^--?[a-z][\w-]*(=(\d+|on|off|true|false|fast))?$/;
/** Switches that look for a file themselves, or have its name joined on. */
const READS_FILE = /^-+(i|l|pre-)|profile|plugin|module|config|pch|list/;

let steered = false;

/**
 * Whether a variable has steered the compiler at any time that this was asked. HIP reads them once,
 * as it starts, so their present values say nothing of what it will do.
 */
export function isSteeredByEnvironment(): boolean {
  return steered ||= STEERING_VARIABLES.some(nativeVariable);
}

/** The values of the variables that say where the compiler looks. */
export function searchVariables(): (string | undefined)[] {
  return SEARCH_VARIABLES.map(nativeVariable);
}

/** Whether these options are sure to bring no file into a build. */
export function readsNoFile(options: readonly string[]): boolean {
  // The simulator's compiler may come with options of its own.
  const more = nativeVariable("CXX")?.trim().split(/\s+/).filter((word) => /^[-@]/.test(word)) ??
    [];
  return [...options, ...more]
    .every((option) => PLAIN.test(option) || SWITCH.test(option) && !READS_FILE.test(option));
}

/** Whether a compiler that disliked these options is sure to say so, and not end the process. */
export function arePlain(options: readonly string[]): boolean {
  return !isSteeredByEnvironment() && options.every((it) => PLAIN.test(it) || /^-I./.test(it));
}
