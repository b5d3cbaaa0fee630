/** A script's command line: the shared flags, the scenario's own, and the cases that they select. */

import { readVariable } from "../../../ffi/permission.ts";
import {
  describeFlags,
  type Flags,
  type FlagValues,
  parseFlags,
  placeholderOf,
  spell,
  UsageError,
  valuesOf,
} from "./flags.ts";
import type { RuntimeChoice } from "./protocol.ts";
import type { Case, CaseBody, Planning, Scenario } from "./scenario.ts";

const FILE = { kind: "text", placeholder: "FILE" } as const;
const SEVERAL = { kind: "text", repeatable: true } as const;

const SHARED_FLAGS = {
  backend: { kind: "text", choices: ["amd", "nvidia", "sim"], help: "the platform to run on" },
  library: { ...SEVERAL, placeholder: "PATH", help: "libamdhip64 to load; give two to compare" },
  env: { ...SEVERAL, placeholder: "NAME=A,B", help: "run with each value of a variable" },
  device: { kind: "index", repeatable: true, help: "the devices to run on, at once" },
  "expect-devices": { kind: "integer", min: 1, help: "fail if there are fewer devices" },
  "expect-xcds": { kind: "integer", min: 1, help: "fail if a device has fewer XCDs" },
  filter: { ...SEVERAL, help: "run only the cases whose name has this text" },
  list: { kind: "switch", help: "list the cases, and run none" },
  repeat: { kind: "integer", min: 1, default: 1, help: "trials of each case in each process" },
  processes: { kind: "integer", min: 1, max: 256, default: 1, help: "concurrent, fresh processes" },
  timeout: { kind: "seconds", default: 300, help: "the longest that one trial may take" },
  "try-switches": { kind: "switch", help: "find the runtime's switches that cure a failure" },
  json: { kind: "switch", help: "print a JSON report and nothing else" },
  junit: { ...FILE, help: "write JUnit XML" },
  html: { ...FILE, help: "write a self-contained page" },
  markdown: { ...FILE, help: "write the text of an issue for ROCm" },
  prometheus: { ...FILE, help: "write metrics for node_exporter" },
  "emit-cpp": { ...FILE, help: "write the first failing case as C++" },
  trace: { kind: "switch", help: "print each HIP call on standard error" },
  "sim-fault": {
    ...SEVERAL,
    placeholder: "SPEC",
    help: "run on sim with a fault, as in drop:xcd=5",
  },
  help: { kind: "switch", help: "print this" },
} as const satisfies Flags;

const MAX_COMBINATIONS = 256;

/** Every combination of `--env NAME=A,B`. A value may hold `\,` for a comma. */
function combinations(settings: readonly string[]): Record<string, string>[] {
  const byName = new Map<string, string[]>();
  for (const setting of settings) {
    const [, name, list] = setting.match(/^\s*([a-z_]\w*)\s*=(.*)$/is) ?? [];
    if (!name) {
      throw new UsageError(`--env must be NAME=VALUE or NAME=A,B, not ${JSON.stringify(setting)}`);
    }
    const values = list.split(/(?<!\\),/).map((value) => value.replaceAll("\\,", ",").trim());
    byName.set(name, [...new Set([...byName.get(name) ?? [], ...values])]);
  }
  let all: Record<string, string>[] = [{}];
  for (const [name, values] of byName) {
    if (all.length * values.length > MAX_COMBINATIONS) {
      throw new UsageError(`--env may give at most ${MAX_COMBINATIONS} combinations`);
    }
    all = all.flatMap((env) => values.map((value) => ({ ...env, [name]: value })));
  }
  return all;
}

/** The device that `open()` would take. */
function usualDevice(): number[] {
  const text = readVariable("DENO_HIP_DEVICE") ?? "0";
  if (/^\s*\d+\s*$/.test(text)) return [Number(text)];
  throw new UsageError(`DENO_HIP_DEVICE must be a device's index, not ${JSON.stringify(text)}`);
}

/** The cases that one `--filter` selects. */
function select(all: readonly Planned[], typed: string): Planned[] {
  const filter = typed.trim().toLowerCase();
  const labels = ({ scenario, name }: Planned): string[] =>
    [`${scenario}: ${name}`, `${scenario} ${name}`, name].map((label) => label.toLowerCase());
  // A whole name selects that case alone, even if it is also a part of longer names.
  const exact = all.filter((one) => one.knownBug === filter || labels(one).includes(filter));
  const chosen = exact.length > 0
    ? exact
    : all.filter((one) => labels(one).some((label) => label.includes(filter)));
  if (chosen.length > 0) return chosen;
  throw new UsageError(`--filter ${JSON.stringify(filter)} matches no case. --list shows them`);
}

/** A case that was selected. */
export interface Planned extends Omit<Exclude<Case, CaseBody>, "run"> {
  readonly scenario: string;
  readonly name: string;
  readonly run: CaseBody;
}

