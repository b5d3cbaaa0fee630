/** libcuda's functions, and their statuses in HIP's numbering. */

import type { CoreApi } from "../core.ts";
import { hipError_t } from "../hip/mod.ts";
import { DRIVER_CONSTANTS, DRIVER_FUNCTIONS } from "./abi.ts";
import { bindLazily, type Functions } from "../bind.ts";

/** The driver's soname. It is always on the loader's path, as it must match the kernel module. */
export const DRIVER_SONAME = "libcuda.so.1";

/** The driver API. Reading a member loads the library. */
export const cu: Functions<typeof DRIVER_FUNCTIONS> = bindLazily(
  () => DRIVER_SONAME,
  DRIVER_FUNCTIONS,
);

/** The calls of the core table whose names fit a pattern. */
export type Calls<Pattern extends string> = Pick<CoreApi, Extract<keyof CoreApi, Pattern>>;

/** `hipErrorInvalidValue`. */
export const INVALID_VALUE: number = hipError_t.hipErrorInvalidValue;

const HIP_ERRORS: ReadonlySet<number> = new Set(Object.values(hipError_t));

/** A `CUresult` as a `hipError_t`. The codes that both have share their numbers. */
export function toHip(status: number): number {
  return status === 0 || HIP_ERRORS.has(status) ? status : nearestError(status);
}

function nearestError(status: number): number {
  const c = DRIVER_CONSTANTS;
  if (status >= c.CUDA_ERROR_HARDWARE_STACK_ERROR && status <= c.CUDA_ERROR_INVALID_PC) {
    return hipError_t.hipErrorLaunchFailure;
  }
  if (
    status >= c.CUDA_ERROR_JIT_COMPILER_NOT_FOUND && status <= c.CUDA_ERROR_JIT_COMPILATION_DISABLED
  ) {
    return hipError_t.hipErrorInvalidKernelFile;
  }
  return hipError_t.hipErrorUnknown;
}
