/** Poison, comparison, tracking and diagnosis. */

export {
  check,
  CheckError,
  checkOnDevice,
  expect,
  type Expected,
  expectEqual,
  expectStatus,
} from "./check.ts";
export type * from "./findings.ts";
export { type CheckOptions, poison, Poisoned, type PoisonOptions } from "./poison.ts";
export type { TrackedWrite, Writer } from "./tracked.ts";
export { ONE_XCD_SOURCE, TRACKING_PARAMETERS, TRACKING_SOURCE } from "./xcd.ts";
