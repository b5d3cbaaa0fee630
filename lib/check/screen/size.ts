/** How much of a device's memory a screen takes. */

import { hipDeviceAttribute_t, hipError_t } from "../../../ffi/hip/mod.ts";
import { HipError } from "../../gpu/errors.ts";
import { formatSize } from "../../gpu/format.ts";
import { deviceCount, type Gpu } from "../../gpu/gpu.ts";
import { Scope } from "../../gpu/scope.ts";
import { stateOf } from "../../gpu/state.ts";
import { requireInteger } from "../../gpu/validate.ts";
import { TILE } from "./kernels.ts";
import { TILE_COST, Tiles } from "./tiles.ts";

/** Two tiles for each of eight XCDs. With fewer, a die cannot be told from an address. */
const FEWEST_TILES = 16;
const RUNTIME_BYTES = 256 * 2 ** 20;
const HOST_BYTES = 4 * 2 ** 30;
/** A refused allocation is tried again this much smaller, so many times. */
const STEP_DOWN = 0.98, STEPS_DOWN = 16;

/** The bytes that each of `devices` APUs may take from the memory that they share with the host. */
export function shareOfHost(host: { total: number; available: number }, devices: number): number {
  const kept = Math.min(Math.max(HOST_BYTES, host.total / 10), host.available / 2);
  return (host.available - kept) / devices;
}

function isApu(gpu: Gpu): boolean {
  const value = new Int32Array(1);
  const { hipDeviceAttributeIntegrated } = hipDeviceAttribute_t;
  const status = gpu.raw.hipDeviceGetAttribute(value, hipDeviceAttributeIntegrated, gpu.index);
  // Not every runtime calls an MI300A integrated.
  return status === 0 && value[0] !== 0 || /MI300A/.test(gpu.info.name);
}

function spareBytes(gpu: Gpu): number {
  const { freeBytes } = gpu.memory();
  const spare = freeBytes - Math.min(RUNTIME_BYTES, freeBytes / 4);
  if (!isApu(gpu)) return spare;
  return Math.min(spare, shareOfHost(Deno.systemMemoryInfo(), deviceCount(gpu.backend)));
}

/** Allocates so many bytes, in whole tiles, or a share of what can be spared. */
export function allocateTiles(gpu: Gpu, memory: number | { percent: number }): Tiles {
  const scope = stateOf(Scope, gpu);
  if (typeof memory === "number") {
    requireInteger(
      `memory (at least ${formatSize(FEWEST_TILES * TILE)})`,
      memory,
      FEWEST_TILES * TILE,
    );
    return new Tiles(scope, Math.floor(memory / TILE));
  }
  if (!(memory.percent > 0 && memory.percent <= 100)) {
    throw new RangeError(`memory.percent must be above 0 and up to 100, not ${memory.percent}`);
  }
  // Free memory may be too scattered for one allocation, or may have been taken since.
  let bytes = spareBytes(gpu) * memory.percent / 100;
  for (let steps = 0;; bytes = Math.min(bytes * STEP_DOWN, spareBytes(gpu))) {
    try {
      return new Tiles(scope, Math.max(Math.floor(bytes / TILE_COST), FEWEST_TILES));
    } catch (error) {
      const full = error instanceof HipError && error.code === hipError_t.hipErrorOutOfMemory;
      if (!full || steps++ === STEPS_DOWN) throw error;
    }
  }
}
