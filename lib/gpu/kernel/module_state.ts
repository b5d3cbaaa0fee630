/** Loaded code objects, and finding kernels and variables in them. */

import { hipError_t } from "../../../ffi/hip/mod.ts";
import { addressOf, cString } from "../../../ffi/pointer.ts";
import { CompileError, KnownBugError, runAll } from "../errors.ts";
import { Borrowed } from "../memory/borrowed.ts";
import { type Span, wholeOf } from "../memory/span.ts";
import { tell } from "../observer.ts";
import { OUT64 } from "../out.ts";
import { ResourceState } from "../resource.ts";
import type { Scope } from "../scope.ts";
import { notA } from "../validate.ts";
import type { ParameterType } from "./arguments.ts";
import type { Compiled } from "./cache.ts";
import { compile, type CompileOptions } from "./compile.ts";
import { KernelState } from "./kernel.ts";
import { requireAgreement, signatureIn } from "./signature.ts";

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

function requireName(wanted: string, name: unknown): void {
  if (typeof name !== "string" || !/\w/.test(name) || name.includes("\0")) {
    throw notA("name", wanted, name);
  }
}

/** Loads a code object. */
export function loadModule(scope: Scope, image: Uint8Array): ModuleState {
  if (!(image instanceof Uint8Array)) throw notA("image", "a Uint8Array", image);
  return new ModuleState(scope, { image, symbols: {} });
}

/** Compiles source and loads it. */
export function buildModule(scope: Scope, source: string, options: CompileOptions): ModuleState {
  return new ModuleState(scope, compile(scope, source, options), { source, options });
}

export class ModuleState extends ResourceState {
  readonly #loaded: Loaded[];
  readonly #origin: { source: string; options: CompileOptions } | undefined;
  readonly #globals = new Map<string, Borrowed>();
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

  kernel(name: string, declared?: readonly ParameterType[]): KernelState {
    const { device } = this;
    this.handleOn(device);
    requireName("a kernel's name", name);
    if (declared !== undefined && !Array.isArray(declared)) {
      throw notA("signature", "an array of types", declared);
    }
    const loaded = this.#loaded.find(({ symbols }) => Object.hasOwn(symbols, name));
    const found = this.#find(loaded ?? this.#loaded[0], name) ??
      this.#find(this.#loadFor(name), name);
    if (!found) throw new RangeError(`The module has no kernel "${name}"`);
    const { from, symbol, handle } = found;
    const sizes = device.backend.parameterSizes(from.image, symbol, handle, device.index);
    const actual = signatureIn(from.image, name, sizes) ?? this.#learnSignature(name, sizes);
    if (declared) requireAgreement(name, declared, sizes, actual);
    const signature = declared ?? actual;
    if (!signature) {
      throw new TypeError(
        `The code object gives only the sizes of ${name}'s parameters, [${sizes.join(", ")}] ` +
          "bytes. Declare their types, as in module.kernel(name, signature)",
      );
    }
    this.#requireOneCopyOfVariables(from, name);
    tell(device.backend, { kind: "kernel", handle, signature });
    return new KernelState(this, name, handle, signature, actual);
  }

  /** Compiles again, for a kernel that the source does not plainly show. Nothing is loaded. */
  #learnSignature(name: string, sizes: readonly number[]): ParameterType[] | undefined {
    try {
      return this.#origin && signatureIn(this.#compileFor(name).image, name, sizes);
    } catch (error) {
      // A symbol need not be a name in C++, as when it is mangled.
      if (!(error instanceof CompileError)) throw error;
    }
  }

  global(name: string): Span {
    const { device, scope } = this;
    this.handleOn(device);
    requireName("a variable's name", name);
    if (!this.#globals.has(name)) {
      const from = this.#firstUsed ?? this.#loaded[0];
      const parts = name.split("::").filter(Boolean);
      const symbol = parts.length > 1
        ? `_ZN${parts.map((it) => it.length + it).join("")}E`
        : parts[0];
      const status = device.enter()
        .hipModuleGetGlobal(OUT64, OUT64.subarray(1), from.handle, cString(symbol));
      if (scope.handled(status) === hipError_t.hipErrorNotFound) {
        throw new RangeError(`The module has no __device__ or __constant__ variable "${name}"`);
      }
      scope.ok("hipModuleGetGlobal", status);
      this.#firstUsed = from;
      const [address, size] = OUT64;
      this.#globals.set(
        name,
        new Borrowed(scope, "device", address, Number(size), () => this.disposed),
      );
    }
    return wholeOf(this.#globals.get(name)!);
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

  #compileFor(name: string): Compiled {
    const { source, options } = this.#origin!;
    return compile(this.scope, source, { ...options, kernels: [name] });
  }

  #loadFor(name: string): Loaded {
    const missing = `The module has no kernel "${name}"`;
    if (!this.#origin) throw new RangeError(missing);
    try {
      this.#loaded.push(load(this.scope, this.#compileFor(name)));
    } catch (cause) {
      if (!(cause instanceof CompileError)) throw cause;
      throw new RangeError(`${missing}:\n${cause.log.trimEnd()}`, { cause });
    }
    return this.#loaded.at(-1)!;
  }

  protected release(): void {
    const unload = ({ handle }: Loaded) => (): void =>
      this.scope.ok("hipModuleUnload", this.device.enter().hipModuleUnload(handle));
    // hipModuleUnload does not wait for the module's running kernels.
    runAll([() => this.device.synchronize(), ...this.#loaded.map(unload)]);
  }
}
