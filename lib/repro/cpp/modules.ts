/** Compilations as statements. The program compiles again, for whichever device it finds. */

import { separateTargets } from "../../../ffi/amd/compiler.ts";
import type { Fact } from "../../gpu/observer.ts";
import type { Call } from "../trace/decode.ts";
import { parameterOfType } from "../trace/traits.ts";
import type { Value } from "../trace/value.ts";
import { constant, type Statement, type Transcript } from "./statement.ts";
import { quote, quoteLines } from "./text.ts";

const INCLUDES_A_FILE = /#\s*include\s*"(?!hip\/)/;
const NAMES_A_FILE = /^(-I|-i[a-z]|--?(pre-)?include|-Wp,)/;

interface Compilation {
  readonly statement: Statement;
  readonly variable: string;
  readonly source: string;
  readonly options: readonly string[];
  /** The C++ names that the program has to look up, since their symbols depend on the compiler. */
  readonly lookedUp: string[];
  /** Present once it has given a code object. */
  symbols?: Readonly<Record<string, string>>;
}

/** Follows each source to its module. */
export class ModuleWriter {
  readonly #transcript: Transcript;
  readonly #modules = new Map<bigint, Compilation>();
  /** The compilation that has not yet been loaded. */
  #latest: Compilation | undefined;

  constructor(transcript: Transcript) {
    this.#transcript = transcript;
  }

  /** Whether a call loads what was just compiled, so that its image need not be recorded. */
  loadsCompiled({ name }: Call): boolean {
    return name === "hipModuleLoadData" && this.#latest?.symbols !== undefined;
  }

  /** The image that such a call takes. */
  get image(): string {
    return `${this.#latest!.variable}.data()`;
  }

  /** Takes the module that such a call gave, if it gave one. */
  loaded(module: Value | undefined): void {
    if (module?.kind === "object") this.#modules.set(module.object.address, this.#latest!);
    this.#latest = undefined;
  }

  learn(fact: Fact): void {
    if (fact.kind === "image" && this.#latest) {
      this.#latest.symbols = fact.symbols;
      this.#spell(this.#latest);
    }
    if (fact.kind !== "source") return;
    const initializer = quoteLines(fact.source);
    const source = this.#transcript.define(constant("source", { type: "char", initializer }));
    const options = separateTargets(fact.options).others;
    // The library tries again when its guess at the kernels' names was wrong.
    if (this.#latest?.source === source && `${this.#latest.options}` === `${options}`) return;
    this.dropFailed();
    const statement = this.#transcript.open();
    if (INCLUDES_A_FILE.test(fact.source) || options.some((one) => NAMES_A_FILE.test(one))) {
      const text = "The kernel source includes a file, which is not copied here.";
      statement.gaps.push({ lacks: "check", text });
    }
    const variable = this.#transcript.declare(statement, "code", "Code");
    this.#spell(this.#latest = { statement, variable, source, options, lookedUp: [] });
  }

  /** Leaves out a compilation that gave no module, and that the case went on from. */
  dropFailed(): void {
    if (!this.#latest) return;
    const note = "A compilation that failed is left out.";
    const nothing = { lines: [], declares: [], gaps: [], culprit: false, note };
    this.#transcript.send(this.#latest.statement, nothing);
    this.#latest = undefined;
  }

  /** The expression for a text that a call takes, if that is a symbol of the call's module. */
  symbol({ name, args }: Call, text: string): string | undefined {
    const compilation = this.#modules.get(args[parameterOfType(name, "hipModule_t")] as bigint);
    const [cppName] = Object.entries(compilation?.symbols ?? {})
      .find(([key, symbol]) => symbol === text && key.replace(/^&/, "") !== text) ?? [];
    if (!compilation || cppName === undefined) return undefined;
    const { lookedUp, variable } = compilation;
    if (!lookedUp.includes(cppName)) lookedUp.push(cppName);
    this.#spell(compilation);
    return `${variable}.symbols[${lookedUp.indexOf(cppName)}].c_str()`;
  }

  #spell({ statement, variable, source, options, lookedUp, symbols }: Compilation): void {
    const list = (texts: readonly string[]): string => `, {${texts.map(quote).join(", ")}}`;
    const call = lookedUp.length > 0 || !symbols
      ? `compile_names(${source}${list(options)}${list(lookedUp)}${symbols ? "" : ", 1"})`
      : `compile(${source}${options.length > 0 ? list(options) : ""})`;
    const lines = [`if (${variable}.empty()) ${variable} = ${call};`];
    this.#transcript.send(statement, { lines, culprit: !symbols });
  }
}
