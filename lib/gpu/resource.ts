/** Lifetime: every HIP object has one owner, which is disposed once and then refuses use. */

import type { Device } from "./device.ts";
import type { Scope } from "./scope.ts";
import { Facade, stateOf } from "./state.ts";

export abstract class ResourceState implements Disposable {
  static readonly described: string = "a Resource";
  readonly scope: Scope;
  readonly device: Device;
  readonly #noun: string;
  readonly #handle: bigint;
  #disposed = false;

  constructor(scope: Scope, noun: string, handle: bigint) {
    this.scope = scope;
    this.device = scope.device;
    this.#noun = noun;
    this.#handle = handle;
    scope.live.add(this);
  }

  get handle(): bigint {
    if (this.#disposed) throw new TypeError(`The ${this.#noun} was disposed`);
    return this.#handle;
  }

  get disposed(): boolean {
    return this.#disposed;
  }

  /** The handle, for a user who may change the object behind the library's back. */
  expose(): bigint {
    return this.handle;
  }

  /** The handle, provided that it belongs to this device. */
  handleOn(device: Device): bigint {
    if (device !== this.device) throw this.foreignTo(device);
    return this.handle;
  }

  foreignTo(device: Device): TypeError {
    const owner = device.backend === this.device.backend
      ? `device ${this.device.index}, not device ${device.index}`
      : "another backend";
    return new TypeError(`The ${this.#noun} belongs to ${owner}`);
  }

  /** Throws if a graph can no longer use this. */
  requireForGraph(): void {
    if (this.#disposed) throw new TypeError(`The graph's ${this.#noun} was disposed`);
  }

  protected abstract release(handle: bigint): void;

  [Symbol.dispose](): void {
    if (this.#disposed) return;
    this.#disposed = true;
    this.scope.live.delete(this);
    this.device.runtime.disposals++;
    this.device.runtime.whenFree(() => this.release(this.#handle));
  }
}

/** The owner of one HIP handle. Disposing it twice is harmless, and any other use then throws. */
export abstract class Resource extends Facade implements Disposable {
  /** HIP's handle, for calls through `gpu.raw`. */
  get handle(): bigint {
    return stateOf(ResourceState, this).expose();
  }

  /** Whether it has been disposed. */
  get disposed(): boolean {
    return stateOf(ResourceState, this).disposed;
  }

  /** Releases the handle. During a capture, or while a host node is pending, that is put off. */
  [Symbol.dispose](): void {
    stateOf(ResourceState, this)[Symbol.dispose]();
  }
}
