/** Cases of the listed bugs that take two devices. */

import { type CaseContext, deviceCount, type Gpu, open } from "../../mod.ts";
import type { BugCases } from "./case.ts";
import { DELAY, guarded, kernels, launch, ONE, VALUE } from "./tools.ts";

/** Opens the next device, or skips. */
function another({ gpu: { backend, index }, skip }: CaseContext): Gpu {
  const count = deviceCount(backend);
  if (count < 2) skip("It needs two devices.");
  return open({ backend, device: (index + 1) % count, allowKnownBugs: true });
}

export const DEVICE_CASES = {
  "blocking-copy-overtakes-other-device": {
    name: "blocking copy from a busy device",
    run(context) {
      using other = another(context);
      const [from, { view: to, poisoned }] = [other.malloc(4 << 20), guarded(context, 4 << 20)];
      const { store } = kernels(other);
      from.memset(VALUE);
      from.subarray(0, 1).memset(1);
      other.synchronize();
      store.launch(ONE, from, 1, VALUE, 4 * DELAY);
      context.gpu.copy({ from, to });
      poisoned.expect(to, VALUE);
    },
  },

  "foreign-copy-node-loses-order": {
    name: "copy node from pinned memory to another device",
    run(context) {
      const { gpu } = context;
      using other = another(context);
      for (let round = 0; round < 4; round++) {
        const from = guarded(context, 1, { pinned: true }).view;
        const { view: to, poisoned } = guarded({ ...context, gpu: other }, 1);
        const graph = gpu.graph();
        const after = [graph.kernel(kernels(gpu).store, ONE, from, 1, VALUE, DELAY)];
        graph.copy({ from, to, after });
        launch(gpu, graph.instantiate());
        poisoned.expect(to, VALUE);
      }
    },
  },

  "foreign-pinned-copy-node-crashes": {
    name: "copy node between two devices' pinned buffers",
    run(context) {
      const { gpu } = context;
      using other = another(context);
      const from = gpu.mallocHost(100);
      const { view: to, poisoned } = guarded({ ...context, gpu: other }, 100, { pinned: true });
      from.bytes.fill(VALUE);
      const graph = gpu.graph();
      graph.copy({ from, to });
      launch(gpu, graph.instantiate());
      poisoned.expect(to, VALUE);
    },
  },
} satisfies BugCases;
