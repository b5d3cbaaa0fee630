/** The JSON report. Users store these, so fields are only ever added. */

import type { RocmLibrary } from "../../../ffi/amd/mod.ts";
import type { BackendName } from "../../../ffi/backend.ts";
import type { Findings } from "../../check/findings.ts";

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

/** One case on one device. After several trials, the details are those of the first bad one. */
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

/** One library on one host. */
export interface Report {
  /** The format's version. */
  schema: 1;
  /** Where it ran. */
  environment: Environment;
  /** Every case that ended. */
  cases: CaseReport[];
  /** The number of cases with each status. */
  summary: Record<Status, number>;
  /** Present for scenarios that group their failures. */
  groups?: FailureGroup[];
  /** The run was stopped by a signal, so cases are missing. */
  interrupted?: true;
  /** Why nothing could run. */
  error?: string;
}

/** Whether a case failed, crashed or timed out. */
export function wentWrong({ status }: { status: Status }): boolean {
  return status !== "pass" && status !== "skip";
}

/** Counts cases by status. */
export function summarize(cases: readonly CaseReport[]): Record<Status, number> {
  const summary = { pass: 0, fail: 0, skip: 0, crash: 0, timeout: 0 };
  for (const { status } of cases) summary[status]++;
  return summary;
}
