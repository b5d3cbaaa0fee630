/** Recording a stream's work as a graph. */

import { hipStreamCaptureMode } from "../../ffi/hip/mod.ts";
import { OUT64 } from "../device.ts";
import { ok } from "../errors.ts";
import type { Stream } from "../stream.ts";
import { notA } from "../validate.ts";
import { Graph } from "./graph.ts";
import type { Use } from "./node.ts";

const GLOBAL = hipStreamCaptureMode.hipStreamCaptureModeGlobal;

/** @internal */
export class Capture {
  readonly uses: Set<Use> = new Set();
  readonly copyForms: string[] = [];
  readonly streams: Map<Stream, bigint> = new Map();

  join(stream: Stream): void {
    stream.capturing = this;
    this.streams.set(stream, stream.handle);
  }
}

/** On some runtimes a failed capture leaves its streams unusable until they finish an empty one. */
function repair({ streams }: Capture): void {
  for (const [{ device }, handle] of streams) {
    if (!device.backend.knownBugs.has("failed-capture-breaks-stream")) return;
    const api = device.enter();
    api.hipStreamBeginCapture(handle, GLOBAL);
    if (api.hipStreamEndCapture(handle, OUT64) === 0) api.hipGraphDestroy(OUT64[0]);
  }
}

/** Captures what `record` queues. Whatever happens, the streams are usable afterwards. */
export function captureGraph(stream: Stream, record: () => unknown): Graph {
  const { device, handle, scope } = stream;
  const { runtime } = device;
  if (typeof record !== "function") throw notA("record", "a function", record);
  if (runtime.capture) throw new TypeError("A capture is already in progress");
  ok("hipStreamBeginCapture", device.enter().hipStreamBeginCapture(handle, GLOBAL));
  const capture = runtime.capture = new Capture();
  capture.join(stream);

  const errors: unknown[] = [];
  try {
    if (record() instanceof Promise) throw new TypeError("A capture's callback cannot be async");
  } catch (error) {
    errors.push(error);
  }

  const status = device.enter().hipStreamEndCapture(handle, OUT64);
  const graph = status === 0 ? new Graph(scope, OUT64[0]) : undefined;
  for (const joined of capture.streams.keys()) joined.capturing = undefined;
  runtime.capture = undefined;
  try {
    if (!graph) repair(capture);
    if (errors.length > 0) throw errors[0];
    ok("hipStreamEndCapture", status);
    return graph!.adopt([...capture.uses], capture.copyForms.join());
  } catch (error) {
    graph?.[Symbol.dispose]();
    throw error;
  } finally {
    runtime.runDeferred();
  }
}
