/** Modules: code objects that are loaded. */

import { BufferView } from "../memory/views.ts";
import { Resource } from "../resource.ts";
import type { Scope } from "../scope.ts";
import { stateOf } from "../state.ts";
import type { ParameterType } from "./arguments.ts";
import type { CompileOptions } from "./compile.ts";
import { Kernel } from "./kernel.ts";
import { buildModule, ModuleState } from "./module_state.ts";

/** Compiles source and loads it. */
export function compileModule(scope: Scope, source: string, options: CompileOptions): Module {
  return new Module(buildModule(scope, source, options));
}

/**
 * Kernels that are ready to launch.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { open } from "../../../mod.ts";
 *
 * using gpu = open();
 * using module = gpu.compile(`
 *   template <class T> __global__ void scale(T* x, T by) { x[threadIdx.x] *= by; }`);
 * using x = gpu.upload(Float32Array.of(1, 2));
 * module.kernel("scale<float>").launch({ grid: 1, block: 2 }, x, 1.5);
 * assert.deepEqual([...x.read(Float32Array)], [1.5, 3]);
 * ```
 */
export class Module extends Resource {
  readonly #state = stateOf(ModuleState, this);

  /** A copy of the code object, which `gpu.load` takes. */
  get image(): Uint8Array {
    return this.#state.image;
  }

  /**
   * Finds a kernel, whose signature comes from the compiler. A template, such as `scale<float>`,
   * costs a compilation of its own unless it was listed in `kernels`.
   */
  kernel(name: string): Kernel;
  /** Finds a kernel, with a signature that types `launch` and has to agree with the compiler's. */
  kernel<const S extends readonly ParameterType[]>(name: string, signature: S): Kernel<S>;
  kernel(name: string, signature?: readonly ParameterType[]): Kernel {
    return new Kernel(this.#state.kernel(name, signature));
  }

  /** A view of a `__device__` or `__constant__` variable. It lasts as long as the module. */
  global(name: string): BufferView {
    return new BufferView(this.#state.global(name));
  }
}
