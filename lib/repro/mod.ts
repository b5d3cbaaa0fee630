/** Running scenarios, and reporting, tracing and exporting them. */

export {
  type Flag,
  type FlagKinds,
  type Flags,
  type FlagValue,
  type FlagValues,
  UsageError,
} from "./runner/flags.ts";
export type {
  Advice,
  AdviceKind,
  CaseId,
  CaseParameters,
  CaseReport,
  DeviceReport,
  Environment,
  ExportOutcome,
  FailureGroup,
  Rate,
  Report,
  Status,
  SwitchResult,
  SwitchSearch,
  Trials,
} from "./report/schema.ts";
export { run } from "./runner/run.ts";
export {
  type Case,
  type CaseBody,
  type CaseContext,
  type CaseDetails,
  type Grouping,
  type Planning,
  type Scenario,
  scenario,
  type ThreadContext,
} from "./runner/scenario.ts";

export { traced, type TraceOptions } from "./trace/mod.ts";

export { mergeReports } from "./report/mod.ts";
