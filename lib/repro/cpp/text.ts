/** Putting arbitrary text into C++ so that it stays text, and keeping lines short. */

import { printable, wrap } from "../report/text.ts";

const WIDTH = 120;
const ESCAPES: Readonly<Record<string, string>> = {
  "\n": "\\n",
  "\t": "\\t",
  '"': '\\"',
  "\\": "\\\\",
};

/** A string literal of plain ASCII. Octal escapes end by themselves, as hexadecimal ones do not. */
export function quote(text: string | Uint8Array): string {
  const bytes = typeof text === "string" ? new TextEncoder().encode(text) : text;
  const characters = Array.from(bytes, (byte) => {
    const character = String.fromCharCode(byte);
    const plain = byte >= 0x20 && byte < 0x7f;
    return ESCAPES[character] ?? (plain ? character : `\\${byte.toString(8).padStart(3, "0")}`);
  });
  // Two question marks may begin a trigraph.
  return `"${characters.join("").replace(/(?<=\?)\?/g, "\\?")}"`;
}

/** A literal for many lines: a raw one, unless a compiler would alter what is in it. */
export function quoteLines(text: string): string {
  const visible = text.replace(/[\n\t]/g, "");
  if (printable(visible) !== visible || /(\\|\?\?\/)[ \t]+$/m.test(text)) {
    return text.split(/(?<=\n)/).map((line) => `\n  ${quote(line)}`).join("");
  }
  let delimiter = "hip";
  for (let i = 1; text.includes(`)${delimiter}"`); i++) delimiter = `hip${i}`;
  return `R"${delimiter}(${text})${delimiter}"`;
}

/** One line of comment. A backslash at its end, even as a trigraph, would swallow the next line. */
export function commentLine(text: string): string {
  const line = `// ${printable(text)}`.trimEnd();
  return /(\\|\?\?\/)$/.test(line) ? `${line}.` : line;
}

/** A comment, on as many lines as it needs. */
export function comment(text: string): string[] {
  return wrap(text, WIDTH - "  // ".length).map(commentLine);
}

/** Indents a line of code, and breaks it after commas that are in no string or comment. */
export function breakLine(code: string, indent: string): string[] {
  const [first = "", ...parts] = code.match(/(?:"(?:\\.|[^"\\])*"|\/\/.*|[^,]|,(?! ))+,?/g) ?? [];
  const lines = [indent + first];
  for (const part of parts) {
    if (lines.at(-1)!.length + part.length > WIDTH) lines.push(`${indent}   ${part}`);
    else lines[lines.length - 1] += part;
  }
  return lines;
}

/** A pattern for what is no code: a string literal or a comment. */
export const NOT_CODE: string = String.raw`"(?:\\.|[^"\\])*"|//.*|/\*.*?\*/`;

const WORD = new RegExp(String.raw`${NOT_CODE}|(?<![\w.$])([A-Za-z_][\w$]*)`, "g");

/** The names that some code uses, other than those of members. */
export function namesIn(code: string): string[] {
  return Array.from(code.matchAll(WORD), ([, name]) => name).filter(Boolean);
}

/** Changes such names. */
export function rename(code: string, change: (name: string) => string | undefined): string {
  return code.replace(WORD, (all, name) => name && change(name) || all);
}

/** Puts short parts of code side by side, on as few lines as they fit. */
export function pack(parts: readonly string[]): string[] {
  const lines: string[] = [];
  for (const part of parts) {
    const fits = lines.length > 0 && lines.at(-1)!.length + part.length < WIDTH - 4;
    if (fits) lines[lines.length - 1] += ` ${part}`;
    else lines.push(part);
  }
  return lines;
}
