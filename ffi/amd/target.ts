/** Target ids, such as `gfx942:sramecc+:xnack-`: a processor, then its feature flags. */

/** A triple, whose architecture and environment vary with the LLVM, and then a target id. */
const ISA_NAME = /(?:^|-)amd(?:gcn|gpu([\w.]*))-amd-amdhsa\b.*?(gfx.*)?$/s;

/**
 * The target id in a name that the toolchain wrote, unless that is not for AMD's HSA runtime. It is
 * `gfx942` for `amdgcn-amd-amdhsa--gfx942`, `amdgcn-amd-amdhsa-unknown-gfx942` and
 * `amdgpu9.42-amd-amdhsa` alike.
 */
export function targetOf(name: string): string | undefined {
  const [, subarchitecture, target] = ISA_NAME.exec(name) ?? [];
  return target ?? (subarchitecture ? `gfx${subarchitecture.replace(".", "")}` : undefined);
}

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
