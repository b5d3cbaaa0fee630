/** Cases of the listed bugs by which a graph's nodes run out of order. */

import type { CaseBody, Graph, GraphNode } from "../../mod.ts";
import type { BugCases } from "./case.ts";
import { DELAY, guarded, kernels, ONE, VALUE } from "./tools.ts";

/** Streams share four hardware queues in turn, and two that share one cannot race. */
const QUEUES = 4;
/** With this many more branches, HIP 7.2 hands a graph to the scheduler of HIP 6. */
export const MANY_BRANCHES = 16;

/** The parts from which a case builds a graph. */
interface Relay {
  graph: Graph;
  /** A new graph, to be a child. */
  inner(): Graph;
  /** Adds a kernel that is slow to write. */
  write(after?: GraphNode[], graph?: Graph): GraphNode;
  /** Adds a kernel that has to see that write. */
  read(after: GraphNode[], graph?: Graph): GraphNode;
  /** Adds a node that records an event. */
  record(after: GraphNode[]): GraphNode;
  /** Adds a node that will be disabled. */
  disabled(kind: "kernel" | "copy", after: GraphNode[]): GraphNode;
}

/**
 * Each reader must see the latest writer that was added before it. The graph is tried with each of
 * the numbers of `idle` branches.
 */
export function relay(build: (parts: Relay) => void, idle = [MANY_BRANCHES, 0]): CaseBody {
  return (context) => {
    const { gpu } = context;
    const { store, increment } = kernels(gpu);
    for (const branches of idle.flatMap((count) => Array<number>(QUEUES).fill(count))) {
      const [written, seen, spare] = [0, 1, 2].map(() => guarded(context, 32));
      const graph = gpu.graph();
      const off: GraphNode[] = [];
      let [writers, readers] = [0, 0];
      build({
        graph,
        inner: () => gpu.graph(),
        write: (after = [], to = graph) =>
          to.kernel(store, { ...ONE, after }, written.view.subarray(writers++), 1, VALUE, DELAY),
        read(after, to = graph) {
          const ends = [written.view.subarray(writers - 1), seen.view.subarray(readers++)] as const;
          return to.kernel(increment, { ...ONE, after }, ...ends, 1);
        },
        record: (after) => graph.record(gpu.event(), { after }),
        disabled(kind, after) {
          const node = kind === "copy"
            ? graph.copy({ from: written.view, to: spare.view, after })
            : graph.kernel(store, { ...ONE, after }, spare.view, 1, VALUE, 0);
          off.push(node);
          return node;
        },
      });
      for (let i = 0; i < branches; i++) graph.empty();
      const [exec, stream] = [graph.instantiate(), gpu.stream()];
      for (const node of off) exec.setEnabled(node, false);
      exec.launch(stream);
      stream.synchronize();
      seen.poisoned.expect(seen.view.subarray(0, readers), VALUE + 1);
      written.poisoned.expect(written.view.subarray(0, writers), VALUE);
      spare.poisoned.expectUntouched();
    }
  };
}

export const ORDER_CASES = {
  "second-root-starts-early": {
    name: "two roots after work on the stream",
    graphs: [["branches", "earlier work"]],
    run(context) {
      const { gpu } = context;
      const { store, increment } = kernels(gpu);
      for (let round = 0; round < QUEUES; round++) {
        const [written, seen] = [guarded(context, 1), guarded(context, 2)];
        const [graph, stream] = [gpu.graph(), gpu.stream()];
        for (const i of [0, 1]) {
          graph.kernel(increment, ONE, written.view, seen.view.subarray(i), 1);
        }
        const exec = graph.instantiate();
        store.launch({ ...ONE, stream }, written.view, 1, VALUE, DELAY);
        exec.launch(stream);
        stream.synchronize();
        seen.poisoned.expect(seen.view, VALUE + 1);
      }
    },
  },

  "launches-overlap-across-streams": {
    name: "one executable on three streams",
    run(context) {
      const { gpu } = context;
      const { view, poisoned } = guarded(context, 1);
      const [graph, { increment, store }] = [gpu.graph(), kernels(gpu)];
      const [held, other] = [gpu.malloc(1), gpu.malloc(1)];
      const read = graph.kernel(increment, ONE, view, held, 1);
      const slow = graph.kernel(store, { ...ONE, after: [read] }, other, 1, 1, DELAY);
      graph.kernel(increment, { ...ONE, after: [slow] }, held, view, 1);
      const exec = graph.instantiate();
      const streams = [0, 1, 2].map(() => gpu.stream({ nonBlocking: true }));
      view.memset(VALUE - 2 * streams.length);
      gpu.synchronize();
      for (const stream of streams) exec.launch(stream);
      gpu.synchronize();
      poisoned.expect(view, VALUE);
    },
  },

  "fork-loses-edges": {
    name: "edge from a fork to a join",
    graphs: [["fork", "join"]],
    run: relay(({ graph, write, read }) => {
      const [other, writer] = [graph.empty(), write()];
      graph.empty({ after: [writer] });
      read([other, writer]);
    }),
  },

  "wide-fork-loses-edges": {
    name: "fan-out whose first children are joins",
    graphs: [["wide fork", "join"]],
    run: relay(({ graph, write, read }) => {
      const writer = write();
      const joins = [0, 1, 2, 3].map(() => read([writer]));
      for (let i = 0; i < 4; i++) read([writer]);
      const late = graph.empty();
      for (const join of joins) graph.addEdge(late, join);
    }),
  },

  "disabled-node-loses-order": {
    name: "disabled kernel at a join",
    graphs: [["branches", "disable"]],
    run: relay(({ graph, write, read, disabled }) => {
      read([disabled("kernel", [graph.empty(), write()])]);
    }),
  },

  "disabled-leaf-ends-launch-early": {
    name: "disabled kernel at the end of a branch",
    run: relay(({ graph, write, disabled }) => {
      disabled("kernel", [graph.empty(), write()]);
    }),
  },

  "disabled-copy-loses-order": {
    name: "disabled copy at a join",
    graphs: [["branches", "disable", "copy"]],
    run: relay(({ graph, write, read, disabled }) => {
      read([disabled("copy", [graph.empty(), write()])]);
    }),
  },

  "record-node-waits-for-one": {
    name: "event record at a join",
    graphs: [["join", "record"]],
    run: relay(({ graph, write, read, record }) => {
      read([record([graph.empty(), write(), write()])]);
    }),
  },

  "allocation-node-loses-order": {
    name: "allocation after a fork",
    graphs: [["branches", "malloc"]],
    run: relay(({ graph, write, read }) => {
      const after = [write()];
      graph.empty({ after });
      const { node, buffer } = graph.malloc(16, { after });
      graph.free(buffer, { after: [read([node])] });
    }),
  },

  "host-copy-node-loses-order": {
    name: "copy between host arrays on a branch",
    run: relay(({ graph, write, read }) => {
      const after = [graph.empty(), write()];
      read([graph.copy({ from: new Uint8Array(16), to: new Uint8Array(16), after })]);
    }),
  },

  "child-graph-loses-order": {
    name: "child graph on a second branch",
    graphs: [["branches", "child"]],
    run: relay(({ graph, inner, write, read }) => {
      graph.empty();
      const [writer, child] = [write(), inner()];
      read([], child);
      graph.child(child, { after: [writer] });
    }, [0]),
  },

  "fork-after-child-loses-order": {
    name: "fork after a child graph",
    run: relay(({ graph, inner, write, read }) => {
      const child = inner();
      write([], child);
      const node = graph.child(child);
      read([node]);
      read([node]);
    }, [0]),
  },
} satisfies BugCases;
