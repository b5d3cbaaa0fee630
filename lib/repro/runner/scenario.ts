/** What a script declares: its flags and its cases. */

import type { poison } from "../../check/poison.ts";
import type { Gpu } from "../../gpu/gpu.ts";
import type { Flags, FlagValues } from "./flags.ts";
import type { CaseParameters, CaseReport } from "../report/schema.ts";

/** What a case may put in its own report. */
export type CaseDetails = Pick<CaseReport, "parameters" | "knownBug" | "coverage" | "ecc">;

/** What a case is given. */
export interface CaseContext {
  /** The device, with known bugs allowed. Whatever the case leaves live is disposed after it. */
  readonly gpu: Gpu;
  /** As the library's, except that a clash with the expected value reruns the case with another. */
  readonly poison: typeof poison;
  /** Ends the case as skipped, because it does not apply here. */
  skip(reason: string): never;
  /** Ends the case as skipped, for lack of something that should be here. The run does not pass. */
  missing(reason: string): never;
  /** Sets fields of the case's report, which are kept even if it then crashes or hangs. */
  record(details: CaseDetails): void;
  /** Adds a remark to the case's report. */
  note(text: string): void;
  /** Says what a long case is doing. */
  progress(text: string): void;
  /** Present when a case runs again, with the parameters that its report then had. */
  readonly rerun?: {
    readonly purpose: "export" | "switches";
    readonly parameters?: CaseParameters;
  };
  /**
   * Runs the case's `thread` on this many host threads, which start together, and gives what each
   * returned. Their checks count as the case's. `data` and the results are copied, as messages are.
   */
  threads(count: number, data?: unknown): Promise<unknown[]>;
}

/** What one thread of a case is given. Its `gpu` is its own, on the run's device. */
export interface ThreadContext extends Omit<CaseContext, "threads"> {
  /** Which thread this is, from 0. */
  readonly index: number;
  /** How many there are. */
  readonly count: number;
  /** What was passed to `threads`. */
  readonly data: unknown;
  /** Waits until every thread has come as far, or has ended. */
  barrier(): void;
}

/** The body of a case. It passes if it returns, having made at least one check. */
export type CaseBody = (context: CaseContext) => unknown;

/** A case, alone or with settings. */
export type Case = CaseBody | {
  /** The body. */
  readonly run: CaseBody;
  /** The body of the threads that `run` starts. It shares no JavaScript state with `run`. */
  readonly thread?: (context: ThreadContext) => unknown;
  /** It may damage the process, so later cases get a fresh one. */
  readonly isolated?: boolean;
  /** It may run for any time: `--timeout` counts from its last `progress`. */
  readonly long?: boolean;
  /** What tells it from its siblings, as JSON. Its report has them, and so `group` does. */
  readonly parameters?: CaseParameters;
  /** The id of the runtime's known bug that a failure of it shows. */
  readonly knownBug?: string;
  /** The cell that it fills in the report's matrix of XCDs. */
  readonly pair?: CaseReport["pair"];
  /** Remarks for its report, which are kept even if it crashes or hangs. */
  readonly notes?: string[];
};

/** What `cases` may ask, beside the flags' values. */
export interface Planning {
  /** Whether any of the scenario's own flags was given, which asks for just that one case. */
  readonly custom: boolean;
  /** A random 32-bit number, the same in every process of one run. */
  readonly seed: number;
  /** The device, for cases that depend on it. Asking opens it, even for `--list`. */
  device(): Gpu;
}

/** Failures that a scenario finds alike. */
export interface Grouping {
  /** What they have in common. */
  readonly title: string;
  /** The failures, smallest first. */
  readonly cases: readonly CaseReport[];
  /** The flags that run just the smallest. */
  readonly args: readonly string[];
}

/** A family of cases. */
export interface Scenario<F extends Flags = Flags> {
  /** Its name in reports. */
  readonly name: string;
  /** A sentence for `--help`. */
  readonly description?: string;
  /** Its own flags. */
  readonly flags?: F;
  /** It runs on every device by default, and its report lists the libraries and variables. */
  readonly inventory?: boolean;
  /** It judges the node: it runs on every device by default, and on `sim` only if told to. */
  readonly node?: boolean;
  /** The cases by name, in order. It may throw `UsageError`, and must give the same each time. */
  cases(flags: FlagValues<F>, planning: Planning): Record<string, Case>;
  /** Sums up many cases of one device. The terminal then shows only the smallest of each group. */
  group?(cases: readonly CaseReport[]): Grouping[];
}

/**
 * Declares a scenario, so that the types of its flags reach its cases. Pass it to `run`.
 *
 * @example
 * ```ts
 * import { scenario } from "../../../mod.ts";
 *
 * export const unalignedFill = scenario({
 *   name: "unaligned_fill",
 *   flags: { size: { kind: "size", default: 10_013 } },
 *   cases: ({ size }) => ({
 *     "offset 3"({ gpu, poison }) {
 *       using buffer = gpu.malloc(size);
 *       const poisoned = poison(buffer);
 *       buffer.subarray(3).memset(0x42);
 *       poisoned.expect(buffer.subarray(3), 0x42);
 *     },
 *   }),
 * });
 * ```
 */
export function scenario<const F extends Flags = Record<never, never>>(
  definition: Scenario<F>,
): Scenario<F> {
  return definition;
}
