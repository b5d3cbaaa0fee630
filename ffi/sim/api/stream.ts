/** The calls on streams and events, capture included. */

import * as hip from "../../hip/mod.ts";
import { addressOf } from "../../pointer.ts";
import {
  Capture,
  captureOf,
  forbidCapturedEvent,
  forbidWaitInCapture,
  isRecording,
} from "../capture.ts";
import type { Machine } from "../machine.ts";
import { type Event, Stream } from "../queue.ts";
import { array, demand, type Handlers, output, putInt, refuse, target } from "../table.ts";
import { Graph } from "../topology.ts";
import { hostCall } from "./graph.ts";

const { hipError_t, hipStreamCaptureMode } = hip;

const RELEASE_FLAGS = [
  hip.hipEventReleaseToDevice,
  hip.hipEventReleaseToSystem,
  hip.hipEventDisableSystemFence,
];
const EVENT_FLAGS = [hip.hipEventBlockingSync, hip.hipEventDisableTiming, hip.hipEventInterprocess]
  .concat(RELEASE_FLAGS).reduce((all, flag) => all | flag, 0);

/** Serves the stream calls. */
export function streamCalls(
  machine: Machine,
): Pick<Handlers, `hip${"Stream" | "Thread" | "LaunchHost"}${string}` & keyof Handlers> {
  /** What `hipStreamGetCaptureInfo_v2` last pointed at. */
  let reported = new BigUint64Array();

  function endCapture(capture: Capture): void {
    capture.end();
    machine.capturing.delete(capture.origin);
  }

  function abandon(stream: Stream): void {
    const { capture } = stream;
    if (capture?.origin === stream) {
      endCapture(capture);
      capture.graph.destroy();
      machine.graphs.delete(capture.handle ?? 0n);
    }
    capture?.frontiers.delete(stream);
    stream.capture = undefined;
  }

  return {
    hipStreamCreateWithFlags(pointer, flags) {
      const put = output(pointer);
      demand(flags === hip.hipStreamDefault || flags === hip.hipStreamNonBlocking);
      const isBlocking = flags === hip.hipStreamDefault;
      put(machine.streams.add(new Stream(machine.device, machine.stream(0n), isBlocking)));
    },
    hipStreamDestroy(handle) {
      const stream = machine.stream(handle);
      demand(!stream.isNull, hipError_t.hipErrorInvalidHandle);
      abandon(stream);
      stream.finish();
      machine.streams.delete(handle);
    },
    hipStreamSynchronize(handle) {
      const stream = machine.stream(handle);
      forbidWaitInCapture(machine, stream);
      stream.finish();
    },
    hipStreamQuery(handle) {
      const stream = machine.stream(handle);
      forbidWaitInCapture(machine, stream);
      demand(stream.poll(), hipError_t.hipErrorNotReady);
    },
    hipStreamWaitEvent(handle, eventHandle, flags) {
      const event = findEvent(machine, eventHandle);
      const stream = machine.stream(handle, hipError_t.hipErrorInvalidHandle);
      if (event.captured) {
        const { capture, nodes } = event.captured;
        demand(!stream.isNull, hipError_t.hipErrorInvalidHandle);
        demand((stream.capture ?? capture) === capture, hipError_t.hipErrorStreamCaptureMerge);
        return capture.follow(stream, nodes);
      }
      demand(flags === 0);
      demand(!isRecording(event.stream), hipError_t.hipErrorStreamCaptureIsolation);
      if (event.marker?.isDone === false) stream.enqueue(undefined, event.marker);
    },
    hipLaunchHostFunc(handle, fn, userData) {
      const [stream, operation] = [machine.stream(handle), hostCall(fn, userData)];
      const capture = captureOf(stream);
      if (capture) capture.record(stream, operation);
      else stream.enqueue(operation.run);
    },
    hipThreadExchangeStreamCaptureMode(pointer) {
      const mode = target(pointer, 4).getInt32(0, true);
      demand(Object.values<number>(hipStreamCaptureMode).includes(mode));
      putInt(pointer, machine.captureMode);
      machine.captureMode = mode;
    },
    hipStreamBeginCapture(handle, mode) {
      const stream = machine.stream(handle);
      demand(!stream.isNull, hipError_t.hipErrorStreamCaptureUnsupported);
      demand(Object.values<number>(hipStreamCaptureMode).includes(mode));
      demand(!stream.capture, hipError_t.hipErrorIllegalState);
      const isRelaxed = mode === hipStreamCaptureMode.hipStreamCaptureModeRelaxed;
      stream.capture = new Capture(stream, new Graph(machine.nodes, stream.device), isRelaxed);
      machine.capturing.add(stream);
    },
    hipStreamGetCaptureInfo_v2(handle, status, id, graph, dependencies, count) {
      const stream = machine.stream(handle);
      putInt(status, isRecording(stream) ? 1 : stream.capture ? 2 : 0);
      if (!isRecording(stream)) return;
      const { capture } = stream;
      const captured = capture.handle ??= machine.graphs.add(capture.graph);
      for (const pointer of [id, graph]) if (pointer) output(pointer)(captured);
      reported = BigUint64Array.from(capture.frontiers.get(stream)!, (node) => node.handle);
      if (dependencies) output(dependencies)(addressOf(reported));
      if (count) output(count)(reported.length);
    },
    hipStreamUpdateCaptureDependencies(handle, list, count, flags) {
      const stream = machine.stream(handle);
      demand(isRecording(stream), hipError_t.hipErrorIllegalState);
      const nodes = Array.from(array(list, count), (node) => machine.nodes.find(node));
      const { hipStreamSetCaptureDependencies } = hip.hipStreamUpdateCaptureDependenciesFlags;
      if (flags === hipStreamSetCaptureDependencies) stream.capture.frontiers.delete(stream);
      stream.capture.follow(stream, nodes);
    },
    hipStreamEndCapture(handle, pointer) {
      const put = output(pointer);
      const stream = machine.stream(handle);
      const { capture } = stream;
      demand(capture, hipError_t.hipErrorIllegalState);
      demand(capture.origin === stream, hipError_t.hipErrorStreamCaptureUnmatched);
      const isValid = isRecording(stream);
      if (!isValid || !capture.isJoined) {
        abandon(stream);
        put(0n);
        const { hipErrorStreamCaptureInvalidated, hipErrorStreamCaptureUnjoined } = hipError_t;
        refuse(isValid ? hipErrorStreamCaptureUnjoined : hipErrorStreamCaptureInvalidated);
      }
      endCapture(capture);
      put(capture.handle ?? machine.graphs.add(capture.graph));
    },
  };
}

