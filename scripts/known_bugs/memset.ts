/** Cases of the listed bugs in memsets. */

import { type CaseBody, expectEqual, expectStatus } from "../../mod.ts";
import { isNode } from "../sweep/point.ts";
import type { BugCases } from "./case.ts";
import { guarded, kernels, launch, ONE, pitched, served, skipOnSimulator, VALUE } from "./tools.ts";

export function pitchedNode(elementSize: 1 | 2 | 4): CaseBody {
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

export const MEMSET_CASES = {
  "pitched-memset-node-overruns": {
    name: "pitched memset node of 2-byte elements",
    memsets: (it) =>
      isNode(it) && it.elementSize > 1 && it.height! * (it.depth ?? 1) > 1 &&
      it.width / it.elementSize % 16 > 0,
    graphs: [["pitched memset of wide elements"]],
    run: pitchedNode(2),
  },

  "memset-node-writes-element-size": {
    name: "pitched memset node of bytes",
    run: pitchedNode(1),
  },

  "memset-node-needs-last-padding": {
    name: "memset node whose last row ends the allocation",
    run(context) {
      skipOnSimulator(context);
      const { gpu, poison } = context;
      const [buffer, graph] = [gpu.malloc(256 + 16), gpu.graph()];
      const poisoned = poison(buffer);
      const rows = buffer.pitched({ pitchBytes: 256, widthBytes: 16, height: 2 });
      graph.memset(rows, VALUE);
      launch(gpu, graph.instantiate());
      poisoned.expect(rows, VALUE);
    },
  },

  "memset-is-limited-to-one-slice": {
    name: "memset node over two slices",
    run(context) {
      skipOnSimulator(context);
      const { gpu, poison } = context;
      const volume = pitched(context, { widthBytes: 16, height: 2, depth: 2 });
      const [poisoned, graph] = [poison(volume), gpu.graph()];
      graph.memset(volume, VALUE);
      launch(gpu, graph.instantiate());
      poisoned.expect(volume, VALUE);
    },
  },

  "memset-node-value-is-overwritten": {
    name: "memset node after a copy from pinned memory",
    memsets: (it) =>
      it.style === "captured" || isNode(it) && !(it.elementSize > 1 && it.height! > 1),
    graphs: [["memset"]],
    run(context) {
      const { gpu } = context;
      const [{ view, poisoned }, other] = [guarded(context, 1), gpu.malloc(1)];
      const [graph, pinned, { store }] = [gpu.graph(), gpu.mallocHost(1), kernels(gpu)];
      graph.memset(view, VALUE);
      // The value is kept among the null stream's kernel arguments, which this copy starts afresh.
      pinned.read();
      const exec = graph.instantiate();
      pinned.read();
      for (let i = 0; i < 4; i++) store.launch(ONE, other, 1, 1, 0);
      gpu.synchronize();
      launch(gpu, exec);
      poisoned.expect(view, VALUE);
    },
  },

  "pinned-memset-node-runs-early": {
    name: "memset node on pinned memory",
    graphs: [["memset", "pinned memset"]],
    run(context) {
      const { view, poisoned } = guarded(context, 16, { pinned: true });
      const graph = context.gpu.graph();
      graph.memset(view, VALUE);
      const exec = graph.instantiate();
      poisoned.expectUntouched();
      launch(context.gpu, exec);
      poisoned.expect(view, VALUE);
    },
  },

  "pinned-memset-fills-one-row": {
    name: "2D memset of pinned memory",
    memsets: (it) => it.allocator === "pinned" && it.height! * (it.depth ?? 1) > 1,
    graphs: [["memset", "pinned memset", "pitched memset"]],
    run(context) {
      const { view, poisoned } = guarded(context, 3 * 64, { pinned: true });
      const rows = view.pitched({ pitchBytes: 64, widthBytes: 16, height: 3 });
      rows.memset(VALUE);
      context.gpu.synchronize();
      poisoned.expect(rows, VALUE);
    },
  },

  "unaligned-registered-memset-is-misplaced": {
    name: "memset of registered memory",
    run({ gpu, poison }) {
      const whole = gpu.register(new Uint8Array(128).subarray(4, 104));
      const [view, poisoned] = [whole.subarray(8, 40), poison(whole)];
      view.memset(VALUE);
      poisoned.expect(view, VALUE);
    },
  },

  "3d-memset-ignores-slice-pitch": {
    name: "3D memset of whole rows",
    memsets: ({ skip, unpadded }) => skip! > 0 && unpadded === true,
    run: box(256, "direct"),
  },

  "captured-3d-memset": {
    name: "captured 3D memset",
    memsets: ({ style, depth }) => style === "captured" && depth! > 1,
    run: box(2, "captured"),
  },

  "captured-pitched-memset-is-lost": {
    name: "captured 2D memset",
    memsets: ({ style, height }) => style === "captured" && height !== undefined,
    graphs: [["capture", "pitched memset"]],
    run(context) {
      const { view, poisoned } = guarded(context, 3 * 64);
      const rows = view.pitched({ pitchBytes: 64, widthBytes: 16, height: 3 });
      const stream = context.gpu.stream();
      launch(context.gpu, stream.capture(() => rows.memset(VALUE, { stream })).instantiate());
      poisoned.expect(rows, VALUE);
    },
  },

  "captured-empty-memset-fails": {
    name: "captured memset of no bytes",
    memsets: ({ style, width }) => style === "captured" && width === 0,
    run(context) {
      const { view, poisoned } = guarded(context, 16);
      const stream = context.gpu.stream();
      const graph = stream.capture(() => view.subarray(0, 0).memset(VALUE, { stream }));
      expectEqual(graph.nodes().length, 0, "The number of captured nodes");
      poisoned.expectUntouched();
    },
  },

  "d2d-memset-counts-bytes": {
    name: "hipMemsetD2D16",
    memsets: ({ call = "" }) => /D2D(16|32)/.test(call),
    run(context) {
      const { view, poisoned } = guarded(context, 3 * 128);
      const status = served(
        context,
        () => context.gpu.raw.hipMemsetD2D16(view.address, 128n, 0x4242, 32n, 3n),
      );
      expectStatus(status, "hipSuccess");
      poisoned.expect(view.pitched({ pitchBytes: 128, widthBytes: 64, height: 3 }), VALUE);
    },
    throughLibrary(context) {
      const { view, poisoned } = guarded(context, 3 * 128);
      const rows = view.pitched({ pitchBytes: 128, widthBytes: 64, height: 3 });
      rows.memset(0x4242, { elementSize: 2 });
      poisoned.expect(rows, VALUE);
    },
  },

  "pitched-allocation-is-refused": {
    name: "hipMallocPitch of 256 x 256",
    run({ gpu, poison }) {
      const image = gpu.mallocPitch({ widthBytes: 256, height: 256 });
      expectEqual(image.address !== 0n, true, "Whether there is a pointer");
      expectEqual(image.pitchBytes >= 256, true, "Whether the pitch holds a row");
      const poisoned = poison(image);
      image.memset(VALUE);
      poisoned.expect(image, VALUE);
    },
  },
} satisfies BugCases;
