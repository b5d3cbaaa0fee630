/** Bugs in stream capture. */

import {
  expectEqual,
  expectStatus,
  type Gpu,
  hipStreamCaptureMode,
  type Stream,
} from "../../mod.ts";
import { type Bugs, runtimeSource } from "./bug.ts";
import { guarded, launch, VALUE } from "./tools.ts";

const CALLS = "hipamd/src/hip_graph.cpp";

function follow(gpu: Gpu, waiter: Stream, leader: Stream): void {
  const event = gpu.event();
  event.record(leader);
  waiter.wait(event);
}

export const CAPTURE_BUGS: Bugs = {
  "stream after a failed capture": {
    symptom: "It refuses all work.",
    source: runtimeSource(CALLS, "hipStreamEndCapture_common"),
    seen: ["6.3.3"],
    isolated: true,
    run(context) {
      const { view, poisoned } = guarded(context, 16);
      const stream = context.gpu.stream();
      const [{ raw }, out] = [context.gpu, new BigUint64Array(1)];
      const mode = hipStreamCaptureMode.hipStreamCaptureModeGlobal;
      expectStatus(raw.hipStreamBeginCapture(stream.handle, mode), "hipSuccess");
      // A capture forbids both calls, and releases differ in which of them invalidates it.
      raw.hipMalloc(out, 16n);
      raw.hipStreamSynchronize(stream.handle);
      if (raw.hipStreamEndCapture(stream.handle, out) === 0) {
        context.skip("The capture survived calls that it forbids, so there is no failed one.");
      }
      view.memset(VALUE, { stream });
      stream.synchronize();
      poisoned.expect(view, VALUE);
    },
  },

  "captured streams that wait for each other": {
    symptom: "The end of the capture crashes.",
    source: runtimeSource("hipamd/src/hip_stream.cpp", "Stream::EndCapture"),
    seen: ["6.0.2", "6.1.0", "6.3.3"],
    isolated: true,
    run(context) {
      const { gpu } = context;
      const { view, poisoned } = guarded(context, 16);
      const [origin, one, other] = [0, 1, 2].map(() => gpu.stream());
      const graph = origin.capture(() => {
        let previous = origin;
        view.memset(1, { stream: origin });
        for (const stream of [one, other, one, origin]) {
          follow(gpu, stream, previous);
          view.memset(stream === origin ? VALUE : 2, { stream });
          previous = stream;
        }
      });
      launch(gpu, graph.instantiate());
      poisoned.expect(view, VALUE);
    },
  },

  "captured wait that is repeated": {
    symptom: "The capture fails.",
    source: runtimeSource("hipamd/src/hip_internal.hpp", "Stream::AddCrossCapturedNode"),
    seen: ["6.0.2"],
    isolated: true,
    run(context) {
      const { gpu } = context;
      const { view, poisoned } = guarded(context, 16);
      const [origin, other] = [gpu.stream(), gpu.stream()];
      const graph = origin.capture(() => {
        view.memset(1, { stream: origin });
        follow(gpu, other, origin);
        follow(gpu, other, origin);
        view.memset(VALUE, { stream: other });
        follow(gpu, origin, other);
      });
      launch(gpu, graph.instantiate());
      poisoned.expect(view, VALUE);
    },
  },

  "event used again at the start of a capture": {
    symptom: "It still points at the nodes of the earlier capture.",
    source: runtimeSource("hipamd/src/hip_event.cpp", "hipEventRecord_common"),
    seen: ["6.0.2", "6.1.0", "6.3.3"],
    isolated: true,
    run(context) {
      const { gpu } = context;
      const { view, poisoned } = guarded(context, 16);
      const [origin, other, event] = [gpu.stream(), gpu.stream(), gpu.event()];
      origin.capture(() => {
        view.memset(1, { stream: origin });
        event.record(origin);
      });
      const graph = origin.capture(() => {
        event.record(origin);
        other.wait(event);
        view.memset(VALUE, { stream: other });
        follow(gpu, origin, other);
      });
      expectEqual(graph.nodes().length, 1, "The number of captured nodes");
      launch(gpu, graph.instantiate());
      poisoned.expect(view, VALUE);
    },
  },
};