/** Looks an event up, and has it forget a capture that is over. */
function findEvent(machine: Machine, handle: bigint): Event {
  const event = machine.events.find(handle);
  if (event.captured?.capture.hasEnded) event.captured = event.stream = undefined;
  return event;
}

/** Serves the event calls. */
export function eventCalls(machine: Machine): Pick<Handlers, `hipEvent${string}` & keyof Handlers> {
  return {
    hipEventCreateWithFlags(pointer, flags) {
      const put = output(pointer);
      const hasTiming = !(flags & hip.hipEventDisableTiming);
      demand(!(flags & ~EVENT_FLAGS) && RELEASE_FLAGS.filter((flag) => flags & flag).length <= 1);
      demand(!(hasTiming && flags & hip.hipEventInterprocess));
      put(machine.events.add({ device: machine.device, hasTiming }));
    },
    hipEventDestroy(handle) {
      demand(handle, hipError_t.hipErrorInvalidHandle);
      demand(machine.events.delete(handle), hipError_t.hipErrorContextIsDestroyed);
    },
    hipEventRecord(handle, streamHandle) {
      const event = findEvent(machine, handle);
      const stream = machine.stream(streamHandle);
      if (isRecording(stream)) {
        const { capture } = stream;
        event.captured = { capture, nodes: [...capture.frontiers.get(stream)!] };
      } else {
        demand(event.device === stream.device, hipError_t.hipErrorInvalidHandle);
        event.captured = undefined;
        event.marker = stream.enqueue();
      }
      event.stream = stream.isNull ? undefined : stream;
    },
    hipEventQuery(handle) {
      const { stream, marker } = findEvent(machine, handle);
      forbidCapturedEvent(stream);
      demand(marker?.poll() ?? true, hipError_t.hipErrorNotReady);
    },
    hipEventSynchronize(handle) {
      const { stream, marker } = findEvent(machine, handle);
      forbidCapturedEvent(stream);
      if (stream) forbidWaitInCapture(machine, stream);
      marker?.finish();
    },
    hipEventElapsedTime(pointer, startHandle, stopHandle) {
      const result = target(pointer, 4);
      const [start, stop] = [machine.events.find(startHandle), machine.events.find(stopHandle)];
      const isTimed = start.device === stop.device && start.hasTiming && stop.hasTiming;
      demand(isTimed && start.marker && stop.marker, hipError_t.hipErrorInvalidHandle);
      demand(stop.marker.poll() && start.marker.poll(), hipError_t.hipErrorNotReady);
      result.setFloat32(0, stop.marker.finishedAt! - start.marker.finishedAt!, true);
    },
  };
}
