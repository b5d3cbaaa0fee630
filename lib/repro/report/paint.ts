/** Colour and columns for a terminal. */

import { styleText } from "node:util";
import { printable } from "./text.ts";

/** What a piece of text means, which decides its colour. */
export type Tone = "plain" | "good" | "bad" | "doubt" | "faint" | "strong";

/** A piece of text and its tone. A bare string is plain. */
export type Styled = string | readonly [Tone, string];

/** No line is wider, unless it holds a name, a command or a log line that is. */
export const WIDTH = 96;

const STYLES = {
  good: "green",
  bad: "red",
  doubt: "yellow",
  faint: "dim",
  strong: "bold",
} as const;

/** Whether standard output is a terminal and `NO_COLOR` is not set. */
export function useColour(): boolean {
  // Deno.noColor lets FORCE_COLOR overrule NO_COLOR. Reading this variable needs no permission.
  return Deno.stdout.isTerminal() && !Deno.env.get("NO_COLOR");
}

function unpack(part: Styled): readonly [Tone, string] {
  return typeof part === "string" ? ["plain", part] : part;
}

/** Joins lines of parts. All terminal output passes here, so no control character gets through. */
export function paint(lines: readonly (readonly Styled[])[], colour: boolean): string {
  const paintPart = (part: Styled): string => {
    const [tone, text] = unpack(part);
    if (!colour || tone === "plain" || text === "") return printable(text);
    return styleText(STYLES[tone], printable(text), { validateStream: false });
  };
  return lines.map((line) => line.map(paintPart).join("").trimEnd()).join("\n");
}

/** Lines up cells, two spaces apart. A column that is empty throughout takes no room. */
export function columns(
  rows: readonly (readonly Styled[])[],
  isRightAligned: (column: number) => boolean = () => false,
): Styled[][] {
  const widthOf = (cell: Styled): number => printable(unpack(cell)[1]).length;
  const widths: number[] = [];
  for (const row of rows) {
    row.forEach((cell, column) => widths[column] = Math.max(widths[column] ?? 0, widthOf(cell)));
  }
  return rows.map((row) =>
    row.flatMap((cell, column) => {
      if (!widths[column]) return [];
      const padding = " ".repeat(widths[column] - widthOf(cell));
      return isRightAligned(column) ? [padding, cell, "  "] : [cell, `${padding}  `];
    })
  );
}
