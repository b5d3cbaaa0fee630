/** Lists what a bug report needs, says why no device is usable, and tries each one that is. */

import { addressPattern, run, type Scenario, scenario } from "../mod.ts";

const BYTES = 2 ** 20;

export const doctorScenario: Scenario = scenario({
  name: "doctor",
  description: "What is installed, why no device is usable, and a small check of every device.",
  inventory: true,
  cases: () => ({
    "copies and memset"({ gpu, poison }) {
      using buffer = gpu.malloc(BYTES);
      const poisoned = poison(buffer);
      buffer.subarray(3, BYTES - 3).memset(0x42);
      poisoned.expect(buffer.subarray(3, BYTES - 3), 0x42);
    },
    "compiled kernel"({ gpu, poison }) {
      using buffer = gpu.malloc(BYTES);
      const poisoned = poison(buffer);
      buffer.subarray(3, BYTES - 3).fill(addressPattern());
      poisoned.expect(buffer.subarray(3, BYTES - 3), addressPattern());
    },
  }),
});

if (import.meta.main) await run(doctorScenario, import.meta.url);
