/** Bugs in building, instantiating, updating and destroying graphs. */

import {
  type CaseBody,
  expectEqual,
  expectStatus,
  type Gpu,
  type Graph,
  type GraphExec,
  HipError,
  type Region,
} from "../../mod.ts";
import { type Bugs, FUZZED, report, runtimeSource } from "./bug.ts";
import { covering, guarded, kernels, launch, pitched, skipOnSimulator, VALUE } from "./tools.ts";

const CALLS = "hipamd/src/hip_graph.cpp";
const SCHEDULER = "hipamd/src/hip_graph_internal.cpp";

/** Updates without the library's own comparison of the graphs. */
function rawUpdate(gpu: Gpu, exec: GraphExec, graph: Graph): number {
  const [node, result] = [new BigUint64Array(1), new Int32Array(1)];
  return gpu.raw.hipGraphExecUpdate(exec.handle, graph.handle, node, result);
}

function memsetGraph(gpu: Gpu, rows: Region, value: number): Graph {
  if (!gpu.backend.knownBugs.has("captured-pitched-memset-is-lost")) {
    const stream = gpu.stream();
    return stream.capture(() => rows.memset(value, { stream }));
  }
  const graph = gpu.graph();
  graph.memset(rows, value);
  return graph;
}

function update2dMemset(allocator: "hipMalloc" | "hipMallocPitch"): CaseBody {
  return (context) => {
    const { gpu, poison } = context;
    if (allocator === "hipMalloc") skipOnSimulator(context);
    const buffer = allocator === "hipMalloc"
      ? gpu.malloc(512 * 65)
      : pitched(context, { widthBytes: 512, height: 65 });
    const poisoned = poison(buffer);
    const all = "pitched" in buffer ? buffer.pitched({ pitchBytes: 512, height: 65 }) : buffer;
    const rows = all.region({ widthBytes: 256, height: 64 });
    const exec = memsetGraph(gpu, rows, 1).instantiate();
    exec.update(memsetGraph(gpu, rows, VALUE));
    launch(gpu, exec);
    poisoned.expect(rows, VALUE);
  };
}

const REFUSED_MEMSET = {
  symptom: "It is refused for memory that is not from hipMallocPitch.",
  source: report("ROCm/hip", 3888),
};

