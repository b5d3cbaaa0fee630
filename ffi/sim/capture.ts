/** Stream capture: recording work as a graph, and the calls that spoil a recording. */

import { hipError_t, hipStreamCaptureMode } from "../hip/mod.ts";
import type { Machine } from "./machine.ts";
import type { Operation } from "./operation.ts";
import type { Stream } from "./queue.ts";
import { demand } from "./table.ts";
import type { Graph, Node } from "./topology.ts";

/** A recording in progress. */
export class Capture {
  /** For each stream that takes part, the nodes that its next node will follow. */
  readonly frontiers: Map<Stream, Set<Node>> = new Map();
  /** The streams on which it has failed. As in HIP, the others carry on. */
  readonly invalidated: Set<Stream> = new Set();

  /** The handle of its graph, once that has been asked for. */
  handle: bigint | undefined;

  /** Begins on `origin`. A relaxed capture tolerates allocations, and waits on other streams. */
  constructor(readonly origin: Stream, readonly graph: Graph, readonly isRelaxed: boolean) {
    this.follow(origin, []);
  }

  /** Draws a stream in, and makes its next node follow `nodes` too. */
  follow(stream: Stream, nodes: readonly Node[]): void {
    stream.capture = this;
    this.frontiers.set(stream, new Set([...this.frontiers.get(stream) ?? [], ...nodes]));
  }

  /** Adds a stream's next node. */
  record(stream: Stream, operation: Operation): void {
    this.frontiers.set(stream, new Set([this.graph.add(operation, this.frontiers.get(stream)!)]));
  }

  /** Whether all the work on other streams leads back to the origin. */
  get isJoined(): boolean {
    const last = this.frontiers.get(this.origin)!;
    return this.graph.nodes.every((node) => node.after.size > 0 || last.has(node));
  }

  /** Whether `end` has been called. */
  get hasEnded(): boolean {
    return this.origin.capture !== this;
  }

  /** Returns every stream to normal. */
  end(): void {
    for (const stream of this.frontiers.keys()) stream.capture = undefined;
  }
}

/** Whether a stream is in a capture that has not failed. */
export function isRecording(stream: Stream | undefined): stream is Stream & { capture: Capture } {
  return stream?.capture?.invalidated.has(stream) === false;
}

/** The capture that is to get a stream's work, if any. A failed one ends the call. */
export function captureOf(stream: Stream): Capture | undefined {
  demand(!stream.capture || isRecording(stream), hipError_t.hipErrorStreamCaptureInvalidated);
  return stream.capture;
}

function spoil(streams: readonly Stream[], code: number): void {
  for (const stream of streams) stream.capture!.invalidated.add(stream);
  demand(streams.length === 0, code);
}

/** Guards a call that no capture of any mode allows. */
export function forbidInAnyCapture(machine: Machine, code: number): void {
  if (machine.capturing.size > 0) spoil([...machine.capturing], code);
}

/** Guards a call that only a relaxed capture allows. */
export function forbidInStrictCapture(machine: Machine): void {
  const isRelaxed = machine.captureMode === hipStreamCaptureMode.hipStreamCaptureModeRelaxed;
  if (machine.capturing.size === 0 || isRelaxed) return;
  const strict = [...machine.capturing].filter((stream) => !stream.capture!.isRelaxed);
  spoil(strict, hipError_t.hipErrorStreamCaptureUnsupported);
}

/** Guards a wait for a stream, or a query of it. HIP lets the null stream through. */
export function forbidWaitInCapture(machine: Machine, stream: Stream): void {
  if (stream.capture) spoil([stream], hipError_t.hipErrorStreamCaptureUnsupported);
  if (!stream.isNull) forbidInStrictCapture(machine);
}

/** Guards a look at an event whose latest record was on `stream`. */
export function forbidCapturedEvent(stream: Stream | undefined): void {
  if (isRecording(stream)) spoil([stream], hipError_t.hipErrorCapturedEvent);
}
