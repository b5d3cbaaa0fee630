/** Opening a device, and making things on it. */

import type { Backend, BackendName } from "../../ffi/backend.ts";
import type { CoreApi } from "../../ffi/core.ts";
import { type HipApi, hipEventBlockingSync, hipEventDisableTiming } from "../../ffi/hip/mod.ts";
import type { KnownBug } from "../../ffi/known_bugs.ts";
import { readCString } from "../../ffi/pointer.ts";
import { defaultDevice, selectBackend } from "../../ffi/select.ts";
import type { SimOptions } from "../../ffi/sim/mod.ts";
import { Device, type DeviceLimits } from "./device.ts";
import { HipError, runAll } from "./errors.ts";
import { Event, EventState } from "./event.ts";
import { Graph } from "./graph/graph.ts";
import { GraphState } from "./graph/graph_state.ts";
import type { CompileOptions } from "./kernel/compile.ts";
import { compileModule, Module } from "./kernel/module.ts";
import { loadModule } from "./kernel/module_state.ts";
import { adopt, register } from "./memory/borrowed.ts";
import {
  allocateBuffer,
  allocateHostBuffer,
  allocateOrderedBuffer,
  allocatePitchedBuffer,
  type DeviceBuffer,
  type Extent,
  HostBuffer,
  type PitchedBuffer,
} from "./memory/buffers.ts";
import { copy, type CopyEnds } from "./memory/copy.ts";
import { guardAllocations } from "./memory/guards.ts";
import { wholeOf } from "./memory/span.ts";
import { BufferView } from "./memory/views.ts";
import { observe } from "./observer.ts";
import { OUT32 } from "./out.ts";
import { allowedBugs, Scope } from "./scope.ts";
import { Facade, stateOf } from "./state.ts";
import { Stream, type StreamOption } from "./stream.ts";
import { streamOn, StreamState } from "./stream_state.ts";
import { notA, requireInteger } from "./validate.ts";
import { probeXcds } from "./xcd.ts";

/** Which device to open, and how. */
export interface OpenOptions {
  /** A platform, or a backend already loaded. By default `DENO_HIP_BACKEND`, else what is found. */
  backend?: BackendName | Backend;
  /** The libamdhip64 to load, or its folder. By default `DENO_HIP_LIBRARY`, else a search. */
  library?: string;
  /** The device's index. By default `DENO_HIP_DEVICE`, else 0. */
  device?: number;
  /** Leaves the runtime's bugs, or just these, unrepaired: a call is then exactly the one named. */
  allowKnownBugs?: boolean | readonly KnownBug[];
  /** Puts at least this many guard bytes on each side of every allocation, to show overruns. */
  guardBytes?: number;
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
  const { backend: choice, library, sim, allowKnownBugs = false, guardBytes = 0 } = options;
  const backend = typeof choice === "object"
    ? choice
    : selectBackend({ backend: choice, library, sim });
  const count = deviceCount(backend);
  // A simulator of its own has nothing to do with the environment's devices.
  const { device = sim ? 0 : defaultDevice(count) } = options;
  requireInteger("device", device, 0, count - 1);
  const allowed = allowedBugs(allowKnownBugs);
  requireInteger("guardBytes", guardBytes, 0, 2 ** 30);
  const scope = new Scope(Device.acquire(backend, device), allowed);
  guardAllocations(scope, guardBytes);
  const gpu = new Gpu(scope);
  if (backend.observer) observe(gpu, backend.observer);
  return gpu;
}

/** How many devices a backend has. */
export function deviceCount(backend: Backend): number {
  const api: CoreApi = backend.api;
  const status = api.hipGetDeviceCount(OUT32);
  if (status === 0) return OUT32[0];
  api.hipGetLastError(); // From HIP 7 it would stay, for other libraries to find.
  throw new HipError("hipGetDeviceCount", status);
}

/** An open device. Disposing it disposes everything that was made through it. */
export class Gpu extends Facade implements Disposable {
  readonly #state = stateOf(Scope, this);
  /** The runtime that serves it. */
  readonly backend: Backend = this.#state.device.backend;
  /** The device's index. */
  readonly index: number = this.#state.device.index;
  #raw: HipApi | undefined;

  get #scope(): Scope {
    if (this.#state.closed) throw new TypeError("The GPU was disposed");
    return this.#state;
  }

  /** HIP's whole table, unchecked. Reading this property makes the device current. */
  get raw(): HipApi {
    const { device } = this.#scope;
    const { api } = this.backend;
    device.enter();
    const hipSetDevice = (index: number): number => {
      device.runtime.current = -1;
      return api.hipSetDevice(index);
    };
    return this.#raw ??= Object.create(api, { hipSetDevice: { value: hipSetDevice } });
  }

