/** One block from one of HIP's allocators. */

import { hipError_t, hipExtent, hipMemAttachGlobal, hipPitchedPtr } from "../../../ffi/hip/mod.ts";
import { granted } from "../../../ffi/permission.ts";
import { bytesAt } from "../../../ffi/pointer.ts";
import { pack, unpack } from "../../../ffi/struct.ts";
import type { Device } from "../device.ts";
import { HipError } from "../errors.ts";
import { formatCount, formatSize } from "../format.ts";
import { OUT64 } from "../out.ts";
import { ResourceState } from "../resource.ts";
import type { Scope } from "../scope.ts";
import { requireInteger } from "../validate.ts";

/** Where memory lives. */
export type MemoryKind = "device" | "managed" | "pinned";

const owners = new WeakMap<ArrayBufferLike, Allocation>();

export class Allocation extends ResourceState {
  readonly kind: MemoryKind;
  readonly byteLength: number;
  /** Other devices that have copied to or from it. Freeing waits only for its own device. */
  #visitors: Set<Device> | undefined;
  #bytes: Uint8Array<ArrayBuffer> | undefined;

  constructor(scope: Scope, kind: MemoryKind, address: bigint, byteLength: number) {
    super(scope, "buffer", address);
    this.kind = kind;
    this.byteLength = byteLength;
  }

  /** The memory as the host sees it. A pending host node keeps it until the release. */
  get bytes(): Uint8Array<ArrayBuffer> {
    if (!this.#bytes) {
      this.#bytes = bytesAt(this.handle, this.byteLength);
      owners.set(this.#bytes.buffer, this);
    }
    return this.#bytes;
  }

  /** The allocation whose `bytes` an array is a view of. */
  static under({ buffer }: ArrayBufferView): Allocation | undefined {
    return owners.get(buffer);
  }

  /** Checks that a copy issued on `device` may touch it. */
  visitFrom(device: Device): void {
    if (device.backend !== this.device.backend) throw this.foreignTo(device);
    if (device !== this.device) (this.#visitors ??= new Set()).add(device);
  }

  protected release(address: bigint): void {
    const view = this.#bytes?.buffer;
    this.#bytes = undefined;
    if (view && !view.detached) view.transfer(0);
    for (const visitor of this.#visitors ?? []) visitor.synchronize();
    this.free(address);
  }

  protected free(address: bigint): void {
    const call = this.kind === "pinned" ? "hipHostFree" : "hipFree";
    this.scope.ok(call, this.device.enter()[call](address));
  }
}

/** Throws unless an allocation succeeded, and says how much memory there is if it ran out. */
export function allocated(scope: Scope, call: string, status: number, byteLength: number): void {
  if (status !== hipError_t.hipErrorOutOfMemory) return scope.ok(call, status);
  scope.handled(status);
  const { freeBytes, totalBytes } = scope.device.memory();
  const mib = (bytes: number): string => `${formatCount(Math.floor(bytes / 2 ** 20))} MiB`;
  const free = call === "hipHostMalloc" && granted({ name: "sys", kind: "systemMemoryInfo" })
    ? `the host has ${mib(Deno.systemMemoryInfo().available)} free`
    : `device ${scope.device.index} has ${mib(freeBytes)} free of ${mib(totalBytes)}`;
  throw new HipError(call, status, `asked for ${formatSize(byteLength)}, and ${free}`);
}

/** Allocates linear memory. */
export function allocate(scope: Scope, kind: MemoryKind, byteLength: number): Allocation {
  const size = BigInt(requireInteger("byteLength", byteLength, 1));
  const api = scope.device.enter();
  const [call, status] = kind === "device"
    ? ["hipMalloc", api.hipMalloc(OUT64, size)]
    : kind === "pinned"
    ? ["hipHostMalloc", api.hipHostMalloc(OUT64, size, 0)]
    : ["hipMallocManaged", api.hipMallocManaged(OUT64, size, hipMemAttachGlobal)];
  allocated(scope, call, status, byteLength);
  return new Allocation(scope, kind, OUT64[0], byteLength);
}

/** Allocates padded rows, and slices of them if there is a `depth`. */
export function allocatePitched(
  scope: Scope,
  widthBytes: number,
  height: number,
  depth: number | undefined,
): { allocation: Allocation; pitch: number } {
  const rows = height * (depth ?? 1);
  // HIP multiplies the padded width by the rows in 64 bits, without checking for overflow.
  requireInteger("The size in bytes", (widthBytes + 512) * rows, 1);
  const api = scope.device.enter();
  const size = { width: BigInt(widthBytes), height: BigInt(height) };
  let ptr: bigint, pitch: bigint;
  if (depth === undefined) {
    const status = api.hipMallocPitch(OUT64, OUT64.subarray(1), size.width, size.height);
    allocated(scope, "hipMallocPitch", status, widthBytes * rows);
    [ptr, pitch] = OUT64;
  } else {
    const out = pack(hipPitchedPtr, {});
    const status = api.hipMalloc3D(out, pack(hipExtent, { ...size, depth: BigInt(depth) }));
    allocated(scope, "hipMalloc3D", status, widthBytes * rows);
    ({ ptr, pitch } = unpack(hipPitchedPtr, out));
  }
  const allocation = new Allocation(scope, "device", ptr, Number(pitch) * rows);
  return { allocation, pitch: Number(pitch) };
}
