/** The command line of scripts/report.ts. */

import { parseArgs } from "node:util";
import { useColour } from "../paint.ts";
import { printable } from "../text.ts";
import { writeAtomically } from "../write.ts";
import { EXPECTED_HOSTS_FILE, gather } from "./gather.ts";
import { isHealthy } from "./health.ts";
import { expandHostList } from "./hostlist.ts";
import { renderHealthHtml, renderHealthTable } from "./render.ts";

const HELP = `Merges JSON reports into one table, worst first, by host, device and XCD.

Usage: report [--expect HOSTS] [--html FILE] FILE_OR_FOLDER...

  --expect HOSTS  Hosts that must have a report, as a Slurm host list: node[01-04,07],gpu5
  --html FILE     Also write one self-contained page
  -h, --help      Show this

A folder gives its *.json, *.jsonl and *.ndjson files, and the hosts in its ${EXPECTED_HOSTS_FILE}.
Needs --allow-read, and --allow-write for --html.
Exits with 0 if every host is healthy, 1 if not, 2 for bad usage, 3 if there is nothing to merge.`;

const OPTIONS = {
  expect: { type: "string", multiple: true },
  html: { type: "string" },
  help: { type: "boolean", short: "h" },
} as const;

/** Runs the command, and gives its exit code. */
export function mergeCommand(args: readonly string[]): number {
  try {
    return merge(args);
  } catch (error) {
    // parseArgs and the file system set `code`. Anything else is a bug, and keeps its stack.
    const isUsage = error instanceof RangeError || error instanceof Deno.errors.NotCapable ||
      (error instanceof Error && "code" in error);
    if (!isUsage) throw error;
    console.error(`report: ${printable(error.message.replaceAll("\n", " "))}`);
    return 2;
  }
}

function merge(args: readonly string[]): number {
  const { values, positionals } = parseArgs({
    args: [...args],
    options: OPTIONS,
    allowPositionals: true,
  });
  if (values.help) {
    console.log(HELP);
    return 0;
  }
  if (positionals.length === 0) throw new RangeError("name a file or a folder; see --help");
  if (values.html === "") throw new RangeError("--html needs a file name");
  const health = gather(positionals, values.expect?.flatMap(expandHostList));
  if (health.hosts.size === 0) {
    console.error(`report: no *.json files in ${printable(positionals.join(", "))}`);
    return 3;
  }
  console.log(renderHealthTable(health, useColour()));
  if (values.html !== undefined) writeAtomically(values.html, renderHealthHtml(health));
  return isHealthy(health) ? 0 : 1;
}
