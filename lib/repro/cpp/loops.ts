/** Turning statements that repeat into loops. They may differ in numbers, and in variables. */

import { type Constant, constant } from "./statement.ts";
import { NOT_CODE, rename } from "./text.ts";

/** A statement, a loop or a thread. */
export interface Block {
  /** Its lines, joined. */
  readonly code: string;
  /** How many loops deep it goes. */
  readonly depth: number;
}

/** What the loops of one program share. */
export interface Loops {
  /** Whether a name is one of the program's variables. */
  isVariable(name: string): boolean;
  /** The nouns whose variables have to be an array, since a loop goes through them. */
  readonly arrays: Set<string>;
  /** Takes the numbers that follow no rule, and gives the name of their table. */
  define(table: Constant): string;
}

const COUNTERS = ["i", "j", "k"];
/** Short bodies go first, so that inner loops are made before those around them. */
const LONGEST_BODIES = [1, 4, 16, 200];
const FEWEST_TURNS = 4;
/** A table is harder to read than the lines that it saves, unless they are many. */
const FEWEST_TURNS_WITH_TABLE = 12;

/** A variable's number, or a number that is no array's length and no template's argument. */
const TOKEN = new RegExp(
  String.raw`${NOT_CODE}|(?<![\w.$])(?:([A-Za-z_]\w*?)(\d+)(?![\w$])|` +
    String.raw`(?<!e[-+])(0x[\da-f]{1,12}|\d{1,15}(?:\.\d+)?)(?![\w.>]|\]\{))`,
  "g",
);

interface Slot {
  readonly text: string;
  readonly value: number;
  /** Present for a variable. */
  readonly noun?: string;
}

/** A block as the text that must be the same in each turn, and the slots between that may not. */
interface Parsed extends Block {
  readonly shape: number;
  readonly between: string[];
  readonly slots: Slot[];
}

function parse(block: Block, loops: Loops, shapes: Map<string, number>): Parsed {
  const between: string[] = [];
  const slots: Slot[] = [];
  let done = 0;
  for (const { 0: text, 1: noun, 2: index, 3: number, index: at } of block.code.matchAll(TOKEN)) {
    if (!number && !(noun && loops.isVariable(text))) continue;
    between.push(block.code.slice(done, at));
    slots.push({ text, value: Number(number ?? index), noun });
    done = at + text.length;
  }
  between.push(block.code.slice(done));
  const key = `${between.join("\0")}\0${slots.map(({ noun }) => noun)}`;
  if (!shapes.has(key)) shapes.set(key, shapes.size);
  return { ...block, shape: shapes.get(key)!, between, slots };
}

function line(first: number, step: number, counter: string): string {
  const term = Math.abs(step) === 1 ? counter : `${Math.abs(step)} * ${counter}`;
  return `${first} ${step < 0 ? "-" : "+"} ${term}`;
}

/** A rule that gives each of these values from its position, if a simple one does. */
function ruleFor(values: readonly number[], counter: string): string | undefined {
  if (!values.every(Number.isInteger)) return undefined;
  const [first, step] = [values[0], values[1] - values[0]];
  const wraps = values.findIndex((value, i) => value !== first + step * i);
  if (wraps < 0) return line(first, step, counter);
  // They may go round a cycle, and begin anywhere in it.
  const period = values.indexOf(first, 1);
  if (period < 2 || values.length < 2 * period) return undefined;
  const cycle = values.slice(0, period).sort((a, b) => a - b);
  const [low, stride, phase] = [cycle[0], cycle[1] - cycle[0], cycle.indexOf(first)];
  if (values.some((value, i) => value !== low + stride * ((i + phase) % period))) return undefined;
  return line(low, stride, `(${phase === 0 ? counter : `(${counter} + ${phase})`} % ${period})`);
}

function tableFor(values: readonly number[], counter: string, loops: Loops): string {
  const type = values.every(Number.isInteger) ? "long" : "double";
  const initializer = `{${values.join(", ")}}`;
  const name = loops.define(constant("table", { type, length: values.length, initializer }));
  return `${name}[${counter}]`;
}

