/** Finds NVRTC, without loading it where possible. */

import { UnavailableError } from "../backend.ts";
import { exists, glob, nativeVariable, SharedLibrary } from "../libc.ts";

const OLDEST_MAJOR = 12;
const PREFIX_VARIABLES = ["CUDA_HOME", "CUDA_PATH", "CONDA_PREFIX"];
const SYSTEM_FOLDERS = [`/usr/lib/${Deno.build.arch}-linux-gnu`, "/usr/lib64"];

function pathsIn(variable: string): string[] {
  return nativeVariable(variable)?.split(":").filter(Boolean) ?? [];
}

function inToolkit(name: string): string | undefined {
  const prefixes = [...PREFIX_VARIABLES.flatMap(pathsIn), "/usr/local/cuda"];
  return [
    ...pathsIn("LD_LIBRARY_PATH"),
    ...prefixes.flatMap((prefix) => [`${prefix}/lib64`, `${prefix}/lib`]),
    ...SYSTEM_FOLDERS,
  ].map((folder) => `${folder}/${name}`).find(exists);
}

function fromLoader(name: string): string | undefined {
  const library = SharedLibrary.load(name);
  return typeof library === "string" ? undefined : library.fileOf("nvrtcVersion");
}

/** On a machine set up for PyTorch, the only copy is often in a Python environment on the path. */
function inWheel(name: string): string | undefined {
  const prefixes = [...pathsIn("VIRTUAL_ENV"), ...pathsIn("PATH").map((bin) => `${bin}/..`)];
  return prefixes.flatMap((prefix) =>
    glob(`${prefix}/lib/python3*/*-packages/nvidia/*/lib/${name}`)
  )[0];
}

/** The path of the newest NVRTC whose code a driver of this major version can run. */
export function findNvrtc(driverMajor: number): string {
  const names: string[] = [];
  for (let major = driverMajor; major >= OLDEST_MAJOR; major--) names.push(`libnvrtc.so.${major}`);
  for (const search of [inToolkit, fromLoader, inWheel]) {
    for (const name of names) {
      const path = search(name);
      if (path) return path;
    }
  }
  throw new UnavailableError(
    "no-compiler",
    `Kernels cannot be compiled, because ${names.join(" or ")} was not found.`,
    "Install CUDA's NVRTC, and set CUDA_HOME to the folder above it or add its own to LD_LIBRARY_PATH.",
  );
}
