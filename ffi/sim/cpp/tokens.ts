/** As much of C++'s grammar as the simulator reads: tokens, and declarations outside functions. */

const TOKEN = /^#.*|R"(\w*)\([^]*?\)\1"|"(?:\\.|[^"\\])*"|\d[\w.']*|'(?:\\.|[^'\\])*'|\w+|\S/gm;
const ATTRIBUTES = ["__attribute__", "__launch_bounds__", "alignas", "decltype"];
/** What may stand between a function's parameters and its body. */
const END_OF_FUNCTION = /\)( (const|volatile|noexcept|override|final|&))*( (- >|:|requires) .*)?$/;
const CLOSERS: Readonly<Record<string, string>> = { "(": ")", "{": "}", "<": ">", "[": "]" };

/** Preprocessed source, cut into words. */
export class Tokens {
  /** Every token but the preprocessor's lines. */
  readonly words: string[] = [];
  /** What `toString` writes in place of each word. */
  readonly edits: string[];
  readonly #starts: number[] = [];

  /** Reads the preprocessor's output. */
  constructor(readonly text: string) {
    for (const { 0: word, index } of text.matchAll(TOKEN)) {
      if (word.startsWith("#")) continue;
      this.words.push(word);
      this.#starts.push(index);
    }
    this.edits = [...this.words];
  }

  /** The index of the bracket that closes the one at `open`, or of what shows that none does. */
  closing(open: number): number {
    const { words } = this;
    for (let i = open, depth = 0; i < words.length; i++) {
      if (words[i] === words[open]) depth++;
      else if (words[i] === CLOSERS[words[open]] && --depth === 0) return i;
      else if (words[open] === "<" && /^[;{]$/.test(words[i])) return i - 1;
      else if (words[i] === "(") i = this.closing(i);
    }
    return words.length;
  }

  /** Where a word is in the user's files, as `file:line`, unless it is in a system header. */
  placeOf(word: number): string | undefined {
    const before = this.text.slice(0, this.#starts[word]);
    const marker = [...before.matchAll(/^# (\d+) "(.*)"(.*)/gm)].at(-1)!;
    const line = Number(marker[1]) + before.slice(marker.index).split("\n").length - 2;
    return marker[3].includes("3") ? undefined : `${marker[2]}:${line}`;
  }

  /** The text with the edits made, and every line where it was. */
  toString(): string {
    let [result, copied] = ["", 0];
    for (const [i, word] of this.words.entries()) {
      if (this.edits[i] === word) continue;
      result += this.text.slice(copied, this.#starts[i]) + this.edits[i];
      copied = this.#starts[i] + word.length;
    }
    return result + this.text.slice(copied);
  }
}

/** A function or a variable that is declared outside any function. */
export interface Declaration {
  /** The index of its first word, past any `template <...>`, `extern "C"` or `public:`. */
  readonly start: number;
  /** Its words from there up to its body, its `=` or its `;`. */
  readonly head: readonly string[];
  /** A function's name with its namespaces. A variable has none. */
  readonly functionName?: string;
  /** The index of the brace that opens a function's body, if this defines it. */
  readonly body?: number;
  /** Whether it is under `extern "C"`. */
  readonly hasCLinkage: boolean;
  /** Whether it is in a class. */
  readonly isMember: boolean;
}

/** The declarations in the source, in order. What it cannot tell, it leaves out. */
export function* declarationsOf(tokens: Tokens): Generator<Declaration> {
  const { words } = tokens;
  const scopes = [{ prefix: "", hasCLinkage: false, isMember: false }];
  for (let i = 0; i < words.length; i++) {
    let { prefix, hasCLinkage, isMember } = scopes.at(-1)!;
    for (;;) {
      if (words[i] === "template" && words[i + 1] === "<") i = tokens.closing(i + 1) + 1;
      else if (/^(public|private|protected)$/.test(words[i])) i += 2;
      else if (words[i] === "extern" && words[i + 1]?.startsWith('"')) {
        hasCLinkage = words[i + 1] === '"C"';
        i += 2;
      } else break;
    }
    const start = i;
    let [name, equals]: [string | undefined, number | undefined] = [undefined, undefined];
    for (; i < words.length && !/^[;{}]$/.test(words[i]); i++) {
      if (words[i] === "operator") name ??= "operator";
      if (words[i] === "=" && !name) equals ??= i;
      if (words[i] !== "(") continue;
      if (equals === undefined && !ATTRIBUTES.includes(words[i - 1])) name ??= words[i - 1];
      i = tokens.closing(i);
    }
    const head = words.slice(start, equals ?? i);
    const isType = head.some((word) =>
      /^(struct|class|union|enum|typedef|using|namespace)$/.test(word)
    );
    const isClass = isType && equals === undefined &&
      (!name || (/^(struct|class|union)$/.test(head[0]) && head.at(-1) !== ")"));
    const opens = words[i] === "{";
    if (words[i] === "}") {
      if (scopes.length > 1) scopes.pop();
    } else if (opens && head.includes("namespace")) {
      const inner = head.slice(head.indexOf("namespace") + 1).join("");
      scopes.push({ prefix: inner ? `${prefix}${inner}::` : prefix, hasCLinkage, isMember });
    } else if (opens && head.length === 0 && words[start - 2] === "extern") {
      scopes.push({ prefix, hasCLinkage, isMember });
    } else if (opens && isClass) {
      scopes.push({ prefix, hasCLinkage: false, isMember: true });
    } else {
      // What follows a closing brace may be the rest of a declaration, such as ", b(2) {}".
      const isClear = name ? !opens || END_OF_FUNCTION.test(head.join(" ")) : !isType;
      if (head.length > 1 && head[0] !== "," && isClear) {
        const [functionName, body] = [name && prefix + name, name && opens ? i : undefined];
        yield { start, head, functionName, body, hasCLinkage, isMember };
      }
      if (opens) i = tokens.closing(i);
    }
  }
}
