/** Builds HTML and XML in which every value is text unless it is itself markup. */

import { printable } from "./text.ts";

/** HTML or XML that needs no further escaping. */
export class Markup {
  /** Wraps trusted source. */
  constructor(
    /** The source. */
    readonly source: string,
  ) {}
}

/** What a template can hold. `false` and `undefined` leave nothing. */
export type Fragment = Markup | string | number | false | undefined | readonly Fragment[];

const ENTITIES: Record<string, string> = { "&": "&amp;", "<": "&lt;", ">": "&gt;", '"': "&quot;" };

function sourceOf(content: Fragment): string {
  if (content instanceof Markup) return content.source;
  if (Array.isArray(content)) return content.map(sourceOf).join("");
  if (content === false || content === undefined) return "";
  return String(content).replace(/[^\n]+/g, printable).replace(/[&<>"]/g, (c) => ENTITIES[c]!);
}

/** A template tag that escapes its values, for text and for attributes in double quotes. */
export function markup(strings: TemplateStringsArray, ...values: Fragment[]): Markup {
  return new Markup(String.raw({ raw: strings }, ...values.map(sourceOf)));
}
