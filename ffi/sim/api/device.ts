/** The calls that choose and describe a device. */

import { hipDeviceAttribute_t as Attribute, hipError_t } from "../../hip/mod.ts";
import { bytesOf, cString } from "../../pointer.ts";
import { forbidInAnyCapture } from "../capture.ts";
import { MAX_SHARED_BYTES, MAX_THREADS, UNITS_PER_XCD } from "../cpp/runtime.ts";
import type { Machine } from "../machine.ts";
import { demand, type Handlers, type Pointer, putInt, refuse, target } from "../table.ts";

type Calls = "hipGetDeviceCount" | `hip${"Get" | "Set"}Device` | `hipDevice${string}`;

/** Writes as much of a string as fits. */
function putString(pointer: Pointer, capacity: number, text: string): void {
  demand(capacity > 0);
  bytesOf(target(pointer, capacity)).set(cString(text.slice(0, capacity - 1)));
}

/** Serves the device calls. The limits are an MI300X's. */
export function deviceCalls(machine: Machine): Pick<Handlers, Calls & keyof Handlers> {
  const { devices, xcds } = machine.settings;
  const attributes = new Map<number, number>([
    [Attribute.hipDeviceAttributeMultiprocessorCount, xcds * UNITS_PER_XCD],
    [Attribute.hipDeviceAttributeMaxThreadsPerBlock, MAX_THREADS],
    [Attribute.hipDeviceAttributeMaxSharedMemoryPerBlock, MAX_SHARED_BYTES],
    [Attribute.hipDeviceAttributeMaxGridDimX, 2 ** 31 - 1],
    [Attribute.hipDeviceAttributeMaxGridDimY, 65_536],
    [Attribute.hipDeviceAttributeMaxGridDimZ, 65_536],
    [Attribute.hipDeviceAttributeMaxBlockDimX, MAX_THREADS],
    [Attribute.hipDeviceAttributeMaxBlockDimY, MAX_THREADS],
    [Attribute.hipDeviceAttributeMaxBlockDimZ, MAX_THREADS],
    [Attribute.hipDeviceAttributeWarpSize, 64],
    [Attribute.hipDeviceAttributeManagedMemory, 1],
  ]);
  const checkDevice = (device: number): void =>
    demand(device >= 0 && device < devices, hipError_t.hipErrorInvalidDevice);

  return {
    hipGetDeviceCount(count) {
      putInt(count, devices);
      demand(devices > 0, hipError_t.hipErrorNoDevice);
    },
    hipGetDevice: (device) => putInt(device, machine.device),
    hipSetDevice(device) {
      checkDevice(device);
      machine.device = device;
    },
    hipDeviceGetName(name, capacity, device) {
      checkDevice(device);
      putString(name, capacity, "Simulated GPU");
    },
    hipDeviceGetPCIBusId(busId, capacity, device) {
      checkDevice(device);
      const text = `0000:0${device + 1}:00.0`;
      putString(busId, capacity, text);
      demand(capacity > text.length);
    },
    hipDeviceGetAttribute(value, attribute, device) {
      checkDevice(device);
      putInt(value, attributes.get(attribute) ?? refuse());
    },
    hipDeviceSynchronize() {
      forbidInAnyCapture(machine, hipError_t.hipErrorStreamCaptureUnsupported);
      machine.stream(0n).finishDevice();
    },
  };
}
