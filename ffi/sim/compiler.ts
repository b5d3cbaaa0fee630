/** Finds the host's C++ compiler and builds code objects with it. */

import { granted } from "../permission.ts";
import { UnavailableError } from "../backend.ts";
import { fileStatus, nativeVariable, realPath } from "../libc.ts";
import { UnsupportedSource } from "./cpp/portability.ts";
import { translate, withPrelude } from "./cpp/translate.ts";
import { imageVersion, wrapImage } from "./image.ts";
import { MemoryFile } from "./native.ts";

const CANDIDATES = ["c++", "g++", "clang++"];

/** The options that mean something only to a GPU's compiler, or that the prelude is too new for. */
const IGNORED_OPTION =
  /^--?(offload-|gpu-|hip|f(no-)?(gpu|hip|cuda)-|m(no-)?(wavefrontsize|cumode|unsafe-fp|code-object|amdgpu)|std=\w+\+\+(98|03|11|14)$)/;

const LANGUAGE_OPTIONS = [
  "-std=c++17",
  "-O2",
  "-fPIC",
  // Exported statics would be shared by every load of an image, and would keep it from unloading.
  "-fvisibility=hidden",
  // Without these the library would need libstdc++.
  "-fno-exceptions",
  "-fno-rtti",
  "-fno-threadsafe-statics",
  "-fno-math-errno",
  "-fno-strict-aliasing",
  "-fsigned-char",
  "-fwrapv",
  // HIP 6 has no arrays of variable length.
  "-Werror=vla",
  "-Wno-attributes",
  "-Wno-psabi",
];

// -nodefaultlibs also keeps ThreadSanitizer's own library out of an instrumented build.
const LINK_OPTIONS = ["-pipe", "-shared", "-nodefaultlibs", "-Wl,-z,defs", "-lm", "-lc", "-lgcc"];

/** The options that let planted faults reach a kernel's stores. */
export const FAULT_OPTIONS: readonly string[] = ["-fsanitize=thread", "-DHIP_SIM_FAULTS"];

/** A program to build. */
export interface Source {
  /** HIP source. */
  readonly text: string;
  /** The file name that messages use. */
  readonly name: string;
  /** C++ expressions that name kernels. */
  readonly expressions: readonly string[];
}

/** What came of a build. */
export interface Build {
  /** The compiler's messages. */
  readonly log: string;
  /** The code object, unless the build failed. */
  readonly image?: Uint8Array;
  /** The symbol for each name expression. */
  readonly loweredNames?: readonly string[];
}

interface Compiler {
  /** The program, then any arguments that came with it in `CXX`. */
  readonly command: readonly string[];
  readonly path: string;
}

function findCompiler(): Compiler {
  if (Deno.build.os !== "linux") {
    throw new UnavailableError(
      "no-compiler",
      "The simulator builds kernels only on Linux.",
      "Use a Linux machine or container.",
    );
  }
  const chosen = nativeVariable("CXX")?.trim();
  const folders = (nativeVariable("PATH") ?? "").split(":").filter(Boolean);
  for (const command of chosen ? [chosen.split(/\s+/)] : CANDIDATES.map((name) => [name])) {
    const [name] = command;
    const paths = name.includes("/") ? [name] : folders.map((folder) => `${folder}/${name}`);
    const path = paths.find((path) => fileStatus(path)?.isFolder === false);
    if (!path) continue;
    if (granted({ name: "run", command: name })) {
      return { command, path };
    }
    throw new UnavailableError(
      "no-deno-permission",
      `The simulator builds kernels with ${name}, but Deno has no permission to start it.`,
      `Run again with --allow-run or --allow-run=${name}.`,
    );
  }
  throw new UnavailableError(
    "no-compiler",
    chosen
      ? `The simulator needs a C++ compiler for kernels, and CXX names "${chosen}", which is missing.`
      : `The simulator needs a C++ compiler for kernels, and PATH has none of ${
        CANDIDATES.join(", ")
      }.`,
    "Install g++ or clang, or set CXX to one.",
  );
}

/** Text that changes with the compiler and with the prelude. It starts no process. */
export function compilerIdentity(): string {
  const { command, path } = findCompiler();
  const { byteLength, modifiedNanoseconds } = fileStatus(path)!;
  const compiler = [realPath(path), ...command.slice(1), byteLength, modifiedNanoseconds];
  return `sim ${imageVersion().toString(16)} ${compiler.join(" ")}`;
}

/** Builds a program. Its kernels are found after preprocessing, since macros can make them. */
export function build({ text, name, expressions }: Source, options: readonly string[]): Build {
  const compiler = findCompiler();
  const common = [...LANGUAGE_OPTIONS, ...hostOptions(options)];

  using input = new MemoryFile(new TextEncoder().encode(withPrelude(text, name, expressions)));
  const expanded = run(compiler, [...common, "-E", "-x", "c++", input.path]);
  if (!expanded.success) return { log: expanded.log };

  try {
    const { source, loweredNames } = translate(expanded.output, expressions);
    using translated = new MemoryFile(new TextEncoder().encode(source));
    using library = new MemoryFile();
    const files = ["-x", "c++-cpp-output", translated.path, "-o", library.path];
    const linked = run(compiler, [...common, ...files, ...LINK_OPTIONS]);
    const log = expanded.log + linked.log + versionNotes(text, linked.success);
    return linked.success ? { log, image: wrapImage(library.read()), loweredNames } : { log };
  } catch (error) {
    if (error instanceof UnsupportedSource) return { log: error.message };
    throw error;
  }
}

/** What the compiler's messages leave unsaid about the versions of HIP. */
function versionNotes(text: string, isBuilt: boolean): string {
  const [newer] = /\b__((shfl\w*|ballot|any|all)_sync|syncwarp|activemask)\b/.exec(text) ?? [];
  return (newer ? `warning: ${newer} builds on HIP 7, but not on HIP 6.3 or older.\n` : "") +
    (!isBuilt && text.includes("warpSize") ? "note: from HIP 7, warpSize is no constant.\n" : "");
}

function hostOptions(options: readonly string[]): string[] {
  return options.filter((option, i) =>
    !IGNORED_OPTION.test(option) && option !== "-mllvm" && options[i - 1] !== "-mllvm"
  );
}

function run(
  { command: [program, ...leading] }: Compiler,
  args: readonly string[],
): { success: boolean; output: string; log: string } {
  try {
    const { success, stdout, stderr } = new Deno.Command(program, { args: [...leading, ...args] })
      .outputSync();
    const decoder = new TextDecoder();
    return { success, output: decoder.decode(stdout), log: decoder.decode(stderr) };
  } catch (error) {
    const problem = `The simulator cannot start ${program}: ${(error as Error).message}.`;
    throw error instanceof Deno.errors.NotCapable
      ? new UnavailableError("no-deno-permission", problem, "Run again with --allow-run.")
      : new UnavailableError("no-compiler", problem, "Set CXX to a working C++ compiler.");
  }
}
