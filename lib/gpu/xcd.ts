/** Which XCD (compute die) a thread runs on, and which ones a device has. */

import { compileModule, type Module } from "./kernel/module.ts";
import { allocateBuffer } from "./memory/buffers.ts";
import { aside } from "./observer.ts";
import type { Scope } from "./scope.ts";

/** What `xcd_id()` gives on a target whose dies it does not know how to tell apart. */
const UNKNOWN_XCD = 15;

/**
 * A copy of this size uses the copy engine. HIP makes those of up to half of it with a kernel, which
 * a bad die would spoil.
 */
export const ENGINE_COPY_BYTES = 32 * 1024;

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

// A die is seen even if its stores or its atomics are lost.
const PROBE_KERNEL = `
extern "C" __global__ void find_xcds(unsigned long long* seen, unsigned long long mark) {
  if (threadIdx.x == 0) seen[xcd_id()] = mark, atomicExch(seen + 16 + xcd_id(), mark);
}`;

export const PROBE_SOURCE = XCD_SOURCE + PROBE_KERNEL;

function probe(): { module?: Module } {
  return {};
}

/**
 * Compiles source that has `XCD_SOURCE` in it, and saves the probe a compilation of its own. The
 * module has to last as long as the device's shared resources.
 */
export function compileWithProbe(scope: Scope, source: string): Module {
  return scope.device.shared(probe).module = compileModule(scope, source + PROBE_KERNEL, {});
}

/** The XCDs that workgroups really land on. Empty on a target where that is unknown. */
export function probeXcds(scope: Scope): readonly number[] {
  return aside(() => {
    const module = scope.device.shared(probe).module ?? compileWithProbe(scope, XCD_SOURCE);
    using seen = allocateBuffer(scope, ENGINE_COPY_BYTES);
    const grid = 2 * scope.device.limits.computeUnits;
    // It is many bits from any leftover, so nothing is cleared and a few wrong bits hide no die.
    const mark = 0x00ff_0f33_55aa_ccf0n ^
      BigInt(Math.floor(Math.random() * 2 ** 32)) * 0x1_0000_0001n;
    module.kernel("find_xcds", ["ptr", "u64"]).launch({ grid, block: 64 }, seen, mark);
    const isMark = (word: bigint): boolean =>
      (word ^ mark).toString(2).replaceAll("0", "").length <= 8;
    // One copy is the engine's and the other may be a kernel's. Either can be the faulty one.
    const copies = [seen, seen.subarray(0, 256)].map((view) =>
      new BigUint64Array(view.read().buffer)
    );
    const ids = [...Array(16).keys()].filter((id) =>
      copies.some((words) => isMark(words[id]) || isMark(words[16 + id]))
    );
    if (ids.length === 0) throw new Error("The XCD probe ran, and none of its writes came back");
    return Object.freeze(ids.filter((id) => id !== UNKNOWN_XCD));
  });
}
