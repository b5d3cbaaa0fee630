/** Loading code and launching its kernels. */

import { unserved } from "../core.ts";
import { enter } from "./context.ts";
import { type Calls, cu, INVALID_VALUE, toHip } from "./driver.ts";

/** The module calls. `extra` is not served: its list ends differently in the two APIs. */
export const moduleCalls: Calls<`hip${"Module" | "Func"}${string}`> = {
  hipModuleLoadData(module, image) {
    if (!module || image === 0n) return INVALID_VALUE;
    return toHip(enter() || cu.cuModuleLoadData(module, image));
  },
  hipModuleUnload: (module) => toHip(enter() || cu.cuModuleUnload(module)),
  hipModuleGetFunction(kernel, module, name) {
    if (!kernel || !name) return INVALID_VALUE;
    return toHip(enter() || cu.cuModuleGetFunction(kernel, module, name));
  },
  hipModuleGetGlobal: (address, size, module, name) =>
    name ? toHip(enter() || cu.cuModuleGetGlobal_v2(address, size, module, name)) : INVALID_VALUE,
  hipFuncGetAttribute(value, attribute, kernel) {
    return value
      ? toHip(enter() || cu.cuFuncGetAttribute(value, attribute, kernel))
      : INVALID_VALUE;
  },
  hipModuleLaunchKernel(kernel, gx, gy, gz, bx, by, bz, sharedBytes, stream, params, extra) {
    if (extra) return unserved("hipModuleLaunchKernel");
    return toHip(
      enter() ||
        cu.cuLaunchKernel(kernel, gx, gy, gz, bx, by, bz, sharedBytes, stream, params, null),
    );
  },
};

/** The size in bytes of each parameter of a loaded kernel. */
export function parameterSizes(kernel: bigint): number[] {
  const offset = new BigUint64Array(1);
  const size = new BigUint64Array(1);
  const sizes: number[] = [];
  while (true) {
    const status = enter() || cu.cuFuncGetParamInfo(kernel, BigInt(sizes.length), offset, size);
    if (status === INVALID_VALUE) return sizes; // The driver's only way to give the count.
    if (status !== 0) throw new Error(`cuFuncGetParamInfo failed with CUDA error ${status}`);
    sizes.push(Number(size[0]));
  }
}
