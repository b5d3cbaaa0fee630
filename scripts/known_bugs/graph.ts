/** Cases of the listed bugs in building and instantiating graphs. */

import { expectEqual, expectStatus, type Stream } from "../../mod.ts";
import type { BugCases } from "./case.ts";
import { MANY_BRANCHES } from "./order.ts";
import { guarded, kernels, launch, ONE, VALUE } from "./tools.ts";

export const GRAPH_CASES = {
  "destroyed-node-leaves-edges": {
    name: "removal of a node with four children",
    isolated: true,
    run(context) {
      const { view, poisoned } = guarded(context, 4);
      const graph = context.gpu.graph();
      const parent = graph.empty();
      for (let i = 0; i < 4; i++) graph.memset(view.subarray(i, i + 1), VALUE, { after: [parent] });
      graph.remove(parent);
      const count = new BigUint64Array(1);
      expectStatus(context.gpu.raw.hipGraphGetRootNodes(graph.handle, null, count), "hipSuccess");
      expectEqual(Number(count[0]), 4, "The number of roots");
      launch(context.gpu, graph.instantiate());
      poisoned.expect(view, VALUE);
    },
  },

  "nested-child-graph-crashes": {
    name: "nested child graph with two branches",
    graphs: [["crash", "branches", "nested child"]],
    run(context) {
      const { view, poisoned } = guarded(context, 2);
      const [outer, middle, inner] = [0, 1, 2].map(() => context.gpu.graph());
      for (const i of [0, 1]) inner.memset(view.subarray(i, i + 1), VALUE);
      middle.child(inner);
      outer.child(middle);
      launch(context.gpu, outer.instantiate());
      poisoned.expect(view, VALUE);
    },
  },

  "child-among-many-branches-crashes": {
    name: "child graph among 16 branches",
    graphs: [["crash", "child", "16 nodes"]],
    run(context) {
      const { gpu } = context;
      const { view, poisoned } = guarded(context, 1);
      const [graph, child] = [gpu.graph(), gpu.graph()];
      child.kernel(kernels(gpu).store, ONE, view, 1, VALUE, 0);
      graph.child(child);
      for (let i = 0; i < MANY_BRANCHES; i++) graph.empty();
      launch(gpu, graph.instantiate());
      poisoned.expect(view, VALUE);
    },
  },

  "empty-child-graph-crashes": {
    name: "child graph with no nodes",
    run(context) {
      const { gpu } = context;
      const { view, poisoned } = guarded(context, 2);
      const graph = gpu.graph();
      const after = [graph.child(gpu.graph(), { after: [graph.child(gpu.graph())] })];
      // Some releases crash only in a chain, and some only at a fork.
      launch(gpu, graph.instantiate());
      for (const i of [0, 1]) graph.memset(view.subarray(i, i + 1), VALUE, { after });
      launch(gpu, graph.instantiate());
      poisoned.expect(view, VALUE);
    },
  },

  "launch-on-another-stream-crashes": {
    name: "five branches on one stream after another",
    run(context) {
      const { gpu } = context;
      const { view, poisoned } = guarded(context, 5);
      const [graph, { store }] = [gpu.graph(), kernels(gpu)];
      const after = [graph.kernel(store, ONE, view, 1, VALUE, 0)];
      for (let i = 1; i < 5; i++) {
        graph.kernel(store, { ...ONE, after }, view.subarray(i), 1, VALUE, 0);
      }
      graph.empty();
      // It depends on which hardware queues the executable's own streams and the launch's get.
      const streams: Stream[] = [];
      while (streams.length < 8) {
        using exec = graph.instantiate();
        streams.push(gpu.stream());
        for (const stream of streams) exec.launch(stream);
        gpu.synchronize();
      }
      poisoned.expect(view, VALUE);
    },
  },

  "deep-graph-crashes": {
    name: "chain of 50,000 nodes",
    run(context) {
      const { view, poisoned } = guarded(context, 16);
      const graph = context.gpu.graph();
      let last = graph.memset(view, 1);
      for (let i = 2; i < 50_000; i++) last = graph.empty({ after: [last] });
      graph.memset(view, VALUE, { after: [last] });
      launch(context.gpu, graph.instantiate());
      poisoned.expect(view, VALUE);
    },
  },
} satisfies BugCases;
