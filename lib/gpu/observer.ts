/** What the GPU layer tells an observer. */

import { notify, type Observer, observers } from "../../ffi/observer.ts";
import type { Gpu } from "./gpu.ts";
import type { ParameterType } from "./kernel/arguments.ts";
import { Scope } from "./scope.ts";
import { stateOf } from "./state.ts";

/** What the layer knows, and its HIP calls do not show. */
export type Fact =
  /** This is about to be compiled, or taken from the cache, and then loaded. */
  | { kind: "source"; source: string; options: readonly string[]; kernels: readonly string[] }
  /** This is about to be loaded, with these symbols for kernels' C++ names. */
  | { kind: "image"; symbols: Readonly<Record<string, string>> }
  | { kind: "kernel"; handle: bigint; signature: readonly ParameterType[] };

/** Probing, compiling and diagnosing, which a repro does without. */
export interface Aside {
  kind: "aside";
}

/** A step is work whose HIP calls are the toolkit's, and not the program's own. */
export interface GpuObserver<Step = Aside> extends Observer {
  /** A fact about the runtime with this `Backend.instance`. */
  told?(fact: Fact, instance: object): void;
  /** A step begins. Steps within it are not reported. */
  begin?(step: Step): void;
  /** It has ended, by returning or by throwing. */
  end?(step: Step): void;
}

/**
 * Has an observer hear of this thread's work until `gpu` is disposed. It hears all of that work,
 * because some of it, such as `addressOf` and `expectEqual`, names no `Gpu`.
 */
export function observe<O extends Observer>(gpu: Gpu, observer: O): void {
  observers.push(observer);
  stateOf(Scope, gpu).observations.defer(() => observers.splice(observers.indexOf(observer), 1));
}

/** Reports a fact. */
export function tell({ instance }: { instance: object }, fact: Fact): void {
  notify<GpuObserver>((observer) => observer.told?.(fact, instance));
}

let depth = 0;

/** Runs a step. */
export function runStep<Step, T>(step: Step, run: () => T): T {
  if (depth++ === 0) notify<GpuObserver<Step>>((observer) => observer.begin?.(step));
  try {
    return run();
  } finally {
    if (--depth === 0) notify<GpuObserver<Step>>((observer) => observer.end?.(step));
  }
}

/** Runs work that a repro does without. */
export function aside<T>(run: () => T): T {
  return runStep<Aside, T>({ kind: "aside" }, run);
}
