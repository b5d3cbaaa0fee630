/** Everything that differs between versions of HIP. The generated tables describe the newest. */

import {
  type HipApi,
  hipDeviceProp_tR0000,
  hipDeviceProp_tR0600,
  type HipSymbol,
} from "../hip/mod.ts";
import { type KnownBug, knownBugsIn } from "../known_bugs.ts";
import { readCString } from "../pointer.ts";

/** The runtime's file names, newest first. The bare one comes only with development packages. */
export const RUNTIME_NAMES: readonly string[] = [".7", ".6", ".5", ""]
  .map((suffix) => `libamdhip64.so${suffix}`);

/** A major and a minor version. */
type Release = readonly [number, number];

/** The first release in which a function, or any that takes a struct, has the tables' ABI. */
const SETTLED_IN: Record<string, Release> = {
  hipDrvGraphAddMemsetNode: [7, 0],
  hipDrvGraphExecMemsetNodeSetParams: [7, 0],
  hipDeviceGetTexture1DLinearMaxWidth: [7, 0],
  // These have another layout before then.
  hipMemAllocationProp: [5, 7],
  hipMipmappedArray: [5, 7],
  hipArrayMapInfo: [5, 7],
  HIP_MEMCPY3D: [6, 0],
  hipExternalMemoryBufferDesc: [6, 0],
  hipExternalMemoryHandleDesc: [6, 0],
  hipExternalSemaphoreHandleDesc: [6, 0],
  hipExternalSemaphoreSignalParams: [6, 0],
  hipExternalSemaphoreWaitParams: [6, 0],
  // These hold a hipMemoryType, which 6.0 renumbered.
  hipPointerAttribute_t: [6, 0],
  hip_Memcpy2D: [6, 0],
};

/** A version of the runtime, and what follows from it. */
export class HipVersion {
  readonly major: number;
  readonly minor: number;
  readonly patch: number;

  /** Takes what `hipRuntimeGetVersion` wrote. */
  constructor(encoded: number) {
    this.major = Math.floor(encoded / 10_000_000);
    this.minor = Math.floor(encoded / 100_000) % 100;
    this.patch = encoded % 100_000;
  }

  toString(): string {
    return `${this.major}.${this.minor}.${this.patch}`;
  }

  #atLeast([major, minor]: Release): boolean {
    return this.major > major || (this.major === major && this.minor >= minor);
  }

  get knownBugs(): ReadonlySet<KnownBug> {
    return knownBugsIn(this.major, this.minor);
  }

  /** hiprtc's file names. Before 7.0 the runtime itself also exports its functions. */
  get compilerNames(): string[] {
    return [`libhiprtc.so.${this.major}`, "libhiprtc.so"];
  }

  /** The file names of comgr, the compiler that hiprtc drives. */
  get comgrNames(): string[] {
    return [`libamd_comgr.so.${this.#atLeast([6, 4]) ? 3 : 2}`, "libamd_comgr.so"];
  }

  /** Whether `hipModuleLoadData` unpacks a compressed bundle, rather than reading it as ELF. */
  get loadsCompressedBundles(): boolean {
    return this.#atLeast([6, 2]);
  }

  /** Whether code for a family, such as `gfx11-generic`, runs on that family's devices. */
  get loadsGenericTargets(): boolean {
    return this.#atLeast([6, 4]);
  }

  /** The release that a function needs, if this one would misread the tables' arguments. */
  releaseNeededFor(name: string, { c }: HipSymbol): string | undefined {
    const structs = c.parameters.map(([type]) => type.replace(/^const |\*+$/g, ""));
    return [name, ...structs]
      .map((key) => SETTLED_IN[key])
      .find((release) => release && !this.#atLeast(release))
      ?.join(".");
  }

  /** Today's `hipGraphNodeType` for the one reported. Before 5.3 they start at 1. */
  nodeType(reported: number): number {
    return this.#atLeast([5, 3]) ? reported : reported - 1;
  }

  /** Whether a `hipMemoryType` is the host's. 6.0 renumbered them. */
  isHostMemory(type: number): boolean {
    return type === (this.#atLeast([6, 0]) ? 1 : 0);
  }

  /**
   * The `width` for which `hipMemsetD2D16` or `32` sets exactly a row. HIP 7.2 takes it in bytes,
   * where CUDA counts elements, and rounds a row up to 16 elements. A release that mends the first
   * would overrun if given the same, so none is trusted until it has been run.
   */
  memset2DWidth(widthBytes: number, elementSize: number): number | undefined {
    const isRight = this.major === 7 && this.minor === 2 && widthBytes % (16 * elementSize) === 0;
    return isRight ? widthBytes : undefined;
  }

  /** A device's target with its feature flags, such as `gfx942:sramecc+:xnack-`. */
  deviceTarget(api: HipApi, device: number): string {
    // The unsuffixed function fills the old struct in every version, and is all that 5.x has.
    const [call, layout] = this.#atLeast([6, 0])
      ? ["hipGetDevicePropertiesR0600", hipDeviceProp_tR0600] as const
      : ["hipGetDeviceProperties", hipDeviceProp_tR0000] as const;
    const properties = new Uint8Array(layout.size);
    const status = api[call](properties, device);
    if (status !== 0) {
      api.hipGetLastError(); // From HIP 7 it would stay, for other libraries to find.
      const name = readCString(api.hipGetErrorName(status));
      throw new RangeError(`${call} returned ${name} (${status}) for device ${device}`);
    }
    return readCString(properties.subarray(layout.fields.gcnArchName.offset));
  }
}
