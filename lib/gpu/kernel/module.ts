/** Loaded code objects, and finding kernels in them. */

import { hipError_t } from "../../../ffi/hip/mod.ts";
import { addressOf, cString } from "../../../ffi/pointer.ts";
import { CompileError, KnownBugError, runAll } from "../errors.ts";
import { tell } from "../observer.ts";
import { OUT64 } from "../out.ts";
import { Resource, ResourceState } from "../resource.ts";
import type { Scope } from "../scope.ts";
import { stateOf } from "../state.ts";
import { notA } from "../validate.ts";
import { parameterSize, type ParameterType } from "./arguments.ts";
import type { Compiled } from "./cache.ts";
import { compile, type CompileOptions } from "./compile.ts";
import { Kernel, KernelState } from "./kernel.ts";

/** A code object that HIP has loaded. It may read the image for as long as that lasts. */
interface Loaded extends Compiled {
  readonly handle: bigint;
}

/** A hidden kernel argument, at which an older runtime stops reading a kernel's description. */
const NEWER_ARGUMENT = "hidden_dynamic_lds_size";
const DEVICE_VARIABLE = /__(device|constant|managed)__[^(;{]*[;=[{]/;

function load(scope: Scope, { image, symbols }: Compiled): Loaded {
  const { device } = scope;
  // The copy is private, aligned, and ends with the NUL that an image in text form needs.
  const own = new Uint8Array(image.length + 1).subarray(0, image.length);
  own.set(image);
  const api = device.enter();
  device.backend.checkImage(own, device.index);
  tell(device.backend, { kind: "image", symbols });
  const bug = "newer-dynamic-shared-crashes";
  const exposed = device.backend.knownBugs.has(bug) && !scope.allows(bug);
  if (exposed && new TextDecoder("latin1").decode(own).includes(NEWER_ARGUMENT)) {
    throw new KnownBugError(bug, device.backend.runtimeVersion, "Use this version's own compiler");
  }
  scope.ok("hipModuleLoadData", api.hipModuleLoadData(OUT64, addressOf(own)));
  return { image: own, symbols, handle: OUT64[0] };
}

/** Loads a code object. */
export function loadModule(scope: Scope, image: Uint8Array): Module {
  if (!(image instanceof Uint8Array)) throw notA("image", "a Uint8Array", image);
  return new Module(new ModuleState(scope, { image, symbols: {} }));
}

/** Compiles source and loads it. */
export function compileModule(scope: Scope, source: string, options: CompileOptions): Module {
  return new Module(new ModuleState(scope, compile(scope, source, options), { source, options }));
}

class ModuleState extends ResourceState {
  readonly #loaded: Loaded[];
  readonly #origin: { source: string; options: CompileOptions } | undefined;
  #firstUsed: Loaded | undefined;

  constructor(
    scope: Scope,
    compiled: Compiled,
    origin?: { source: string; options: CompileOptions },
  ) {
    const loaded = load(scope, compiled);
    super(scope, "module", loaded.handle);
    this.#loaded = [loaded];
    this.#origin = origin;
  }

  get image(): Uint8Array {
    return this.#loaded[0].image.slice();
  }

  kernel(name: string, signature: readonly ParameterType[]): KernelState {
    const { device } = this;
    this.handleOn(device);
    if (typeof name !== "string" || name === "") throw notA("name", "a kernel's name", name);
    if (!Array.isArray(signature)) throw notA("signature", "an array of types", signature);
    const declared = signature.map(parameterSize).join(", ");
    const loaded = this.#loaded.find(({ symbols }) => Object.hasOwn(symbols, name));
    const found = this.#find(loaded ?? this.#loaded[0], name) ??
      this.#find(this.#compileFor(name), name);
    if (!found) throw new RangeError(`The module has no kernel "${name}"`);
    const { from, symbol, handle } = found;
    const sizes = device.backend.parameterSizes(from.image, symbol, handle, device.index);
    if (sizes.join(", ") !== declared) {
      throw new TypeError(
        `The signature disagrees with ${name}: it declares ${signature.length} parameters of ` +
          `[${declared}] bytes, and the kernel has ${sizes.length} of [${sizes.join(", ")}]`,
      );
    }
    this.#requireOneCopyOfVariables(from, name);
    tell(device.backend, { kind: "kernel", handle, signature });
    return new KernelState(this, name, handle, signature);
  }

  #find(from: Loaded, name: string): { from: Loaded; symbol: string; handle: bigint } | undefined {
    const symbol = Object.hasOwn(from.symbols, name) ? from.symbols[name] : name;
    if (symbol === name && !/^[\w$.]+$/.test(symbol)) return undefined;
    const status = this.device.enter().hipModuleGetFunction(OUT64, from.handle, cString(symbol));
    if (this.scope.handled(status) === hipError_t.hipErrorNotFound) return undefined;
    this.scope.ok("hipModuleGetFunction", status);
    return { from, symbol, handle: OUT64[0] };
  }

  /** Each compilation has its own `__device__` variables, so kernels could not share them. */
  #requireOneCopyOfVariables(from: Loaded, name: string): void {
    this.#firstUsed ??= from;
    if (from === this.#firstUsed || !DEVICE_VARIABLE.test(this.#origin?.source ?? "")) return;
    throw new TypeError(
      `${name} would not share the source's __device__ variables with its other kernels. ` +
        "List them all in compile(source, { kernels })",
    );
  }

  #compileFor(name: string): Loaded {
    const missing = `The module has no kernel "${name}"`;
    if (!this.#origin) throw new RangeError(missing);
    const { source, options } = this.#origin;
    let compiled: Compiled;
    try {
      compiled = compile(this.scope, source, { ...options, kernels: [name] });
    } catch (cause) {
      if (!(cause instanceof CompileError)) throw cause;
      throw new RangeError(`${missing}:\n${cause.log.trimEnd()}`, { cause });
    }
    this.#loaded.push(load(this.scope, compiled));
    return this.#loaded.at(-1)!;
  }

  protected release(): void {
    const unload = ({ handle }: Loaded) => (): void =>
      this.scope.ok("hipModuleUnload", this.device.enter().hipModuleUnload(handle));
    // hipModuleUnload does not wait for the module's running kernels.
    runAll([() => this.device.synchronize(), ...this.#loaded.map(unload)]);
  }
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
 * using x = gpu.malloc(8);
 * x.write(Float32Array.of(1, 2));
 * module.kernel("scale<float>", ["ptr", "f32"]).launch({ grid: 1, block: 2 }, x, 1.5);
 * assert.deepEqual([...x.read({ into: new Float32Array(2) })], [1.5, 3]);
 * ```
 */
export class Module extends Resource {
  readonly #state = stateOf(ModuleState, this);

  /** A copy of the code object, which `gpu.load` takes. */
  get image(): Uint8Array {
    return this.#state.image;
  }

  /**
   * Finds a kernel, and checks the signature against the count and sizes of its parameters.
   * A name that is not `extern "C"`, such as `scale<float>`, costs a compilation of its own unless
   * it was listed in `kernels`.
   */
  kernel<const S extends readonly ParameterType[]>(name: string, signature: S): Kernel<S> {
    return new Kernel(this.#state.kernel(name, signature));
  }
}
