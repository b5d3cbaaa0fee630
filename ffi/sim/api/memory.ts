/** The calls that allocate and free. */

import {
  hipError_t,
  hipExtent,
  hipHostMallocCoherent,
  hipHostMallocNonCoherent,
  hipMemAttachGlobal,
  hipMemAttachHost,
  hipPitchedPtr,
} from "../../hip/mod.ts";
import { bytesOf } from "../../pointer.ts";
import { pack, unpack } from "../../struct.ts";
import { forbidInStrictCapture } from "../capture.ts";
import type { Allocation } from "../heap.ts";
import type { Machine } from "../machine.ts";
import { demand, type Handlers, output, type Pointer, target } from "../table.ts";

type Calls = `hipMalloc${string}` | "hipFree" | `hipHost${string}` | "hipMemGetInfo";

const PITCH_ALIGNMENT = 256n;

/** Serves the allocation calls. */
export function memoryCalls(
  machine: Machine,
): Pick<Handlers, Exclude<Calls & keyof Handlers, "hipMallocAsync">> {
  const { heap } = machine;

  function allocate(pointer: Pointer, kind: Allocation["kind"], size: bigint): void {
    const put = output(pointer);
    put(0n);
    if (size) put(heap.allocate(kind, machine.device, Number(size)));
  }

  function allocatePitched(width: bigint, height: bigint, depth: bigint): [bigint, bigint] {
    if (!width || !height || !depth) return [0n, 0n];
    const pitch = (width + PITCH_ALIGNMENT - 1n) / PITCH_ALIGNMENT * PITCH_ALIGNMENT;
    const address = heap.allocate("device", machine.device, Number(pitch * height * depth), {
      pitch: Number(pitch),
      width: Number(width),
      height: Number(height),
      depth: Number(depth),
    });
    return [BigInt(address), pitch];
  }

  function free(address: bigint): void {
    forbidInStrictCapture(machine);
    if (!address) return;
    const allocation = heap.find(Number(address));
    demand(allocation?.address === Number(address) && !allocation.isBorrowed);
    machine.finishAll();
    heap.free(allocation);
  }

  return {
    hipMalloc(pointer, size) {
      forbidInStrictCapture(machine);
      allocate(pointer, "device", size);
    },
    hipMallocManaged(pointer, size, flags) {
      demand(size && (flags === hipMemAttachGlobal || flags === hipMemAttachHost));
      allocate(pointer, "managed", size);
    },
    hipHostMalloc(pointer, size, flags) {
      forbidInStrictCapture(machine);
      demand(!(flags & hipHostMallocCoherent && flags & hipHostMallocNonCoherent));
      allocate(pointer, "pinned", size);
    },
    hipMallocPitch(pointer, pitchPointer, width, height) {
      forbidInStrictCapture(machine);
      const [putAddress, putPitch] = [output(pointer), output(pitchPointer)];
      const [address, pitch] = allocatePitched(width, height, 1n);
      putAddress(address);
      putPitch(pitch);
    },
    hipMalloc3D(pointer, extent) {
      forbidInStrictCapture(machine);
      const result = bytesOf(target(pointer, hipPitchedPtr.size));
      const { width, height, depth } = unpack(hipExtent, extent);
      const [ptr, pitch] = allocatePitched(width, height, depth);
      result.set(pack(hipPitchedPtr, { ptr, pitch, xsize: width, ysize: height }));
    },
    hipHostRegister(address, size) {
      demand(address && size);
      const isKnown = heap.find(Number(address)) ?? heap.find(Number(address + size - 1n));
      demand(!isKnown, hipError_t.hipErrorHostMemoryAlreadyRegistered);
      heap.borrow("pinned", machine.device, Number(address), Number(size));
    },
    hipHostUnregister(address) {
      const allocation = heap.find(Number(address));
      const isRegistered = allocation?.address === Number(address) && allocation.isBorrowed;
      demand(
        isRegistered && allocation.kind === "pinned",
        hipError_t.hipErrorHostMemoryNotRegistered,
      );
      machine.finishAll();
      heap.free(allocation);
    },
    hipHostGetDevicePointer(pointer, address, flags) {
      demand(flags === 0 && (heap.find(Number(address))?.kind ?? "device") !== "device");
      output(pointer)(address);
    },
    hipFree: free,
    hipHostFree: free,
    hipMemGetInfo(free, total) {
      if (free) output(free)(heap.freeBytes(machine.device));
      if (total) output(total)(machine.settings.memoryBytes);
    },
  };
}
