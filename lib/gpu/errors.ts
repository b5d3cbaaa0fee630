/** The errors that the layer throws, beside `RangeError` and `TypeError` for misuse. */

import { hipError_t, hiprtcResult } from "../../ffi/hip/mod.ts";
import { KNOWN_BUGS, type KnownBug } from "../../ffi/known_bugs.ts";

/** The name that a value has in one of HIP's enums. */
export function enumName(values: Readonly<Record<string, number>>, value: number): string {
  return Object.keys(values).find((name) => values[name] === value) ?? `unknown (${value})`;
}

/** A HIP or hiprtc call returned an error. */
export class HipError extends Error {
  /** The class's name. */
  override readonly name: string = "HipError";
  /** The function that failed, such as `hipMalloc`. */
  readonly call: string;
  /** The status that it returned. */
  readonly code: number;
  /** HIP's name for that status, such as `hipErrorOutOfMemory`. */
  readonly codeName: string;

  /** Describes a failed call. `detail` ends the message. */
  constructor(call: string, code: number, detail?: string) {
    const codeName = enumName(call.startsWith("hiprtc") ? hiprtcResult : hipError_t, code);
    super(`${call} failed with ${codeName} (${code})${detail ? `: ${detail}` : ""}`);
    this.call = call;
    this.code = code;
    this.codeName = codeName;
  }
}

/** Kernel source did not compile. */
export class CompileError extends HipError {
  /** The class's name. */
  override readonly name = "CompileError";
  /** What the compiler printed. */
  readonly log: string;

  /** Describes a failed compilation. */
  constructor(code: number, log: string) {
    super("hiprtcCompileProgram", code, `\n${log.trimEnd()}`);
    this.log = log;
  }
}

/** An executable graph could not take another graph's parameters. */
export class GraphUpdateError extends HipError {
  /** The class's name. */
  override readonly name = "GraphUpdateError";
  /** HIP's `hipGraphExecUpdateResult`, such as `hipGraphExecUpdateErrorTopologyChanged`. */
  readonly reason: string;

  /** Describes a refused update. */
  constructor(reason: string) {
    super("hipGraphExecUpdate", hipError_t.hipErrorGraphExecUpdateFailure, reason);
    this.reason = reason;
  }
}

/** A call would meet a bug of the runtime that the library cannot repair. */
export class KnownBugError extends TypeError {
  /** The class's name. */
  override readonly name = "KnownBugError";
  /** The bug's key in `KNOWN_BUGS`. */
  readonly id: KnownBug;

  /** Describes the bug, and says what to do instead. */
  constructor(id: KnownBug, version: string, remedy: string) {
    super(
      `Known bug ${id} in HIP ${version}: ${KNOWN_BUGS[id].symptom.replace(/\.$/, "")}. ` +
        `${remedy}, or open({ allowKnownBugs: ["${id}"] }) to make the call anyway`,
    );
    this.id = id;
  }
}

/** Runs every action even if some throw, and then throws the first error. */
export function runAll(actions: Iterable<() => void>): void {
  const errors: unknown[] = [];
  for (const action of actions) {
    try {
      action();
    } catch (error) {
      errors.push(error);
    }
  }
  if (errors.length > 0) throw errors[0];
}
