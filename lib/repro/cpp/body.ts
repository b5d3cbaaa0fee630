/** Recorded statements as the body of `main`: variables, loops, threads and constants. */

import { Names } from "../trace/registry.ts";
import { type Block, braces, type Loops, ownLocals, withLoops } from "./loops.ts";
import type { Constant, Statement, Variable } from "./statement.ts";
import { breakLine, comment, namesIn, NOT_CODE, pack, rename } from "./text.ts";

/** Which thread of which `threads` statement, or "" for the main thread. */
export type ThreadKey = `${number}.${number}` | "";

/** Every thread's statements, each at its own place. */
export type Recorded = ReadonlyMap<ThreadKey, readonly Statement[]>;

/** What goes in and around `main`. */
export interface Body {
  readonly declarations: string[];
  readonly lines: string[];
  /** The definitions that go before `main`, and those that go after, to be out of the way. */
  readonly before: string[];
  readonly after: string[];
}

/**
 * Adding zero, and casting an int to an int. They stay until the end, so that a loop's first turn
 * looks like the others, and its counter gets the argument's type.
 */
const NEEDLESS = new RegExp(
  String.raw`(${NOT_CODE})| \+ 0(?![\w.])|(?<![\w.$])(?:0 \+ |int32_t\((-?\d{1,9})\))`,
  "g",
);

function split(name: string): [noun: string, index: number] {
  const [, noun, index] = /^(.*?)(\d+)$/.exec(name)!;
  return [noun, Number(index)];
}

/** The declarations of a function's variables, of which those with these nouns become arrays. */
function declare(variables: readonly Variable[], arrays: ReadonlySet<string>): string[] {
  return pack([...Map.groupBy(variables, ({ name }) => split(name)[0])].flatMap(([noun, group]) => {
    const [, type, stars] = /^(.*?)(\**)$/.exec(group[0].type)!;
    const most = (numbers: number[]): number => numbers.reduce((a, b) => Math.max(a, b));
    const whole = {
      name: `${noun}[${most(group.map(({ name }) => split(name)[1])) + 1}]`,
      length: most(group.map(({ length = 0 }) => length)),
    };
    const declarators = (arrays.has(noun) ? [whole] : group)
      .map(({ name, length }) => `${stars}${name}${length ? `[${length}]` : ""}{}`);
    return `${type} ${declarators.join(", ")};`;
  }));
}

class BodyWriter implements Loops {
  readonly arrays = new Set<string>();
  readonly constants = new Map<string, Constant>();
  readonly variables = new Set<string>();
  readonly #recorded: Recorded;
  readonly #blame: string | undefined;

  constructor(recorded: Recorded, blame: string | undefined) {
    this.#recorded = recorded;
    this.#blame = blame;
    for (const { declares, constants } of [...recorded.values()].flat()) {
      for (const { name } of declares) this.variables.add(name);
      for (const one of constants) this.define(one);
    }
  }

  isVariable(name: string): boolean {
    return this.variables.has(name);
  }

  define(one: Constant): string {
    this.constants.set(one.name, one);
    return one.name;
  }

  /** One thread's code, and the declarations that it needs. */
  write(key: ThreadKey): Block & { declarations: string[] } {
    const used = new Set<string>();
    const variables: Variable[] = [];
    const blocks: Block[][] = [];
    const teardown: string[] = [];
    for (const statement of (this.#recorded.get(key) ?? []).filter(Boolean).reverse()) {
      const { optional, releases, culprit, declares, lines } = statement;
      const isUsed = ({ name }: Variable): boolean =>
        used.has(name) || this.arrays.has(split(name)[0]);
      if (optional && !declares.some(isUsed)) continue;
      const own = this.#blocks(statement);
      for (const { code } of own) for (const name of namesIn(code)) used.add(name);
      variables.push(...declares.toReversed());
      const isTeardown = blocks.length === 0 && !culprit && own[0]?.code === lines[0] &&
        (releases ? lines[0]?.startsWith("ok(") : lines[0] === "ok(hipDeviceSynchronize());");
      if (isTeardown) teardown.push(lines[0]);
      else if (own.length > 0) blocks.push(own);
    }
    // The frees at the end are seldom the point, so they share lines.
    const last = withLoops(teardown.reverse().map((code) => ({ code, depth: 0 })), this);
    const all = [
      ...withLoops(blocks.reverse().flat(), this),
      ...last.some(({ depth }) => depth > 0)
        ? last
        : pack(teardown).map((code) => ({ code, depth: 0 })),
    ];
    const names = new Set(variables.reverse().map(({ name }) => name));
    const code = rename(all.map(({ code }, i) => ownLocals(code, i)).join("\n"), (name) => {
      const [noun, index] = names.has(name) ? split(name) : [];
      return noun && this.arrays.has(noun) ? `${noun}[${index}]` : undefined;
    });
    const declarations = declare(variables, this.arrays);
    for (const name of names) this.arrays.delete(split(name)[0]);
    return { code, depth: all.reduce((most, { depth }) => Math.max(most, depth), 0), declarations };
  }

  #blocks({ at, lines, gaps, note, culprit, threads }: Statement): Block[] {
    if (threads) {
      const bodies = Array.from({ length: threads }, (_, index) => {
        const { code, depth, declarations } = this.write(`${at}.${index}`);
        return { code: `add_thread([=] ${braces([...declarations, code].join("\n"))});`, depth };
      });
      return [...bodies, { code: "run_threads();", depth: 0 }];
    }
    const remarks = [...gaps.map(({ text }) => text), ...note ? [note] : []];
    const code = [...remarks.flatMap(comment), ...lines].join("\n");
    const blame = culprit && this.#blame ? `  // ${this.#blame}` : "";
    return code ? [{ code: code + blame, depth: 0 }] : [];
  }
}

/** `blame` is the comment for the statement where the run went wrong. */
export function writeBody(recorded: Recorded, blame?: string): Body {
  const writer = new BodyWriter(recorded, blame);
  const { code, declarations } = writer.write("");
  const [names, given] = [new Names(), new Map<string, string>()];
  const before: string[] = [];
  const after: string[] = [];
  const numbered = rename(code.replace(NEEDLESS, "$1$2"), (placeholder) => {
    const constant = writer.constants.get(placeholder);
    if (given.has(placeholder) || !constant && !placeholder.includes("$")) {
      return given.get(placeholder);
    }
    let name: string;
    do name = names.next(placeholder.replace(/\$.*|_[\da-f]{16}_$/, "")); while (
      writer.isVariable(name)
    );
    given.set(placeholder, name);
    if (constant) {
      const declared = `const ${constant.type} ${name}[${constant.length ?? ""}]`;
      const defined = `${declared} = ${constant.initializer};`;
      before.push(constant.length ? `extern ${declared};` : `static ${defined}`);
      if (constant.length) after.push("", ...breakLine(defined, ""));
    }
    return name;
  });
  return { declarations, lines: numbered ? numbered.split("\n") : [], before, after };
}
