/** Counting, choosing and describing devices. */

import { hipDeviceAttribute_t, hipError_t } from "../hip/mod.ts";
import { DRIVER_ATTRIBUTES } from "./abi.ts";
import { currentDevice, enter, selectDevice } from "./context.ts";
import { type Calls, cu, INVALID_VALUE, toHip } from "./driver.ts";
import { writeInt } from "./views.ts";

const ATTRIBUTES = new Map<number, number>(
  Object.entries(DRIVER_ATTRIBUTES).map((
    [name, attribute],
  ) => [hipDeviceAttribute_t[name as keyof typeof DRIVER_ATTRIBUTES], attribute]),
);

const int = new Int32Array(new ArrayBuffer(4));
let knownCount = 0;

/** The number of visible devices, which is fixed once the driver has started. */
export function deviceCount(): number {
  return knownCount ||= cu.cuDeviceGetCount(int) === 0 ? int[0] : 0;
}

function checkDevice(device: number): number {
  return device >= 0 && device < deviceCount() ? 0 : hipError_t.hipErrorInvalidDevice;
}

/** A device's compute capability as one number, such as 90. */
export function capability(device: number): number {
  const read = (attribute: number): number => {
    if (cu.cuDeviceGetAttribute(int, attribute, device) === 0) return int[0];
    throw new RangeError(`There is no NVIDIA device ${device}`);
  };
  return read(DRIVER_ATTRIBUTES.hipDeviceAttributeComputeCapabilityMajor) * 10 +
    read(DRIVER_ATTRIBUTES.hipDeviceAttributeComputeCapabilityMinor);
}

/** The device calls. A `CUdevice` is the device's ordinal. */
export const deviceCalls: Calls<`hip${"" | "Get" | "Set"}Device${string}`> = {
  hipGetDeviceCount: (count) => count ? writeInt(count, deviceCount()) : INVALID_VALUE,
  hipGetDevice: (device) => device ? writeInt(device, currentDevice()) : INVALID_VALUE,
  hipSetDevice(device) {
    const status = checkDevice(device);
    if (status === 0) selectDevice(device);
    return status;
  },
  hipDeviceGetName(name, length, device) {
    if (!name || length <= 0) return INVALID_VALUE;
    return toHip(checkDevice(device) || cu.cuDeviceGetName(name, length, device));
  },
  hipDeviceGetPCIBusId(busId, length, device) {
    if (!busId || length <= 0) return INVALID_VALUE;
    return toHip(checkDevice(device) || cu.cuDeviceGetPCIBusId(busId, length, device));
  },
  hipDeviceGetAttribute(value, hipAttribute, device) {
    const attribute = ATTRIBUTES.get(hipAttribute);
    if (!value || attribute === undefined) return INVALID_VALUE;
    return toHip(checkDevice(device) || cu.cuDeviceGetAttribute(value, attribute, device));
  },
  hipDeviceSynchronize: () => toHip(enter() || cu.cuCtxSynchronize()),
};
