/** HIP's current device, on top of the driver's primary contexts. */

import { cu } from "./driver.ts";

const contexts = new Map<number, bigint>();
let device = 0;
let context = 0n;
let attached = false;

/** The device that this thread's calls go to. */
export function currentDevice(): number {
  return device;
}

/** The current device's context. Valid once {@linkcode enter} has succeeded. */
export function currentContext(): bigint {
  return context;
}

/** Changes the current device. Its context, which is slow to make, waits until a call needs it. */
export function selectDevice(ordinal: number): void {
  if (ordinal !== device) attached = false;
  device = ordinal;
}

/** Makes the current device's context current. Success is 0, so `enter() || call()` chains. */
export function enter(): number {
  return attached ? 0 : attach();
}

function attach(): number {
  if (!contexts.has(device)) {
    const out = new BigUint64Array(1);
    const status = cu.cuDevicePrimaryCtxRetain(out, device);
    if (status !== 0) return status;
    contexts.set(device, out[0]);
  }
  context = contexts.get(device)!;
  const status = cu.cuCtxSetCurrent(context);
  attached = status === 0;
  return status;
}
