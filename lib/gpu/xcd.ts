/** Which XCD (compute die) a thread runs on, and which ones a device has. */

import { compileModule } from "./kernel/module.ts";
import { allocateBuffer } from "./memory/buffers.ts";
import { aside } from "./observer.ts";
import type { Scope } from "./scope.ts";

/** HIP source that defines `xcd_id()` and `cu_id()`. */
export const XCD_SOURCE = `
#if defined(__gfx940__) || defined(__gfx941__) || defined(__gfx942__) || defined(__gfx950__) || defined(__HIP_SIM__)
__device__ inline unsigned xcd_id() { return __builtin_amdgcn_s_getreg(6164); }  // HW_REG_XCC_ID
__device__ inline unsigned cu_id() { return __smid() & 63; }
#elif defined(__CUDA_ARCH__)
__device__ inline unsigned xcd_id() { return 0; }
__device__ inline unsigned cu_id() { unsigned sm; asm("mov.u32 %0, %%smid;" : "=r"(sm)); return sm; }
#else
__device__ inline unsigned xcd_id() { return 0; }
__device__ inline unsigned cu_id() { return __smid(); }
#endif`;

const SOURCE = `${XCD_SOURCE}
extern "C" __global__ void count_workgroups(unsigned* counts) {
  if (threadIdx.x == 0) atomicAdd(counts + xcd_id(), 1u);
}`;

/** The XCDs that workgroups really land on. */
export function probeXcds(scope: Scope): readonly number[] {
  return aside(() => {
    using module = compileModule(scope, SOURCE, {});
    const seen = new Uint32Array(16);
    using counts = allocateBuffer(scope, seen.byteLength);
    const grid = 2 * scope.device.limits.computeUnits;
    counts.write(seen);
    module.kernel("count_workgroups", ["ptr"]).launch({ grid, block: 64 }, counts);
    if (counts.read({ into: seen }).reduce((sum, one) => sum + one) !== grid) {
      throw new Error("The XCD probe's counts came back damaged");
    }
    return Object.freeze([...seen.keys()].filter((id) => seen[id] > 0));
  });
}
