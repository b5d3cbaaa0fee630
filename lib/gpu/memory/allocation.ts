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

/** What AMD's runtime aligns an allocation to, and each row of a pitched one. */
export const ALIGNMENT = 256;

/** The allocations that the host sees within each `ArrayBuffer`. */
const owners = new WeakMap<ArrayBufferLike, Set<Allocation>>();

export class Allocation extends ResourceState {
  readonly kind: MemoryKind;
  readonly byteLength: number;
  /** Its handle, without the check that it can still be used. */
  readonly address: bigint;
  /** The rows in one slice, if it is from `hipMalloc3D`. */
  sliceRows = Infinity;
  readonly #free: (() => void) | undefined;
  /** Whether `#bytes` is the user's own array, which outlives this. */
  readonly #isUsers: boolean;
  /** Other devices that have copied to or from it. Freeing waits only for its own device. */
  #visitors: Set<Device> | undefined;
  #bytes: Uint8Array | undefined;

  /** `free` takes the place of `hipFree`. `bytes` is the array that this memory is. */
  constructor(
    scope: Scope,
    kind: MemoryKind,
    address: bigint,
    byteLength: number,
    free?: () => void,
    bytes?: Uint8Array,
  ) {
    super(scope, "buffer", address);
    this.kind = kind;
    this.byteLength = byteLength;
    this.address = address;
    this.#free = free;
    this.#isUsers = bytes !== undefined;
    if (bytes) this.#show(bytes);
  }

  /** The memory as the host sees it. A pending host node keeps it until the release. */
  get bytes(): Uint8Array<ArrayBuffer> {
    return (this.#bytes ?? this.#show(bytesAt(this.handle, this.byteLength))) as Uint8Array<
      ArrayBuffer
    >;
  }

  #show(bytes: Uint8Array): Uint8Array {
    owners.set(bytes.buffer, (owners.get(bytes.buffer) ?? new Set<Allocation>()).add(this));
    return this.#bytes = bytes;
  }

  /** Whether the user has moved `bytes` into an `ArrayBuffer` that is beyond our reach. */
  protected get isTransferred(): boolean {
    return this.#bytes?.length === 0;
  }

  /** The allocation whose `bytes` an array lies within. */
  static under(array: ArrayBufferView): Allocation | undefined {
    const { buffer, byteOffset, byteLength } = array;
    return owners.get(buffer)?.values().find(({ bytes }) =>
      byteOffset >= bytes.byteOffset && byteOffset + byteLength <= bytes.byteOffset + bytes.length
    );
  }

  /** Whether any byte of an array is among an allocation's `bytes`. */
  static overlaps({ buffer, byteOffset, byteLength }: ArrayBufferView): boolean {
    return [...owners.get(buffer) ?? []].some(({ bytes }) =>
      byteOffset < bytes.byteOffset + bytes.length && bytes.byteOffset < byteOffset + byteLength
    );
  }

  /** Checks that a copy issued on `device` may touch it. */
  visitFrom(device: Device): void {
    if (device.backend !== this.device.backend) throw this.foreignTo(device);
    if (device !== this.device) (this.#visitors ??= new Set()).add(device);
  }

  protected release(address: bigint): void {
    const [view, isTransferred] = [
      this.#bytes?.buffer as ArrayBuffer | undefined,
      this.isTransferred,
    ];
    this.#bytes = undefined;
    if (view) owners.get(view)!.delete(this);
    if (view && !this.#isUsers) {
      // The ArrayBuffer that it moved to cannot be detached, and would crash whoever read it.
      if (isTransferred) return this.device.synchronize();
      view.transfer(0);
    }
    for (const visitor of this.#visitors ?? []) visitor.synchronize();
    this.free(address);
  }

  protected free(address: bigint): void {
    if (this.#free) return this.#free();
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
  const out = pack(hipPitchedPtr, {});
  const [call, status] = depth === undefined
    ? ["hipMallocPitch", api.hipMallocPitch(OUT64, OUT64.subarray(1), size.width, size.height)]
    : ["hipMalloc3D", api.hipMalloc3D(out, pack(hipExtent, { ...size, depth: BigInt(depth) }))];
  // Up to HIP 6.1, a GPU with no image support, such as an MI300, refuses both calls.
  if (!scope.exact && scope.handled(status) === hipError_t.hipErrorInvalidValue) {
    const pitch = Math.ceil(widthBytes / ALIGNMENT) * ALIGNMENT;
    return { allocation: allocate(scope, "device", pitch * rows), pitch };
  }
  allocated(scope, call, status, widthBytes * rows);
  const { ptr, pitch } = depth === undefined
    ? { ptr: OUT64[0], pitch: OUT64[1] }
    : unpack(hipPitchedPtr, out);
  const allocation = new Allocation(scope, "device", ptr, Number(pitch) * rows);
  if (depth !== undefined) allocation.sliceRows = height;
  return { allocation, pitch: Number(pitch) };
}
