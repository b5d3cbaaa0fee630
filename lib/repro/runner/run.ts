/** A script's entry point. The rest is loaded on demand, so that the library alone starts fast. */

import { UnavailableError } from "../../../ffi/backend.ts";
import { Command, shellCommand } from "./command.ts";
import { UsageError } from "./flags.ts";
import { WORKER_FLAG } from "./protocol.ts";
import { summarize } from "../report/schema.ts";
import type { Scenario } from "./scenario.ts";

/**
 * Runs scenarios as this process's command line says, and exits with 0 if all went well, 1 if a
 * case failed, crashed or timed out, 2 for bad usage, or 3 if nothing could run.
 *
 * The cases run in child processes, each of which imports `url` again. Pass `import.meta.url`.
 * A program that has several scripts names the `subcommand` that its first argument chose.
 */
export async function run(
  scenarios: Scenario | readonly Scenario[],
  url: string,
  { subcommand }: { subcommand?: string } = {},
): Promise<never> {
  const args = Deno.args.slice(subcommand ? 1 : 0);
  const job = args.at(-1)?.startsWith(WORKER_FLAG) && args.pop()!.slice(WORKER_FLAG.length);
  const file = url.startsWith("file:") ? decodeURIComponent(new URL(url).pathname) : url;
  const invocation = ["deno", "run", "-A", file, ...subcommand ? [subcommand] : []];
  let command: Command | undefined;
  try {
    command = new Command([scenarios].flat(), args);
    if (job) return await (await import("./worker.ts")).work(command, JSON.parse(job));
    if (command.options.help) {
      console.log("%s", command.help(shellCommand(invocation)));
    } else {
      const { list, supervise } = await import("./parent.ts");
      if (command.options.list) list(command);
      else Deno.exitCode = await supervise(command, [url, ...Deno.args], invocation);
    }
  } catch (error) {
    if (!(error instanceof UsageError || error instanceof UnavailableError)) throw error;
    console.error("%s", error.message);
    Deno.exitCode = error instanceof UsageError ? 2 : 3;
    if (error instanceof UnavailableError && command?.options.json) {
      const environment = { host: "unknown", devices: [] };
      const report = { schema: 1, environment, cases: [], summary: summarize([]) };
      console.log("%s", JSON.stringify({ ...report, error: error.message }));
    }
  }
  Deno.exit();
}
