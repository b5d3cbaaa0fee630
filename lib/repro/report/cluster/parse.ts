/** Turns the text of a file into reports. */

import type { Report } from "../schema.ts";
import { malformedField } from "./shape.ts";

/** A document that cannot be used as a report. */
export interface Unreadable {
  /** What is wrong with it. */
  problem: string;
  /** The host that it names, if it gets that far. */
  host?: string;
}

/** The documents in a file: one, or several that each start a line. There is always at least one. */
export function parseReports(text: string): (Report | Unreadable)[] {
  if (text.trim() === "") return [{ problem: "the file is empty" }];
  const whole = parseJson(text);
  if (!(whole instanceof SyntaxError)) return [checked(whole)];
  return text.trim().split(/\n(?=\ufeff?\{)/).map((part) => checked(parseJson(part)));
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

function checked(document: unknown): Report | Unreadable {
  if (document instanceof SyntaxError) {
    return { problem: `cut short, or not JSON: ${document.message}` };
  }
  const { schema, environment } = Object(document);
  const host = typeof environment?.host === "string" ? environment.host : undefined;
  if (schema === undefined) return { host, problem: "not a report: it has no schema" };
  if (schema !== 1) return { host, problem: `unknown schema ${JSON.stringify(schema)}` };
  const field = malformedField(Object(document));
  return field ? { host, problem: `${field} is missing or malformed` } : document as Report;
}
