/** The node check: nearly all the memory of every GPU, at every width and from every XCD. */

import { run, type Scenario, scenario, screen, UsageError } from "../mod.ts";

/** The simulator's memory is the host's, and testing more of it shows nothing more. */
const SIMULATED_BYTES = 4 * 2 ** 20;
const NO_EXPORT = "--emit-cpp cannot export a screen: its verdict is reached in JavaScript, so " +
  "the program would have no check. For a report to send, use --html or --markdown.";

export const screenScenario: Scenario = scenario({
  name: "screen",
  description:
    "Tests the memory of every GPU, and lays a fault on a die, a range or the copy path.",
  node: true,
  flags: {
    memory: {
      kind: "size",
      percent: true,
      min: 256 * 1024,
      help: "how much to test, such as 4G or 50% (default nearly all that is free)",
    },
    duration: { kind: "seconds", help: "go on for this long, such as 1h (default one round)" },
    rounds: { kind: "integer", min: 1, help: "go on for this many rounds" },
    "until-failure": {
      kind: "switch",
      help: "go on until a round fails, or another limit ends it",
    },
  },
  cases({ memory, duration, rounds, "until-failure": untilFailure }) {
    if (Deno.args.some((arg) => /^--emit-cpp(=|$)/i.test(arg))) throw new UsageError(NO_EXPORT);
    return {
      memory: {
        long: true,
        run({ gpu, record }) {
          screen(gpu, {
            memory: memory ?? (gpu.backend.name === "sim" ? SIMULATED_BYTES : undefined),
            seconds: duration,
            rounds,
            untilFailure,
            onRound: record,
          });
        },
      },
    };
  },
});

if (import.meta.main) await run(screenScenario, import.meta.url);
