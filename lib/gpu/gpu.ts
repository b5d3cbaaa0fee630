/** Opening a device, and making things on it. */

import type { Backend, BackendName } from "../../ffi/backend.ts";
import { type HipApi, hipEventBlockingSync, hipEventDisableTiming } from "../../ffi/hip/mod.ts";
import { readCString } from "../../ffi/pointer.ts";
import { selectBackend } from "../../ffi/select.ts";
import type { SimOptions } from "../../ffi/sim/mod.ts";
import { probeXcds } from "../check/xcd.ts";
import { Device, type DeviceLimits, OUT32, OUT64 } from "./device.ts";
import { ok, runAll } from "./errors.ts";
import { Event } from "./event.ts";
import { createGraph, type Graph } from "./graph/graph.ts";
import type { CompileOptions } from "./kernel/compile.ts";
import { compileModule, loadModule, type Module } from "./kernel/module.ts";
import { DeviceBuffer, type Extent, HostBuffer, PitchedBuffer } from "./memory/buffers.ts";
import { copy, type CopyEnds } from "./memory/copy.ts";
import { Scope } from "./resource.ts";
import { createStream, type Stream, type StreamOption } from "./stream.ts";
import { requireInteger } from "./validate.ts";

/** Which device to open, and how. */
export interface OpenOptions {
  /** A platform, or a backend already loaded. By default `DENO_HIP_BACKEND`, else what is found. */
  backend?: BackendName | Backend;
  /** The libamdhip64 to load, or its folder. By default `DENO_HIP_LIBRARY`, else a search. */
  library?: string;
  /** The device's index. By default 0. */
  device?: number;
  /** Makes calls that are known to corrupt memory or crash on this runtime, instead of refusing. */
  allowKnownBugs?: boolean;
  /** Opens a simulator of its own, with this shape and these planted faults. */
  sim?: SimOptions;
}

/** What a device is. */
export interface DeviceInfo {
  /** The product's name. */
  readonly name: string;
  /** Its compile target, such as `gfx942`. */
  readonly arch: string;
  /** Its PCI address. */
  readonly busId: string;
}

/**
 * Opens a device. Throws `UnavailableError`, with the cause and a remedy, if none can be used.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { open } from "../../mod.ts";
 *
 * using gpu = open();
 * using buffer = gpu.malloc(4);
 * buffer.memset(0xde);
 * buffer.subarray(3).memset(0x42);
 * assert.deepEqual([...buffer.read()], [0xde, 0xde, 0xde, 0x42]);
 * ```
 */
export function open(options: OpenOptions = {}): Gpu {
  const { backend: choice, library, sim, device = 0, allowKnownBugs = false } = options;
  const backend = typeof choice === "object"
    ? choice
    : selectBackend({ backend: choice, library, sim });
  requireInteger("device", device, 0, deviceCount(backend) - 1);
  return new Gpu(new Scope(Device.acquire(backend, device), allowKnownBugs));
}

/** How many devices a backend has. */
export function deviceCount(backend: Backend): number {
  ok("hipGetDeviceCount", backend.api.hipGetDeviceCount(OUT32));
  return OUT32[0];
}

/** An open device. Disposing it disposes everything that was made through it. */
export class Gpu implements Disposable {
  /** The runtime that serves it. */
  readonly backend: Backend;
  /** The device's index. */
  readonly index: number;
  readonly #scope: Scope;
  #raw: HipApi | undefined;

  /** @ignore */
  constructor(scope: Scope) {
    this.#scope = scope;
    this.backend = scope.device.backend;
    this.index = scope.device.index;
  }

