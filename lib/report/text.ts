/** Makes text and numbers from a report fit to show. */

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

/** An integer with thousands separators. `toLocaleString` would cost 17 ms on first use. */
export function grouped(value: number): string {
  return String(value).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** A count and its noun, such as "1 byte" or "4,096 bytes". */
export function counted(count: number, noun: string): string {
  return `${grouped(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** A number in C's hexadecimal notation, with at least two digits. */
export function hex(value: number): string {
  return `0x${value.toString(16).padStart(2, "0")}`;
}

/** A size in the largest unit that it reaches, to one decimal. */
export function byteSize(bytes: number): string {
  for (const [unit, size] of [["GiB", 2 ** 30], ["MiB", 2 ** 20], ["KiB", 2 ** 10]] as const) {
    if (bytes >= size) return `${Number((bytes / size).toFixed(1))} ${unit}`;
  }
  return counted(bytes, "byte");
}

/** Joins the parts that are present. */
export function joined(parts: readonly (string | false | undefined)[], separator = ", "): string {
  return parts.filter(Boolean).join(separator);
}
