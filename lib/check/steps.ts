/** Lets a runner count a case's checks, and an exporter record them beside the HIP calls. */

import { notify, observers } from "../../ffi/observer.ts";
import { type Aside, type GpuObserver, runStep } from "../gpu/observer.ts";
import type { Part } from "./expectation.ts";
import type { Findings } from "./findings.ts";

/** A range of memory that a step covers. */
export interface Range {
  /** The address of the allocation, or of the host array. */
  readonly base: bigint;
  /** From `base` to the range. */
  readonly offset: number;
  readonly byteLength: number;
}

/** The records of which XCD wrote each `2 ** shift` bytes, in a run with this tag. */
export interface Writers {
  readonly records: bigint;
  readonly tag: number;
  readonly shift: number;
}

/** One thing that the checking code does. The HIP calls made within it are not the case's own. */
export type Step =
  /** `range` is set to `byte`, or to `bytes` where no one value would do, and read back. */
  | { kind: "poison"; range: Range; byte: number; bytes?: Uint8Array; on?: "device" }
  /** Each part holds its `content`. The rest of `range` holds `poisonBytes` or `poison`, if any. */
  | Part & {
    kind: "expect";
    range: Range;
    more?: readonly Part[];
    poison?: number;
    poisonBytes?: Uint8Array;
    writers?: Writers;
    /** Where the case asked for it to run. */
    on?: "device";
  }
  /** The last HIP call returned `status`, and should have returned `expected`. */
  | { kind: "status"; status: number; expected: number }
  | { kind: "equal"; what: string; actual: unknown; expected: unknown }
  | Aside;

/** Hears of checks too. */
export interface CheckObserver extends GpuObserver<Step> {
  /** Whether checks must run on the host, even where the case asks for the device. */
  readonly hostOnly?: boolean;
  /** A check of memory has its outcome. */
  found?(findings: Findings): void;
  /**
   * A check has failed, and is about to use the device again to learn why. `found` follows with
   * more, unless the process hangs or dies first.
   */
  foundSoFar?(findings: Findings): void;
  /** A check of a status or a plain value has failed, whether or not its error is caught. */
  failed?(message: string): void;
  /** A long operation has reached a new stage. */
  progress?(text: string): void;
}

/** Runs a step. */
export const step: <T>(description: Step, run: () => T) => T = runStep;

/** Reports the outcome of a check, and returns it. */
export function found(findings: Findings): Findings {
  notify<CheckObserver>((observer) => observer.found?.(findings));
  return findings;
}

/** Reports wrong bytes before anything more is asked of the device. */
export function foundSoFar(findings: Findings): void {
  notify<CheckObserver>((observer) => observer.foundSoFar?.(findings));
}

/** Reports a failed check that has no findings, and returns its message. */
export function failed(message: string): string {
  notify<CheckObserver>((observer) => observer.failed?.(message));
  return message;
}

/** Reports a stage of a long operation. */
export function progress(text: string): void {
  notify<CheckObserver>((observer) => observer.progress?.(text));
}

/** Whether an observer wants every check on the host. */
export function hostOnly(): boolean {
  return observers.some((observer: CheckObserver) => observer.hostOnly);
}
