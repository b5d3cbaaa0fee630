/** Poison, comparison, tracking and diagnosis. */

export { check, CheckError, checkOnDevice, expect, expectEqual, expectStatus } from "./check.ts";
export type { CheckOptions, Expected } from "./expectation.ts";
export type * from "./findings.ts";
export type { Tolerance } from "./floats.ts";
export { type ExpectedViews, poison, Poisoned, type PoisonOptions } from "./poison.ts";
export { ONE_XCD_SOURCE, TRACKING_PARAMETERS, TRACKING_SOURCE } from "./records.ts";
export type { TrackedWrite, Writer } from "./tracked.ts";
export * from "./screen/mod.ts";
