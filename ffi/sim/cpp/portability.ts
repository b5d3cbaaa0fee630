/** Refuses what only a GPU can run, and what a host compiler accepts but hiprtc does not. */

import { MAX_SHARED_BYTES } from "./runtime.ts";
import { declarationsOf, type Tokens } from "./tokens.ts";

const UNSUPPORTED: readonly (readonly [RegExp, string])[] = [
  [/^__builtin_amdgcn_(?!s_getreg$|s_sleep$)/, "runs no GPU instructions"],
  [/^(asm|__asm|__asm__)$/, "runs no inline assembly"],
];

/** The standard headers that the library supplies where hiprtc finds none. */
const PORTABLE_HEADER = /\/(cstdint|stdint\.h|cstddef|stddef\.h)$/;
const ON_DEVICE = /^(__(device|global|constant|shared)__|device|constexpr|consteval)$/;

/** The source cannot run here, or could not on AMD. The message reads like a compiler's. */
export class UnsupportedSource extends Error {
  /** Takes the `file:line`, and what is wrong there. */
  constructor(place: string, problem: string) {
    super(`${place}: error: ${problem}\n`);
  }
}

/** Throws at what cannot be built, and edits the source so that the compiler finds the rest. */
export function holdToHip(tokens: Tokens): void {
  refuseInstructions(tokens);
  refuseHeaders(tokens.text);
  if (!tokens.text.includes("force_cuda_host_device")) withholdHostCode(tokens);
  for (const [i, word] of tokens.words.entries()) {
    if (word === "__shared__") checkShared(tokens, i);
  }
}

function refuseInstructions(tokens: Tokens): void {
  for (const [i, word] of tokens.words.entries()) {
    const reason = UNSUPPORTED.find(([pattern]) => pattern.test(word))?.[1];
    // Assembly with no instructions only restrains the optimiser.
    const place = reason && !tokens.words.slice(i + 1, i + 4).includes('""') && tokens.placeOf(i);
    if (!place) continue;
    throw new UnsupportedSource(
      place,
      `the simulator ${reason}, so it cannot run '${word}'. ` +
        "Use a GPU, or give it other code under #ifdef __HIP_SIM__.",
    );
  }
}

/** The preprocessor flags a line marker with 1 on entering a file, and with 3 in a system header. */
function refuseHeaders(text: string): void {
  const files: { path: string; isSystem: boolean }[] = [];
  let refused: string | undefined;
  for (const [, line, path, flags] of text.matchAll(/^# (\d+) "(.*)"(.*)/gm)) {
    const isSystem = flags.includes("3");
    if (flags.includes("1")) {
      if (isSystem && !files.at(-1)?.isSystem && !PORTABLE_HEADER.test(path)) refused ??= path;
      files.push({ path, isSystem });
    } else if (flags.includes("2")) {
      files.pop();
      if (!refused || files.at(-1)?.isSystem) continue;
      throw new UnsupportedSource(
        `${path}:${Number(line) - 1}`,
        `this includes ${refused}, which AMD's hiprtc does not come with. Math and printf are ` +
          "built in, and <cstdint> and <cstddef> work everywhere.",
      );
    }
  }
}

/** hiprtc builds no host code, so it is marked unavailable, and its own uses of itself go. */
function withholdHostCode(tokens: Tokens): void {
  const { edits } = tokens;
  for (const { start, head, functionName, body, isMember } of declarationsOf(tokens)) {
    if (head.some((word) => ON_DEVICE.test(word))) continue;
    if (functionName ? body === undefined : isMember || head.includes("const")) continue;
    const problem = "it lacks __device__, so on a GPU it exists only on the host";
    edits[start] = `__attribute__((unavailable("${problem}"))) ${edits[start]}`;
    if (body === undefined) continue;
    edits.fill("", body + 1, tokens.closing(body));
    edits[body] = "{ __builtin_trap();";
  }
}

function checkShared(tokens: Tokens, at: number): void {
  const { words, edits } = tokens;
  const end = words.indexOf(";", at);
  const declaration = words.slice(at, end);
  const place = declaration.includes("=") && tokens.placeOf(at);
  if (place) throw new UnsupportedSource(place, "a GPU cannot initialise a __shared__ variable.");
  const bracket = declaration.indexOf("[");
  if (!edits[at] || bracket < 1 || declaration[bracket + 1] === "]") return;
  edits[end] += ` static_assert(sizeof ${declaration[bracket - 1]} <= ${MAX_SHARED_BYTES}, ` +
    `"a workgroup has ${MAX_SHARED_BYTES} bytes of shared memory");`;
}
