/** Flags: how they are declared, and how what people type becomes their values. */

import { isDeepStrictEqual, parseArgs } from "node:util";
import { formatHex } from "../../gpu/format.ts";

/** The command line is wrong. A script prints the message on one line, and exits with 2. */
export class UsageError extends Error {
  /** The class's name. */
  override readonly name = "UsageError";
}

/** The value that each kind of flag gives. */
export interface FlagKinds {
  /** Bytes, as in `10013`, `0x2000`, `256M`, `4MiB` or `1_000_000`. At least 1 by default. */
  size: number;
  /** A whole number, written like a size. At least 0 by default. */
  integer: number;
  /** From 0 to 0xff. */
  byte: number;
  /** A positive number of seconds, which may end in `ms`, `s`, `m` or `h`. */
  seconds: number;
  /** A whole number, or `all`. */
  index: number | "all";
  /** Any text, or one of `choices` in any letter case. */
  text: string;
  /** True if it is given. It takes no value. */
  switch: boolean;
}

/** A flag. One with a one-letter name is written with one dash. */
export interface Flag {
  /** What it takes. */
  readonly kind: keyof FlagKinds;
  /** Its value when it is not given. */
  readonly default?: number | string | boolean;
  /** A phrase for `--help`. */
  readonly help?: string;
  /** The least that a size or an integer may be. */
  readonly min?: number;
  /** The most that a size or an integer may be. */
  readonly max?: number;
  /** The words that a text may be. */
  readonly choices?: readonly string[];
  /** A size may also be a percentage, such as `50%`, which gives `{ percent: 50 }`. */
  readonly percent?: boolean;
  /** It may be given several times, and gives an array. Any other flag takes one value. */
  readonly repeatable?: boolean;
  /** Its value may be given without its name. It names a file that no output may replace. */
  readonly positional?: boolean;
  /** What `--help` calls its value. */
  readonly placeholder?: string;
}

/** Flags by name. */
export type Flags = Readonly<Record<string, Flag>>;

/** One value of a flag. */
export type FlagValue<F extends Flag> =
  | (F extends { choices: readonly (infer Word)[] } ? Word : FlagKinds[F["kind"]])
  | (F extends { percent: true } ? { percent: number } : never);

/** The values of some flags. */
export type FlagValues<F extends Flags> = {
  [Name in keyof F]: F[Name] extends { repeatable: true } ? FlagValue<F[Name]>[]
    :
      | FlagValue<F[Name]>
      | (F[Name] extends { default: unknown } | { kind: "switch" } ? never : undefined);
};

const SIZE = /^(0x[\da-f]+|\d+(?:\.\d+)?)\s*(?:([kmgt])i?)?b?$/;
const SECONDS = /^(\d+\.?\d*|\.\d+)\s*(ms|s|m|min|h)?$/;
const UNIT_SECONDS: Record<string, number> = { ms: 0.001, s: 1, m: 60, min: 60, h: 3600 };

/** A flag as it is written. */
export function spell(name: string): string {
  return name.length === 1 ? `-${name}` : `--${name}`;
}

function readSize(text: string): number {
  const ungrouped = /^\d{1,3}(,\d{3})+(?![\d,])/.test(text) ? text.replaceAll(",", "") : text;
  const [, digits, unit] = ungrouped.replace(/(?<=[\da-f])_(?=[\da-f])/g, "").match(SIZE) ?? [];
  return Number(digits) * 1024 ** (unit ? "kmgt".indexOf(unit) + 1 : 0);
}

function readValue(name: string, flag: Flag, typed: string): unknown {
  const text = typed.trim().toLowerCase();
  const refuse = (allowed: string): never => {
    throw new UsageError(`${spell(name)} must be ${allowed}, not ${JSON.stringify(typed)}`);
  };
  if (flag.kind === "text") {
    if (!flag.choices) return typed === "" ? refuse("some text") : typed;
    return flag.choices.find((word) => word.toLowerCase() === text) ??
      refuse(`one of ${flag.choices.join(", ")}`);
  }
  if (flag.kind === "seconds") {
    const [, number, unit = "s"] = text.match(SECONDS) ?? [];
    const seconds = Number(number) * UNIT_SECONDS[unit];
    return seconds > 0 && seconds <= 2e6 ? seconds : refuse("above 0 and up to 2000000 seconds");
  }
  if (flag.percent && text.endsWith("%")) {
    const percent = Number(text.match(/^([\d.]+)\s*%$/)?.[1]);
    return percent > 0 && percent <= 100 ? { percent } : refuse("above 0% and up to 100%");
  }
  if (flag.kind === "index" && text === "all") return "all";
  const { min = flag.kind === "size" ? 1 : 0, max = flag.kind === "byte" ? 0xff : 2 ** 52 } = flag;
  const value = readSize(text);
  if (Number.isInteger(value) && value >= min && value <= max) return value;
  const range = max === 2 ** 52 && !(value > max) ? `${min} or more` : `${min} to ${max}`;
  return refuse(
    flag.kind === "byte"
      ? `a byte, from 0 to ${formatHex(max)}`
      : flag.kind === "size"
      ? `a whole number of bytes, ${range}, such as 10013, 0x2000${
        flag.percent ? ", 50%" : ""
      } or 256M`
      : `a whole number, ${range}${flag.kind === "index" ? ", or all" : ""}`,
  );
}

