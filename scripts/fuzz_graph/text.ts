/** Programs as text, which is both how they are reported and what `--graph` takes. */

import { formatHex } from "../../mod.ts";
import type {
  BufferName,
  Change,
  ElementSize,
  Node,
  Operation,
  Place,
  Program,
  Step,
  Work,
} from "./program.ts";

function formatPlace({ buffer, offset, width, rows, pitch }: Place): string {
  return `${buffer}+${offset}:${width}${rows === 1 ? "" : `x${rows}/${pitch}`}`;
}

export function formatWork(work: Work): string {
  const to = formatPlace(work.to);
  if (work.kind === "memset") return `memset${8 * work.elementSize} ${to} ${formatHex(work.value)}`;
  const ends = `${work.kind} ${formatPlace(work.from)} to ${to}`;
  return work.kind === "copy"
    ? ends
    : `${ends} ${formatHex(work.value)}${work.slow ? " slow" : ""}`;
}

function block(statements: string[]): string {
  return ["{", statements.join("; "), "}"].filter(Boolean).join(" ");
}

function formatOperation(operation: Operation): string {
  if (operation.kind === "child") return `child ${block(operation.nodes.map(formatNode))}`;
  if ("to" in operation) return formatWork(operation);
  const work = "work" in operation && operation.work;
  return work ? `${operation.kind} for ${formatWork(work)}` : operation.kind;
}

function formatNode({ id, operation, after }: Node): string {
  return `n${id} = ${formatOperation(operation)}${
    after.length > 0 ? ` after n${after.join(" n")}` : ""
  }`;
}

function formatChange({ id, work }: Change): string {
  return `n${id} = ${formatWork(work)}`;
}

function formatStep(step: Step): string {
  if (step.kind === "set") return `set ${formatChange(step)}`;
  if (step.kind === "stream") return `stream ${formatWork(step.work)}`;
  if (step.kind === "update") return `update ${block(step.changes.map(formatChange))}`;
  return "id" in step ? `${step.kind} n${step.id}` : step.kind;
}

/** A line for each node of the outer graph, and then one for each step. */
export function formatLines({ captured, nodes, steps }: Program): string[] {
  return [...captured ? ["capture"] : [], ...nodes.map(formatNode), ...steps.map(formatStep)];
}

export function format(program: Program): string {
  return formatLines(program).join("; ");
}

const NODE = /^n(\d{1,9})$/;
const PLACE = /^([abh])\+(\d+):(\d+)(?:x(\d+)\/(\d+))?$/;
const WORK = /^(?:copy|kernel|memset(8|16|32))$/;

class Parser {
  readonly #words: string[];
  #at = 0;

  constructor(text: string) {
    this.#words = text.toLowerCase().replaceAll("\n", ";").match(/[;{}=]|[^\s;{}=]+/g) ?? [];
  }

  program(): Program {
    const nodes: Node[] = [];
    const steps: Step[] = [];
    let captured = false;
    this.#list(undefined, () => {
      if (nodes.length === 0 && this.#skips("capture")) captured = true;
      else if (steps.length === 0 && this.#sees(NODE)) nodes.push(this.#node());
      else steps.push(this.#step());
    });
    return { captured, nodes, steps };
  }

  #sees(pattern: RegExp): boolean {
    return pattern.test(this.#words[this.#at] ?? "");
  }

  #skips(word: string | undefined): boolean {
    const found = this.#words[this.#at] === word;
    if (found) this.#at++;
    return found;
  }

  #take(pattern: RegExp, wanted: string): string[] {
    const word: string | undefined = this.#words[this.#at];
    const match = word?.match(pattern);
    if (!match) {
      const before = this.#words.slice(0, this.#at).slice(-4).join(" ");
      const where = before ? `after ${JSON.stringify(before)}` : "at the start";
      const found = word === undefined ? "the end" : JSON.stringify(word);
      throw new SyntaxError(`expected ${wanted} ${where}, not ${found}`);
    }
    this.#at++;
    return match;
  }

  /** Reads statements up to a closing word, or to the end of the text. */
  #list<T>(closing: string | undefined, statement: () => T): T[] {
    const items: T[] = [];
    while (!this.#skips(closing)) {
      if (this.#skips(";")) continue;
      items.push(statement());
      if (this.#words[this.#at] !== closing) this.#take(/^;$/, closing ? '";" or "}"' : '";"');
    }
    return items;
  }

  #block<T>(statement: () => T): T[] {
    this.#take(/^\{$/, '"{"');
    return this.#list("}", statement);
  }

  #id(): number {
    return Number(this.#take(NODE, "a node's name, such as n0,")[1]);
  }

  #assigned(): number {
    const id = this.#id();
    this.#take(/^=$/, '"="');
    return id;
  }

  #value(): number {
    return Number(this.#take(/^(0x[\da-f]+|\d+)$/i, "a value, such as 0x42,")[0]);
  }

  #place(): Place {
    const [, buffer, offset, width, rows = "1", pitch] = this.#take(
      PLACE,
      "bytes of a, b or h, such as a+8:16 or b+0:16x2/64,",
    );
    const shape = { width: +width, rows: +rows, pitch: +rows === 1 ? +width : +pitch };
    return { buffer: buffer as BufferName, offset: +offset, ...shape };
  }

  #work(others = ""): Work {
    const [kind, bits] = this.#take(WORK, `${others}memset8, memset16, memset32, copy or kernel`);
    const first = this.#place();
    if (bits) {
      const elementSize = +bits / 8 as ElementSize;
      return { kind: "memset", to: first, elementSize, value: this.#value() };
    }
    this.#take(/^to$/, '"to"');
    const ends = { from: first, to: this.#place() };
    if (kind === "copy") return { kind, ...ends };
    return { kind: "kernel", ...ends, value: this.#value(), slow: this.#skips("slow") };
  }

  #operation(): Operation {
    if (this.#skips("empty")) return { kind: "empty" };
    if (this.#skips("child")) return { kind: "child", nodes: this.#block(() => this.#node()) };
    const kind = (["wait", "record", "malloc"] as const).find((word) => this.#skips(word));
    if (kind) return this.#skips("for") ? { kind, work: this.#work() } : { kind };
    return this.#work("empty, child, wait, record, malloc, ");
  }

  #node(): Node {
    const [id, operation] = [this.#assigned(), this.#operation()];
    const after = new Set(this.#skips("after") ? [this.#id()] : []);
    while (after.size > 0 && this.#sees(NODE)) after.add(this.#id());
    return { id, operation, after: [...after] };
  }

  #change(): Change {
    return { id: this.#assigned(), work: this.#work() };
  }

  #step(): Step {
    const kind = this.#take(
      /^(launch|queue|sync|stream|enable|disable|set|update)$/,
      "launch, queue, sync, stream, enable, disable, set or update, or before any of those a node,",
    )[0] as Step["kind"];
    if (kind === "stream") return { kind, work: this.#work() };
    if (kind === "set") return { kind, ...this.#change() };
    if (kind === "update") return { kind, changes: this.#block(() => this.#change()) };
    return kind === "enable" || kind === "disable" ? { kind, id: this.#id() } : { kind };
  }
}

/** Reads what `format` writes, or the same on several lines. Throws `SyntaxError`. */
export function parse(text: string): Program {
  return new Parser(text).program();
}
