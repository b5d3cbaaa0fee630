/** Target ids, such as `gfx942:sramecc+:xnack-`: a processor, then its feature flags. */

/** What comes before a target id in the names that the toolchain writes. */
export const TRIPLE = "amdgcn-amd-amdhsa--";

/** The processors that each generic target stands for. */
const FAMILIES = new Map([
  ["gfx9-generic", /^gfx90[02469c]$/],
  ["gfx9-4-generic", /^gfx9[45].$/],
  ["gfx10-1-generic", /^gfx101.$/],
  ["gfx10-3-generic", /^gfx103.$/],
  ["gfx11-generic", /^gfx11[05].$/],
  ["gfx12-generic", /^gfx120.$/],
]);

/** A target without its feature flags. */
export function processorOf(target: string): string {
  return target.split(":")[0];
}

/** Whether code runs on a device. Code that leaves a feature out runs with it on or off. */
export function runsOn(code: string, device: string, allowGeneric: boolean): boolean {
  const [processor, ...required] = code.split(":");
  const [deviceProcessor, ...features] = device.split(":");
  const inFamily = allowGeneric && FAMILIES.get(processor)?.test(deviceProcessor) === true;
  return (processor === deviceProcessor || inFamily) &&
    required.every((feature) => features.includes(feature));
}
