/** What a bug report needs to know about an installation. */

import { UnavailableError } from "../backend.ts";
import { firstLine, realPath, SharedLibrary } from "../libc.ts";
import type { Compiler } from "./compiler.ts";

/** One library of ROCm that is loaded. */
export interface RocmLibrary {
  /** Which one it is. */
  readonly name: "HIP" | "hiprtc" | "comgr" | "HSA";
  /** The file that it was loaded from. */
  readonly path: string;
  /** Its version, unless neither the library nor its file's name gives one. */
  readonly version: string | undefined;
}

/** The libraries behind a runtime, leaving out any that is absent or does not load. */
export function supportingLibraries(compiler: Compiler): RocmLibrary[] {
  const hiprtc = ifAvailable(() => compiler.hiprtc().path);
  const comgr = ifAvailable(() => compiler.comgr());
  const hsa = SharedLibrary.loaded("libhsa-runtime64.so.1")?.fileOf("hsa_init");
  // hiprtc and HSA report only the version of their interface, which has not changed in years.
  const found: RocmLibrary[] = [];
  if (hiprtc) found.push({ name: "hiprtc", path: hiprtc, version: versionInName(hiprtc) });
  if (comgr) found.push({ name: "comgr", path: comgr.path, version: comgr.version() });
  if (hsa) found.push({ name: "HSA", path: hsa, version: versionInName(hsa) });
  return found;
}

function ifAvailable<T>(load: () => T): T | undefined {
  try {
    return load();
  } catch (error) {
    if (!(error instanceof UnavailableError)) throw error;
  }
}

function versionInName(path: string): string | undefined {
  return realPath(path)?.match(/\.so\.(\d+(?:\.\d+)+)[^/]*$/)?.[1];
}

/**
 * How the GPU at a PCI bus id is partitioned, such as `SPX` or `CPX`, if its driver says.
 * `devices` is the folder in which sysfs lists PCI devices.
 */
export function partitionMode(busId: string, devices = "/sys/bus/pci/devices"): string | undefined {
  if (Deno.build.os !== "linux") return undefined;
  // Partitions differ in the last digit of their id, and only the first of them is in sysfs.
  const card = busId.toLowerCase().replace(/\.\w+$/, ".0");
  return firstLine(`${devices}/${card}/current_compute_partition`) || undefined;
}
