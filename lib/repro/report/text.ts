/** Makes text from a report fit to show. */

import { stripVTControlCharacters } from "node:util";

/** What moves a terminal's cursor, reorders a line, or is forbidden in XML. */
const UNPRINTABLE = /[\p{Cc}\p{Cs}\u2028-\u202e\u2066-\u2069\ufffe\uffff]/gu;

/** One line of text, with control characters and lone surrogates spelled out. */
export function printable(text: string): string {
  return text.replace(UNPRINTABLE, (character) => {
    const code = character.charCodeAt(0);
    return code <= 0xff ? `\\x${code.toString(16).padStart(2, "0")}` : `\\u${code.toString(16)}`;
  });
}

/** The printable lines of a process's output, without its colours. */
export function printableLines(text: string): string[] {
  return stripVTControlCharacters(text).trimEnd().replaceAll("\t", "    ").split(/\r?\n/)
    .map(printable);
}

/** Breaks text at spaces. A longer word, such as a URL, stays whole so that it can be copied. */
export function wrap(text: string, width: number): string[] {
  return printableLines(text).flatMap((paragraph) => {
    const [first = "", ...words] = paragraph.split(" ");
    const lines = [first];
    for (const word of words) {
      if (lines.at(-1)!.length + 1 + word.length > width) lines.push(word);
      else lines[lines.length - 1] += ` ${word}`;
    }
    return lines;
  });
}

/** Joins the parts that are present. */
export function joined(parts: readonly (string | false | undefined)[], separator = ", "): string {
  return parts.filter(Boolean).join(separator);
}

/** Text with its first letter in upper case. */
export function capitalised(text: string): string {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/** Items as in "1, 2 and 4". */
export function listed(items: readonly (string | number)[]): string {
  return joined([items.slice(0, -1).join(", "), items.slice(-1).join()], " and ");
}
