/** Tries a compiler's options in another process. LLVM answers some, such as a bad `-mllvm`, by exiting. */

import { granted } from "../permission.ts";

const SURVIVED = "The compiler returned";

/** Takes comgr's path, hiprtc's path and the options. */
const PROGRAM = `
  const [comgr, hiprtc, ...options] = JSON.parse(Deno.args[0]);
  Deno.dlopen(comgr, {});
  const { create, compile } = Deno.dlopen(hiprtc, {
    create: { name: "hiprtcCreateProgram", parameters: ["buffer", "buffer", "u64", "i32", "u64", "u64"], result: "i32" },
    compile: { name: "hiprtcCompileProgram", parameters: ["u64", "i32", "buffer"], result: "i32" },
  }).symbols;
  const texts = ["__global__ void k(int* p) { *p = 1; }", ...options].map((it) => Buffer.from(it + "\\0"));
  const addresses = BigUint64Array.from(texts, (it) => Deno.UnsafePointer.value(Deno.UnsafePointer.of(it)));
  const program = new BigUint64Array(1);
  create(program, texts[0], 0n, 0, 0n, 0n);
  compile(program[0], options.length, addresses.subarray(1));
  console.log("${SURVIVED}");`;

/**
 * What the compiler printed as it ended the process, if these options make it do so.
 * Without permission to start Deno there is no way to tell, and the result is `undefined`.
 */
export function lastWords(
  comgr: string,
  hiprtc: string,
  options: readonly string[],
): string | undefined {
  if (Deno.build.standalone || !granted({ name: "run" })) return undefined;
  const { stdout, stderr } = new Deno.Command(Deno.execPath(), {
    args: ["eval", "--no-config", PROGRAM, JSON.stringify([comgr, hiprtc, ...options])],
  }).outputSync();
  const [printed, complaint] = [stdout, stderr].map((bytes) => new TextDecoder().decode(bytes));
  return printed.includes(SURVIVED) ? undefined : complaint + printed;
}
