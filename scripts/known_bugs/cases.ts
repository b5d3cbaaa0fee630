/** Every case. */

import type { KnownBug } from "../../mod.ts";
import { CAPTURE_CASES } from "./capture.ts";
import type { BugCase, ReportedCases } from "./case.ts";
import { DEVICE_CASES } from "./devices.ts";
import { GRAPH_CASES } from "./graph.ts";
import { INVALID_CASES } from "./invalid.ts";
import { MEMSET_CASES } from "./memset.ts";
import { ORDER_CASES } from "./order.ts";
import { REPORTED_COPIES } from "./reported/copy.ts";
import { REPORTED_GRAPHS } from "./reported/graph.ts";
import { reportedLaunches } from "./reported/launch.ts";
import { REPORTED_MEMSETS } from "./reported/memset.ts";
import { UPDATE_CASES } from "./update.ts";

/** Each listed bug's case. A bug that has none is a type error here. */
export const BUG_CASES: Readonly<Record<KnownBug, BugCase>> = {
  ...MEMSET_CASES,
  ...ORDER_CASES,
  ...GRAPH_CASES,
  ...UPDATE_CASES,
  ...CAPTURE_CASES,
  ...DEVICE_CASES,
  ...INVALID_CASES,
};

/** The cases by name: the listed bugs', and then the slower ones from others' reports. */
export function allCases(thorough = false): ReportedCases {
  return {
    ...Object.fromEntries(
      Object.entries(BUG_CASES).map((
        [id, one],
      ) => [one.name, { ...one, knownBug: id as KnownBug }]),
    ),
    ...REPORTED_MEMSETS,
    ...REPORTED_GRAPHS,
    ...reportedLaunches(thorough),
    ...REPORTED_COPIES,
  };
}