  /** The device's name, target and bus id. */
  get info(): DeviceInfo {
    const api = this.#scope.device.enter();
    const text = (call: "hipDeviceGetName" | "hipDeviceGetPCIBusId"): string => {
      const bytes = new Uint8Array(257);
      this.#state.ok(call, api[call](bytes, bytes.length - 1, this.index));
      return readCString(bytes);
    };
    const arch = this.backend.arch(this.index);
    return { name: text("hipDeviceGetName"), arch, busId: text("hipDeviceGetPCIBusId") };
  }

  /** What a launch may ask of the device. */
  get limits(): DeviceLimits {
    return this.#scope.device.limits;
  }

  /** How many resources made through this `Gpu` are not yet disposed. */
  get liveHandles(): number {
    return this.#state.live.size;
  }

  /** The device's free and total memory. */
  memory(): { freeBytes: number; totalBytes: number } {
    return this.#scope.device.memory();
  }

  /** The ids of the device's XCDs, as a probe kernel finds them. A GPU with one die is XCD 0. */
  xcds(): readonly number[] {
    return this.#scope.device.shared(probeXcds);
  }

  /**
   * Allocates device memory, whose contents are undefined. With a stream it is allocated, and freed
   * on disposal, in that stream's order and without waiting (`hipMallocAsync`).
   */
  malloc(byteLength: number, options?: StreamOption): DeviceBuffer {
    const scope = this.#scope;
    if (options?.stream === undefined) return allocateBuffer(scope, byteLength);
    return allocateOrderedBuffer(scope, byteLength, streamOn(scope.device, options.stream));
  }

  /** Allocates memory that both host and device can reach, with `hipMallocManaged`. */
  mallocManaged(byteLength: number): HostBuffer {
    return allocateHostBuffer(this.#scope, byteLength, "managed");
  }

  /** Allocates pinned host memory, with `hipHostMalloc`. */
  mallocHost(byteLength: number): HostBuffer {
    return allocateHostBuffer(this.#scope, byteLength, "pinned");
  }

  /** Allocates padded rows, with `hipMallocPitch`. */
  mallocPitch(extent: Omit<Extent, "depth">): PitchedBuffer {
    return allocatePitchedBuffer(this.#scope, extent, 2);
  }

  /** Allocates slices of padded rows, with `hipMalloc3D`. */
  malloc3D(extent: Extent): PitchedBuffer {
    return allocatePitchedBuffer(this.#scope, extent, 3);
  }

  /** Allocates device memory that holds a copy of an array. A stream orders both steps. */
  upload(data: ArrayBufferView, options?: StreamOption): DeviceBuffer {
    if (!ArrayBuffer.isView(data)) throw notA("data", "a typed array", data);
    using onFailure = new DisposableStack();
    const buffer = onFailure.use(this.malloc(data.byteLength, options));
    buffer.write(data, options);
    onFailure.move();
    return buffer;
  }

  /** Pins an array where it is, with `hipHostRegister`. Disposal unpins it, and leaves it whole. */
  register(array: ArrayBufferView): HostBuffer {
    return new HostBuffer(wholeOf(register(this.#scope, array)));
  }

  /** A view of memory that another library allocated, and must keep. It is never freed. */
  adopt(address: bigint, byteLength: number): BufferView {
    return new BufferView(wholeOf(adopt(this.#scope, address, byteLength)));
  }

  /**
   * Copies between any two of: a buffer or region of any device, and a typed array. Regions must
   * have the same shape. A linear end holds a region's rows packed, and may be longer if it is `to`.
   */
  copy(options: CopyEnds & StreamOption): void {
    copy(this.#scope, options.from, options.to, options.stream);
  }

  /** Makes a stream. Unless `nonBlocking`, its work is ordered with the null stream's. */
  stream({ nonBlocking = false }: { nonBlocking?: boolean } = {}): Stream {
    return new Stream(StreamState.create(this.#scope, nonBlocking));
  }

  /** Makes an event. Without `timing` it is cheaper; with `blocking`, its waits sleep. */
  event({ timing = true, blocking = false }: { timing?: boolean; blocking?: boolean } = {}): Event {
    const flags = (timing ? 0 : hipEventDisableTiming) | (blocking ? hipEventBlockingSync : 0);
    return new Event(EventState.create(this.#scope, flags));
  }

  /** Compiles HIP source for this device, or takes it from the disk cache, and loads it. */
  compile(source: string, options: CompileOptions = {}): Module {
    return compileModule(this.#scope, source, options);
  }

  /** Loads a code object, such as `module.image` or the output of `hipcc --genco`. */
  load(image: Uint8Array): Module {
    return new Module(loadModule(this.#scope, image));
  }

  /** Makes an empty graph. */
  graph(): Graph {
    return new Graph(GraphState.create(this.#scope));
  }

  /** Blocks until all work on the device has finished. */
  synchronize(): void {
    this.#scope.device.synchronize();
  }

  /** Disposes whatever is still live, newest first. */
  [Symbol.dispose](): void {
    const scope = this.#state;
    if (scope.closed) return;
    scope.closed = true;
    using _ = scope.observations;
    runAll([() => scope.disposeAll(), () => scope.device.release()]);
  }
}
