/**
 * AMD GPUs from TypeScript: memory, streams, kernels and graphs over HIP, checks that say what went
 * wrong and on which XCD, and a runner for repro scripts. Importing it loads no library.
 *
 * @example
 * ```ts
 * import { open, poison } from "./mod.ts";
 *
 * using gpu = open();
 * using buffer = gpu.malloc(10_013);
 * const poisoned = poison(buffer);
 * buffer.subarray(3).memset(0x42);
 * poisoned.expect(buffer.subarray(3), 0x42);
 * ```
 *
 * @module
 */

export * from "./ffi/mod.ts";

export type { DeviceLimits } from "./lib/device.ts";
export { CompileError, GraphUpdateError, HipError } from "./lib/errors.ts";
export { Event } from "./lib/event.ts";
export { formatCount, formatHex, formatSize } from "./lib/format.ts";
export { deviceCount, type DeviceInfo, Gpu, open, type OpenOptions } from "./lib/gpu.ts";
export type { WaitOptions } from "./lib/poll.ts";
export { Resource } from "./lib/resource.ts";
export { Stream, type StreamOption } from "./lib/stream.ts";

export type { MemoryKind } from "./lib/memory/allocation.ts";
export { DeviceBuffer, type Extent, HostBuffer, PitchedBuffer } from "./lib/memory/buffers.ts";
export type { CopyEnds } from "./lib/memory/copy.ts";
export type { MemsetOptions } from "./lib/memory/memset.ts";
export { type AddressPattern, addressPattern, type Pattern } from "./lib/memory/pattern.ts";
export {
  BufferView,
  Memory,
  type PitchOptions,
  Region,
  type RegionOptions,
} from "./lib/memory/views.ts";

export type { Arguments, ParameterType } from "./lib/kernel/arguments.ts";
export type { CompileOptions } from "./lib/kernel/compile.ts";
export { type Dimensions, Kernel, type LaunchShape } from "./lib/kernel/kernel.ts";
export { Module } from "./lib/kernel/module.ts";

export { GraphExec } from "./lib/graph/exec.ts";
export { Graph } from "./lib/graph/graph.ts";
export { GraphNode, type NodeKind, type NodeOptions } from "./lib/graph/node.ts";
export type { Edge } from "./lib/graph/topology.ts";

export {
  check,
  CheckError,
  checkOnDevice,
  expect,
  type Expected,
  expectEqual,
  expectStatus,
} from "./lib/check/check.ts";
export type * from "./lib/check/findings.ts";
export { type CheckOptions, poison, Poisoned, type PoisonOptions } from "./lib/check/poison.ts";
export type { TrackedWrite, Writer } from "./lib/check/tracked.ts";
export { ONE_XCD_SOURCE, TRACKING_PARAMETERS, TRACKING_SOURCE } from "./lib/check/xcd.ts";

export {
  type Flag,
  type FlagKinds,
  type Flags,
  type FlagValues,
  UsageError,
} from "./lib/scenario/flags.ts";
export type {
  CaseReport,
  DeviceReport,
  Environment,
  FailureGroup,
  Report,
  Status,
  Trials,
} from "./lib/scenario/report.ts";
export { run } from "./lib/scenario/run.ts";
export {
  type Case,
  type CaseBody,
  type CaseContext,
  type Grouping,
  type Planning,
  type Scenario,
  scenario,
} from "./lib/scenario/scenario.ts";

export { traced, type TraceOptions } from "./lib/trace/mod.ts";

export { mergeReports } from "./lib/report/mod.ts";
