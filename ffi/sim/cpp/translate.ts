/** Turns preprocessed HIP source into C++ that ends with a table of its kernels. */

import { LANGUAGE } from "./language.ts";
import { holdToHip } from "./portability.ts";
import { MAX_THREADS, RUNTIME } from "./runtime.ts";
import { declarationsOf, Tokens } from "./tokens.ts";

/** What goes before every program. */
export const PRELUDE: string = `#line 1 "<sim>"\n${RUNTIME}${LANGUAGE}`;

const END_OF_PRELUDE = "namespace __sim_source {}";
/** What these declare is built in, as it is in hiprtc. */
const BUILT_IN_HEADER = /^[ \t]*#[ \t]*include[ \t]*[<"]hip\/hip_(runtime|fp16)\.h[>"]/gm;

interface KernelDeclaration {
  hasCLinkage: boolean;
  isDefined: boolean;
  maxThreads: number;
}

/** The preprocessor's input. Name expressions are part of it, since they may use macros. */
export function withPrelude(source: string, file: string, expressions: readonly string[]): string {
  return [
    PRELUDE,
    END_OF_PRELUDE,
    `#line 1 ${JSON.stringify(file)}`,
    source.replace(BUILT_IN_HEADER, ""),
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
  const tokens = new Tokens(preprocessed.slice(start));
  holdToHip(tokens);
  rewrite(tokens);

  const kernels = findKernels(tokens);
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
  return { source: preprocessed.slice(0, start) + tokens + table, loweredNames };
}

function unqualified(name: string): string {
  return name.replace(/.*::/, "");
}

/** Every `__global__` function, by its qualified name. */
function findKernels(tokens: Tokens): Map<string, KernelDeclaration> {
  const kernels = new Map<string, KernelDeclaration>();
  for (const { head, functionName, body, hasCLinkage } of declarationsOf(tokens)) {
    if (!functionName || !head.includes("__global__")) continue;
    const kernel = kernels.get(functionName) ??
      { hasCLinkage, isDefined: false, maxThreads: MAX_THREADS };
    kernel.isDefined ||= body !== undefined;
    kernel.maxThreads = Math.min(kernel.maxThreads, launchBound(head));
    kernels.set(functionName, kernel);
  }
  return kernels;
}

/** A bound that is not a plain number may depend on a template's parameters, and is ignored. */
function launchBound(head: readonly string[]): number {
  const bound = /__launch_bounds__\(+(\d+)u?\)/i.exec(head.join(""));
  return Number(bound?.[1]) || MAX_THREADS;
}

/** Replaces HIP's keywords. */
function rewrite(tokens: Tokens): void {
  const { words, edits } = tokens;
  for (const [i, word] of words.entries()) {
    if (edits[i] !== word) continue;
    // Forced inlining is what makes a workgroup one tight loop.
    if (word === "__global__") edits[i] = "__attribute__((always_inline))";
    if (word === "__device__" || word === "__constant__") edits[i] = "";
    if (word === "__launch_bounds__") edits.fill("", i, tokens.closing(i + 1) + 1);
    if (word === "__shared__") rewriteShared(words, edits, i);
  }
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
