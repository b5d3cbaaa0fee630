/** Graph bugs that others have reported. */

import { type DeviceBuffer, expect, type GraphNode } from "../../../mod.ts";
import { report, type ReportedCases } from "../case.ts";
import { relay } from "../order.ts";
import { covering, DELAY, guarded, kernels, launch, MIB, VALUE } from "../tools.ts";

export const REPORTED_GRAPHS: ReportedCases = {
  "disabled kernel after a fork": {
    knownBug: "disabled-node-loses-order",
    run: relay(({ graph, write, read, disabled }) => {
      const after = [write()];
      graph.empty({ after });
      read([disabled("kernel", after)]);
    }),
  },

  "disabled kernels in six chains": {
    symptom: "A disabled node stops ordering its neighbours.",
    source: report("ROCm/rocm-systems", 11359),
    remark: "The report also sets DEBUG_HIP_GRAPH_CLASSIC_PATH=1.",
    run: relay(({ graph, write, read, disabled }) => {
      for (let i = 0; i < 6; i++) read([disabled("kernel", [write()]), graph.empty()]);
    }),
  },

  "one writer and 16 readers": {
    symptom: "A wide fan-out loses edges.",
    source: report("ROCm/rocm-systems", 11499),
    run: relay(({ write, read }) => {
      const writer = write();
      for (let i = 0; i < 16; i++) read([writer]);
    }),
  },

  "kernel after a 128 MiB copy": {
    symptom: "It overtakes the copy, on a graph's first launch only.",
    source: report("ROCm/hip", 3882),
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

  "captured allocation that outlives its graph": {
    symptom: "The memory is gone once the graph is destroyed.",
    source: report("ROCm/rocm-libraries", 8105),
    run({ gpu }) {
      const stream = gpu.stream();
      let buffer!: DeviceBuffer;
      {
        using graph = stream.capture(() => {
          buffer = gpu.malloc(16, { stream });
          buffer.memset(VALUE, { stream });
        });
        using exec = graph.instantiate();
        launch(gpu, exec);
      }
      expect(buffer, VALUE);
    },
  },

  "kernel node with a module's function": {
    symptom: "HIP 5.4 refuses it with hipErrorInvalidDeviceFunction.",
    source: "hip_graph_internal.hpp, getFunc",
    run(context) {
      const { view, poisoned } = guarded(context, 16);
      const graph = context.gpu.graph();
      graph.kernel(kernels(context.gpu).store, covering(view), view, 16, VALUE, 0);
      launch(context.gpu, graph.instantiate());
      poisoned.expect(view, VALUE);
    },
  },
};
