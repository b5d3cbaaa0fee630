/** Finds hiprtc, and keeps it from being asked for a target that would crash it. */

import { UnavailableError } from "../backend.ts";
import { arePlain } from "../compiler_options.ts";
import { exists, fileStatus, folderOf, glob, realPath } from "../libc.ts";
import { Comgr, COMGR_SYMBOL } from "./comgr.ts";
import { type Loaded, loadIfPresent } from "./find.ts";
import { lastWords } from "./trial.ts";
import type { HipVersion } from "./versions.ts";

/** The options of hiprtc, clang, hipcc and nvcc that name a target, with the value after `=`. */
const TARGET_OPTION =
  /^--?(?:offload-arch|gpu-architecture|cuda-gpu-arch|amdgpu-target|arch|mcpu|march)(?:=(.*))?$/s;

/**
 * HIP's first call opens comgr by its numbered name, and finds no device without it. PyTorch's
 * wheel has only `libamd_comgr.so`, which answers to that name once it is loaded.
 */
export function preloadComgr({ library, path }: Loaded): void {
  const file = library.fileOf(COMGR_SYMBOL) ? undefined : onlyComgrBeside(path);
  if (file) loadIfPresent(file);
}

/** A folder with several is the system's, where the loader finds the right one. */
function onlyComgrBeside(path: string): string | undefined {
  const files = glob(`${folderOf(path).replace(/[*?[\\]/g, "\\$&")}/libamd_comgr.so*`);
  return new Set(files.map(realPath)).size === 1 ? files[0] : undefined;
}

/** The compiler that belongs to a runtime. Nothing is loaded until it is needed. */
export class Compiler {
  readonly #runtime: Loaded;
  readonly #version: HipVersion;
  readonly #trials = new Map<string, string | undefined>();
  #hiprtc: Loaded | undefined;
  #comgr: Comgr | undefined;

  constructor(runtime: Loaded, version: HipVersion) {
    this.#runtime = runtime;
    this.#version = version;
  }

  /** Loads the library that has hiprtc's functions. */
  hiprtc(): Loaded {
    if (this.#hiprtc) return this.#hiprtc;
    const path = this.#hiprtcPath();
    const library = loadIfPresent(path);
    if (!library) throw this.#absent("libhiprtc");
    return this.#hiprtc = { library, path };
  }

  /** Loads comgr. */
  comgr(): Comgr {
    return this.#comgr ??= new Comgr(this.#comgrPath());
  }

  /** Whether comgr is there, without which the runtime cannot start. */
  hasComgr(): boolean {
    return this.#findComgr() !== undefined;
  }

  /** Text that changes when either library does. */
  identity(): string {
    const files = [this.#hiprtcPath(), this.#comgrPath()].map((path) => {
      const status = fileStatus(path);
      return `${path} ${status?.byteLength} ${status?.modifiedNanoseconds}`;
    });
    return files.join("\n");
  }

  /** What it would print as it ended the process, if these options make it do so. */
  fatalOptions(options: readonly string[]): string | undefined {
    if (arePlain(options)) return undefined;
    const key = JSON.stringify(options);
    if (!this.#trials.has(key)) {
      this.#trials.set(key, lastWords(this.comgr().path, this.hiprtc().path, options));
    }
    return this.#trials.get(key);
  }

  /** The user's options behind one `--offload-arch`: their own target if any, or the device's. */
  options(deviceTarget: string, options: readonly string[]): string[] {
    const { targets, others } = separateTargets(options);
    for (const target of targets.length > 0 ? targets : [deviceTarget]) this.#requireKnown(target);
    if (new Set(targets).size > 1) {
      throw new RangeError(`hiprtc compiles for one target, but got ${targets.join(" and ")}`);
    }
    const target = targets[0] ?? deviceTarget;
    // It has to be first: hiprtc takes the first option that contains this text anywhere.
    const all = [`--offload-arch=${target}`, ...others];
    if (!target.includes("-generic")) return all;
    if (!this.#version.loadsGenericTargets) {
      throw new RangeError(`HIP ${this.#version} cannot use the generic target "${target}"`);
    }
    // Asked for a generic target in an older format, LLVM ends the process.
    return [...all, "-mcode-object-version=6"];
  }

  #requireKnown(target: string): void {
    if (this.comgr().accepts(target)) return;
    throw new RangeError(
      `The hiprtc of HIP ${this.#version} does not know the target "${target}", and would crash. ` +
        `It knows ${this.comgr().processors().join(", ")}`,
    );
  }

  #hiprtcPath(): string {
    const path = this.#besideRuntime(this.#version.compilerNames) ??
      this.#runtime.library.fileOf("hiprtcCompileProgram");
    if (!path) throw this.#absent("libhiprtc");
    return path;
  }

  #findComgr(): string | undefined {
    // hiprtc asks the loader for comgr by name, so it gets the runtime's copy if that has one.
    const names = this.#version.comgrNames;
    return this.#runtime.library.fileOf(COMGR_SYMBOL) ?? this.#besideRuntime(names) ??
      loadIfPresent(names[0])?.fileOf(COMGR_SYMBOL) ?? onlyComgrBeside(this.#runtime.path);
  }

  #comgrPath(): string {
    const path = this.#findComgr();
    if (!path) throw this.#absent("libamd_comgr, which hiprtc needs,");
    return path;
  }

  /** Looks beside the runtime, and beside what it links to, so that two ROCms are never mixed. */
  #besideRuntime(names: string[]): string | undefined {
    const { path } = this.#runtime;
    return [path, realPath(path) ?? path]
      .flatMap((file) => names.map((name) => `${folderOf(file)}/${name}`))
      .find(exists);
  }

  #absent(what: string): UnavailableError {
    return new UnavailableError(
      "no-compiler",
      `Kernels cannot be compiled, because ${what} is not in ${folderOf(this.#runtime.path)}.`,
      `Install the hiprtc and comgr of HIP ${this.#version} there.`,
    );
  }
}

/** Splits options into the targets that they name and the rest. */
export function separateTargets(
  options: readonly string[],
): { targets: string[]; others: string[] } {
  const targets: string[] = [];
  const others: string[] = [];
  for (let index = 0; index < options.length; index++) {
    const match = TARGET_OPTION.exec(options[index]);
    if (match) targets.push(match[1] ?? options[++index] ?? "");
    else others.push(options[index]);
  }
  return { targets, others };
}
