/** Reads the reports in files and folders. */

import { basename, join, resolve } from "node:path";
import type { Report } from "../schema.ts";
import { assess, type Health, type Row } from "./health.ts";
import { expandHostList } from "./hostlist.ts";
import { type Parsed, parseReports } from "./parse.ts";

/** The file in which the batch script lists the hosts that a folder should have reports from. */
export const EXPECTED_HOSTS_FILE = "expected-hosts.txt";

const REPORT_EXTENSION = /\.(json|jsonl|ndjson)$/i;

/** What some files say of a cluster. */
export interface Merged {
  /** The hosts. */
  health: Health;
  /** Each line that is part of no report, with the files that have it. The rarest come first. */
  stray: { line: string; files: string[] }[];
}

/** The report files that paths name, and the hosts that their folders expect. Skips subfolders. */
export function findFiles(paths: readonly string[]): { files: string[]; expected: string[] } {
  const files = new Set<string>();
  let expected: string[] = [];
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
  return { files: [...files].sort(), expected };
}

function readHosts(file: string): string[] {
  try {
    return expandHostList(Deno.readTextFileSync(file));
  } catch (error) {
    throw error instanceof RangeError ? new RangeError(`${file}: ${error.message}`) : error;
  }
}

/** Reads and judges the files, one at a time. */
export function gather(files: readonly string[], expected: readonly string[]): Merged {
  const filesByLine = new Map<string, string[]>();
  function* read(file: string): Iterable<Report | Row> {
    const name = basename(file);
    const { documents, stray } = parseFile(file);
    for (const line of new Set(stray)) {
      if (!filesByLine.has(line)) filesByLine.set(line, []);
      filesByLine.get(line)!.push(name);
    }
    // The batch script names each file after its host. A document that names none most likely
    // comes from the same host as the one before it.
    let host = name.replace(REPORT_EXTENSION, "");
    for (const document of documents) {
      if ("schema" in document) {
        host = document.environment.host;
        yield document;
      } else {
        const detail = `${name}: ${document.problem}`;
        yield { host: document.host || host, state: "unreadable", advice: "not-tested", detail };
      }
    }
  }
  const health = assess(files.values().flatMap(read), expected);
  const stray = [...filesByLine].map(([line, files]) => ({ line, files }));
  return { health, stray: stray.sort((a, b) => a.files.length - b.files.length) };
}

function parseFile(file: string): Parsed {
  try {
    return parseReports(Deno.readTextFileSync(file));
  } catch (error) {
    if (error instanceof Deno.errors.NotCapable) throw error;
    return { documents: [{ problem: (error as Error).message }], stray: [] };
  }
}
