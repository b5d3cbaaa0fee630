/** What is installed, for a bug report. It can be listed even where no device works. */

import { rocmLibraries } from "../../../ffi/amd/mod.ts";
import { UnavailableError } from "../../../ffi/backend.ts";
import { readVariable } from "../../../ffi/permission.ts";
import type { Environment } from "../report/schema.ts";

/** Adds the ROCm libraries that a runtime loads, or the reason why there are none. */
export function addLibraries(environment: Environment, library?: string): void {
  if (environment.backend === "nvidia") return;
  try {
    environment.libraries = rocmLibraries(library ?? readVariable("DENO_HIP_LIBRARY"));
  } catch (error) {
    if (!(error instanceof UnavailableError)) throw error;
    environment.libraryError = error.message;
  }
}
