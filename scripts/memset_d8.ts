/** `hipMemsetD8` from an allocation's base, after HIP's test hipMemsetD8.cpp. */

import { type Case, formatHex, formatSize, run, type Scenario, scenario } from "../mod.ts";

const GUARD_BYTES = 256;

function memsetD8(byteLength: number, value: number): Record<string, Case> {
  return {
    [`${formatSize(byteLength)} of ${formatHex(value)}`]({ gpu, poison }) {
      using buffer = gpu.malloc(byteLength + GUARD_BYTES);
      const poisoned = poison(buffer, { avoid: value });
      const target = buffer.subarray(0, byteLength);
      target.memset(value);
      poisoned.expect(target, value);
    },
  };
}

export const memsetD8Scenario: Scenario = scenario({
  name: "memset_d8",
  description: "hipMemsetD8 sets every byte, and none after.",
  flags: {
    N: { kind: "size", default: 4 * 2 ** 20, help: "bytes to set" },
    memsetval: { kind: "byte", default: 0x42, help: "the value" },
  },
  cases: ({ N, memsetval }, { custom }) => ({
    ...memsetD8(N, memsetval),
    ...!custom && {
      ...memsetD8(10, 0x42),
      ...memsetD8(10_013, 0x5a),
      ...memsetD8(256 * 2 ** 20, 0xa6),
    },
  }),
});

if (import.meta.main) await run(memsetD8Scenario, import.meta.url);
