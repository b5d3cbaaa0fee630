/** What is installed, for a bug report. It can be listed even where no device works. */

import { rocmLibraries } from "../../../ffi/amd/mod.ts";
import { UnavailableError } from "../../../ffi/backend.ts";
import { readVariable } from "../../../ffi/permission.ts";
import { type RunResult, runWorker } from "./child.ts";
import type { Libraries } from "./protocol.ts";

/** The ROCm libraries that this process loads, or the reason why there are none. */
export function loadLibraries(): Libraries {
  try {
    return { libraries: rocmLibraries(readVariable("DENO_HIP_LIBRARY")) };
  } catch (error) {
    if (!(error instanceof UnavailableError)) throw error;
    return { libraryError: error.message };
  }
}

/** Adds them to a report. A worker loads them, since a damaged one can crash its process. */
export async function addLibraries({ launcher, runtime, report }: RunResult): Promise<void> {
  if (report.environment.backend === "nvidia" || launcher.signal.aborted) return;
  let found: Libraries | undefined;
  const job = { runtime: { library: runtime.library }, device: 0, from: 0, inventory: true };
  const { cause } = await runWorker(launcher, job, (message) => {
    if (message.type === "libraries") found = message.found;
  });
  const libraryError = `Loading ROCm's libraries ended with ${cause}. One of them may be damaged.`;
  Object.assign(report.environment, found ?? { libraryError });
}
