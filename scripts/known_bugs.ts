/** Which known bugs does this ROCm have? A case that fails, crashes or hangs has found its bug. */

import { run, type Scenario, scenario } from "../mod.ts";
import { caseOf } from "./known_bugs/case.ts";
import { allCases } from "./known_bugs/cases.ts";

export const knownBugsScenario: Scenario = scenario({
  name: "known_bugs",
  description: "A case for each known bug of AMD's runtime. One that goes wrong has found it.",
  flags: {
    "max-memory": { kind: "size", help: "skip the large cases that need more memory than this" },
    thorough: { kind: "switch", help: "launch 2^32 threads even on a slow device" },
    repaired: {
      kind: "switch",
      help: "run through the library's repairs, so that all should pass",
    },
  },
  cases: ({ "max-memory": maxBytes = Infinity, thorough, repaired }) =>
    Object.fromEntries(
      Object.entries(allCases(thorough)).map((
        [name, one],
      ) => [name, caseOf(one, { maxBytes, repaired })]),
    ),
});

if (import.meta.main) await run(knownBugsScenario, import.meta.url);
