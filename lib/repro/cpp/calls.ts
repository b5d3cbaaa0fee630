/** HIP calls as statements. */

import { separateTargets } from "../../../ffi/amd/compiler.ts";
import { hipError_t, hipExtent, SYMBOLS } from "../../../ffi/hip/mod.ts";
import { unpack } from "../../../ffi/struct.ts";
import type { Fact } from "../../gpu/observer.ts";
import { enumName } from "../../gpu/errors.ts";
import type { Call, Decoder } from "../trace/decode.ts";
import type { Outcome } from "../trace/intercept.ts";
import { flatten, type Value } from "../trace/value.ts";
import type { Draft, Piece } from "./draft.ts";
import { Expressions, Inexpressible } from "./expression.ts";
import { sourceName } from "./headers.ts";
import type { Need } from "./helpers.ts";
import { quote, quoteLines } from "./text.ts";

/** Queries that change nothing. They are left out unless they fail, or their answer is used. */
const BOOKKEEPING =
  /^hip(GetDevice(Count|Properties.*)?|DeviceGet(Name|PCIBusId|Attribute)|MemGetInfo|Graph(GetNodes|GetEdges|NodeGetType))$/;
const POLL = /^hip(Stream|Event)Query$/;
/** AMD's runtime rounds rows up to this. */
const PITCH_ALIGNMENT = 256;

/** A module that is on its way to `hipModuleLoadData`, or has been there. */
interface Code {
  readonly variable: string;
  readonly kernels: readonly string[];
  symbols?: Readonly<Record<string, string>>;
}

/** One call's statement, which later steps may turn into a check. */
export class Statement {
  readonly call: Call;
  readonly piece: Piece;
  /** What the call returned. */
  result: unknown;
  /** The variables that hold the numbers which it wrote. */
  readonly numbers: Map<string, Value & { kind: "number" | "enum" }> = new Map();
  readonly #draft: Draft;
  readonly #line: number;
  #expression: string;

  constructor(draft: Draft, piece: Piece, call: Call, expression: string) {
    this.#draft = draft;
    this.piece = piece;
    this.call = call;
    this.#expression = expression;
    this.#line = piece.lines.length;
    piece.call = call.name;
  }

  /** Whether it is a query that found its work unfinished. */
  get isUnfinishedPoll(): boolean {
    return POLL.test(this.call.name) && this.result === hipError_t.hipErrorNotReady;
  }

  /** Changes a part of the call. */
  replace(part: RegExp, text: string): void {
    this.#expression = this.#expression.replace(part, text);
  }

  /** Puts the call into a statement, and sends it. */
  spell(around: (call: string) => string, need?: Need, changes?: Partial<Piece>): void {
    this.piece.lines[this.#line] = around(this.#expression);
    this.piece.needs = this.piece.needs.filter((one) => one !== "ok" && one !== "poll");
    if (need) this.piece.needs.push(need);
    this.#draft.send(this.piece, changes);
  }

  /** Spells it as a call that has to succeed. */
  require(changes: Partial<Piece>): void {
    const { name } = this.call;
    if (SYMBOLS[name].c.returns !== "hipError_t") {
      return this.spell((call) => `(void)${call};`, undefined, changes);
    }
    if (!POLL.test(name)) return this.spell((call) => `ok(${call});`, "ok", changes);
    // Work that happened to be finished when the recorded run asked may not be in another.
    this.spell((call) => `poll([&] { return ${call}; });`, "poll", changes);
  }
}

/** Writes the calls that are the case's own. */
export class CallWriter {
  readonly #draft: Draft;
  readonly #decoder: Decoder;
  readonly #modules = new Map<bigint, Code>();
  readonly #sources = new Map<string, string>();
  #compiled: Code | undefined;
  /** The compilation that has not yet given a module. */
  #compilation: Piece | undefined;

  constructor(draft: Draft, decoder: Decoder) {
    this.#draft = draft;
    this.#decoder = decoder;
  }

  /** Whether a call loads what was just compiled, so that its image need not be recorded. */
  loadsCompiled({ name }: Call): boolean {
    return name === "hipModuleLoadData" && this.#compiled?.symbols !== undefined;
  }

  /** Writes a compilation, which the program makes for whichever device it finds. */
  learn(fact: Fact): void {
    if (fact.kind === "image" && this.#compiled && this.#compilation) {
      this.#compiled.symbols = fact.symbols;
      this.#draft.send(this.#compilation, { culprit: false });
      this.#compilation = undefined;
    }
    if (fact.kind !== "source") return;
    this.dropFailedCompilation();
    const { source, options, kernels } = fact;
    const [piece, { names }] = [this.#draft.open(), this.#draft];
    if (!this.#sources.has(source)) {
      this.#sources.set(source, names.next("source"));
      piece.top = [`static const char ${this.#sources.get(source)}[] = ${quoteLines(source)};`];
    }
    if (/#\s*include\s*"(?!hip\/)/.test(source)) {
      piece.notes.push("The kernel source includes a file, which is not copied here.");
    }
    const lists = [separateTargets(options).others, kernels]
      .map((texts) => `, {${texts.map(quote).join(", ")}}`).join("").replace(/(, \{\})+$/, "");
    this.#compilation = piece;
    this.#compiled = { variable: names.next("code"), kernels };
    this.#draft.send(piece, {
      lines: [`Code ${this.#compiled.variable} = compile(${this.#sources.get(source)}${lists});`],
      needs: ["compile"],
      culprit: true,
    });
  }

