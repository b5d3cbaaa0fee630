/** Allocating and freeing, and telling what an address points at. */

import type { KnownMemory } from "../backend.ts";
import { hipError_t, hipExtent, hipHostMallocWriteCombined, hipPitchedPtr } from "../hip/mod.ts";
import { addressOf, bytesOf } from "../pointer.ts";
import { pack, unpack } from "../struct.ts";
import { DRIVER_CONSTANTS as CU } from "./abi.ts";
import { enter } from "./context.ts";
import { type Calls, cu, INVALID_VALUE, toHip } from "./driver.ts";
import { writeWord } from "./views.ts";

/** The widest access that `cuMemAllocPitch` can be asked to align rows for. */
const WIDEST_ACCESS_BYTES = 16;

function mallocPitch(
  address: ArrayBufferView | null,
  pitch: ArrayBufferView | null,
  width: bigint,
  height: bigint,
): number {
  if (!address || !pitch) return INVALID_VALUE;
  if (width === 0n || height === 0n) return writeWord(address, 0n) || writeWord(pitch, 0n);
  if (width * height >= 2n ** 54n) return hipError_t.hipErrorOutOfMemory; // Padding could overflow.
  return toHip(
    enter() || cu.cuMemAllocPitch_v2(address, pitch, width, height, WIDEST_ACCESS_BYTES),
  );
}

/** The allocation calls. */
export const memoryCalls: Calls<
  `hip${"Malloc" | "Host"}${string}` | "hipFree" | "hipMemGetInfo" | "hipFreeAsync"
> = {
  hipMemGetInfo(free, total) {
    return free && total ? toHip(enter() || cu.cuMemGetInfo_v2(free, total)) : INVALID_VALUE;
  },
  hipMalloc(address, size) {
    if (!address) return INVALID_VALUE;
    return size === 0n ? writeWord(address, 0n) : toHip(enter() || cu.cuMemAlloc_v2(address, size));
  },
  hipMallocAsync(address, size, stream) {
    return address ? toHip(enter() || cu.cuMemAllocAsync(address, size, stream)) : INVALID_VALUE;
  },
  hipFreeAsync: (address, stream) => toHip(enter() || cu.cuMemFreeAsync(address, stream)),
  hipMallocManaged(address, size, flags) {
    return address ? toHip(enter() || cu.cuMemAllocManaged(address, size, flags)) : INVALID_VALUE;
  },
  hipMallocPitch: mallocPitch,
  hipMalloc3D(pitched, extent) {
    if (!pitched) return INVALID_VALUE;
    const { width, height, depth } = unpack(hipExtent, extent);
    const ptr = new BigUint64Array(1);
    const pitch = new BigUint64Array(1);
    const status = mallocPitch(ptr, pitch, width, height * depth);
    if (status !== 0) return status;
    bytesOf(pitched).set(
      pack(hipPitchedPtr, { ptr: ptr[0], pitch: pitch[0], xsize: width, ysize: height }),
    );
    return 0;
  },
  hipHostMalloc(address, size, flags) {
    if (!address) return INVALID_VALUE;
    if (size === 0n) return writeWord(address, 0n);
    // HIP's pinned memory is always mapped into every device.
    const driverFlags = CU.CU_MEMHOSTALLOC_PORTABLE | CU.CU_MEMHOSTALLOC_DEVICEMAP |
      (flags & hipHostMallocWriteCombined ? CU.CU_MEMHOSTALLOC_WRITECOMBINED : 0);
    return toHip(enter() || cu.cuMemHostAlloc(address, size, driverFlags));
  },
  // The flags have the same values in both.
  hipHostRegister: (address, size, flags) =>
    toHip(enter() || cu.cuMemHostRegister_v2(address, size, flags)),
  hipHostUnregister: (address) => toHip(enter() || cu.cuMemHostUnregister(address)),
  hipHostGetDevicePointer: (out, address, flags) =>
    out ? toHip(enter() || cu.cuMemHostGetDevicePointer_v2(out, address, flags)) : INVALID_VALUE,
  // Like HIP, the driver waits for pending work before it frees. An explicit wait would also break
  // a capture on another thread.
  hipFree(address) {
    if (address === 0n) return 0;
    return toHip(enter() || cu.cuMemFree_v2(address));
  },
  hipHostFree(address) {
    if (address === 0n) return 0;
    return toHip(enter() || cu.cuMemFreeHost(address));
  },
};

const QUESTIONS = Int32Array.of(
  CU.CU_POINTER_ATTRIBUTE_MEMORY_TYPE,
  CU.CU_POINTER_ATTRIBUTE_IS_MANAGED,
  CU.CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
  CU.CU_POINTER_ATTRIBUTE_RANGE_SIZE,
  CU.CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
);
const answers = new BigUint64Array(new ArrayBuffer(8 * QUESTIONS.length));
let answerAddresses: BigUint64Array | undefined;

/** The kind of memory at an address. What the driver does not know of counts as pageable. */
export function memoryAt(address: bigint): "device" | "managed" | "pinned" | "pageable" {
  answerAddresses ??= answers.map((_, index) => addressOf(answers) + BigInt(8 * index));
  answers.fill(0n);
  cu.cuPointerGetAttributes(QUESTIONS.length, QUESTIONS, answerAddresses, address);
  if (answers[1] !== 0n) return "managed";
  const type = Number(answers[0]);
  if (type === CU.CU_MEMORYTYPE_DEVICE) return "device";
  return type === CU.CU_MEMORYTYPE_HOST ? "pinned" : "pageable";
}

/** The allocation around an address. */
export function allocationAt(address: bigint): KnownMemory | undefined {
  const kind = enter() ? "pageable" : memoryAt(address);
  if (kind !== "pageable") {
    return { kind, device: Number(answers[4]), end: answers[2] + answers[3] };
  }
}

/** The base of the device allocation around an address, or 0 for any other kind of memory. */
export function deviceAllocationOf(address: bigint): bigint {
  return memoryAt(address) === "device" ? answers[2] : 0n;
}
