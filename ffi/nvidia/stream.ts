/** Streams and events. Their flags and capture modes have the same numbers in both APIs. */

import {
  hipEventDisableSystemFence,
  hipEventReleaseToDevice,
  hipEventReleaseToSystem,
} from "../hip/mod.ts";
import { enter } from "./context.ts";
import { type Calls, cu, INVALID_VALUE, toHip } from "./driver.ts";

/** Hints about AMD's caches, which the driver would refuse. */
const FENCE_FLAGS = hipEventDisableSystemFence | hipEventReleaseToDevice | hipEventReleaseToSystem;

/** The stream and event calls. */
export const streamCalls: Calls<`hip${"Stream" | "Event" | "Thread" | "LaunchHost"}${string}`> = {
  hipStreamCreateWithFlags(stream, flags) {
    return stream ? toHip(enter() || cu.cuStreamCreate(stream, flags)) : INVALID_VALUE;
  },
  hipStreamDestroy: (stream) => toHip(enter() || cu.cuStreamDestroy_v2(stream)),
  hipStreamSynchronize: (stream) => toHip(enter() || cu.cuStreamSynchronize(stream)),
  hipStreamQuery: (stream) => toHip(enter() || cu.cuStreamQuery(stream)),
  hipStreamWaitEvent(stream, event, flags) {
    return toHip(enter() || cu.cuStreamWaitEvent(stream, event, flags));
  },
  hipLaunchHostFunc: (stream, fn, data) => toHip(enter() || cu.cuLaunchHostFunc(stream, fn, data)),
  hipThreadExchangeStreamCaptureMode(mode) {
    return mode ? toHip(enter() || cu.cuThreadExchangeStreamCaptureMode(mode)) : INVALID_VALUE;
  },
  hipStreamBeginCapture: (stream, mode) =>
    toHip(enter() || cu.cuStreamBeginCapture_v2(stream, mode)),
  hipStreamGetCaptureInfo_v2: (stream, status, id, graph, nodes, count) =>
    toHip(enter() || cu.cuStreamGetCaptureInfo_v3(stream, status, id, graph, nodes, null, count)),
  hipStreamUpdateCaptureDependencies: (stream, nodes, count, flags) =>
    toHip(enter() || cu.cuStreamUpdateCaptureDependencies_v2(stream, nodes, null, count, flags)),
  hipStreamEndCapture(stream, graph) {
    return graph ? toHip(enter() || cu.cuStreamEndCapture(stream, graph)) : INVALID_VALUE;
  },

  hipEventCreateWithFlags(event, flags) {
    return event ? toHip(enter() || cu.cuEventCreate(event, flags & ~FENCE_FLAGS)) : INVALID_VALUE;
  },
  hipEventDestroy: (event) => toHip(enter() || cu.cuEventDestroy_v2(event)),
  hipEventRecord: (event, stream) => toHip(enter() || cu.cuEventRecord(event, stream)),
  hipEventQuery: (event) => toHip(enter() || cu.cuEventQuery(event)),
  hipEventSynchronize: (event) => toHip(enter() || cu.cuEventSynchronize(event)),
  hipEventElapsedTime(ms, start, stop) {
    return ms ? toHip(enter() || cu.cuEventElapsedTime(ms, start, stop)) : INVALID_VALUE;
  },
};
