/** Bugs by which a graph's nodes run out of order, or see stale memory. */

import { type CaseBody, expect, type Graph, type GraphNode } from "../../mod.ts";
import { type Bugs, FUZZED, report, runtimeSource } from "./bug.ts";
import { covering, guarded, kernels, MIB, VALUE } from "./tools.ts";

const SCHEDULER = "hipamd/src/hip_graph_internal.cpp";
const NODES = "hipamd/src/hip_graph_internal.hpp";
/** Reads of memory that hold a writer back for some tens of milliseconds. */
const DELAY = 200_000;
/** Streams share four hardware queues in turn, and two that share one cannot race. */
const ROUNDS = 4;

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

/** Each reader must see the latest writer that was added before it. */
function relay(build: (parts: Relay) => void): CaseBody {
  return (context) => {
    const { gpu } = context;
    const { store, increment } = kernels(gpu);
    for (let round = 0; round < ROUNDS; round++) {
      const [written, seen, spare] = [0, 1, 2].map(() => guarded(context, 32));
      const graph = gpu.graph();
      const off: GraphNode[] = [];
      const one = { grid: 1, block: 1 };
      let [writers, readers] = [0, 0];
      build({
        graph,
        inner: () => gpu.graph(),
        write: (after = [], to = graph) =>
          to.kernel(store, { ...one, after }, written.view.subarray(writers++), 1, VALUE, DELAY),
        read(after, to = graph) {
          const ends = [written.view.subarray(writers - 1), seen.view.subarray(readers++)] as const;
          return to.kernel(increment, { ...one, after }, ...ends, 1);
        },
        record: (after) => graph.record(gpu.event(), { after }),
        disabled(kind, after) {
          const node = kind === "copy"
            ? graph.copy({ from: written.view, to: spare.view, after })
            : graph.kernel(store, { ...one, after }, spare.view, 1, VALUE, 0);
          off.push(node);
          return node;
        },
      });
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

export const ORDER_BUGS: Bugs = {
  "disabled kernels in six chains": {
    symptom: "A disabled node stops ordering its neighbours.",
    source: report("ROCm/rocm-systems", 11359),
    seen: [],
    remark: "The report also sets DEBUG_HIP_GRAPH_CLASSIC_PATH=1.",
    run: relay(({ graph, write, read, disabled }) => {
      for (let i = 0; i < 6; i++) read([disabled("kernel", [write()]), graph.empty()]);
    }),
  },

  "disabled kernel at a join": {
    symptom: "What follows it does not wait for its parents.",
    source: runtimeSource(NODES, "GraphNode::EnqueueCommands"),
    seen: ["6.0.2", "6.1.0"],
    remark: FUZZED,
    run: relay(({ graph, write, read, disabled }) => {
      read([disabled("kernel", [graph.empty(), write()])]);
    }),
  },

  "disabled kernel at the end of a branch": {
    symptom: "The launch finishes before the branch has.",
    source: runtimeSource(SCHEDULER, "FillCommands"),
    seen: ["6.0.2", "6.1.0"],
    remark: FUZZED,
    run: relay(({ graph, write, disabled }) => {
      disabled("kernel", [graph.empty(), write()]);
    }),
  },

  "disabled copy at a join": {
    symptom: "What follows it does not wait for its parents.",
    source: runtimeSource(NODES, "GraphMemcpyNode1D::EnqueueCommands"),
    seen: ["6.0.2", "6.1.0", "6.3.3"],
    remark: FUZZED,
    run: relay(({ graph, write, read, disabled }) => {
      read([disabled("copy", [graph.empty(), write()])]);
    }),
  },

  "event record at a join": {
    symptom: "It waits for only one of its parents.",
    source: runtimeSource(NODES, "GraphEventRecordNode::EnqueueCommands"),
    seen: ["6.1.0", "6.3.3"],
    intermittent: true,
    run: relay(({ graph, write, read, record }) => {
      read([record([graph.empty(), write(), write()])]);
    }),
  },

  "one writer and 16 readers": {
    symptom: "A wide fan-out loses edges.",
    source: report("ROCm/rocm-systems", 11499),
    seen: [],
    run: relay(({ write, read }) => {
      const writer = write();
      for (let i = 0; i < 16; i++) read([writer]);
    }),
  },

  "fan-out whose first children are joins": {
    symptom: "A node's sixth and later children do not wait for it.",
    source: runtimeSource(SCHEDULER, "Graph::RunOneNode"),
    seen: ["6.3.3"],
    run: relay(({ graph, write, read }) => {
      const writer = write();
      const joins = [0, 1, 2, 3].map(() => read([writer]));
      for (let i = 0; i < 4; i++) read([writer]);
      const late = graph.empty();
      for (const join of joins) graph.addEdge(late, join);
    }),
  },

  "edge from a fork to a join": {
    symptom: "The edge is ignored.",
    source: runtimeSource(SCHEDULER, "Graph::GetRunListUtil"),
    seen: ["6.0.2", "6.1.0"],
    remark: FUZZED,
    run: relay(({ graph, write, read }) => {
      const [other, writer] = [graph.empty(), write()];
      graph.empty({ after: [writer] });
      read([other, writer]);
    }),
  },

  "child graph on a second branch": {
    symptom: "It starts before its parent has finished.",
    source: runtimeSource(SCHEDULER, "Graph::RunNodes"),
    seen: ["6.3.3"],
    remark: FUZZED,
    run: relay(({ graph, inner, write, read }) => {
      graph.empty();
      const [writer, child] = [write(), inner()];
      read([], child);
      graph.child(child, { after: [writer] });
    }),
  },

  "fork after a child graph": {
    symptom: "The second branch starts before the child graph has finished.",
    source: runtimeSource(SCHEDULER, "Graph::RunOneNode"),
    seen: ["6.3.3"],
    remark: FUZZED,
    run: relay(({ graph, inner, write, read }) => {
      const child = inner();
      write([], child);
      const node = graph.child(child);
      read([node]);
      read([node]);
    }),
  },

  "copy between host arrays on a branch": {
    symptom: "What follows it does not wait for its parents.",
    source: runtimeSource(NODES, "GraphMemcpyNode1D::CreateCommand"),
    seen: ["6.0.2", "6.1.0", "6.3.3"],
    run: relay(({ graph, write, read }) => {
      const after = [graph.empty(), write()];
      read([graph.copy({ from: new Uint8Array(16), to: new Uint8Array(16), after })]);
    }),
  },

  "kernel after a 128 MiB copy": {
    symptom: "It overtakes the copy, on a graph's first launch only.",
    source: report("ROCm/hip", 3882),
    seen: [],
    needs: { deviceBytes: 256 * MIB },
    run(context) {
      const { gpu, poison } = context;
      const [source, copy] = [guarded(context, 128 * MIB), guarded(context, 128 * MIB)];
      const result = guarded(context, 4096);
      const [stream, { store, increment }] = [gpu.stream(), kernels(gpu)];
      // The end is what a copy reaches last.
      const [from, to] = [source, copy].map(({ view }) => view.subarray(128 * MIB - 4096));
      for (let value = 1; value <= 3; value++) {
        using graph = gpu.graph();
        const writer = graph.kernel(store, covering(from), from, 4096, value, 0);
        const after = [graph.copy({ from: source.view, to: copy.view, after: [writer] })];
        graph.kernel(increment, { ...covering(to), after }, to, result.view, 4096);
        using exec = graph.instantiate();
        for (let launches = 0; launches < 2; launches++) {
          const poisoned = poison(result.whole);
          exec.launch(stream);
          stream.synchronize();
          poisoned.expect(result.view, value + 1);
        }
        copy.poisoned.expect(to, value);
      }
    },
  },

  "replay after its input changes": {
    symptom: "It reads the buffer's old contents.",
    source: report("ROCm/hip", 3887),
    seen: [],
    run(context) {
      const { gpu, poison } = context;
      const [input, output] = [guarded(context, 4), guarded(context, 200 * 4)];
      const [graph, stream, { increment }] = [gpu.graph(), gpu.stream(), kernels(gpu)];
      let after: GraphNode[] = [];
      for (let i = 0; i < 200; i++) {
        const to = output.view.subarray(4 * i);
        after = [graph.kernel(increment, { grid: 1, block: 4, after }, input.view, to, 4)];
      }
      const exec = graph.instantiate();
      for (let value = 1; value <= 10; value++) {
        const poisoned = poison(output.whole);
        input.view.write(new Uint8Array(4).fill(value), { stream });
        exec.launch(stream);
        stream.synchronize();
        poisoned.expect(output.view, value + 1);
        input.poisoned.expect(input.view, value);
      }
    },
  },

  "host node after a kernel": {
    symptom: "It misses the kernel's write to pinned memory.",
    source: report("ROCm/legacy-rocm-build", 6343),
    seen: [],
    async run({ gpu, poison }) {
      const [pinned, graph] = [gpu.mallocHost(64), gpu.graph()];
      const [view, { bytes }] = [pinned.subarray(16, 17), pinned];
      const poisoned = poison(pinned);
      const seen = new Uint8Array(1);
      const writer = graph.kernel(kernels(gpu).store, covering(view), view, 1, 42, DELAY / 10);
      graph.host(() => seen[0] = bytes[view.byteOffset], { after: [writer] });
      await graph.instantiate().run(gpu.stream());
      expect(seen, 42);
      poisoned.expect(view, 42);
    },
  },
};
