/** `hipMemset2D` of whole, partial and empty rectangles, after HIP's test hipMemset2D.cpp. */

import { type Case, run, type Scenario, scenario, UsageError } from "../mod.ts";

type Size = readonly [width: number, height: number];

const SIDE = 256;
const GUARD_ROWS = 1;

function whole(value: number, style: "sync" | "async"): Case {
  return ({ gpu, poison }) => {
    // Where the pitch equals the width, HIP takes its 1D path. One more byte forces the 2D one.
    for (const widthBytes of [SIDE, SIDE + 1]) {
      using image = gpu.mallocPitch({ widthBytes, height: SIDE + GUARD_ROWS });
      using stream = style === "async" ? gpu.stream() : undefined;
      const poisoned = poison(image, { avoid: value });
      const target = image.region({ widthBytes: SIDE, height: SIDE });
      target.memset(value, { stream });
      stream?.synchronize();
      poisoned.expect(target, value);
    }
  };
}

function partial(
  value: number,
  [width2D, height2D]: Size,
  [widthBytes, height]: Size,
): Record<string, Case> {
  return {
    [`${widthBytes}x${height} of ${width2D}x${height2D}`]({ gpu, poison }) {
      using image = gpu.mallocPitch({ widthBytes: width2D, height: height2D + GUARD_ROWS });
      const poisoned = poison(image, { avoid: value });
      const target = image.region({ widthBytes, height });
      target.memset(value);
      poisoned.expect(target, value);
    },
  };
}

function requireWithin(flag: string, value: number, limitFlag: string, limit: number): void {
  if (value <= limit) return;
  throw new UsageError(`${flag} must be from 0 to ${limit}, which is ${limitFlag}, not ${value}`);
}

export const memset2dScenario: Scenario = scenario({
  name: "memset_2d",
  description: "hipMemset2D sets a rectangle, and nothing around it.",
  flags: {
    width2D: { kind: "size", default: 20, help: "bytes in each allocated row" },
    height2D: { kind: "integer", min: 1, default: 20, help: "allocated rows" },
    memsetWidth: { kind: "size", min: 0, default: 20, help: "bytes to set in each row" },
    memsetHeight: { kind: "integer", default: 20, help: "rows to set" },
    memsetval: { kind: "byte", default: 0x42, help: "the value" },
  },
  cases({ width2D, height2D, memsetWidth, memsetHeight, memsetval: value }, { custom }) {
    requireWithin("--memsetWidth", memsetWidth, "--width2D", width2D);
    requireWithin("--memsetHeight", memsetHeight, "--height2D", height2D);
    if (custom) return partial(value, [width2D, height2D], [memsetWidth, memsetHeight]);
    return {
      sync: whole(value, "sync"),
      async: whole(value, "async"),
      ...partial(value, [10, 10], [4, 4]),
      ...partial(value, [100, 100], [20, 40]),
      ...partial(value, [256, 256], [39, 19]),
      ...partial(value, [100, 100], [20, 0]),
      ...partial(value, [100, 100], [0, 20]),
      ...partial(value, [100, 100], [0, 0]),
    };
  },
});

if (import.meta.main) await run(memset2dScenario, import.meta.url);
