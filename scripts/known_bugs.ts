/** Which known bugs does this ROCm have? A case that fails, crashes or hangs has found its bug. */

import { run, type Scenario, scenario } from "../mod.ts";
import { type Bugs, caseOf } from "./known_bugs/bug.ts";
import { CAPTURE_BUGS } from "./known_bugs/capture.ts";
import { GRAPH_BUGS } from "./known_bugs/graph.ts";
import { kernelBugs } from "./known_bugs/kernel.ts";
import { MEMSET_BUGS } from "./known_bugs/memset.ts";
import { ORDER_BUGS } from "./known_bugs/order.ts";
import { TRANSFER_BUGS } from "./known_bugs/transfer.ts";

/** Every bug, with the slow ones last. */
export function knownBugs(thorough = false): Bugs {
  return {
    ...MEMSET_BUGS,
    ...GRAPH_BUGS,
    ...ORDER_BUGS,
    ...CAPTURE_BUGS,
    ...kernelBugs(thorough),
    ...TRANSFER_BUGS,
  };
}

export const knownBugsScenario: Scenario = scenario({
  name: "known_bugs",
  description: "A case for each known bug of AMD's runtime. One that goes wrong has found it.",
  flags: {
    "max-memory": { kind: "size", help: "skip the large cases that need more memory than this" },
    thorough: { kind: "switch", help: "launch 2^32 threads even on a slow device" },
  },
  cases: ({ "max-memory": maxBytes = Infinity, thorough }) =>
    Object.fromEntries(
      Object.entries(knownBugs(thorough)).map(([name, bug]) => [name, caseOf(bug, maxBytes)]),
    ),
});

if (import.meta.main) await run(knownBugsScenario, import.meta.url);
