/** Looks for memset bugs across offsets, sizes, shapes, element sizes, allocators and call styles. */

import { type Case, run, type Scenario, scenario, UsageError } from "../mod.ts";
import { CALLS } from "./sweep/calls.ts";
import { group } from "./sweep/group.ts";
import { ALLOCATORS, nameOf, type Point, STYLES, STYLES_OF, whyNot } from "./sweep/point.ts";
import { points } from "./sweep/points.ts";
import { runPoint } from "./sweep/run.ts";

function casesFor(chosen: readonly Point[]): Record<string, Case> {
  return Object.fromEntries(
    chosen.map((
      point,
    ): [string, Case] => [nameOf(point), {
      parameters: point,
      run: (context) => runPoint(point, context),
    }]),
  );
}

export const sweepScenario: Scenario = scenario({
  name: "sweep",
  description: "Thousands of memsets, with failures grouped. Any flag but --thorough picks one.",
  flags: {
    thorough: { kind: "switch", help: "try every combination, and go past 4 GiB" },
    allocator: { kind: "text", choices: ALLOCATORS, help: "(default device)" },
    style: { kind: "text", choices: STYLES, help: "(default sync)" },
    call: {
      kind: "text",
      choices: Object.keys(CALLS),
      placeholder: "NAME",
      help: "another of HIP's entry points, such as hipMemsetD2D16",
    },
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
    const { allocator = "device", offset = 0, width = 16 } = given;
    const { height, depth, skip, unpadded, call } = given;
    const entry = call === undefined ? undefined : CALLS[call];
    const { style = STYLES_OF[entry?.role ?? "sync"][0] } = given;
    const elementSize = Number(
      given["element-size"] ?? entry?.elementSize ?? 1,
    ) as Point["elementSize"];
    const point = {
      allocator,
      style,
      elementSize,
      offset,
      width,
      height,
      depth,
      skip,
      unpadded,
      call,
    };
    const refusal = whyNot(point);
    if (refusal) throw new UsageError(refusal);
    return casesFor([point]);
  },
  group,
});

if (import.meta.main) await run(sweepScenario, import.meta.url);