/** The loop that makes these turns, unless it would be harder to read than they are. */
function loopOf(turns: readonly Parsed[][], loops: Loops): Block | undefined {
  const depth = Math.max(...turns[0].map((block) => block.depth));
  const counter = COUNTERS[depth];
  if (!counter) return undefined;
  const columns = turns[0].map(({ slots }, b) =>
    slots.map((slot, s) => {
      const values = turns.map((turn) => turn[b].slots[s].value);
      const varies = values.some((value) => value !== slot.value);
      return { ...slot, values, varies, rule: varies ? ruleFor(values, counter) : undefined };
    })
  );
  const needsTable = columns.flat().some(({ varies, rule }) => varies && !rule);
  if (needsTable && turns.length < FEWEST_TURNS_WITH_TABLE) return undefined;

  const body = turns[0].map(({ between }, b) => {
    const parts = columns[b].map(({ text, noun, values, varies, rule }, s) => {
      if (!varies) return between[s] + text;
      const value = rule ?? tableFor(values, counter, loops);
      if (noun) return loops.arrays.add(noun), `${between[s]}${noun}[${value}]`;
      const binds = /[-)*%] ?$/.test(between[s]) || /^ [*%]/.test(between[s + 1]);
      return between[s] + (binds && value.includes(" ") ? `(${value})` : value);
    });
    return ownLocals(parts.join("") + between.at(-1), b);
  });
  const head = `for (long ${counter} = 0; ${counter} < ${turns.length}; ${counter}++)`;
  return { code: `${head} ${braces(body.join("\n"))}`, depth: depth + 1 };
}

/** Keeps the local names of one of several blocks apart from those of the others. */
export function ownLocals(code: string, position: number): string {
  if (!code.includes("$")) return code;
  return rename(code, (name) => name.includes("$") ? `${name}_${position}` : undefined);
}

/** Code as the body of something. */
export function braces(code: string): string {
  return `{\n${code.replace(/^/gm, "  ")}\n}`;
}

/** The shortest body that repeats often enough from here, as a loop, and where that ends. */
function loopAt(
  blocks: readonly Parsed[],
  at: number,
  limit: number,
  loops: Loops,
): [Block, number] | undefined {
  const longest = Math.min(limit, (blocks.length - at) / FEWEST_TURNS);
  const found: { length: number; count: number }[] = [];
  for (let length = 1; length <= longest; length++) {
    // A multiple of a body that goes on for long would only find the same stretch again.
    if (found.some((one) => one.length * one.count >= length * FEWEST_TURNS)) continue;
    let end = at + length;
    while (end < blocks.length && blocks[end].shape === blocks[end - length].shape) end++;
    const count = Math.floor((end - at) / length);
    if (count >= FEWEST_TURNS) found.push({ length, count });
  }
  for (const { length, count } of found) {
    const turn = (i: number): Parsed[] => blocks.slice(at + i * length, at + (i + 1) * length);
    const loop = loopOf(Array.from({ length: count }, (_, i) => turn(i)), loops);
    if (loop) return [loop, at + length * count];
  }
}

/** The same code, with loops, and with loops of those. */
export function withLoops(blocks: readonly Block[], loops: Loops): readonly Block[] {
  const shapes = new Map<string, number>();
  let parsed = blocks.map((block) => parse(block, loops, shapes));
  for (const limit of LONGEST_BODIES) {
    for (let before = Infinity; parsed.length < before;) {
      const shorter: Parsed[] = [];
      for (let at = 0; at < parsed.length;) {
        const [loop, end = at + 1] = loopAt(parsed, at, limit, loops) ?? [];
        shorter.push(loop ? parse(loop, loops, shapes) : parsed[at]);
        at = end;
      }
      [before, parsed] = [parsed.length, shorter];
    }
  }
  return parsed;
}
