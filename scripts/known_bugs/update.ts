/** Cases of the listed bugs in changing an executable graph. */

import { type CaseBody, expect, type Gpu, type Graph, HipError, type Region } from "../../mod.ts";
import type { BugCases } from "./case.ts";
import { covering, guarded, kernels, launch, ONE, pitched, VALUE } from "./tools.ts";

function memsetGraph(gpu: Gpu, rows: Region, value: number): Graph {
  if (!gpu.backend.knownBugs.has("captured-pitched-memset-is-lost")) {
    const stream = gpu.stream();
    return stream.capture(() => rows.memset(value, { stream }));
  }
  const graph = gpu.graph();
  graph.memset(rows, value);
  return graph;
}

export function update2dMemset(allocator: "hipMalloc" | "hipMallocPitch"): CaseBody {
  return (context) => {
    const { gpu, poison } = context;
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

export const UPDATE_CASES = {
  "pitched-memset-update-fails": {
    name: "update of a 2D memset in hipMalloc memory",
    memsets: ({ style, call = "", height = 1, allocator }) =>
      (style === "updated" || /^hipGraph.*SetParams/.test(call)) && height > 1 &&
      allocator !== "pitched" && allocator !== "3d",
    run: update2dMemset("hipMalloc"),
  },

  "changed-disabled-kernel-never-runs": {
    name: "update of a disabled kernel",
    graphs: [["disable", "change", "enable"]],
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

  "swapping-disabled-nodes-is-ignored": {
    name: "swap of the disabled node",
    graphs: [["disable", "enable"]],
    run(context) {
      const { gpu, poison } = context;
      const { whole, view } = guarded(context, 2);
      const [graph, { store }] = [gpu.graph(), kernels(gpu)];
      const first = graph.kernel(store, ONE, view, 1, VALUE, 0);
      const second = graph.kernel(store, { ...ONE, after: [first] }, view.subarray(1), 1, VALUE, 0);
      const exec = graph.instantiate();
      exec.setEnabled(first, false);
      launch(gpu, exec);
      const poisoned = poison(whole);
      exec.setEnabled(first, true);
      exec.setEnabled(second, false);
      launch(gpu, exec);
      poisoned.expect(view.subarray(0, 1), VALUE);
    },
  },

  "change-beside-disabled-node-crashes": {
    name: "update of a kernel beside a disabled one",
    graphs: [["disable", "change"], ["crash", "disable", "change"]],
    isolated: true,
    run(context) {
      const { gpu } = context;
      const { view, poisoned } = guarded(context, 2);
      const [graph, stream, { store }] = [gpu.graph(), gpu.stream(), kernels(gpu)];
      const to = view.subarray(1);
      const first = graph.kernel(store, ONE, view, 1, 1, 0);
      const second = graph.kernel(store, { ...ONE, after: [first] }, to, 1, 1, 0);
      // The packet is freed memory, which often still holds a valid one.
      for (let round = 0; round < 100; round++) {
        using exec = graph.instantiate();
        exec.setEnabled(first, false);
        exec.launch(stream);
        stream.synchronize();
        exec.setKernel(second, store, ONE, to, 1, VALUE, 0);
        exec.launch(stream);
        stream.synchronize();
        poisoned.expect(to, VALUE);
      }
    },
  },

  "changed-copy-node-is-stale": {
    name: "update of a pitched upload",
    graphs: [["set", "copy", "pinned memory"]],
    run(context) {
      const { gpu, skip } = context;
      const [pinned, { view, poisoned }] = [gpu.mallocHost(32), guarded(context, 32)];
      pinned.bytes.fill(VALUE);
      const [from, to] = [pinned, view].map((it) =>
        it.pitched({ pitchBytes: 16, widthBytes: 4, height: 2 })
      );
      const graph = gpu.graph();
      const node = graph.copy({ from, to });
      const exec = graph.instantiate();
      if (!succeeds(() => exec.setCopy(node, { from, to }))) {
        skip("The platform refuses this change.");
      }
      gpu.synchronize();
      poisoned.expectUntouched();
      launch(gpu, exec);
      poisoned.expect(to, VALUE);
    },
  },

  "child-graph-update-is-ignored": {
    name: "update of a kernel in a child graph",
    graphs: [["child", "update"]],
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

  "update-with-memory-full": {
    name: "update with device memory full",
    isolated: true,
    needs: "all",
    run(context) {
      const { gpu } = context;
      const [{ view }, stream, { store }] = [guarded(context, 1), gpu.stream(), kernels(gpu)];
      const [first, ...later] = [0, 1, 2].map((value) => {
        const graph = gpu.graph();
        graph.kernel(store, ONE, view, 1, value, 0);
        return graph;
      });
      const exec = first.instantiate();
      exec.launch(stream);
      expect(view, 0);
      for (let size = 2 ** 38; size >= 4096;) {
        if (!succeeds(() => gpu.malloc(size))) size /= 2;
      }
      // An error is right too. Each update uses up a little of the memory for kernel arguments.
      for (let i = 0; i < 6000 && succeeds(() => exec.update(later[i % 2])); i++) {
        exec.launch(stream);
        stream.synchronize();
        expect(view, 1 + i % 2);
      }
    },
  },
} satisfies BugCases;

function succeeds(call: () => unknown): boolean {
  try {
    call();
    return true;
  } catch (error) {
    if (error instanceof HipError) return false;
    throw error;
  }
}
