/** Finds the reports in a file, among whatever else a job printed. */

import type { Report } from "../schema.ts";
import { malformedField } from "./shape.ts";

/** A document that cannot be used as a report. */
export interface Unreadable {
  /** What is wrong with it. */
  problem: string;
  /** The host that it names, if it gets that far. */
  host?: string;
}

/** What a file holds. */
export interface Parsed {
  /** Its documents. There is always at least one. */
  documents: (Report | Unreadable)[];
  /** The lines that are part of none. */
  stray: string[];
}

/** What `srun -l` and `pdsh` put before each line. */
const LABEL = /^ *([\w.-]+): /;

/** A report as it is printed, anywhere in a line, or any object or array of them that opens one. */
const START = /\[?\{"schema"|^\s*(?:\[\s*)?\{\s*(?:"|$)|^\s*\[\s*$/;

/** Inside a document only a line like these begins another, which means that the first was cut. */
const RESTART = /^\{(?:"schema"|\s*$)/;

/** The host of a report that does not parse. */
const HOST = /"environment":\s*\{\s*"host":\s*"([^"\\]+)"/;

/** Reads documents that are compact or indented, alone or in arrays, and labelled or not. */
export function parseReports(text: string): Parsed {
  if (text.trim() === "") return { documents: [{ problem: "the file is empty" }], stray: [] };
  const whole = parseJson(text);
  const { sources, stray } = whole instanceof SyntaxError ? scan(text) : { stray: [] };
  const documents = sources?.flatMap((source) => documentsOf(parseJson(source), source)) ??
    documentsOf(whole, text);
  return { documents: documents.length > 0 ? documents : [{ problem: "it has no report" }], stray };
}

/** A document that has begun and not yet ended. */
class OpenDocument {
  source = "";
  #depth = 0;
  #inString = false;
  #isEscaped = false;

  /** Takes a line up to the document's end. Gives what follows that, if the line has the end. */
  take(line: string): string | undefined {
    for (let at = 0; at < line.length; at++) {
      const character = line[at]!;
      if (this.#isEscaped) this.#isEscaped = false;
      else if (character === '"') this.#inString = !this.#inString;
      else if (this.#inString) this.#isEscaped = character === "\\";
      else if (character === "{" || character === "[") this.#depth++;
      else if ((character === "}" || character === "]") && --this.#depth === 0) {
        this.source += line.slice(0, at + 1);
        return line.slice(at + 1);
      }
    }
    // No newline is put back, because srun -l breaks a long line anywhere.
    this.source += line;
  }
}

function scan(text: string): { sources?: string[]; stray: string[] } {
  const documents: OpenDocument[] = [];
  const stray: string[] = [];
  // The lines of different tasks are interleaved.
  const openByLabel = new Map<string | undefined, OpenDocument>();
  for (const line of text.replaceAll("\ufeff", "").split(/\r*\n|\r/)) {
    let [prefix = "", label] = line.match(LABEL) ?? [];
    let rest: string | undefined = line.slice(prefix.length);
    if (RESTART.test(rest)) openByLabel.delete(label);
    while (rest !== undefined) {
      if (!openByLabel.has(label)) {
        const start = rest.search(START);
        const before: string = start < 0 ? rest : rest.slice(0, start);
        if (before.trim()) stray.push((prefix + before).trim());
        if (start < 0) break;
        rest = rest.slice(start);
        documents.push(new OpenDocument());
        openByLabel.set(label, documents.at(-1)!);
      }
      rest = openByLabel.get(label)!.take(rest);
      if (rest !== undefined) openByLabel.delete(label);
      prefix = "";
    }
  }
  return { sources: documents.map(({ source }) => source), stray };
}

/** The value, or the `SyntaxError`. */
function parseJson(text: string): unknown {
  try {
    // trim() also takes off a byte order mark.
    return JSON.parse(text.trim());
  } catch (error) {
    return error;
  }
}

function documentsOf(parsed: unknown, source: string): (Report | Unreadable)[] {
  if (!(parsed instanceof SyntaxError)) return [parsed].flat().map(checked);
  const host = source.match(HOST)?.[1];
  return [{ ...host && { host }, problem: `cut short, or not JSON: ${parsed.message}` }];
}

function checked(document: unknown): Report | Unreadable {
  const { schema, environment } = Object(document);
  const host = typeof environment?.host === "string" ? environment.host : undefined;
  if (schema === undefined) return { host, problem: "not a report: it has no schema" };
  if (schema !== 1) return { host, problem: `unknown schema ${JSON.stringify(schema)}` };
  const field = malformedField(Object(document));
  return field ? { host, problem: `${field} is missing or malformed` } : document as Report;
}
