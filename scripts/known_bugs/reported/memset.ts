/** Memset bugs that others have reported. */

import { type CaseBody, HipError } from "../../../mod.ts";
import { report, type ReportedCases } from "../case.ts";
import { update2dMemset } from "../update.ts";
import { pitchedNode } from "../memset.ts";
import { covering, guarded, kernels, launch, MIB, pitched, VALUE } from "../tools.ts";

function nodeAmongKernels(style: "explicit" | "captured"): CaseBody {
  return (context) => {
    const { gpu, poison } = context;
    const [{ whole, view }, other] = [guarded(context, 4096), guarded(context, 16)];
    const [stream, { store }] = [gpu.stream(), kernels(gpu)];
    const graph = style === "captured"
      ? stream.capture(() => view.memset(VALUE, { stream }))
      : gpu.graph();
    if (style === "explicit") graph.memset(view, VALUE);
    const exec = graph.instantiate();
    for (let replay = 0; replay < 3; replay++) {
      const poisoned = poison(whole);
      // The null stream is where the runtime prepares a graph's packets.
      for (const queue of [undefined, stream]) {
        const shape = { ...covering(other.view), stream: queue };
        for (let i = 0; i < 2000; i++) store.launch(shape, other.view, 16, 0x17, 0);
      }
      exec.launch(stream);
      stream.synchronize();
      poisoned.expect(view, VALUE);
    }
    other.poisoned.expect(other.view, 0x17);
  };
}

export const REPORTED_MEMSETS: ReportedCases = {
  "memset at an odd address": {
    symptom: "It misses its last byte.",
    source: report("ROCm/hip", 1888),
    run(context) {
      const { view, poisoned } = guarded(context, 64, { lead: 1 });
      view.memset(VALUE);
      poisoned.expect(view, VALUE);
    },
  },

  "upload after a finished hipMemset": {
    symptom: "The memset lands on top of the upload.",
    source: report("ROCm/rocm-systems", 9286),
    needs: { deviceBytes: 256 * MIB, hostBytes: 256 * MIB },
    run(context) {
      // Only a memset at an allocation's base returns before it is done.
      const { view, poisoned } = guarded(context, 256 * MIB, { lead: 0 });
      const data = new Uint8Array(view.byteLength).fill(VALUE);
      const stream = context.gpu.stream({ nonBlocking: true });
      view.memset(0);
      context.gpu.synchronize();
      view.write(data, { stream });
      stream.synchronize();
      poisoned.expect(view, VALUE);
    },
  },

  "3D memset of part of a volume": {
    symptom: "It uses the wrong pitch.",
    source: report("ROCm/hip", 1982),
    run(context) {
      const volume = pitched(context, { widthBytes: 16, height: 4, depth: 4 });
      const poisoned = context.poison(volume);
      const target = volume.region({ widthBytes: 12, height: 3 });
      target.memset(0);
      poisoned.expect(target, 0);
    },
  },

  "2D memsets on seven streams": {
    symptom: "One sometimes writes 0x7a, and not its value.",
    source: report("ROCm/hip", 3907),
    run: ({ threads }) => threads(7),
    thread(context) {
      const { gpu, poison, index, barrier } = context;
      const [{ whole, view }, other] = [guarded(context, 3904 * 488), guarded(context, 16)];
      const rows = view.pitched({ pitchBytes: 3904, height: 488 });
      const [stream, { store }] = [gpu.stream(), kernels(gpu)];
      for (let round = 0; round < 3; round++) {
        const poisoned = poison(whole);
        barrier();
        store.launch({ ...covering(other.view), stream }, other.view, 16, 0x7a, 0);
        rows.memset(index + 1, { stream });
        store.launch({ ...covering(other.view), stream }, other.view, 16, 0x7a, 0);
        stream.synchronize();
        poisoned.expect(rows, index + 1);
      }
      other.poisoned.expect(other.view, 0x7a);
    },
  },

  "pitched memset node of 4-byte elements": {
    knownBug: "pitched-memset-node-overruns",
    run: pitchedNode(4),
  },
  "explicit memset node after other kernels": {
    knownBug: "memset-node-value-is-overwritten",
    run: nodeAmongKernels("explicit"),
  },
  "captured memset node after other kernels": {
    knownBug: "memset-node-value-is-overwritten",
    run: nodeAmongKernels("captured"),
  },
  "update of a 2D memset in hipMallocPitch memory": {
    knownBug: "pitched-memset-update-fails",
    run: update2dMemset("hipMallocPitch"),
  },

  "small memset node grown into 2-byte elements": {
    symptom: "Every launch after the first writes wrong bytes.",
    source: "CUDA 13.0, cuGraphExecMemsetNodeSetParams",
    remark: "It was seen on an NVIDIA H100, whose backend therefore refuses the change.",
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
};
