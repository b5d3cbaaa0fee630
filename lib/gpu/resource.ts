/** Lifetime: every HIP object has one owner, which is disposed once and then refuses use. */

import type { KnownBug } from "../../ffi/backend.ts";
import type { Device } from "./device.ts";
import { runAll } from "./errors.ts";
import { refusal } from "./known_bugs.ts";

/**
 * The resources made through one `Gpu`.
 * @internal
 */
export class Scope {
  readonly device: Device;
  readonly allowKnownBugs: boolean;
  readonly live: Set<Resource> = new Set();
  /** Whether its `Gpu` has been disposed. */
  closed = false;

  constructor(device: Device, allowKnownBugs: boolean) {
    this.device = device;
    this.allowKnownBugs = allowKnownBugs;
  }

  /** Whether this runtime has a bug that the user has not asked to reach. */
  avoids(bug: KnownBug): boolean {
    return !this.allowKnownBugs && this.device.backend.knownBugs.has(bug);
  }

  /** Refuses a call that would hit such a bug. */
  avoid(bug: KnownBug): void {
    if (this.avoids(bug)) throw refusal(bug, this.device.backend.runtimeVersion);
  }

  disposeAll(): void {
    runAll([...this.live].reverse().map((resource) => () => resource[Symbol.dispose]()));
  }
}

/** The owner of one HIP handle. Disposing it twice is harmless, and any other use then throws. */
export abstract class Resource implements Disposable {
  /** @ignore */
  readonly scope: Scope;
  /** @ignore */
  readonly device: Device;
  readonly #noun: string;
  readonly #handle: bigint;
  #disposed = false;

  /** @ignore */
  constructor(scope: Scope, noun: string, handle: bigint) {
    this.scope = scope;
    this.device = scope.device;
    this.#noun = noun;
    this.#handle = handle;
    scope.live.add(this);
  }

  /** HIP's handle, for calls through `gpu.raw`. */
  get handle(): bigint {
    if (this.#disposed) throw new TypeError(`The ${this.#noun} was disposed`);
    return this.#handle;
  }

  /** Whether it has been disposed. */
  get disposed(): boolean {
    return this.#disposed;
  }

  /**
   * The handle, provided that it belongs to this device.
   * @ignore
   */
  handleOn(device: Device): bigint {
    if (device !== this.device) throw this.foreignTo(device);
    return this.handle;
  }

  /** @ignore */
  foreignTo(device: Device): TypeError {
    const owner = device.backend === this.device.backend
      ? `device ${this.device.index}, not device ${device.index}`
      : "another backend";
    return new TypeError(`The ${this.#noun} belongs to ${owner}`);
  }

  /**
   * Throws if a graph can no longer use this.
   * @ignore
   */
  requireForGraph(): void {
    if (this.#disposed) throw new TypeError(`The graph's ${this.#noun} was disposed`);
  }

  /** @ignore */
  protected abstract release(handle: bigint): void;

  /** Releases the handle. During a capture, or while a host node is pending, that is put off. */
  [Symbol.dispose](): void {
    if (this.#disposed) return;
    this.#disposed = true;
    this.scope.live.delete(this);
    this.device.runtime.disposals++;
    this.device.runtime.whenFree(() => this.release(this.#handle));
  }
}