/** A parsed command line. */
export class Command {
  readonly scenarios: readonly Scenario[];
  /** What was typed. */
  readonly args: readonly string[];
  readonly options: FlagValues<typeof SHARED_FLAGS>;
  /** The runtimes to run on, one after another. */
  readonly runtimes: readonly RuntimeChoice[];
  /** The variables to run each with, one combination after another. */
  readonly combinations: readonly Record<string, string>[];
  readonly devices: "all" | readonly number[];
  readonly severalDevices: boolean;
  /** The files that it reads. */
  readonly inputs: readonly string[];
  /** Whether any of the scenario's own flags was given. */
  readonly custom: boolean;
  readonly inventory: boolean;
  readonly #own: Flags;
  readonly #given: Map<string, unknown[]>;

  constructor(scenarios: readonly Scenario[], args: readonly string[]) {
    this.scenarios = scenarios;
    this.args = args;
    this.#own = scenarios.length === 1 && scenarios[0].flags || {};
    const clash = Object.keys(this.#own).find((name) => name in SHARED_FLAGS);
    if (clash) throw new TypeError(`A scenario cannot declare the shared flag ${spell(clash)}`);
    const help = !("h" in this.#own) && args.includes("-h") || args.includes("--help");
    this.#given = parseFlags({ ...this.#own, ...SHARED_FLAGS }, help ? ["--help"] : args);
    this.inventory = scenarios.some(({ inventory }) => inventory);
    this.options = valuesOf(SHARED_FLAGS, this.#given);
    this.custom = Object.keys(this.#own).some((name) => this.#given.has(name));
    this.inputs = Object.keys(this.#own).filter((name) => this.#own[name].positional)
      .flatMap((name) => this.#given.get(name) as string[] ?? []);

    const { backend, device, env, library: libraries } = this.options;
    const everyDevice = this.inventory || scenarios.some(({ node }) => node);
    const devices = device.length > 0 ? device : everyDevice ? ["all"] : usualDevice();
    this.devices = devices.includes("all")
      ? "all"
      : (devices as number[]).toSorted((a, b) => a - b);
    this.severalDevices = this.devices === "all" || this.devices.length > 1;

    const faults = this.options["sim-fault"].join(";");
    if (faults && (libraries.length > 0 || backend && backend !== "sim")) {
      throw new UsageError("--sim-fault is allowed only with --backend sim");
    }
    if (libraries.length > 0 && backend && backend !== "amd") {
      throw new UsageError("--library is allowed only with --backend amd");
    }
    this.runtimes = libraries.length > 0
      ? libraries.map((library) => ({ backend: "amd", library }))
      : [faults ? { backend: "sim", faults } : { backend }];
    this.combinations = combinations(env);
    const overriding = {
      DENO_HIP_DEVICE: "--device",
      DENO_HIP_BACKEND: this.runtimes[0].backend && "--backend",
      DENO_HIP_LIBRARY: libraries.length > 0 && "--library",
      DENO_HIP_SIM_FAULT: faults && "--sim-fault",
    };
    for (const [name, flag] of Object.entries(overriding)) {
      if (flag && name in this.combinations[0]) {
        throw new UsageError(`--env cannot set ${name}, which ${flag} decides`);
      }
    }
  }

  /** The selected cases, in order. */
  plan(device: Planning["device"], seed: number): Planned[] {
    const all = this.scenarios.flatMap((scenario) => {
      const given = this.scenarios.length === 1 ? this.#given : new Map();
      const flags = valuesOf(scenario.flags ?? {}, given);
      const cases = scenario.cases(flags, { custom: this.custom, seed, device });
      return Object.entries(cases).map(([name, body]): Planned => ({
        scenario: scenario.name,
        name,
        ...typeof body === "function" ? { run: body } : body,
      }));
    });
    const { filter } = this.options;
    const chosen = new Set(filter.flatMap((text) => select(all, text)));
    return filter.length > 0 ? all.filter((one) => chosen.has(one)) : all;
  }

  help(invocation: string): string {
    const own = describeFlags(this.#own);
    const positional = Object.values(this.#own).filter((flag) => flag.positional);
    return [
      `Usage: ${[invocation, ...positional.map(placeholderOf)].join(" ")} [flags]`,
      "",
      ...this.scenarios.map(({ name, description }) =>
        [name, description].filter(Boolean).join(": ")
      ),
      ...own.length > 0 ? ["", "Its own flags:", ...own] : [],
      "",
      "Shared flags:",
      ...describeFlags(SHARED_FLAGS),
      "",
      "Sizes: 10013, 0x2000, 256M, 4MiB or 1_000_000. K, M and G are powers of 1024.",
      "Exit: 0 passed; 1 a case failed, crashed or timed out; 2 bad usage; 3 not all could run.",
    ].join("\n");
  }
}
