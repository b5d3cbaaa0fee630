/** Bugs in the runtime's memsets, and in the allocations that they fill. */

import { type CaseBody, expectEqual, expectStatus, hipError_t } from "../../mod.ts";
import { type Bugs, report, runtimeSource } from "./bug.ts";
import { covering, guarded, kernels, launch, MIB, pitched, VALUE } from "./tools.ts";

const MEMORY = "hipamd/src/hip_memory.cpp";
const NODES = "hipamd/src/hip_graph_internal.hpp";

function pitchedNode(elementSize: 1 | 2 | 4): CaseBody {
  return (context) => {
    const { view, poisoned } = guarded(context, 3 * 128);
    const rows = view.pitched({ pitchBytes: 128, widthBytes: 3 * elementSize, height: 3 });
    const graph = context.gpu.graph();
    graph.memset(rows, 0x42424242 % 256 ** elementSize, { elementSize });
    launch(context.gpu, graph.instantiate());
    poisoned.expect(rows, VALUE);
  };
}

/** Sets a box within a volume of 4 x 4 rows of 256 bytes. */
function box(widthBytes: number, style: "direct" | "captured"): CaseBody {
  return (context) => {
    const { view, poisoned } = guarded(context, 16 * 256);
    const volume = view.pitched({ pitchBytes: 256, height: 4, depth: 4 });
    const target = volume.region({ widthBytes, height: 3, depth: 2 });
    const stream = context.gpu.stream();
    if (style === "direct") target.memset(VALUE);
    else launch(context.gpu, stream.capture(() => target.memset(VALUE, { stream })).instantiate());
    poisoned.expect(target, VALUE);
  };
}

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

const ROW_OVERRUN = {
  symptom: "It writes past the end of each row.",
  source: runtimeSource("rocclr/device/rocm/rocblit.cpp", "fillBuffer2D"),
};

const LOST_VALUE = {
  symptom: "The later launches overwrite its pattern.",
  source: `${report("ROCm/rocm-systems", 1068)} ${report("pytorch/pytorch", 197377)}`,
};