/** The distinct values given for each flag, in order. Flags match in any letter case. */
export function parseFlags(flags: Flags, args: readonly string[]): Map<string, unknown[]> {
  const names = Object.keys(flags);
  const canonical = (word: string): string | undefined =>
    names.find((name) => name === word) ??
      names.find((name) => name.toLowerCase() === word.toLowerCase().replaceAll("_", "-"));
  let isValue = false;
  const respelled = args.map((arg) => {
    const [, word = "", rest] = !isValue && arg.match(/^--?([a-z][\w-]*)(=.*)?$/is) || [];
    const name = canonical(word);
    isValue = name !== undefined && rest === undefined && flags[name].kind !== "switch";
    return name === undefined ? arg : `--${name}${rest ?? ""}`;
  });
  const options = Object.fromEntries(names.map((name) => [name, {
    type: flags[name].kind === "switch" ? "boolean" as const : "string" as const,
    ...name.length === 1 && { short: name },
  }]));
  const given = new Map<string, unknown[]>();
  const add = (name: string, value: unknown): void => {
    const values = given.get(name) ?? [];
    if (values.some((it) => isDeepStrictEqual(it, value))) return;
    if (values.length > 0 && !flags[name].repeatable) {
      throw new UsageError(`${spell(name)} takes one value, and was given two`);
    }
    given.set(name, [...values, value]);
  };
  const positional = names.find((name) => flags[name].positional);
  for (const token of parseArgs({ args: respelled, options, strict: false, tokens: true }).tokens) {
    if (token.kind === "option-terminator") continue;
    if (token.kind === "positional" && positional && !given.has(positional)) {
      add(positional, readValue(positional, flags[positional], token.value));
      continue;
    }
    if (token.kind === "positional" || !Object.hasOwn(flags, token.name)) {
      const what = token.kind === "positional" ? "Unexpected argument" : "Unknown flag";
      const allowed = names.map(spell).join(" ");
      throw new UsageError(
        `${what} ${JSON.stringify(args[token.index])}. The flags are ${allowed}`,
      );
    }
    const { name, value, inlineValue } = token;
    const takesValue = flags[name].kind !== "switch";
    if (!takesValue && value !== undefined) throw new UsageError(`${spell(name)} takes no value`);
    if (takesValue && (value === undefined || !inlineValue && value.startsWith("--"))) {
      throw new UsageError(`${spell(name)} needs a value: ${placeholderOf(flags[name])}`);
    }
    const isList = flags[name].repeatable && flags[name].kind === "index";
    for (const typed of isList ? value!.split(",") : [value!]) {
      add(name, takesValue ? readValue(name, flags[name], typed) : true);
    }
  }
  return given;
}

/** What was given for each flag, or its default. */
export function valuesOf<F extends Flags>(flags: F, given: Map<string, unknown[]>): FlagValues<F> {
  const entries = Object.entries(flags).map(([name, flag]) => {
    const { default: usual = flag.kind === "switch" ? false : undefined } = flag;
    const values = given.get(name) ?? (usual === undefined ? [] : [usual]);
    return [name, flag.repeatable ? values : values[0]];
  });
  return Object.fromEntries(entries);
}

/** What `--help` calls a flag's value. */
export function placeholderOf({ kind, choices, placeholder }: Flag): string {
  const byKind = { integer: "N", index: "N|all", switch: "" }[kind as string] ?? kind.toUpperCase();
  return placeholder ?? choices?.join("|") ?? byKind;
}

/** Lines of help for some flags. */
export function describeFlags(flags: Flags): string[] {
  return Object.entries(flags).map(([name, flag]) => {
    const usual = flag.kind === "byte" && typeof flag.default === "number"
      ? formatHex(flag.default)
      : flag.default;
    const help = [flag.help, usual !== undefined && `(default ${usual})`].filter(Boolean).join(" ");
    return `  ${`${spell(name)} ${placeholderOf(flag)}`.padEnd(25)} ${help}`.trimEnd();
  });
}
