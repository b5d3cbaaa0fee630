/** A script's entry point. The rest is loaded on demand, so that the library alone starts fast. */

import { UnavailableError } from "../../../ffi/backend.ts";
import { shellCommand } from "../report/shell.ts";
import { Command } from "./command.ts";
import { UsageError } from "./flags.ts";
import { THREAD_NAME, WORKER_FLAG } from "./protocol.ts";
import { summarize } from "../report/schema.ts";
import type { Scenario } from "./scenario.ts";

/**
 * Runs scenarios as this process's command line says, and exits with 0 if all went well, 1 if a
 * case failed, crashed or timed out, 2 for bad usage, or 3 if not all could run.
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
  const isWorker = args.at(-1) === WORKER_FLAG && args.pop();
  const file = url.startsWith("file:") ? decodeURIComponent(new URL(url).pathname) : url;
  const invocation = ["deno", "run", "-A", file, ...subcommand ? [subcommand] : []];
  let command: Command | undefined;
  try {
    command = new Command([scenarios].flat(), args);
    if (self.name?.startsWith(THREAD_NAME)) {
      return await (await import("./threads.ts")).serveThread(command);
    }
    if (isWorker) return await (await import("./worker.ts")).work(command);
    if (command.options.help) {
      console.log("%s", command.help(shellCommand(invocation)));
    } else if (command.options.list) {
      (await import("./list.ts")).list(command);
    } else {
      const { supervise } = await import("./parent.ts");
      Deno.exitCode = await supervise(command, [url, ...Deno.args], invocation);
    }
  } catch (error) {
    if (!(error instanceof UsageError || error instanceof UnavailableError)) throw error;
    console.error("%s", error.message);
    Deno.exitCode = error instanceof UsageError ? 2 : 3;
    if (error instanceof UnavailableError && command?.options.json) {
      const environment = { host: "unknown", devices: [] };
      const typed = shellCommand([...invocation, ...args]);
      const report = { schema: 1, command: typed, environment, cases: [], summary: summarize([]) };
      console.log("%s", JSON.stringify({ ...report, error: error.message }));
    }
  }
  Deno.exit();
}
