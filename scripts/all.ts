/** The five scenarios that reproduce HIP's tests, in one run. */

import { run, type Scenario } from "../mod.ts";
import { graphMemsetNodeScenario } from "./graph_memset_node.ts";
import { graphNodeEnabledScenario } from "./graph_node_enabled.ts";
import { memset2dScenario } from "./memset_2d.ts";
import { memsetD8Scenario } from "./memset_d8.ts";
import { poisonOffsetScenario } from "./poison_offset.ts";

export const allScenarios: Scenario[] = [
  memsetD8Scenario,
  memset2dScenario,
  graphMemsetNodeScenario,
  graphNodeEnabledScenario,
  poisonOffsetScenario,
];

if (import.meta.main) await run(allScenarios, import.meta.url);
