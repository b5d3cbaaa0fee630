/** Cases of the listed bugs in stream capture. */

import { expectEqual, type Gpu, HipError, type Stream } from "../../mod.ts";
import type { BugCases } from "./case.ts";
import { guarded, launch, VALUE } from "./tools.ts";

function follow(gpu: Gpu, waiter: Stream, leader: Stream): void {
  const event = gpu.event();
  event.record(leader);
  waiter.wait(event);
}

export const CAPTURE_CASES = {
  "failed-capture-breaks-stream": {
    name: "stream after a failed capture",
    isolated: true,
    run(context) {
      const { view, poisoned } = guarded(context, 16);
      const [stream, { raw }] = [context.gpu.stream(), context.gpu];
      try {
        stream.capture(() => {
          // A capture forbids both calls, and releases differ in which of them invalidates it.
          raw.hipMalloc(new BigUint64Array(1), 16n);
          raw.hipStreamSynchronize(stream.handle);
        }, { mode: "global" });
        context.skip("The capture survived calls that it forbids, so there is no failed one.");
      } catch (error) {
        if (!(error instanceof HipError)) throw error;
      }
      view.memset(VALUE, { stream });
      stream.synchronize();
      poisoned.expect(view, VALUE);
    },
  },

  "capture-wait-cycle-crashes": {
    name: "captured streams that wait for each other",
    run(context) {
      const { gpu } = context;
      const { view, poisoned } = guarded(context, 16);
      const [origin, one, other] = [0, 1, 2].map(() => gpu.stream());
      const graph = origin.capture(() => {
        let previous = origin;
        view.memset(1, { stream: origin });
        for (const stream of [one, other, one, one, origin]) {
          follow(gpu, stream, previous);
          view.memset(stream === origin ? VALUE : 2, { stream });
          previous = stream;
        }
      });
      launch(gpu, graph.instantiate());
      poisoned.expect(view, VALUE);
    },
  },

  "repeated-capture-wait-fails": {
    name: "captured wait that is repeated",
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

  "captured-event-keeps-old-nodes": {
    name: "event used again at the start of a capture",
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

  "captured-fork-leaves-stale-bytes": {
    name: "memsets captured on eight streams",
    run(context) {
      const { gpu, poison } = context;
      const size = 2 ** 16;
      const { whole, view } = guarded(context, 8 * size);
      const origin = gpu.stream({ nonBlocking: true });
      const sides = Array.from({ length: 8 }, () => gpu.stream({ nonBlocking: true }));
      const exec = origin.capture(() => {
        for (const stream of sides) follow(gpu, stream, origin);
        for (const [i, stream] of sides.entries()) {
          view.subarray(i * size, (i + 1) * size).memset(VALUE, { stream });
          follow(gpu, origin, stream);
        }
      }).instantiate();
      for (let round = 0; round < 40; round++) {
        const poisoned = poison(whole);
        exec.launch(origin);
        origin.synchronize();
        poisoned.expect(view, VALUE);
      }
    },
  },
} satisfies BugCases;
