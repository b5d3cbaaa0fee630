/** Cases of the listed bugs in stream capture. */

import { expect, expectEqual, type Gpu, HipError, type Stream } from "../../mod.ts";
import type { BugCases } from "./case.ts";
import { DELAY, guarded, kernels, launch, ONE, VALUE } from "./tools.ts";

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
    graphs: [["crash", "capture", "join"]],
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
    name: "slow kernels captured on forked streams",
    graphs: [["capture", "branches"]],
    run(context) {
      const { gpu } = context;
      const [origin, ...sides] = Array.from({ length: 5 }, () => gpu.stream({ nonBlocking: true }));
      const { store } = kernels(gpu);
      // Which branch shares a hardware queue with the launch, and so is waited for, varies.
      for (const slow of sides) {
        const { view } = guarded(context, sides.length);
        const graph = origin.capture(() => {
          for (const stream of sides) follow(gpu, stream, origin);
          for (const [i, stream] of sides.entries()) {
            store.launch(
              { ...ONE, stream },
              view.subarray(i),
              1,
              VALUE,
              stream === slow ? DELAY : 0,
            );
            follow(gpu, origin, stream);
          }
        });
        const seen = new Uint8Array(sides.length);
        graph.instantiate().launch(origin);
        gpu.copy({ from: view, to: seen, stream: origin });
        origin.synchronize();
        expect(seen, VALUE);
      }
    },
  },

  "allocation-node-fails-second-launch": {
    name: "second launch of a captured allocation",
    graphs: [["malloc"]],
    isolated: true,
    run(context) {
      const { gpu } = context;
      const [{ view: to, poisoned }, stream] = [guarded(context, 4), gpu.stream()];
      const exec = stream.capture(() => {
        using from = gpu.malloc(4, { stream });
        from.memset(VALUE, { stream });
        gpu.copy({ from, to, stream });
      }).instantiate();
      for (let i = 0; i < 3; i++) {
        exec.launch(stream);
        stream.synchronize();
      }
      poisoned.expect(to, VALUE);
    },
  },
} satisfies BugCases;
