/** The JSON report. Users store these, so fields are only ever added. */

import type { RocmLibrary } from "../../../ffi/amd/mod.ts";
import type { BackendName } from "../../../ffi/backend.ts";
import type { Findings } from "../../check/findings.ts";
import type { Coverage, EccCounts } from "../../check/screen/mod.ts";

/** How a case ended. */
export type Status = "pass" | "fail" | "skip" | "crash" | "timeout";

/** One GPU. */
export interface DeviceReport {
  /** HIP's number for it, which masks can change. */
  index: number;
  /** The product's name. */
  name?: string;
  /** Its compile target, such as `gfx942`. */
  arch?: string;
  /** Its PCI address. */
  busId?: string;
  /** The XCDs that a probe kernel saw. Absent if no kernel could run. */
  xcdCount?: number;
  /** Its memory. */
  memoryBytes?: number;
  /** How its card is partitioned, such as `SPX` or `CPX`, if the driver says. */
  partitionMode?: string;
}

/** Where the cases ran. Only `host` is certain to be known when no runtime could be loaded. */
export interface Environment {
  /** `SLURMD_NODENAME` if set, else the host name. */
  host: string;
  /** With `sim`, no hardware was tested. */
  backend?: BackendName;
  /** The runtime library that was really loaded. */
  library?: string;
  /** That library's version. */
  runtimeVersion?: string;
  /** From doctor: the ROCm libraries that were really loaded. */
  libraries?: RocmLibrary[];
  /** From doctor: why there are none. */
  libraryError?: string;
  /** The devices that were asked for. */
  devices: DeviceReport[];
  /** The masks and runtime variables that were set. */
  variables?: Record<string, string>;
  /** The operating system, with its kernel's release. */
  os?: string;
  /** The host's processor. */
  cpu?: string;
  /** Deno's version. */
  deno?: string;
  /** When the run began, in ISO 8601. */
  startedAt?: string;
  /** What a reader must know about the whole run, such as that no hardware was tested. */
  notice?: string;
}

/** Failures out of trials, with each process's first trial also counted apart. */
export interface Trials {
  /** All trials that ran. */
  total: number;
  /** Those that failed, crashed or timed out. */
  failed: number;
  /** The first trials, one for each process. */
  first: number;
  /** Those of them that failed, crashed or timed out. */
  firstFailed: number;
}

/** What tells a case from its siblings, as JSON. */
export type CaseParameters = { readonly [name: string]: unknown };

export type { Coverage, EccCounts };

/** One case on one device. After several trials, the details are those of the most telling. */
export interface CaseReport extends Partial<Findings> {
  /** The scenario's name. */
  scenario: string;
  /** The case's name. */
  name: string;
  /** The device's index. */
  device: number;
  /** How it ended. */
  status: Status;
  /** Why it did not pass. */
  reason?: string;
  /** For a skip: the case does not apply here, or something that should be here is `missing`. */
  skipped?: "not-applicable" | "missing";
  /** What tells it from its siblings. */
  parameters?: CaseParameters;
  /** The id of the runtime's known bug that a failure of it shows. */
  knownBug?: string;
  /** What it tested, if it screened the device. */
  coverage?: Coverage;
  /** The driver's counts before and after it, where there are any. */
  ecc?: { before: EccCounts; after: EccCounts };
  /** There were fewer devices or XCDs than `--expect-devices` or `--expect-xcds` asked for. */
  shortfall?: { of: "devices" | "xcds"; expected: number; found: number };
  /** The checks that it made. A case with none does not pass. */
  checks?: number;
  /** Its time, over all trials. */
  seconds?: number;
  /** Remarks by the case. */
  notes?: string[];
  /** The end of a crashed process's output, or an unexpected error's stack. */
  log?: string;
  /** Present with `--repeat` or `--processes`. */
  trials?: Trials;
  /** The XCD that wrote and the one that read. Cases with this make up a matrix. */
  pair?: { writer: number; reader: number };
}

/** Failures that have something in common. */
export interface FailureGroup {
  /** The scenario's name. */
  scenario: string;
  /** What they have in common. */
  title: string;
  /** How many cases there are. */
  count: number;
  /** The name of the smallest. */
  smallest: string;
  /** The device that it failed on. */
  device: number;
  /** A shell command that runs just that one. */
  command: string;
}

/** A case of a report. */
export type CaseId = Pick<CaseReport, "scenario" | "name" | "device">;

/** Failures out of trials, each in a fresh process. */
export type Rate = Pick<Trials, "failed" | "total">;

/** How a failing case fared under one of the runtime's switches. */
export interface SwitchResult extends Rate {
  /** The variable and its value, as `NAME=VALUE`. */
  setting: string;
  /** What it does to the runtime. */
  effect: string;
  /** `unsure` means that no trial failed, but that this could be luck, or that none could run. */
  outcome: "cures" | "fails" | "unsure";
}

/** What `--try-switches` found for one case. */
export interface SwitchSearch extends CaseId {
  /** The case alone, with no switch. */
  baseline: Rate;
  /** The switches, cures first. */
  tried: SwitchResult[];
}

/** What `--emit-cpp` did. */
export interface ExportOutcome extends Partial<CaseId> {
  /** The file that was asked for. */
  path: string;
  /** Why it was not written. */
  error?: string;
  /** The program, if it is short enough to quote. */
  source?: string;
  /** Where it may differ from the run, and why it was not built or run if it was not. */
  notes?: string[];
  /** The compiler that built it. */
  compiler?: string;
  /** How many runs of the built program failed. */
  runs?: Rate;
}

/** What to do about a node. Only `suspect-hardware` means that it should be drained. */
export type AdviceKind =
  | "suspect-hardware"
  | "unexplained"
  | "runtime-bug"
  | "not-tested"
  | "healthy";

/** What a report means for its node. */
export interface Advice {
  /** The most urgent kind that applies. */
  kind: AdviceKind;
  /** The action and its reasons on one line, with the bus id and XCD, or the known bug's id. */
  summary: string;
}

/** One library, with one combination of `--env`, on one host. */
export interface Report {
  /** The format's version. */
  schema: 1;
  /** The shell command that was run. */
  command?: string;
  /** The variables that `--env` set for this run. */
  env?: Record<string, string>;
  /** Where it ran. */
  environment: Environment;
  /** Every case that ended. */
  cases: CaseReport[];
  /** The number of cases with each status. */
  summary: Record<Status, number>;
  /** Whether to drain the node. */
  advice?: Advice;
  /** Present for scenarios that group their failures. */
  groups?: FailureGroup[];
  /** Present with `--try-switches`, for the failures that were tried. */
  switches?: SwitchSearch[];
  /** Present with `--emit-cpp`, in the report that has the exported case. */
  export?: ExportOutcome;
  /** The run was stopped by a signal, so cases are missing. */
  interrupted?: true;
  /** Why nothing could run. */
  error?: string;
}

/** Whether a case failed, crashed or timed out. */
export function wentWrong({ status }: { status: Status }): boolean {
  return status !== "pass" && status !== "skip";
}

/** Whether a case was skipped for lack of something that should be there. */
export function isMissing({ skipped }: Pick<CaseReport, "skipped">): boolean {
  return skipped === "missing";
}

/** Counts cases by status. */
export function summarize(cases: readonly CaseReport[]): Record<Status, number> {
  const summary = { pass: 0, fail: 0, skip: 0, crash: 0, timeout: 0 };
  for (const { status } of cases) summary[status]++;
  return summary;
}
