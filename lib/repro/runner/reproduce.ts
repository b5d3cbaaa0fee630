/** Building an export and running it on the run's own runtime, to see whether it does the same. */

import { spawn } from "node:child_process";
import { basename, dirname } from "node:path";
import { exists } from "../../../ffi/libc.ts";
import { granted } from "../../../ffi/permission.ts";
import { type Export, type Program, SCRAMBLING } from "../cpp/program.ts";
import { type CaseReport, type ExportOutcome, wentWrong } from "../report/schema.ts";
import { printableLines } from "../report/text.ts";
import type { Launcher, RunResult } from "./child.ts";
import { withVariables } from "./environment.ts";

const BUILD_SECONDS = 300;
const OUTPUT_KEPT = 20_000;

interface Ended {
  /** The exit code, or the signal, or why there is neither. */
  readonly status: number | string;
  readonly output: string;
}

/** What came of it, and a sentence that says so. */
type Reproduction = Pick<ExportOutcome, "compiler" | "runs"> & Pick<Export, "tried"> & {
  note: string;
};

/** Runs a program, and ends it and its children if it outlasts the limit or the run. */
function execute(
  [program, ...args]: readonly string[],
  { env, signal }: Launcher,
  seconds: number,
): Promise<Ended> {
  const { promise, resolve } = Promise.withResolvers<number | string>();
  const child = spawn(program, args, {
    env: withVariables(env),
    stdio: ["ignore", "pipe", "pipe"],
    detached: true,
  });
  let output = "";
  for (const pipe of [child.stdout, child.stderr]) {
    pipe?.on("data", (text) => output = (output + text).slice(0, OUTPUT_KEPT));
  }
  child.on("error", () => resolve("absent"));
  child.on("close", (code, killer) => resolve(code ?? killer!));
  // A process that is stuck in the GPU's driver survives even SIGKILL, so nothing waits for it.
  const stop = (): void => {
    resolve("stopped");
    try {
      Deno.kill(-child.pid!, "SIGKILL");
    } catch {
      // The group has ended already.
    }
    child.unref();
    for (const pipe of [child.stdout, child.stderr]) pipe?.destroy();
  };
  const timer = setTimeout(stop, Math.min(1000 * seconds, 2 ** 31 - 1));
  signal.addEventListener("abort", stop);
  return promise.then((status) => {
    clearTimeout(timer);
    signal.removeEventListener("abort", stop);
    return { status, output };
  });
}

/** The compilers to try, each as the start of a command. */
function compilers(library: string, arch: string | undefined): string[][] {
  const [named, rocm] = [Deno.env.get("CXX")?.trim(), dirname(dirname(library))];
  const all = named ? [named.split(/\s+/)] : [[`${rocm}/bin/hipcc`], ["hipcc"], ["c++"]];
  return all.map((command) =>
    basename(command[0]) === "hipcc"
      ? [...command, ...arch ? [`--offload-arch=${arch}`] : []]
      : [...command, "-std=gnu++17", "-D__HIP_PLATFORM_AMD__", "-idirafter", `${rocm}/include`]
  );
}

function describe({ status, output }: Ended, original: CaseReport): Omit<Reproduction, "compiler"> {
  if (status === "absent" || typeof status === "number" && status > 2) {
    return { note: `It could not be started. ${printableLines(output)[0]}`.trimEnd() };
  }
  const failed = status === "stopped"
    ? original.status === "timeout"
    : status !== 0 && status !== 2;
  if (status === "stopped" && !failed) return { note: "It took too long, and was stopped." };
  const said = printableLines(output).findLast((line) => line.startsWith("line "));
  const ending = status === "stopped"
    ? "It hung"
    : typeof status === "string"
    ? `It ended with ${status}`
    : `It exited ${status}${said ? ` (${said})` : ""}`;
  const meaning = status === 2
    ? "which shows nothing"
    : wentWrong(original)
    ? `so it ${failed ? "reproduced" : "did NOT reproduce"} the failure`
    : failed
    ? "though the case passed"
    : "as the case passed";
  return { note: `${ending}, ${meaning}.`, runs: { failed: Number(failed), total: 1 } };
}

/** Builds a program with the first compiler that can, and runs it once. */
export async function reproduce(
  { text, trials }: Program,
  { launcher, report: { environment } }: RunResult,
  original: CaseReport,
): Promise<Reproduction> {
  const untried = (why: string): Reproduction => ({ note: `It was not built or run: ${why}.` });
  const { backend, library = "", devices } = environment;
  if (backend !== "amd") return untried(`it needs AMD's runtime, and the run was on ${backend}`);
  if (!granted({ name: "write" })) return untried("that needs --allow-write");
  let folder: string;
  try {
    folder = Deno.makeTempDirSync({ prefix: "deno-hip-" });
  } catch (error) {
    return untried((error as Error).message);
  }
  using _ = { [Symbol.dispose]: () => Deno.removeSync(folder, { recursive: true }) };
  const [source, program] = [`${folder}/repro.cpp`, `${folder}/repro`];
  Deno.writeTextFileSync(source, text);

  const beside = dirname(library);
  const link = [
    ...["-pthread", `-L${beside}`, "-Xlinker", "-rpath", "-Xlinker", beside],
    "-Wl,--disable-new-dtags",
    // Before HIP 6, hiprtc may be a part of the runtime itself.
    ...exists(`${beside}/libhiprtc.so`) ? ["-lhiprtc"] : [],
    `-l:${basename(library)}`,
  ];
  let why = "there is neither hipcc nor a C++ compiler with HIP's headers";
  const arch = devices.find(({ index }) => index === original.device)?.arch;
  for (const command of compilers(library, arch)) {
    const compiler = basename(command[0]);
    const build = [...command, "-O2", source, "-o", program, ...link];
    const { status, output } = await execute(build, launcher, BUILD_SECONDS);
    if (launcher.signal.aborted) return untried("the run was interrupted");
    if (status === 0) {
      const perTrial = (original.seconds ?? 0) / (original.trials?.total ?? 1);
      const spare = original.status === "timeout" ? 0 : 30 + trials * (1 + 3 * perTrial);
      const run = (more = {}): Promise<Ended> => {
        const env = { ...launcher.env, ...more };
        return execute([program], { ...launcher, env }, launcher.timeoutSeconds + spare);
      };
      let ended = await run();
      let tried: Export["tried"];
      // A read of freed memory shows in Deno's busy heap, and seldom in a small program's.
      if (ended.status === 0 && wentWrong(original)) {
        const scrambled = await run(SCRAMBLING);
        const fails = describe(scrambled, original).runs?.failed;
        [ended, tried] = fails ? [scrambled, "failed scrambled"] : [ended, "passed"];
      }
      if (launcher.signal.aborted) return untried("the run was interrupted");
      const { note, runs } = describe(ended, original);
      return {
        compiler,
        runs,
        tried,
        note: `It was built with ${compiler}${runs ? ", and run" : ""}. ${note}`,
      };
    }
    if (status === "absent" || /hip_runtime_api\.h\W+(No such file|file not)/.test(output)) {
      continue;
    }
    const error = printableLines(output).find((line) => /error/.test(line));
    why = `${compiler} failed${error ? ` (${error.replace(`${folder}/`, "")})` : ""}`;
  }
  return untried(why);
}
