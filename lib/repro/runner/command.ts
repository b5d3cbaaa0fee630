/** A script's command line: the shared flags, the scenario's own, and the cases that they select. */

import type { OpenOptions } from "../../gpu/gpu.ts";
import {
  describeFlags,
  type Flags,
  type FlagValues,
  parseFlags,
  spell,
  UsageError,
  valuesOf,
} from "./flags.ts";
import type { Case, CaseBody, Planning, Scenario } from "./scenario.ts";

const SHARED_FLAGS = {
  backend: { kind: "text", choices: ["amd", "nvidia", "sim"], help: "the platform to run on" },
  library: { kind: "text", placeholder: "PATH", help: "libamdhip64 to load; give two to compare" },
  device: { kind: "index", default: 0, help: "the device to run on" },
  filter: { kind: "text", help: "run only the cases whose name has this text" },
  list: { kind: "switch", help: "list the cases, and run none" },
  json: { kind: "switch", help: "print a JSON report and nothing else" },
  junit: { kind: "text", placeholder: "FILE", help: "write JUnit XML" },
  html: { kind: "text", placeholder: "FILE", help: "write a self-contained page" },
  repeat: { kind: "integer", min: 1, default: 1, help: "trials of each case in each process" },
  processes: { kind: "integer", min: 1, max: 256, default: 1, help: "concurrent, fresh processes" },
  timeout: { kind: "seconds", default: 300, help: "the longest that one trial may take" },
  "emit-cpp": { kind: "text", placeholder: "FILE", help: "write the first failing case as C++" },
  trace: { kind: "switch", help: "print each HIP call on standard error" },
  "sim-fault": {
    kind: "text",
    placeholder: "SPEC",
    help: "run on sim with a fault, as in drop:xcd=5",
  },
  help: { kind: "switch", help: "print this" },
} as const satisfies Flags;

/** A case that was selected. */
export interface Planned extends Omit<Exclude<Case, CaseBody>, "run"> {
  readonly scenario: string;
  readonly name: string;
  readonly run: CaseBody;
}

/** A parsed command line. */
export class Command {
  readonly scenarios: readonly Scenario[];
  readonly options: FlagValues<typeof SHARED_FLAGS>;
  /** The runtimes to run on, one after another. */
  readonly runtimes: readonly OpenOptions[];
  /** Whether any of the scenario's own flags was given. */
  readonly custom: boolean;
  readonly inventory: boolean;
  readonly #own: Flags;
  readonly #given: Map<string, unknown[]>;

  constructor(scenarios: readonly Scenario[], args: readonly string[]) {
    this.scenarios = scenarios;
    this.#own = scenarios.length === 1 && scenarios[0].flags || {};
    const clash = Object.keys(this.#own).find((name) => name in SHARED_FLAGS);
    if (clash) throw new TypeError(`A scenario cannot declare the shared flag ${spell(clash)}`);
    const help = !("h" in this.#own) && args.includes("-h") || args.includes("--help");
    this.#given = parseFlags({ ...this.#own, ...SHARED_FLAGS }, help ? ["--help"] : args);
    this.inventory = scenarios.some(({ inventory }) => inventory);
    if (this.inventory && !this.#given.has("device")) this.#given.set("device", ["all"]);
    this.options = valuesOf(SHARED_FLAGS, this.#given);
    this.custom = Object.keys(this.#own).some((name) => this.#given.has(name));

    const { backend, "sim-fault": faults } = this.options;
    const libraries = this.#given.get("library") as string[] | undefined;
    if (faults && (libraries || backend && backend !== "sim")) {
      throw new UsageError("--sim-fault is allowed only with --backend sim");
    }
    if (libraries && backend && backend !== "amd") {
      throw new UsageError("--library is allowed only with --backend amd");
    }
    this.runtimes = faults
      ? [{ backend: "sim", sim: { faults } }]
      : libraries?.map((library) => ({ library })) ?? [{ backend }];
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
    const filter = this.options.filter?.trim().toLowerCase();
    if (filter === undefined) return all;
    const labels = ({ scenario, name }: Planned): string[] =>
      [`${scenario}: ${name}`, `${scenario} ${name}`, name].map((label) => label.toLowerCase());
    // A whole name selects that case alone, even if it is also a part of longer names.
    const exact = all.filter((one) => labels(one).includes(filter));
    const chosen = exact.length > 0
      ? exact
      : all.filter((one) => labels(one).some((label) => label.includes(filter)));
    if (chosen.length > 0) return chosen;
    throw new UsageError(`--filter ${JSON.stringify(filter)} matches no case. --list shows them`);
  }

  help(invocation: string): string {
    const own = describeFlags(this.#own);
    return [
      `Usage: ${invocation} [flags]`,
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
      "Exit: 0 passed; 1 a case failed, crashed or timed out; 2 bad usage; 3 nothing could run.",
    ].join("\n");
  }
}

/** Words as one shell command. */
export function shellCommand(words: readonly string[]): string {
  const quote = (word: string): string =>
    /^[\w@%+=:,./-]+$/.test(word) ? word : `'${word.replaceAll("'", `'\\''`)}'`;
  return words.map(quote).join(" ");
}
