/** The one seam: a backend is HIP's symbol table plus the few traits that differ by platform. */

import type { HipApi } from "./hip/mod.ts";
import type { KnownBug } from "./known_bugs.ts";
import type { Observer } from "./observer.ts";

/** The platforms that can serve HIP's table. */
export type BackendName = "amd" | "nvidia" | "sim";

/** The two calls that must leave the event loop free while a JavaScript host node is pending. */
export interface OffThreadCalls {
  /** `hipGraphLaunch` on an explicit stream. */
  hipGraphLaunch(graphExec: bigint, stream: bigint): Promise<number>;
  /** `hipStreamSynchronize` on an explicit stream. */
  hipStreamSynchronize(stream: bigint): Promise<number>;
}

/** An allocation, whoever made it. */
export interface KnownMemory {
  /** Where it lives. */
  readonly kind: "device" | "managed" | "pinned";
  /** The device that it was made on. */
  readonly device: number;
  /** The address just past it. */
  readonly end: bigint;
}

/** A loaded runtime. Spread it with another `api` to observe or alter its calls. */
export interface Backend {
  /** Which platform this is. For reports only: `lib/` never branches on it. */
  readonly name: BackendName;
  /** Identifies the loaded runtime, so that backends which wrap it share its current device. */
  readonly instance: object;
  /** The file that was really loaded. */
  readonly library: string;
  /** The runtime's version, such as `6.3.42134`. */
  readonly runtimeVersion: string;
  /** HIP's and hiprtc's functions. */
  readonly api: HipApi;
  /** Calls that run on another thread. */
  readonly offThread: OffThreadCalls;
  /** The defects that this version of the runtime has. */
  readonly knownBugs: ReadonlySet<KnownBug>;
  /** Hears of the work on each `Gpu` that is opened on this backend, until that is disposed. */
  readonly observer?: Observer;
  /** Whether a destroyed graph, node or executable gives an error. If not, it is undefined. */
  readonly detectsDestroyedHandles: boolean;
  /** A device's compile target without feature flags, such as `gfx942` or `sm_90`. */
  arch(device: number): string;
  /** The allocation around an address, if the runtime knows of one. */
  memoryAt(address: bigint): KnownMemory | undefined;
  /** The `width` for which `hipMemsetD2D16` or `32` sets exactly a row, if there is one. */
  memset2DWidth?(widthBytes: number, elementSize: number): number | undefined;
  /** Turns what `hipGraphNodeGetType` wrote into today's `hipGraphNodeType` numbering. */
  nodeType(reported: number): number;
  /**
   * Text that changes whenever the compiler does, found without loading it where possible.
   * Throws `UnavailableError` if there is no compiler.
   */
  compiler(): string;
  /**
   * Everything to pass to `hiprtcCompileProgram` for a device, the user's options included.
   * Throws `RangeError` for a target that the compiler does not know.
   */
  compileOptions(device: number, options: readonly string[]): string[];
  /** What the compiler would print as it ended the process, if these options make it do so. */
  fatalOptions?(options: readonly string[]): string | undefined;
  /** Throws `TypeError` if a code object is damaged or is not for this device. */
  checkImage(image: Uint8Array, device: number): void;
  /** The size in bytes of each parameter of a kernel, given as both its symbol and its handle. */
  parameterSizes(image: Uint8Array, symbol: string, kernel: bigint, device: number): number[];
}

/** Why a runtime or its compiler cannot be used. */
export type UnavailableCause =
  | "no-library"
  | "missing-dependency"
  | "no-driver"
  | "no-device-permission"
  | "devices-masked"
  | "no-device"
  | "no-compiler"
  | "no-deno-permission";

/** Something that the work needs is absent. The message gives the cause and then the remedy. */
export class UnavailableError extends Error {
  /** The class's name. */
  override readonly name = "UnavailableError";
  /** Which kind of thing is absent. */
  readonly reason: UnavailableCause;

  /** Joins what is wrong and what to do about it into one message. */
  constructor(reason: UnavailableCause, problem: string, remedy: string) {
    super(`${problem} ${remedy}`);
    this.reason = reason;
  }
}