export const MEMSET_BUGS: Bugs = {
  "memset at an odd address": {
    symptom: "It misses its last byte.",
    source: report("ROCm/hip", 1888),
    seen: [],
    run(context) {
      const { view, poisoned } = guarded(context, 64, { lead: 1 });
      view.memset(VALUE);
      poisoned.expect(view, VALUE);
    },
  },

  "hipMemsetD32 at a misaligned address": {
    symptom: "It aborts the process, where it could fill or refuse.",
    source: runtimeSource("rocclr/device/blit.cpp", "FillBufferInfo::PackInfo"),
    seen: ["6.0.2", "6.1.0", "6.3.3"],
    isolated: true,
    run(context) {
      const { view, poisoned } = guarded(context, 64, { lead: 1 });
      if (context.gpu.raw.hipMemsetD32(view.address, 0x42424242, 16n) === 0) {
        poisoned.expect(view, VALUE);
      } else poisoned.expectUntouched();
    },
  },

  "upload after a finished hipMemset": {
    symptom: "The memset lands on top of the upload.",
    source: report("ROCm/rocm-systems", 9286),
    seen: [],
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
    seen: [],
    run(context) {
      const volume = pitched(context, { widthBytes: 16, height: 4, depth: 4 });
      const poisoned = context.poison(volume);
      const target = volume.region({ widthBytes: 12, height: 3 });
      target.memset(0);
      poisoned.expect(target, 0);
    },
  },

  "3D memset of whole rows": {
    symptom: "It runs on into the rows between its slices.",
    source: runtimeSource(MEMORY, "ihipMemset3DCommand"),
    seen: ["6.0.2", "6.1.0", "6.3.3"],
    run: box(256, "direct"),
  },

  "2D memsets on seven streams": {
    symptom: "One sometimes writes 0x7a, and not its value.",
    source: report("ROCm/hip", 3907),
    seen: [],
    remark: "The report has a thread for each stream, and this case has one for all.",
    run(context) {
      const { gpu, poison } = context;
      const { store } = kernels(gpu);
      const lanes = Array.from({ length: 7 }, (_, i) => {
        const { whole, view } = guarded(context, 3904 * 488);
        const rows = view.pitched({ pitchBytes: 3904, height: 488 });
        return { whole, rows, value: i + 1, stream: gpu.stream(), other: guarded(context, 16) };
      });
      for (let round = 0; round < 3; round++) {
        const poisoned = lanes.map(({ whole }) => poison(whole));
        for (const { rows, value, stream, other: { view } } of lanes) {
          store.launch({ ...covering(view), stream }, view, 16, 0x7a, 0);
          rows.memset(value, { stream });
          store.launch({ ...covering(view), stream }, view, 16, 0x7a, 0);
        }
        gpu.synchronize();
        lanes.forEach(({ rows, value }, i) => poisoned[i].expect(rows, value));
      }
      for (const { other } of lanes) other.poisoned.expect(other.view, 0x7a);
    },
  },

  "2D memset of pinned memory": {
    symptom: "It fills only its first row.",
    source: runtimeSource("rocclr/device/blit.cpp", "HostBlitManager::fillBuffer"),
    seen: ["6.3.3"],
    run(context) {
      const { view, poisoned } = guarded(context, 3 * 64, { pinned: true });
      const rows = view.pitched({ pitchBytes: 64, widthBytes: 16, height: 3 });
      rows.memset(VALUE);
      context.gpu.synchronize();
      poisoned.expect(rows, VALUE);
    },
  },

  "2D memset past the allocation": {
    symptom: "Its bounds check ignores the pitch, so it writes there.",
    source: runtimeSource(MEMORY, "ihipMemset3D_validate"),
    seen: ["6.0.2", "6.1.0", "6.3.3"],
    isolated: true,
    run(context) {
      // The last row is outside the allocation but inside its page, so nothing else is harmed.
      const { view, poisoned } = guarded(context, 512, { lead: 0 });
      const status = context.gpu.raw.hipMemset2D(view.address, 512n, VALUE, 16n, 3n);
      expectStatus(status, "hipErrorInvalidValue");
      poisoned.expectUntouched();
    },
  },

  "hipMemsetD2D16": {
    symptom: "It takes its width as bytes, where CUDA's counts elements.",
    source: "ROCm/rocm-systems, hip_memory.cpp, hipMemsetD2D16",
    seen: [],
    run(context) {
      const { gpu, skip } = context;
      const { view, poisoned } = guarded(context, 3 * 128);
      let status: number = hipError_t.hipErrorNotSupported;
      try {
        status = gpu.raw.hipMemsetD2D16(view.address, 128n, 0x4242, 32n, 3n);
      } catch (error) {
        // The table throws for a function that the library lacks.
        skip(`${(error as Error).message}.`);
      }
      if (status === hipError_t.hipErrorNotSupported) skip("It returns hipErrorNotSupported.");
      expectStatus(status, "hipSuccess");
      poisoned.expect(view.pitched({ pitchBytes: 128, widthBytes: 64, height: 3 }), VALUE);
    },
  },

  "pitched memset node of bytes": {
    symptom: "In HIP 5.2 to 5.4 it writes its element size, and not its value.",
    source: runtimeSource(NODES, "GraphMemsetNode"),
    seen: [],
    run: pitchedNode(1),
  },

  "pitched memset node of 2-byte elements": {
    ...ROW_OVERRUN,
    seen: ["6.0.2", "6.1.0", "6.3.3"],
    run: pitchedNode(2),
  },
  "pitched memset node of 4-byte elements": {
    ...ROW_OVERRUN,
    seen: ["6.0.2", "6.1.0", "6.3.3"],
    run: pitchedNode(4),
  },

  "explicit memset node after other kernels": {
    ...LOST_VALUE,
    seen: [],
    run: nodeAmongKernels("explicit"),
  },
  "captured memset node after other kernels": {
    ...LOST_VALUE,
    seen: [],
    run: nodeAmongKernels("captured"),
  },

  "captured memset of no bytes": {
    symptom: "It fails, though it succeeds outside a capture.",
    source: report("ROCm/rocm-systems", 1849),
    seen: ["6.0.2", "6.1.0", "6.3.3"],
    run(context) {
      const { view, poisoned } = guarded(context, 16);
      const stream = context.gpu.stream();
      const graph = stream.capture(() => {
        const status = context.gpu.raw.hipMemsetAsync(view.address, VALUE, 0n, stream.handle);
        expectStatus(status, "hipSuccess");
      });
      expectEqual(graph.nodes().length, 0, "The number of captured nodes");
      poisoned.expectUntouched();
    },
  },

  "captured 2D memset": {
    symptom: "It is refused.",
    source: runtimeSource("hipamd/src/hip_graph.cpp", "capturehipMemset2DAsync"),
    seen: ["6.0.2", "6.1.0"],
    run(context) {
      const { view, poisoned } = guarded(context, 3 * 64);
      const rows = view.pitched({ pitchBytes: 64, widthBytes: 16, height: 3 });
      const stream = context.gpu.stream();
      launch(context.gpu, stream.capture(() => rows.memset(VALUE, { stream })).instantiate());
      poisoned.expect(rows, VALUE);
    },
  },

  "captured 3D memset": {
    symptom: "It ignores the slice height, or writes nothing.",
    source: runtimeSource(NODES, "GraphMemsetNode"),
    seen: ["6.0.2", "6.1.0", "6.3.3"],
    run: box(2, "captured"),
  },

  "hipMallocPitch of 256 x 256": {
    symptom: "It gives no memory.",
    source: report("ROCm/rocm-systems", 6285),
    seen: [],
    seenOnly: "on HIP 6.0.2 and 6.1.0, under a software device without image support",
    remark: "HIP 5.5 to 6.1 refuse it on a GPU without image support, such as MI300.",
    run({ gpu, poison }) {
      const image = gpu.mallocPitch({ widthBytes: 256, height: 256 });
      expectEqual(image.address !== 0n, true, "Whether there is a pointer");
      expectEqual(image.pitchBytes >= 256, true, "Whether the pitch holds a row");
      const poisoned = poison(image);
      image.memset(VALUE);
      poisoned.expect(image, VALUE);
    },
  },

  "hipMallocPitch of 0 x 0": {
    symptom: "It succeeds without writing the pitch.",
    source: runtimeSource(MEMORY, "ihipMallocPitch"),
    seen: ["6.0.2", "6.1.0", "6.3.3"],
    run({ gpu, skip }) {
      const unset = 0xdede_dede_dede_deden;
      const [pointer, pitch] = [BigUint64Array.of(unset), BigUint64Array.of(unset)];
      const status = gpu.raw.hipMallocPitch(pointer, pitch, 0n, 0n);
      if (status === hipError_t.hipErrorInvalidValue) skip("This platform refuses the size.");
      expectStatus(status, "hipSuccess");
      expectEqual(pitch[0] !== unset, true, "Whether the pitch was written");
    },
  },
};
