/** A program as it is recorded: statements that go to the parent at once, so a crash loses none. */

import { createHash } from "node:crypto";
import { formatCount, formatSize } from "../../gpu/format.ts";
import { Names } from "../trace/registry.ts";

/** A variable that outlasts its statement. It is declared at the top of its function. */
export interface Variable {
  /** A noun and a number. Variables with one noun have one type, so they can become an array. */
  readonly name: string;
  readonly type: string;
  /** Present for an array. */
  readonly length?: number;
}

/** An array or a source text, defined outside `main`. */
export interface Constant {
  /** A noun and a hash of the contents, so that threads agree on it. It is numbered at the end. */
  readonly name: string;
  /** The type of an element. */
  readonly type: string;
  /** Absent for text. */
  readonly length?: number;
  readonly initializer: string;
}

/** Something that the case did, and that the program does not. */
export interface Gap {
  /** Without `work`, a check may fail or hold for the wrong reason. Without a `check`, only hold. */
  readonly lacks: "work" | "check";
  readonly text: string;
}

/** A call or a check, in C++. Sending one again, with the same `at`, replaces it. */
export interface Statement {
  readonly at: number;
  /** A name such as `params$0` in them is the statement's own. It is numbered at the end. */
  lines: string[];
  declares: Variable[];
  constants: Constant[];
  gaps: Gap[];
  /** A difference from the run that changes no outcome. */
  note?: string;
  /** It checks the outcome of the case. */
  checks?: boolean;
  /** The case wanted that check made by a kernel. */
  movedToHost?: boolean;
  /** The run went wrong here, or is still here. */
  culprit?: boolean;
  /** It is left out, unless a statement that is not uses one of its variables. */
  optional?: boolean;
  /** It only frees or destroys something. */
  releases?: boolean;
  /** The program cannot go on from here. */
  stops?: boolean;
  /** It stands for so many threads, which record their own statements. */
  threads?: number;
}

/** Where a recording goes. */
export interface Sink {
  send(statement: Statement): void;
  /** Ends the recording, for this reason. */
  refuse(reason: string): never;
}

const MAX_STATEMENTS = 500_000;
const MAX_DATA_BYTES = 2 ** 20;

/** A constant, named for what it holds. */
export function constant(noun: string, rest: Omit<Constant, "name">): Constant {
  const hash = createHash("sha256").update(rest.initializer).digest("hex").slice(0, 16);
  return { name: `${noun}_${hash}_`, ...rest };
}

/** One thread's statements so far. */
export class Transcript {
  readonly #names = new Names();
  readonly #types = new Map<string, string>();
  readonly #constants = new Set<string>();
  readonly #sink: Sink;
  readonly #prefix: string;
  #count = 0;
  #dataBytes = 0;

  /** `prefix` begins the name of each variable. */
  constructor(sink: Sink, prefix = "") {
    this.#sink = sink;
    this.#prefix = prefix;
  }

  /** Reserves the next place. */
  open(): Statement {
    if (this.#count === MAX_STATEMENTS) {
      this.#sink.refuse(`it makes more than ${formatCount(MAX_STATEMENTS)} calls and checks`);
    }
    return { at: this.#count++, lines: [], declares: [], constants: [], gaps: [] };
  }

  send(statement: Statement, changes?: Partial<Statement>): void {
    this.#sink.send(Object.assign(statement, changes));
  }

  /** Sends a new statement. */
  add(contents: Partial<Statement>): void {
    this.send(this.open(), contents);
  }

  /** States what the program lacks. */
  lack(lacks: Gap["lacks"], text: string): void {
    this.add({ gaps: [{ lacks, text }] });
  }

  /** Takes back the newest statement, and frees its place. */
  retract(statement: Statement): void {
    this.send(statement, { optional: true, culprit: false });
    this.release(statement);
  }

  /** Frees the place of a statement that came to nothing. */
  release({ at }: Statement): void {
    if (at === this.#count - 1) this.#count--;
  }

  /** Names a variable that a statement sets. */
  declare(statement: Statement, noun: string, type: string, length?: number): string {
    const shape = length === undefined ? type : `${type}[]`;
    let word = this.#prefix + noun.replace(/\d$/, "$&_");
    while ((this.#types.get(word) ?? shape) !== shape) word += "_";
    this.#types.set(word, shape);
    const name = this.#names.next(word);
    statement.declares.push({ name, type, length });
    return name;
  }

  /** Counts bytes that are spelled out in the file. */
  spend(byteLength: number): void {
    this.#dataBytes += byteLength;
    if (this.#dataBytes <= MAX_DATA_BYTES) return;
    this.#sink.refuse(
      `it needs more than ${formatSize(MAX_DATA_BYTES)} of host data spelled out. ` +
        "Use smaller arrays, a repeating pattern, or fill()",
    );
  }

  /** The name of an array with these bytes. */
  data(bytes: Uint8Array): string {
    if (bytes.length > MAX_DATA_BYTES) this.spend(bytes.length);
    const initializer = `{${bytes.join(", ")}}`;
    return this.define(
      constant("data", { type: "unsigned char", length: bytes.length, initializer }),
    );
  }

  /** Sends a constant, unless it has gone already, and gives its name. */
  define(one: Constant): string {
    if (this.#constants.has(one.name)) return one.name;
    this.spend(one.length ?? 0);
    this.#constants.add(one.name);
    this.add({ constants: [one], optional: true });
    return one.name;
  }
}
