/** One device of one backend: selecting it, its limits, and what its open handles share. */

import type { Backend } from "../../ffi/backend.ts";
import type { CoreApi } from "../../ffi/core.ts";
import { hipDeviceAttribute_t } from "../../ffi/hip/mod.ts";
import { OUT32, OUT64 } from "./out.ts";
import { Runtime } from "./runtime.ts";
import { Scope } from "./scope.ts";
import { StreamState } from "./stream_state.ts";

/** What a launch may ask of a device. */
export interface DeviceLimits {
  /** Compute units, or streaming multiprocessors. */
  readonly computeUnits: number;
  /** Threads in a wavefront. */
  readonly warpSize: number;
  /** The most threads in one workgroup. */
  readonly threadsPerBlock: number;
  /** The most shared memory for one workgroup. */
  readonly sharedBytes: number;
  /** The largest workgroup in x, y and z. */
  readonly block: readonly number[];
  /** The most workgroups in x, y and z. */
  readonly grid: readonly number[];
}

const devices = new WeakMap<Backend, Device[]>();

export class Device {
  readonly backend: Backend;
  readonly index: number;
  readonly runtime: Runtime;
  /** Owns the toolkit's own kernels and staging buffers until the last `Gpu` is disposed. */
  readonly scope: Scope;
  readonly nullStream: StreamState;
  readonly #api: CoreApi;
  readonly #shared = new Map<(scope: Scope) => unknown, unknown>();
  #limits: DeviceLimits | undefined;
  #users = 0;

  private constructor(backend: Backend, index: number) {
    this.backend = backend;
    this.index = index;
    this.runtime = Runtime.of(backend);
    this.#api = backend.api;
    this.scope = new Scope(this);
    this.nullStream = new StreamState(new Scope(this), 0n);
  }

  static acquire(backend: Backend, index: number): Device {
    if (!devices.has(backend)) devices.set(backend, []);
    const device = devices.get(backend)![index] ??= new Device(backend, index);
    device.enter();
    device.#users++;
    return device;
  }

  release(): void {
    if (--this.#users > 0) return;
    this.#shared.clear();
    this.runtime.whenFree(() => this.nullStream.drainRetained());
    this.scope.disposeAll();
  }

  /** Makes this the thread's device, and returns the table to call. */
  enter(): CoreApi {
    if (this.runtime.current !== this.index) this.#select();
    return this.#api;
  }

  #select(): void {
    if (this.runtime.held) {
      throw new TypeError(
        "A graph with a host node is running, and a HIP call now could deadlock. " +
          "Await its run() first",
      );
    }
    this.scope.ok("hipSetDevice", this.#api.hipSetDevice(this.index));
    this.runtime.current = this.index;
  }

  synchronize(): void {
    this.scope.ok("hipDeviceSynchronize", this.enter().hipDeviceSynchronize());
    for (const stream of this.runtime.retaining) if (stream.device === this) stream.forget();
  }

  /** Makes something once for this device. */
  shared<T>(make: (scope: Scope) => T): T {
    if (!this.#shared.has(make)) this.#shared.set(make, make(this.scope));
    return this.#shared.get(make) as T;
  }

  get limits(): DeviceLimits {
    return this.#limits ??= this.#readLimits();
  }

  #readLimits(): DeviceLimits {
    const read = (name: string): number => {
      const id = (hipDeviceAttribute_t as Record<string, number>)[`hipDeviceAttribute${name}`];
      this.scope.ok(
        "hipDeviceGetAttribute",
        this.enter().hipDeviceGetAttribute(OUT32, id, this.index),
      );
      return OUT32[0];
    };
    const axes = ["X", "Y", "Z"];
    return {
      computeUnits: read("MultiprocessorCount"),
      warpSize: read("WarpSize"),
      threadsPerBlock: read("MaxThreadsPerBlock"),
      sharedBytes: read("MaxSharedMemoryPerBlock"),
      block: axes.map((axis) => read(`MaxBlockDim${axis}`)),
      grid: axes.map((axis) => read(`MaxGridDim${axis}`)),
    };
  }

  memory(): { freeBytes: number; totalBytes: number } {
    this.scope.ok("hipMemGetInfo", this.enter().hipMemGetInfo(OUT64, OUT64.subarray(1)));
    return { freeBytes: Number(OUT64[0]), totalBytes: Number(OUT64[1]) };
  }
}
