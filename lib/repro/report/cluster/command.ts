/** The command line of scripts/report.ts. */

import { parseArgs } from "node:util";
import { useColour } from "../paint.ts";
import { renderHealthMetrics } from "../prometheus.ts";
import { printable } from "../text.ts";
import { checkOutputs, OutputError, writeOutputs } from "../write.ts";
import { EXPECTED_HOSTS_FILE, findFiles, gather } from "./gather.ts";
import { isHealthy } from "./health.ts";
import { expandHostList } from "./hostlist.ts";
import { renderHealthHtml, renderHealthJson, renderHealthTable } from "./render.ts";

const HELP = `Merges JSON reports into one table, worst first, and says which nodes to drain.

Usage: report [OPTIONS] FILE_OR_FOLDER...

  --expect HOSTS     Hosts that must have a report, as a Slurm host list: node[01-04,07],gpu5
  --json             Print JSON in place of the table
  --html FILE        Also write one self-contained page
  --prometheus FILE  Also write metrics for node_exporter
  -h, --help         Show this

A folder gives its *.json, *.jsonl and *.ndjson files, and the hosts in its ${EXPECTED_HOSTS_FILE}.
Needs --allow-read, and --allow-write to write a file.
Exits with 0 if every host is healthy, 1 if not, 2 for bad usage, 3 if there is nothing to merge.`;

const OPTIONS = {
  expect: { type: "string", multiple: true },
  html: { type: "string" },
  prometheus: { type: "string" },
  json: { type: "boolean" },
  help: { type: "boolean", short: "h" },
} as const;

/** Runs the command, and gives its exit code. */
export function mergeCommand(args: readonly string[]): number {
  try {
    return merge(args);
  } catch (error) {
    // parseArgs and the file system set `code`. Anything else is a bug, and keeps its stack.
    const isUsage = error instanceof RangeError || error instanceof OutputError ||
      error instanceof Deno.errors.NotCapable ||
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
  const { files, expected } = findFiles(positionals);
  checkOutputs(values, files);
  const merged = gather(files, [...expected, ...values.expect?.flatMap(expandHostList) ?? []]);
  if (merged.health.size === 0) {
    console.error("%s", `report: no *.json files in ${printable(positionals.join(", "))}`);
    return 3;
  }
  console.log(
    "%s",
    values.json ? renderHealthJson(merged) : renderHealthTable(merged, useColour()),
  );
  const failures = writeOutputs(values, {
    html: () => renderHealthHtml(merged),
    prometheus: () => renderHealthMetrics(merged.health),
  });
  for (const failure of failures) console.error("%s", `report: ${printable(failure)}`);
  return !isHealthy(merged.health) ? 1 : failures.length > 0 ? 2 : 0;
}
