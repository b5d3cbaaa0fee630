/** Memory that the library did not allocate: a module's variable, an array, another library's. */

import { hipHostRegisterMapped, hipHostRegisterPortable } from "../../../ffi/hip/mod.ts";
import { addressOf, bytesOf } from "../../../ffi/pointer.ts";
import { OUT64 } from "../out.ts";
import type { Scope } from "../scope.ts";
import { notA, requireInteger } from "../validate.ts";
import { Allocation, type MemoryKind } from "./allocation.ts";

/** Lasts until its owner takes it back. It is no handle of ours, so nothing frees or counts it. */
export class Borrowed extends Allocation {
  readonly #isGone: () => boolean;

  constructor(
    scope: Scope,
    kind: MemoryKind,
    address: bigint,
    byteLength: number,
    isGone: () => boolean,
  ) {
    super(scope, kind, address, byteLength, () => {});
    scope.live.delete(this);
    this.#isGone = isGone;
  }

  override get disposed(): boolean {
    return super.disposed || this.#isGone();
  }

  override get handle(): bigint {
    if (this.#isGone()) throw new TypeError("The buffer's owner was disposed");
    return super.handle;
  }

  override requireForGraph(): void {
    if (this.disposed) throw new TypeError("The graph's buffer was disposed");
  }
}

/** Memory that something else allocated from the same runtime. */
export function adopt(scope: Scope, address: bigint, byteLength: number): Allocation {
  if (typeof address !== "bigint") throw notA("address", "a bigint", address);
  const end = address + BigInt(requireInteger("byteLength", byteLength, 1));
  const { backend, index } = scope.device;
  scope.device.enter();
  const at = `0x${address.toString(16)}`;
  const memory = address === BigInt.asUintN(64, address) ? backend.memoryAt(address) : undefined;
  if (!memory) throw new RangeError(`The runtime knows of no memory at ${at}`);
  if (memory.kind === "device" && memory.device !== index) {
    throw new TypeError(
      `The memory at ${at} belongs to device ${memory.device}, not device ${index}`,
    );
  }
  // A range of virtual memory may be mapped in several parts.
  for (let known = memory.end; known < end;) {
    const next = backend.memoryAt(known)?.end ?? known;
    if (next === known) {
      throw new RangeError(
        `The allocation has ${known - address} bytes from ${at}, not ${byteLength}`,
      );
    }
    known = next;
  }
  return new Borrowed(scope, memory.kind, address, byteLength, () => scope.closed);
}

class Registered extends Allocation {
  override get handle(): bigint {
    // Its new owner could free it at any time.
    if (this.isTransferred) throw new TypeError("The registered array was transferred");
    return super.handle;
  }
}

/** Pins an array, and keeps it alive for as long. */
export function register(scope: Scope, array: ArrayBufferView): Allocation {
  if (!ArrayBuffer.isView(array)) throw notA("array", "a typed array", array);
  const byteLength = requireInteger("The array's byteLength", array.byteLength, 1);
  if ((array.buffer as ArrayBuffer).resizable) {
    throw new TypeError("A resizable ArrayBuffer cannot be registered");
  }
  if (Allocation.overlaps(array)) {
    throw new TypeError("The array, or a part of it, is pinned already");
  }
  const [api, host] = [scope.device.enter(), addressOf(array)];
  const flags = hipHostRegisterPortable | hipHostRegisterMapped;
  scope.ok("hipHostRegister", api.hipHostRegister(host, BigInt(byteLength), flags));
  const unregister = (): void => {
    scope.device.synchronize();
    scope.ok("hipHostUnregister", scope.device.enter().hipHostUnregister(host));
  };
  using onFailure = new DisposableStack();
  onFailure.defer(unregister);
  scope.ok("hipHostGetDevicePointer", api.hipHostGetDevicePointer(OUT64, host, 0));
  onFailure.move();
  return new Registered(scope, "pinned", OUT64[0], byteLength, unregister, bytesOf(array));
}
