/**
 * AMD GPUs from TypeScript: memory, streams, kernels and graphs over HIP, and HIP's raw table.
 * Importing it loads no library.
 *
 * @module
 */

export * from "../../ffi/mod.ts";

export type { DeviceLimits } from "./device.ts";
export { CompileError, GraphUpdateError, HipError, KnownBugError } from "./errors.ts";
export { Event } from "./event.ts";
export { formatCount, formatHex, formatSize } from "./format.ts";
export { deviceCount, type DeviceInfo, Gpu, open, type OpenOptions } from "./gpu.ts";
export type { WaitOptions } from "./poll.ts";
export type { Resource } from "./resource.ts";
export { type CaptureOptions, Stream, type StreamOption } from "./stream.ts";

export type { MemoryKind } from "./memory/allocation.ts";
export { DeviceBuffer, type Extent, HostBuffer, PitchedBuffer } from "./memory/buffers.ts";
export type { CopyEnds } from "./memory/copy.ts";
export type { MemsetOptions } from "./memory/memset.ts";
export { type AddressPattern, addressPattern, type Pattern } from "./memory/pattern.ts";
export {
  type ArrayType,
  BufferView,
  Memory,
  type PitchOptions,
  Region,
  type RegionOptions,
} from "./memory/views.ts";

export type { Argument, Arguments, ParameterType } from "./kernel/arguments.ts";
export type { CompileOptions } from "./kernel/compile.ts";
export { type Dimensions, Kernel, type LaunchShape } from "./kernel/kernel.ts";
export { Module } from "./kernel/module.ts";

export type { CaptureMode } from "./graph/capture.ts";
export { GraphExec } from "./graph/exec.ts";
export { Graph } from "./graph/graph.ts";
export { type Edge, GraphNode, type NodeOptions } from "./graph/node.ts";
export type { NodeParameters } from "./graph/parameters.ts";
export type { NodeKind } from "./graph/operation.ts";