export const GRAPH_BUGS: Bugs = {
  "update of a 2D memset in hipMalloc memory": {
    ...REFUSED_MEMSET,
    seen: ["6.0.2", "6.1.0", "6.3.3"],
    run: update2dMemset("hipMalloc"),
  },
  "update of a 2D memset in hipMallocPitch memory": {
    ...REFUSED_MEMSET,
    seen: [],
    run: update2dMemset("hipMallocPitch"),
  },

  "small memset node grown into 2-byte elements": {
    symptom: "Every launch after the first writes wrong bytes.",
    source: "CUDA 13.0, cuGraphExecMemsetNodeSetParams",
    seen: [],
    seenOnly: "on an NVIDIA H100, whose backend therefore refuses the change",
    remark: FUZZED,
    run(context) {
      const { gpu, skip } = context;
      const { view, poisoned } = guarded(context, 4098);
      const graph = gpu.graph();
      const node = graph.memset(view.subarray(0, 1), 1);
      const exec = graph.instantiate();
      try {
        exec.setMemset(node, view, 0x6e5c, { elementSize: 2 });
      } catch (error) {
        if (!(error instanceof HipError && error.codeName === "hipErrorInvalidValue")) throw error;
        skip("The platform refuses this change.");
      }
      launch(gpu, exec);
      launch(gpu, exec);
      poisoned.expect(view, [0x5c, 0x6e]);
    },
  },

  "update of a disabled kernel": {
    symptom: "It never runs again.",
    source: report("ROCm/rocm-systems", 9063),
    seen: [],
    run(context) {
      const { gpu } = context;
      const { view, poisoned } = guarded(context, 16);
      const [graph, { store }] = [gpu.graph(), kernels(gpu)];
      const node = graph.kernel(store, covering(view), view, 16, 1, 0);
      const exec = graph.instantiate();
      exec.setEnabled(node, false);
      exec.setKernel(node, store, covering(view), view, 16, VALUE, 0);
      exec.setEnabled(node, true);
      launch(gpu, exec);
      poisoned.expect(view, VALUE);
    },
  },

  "update of a kernel in a child graph": {
    symptom: "It succeeds, and the kernel keeps its old arguments.",
    source: runtimeSource(CALLS, "hipGraphExecUpdate"),
    seen: ["6.3.3"],
    remark: FUZZED,
    run(context) {
      const { gpu } = context;
      const { view, poisoned } = guarded(context, 16);
      const { store } = kernels(gpu);
      const [first, second] = [1, VALUE].map((value) => {
        const [graph, child] = [gpu.graph(), gpu.graph()];
        child.kernel(store, covering(view), view, 16, value, 0);
        graph.child(child);
        return graph;
      });
      const exec = first.instantiate();
      exec.update(second);
      launch(gpu, exec);
      poisoned.expect(view, VALUE);
    },
  },

  "update from a graph with other edges": {
    symptom: "It succeeds if each node has as many parents as before.",
    source: runtimeSource(CALLS, "hipGraphExecUpdate"),
    seen: ["6.0.2", "6.1.0", "6.3.3"],
    run(context) {
      skipOnSimulator(context);
      const { gpu } = context;
      const { view, poisoned } = guarded(context, 3);
      const [first, second] = [0, 1].map((parent) => {
        const graph = gpu.graph();
        const roots = [0, 1].map((i) => graph.memset(view.subarray(i, i + 1), VALUE));
        graph.memset(view.subarray(2), VALUE, { after: [roots[parent]] });
        return graph;
      });
      const exec = first.instantiate();
      expectStatus(rawUpdate(gpu, exec, second), "hipErrorGraphExecUpdateFailure");
      launch(gpu, exec);
      poisoned.expect(view, VALUE);
    },
  },

  "launch after a refused update": {
    symptom: "The nodes before the one at fault have been updated.",
    source: runtimeSource(CALLS, "hipGraphExecUpdate"),
    seen: ["6.0.2", "6.1.0", "6.3.3"],
    run(context) {
      const { gpu } = context;
      const { view, poisoned } = guarded(context, 16);
      const [first, second] = [gpu.graph(), gpu.graph()];
      first.empty({ after: [first.memset(view, VALUE)] });
      second.memset(view, 2, { after: [second.memset(view, 1)] });
      const exec = first.instantiate();
      expectStatus(rawUpdate(gpu, exec, second), "hipErrorGraphExecUpdateFailure");
      launch(gpu, exec);
      poisoned.expect(view, VALUE);
    },
  },

  "node with a parent in another graph": {
    symptom: "It is refused, and is left in the graph.",
    source: runtimeSource(CALLS, "ihipGraphAddNode"),
    seen: ["6.0.2", "6.1.0", "6.3.3"],
    run({ gpu }) {
      const graph = gpu.graph();
      const [out, parents] = [new BigUint64Array(1), BigUint64Array.of(gpu.graph().empty().handle)];
      const status = gpu.raw.hipGraphAddEmptyNode(out, graph.handle, parents, 1n);
      expectStatus(status, "hipErrorInvalidValue");
      expectStatus(gpu.raw.hipGraphGetNodes(graph.handle, null, out), "hipSuccess");
      expectEqual(Number(out[0]), 0, "The number of nodes");
    },
  },

  "chain of 50,000 nodes": {
    symptom: "hipGraphInstantiate overflows the stack.",
    source: runtimeSource(SCHEDULER, "Graph::GetRunListUtil"),
    seen: ["6.3.3"],
    isolated: true,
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

  "nested child graph with two branches": {
    symptom: "It crashes.",
    source: runtimeSource(SCHEDULER, "EnqueueGraphWithSingleList"),
    seen: ["6.3.3"],
    remark: FUZZED,
    isolated: true,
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

  "child graph with no nodes": {
    symptom: "It crashes.",
    source: runtimeSource("hipamd/src/hip_graph_internal.hpp", "ChildGraphNode"),
    seen: ["6.0.2", "6.1.0"],
    isolated: true,
    run(context) {
      const { gpu } = context;
      const { view, poisoned } = guarded(context, 2);
      const graph = gpu.graph();
      const after = [graph.child(gpu.graph())];
      for (const i of [0, 1]) graph.memset(view.subarray(i, i + 1), VALUE, { after });
      launch(gpu, graph.instantiate());
      poisoned.expect(view, VALUE);
    },
  },

  "second hipGraphExecDestroy": {
    symptom: "It releases freed memory, or crashes, where other calls refuse the handle.",
    source: runtimeSource(CALLS, "hipGraphExecDestroy"),
    seen: ["6.0.2", "6.1.0", "6.3.3"],
    isolated: true,
    run({ gpu, skip }) {
      if (!gpu.backend.detectsDestroyedHandles) {
        skip("This platform leaves the use of a destroyed handle undefined.");
      }
      const graph = gpu.graph();
      graph.empty();
      const exec = graph.instantiate();
      const { handle } = exec;
      exec[Symbol.dispose]();
      expectStatus(gpu.raw.hipGraphExecDestroy(handle), "hipErrorInvalidValue");
    },
  },
};
