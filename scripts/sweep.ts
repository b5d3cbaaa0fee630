/** Looks for memset bugs across offsets, sizes, shapes, element sizes, allocators and call styles. */

import { type Case, run, type Scenario, scenario, UsageError } from "../mod.ts";
import { group } from "./sweep/group.ts";
import { ALLOCATORS, nameOf, type Point, runPoint, STYLES, whyNot } from "./sweep/point.ts";
import { points } from "./sweep/points.ts";

function casesFor(chosen: readonly Point[]): Record<string, Case> {
  return Object.fromEntries(
    chosen.map((point): [string, Case] => [nameOf(point), (context) => runPoint(point, context)]),
  );
}

export const sweepScenario: Scenario = scenario({
  name: "sweep",
  description: "Thousands of memsets, with failures grouped. Any flag but --thorough picks one.",
  flags: {
    thorough: { kind: "switch", help: "try every combination, and go past 4 GiB" },
    allocator: { kind: "text", choices: ALLOCATORS, help: "(default device)" },
    style: { kind: "text", choices: STYLES, help: "(default sync)" },
    "element-size": { kind: "text", choices: ["1", "2", "4"], help: "(default 1)" },
    offset: { kind: "size", min: 0, help: "bytes before each row (default 0)" },
    width: { kind: "size", min: 0, help: "bytes in each row (default 16)" },
    height: { kind: "integer", min: 1, help: "rows, which makes it 2D" },
    depth: { kind: "integer", min: 1, help: "slices, which makes it 3D" },
    skip: { kind: "integer", help: "rows to leave out of each slice" },
    unpadded: { kind: "switch", help: "leave no guard between rows" },
  },
  cases({ thorough, ...given }, { device }) {
    if (Object.values(given).every((value) => value === undefined || value === false)) {
      return casesFor(points(device().limits.computeUnits, thorough));
    }
    const { allocator = "device", style = "sync", offset = 0, width = 16 } = given;
    const { height, depth, skip, unpadded } = given;
    const elementSize = Number(given["element-size"] ?? 1) as Point["elementSize"];
    const point = { allocator, style, elementSize, offset, width, height, depth, skip, unpadded };
    const refusal = whyNot(point);
    if (refusal) throw new UsageError(refusal);
    return casesFor([point]);
  },
  group,
});

if (import.meta.main) await run(sweepScenario, import.meta.url);
