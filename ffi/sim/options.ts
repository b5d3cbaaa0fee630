/** The simulator's settings, from options or from the environment. */

import { readVariable } from "../permission.ts";
import { type Fault, parseFaults, wholeNumber } from "./faults.ts";

/** What machine to simulate. */
export type SimOptions = {
  /** Devices, 0 to 8. The default is 1. */
  devices?: number;
  /** XCDs on each device, 1 to 8. The default is 8. */
  xcds?: number;
  /** Memory on each device. The default is 8 GiB. */
  memoryBytes?: number;
  /** Decides the order of graph nodes that are ready together. The default is 0. */
  seed?: number;
  /** Faults to plant, such as `drop:xcd=5`. See docs/sim.md. */
  faults?: string;
};

/** Checked options, with nothing left out. */
export interface Settings extends Readonly<Required<Omit<SimOptions, "faults">>> {
  /** The planted faults. */
  readonly faults: readonly Fault[];
}

const MIB = 2 ** 20;
const MAX_SEED = 2 ** 32 - 1;
const MAX_MEMORY_MIB = 2 ** 20;

/** Checks options and fills in the defaults. */
export function settingsOf(options: SimOptions, faultsName = "sim.faults"): Settings {
  const devices = wholeNumber("sim.devices", options.devices ?? 1, 0, 8);
  const xcds = wholeNumber("sim.xcds", options.xcds ?? 8, 1, 8);
  const { memoryBytes = 8192 * MIB, faults = "" } = options;
  return {
    devices,
    xcds,
    memoryBytes: wholeNumber("sim.memoryBytes", memoryBytes, 1, MAX_MEMORY_MIB * MIB),
    seed: wholeNumber("sim.seed", options.seed ?? 0, 0, MAX_SEED),
    faults: parseFaults(faultsName, faults, { devices, xcds }),
  };
}

function numberVariable(name: string, low: number, high: number): number | undefined {
  const text = readVariable(name);
  return text === undefined ? undefined : wholeNumber(name, text, low, high);
}

/** The settings that the `DENO_HIP_SIM_*` variables give. One that is unreadable counts as unset. */
export function settingsFromEnvironment(): Settings {
  const memoryMib = numberVariable("DENO_HIP_SIM_MEMORY_MIB", 1, MAX_MEMORY_MIB);
  return settingsOf({
    devices: numberVariable("DENO_HIP_SIM_DEVICES", 0, 8),
    xcds: numberVariable("DENO_HIP_SIM_XCDS", 1, 8),
    memoryBytes: memoryMib && memoryMib * MIB,
    seed: numberVariable("DENO_HIP_SIM_SEED", 0, MAX_SEED),
    faults: readVariable("DENO_HIP_SIM_FAULT"),
  }, "DENO_HIP_SIM_FAULT");
}
