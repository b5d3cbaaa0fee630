/** Reads the reports in files and folders. */

import { basename, join, resolve } from "node:path";
import { type Health, judge, rank, type Row } from "./health.ts";
import { expandHostList } from "./hostlist.ts";
import { parseReports } from "./parse.ts";

/** The file in which the batch script lists the hosts that a folder should have reports from. */
export const EXPECTED_HOSTS_FILE = "expected-hosts.txt";

const REPORT_EXTENSION = /\.(json|jsonl|ndjson)$/i;

/** Judges each report as it is read, so that memory holds only the rows. Skips subfolders. */
export function gather(paths: readonly string[], expected: readonly string[] = []): Health {
  const files = new Set<string>();
  for (const path of paths) {
    if (!Deno.statSync(path).isDirectory) {
      files.add(resolve(path));
      continue;
    }
    for (const { name, isDirectory } of Deno.readDirSync(path)) {
      if (name === EXPECTED_HOSTS_FILE) expected = expected.concat(readHosts(join(path, name)));
      else if (!isDirectory && REPORT_EXTENSION.test(name)) files.add(resolve(path, name));
    }
  }
  return rank([...files].sort().flatMap(judgeFile), expected);
}

function readHosts(file: string): string[] {
  try {
    return expandHostList(Deno.readTextFileSync(file));
  } catch (error) {
    throw error instanceof RangeError ? new RangeError(`${file}: ${error.message}`) : error;
  }
}

function judgeFile(file: string): Row[] {
  const name = basename(file);
  const unreadable = (problem: string, host: string | undefined): Row => ({
    // The batch script names each file after its host.
    host: host || name.replace(REPORT_EXTENSION, ""),
    state: "unreadable",
    detail: `${name}: ${problem}`,
  });
  let text: string;
  try {
    text = Deno.readTextFileSync(file);
  } catch (error) {
    if (error instanceof Deno.errors.NotCapable) throw error;
    return [unreadable((error as Error).message, undefined)];
  }
  // A document that is cut short most likely comes from the same host as the one before it.
  let host: string | undefined;
  return parseReports(text).flatMap((document) => {
    if (!("schema" in document)) return unreadable(document.problem, document.host ?? host);
    host = document.environment.host;
    return judge(document);
  });
}
