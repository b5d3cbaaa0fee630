/** Turns preprocessed HIP source into C++ that ends with a table of its kernels. */

import { LANGUAGE } from "./language.ts";
import { MAX_THREADS, RUNTIME } from "./runtime.ts";

/** What goes before every program. */
export const PRELUDE: string = `#line 1 "<sim>"\n${RUNTIME}${LANGUAGE}`;

const END_OF_PRELUDE = "namespace __sim_source {}";
const TOKEN = /^#.*|R"(\w*)\([^]*?\)\1"|"(?:\\.|[^"\\])*"|\d[\w.']*|'(?:\\.|[^'\\])*'|\w+|\S/gm;
const LINE_MARKER = /^# (\d+) "(.*)"(.*)/gm;
const ATTRIBUTES = ["__attribute__", "__launch_bounds__", "alignas", "decltype"];

const UNSUPPORTED: readonly (readonly [RegExp, string])[] = [
  [/^__(shfl\w*|ballot\w*|(any|all)(_sync)?|activemask|lane_id|syncwarp)$/, "has no wavefronts"],
  [/^__builtin_amdgcn_(?!s_getreg$|s_sleep$|endpgm$)/, "runs no GPU instructions"],
  [/^__syncthreads_(count|and|or)$/, "has only the plain barrier"],
  [/^(asm|__asm|__asm__)$/, "runs no inline assembly"],
];

interface Token {
  readonly text: string;
  readonly index: number;
}

interface Scope {
  /** Such as `outer::inner::`. */
  readonly prefix: string;
  readonly hasCLinkage: boolean;
}

interface KernelDeclaration {
  hasCLinkage: boolean;
  isDefined: boolean;
  maxThreads: number;
}

/** The source uses something that only a GPU has. The message reads like a compiler's. */
export class UnsupportedSource extends Error {}

/** The preprocessor's input. Name expressions are part of it, since they may use macros. */
export function withPrelude(source: string, file: string, expressions: readonly string[]): string {
  return [
    PRELUDE,
    END_OF_PRELUDE,
    `#line 1 ${JSON.stringify(file)}`,
    source,
    "",
    `#line 1 "<name expressions>"`,
    ...expressions.map((expression, i) => `constexpr auto __sim_named_${i} = ${expression};`),
    "",
  ].join("\n");
}

/** The compiler's input, and the symbol under which each name expression's kernel is listed. */
export function translate(
  preprocessed: string,
  expressions: readonly string[],
): { source: string; loweredNames: string[] } {
  const start = preprocessed.indexOf(END_OF_PRELUDE);
  const text = preprocessed.slice(start);
  const tokens = Array.from(text.matchAll(TOKEN), ({ 0: text, index }) => ({ text, index }))
    .filter((token) => !token.text.startsWith("#"));
  refuseUnsupported(text, tokens);

  const kernels = findKernels(tokens.map((token) => token.text));
  const rows = new Map<string, string>();
  const list = (symbol: string, address: string, maxThreads = MAX_THREADS): void => {
    const name = JSON.stringify(symbol);
    rows.set(symbol, `__sim::describe<${address}>(${address}, ${name}, ${maxThreads}),`);
  };
  for (const [name, { hasCLinkage, isDefined, maxThreads }] of kernels) {
    if (hasCLinkage && isDefined) list(unqualified(name), `::${name}`, maxThreads);
  }
  const loweredNames = expressions.map((expression, i) => {
    const name = expression.replace(/<.*|[\s&]/gs, "").replace(/^::/, "");
    const kernel = kernels.get(name);
    const symbol = kernel?.hasCLinkage ? unqualified(name) : `_Zsim_${expression}`;
    list(symbol, `__sim_named_${i}`, kernel?.maxThreads);
    return symbol;
  });

  const table = `extern "C" __attribute__((visibility("default")))
    const __sim::Kernel hip_sim_kernels[] = {${[...rows.values()].join("\n")} {}};\n`;
  return { source: preprocessed.slice(0, start) + rewrite(text, tokens) + table, loweredNames };
}

function unqualified(name: string): string {
  return name.replace(/.*::/, "");
}

