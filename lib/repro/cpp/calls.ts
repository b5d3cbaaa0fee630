/** HIP calls as statements. */

import { hipError_t, SYMBOLS } from "../../../ffi/hip/mod.ts";
import { enumName } from "../../gpu/errors.ts";
import type { Call, Decoder } from "../trace/decode.ts";
import type { Outcome } from "../trace/intercept.ts";
import { type Outputs, readPath } from "../trace/outputs.ts";
import type { Path } from "../trace/traits.ts";
import type { Value } from "../trace/value.ts";
import { Expressions, Inexpressible, POINTER } from "./expression.ts";
import { sourceName } from "./headers.ts";
import type { Statement, Transcript } from "./statement.ts";

/** AMD's runtime rounds rows up to this. */
const PITCH_ALIGNMENT = 256n;

type Spelled = readonly (string | undefined)[];

/** One of the case's own calls, which a later step may turn into a check. */
export class WrittenCall {
  readonly call: Call;
  readonly statement: Statement;
  readonly expressions: Expressions;
  /** What the call returned. */
  result: unknown;
  /** The variables that hold the numbers which it wrote. */
  readonly numbers: Map<string, Value & { kind: "number" | "enum" }> = new Map();
  readonly #transcript: Transcript;
  readonly #args: string[] = [];
  /** By the parameter's position. */
  readonly #variables = new Map<number, string>();
  #line = 0;

  /**
   * Sends the call before it is made, or ends the program if C++ cannot make it. `spelled` has the
   * arguments whose text is known already.
   */
  constructor(transcript: Transcript, decoder: Decoder, call: Call, spelled: Spelled) {
    this.#transcript = transcript;
    this.call = call;
    this.statement = transcript.open();
    this.expressions = new Expressions(transcript, decoder, this.statement);
    try {
      this.#spellArguments(spelled);
    } catch (error) {
      if (!(error instanceof Inexpressible)) throw error;
      this.#stop(error.message);
      return;
    }
    this.#line = this.statement.lines.length;
    this.require({ culprit: true, releases: call.traits.releases });
  }

  /** Whether it is a query that found its work unfinished. */
  get isUnfinishedPoll(): boolean {
    return this.call.traits.polls === true && this.result === hipError_t.hipErrorNotReady;
  }

  /** Puts the call into a line, and sends it. */
  spell(around: (call: string) => string, changes?: Partial<Statement>): void {
    if (this.statement.stops) return;
    const expression = `${sourceName(this.call.name)}(${this.#args.join(", ")})`;
    this.statement.lines[this.#line] = around(expression);
    this.#transcript.send(this.statement, changes);
  }

  /** Spells it as a call that has to succeed. */
  require(changes: Partial<Statement>): void {
    const { name, traits } = this.call;
    this.spell((call) => {
      if (SYMBOLS[name].c.returns !== "hipError_t") return `(void)${call};`;
      // Work that happened to be finished when the recorded run asked may not be in another.
      return traits.polls ? `poll([&] { return ${call}; });` : `ok(${call});`;
    }, changes);
  }

  /** Takes the call's outcome. */
  finish(outcome: Outcome, outputs: Outputs): void {
    const { name, traits } = this.call;
    if (this.statement.stops) return;
    // The runtime lacks the function, or was never reached. The case is the judge of that.
    if ("error" in outcome) return this.require({ culprit: false });
    const result = this.result = outcome.result;
    // A bad address that HIP refuses is just a number. One that it accepts was real.
    if (this.expressions.metUnknownMemory && result === 0) {
      return this.#stop("an address that came from neither HIP nor addressOf()");
    }
    this.#bindMembers(outputs);
    for (const [i, value] of outputs.values) this.#bind(this.#variables.get(i)!, value);
    const { at, rows } = traits.allocates ?? {};
    if (result === 0 && rows && readPath(this.call, rows.width) && readPath(this.call, at!)) {
      this.#keepPitch(rows);
    }
    // If the case goes on to wait for ever, this is where.
    if (this.isUnfinishedPoll) return;
    if (result === 0 || SYMBOLS[name].c.returns !== "hipError_t") {
      return this.require({ culprit: false, optional: traits.query });
    }
    const returned = enumName(hipError_t, result as number);
    this.spell((call) => `(void)${call};  // The case let ${returned} pass.`, { culprit: false });
  }

  #spellArguments(spelled: Spelled): void {
    const { call, expressions } = this;
    const { returns } = SYMBOLS[call.name].c;
    if (returns === "hiprtcResult") throw new Inexpressible("a program of hiprtc's");
    call.values.forEach(([parameter, value], i) => {
      if (value.kind === "out") {
        const [variable, argument] = expressions.out(value, parameter);
        this.#variables.set(i, variable);
        return this.#args.push(argument);
      }
      if (parameter === "image" && !spelled[i]) {
        this.statement.note = "This module is not compiled here, so it suits only its own target.";
      }
      this.#args.push(spelled[i] ?? expressions.of(value, parameter));
    });
  }

  #stop(obstacle: string): void {
    const text = `The program ends before ${this.call.name}, which takes ${obstacle}.`;
    this.#transcript.send(this.statement, {
      lines: [],
      declares: [],
      gaps: [{ lacks: "check", text }],
      culprit: false,
      stops: true,
    });
  }

  /** What the program calls the number or the address at a path, once the call has returned. */
  #expressionFor(path: Path): string {
    const i = this.call.values.findIndex(([parameter]) => parameter === path.split(".")[0]);
    return path.replace(/^\w+/, this.#args[i].replace("&", ""));
  }

  #bindMembers({ members }: Outputs): void {
    for (const [block, path] of members) {
      const isLent = block.memory === "lent";
      const statement = isLent ? this.#transcript.open() : this.statement;
      block.name = this.#transcript.declare(statement, block.noun, POINTER);
      statement.lines.push(`${block.name} = (${POINTER})${this.#expressionFor(path)};`);
      if (isLent) this.#transcript.send(statement, { optional: true });
    }
  }

  #bind(variable: string, value: Value): void {
    if (value.kind === "number" || value.kind === "enum") this.numbers.set(variable, value);
    if (value.kind === "object") {
      const { object, offset } = value;
      if (object.name && this.call.traits.maps) object.mapped = { name: variable, offset };
      else if (offset === 0) object.name ??= variable;
    }
    for (const [name, member] of value.kind === "struct" ? value.fields : []) {
      if (member.kind === "number") this.#bind(`${variable}.${name}`, member);
    }
    if (value.kind !== "list") return;
    value.items.forEach((item, i) => this.#bind(`${variable}[${i}]`, item));
  }

  /** Every later offset counts on the recorded pitch, which another platform may have chosen. */
  #keepPitch(paths: { width: Path; pitch: Path }): void {
    const [width, pitch] = [paths.width, paths.pitch].map((path) => readPath(this.call, path));
    if (pitch - width >= PITCH_ALIGNMENT) {
      this.statement.note = `Rows of ${width} bytes are asked for as ${pitch}, to get that pitch.`;
      const i = this.call.values.findIndex(([name]) => name === paths.width.split(".")[0]);
      this.#args[i] = this.#args[i].replace(String(width), String(pitch));
    }
    const test = `if (${this.#expressionFor(paths.pitch)} < ${pitch})`;
    this.statement.lines.push(`${test} fputs("The pitch is too small here\\n", stderr), _Exit(2);`);
  }
}
