/** Loads a code object into this process and calls its kernels. */

import { hipError_t } from "../hip/mod.ts";
import { cString, readCString } from "../pointer.ts";
import { linux, MemoryFile, pointersAt } from "./native.ts";
import { type Variable, variablesOf } from "./symbols.ts";
import { refuse } from "./table.ts";

const [RTLD_DEFAULT, RTLD_NOW, RTLD_GLOBAL] = [0n, 2, 0x100];

/** The pointers and sizes in a row of `hip_sim_kernels`. */
const ROW_WORDS = 5;

const GUARD = {
  parameters: ["u64", "u64", "buffer", "buffer", "buffer", "buffer"],
  result: "i32",
} as const;

let guard: Deno.UnsafeFnPointer<typeof GUARD> | undefined;

/** The process's `hip_sim_guard`. Every library has one, and the first is loaded again for good. */
function guardFrom(library: Uint8Array): Deno.UnsafeFnPointer<typeof GUARD> {
  if (guard) return guard;
  const { dlopen, dlsym } = linux();
  const find = () => Deno.UnsafePointer.create(dlsym(RTLD_DEFAULT, cString("hip_sim_guard")));
  if (!find()) dlopen(cString(new MemoryFile(library).path), RTLD_NOW | RTLD_GLOBAL);
  return guard = new Deno.UnsafeFnPointer(find() as Deno.PointerObject<typeof GUARD>, GUARD);
}

/** One `__global__` function. */
export interface Kernel {
  /** The module that holds it. */
  readonly module: Module;
  /** Its symbol. */
  readonly name: string;
  /** The address of its row in the module's table. */
  readonly row: bigint;
  /** The size in bytes of each parameter. */
  readonly parameterSizes: readonly number[];
  /** The most threads that its `__launch_bounds__` allow in a workgroup. */
  readonly maxThreads: number;
}

/** A loaded code object, with globals of its own. */
export class Module {
  /** The handle of each kernel, by symbol. */
  readonly handles: Map<string, bigint> = new Map();
  /** Every kernel. */
  readonly kernels: Kernel[] = [];
  /** The address of `hip_sim_launch`. */
  readonly launch: bigint;
  /** Calls that, and gives the signal that ended it, or 0. */
  readonly guard: Deno.UnsafeFnPointer<typeof GUARD>;
  /** False once it has been unloaded. */
  isLive = true;
  // The loader knows a library by its path, so the descriptor must not be reused while it is loaded.
  readonly #file: MemoryFile;
  readonly #library: bigint;
  #variables: Map<string, Variable> | undefined;

  /** Loads a shared library for a device. */
  constructor(library: Uint8Array, readonly device: number) {
    const { dlopen, dlsym } = linux();
    this.#file = new MemoryFile(library);
    this.#library = dlopen(cString(this.#file.path), RTLD_NOW);
    if (!this.#library) {
      this.#file[Symbol.dispose]();
      refuse(hipError_t.hipErrorInvalidImage);
    }
    this.launch = dlsym(this.#library, cString("hip_sim_launch"));
    this.guard = guardFrom(library);

    const table = dlsym(this.#library, cString("hip_sim_kernels"));
    for (let row = table;; row += BigInt(ROW_WORDS * 8)) {
      const [name, sizes, maxThreads] = pointersAt(row, ROW_WORDS);
      if (!name) break;
      this.kernels.push({
        module: this,
        name: readCString(name),
        row,
        parameterSizes: sizesAt(sizes),
        maxThreads: Number(maxThreads),
      });
    }
  }

  /** The `__device__` or `__constant__` variable with a symbol, unless it is `const`. */
  variable(symbol: string): Variable | undefined {
    const variables = this.#variables ??= variablesOf(this.#file.read(), "hip_sim_launch");
    const found = variables.get(symbol);
    if (!found || symbol.startsWith("hip_sim_")) return undefined;
    const base = Number(this.launch) - variables.get("hip_sim_launch")!.address;
    return { address: base + found.address, byteLength: found.byteLength };
  }

  /** Unloads the library. None of its work may be pending. */
  unload(): void {
    this.isLive = false;
    linux().dlclose(this.#library);
    this.#file[Symbol.dispose]();
  }
}

/** Reads a list that ends with 0. */
function sizesAt(address: bigint): number[] {
  const list = new Deno.UnsafePointerView(Deno.UnsafePointer.create(address)!);
  const sizes = [];
  for (let at = 0; list.getUint32(at); at += 4) sizes.push(list.getUint32(at));
  return sizes;
}
