/** Chooses a backend. An explicit choice is obeyed or fails, and a broken node never gets `sim`. */

import { loadAmdWithDevice } from "./amd/mod.ts";
import { type Backend, type BackendName, UnavailableError } from "./backend.ts";
import { exists } from "./libc.ts";
import { loadNvidia } from "./nvidia/mod.ts";
import { namingPermissions, setting } from "./permission.ts";
import { loadSim, type SimOptions } from "./sim/mod.ts";

/** Which backend to use. What is left out comes from the environment, or else is detected. */
export interface SelectOptions {
  /** The platform. Overrides `DENO_HIP_BACKEND`. */
  readonly backend?: BackendName;
  /** libamdhip64, or a folder that has it, which implies `amd`. Overrides `DENO_HIP_LIBRARY`. */
  readonly library?: string;
  /** Settings for `sim`, should that be chosen. */
  readonly sim?: SimOptions;
  /** Called in place of the warning when `sim` is chosen for want of a GPU. It may throw. */
  readonly onFallback?: () => void;
}

/** All that choosing depends on. Each loader gives a backend that has a device, or throws. */
export interface Machine {
  setting(name: string): string | undefined;
  exists(path: string): boolean;
  amd(library?: string): Backend;
  nvidia(): Backend;
  sim(options?: SimOptions): Backend;
  /** Hears that `sim` was chosen for want of a GPU. */
  fellBack(): void;
}

const NAMES: readonly BackendName[] = ["amd", "nvidia", "sim"];

const FALLBACK_WARNING = "deno-hip: no GPU was found, so this runs on the simulator and tests no " +
  "hardware. Set DENO_HIP_BACKEND to sim to choose that, or to amd to forbid it.";
let hasWarned = false;

const THIS_MACHINE: Machine = {
  setting,
  exists: (path) => Deno.build.os === "linux" && exists(path),
  amd: loadAmdWithDevice,
  nvidia: loadNvidia,
  sim: loadSim,
  fellBack() {
    if (!hasWarned) console.error(FALLBACK_WARNING);
    hasWarned = true;
  },
};

/**
 * A backend that has at least one device: the one asked for, or else AMD, then NVIDIA, and `sim`
 * only on a machine with no sign of either, which is said once on standard error.
 *
 * @throws {UnavailableError} If it cannot be used, with the cause and a remedy.
 * @throws {RangeError} If a backend's name is unknown, or a library comes with any but `amd`.
 */
export function selectBackend(options: SelectOptions = {}): Backend {
  return selectOn(THIS_MACHINE, options);
}

/**
 * The device that `DENO_HIP_DEVICE` names, or else 0.
 *
 * @throws {RangeError} If it is not the index of one of `count` devices.
 */
export function defaultDevice(count: number): number {
  const text = setting("DENO_HIP_DEVICE")?.trim() || "0";
  if (/^\d+$/.test(text) && (Number(text) < count || count === 0)) return Number(text);
  throw new RangeError(
    `DENO_HIP_DEVICE must be a whole number from 0 to ${count - 1}, not ${JSON.stringify(text)}`,
  );
}

/** {@linkcode selectBackend} for any machine. */
export function selectOn(machine: Machine, options: SelectOptions): Backend {
  const { backend, library } = namingPermissions(() => request(machine, options));
  const sim = () => namingPermissions(() => machine.sim(options.sim));
  if (backend === "sim") return sim();

  const amd = () => attempt(() => machine.amd(library));
  const nvidia = () => attempt(() => machine.nvidia());
  const outcome = backend === "amd"
    ? amd()
    : backend === "nvidia"
    ? nvidia()
    : detect(machine, amd, nvidia);
  if (outcome === undefined) {
    (options.onFallback ?? machine.fellBack)();
    return sim();
  }
  if (!(outcome instanceof UnavailableError)) return outcome;
  if (outcome.message.includes("--backend sim")) throw outcome;
  throw new UnavailableError(
    outcome.reason,
    outcome.message.replace(/\.?$/, ";"),
    "or use --backend sim, which tests no hardware.",
  );
}

/** What the options and the environment ask for. No variable is read that could not matter. */
function request(machine: Machine, options: SelectOptions): SelectOptions {
  const explicit = options.backend !== undefined || options.library !== undefined;
  const source = explicit ? "backend" : "DENO_HIP_BACKEND";
  const name = explicit ? options.backend : machine.setting(source);
  const backend = NAMES.find((known) => known === `${name}`.toLowerCase());
  if (name !== undefined && !backend) {
    throw new RangeError(`${source} must be one of ${NAMES.join(", ")}, but is "${name}"`);
  }

  const ruledOut = explicit && backend !== "amd";
  const library = options.library ?? (ruledOut ? undefined : machine.setting("DENO_HIP_LIBRARY"));
  if (library === undefined) return { backend };
  if (backend === undefined || backend === "amd") return { backend: "amd", library };
  throw new RangeError(
    `${explicit ? "library" : "DENO_HIP_LIBRARY"} names AMD's runtime, but ${source} is ${backend}`,
  );
}

type Outcome = Backend | UnavailableError;

/** The first with a device, or the failure that fits, or nothing if there is no GPU stack. */
function detect(
  machine: Machine,
  tryAmd: () => Outcome,
  tryNvidia: () => Outcome,
): Outcome | undefined {
  const amd = tryAmd();
  if (!(amd instanceof UnavailableError)) return amd;
  const nvidia = tryNvidia();
  if (!(nvidia instanceof UnavailableError)) return nvidia;

  // A driver says more about which GPUs a machine has than a library does.
  if (machine.exists("/dev/kfd")) return amd;
  if (machine.exists("/dev/nvidiactl")) return nvidia;
  return [amd, nvidia].find(({ reason }) => reason !== "no-library");
}

/** Loads a backend or says why not. A denial says nothing about the machine, so it is thrown. */
function attempt(load: () => Backend): Outcome {
  try {
    return namingPermissions(load);
  } catch (error) {
    if (error instanceof UnavailableError && error.reason !== "no-deno-permission") return error;
    throw error;
  }
}
