/** Recording a case in this process, and building many exports at the price of one. */

import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import { renderProgram } from "../../../../lib/repro/cpp/program.ts";
import { collect, record } from "../../../../lib/repro/cpp/recording.ts";
import { runTrial } from "../../../../lib/repro/runner/trial.ts";
import { selectBackend } from "../../../../mod.ts";
import { ROOT, SOFT_GPU, temporaryFolder } from "../../../support.ts";

export const SCRIPT = `${ROOT}tests/lib/repro/cpp/cases.ts`;

/** Debian's versions of HIP bring their own headers. */
export const INCLUDE = existsSync("/usr/include/hip/hip_runtime_api.h")
  ? "/usr/include"
  : Deno.env.get("DENO_HIP_TEST_INCLUDE");

export const CAN_BUILD = SOFT_GPU && INCLUDE !== undefined;
export const HAS_HIPCC = SOFT_GPU && Deno.env.get("SOFT_GPU_HIPCC") === "1";

/** Has `--emit-cpp` build with g++, which takes a fraction of hipcc's time. */
export const WITH_GCC = { CXX: `g++ -idirafter ${INCLUDE}` };

/** `original` changes what the user's run is said to have found. */
export async function exported(run, { backend = selectBackend(), original = {}, env } = {}) {
  const statements = new Map();
  const recording = record(backend, {
    send: (data) => collect(statements, JSON.parse(JSON.stringify(data))),
    refuse: (reason) => assert.fail(reason),
  });
  const setting = { backend: recording.backend, recording };
  const { report } = await runTrial({ scenario: "s", name: "n", run }, setting);
  const { text, notes, trials } = renderProgram({
    ...{ path: "a.cpp", environment: { host: "node17", devices: [] }, env, statements },
    original: { ...report, ...original },
    recorded: report,
  });
  const main = text.slice(text.indexOf("int main"));
  return { text, main, notes: notes.join("\n"), trials, report };
}

export async function execute(program, args, env = {}) {
  const { code, stdout, stderr } = await new Deno.Command(program, { args, env }).output();
  return { code, output: [stdout, stderr].map((it) => new TextDecoder().decode(it)).join("") };
}

/** Builds programs, by name, as one that takes a name. Each keeps its own text, in a namespace. */
export async function buildTogether(texts, compiler = "g++") {
  using stack = new DisposableStack();
  const program = `${stack.use(temporaryFolder()).path}/all`;
  const names = Object.keys(texts);
  const includes = names.flatMap((name) => texts[name].match(/^#include <.*>$/gm));
  Deno.writeTextFileSync(
    `${program}.cpp`,
    [
      ...new Set(includes),
      ...names.map((name, i) => `namespace n${i} {\n${texts[name]}}`),
      `static int (*mains[])() = {${names.map((_, i) => `n${i}::main`)}};`,
      "int main(int, char** words) { return mains[atoi(words[1])](); }\n",
    ].join("\n"),
  );
  const library = Deno.env.get("SOFT_GPU_LIB");
  const built = await execute(compiler, [
    ...compiler === "hipcc"
      ? ["--offload-arch=gfx942"]
      : ["-trigraphs", "-Wno-trigraphs", "-D__HIP_PLATFORM_AMD__", "-idirafter", INCLUDE],
    ...["-Wall", "-Werror", "-O0", "-pthread", `${program}.cpp`, "-o", program],
    // soft-gpu's older runtimes export a broken hiprtc of their own, so the real one comes first.
    ...existsSync(`${library}/libhiprtc.so`) ? ["-lhiprtc"] : [],
    ...[`-L${library}`, "-lamdhip64", `-Wl,-rpath,${library},--disable-new-dtags`],
  ]);
  assert.equal(built.code, 0, built.output);
  const kept = stack.move();
  return {
    /** Gives what it printed. */
    async assertExit(name, expected, env = {}) {
      const { code, output } = await execute(program, [`${names.indexOf(name)}`], env);
      assert.equal(code, expected, `${output}\n${texts[name]}`);
      return output;
    },
    [Symbol.dispose]: () => kept.dispose(),
  };
}
