/** `deno task bench`: runs each row in a process of its own, so that none can affect another. */

import { describeFlags, parseFlags, valuesOf } from "../lib/repro/runner/flags.ts";
import { UsageError } from "../mod.ts";
import { pathOf, type Setup } from "./bench.ts";
import { deno, linesOf } from "./process.ts";
import { render, type Result, verdictOf } from "./result.ts";
import { ROWS } from "./rows.ts";

const SIM_SHRINK = 1024;

const FLAGS = {
  rows: { kind: "text", placeholder: "A,B", help: "only the rows whose names begin with these" },
  original: { kind: "text", placeholder: "FILE", help: "memset_offset_current.cpp, as a peer" },
  backend: { kind: "text", choices: ["amd", "nvidia", "sim"], help: "the platform" },
  shrink: {
    kind: "integer",
    min: 1,
    max: 4096,
    help: `divide sizes and counts by this, and judge no target (${SIM_SHRINK} on sim)`,
  },
  timeout: { kind: "seconds", default: 300, help: "the longest that a row may take" },
  json: { kind: "switch", help: "print one JSON object for each result" },
  help: { kind: "switch", help: "print this" },
} as const;

/** Runs `worker.ts`, passes on each object that it prints, and says whether it succeeded. */
async function work<T>(args: string[], seconds: number, take: (one: T) => void): Promise<boolean> {
  const [file, ...rest] = deno(pathOf("worker.ts"), ...args);
  const signal = AbortSignal.timeout(1000 * seconds);
  const child = new Deno.Command(file, { args: rest, stdout: "piped", signal }).spawn();
  for await (const line of linesOf(child.stdout)) take(JSON.parse(line));
  if (signal.aborted) console.error(`It was still running after ${seconds} s.`);
  return (await child.status).success;
}

function select(prefixes: string | undefined): string[] {
  if (!prefixes) return Object.keys(ROWS).filter((name) => !name.startsWith("slow"));
  const chosen = prefixes.split(",").flatMap((prefix) => {
    const names = Object.keys(ROWS).filter((name) => name.startsWith(prefix));
    if (names.length > 0) return names;
    throw new UsageError(`No row begins with "${prefix}": ${Object.keys(ROWS).join(" ")}`);
  });
  return [...new Set(chosen)];
}

async function main(): Promise<number> {
  const options = valuesOf(FLAGS, parseFlags(FLAGS, Deno.args));
  if (options.help) {
    const rows = `Rows: ${Object.keys(ROWS).join(" ")}`;
    console.log(["Usage: deno task bench [flags]", ...describeFlags(FLAGS), rows].join("\n"));
    return 0;
  }
  const names = select(options.rows);
  if (options.backend) Deno.env.set("DENO_HIP_BACKEND", options.backend);
  let machine: Pick<Setup, "backend" | "arch" | "device"> | undefined;
  await work<typeof machine>([], options.timeout, (found) => machine = found);
  if (!machine) return 3;

  using cleanup = new DisposableStack();
  const scratch = Deno.makeTempDirSync({ prefix: "deno-hip-bench-" });
  cleanup.defer(() => Deno.removeSync(scratch, { recursive: true }));
  const shrink = options.shrink ?? (machine.backend === "sim" ? SIM_SHRINK : 1);
  const setup: Setup = { ...machine, shrink, original: options.original, scratch };
  const say = options.json ? console.error : console.log;
  say(`${machine.device} (${machine.arch}), ${machine.backend} backend, Deno ${Deno.version.deno}`);
  say("A ratio above 1 means that the toolkit is ahead.");

  const tally = { "met": 0, "MISSED": 0, "not judged": 0 };
  const failed: string[] = [];
  for (const row of names) {
    say(`\n${row}`);
    const print = (result: Result): void => {
      for (const target of result.targets ?? []) tally[verdictOf(target)]++;
      console.log("%s", options.json ? JSON.stringify({ row, ...result }) : render(result));
    };
    if (await work([row, JSON.stringify(setup)], options.timeout, print)) continue;
    say("  FAILED");
    failed.push(row);
  }
  say(`\nTargets: ${tally.met} met, ${tally.MISSED} missed, ${tally["not judged"]} not judged.`);
  if (failed.length > 0) say(`Rows that failed: ${failed.join(", ")}`);
  return failed.length > 0 ? 1 : 0;
}

try {
  Deno.exitCode = await main();
} catch (error) {
  if (!(error instanceof UsageError)) throw error;
  console.error("%s", error.message);
  Deno.exitCode = 2;
}
