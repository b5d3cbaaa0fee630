/** Which XCD (compute die) a thread runs on, and which ones a device has. */

import { compileModule } from "./kernel/module.ts";
import { allocateBuffer } from "./memory/buffers.ts";
import { aside } from "./observer.ts";
import type { Scope } from "./scope.ts";

/** What `xcd_id()` gives on a target whose dies it does not know how to tell apart. */
const UNKNOWN_XCD = 15;

function defined(targets: string): string {
  return targets.split(" ").map((target) => `defined(__${target}__)`).join(" || ");
}

/**
 * HIP source that defines `xcd_id()` and `cu_id()`. They read the hardware, because `__smid()` is
 * packed differently for each target and release, and on gfx12 HIP 7.2 reads the wrong register.
 */
export const XCD_SOURCE = `
__device__ inline unsigned xcd_id() {
#if ${defined("gfx940 gfx941 gfx942 gfx950 HIP_SIM")}
  return __builtin_amdgcn_s_getreg(6164);  // HW_REG_XCC_ID
#elif ${defined("gfx1250 gfx1251 gfx1260")}
  return __builtin_amdgcn_s_sendmsg_rtn(0x87) >> 16 & 15;  // MSG_RTN_GET_SE_AID_ID
#elif ${defined("CUDA_ARCH GFX8 gfx900 gfx902 gfx904 gfx906 gfx908 gfx909 gfx90a gfx90c")} || \\
      ${defined("GFX10 GFX11 gfx1200 gfx1201")}
  return 0;
#else
  return ${UNKNOWN_XCD};
#endif
}
__device__ inline unsigned cu_id() {
#if ${defined("gfx940 gfx941 gfx942 gfx950 HIP_SIM")}
  return __smid() & 63;
#elif defined(__GFX12__)
  unsigned id = __builtin_amdgcn_s_getreg(63511);  // HW_REG_HW_ID1: shader array and WGP
  return (__builtin_amdgcn_s_sendmsg_rtn(0x87) & 15) << 5 | (id >> 16 & 1) << 4 | (id >> 10 & 15);
#elif defined(__CUDA_ARCH__)
  unsigned sm;
  asm("mov.u32 %0, %%smid;" : "=r"(sm));
  return sm;
#else
  return __smid();
#endif
}`;

// A die is seen even if its stores or its atomics are lost, and a few wrong bits make no die.
export const PROBE_SOURCE = `${XCD_SOURCE}
extern "C" __global__ void find_xcds(unsigned* seen) {
  if (threadIdx.x == 0) seen[xcd_id()] = ~0u, atomicOr(seen + 16 + xcd_id(), ~0u);
}`;

/** The XCDs that workgroups really land on. Empty on a target where that is unknown. */
export function probeXcds(scope: Scope): readonly number[] {
  return aside(() => {
    using module = compileModule(scope, PROBE_SOURCE, {});
    const words = new Uint32Array(32);
    using seen = allocateBuffer(scope, words.byteLength);
    const grid = 2 * scope.device.limits.computeUnits;
    seen.write(words);
    module.kernel("find_xcds", ["ptr"]).launch({ grid, block: 64 }, seen);
    seen.read({ into: words });
    const mostlyOnes = (word: number): boolean => word.toString(2).replaceAll("0", "").length > 16;
    const ids = [...Array(16).keys()].filter((id) => [words[id], words[16 + id]].some(mostlyOnes));
    if (ids.length === 0) throw new Error("The XCD probe ran, and none of its writes came back");
    return Object.freeze(ids.filter((id) => id !== UNKNOWN_XCD));
  });
}