  /** Leaves out a compilation that gave no module, and that the case went on from. */
  dropFailedCompilation(): void {
    const notes = ["A compilation that failed is left out."];
    if (this.#compilation) {
      this.#draft.send(this.#compilation, { lines: [], needs: [], notes, culprit: false });
    }
    this.#compilation = undefined;
  }

  /** Sends a call before it is made. Gives what takes its outcome, unless C++ cannot make it. */
  begin(call: Call): ((outcome: Outcome, outputs: Map<number, Value>) => Statement) | undefined {
    const piece = this.#draft.open();
    const expressions = new Expressions(this.#draft, this.#decoder, piece);
    const code = this.loadsCompiled(call) ? this.#compiled : undefined;
    const variables = new Map<number, string>();
    let args: string[];
    this.#compiled = undefined;
    try {
      if (call.name.startsWith("hiprtc")) throw new Inexpressible("a program of hiprtc's");
      args = call.values.map(([parameter, value], i) => {
        if (code && parameter === "image") return `${code.variable}.image.data()`;
        if (value.kind !== "out") {
          return this.#symbol(call, value) ?? expressions.of(value, parameter);
        }
        const [variable, argument] = expressions.out(value, parameter);
        variables.set(i, variable);
        return argument;
      });
    } catch (error) {
      if (!(error instanceof Inexpressible)) throw error;
      this.#stop(piece, call, error.message);
      return undefined;
    }
    if (call.name === "hipModuleLoadData" && !code) {
      piece.notes.push("This module was not compiled from source, so it suits only its target.");
    }

    const expression = `${sourceName(call.name)}(${args.join(", ")})`;
    const statement = new Statement(this.#draft, piece, call, expression);
    statement.require({ culprit: true, declares: [...variables.values()] });
    return (outcome, outputs) => {
      // A bad address that HIP refuses is just a number. One that it accepts was real.
      if (expressions.metUnknownMemory && "result" in outcome && outcome.result === 0) {
        this.#stop(piece, call, "an address that came from neither HIP nor addressOf()");
        return statement;
      }
      if (code && outputs.size > 0) this.#modules.set((call.args[0] as BigUint64Array)[0], code);
      for (const [i, value] of outputs) this.#bind(statement, variables.get(i)!, value);
      this.#finish(statement, outcome);
      return statement;
    };
  }

  #stop(piece: Piece, { name }: Call, obstacle: string): void {
    const notes = [`The program ends before ${name}, which takes ${obstacle}.`];
    this.#draft.send(piece, { lines: [], needs: [], notes, culprit: false, stops: true });
  }

  /** A kernel's symbol depends on the compiler, so the program asks for it again. */
  #symbol({ name, args }: Call, value: Value): string | undefined {
    if (name !== "hipModuleGetFunction" || value.kind !== "text") return undefined;
    const code = this.#modules.get(args[1] as bigint);
    const index = code?.kernels.findIndex((kernel) => code.symbols![kernel] === value.text) ?? -1;
    return index < 0 ? undefined : `${code!.variable}.symbols[${index}].c_str()`;
  }

  #bind(statement: Statement, variable: string, value: Value): void {
    const { names } = this.#draft;
    if (value.kind === "number" || value.kind === "enum") statement.numbers.set(variable, value);
    if (value.kind === "thing" && !names.of(value.thing)) names.give(value.thing, variable);
    if (value.kind === "list") {
      value.items.forEach((item, i) => this.#bind(statement, `${variable}[${i}]`, item));
    }
    const [allocated] = value.kind === "struct" && statement.call.name === "hipMalloc3D"
      ? flatten(value).filter((one) => one.kind === "thing")
      : [];
    if (allocated) {
      const name = names.give(allocated.thing);
      statement.piece.lines.push(`unsigned char* ${name} = (unsigned char*)${variable}.ptr;`);
    }
    if (/^hip(Malloc(Pitch|3D)|MemAllocPitch)$/.test(statement.call.name)) {
      const pitch = value.kind === "struct" ? new Map(value.fields).get("pitch") : value;
      const holder = value.kind === "struct" ? `${variable}.pitch` : variable;
      if (pitch?.kind === "number") this.#fixPitch(statement, holder, Number(pitch.value));
    }
  }

  /** Every later offset counts on the recorded pitch, which another platform may have chosen. */
  #fixPitch(statement: Statement, variable: string, pitch: number): void {
    const { call: { name, args }, piece } = statement;
    const width = Number(
      name === "hipMalloc3D" ? unpack(hipExtent, args[1] as Uint8Array).width : args[2],
    );
    if (pitch - width >= PITCH_ALIGNMENT) {
      piece.notes.push(`Rows of ${width} bytes are asked for as ${pitch}, to get the same pitch.`);
      statement.replace(new RegExp(`(?<=, |\\.width = )${width}\\b`), String(pitch));
    }
    piece.lines.push(`if (${variable} < ${pitch}) return puts("The pitch is too small here"), 2;`);
  }

  #finish(statement: Statement, outcome: Outcome): void {
    const { name } = statement.call;
    // The runtime lacks the function, or was never reached. The case is the judge of that.
    if ("error" in outcome) return statement.require({ culprit: false });
    const result = statement.result = outcome.result;
    // If the case goes on to wait for ever, this is where.
    if (statement.isUnfinishedPoll) return;
    if (result === 0 || SYMBOLS[name].c.returns !== "hipError_t") {
      return statement.require({ culprit: false, hidden: BOOKKEEPING.test(name) });
    }
    const returned = enumName(hipError_t, result as number);
    const ignored = (call: string): string => `(void)${call};  // The case let ${returned} pass.`;
    statement.spell(ignored, undefined, { culprit: false });
  }
}
