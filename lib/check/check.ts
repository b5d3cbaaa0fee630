/** Checks of memory that has not been poisoned, and of what calls return. */

import { hipError_t } from "../../ffi/hip/mod.ts";
import { addressOf, bytesOf } from "../../ffi/pointer.ts";
import { enumName } from "../gpu/errors.ts";
import { extentOf, layoutOf, linear, spanOf } from "../gpu/memory/span.ts";
import { baseOf, type BufferView, type Memory } from "../gpu/memory/views.ts";
import { describe, notA, requireInteger } from "../gpu/validate.ts";
import { describeFindings } from "./describe.ts";
import { examine, findingsOf } from "./diagnose.ts";
import {
  type CheckOptions,
  type Expectation,
  type Expected,
  parsePart,
  wantsDevice,
} from "./expectation.ts";
import type { Findings } from "./findings.ts";
import { countOnDevice } from "./on_device.ts";
import { withOverruns } from "./overruns.ts";
import { failed, found, hostOnly, type Range, step, type Writers } from "./steps.ts";

/** A check failed. */
export class CheckError extends Error {
  /** The class's name. */
  override readonly name = "CheckError";
  /** What was found, if it was a check of memory. */
  readonly findings: Findings | undefined;

  /** Describes a failed check. The message is the `summary`, and then the findings in full. */
  constructor(summary: string, findings?: Findings) {
    super([summary, ...findings ? describeFindings(findings) : []].join("\n"));
    this.findings = findings;
  }
}

/** Returns findings that passed, and throws those that did not. */
export function passed(findings: Findings): Findings {
  if (findings.diagnosis) throw new CheckError(findings.diagnosis.summary, findings);
  return findings;
}

/** Where a buffer or a host array is. */
export function rangeOf(whole: BufferView | Uint8Array): Range {
  const { byteLength } = whole;
  if (whole instanceof Uint8Array) return { base: addressOf(whole), offset: 0, byteLength };
  return { base: spanOf(whole).allocation.handle, offset: whole.byteOffset, byteLength };
}

/** Runs a check as one step, and tells observers what it found. */
export function expectStep(
  expectation: Expectation,
  run: () => Findings,
  how: { writers?: Writers; on?: "device" },
): Findings {
  const { whole, pitch: _, staging: __, ...expected } = expectation;
  const runAll = (): Findings =>
    whole instanceof Uint8Array ? run() : withOverruns(spanOf(whole).allocation.scope, run());
  return found(step({ kind: "expect", range: rangeOf(whole), ...expected, ...how }, runAll));
}

/** Examines memory as one step. */
export function checkStep(expectation: Expectation, onDevice: boolean): Findings {
  return expectStep(
    expectation,
    () => examine(expectation, onDevice),
    onDevice ? { on: "device" } : {},
  );
}

function expectationOf(
  target: Memory | ArrayBufferView,
  expected: Expected,
  options: CheckOptions,
): Expectation {
  const span = ArrayBuffer.isView(target) ? undefined : spanOf(target, "target");
  if (target.byteLength === 0) {
    throw new RangeError("The target is empty: there is nothing to check");
  }
  const layout = span ? layoutOf(span) : linear(0, target.byteLength);
  const part = parsePart(layout, expected, layout.offset, options);
  if (!span) return { whole: bytesOf(target as ArrayBufferView), ...part };
  const whole = baseOf(target as Memory).subarray(span.offset, span.offset + extentOf(span));
  return { whole, ...part, pitch: span.dimensions > 1 ? span.pitch : undefined };
}

/**
 * Downloads a buffer or region, compares every byte, and diagnoses any that are wrong. It takes a
 * host array too. It waits as `hipMemcpy` does, and its buffers take at most 16 MiB at any size.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { check, open } from "../../mod.ts";
 *
 * using gpu = open();
 * using buffer = gpu.malloc(1000);
 * buffer.memset(0x42);
 * buffer.subarray(10, 12).memset(0x43);
 * const { mismatches, diagnosis } = check(buffer, 0x42);
 * assert.deepEqual([mismatches.total, diagnosis?.kind, diagnosis?.bit], [2, "corrupted", 0]);
 * ```
 */
export function check(
  target: Memory | ArrayBufferView,
  expected: Expected,
  options: CheckOptions = {},
): Findings {
  return checkStep(expectationOf(target, expected, options), wantsDevice(options));
}

/** Like `check`, but throws `CheckError` if any byte is wrong. */
export function expect(
  target: Memory | ArrayBufferView,
  expected: Expected,
  options?: CheckOptions,
): Findings {
  return passed(check(target, expected, options));
}

/**
 * Counts wrong bytes in a kernel, at the speed of device memory. It gives no evidence and no
 * diagnosis, and can see data that a copy would miss. Wrong bytes that equal `poison` count as
 * `stillPoison`.
 */
export function checkOnDevice(
  target: Memory,
  expected: Expected,
  { poison }: { poison?: number } = {},
): Findings {
  spanOf(target, "target");
  if (poison !== undefined) requireInteger("poison", poison, 0, 0xff);
  const expectation = expectationOf(target, expected, {}) as Expectation<BufferView>;
  return expectStep(expectation, () => {
    if (hostOnly()) return examine(expectation);
    return findingsOf(expectation, {
      mismatches: countOnDevice({ ...expectation, poison }, { guard: false }),
    });
  }, { on: "device" });
}

/** Throws `CheckError` unless a call through `gpu.raw`, just made, returned this status. */
export function expectStatus(status: number, expected: keyof typeof hipError_t): void {
  if (!Object.hasOwn(hipError_t, expected)) throw notA("expected", "a hipError_t name", expected);
  step({ kind: "status", status, expected: hipError_t[expected] }, () => {
    if (status === hipError_t[expected]) return;
    const actual = `${enumName(hipError_t, status)} (${status})`;
    const message = `The call returned ${actual}, not ${expected} (${hipError_t[expected]}).`;
    throw new CheckError(failed(message));
  });
}

/** Throws `CheckError` unless two plain values are the same. `what` names them in the message. */
export function expectEqual<T>(actual: T, expected: T, what: string): void {
  step({ kind: "equal", what, actual, expected }, () => {
    if (Object.is(actual, expected)) return;
    throw new CheckError(failed(`${what} is ${describe(actual)}, not ${describe(expected)}.`));
  });
}