  /** @ignore */
  get scope(): Scope {
    if (this.#scope.closed) throw new TypeError("The GPU was disposed");
    return this.#scope;
  }

  /** HIP's whole table, unchecked. Reading this property makes the device current. */
  get raw(): HipApi {
    const { device } = this.scope;
    const api = device.enter();
    const hipSetDevice = (index: number): number => {
      device.runtime.current = -1;
      return api.hipSetDevice(index);
    };
    return this.#raw ??= Object.create(api, { hipSetDevice: { value: hipSetDevice } });
  }

  /** The device's name, target and bus id. */
  get info(): DeviceInfo {
    const api = this.scope.device.enter();
    const text = (call: "hipDeviceGetName" | "hipDeviceGetPCIBusId"): string => {
      const bytes = new Uint8Array(257);
      ok(call, api[call](bytes, bytes.length - 1, this.index));
      return readCString(bytes);
    };
    const arch = this.backend.arch(this.index);
    return { name: text("hipDeviceGetName"), arch, busId: text("hipDeviceGetPCIBusId") };
  }

  /** What a launch may ask of the device. */
  get limits(): DeviceLimits {
    return this.scope.device.limits;
  }

  /** How many resources made through this `Gpu` are not yet disposed. */
  get liveHandles(): number {
    return this.#scope.live.size;
  }

  /** The device's free and total memory. */
  memory(): { freeBytes: number; totalBytes: number } {
    return this.scope.device.memory();
  }

  /** The ids of the device's XCDs, as a probe kernel finds them. A GPU with one die is XCD 0. */
  xcds(): readonly number[] {
    return this.scope.device.shared(probeXcds);
  }

  /** Allocates device memory, with `hipMalloc`. Its contents are undefined. */
  malloc(byteLength: number): DeviceBuffer {
    return new DeviceBuffer(this.scope, byteLength);
  }

  /** Allocates memory that both host and device can reach, with `hipMallocManaged`. */
  mallocManaged(byteLength: number): HostBuffer {
    return new HostBuffer(this.scope, byteLength, "managed");
  }

  /** Allocates pinned host memory, with `hipHostMalloc`. */
  mallocHost(byteLength: number): HostBuffer {
    return new HostBuffer(this.scope, byteLength, "pinned");
  }

  /** Allocates padded rows, with `hipMallocPitch`. */
  mallocPitch(extent: Omit<Extent, "depth">): PitchedBuffer {
    return new PitchedBuffer(this.scope, extent, 2);
  }

  /** Allocates slices of padded rows, with `hipMalloc3D`. */
  malloc3D(extent: Extent): PitchedBuffer {
    return new PitchedBuffer(this.scope, extent, 3);
  }

  /**
   * Copies between any two of: a buffer or region of any device, and a typed array. Regions must
   * have the same shape. A linear end holds a region's rows packed, and may be longer if it is `to`.
   */
  copy(options: CopyEnds & StreamOption): void {
    copy(this.scope.device, options.from, options.to, options.stream);
  }

  /** Makes a stream. Unless `nonBlocking`, its work is ordered with the null stream's. */
  stream({ nonBlocking = false }: { nonBlocking?: boolean } = {}): Stream {
    return createStream(this.scope, nonBlocking);
  }

  /** Makes an event. Without `timing` it is cheaper; with `blocking`, its waits sleep. */
  event({ timing = true, blocking = false }: { timing?: boolean; blocking?: boolean } = {}): Event {
    const { scope } = this;
    const flags = (timing ? 0 : hipEventDisableTiming) | (blocking ? hipEventBlockingSync : 0);
    ok("hipEventCreateWithFlags", scope.device.enter().hipEventCreateWithFlags(OUT64, flags));
    return new Event(scope, OUT64[0]);
  }

  /** Compiles HIP source for this device, or takes it from the disk cache, and loads it. */
  compile(source: string, options: CompileOptions = {}): Module {
    return compileModule(this.scope, source, options);
  }

  /** Loads a code object, such as `module.image` or the output of `hipcc --genco`. */
  load(image: Uint8Array): Module {
    return loadModule(this.scope, image);
  }

  /** Makes an empty graph. */
  graph(): Graph {
    return createGraph(this.scope);
  }

  /** Blocks until all work on the device has finished. */
  synchronize(): void {
    this.scope.device.synchronize();
  }

  /** Disposes whatever is still live, newest first. */
  [Symbol.dispose](): void {
    if (this.#scope.closed) return;
    this.#scope.closed = true;
    runAll([() => this.#scope.disposeAll(), () => this.#scope.device.release()]);
  }
}