function refuseUnsupported(text: string, tokens: readonly Token[]): void {
  for (const [i, token] of tokens.entries()) {
    const reason = UNSUPPORTED.find(([pattern]) => pattern.test(token.text))?.[1];
    if (!reason) continue;
    // Assembly with no instructions only restrains the optimiser.
    if (tokens.slice(i + 1, i + 4).some((next) => next.text === '""')) continue;
    const before = text.slice(0, token.index);
    const marker = [...before.matchAll(LINE_MARKER)].at(-1)!;
    const isSystemHeader = marker[3].includes("3");
    if (isSystemHeader) continue;
    const line = Number(marker[1]) + before.slice(marker.index).split("\n").length - 2;
    throw new UnsupportedSource(
      `${marker[2]}:${line}: error: the simulator ${reason}, so it cannot run '${token.text}'. ` +
        "Use a GPU, or give it other code under #ifdef __HIP_SIM__.\n",
    );
  }
}

/** The index of the parenthesis that closes the one at `open`. */
function closing(words: readonly string[], open: number): number {
  let depth = 0;
  for (let i = open; i < words.length; i++) {
    if (words[i] === "(") depth++;
    if (words[i] === ")" && --depth === 0) return i;
  }
  return words.length;
}

/** Every `__global__` function, by its qualified name. */
function findKernels(words: readonly string[]): Map<string, KernelDeclaration> {
  const kernels = new Map<string, KernelDeclaration>();
  const scopes: Scope[] = [{ prefix: "", hasCLinkage: false }];
  let start = 0;
  for (const [i, word] of words.entries()) {
    if (word !== "{" && word !== "}" && word !== ";") continue;
    const head = words.slice(start, i);
    start = i + 1;
    const { prefix, hasCLinkage: inherited } = scopes.at(-1)!;
    const hasCLinkage = head.includes('"C"') || (inherited && !head.includes('"C++"'));

    if (head.includes("__global__")) {
      const name = prefix + functionName(head);
      const kernel = kernels.get(name) ??
        { hasCLinkage, isDefined: false, maxThreads: MAX_THREADS };
      kernel.isDefined ||= word === "{";
      kernel.maxThreads = Math.min(kernel.maxThreads, launchBound(head));
      kernels.set(name, kernel);
    }
    if (word === "{") {
      const name = head.includes("namespace") ? head.slice(head.indexOf("namespace") + 1) : [];
      scopes.push({ prefix: name.length ? `${prefix}${name.join("")}::` : prefix, hasCLinkage });
    } else if (word === "}" && scopes.length > 1) {
      scopes.pop();
    }
  }
  return kernels;
}

function functionName(head: readonly string[]): string {
  let open = head.indexOf("(");
  while (ATTRIBUTES.includes(head[open - 1])) open = head.indexOf("(", closing(head, open));
  return head[open - 1];
}

/** A bound that is not a plain number may depend on a template's parameters, and is ignored. */
function launchBound(head: readonly string[]): number {
  const bound = /__launch_bounds__\(+(\d+)u?\)/i.exec(head.join(""));
  return Number(bound?.[1]) || MAX_THREADS;
}

/** Replaces HIP's keywords, keeping every line where it is. */
function rewrite(text: string, tokens: readonly Token[]): string {
  const words = tokens.map((token) => token.text);
  const edits = [...words];
  for (const [i, word] of words.entries()) {
    // Forced inlining is what makes a workgroup one tight loop.
    if (word === "__global__") edits[i] = "__attribute__((always_inline))";
    if (word === "__launch_bounds__") edits.fill("", i, closing(words, i + 1) + 1);
    if (word === "__shared__") rewriteShared(words, edits, i);
  }
  let result = "";
  let copied = 0;
  for (const [i, token] of tokens.entries()) {
    if (edits[i] === token.text) continue;
    result += text.slice(copied, token.index) + edits[i];
    copied = token.index + token.text.length;
  }
  return result + text.slice(copied);
}

/** Workgroups run one at a time, so shared memory is simply static. */
function rewriteShared(words: readonly string[], edits: string[], at: number): void {
  let start = at;
  while (start > 0 && !";{}".includes(words[start - 1])) start--;
  const declaration = words.slice(start, words.indexOf(";", at));
  if (!declaration.includes("extern")) {
    edits[at] = declaration.includes("static") ? "" : "static";
    return;
  }
  edits[at] = edits[start + declaration.indexOf("extern")] = "";
  const bracket = words.indexOf("[", at);
  const end = start + declaration.length;
  if (bracket < 0 || bracket > end) return;
  edits[bracket - 1] = `(*const ${words[bracket - 1]})`;
  edits.fill("", bracket, words.indexOf("]", bracket) + 1);
  edits[end] = " = __sim::DynamicShared();";
}
