/** The reported bug in a launch of nearly 2^32 threads. */

import type { CaseContext } from "../../../mod.ts";
import { report, type ReportedCases } from "../case.ts";
import { covering, guarded, kernels, MIB, VALUE } from "../tools.ts";

const THREADS = 2 ** 32 - 1024;
/** A launch that would take longer is left out, unless the run is thorough. */
const PATIENCE_SECONDS = 20;

function skipIfSlow(context: CaseContext, threads: number): void {
  const { view } = guarded(context, 16 * MIB);
  const { store } = kernels(context.gpu);
  const started = performance.now();
  store.launch(covering(view), view, view.byteLength, VALUE, 0);
  context.gpu.synchronize();
  const seconds = Math.round((performance.now() - started) / 1000 * threads / view.byteLength);
  if (seconds <= PATIENCE_SECONDS) return;
  context.skip(`It would take about ${seconds} s on this device. --thorough runs it.`);
}

/** `thorough` runs the launch however long it takes. */
export function reportedLaunches(thorough: boolean): ReportedCases {
  return {
    "launch of just under 2^32 threads": {
      symptom: "It succeeds and writes nothing, or only a part.",
      source: report("ROCm/hip", 2253),
      needs: { deviceBytes: THREADS },
      run(context) {
        if (!thorough) skipIfSlow(context, THREADS);
        const { view, poisoned } = guarded(context, THREADS);
        kernels(context.gpu).store.launch(
          { grid: THREADS / 1024, block: 1024 },
          view,
          THREADS,
          VALUE,
          0,
        );
        poisoned.expect(view, VALUE);
      },
    },
  };
}
