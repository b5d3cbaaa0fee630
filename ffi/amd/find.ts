/** Finds and loads libamdhip64. */

import { UnavailableError } from "../backend.ts";
import { exists, fileStatus, glob, nativeVariable, SharedLibrary } from "../libc.ts";
import { setting } from "../permission.ts";
import { RUNTIME_NAMES } from "./versions.ts";

/** A loaded library and the file that its code came from. */
export interface Loaded {
  readonly library: SharedLibrary;
  readonly path: string;
}

/** Stands for the folders that the system's loader searches by itself. */
const LOADER_PATH = "the system's library path";

/** Loads the given file, or the runtime in the given folder, or else the first that is found. */
export function findRuntime(requested?: string): Loaded {
  if (Deno.build.os !== "linux") {
    throw new UnavailableError(
      "no-library",
      `AMD's runtime is supported on Linux only, and this is ${Deno.build.os}.`,
      "Run on Linux.",
    );
  }
  if (requested !== undefined) return loadRequested(requested);

  const tried = new Set<string>();
  for (const place of places()) {
    tried.add(place);
    const found = place === LOADER_PATH ? loadFirst(RUNTIME_NAMES) : loadFromFolders(place);
    if (found) return found;
  }
  throw new UnavailableError(
    "no-library",
    `libamdhip64 was not found in ${[...tried].join(", ")}.`,
    "Install ROCm's HIP runtime, or point ROCM_PATH or --library at it.",
  );
}

/** Where to look, as shell patterns. Lazy, so that a variable is read only if it could matter. */
function* places(): Generator<string> {
  for (const name of ["ROCM_PATH", "HIP_PATH"]) {
    const root = setting(name);
    if (root) yield `${root}/lib`;
  }
  // Asked by name, the loader would prefer a newer soname in a system folder to any of these.
  yield* nativeVariable("LD_LIBRARY_PATH")?.split(":").filter(Boolean) ?? [];
  yield LOADER_PATH;
  yield* ["/opt/rocm/lib", "/opt/rocm/core/lib", "/opt/rocm/core-*/lib", "/opt/rocm-*/lib"];
  for (const name of ["VIRTUAL_ENV", "CONDA_PREFIX"]) {
    const root = setting(name);
    if (!root) continue;
    yield `${root}/lib`;
    for (const wheel of ["_rocm_sdk_core", "_rocm_sdk_devel", "torch"]) {
      yield `${root}/lib/python3*/site-packages/${wheel}/lib`;
    }
  }
}

function loadFromFolders(pattern: string): Loaded | undefined {
  const folders = pattern.includes("*") ? newestFirst(glob(pattern)) : [pattern];
  return loadFirst(folders.flatMap(runtimesIn));
}

/** Orders paths by the version numbers in them, so that 6.10 comes before 6.9. */
function newestFirst(paths: string[]): string[] {
  const key = (path: string) => path.replace(/\d+/g, (digits) => digits.padStart(10, "0"));
  return paths.sort((a, b) => key(a) < key(b) ? 1 : -1);
}

function runtimesIn(folder: string): string[] {
  return RUNTIME_NAMES.map((name) => `${folder}/${name}`).filter(exists);
}

function loadRequested(requested: string): Loaded {
  const status = fileStatus(requested);
  // The loader takes a name with no slash as one to search for, even if such a file is here.
  const file = status && !requested.includes("/") ? `./${requested}` : requested;
  const files = status?.isFolder ? [file, `${file}/lib`].flatMap(runtimesIn) : [file];
  const found = requested === "" ? undefined : loadFirst(files);
  if (found) return found;
  throw new UnavailableError(
    "no-library",
    status?.isFolder
      ? `libamdhip64 was not found in ${requested} or ${requested}/lib.`
      : `The library "${requested}" was not found.`,
    "Give the path of libamdhip64, or of the folder that holds it.",
  );
}

function loadFirst(files: readonly string[]): Loaded | undefined {
  for (const file of files) {
    const library = loadIfPresent(file);
    if (!library) continue;
    const path = library.fileOf("hipRuntimeGetVersion");
    if (path) return { library, path };
    throw new UnavailableError(
      "missing-dependency",
      `${file} is not a HIP runtime: it has no hipRuntimeGetVersion.`,
      "Point --library at a working libamdhip64.",
    );
  }
}

/**
 * Loads a library, or gives `undefined` if there is no such file. One that is there but broken is
 * an error, since going on to another copy would test something other than what is installed.
 */
export function loadIfPresent(file: string): SharedLibrary | undefined {
  const result = SharedLibrary.load(file);
  if (result instanceof SharedLibrary) return result;
  const absent = result.match(/^(.+): cannot open shared object file: No such file/)?.[1];
  if (absent === file) return undefined;
  throw new UnavailableError(
    "missing-dependency",
    absent ? `${file} needs ${absent}, which was not found.` : `${file} did not load (${result}).`,
    absent
      ? `Install the package that has ${absent}, or add its folder to LD_LIBRARY_PATH.`
      : "Reinstall it, or point --library at a copy that was built for this system.",
  );
}
