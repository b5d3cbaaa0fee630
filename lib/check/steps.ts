/** Lets a runner count a case's checks, and an exporter record them beside the HIP calls. */

import type { ParameterType } from "../gpu/kernel/arguments.ts";
import type { ParsedPattern } from "../gpu/memory/pattern.ts";
import type { Layout } from "../gpu/memory/span.ts";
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
  | { kind: "poison"; range: Range; byte: number }
  /** `layout` holds `content`. If there is a `poison`, the rest of `range` holds that. */
  | {
    kind: "expect";
    range: Range;
    layout: Layout;
    content: ParsedPattern;
    poison?: number;
    writers?: Writers;
  }
  /** The last HIP call returned `status`, and should have returned `expected`. */
  | { kind: "status"; status: number; expected: number }
  | { kind: "equal"; what: string; actual: unknown; expected: unknown }
  /** Probing, compiling and diagnosing, which a repro does without. */
  | { kind: "aside" };

/** What the layer knows, and its HIP calls do not show. */
export type Fact =
  /** This is about to be compiled, or taken from the cache, and then loaded. */
  | { kind: "source"; source: string; options: readonly string[]; kernels: readonly string[] }
  /** This is about to be loaded, with these symbols for kernels' C++ names. */
  | { kind: "image"; symbols: Readonly<Record<string, string>> }
  | { kind: "kernel"; handle: bigint; signature: readonly ParameterType[] };

/** Hears of steps. */
export interface Observer {
  /** Whether checks must run on the host, even where the case asks for the device. */
  readonly hostOnly?: boolean;
  /** A step begins. Steps within it are not reported. */
  begin?(step: Step): void;
  /** It has ended, by returning or by throwing. */
  end?(step: Step): void;
  /** A check of memory has its outcome. */
  found?(findings: Findings): void;
  /** A fact about the runtime with this `Backend.instance`. */
  told?(fact: Fact, instance: object): void;
  /** A long operation has reached a new stage. */
  progress?(text: string): void;
}

const observers = new Set<Observer>();
let depth = 0;

/** Adds an observer until the result is disposed. */
export function observe(observer: Observer): Disposable {
  observers.add(observer);
  return { [Symbol.dispose]: () => void observers.delete(observer) };
}

/** Runs a step. */
export function step<T>(description: Step, run: () => T): T {
  if (depth++ === 0) { for (const observer of observers) observer.begin?.(description); }
  try {
    return run();
  } finally {
    if (--depth === 0) { for (const observer of observers) observer.end?.(description); }
  }
}

/** Reports the outcome of a check, and returns it. */
export function found(findings: Findings): Findings {
  for (const observer of observers) observer.found?.(findings);
  return findings;
}

/** Reports a fact. */
export function tell({ instance }: { instance: object }, fact: Fact): void {
  for (const observer of observers) observer.told?.(fact, instance);
}

/** Reports a stage of a long operation. */
export function progress(text: string): void {
  for (const observer of observers) observer.progress?.(text);
}

/** Whether an observer wants every check on the host. */
export function hostOnly(): boolean {
  return [...observers].some((observer) => observer.hostOnly);
}
