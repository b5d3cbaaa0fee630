/**
 * Every script as a subcommand. `deno task bundle` makes this one file, which also exports the
 * library, so that a repro on a node with no network can import it.
 */

import { mergeReports, run, type Scenario } from "../mod.ts";
import { allScenarios } from "./all.ts";
import { doctorScenario } from "./doctor.ts";
import { fuzzGraphScenario } from "./fuzz_graph.ts";
import { knownBugsScenario } from "./known_bugs.ts";
import { screenScenario } from "./screen.ts";
import { sweepScenario } from "./sweep.ts";
import { xcdPairsScenario } from "./xcd_pairs.ts";

export * from "../mod.ts";

const SCENARIOS: Scenario[] = [
  doctorScenario,
  screenScenario,
  ...allScenarios,
  xcdPairsScenario,
  sweepScenario,
  fuzzGraphScenario,
  knownBugsScenario,
];

async function main(subcommand = ""): Promise<number> {
  const name = subcommand.toLowerCase().replaceAll("-", "_").replace(/\.ts$/, "");
  if (name === "report") return await mergeReports(Deno.args.slice(1));
  const chosen = name === "all" ? allScenarios : SCENARIOS.find((one) => one.name === name);
  if (chosen) return await run(chosen, import.meta.url, { subcommand });
  // It needs a package, without which the others must still run.
  const { checkGraphScenario } = await import("./check_graph.ts");
  if (name === checkGraphScenario.name) {
    return await run(checkGraphScenario, import.meta.url, { subcommand });
  }
  const commands = [
    { name: "all", description: "The five scenarios that reproduce HIP's tests, in one run." },
    ...SCENARIOS,
    checkGraphScenario,
    { name: "report", description: "Merges JSON reports into one table and one page." },
  ];
  if (["--help", "-h", "help"].includes(subcommand)) {
    console.log("Usage: deno run -A deno-hip.js SUBCOMMAND [flags]\n");
    for (const { name, description } of commands) {
      console.log(`  ${name.padEnd(19)} ${description}`);
    }
    return 0;
  }
  const names = commands.map(({ name }) => name).join(", ");
  console.error("%s", `The subcommand must be one of ${names}, not ${JSON.stringify(subcommand)}`);
  return 2;
}

if (import.meta.main) Deno.exitCode = await main(Deno.args[0]);
