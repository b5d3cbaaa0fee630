/** Tries graphs in a process of their own, since one that has never run may crash the runtime. */

import { spawn } from "node:child_process";
import process from "node:process";
import { createInterface } from "node:readline";
import { type Gpu, HipError, open } from "../../mod.ts";
import { Bench } from "./stand_in.ts";
import type { Failure } from "./survey.ts";
import { recurs } from "./witness.ts";

/** The first argument of such a process. */
export const CHILD_FLAG = "--check-graph-child";

const LIMIT_MS = 60_000;

/** Answers each line of standard input, which is a failure, with whether it recurs. */
export async function serve(options: string): Promise<never> {
  const bench = new Bench(open({ ...JSON.parse(options), allowKnownBugs: true }));
  console.log("ready");
  for await (const line of createInterface({ input: process.stdin })) {
    try {
      console.log(await recurs(bench, JSON.parse(line)) ? "recurs" : "passes");
    } catch (error) {
      if (!(error instanceof HipError)) throw error;
      console.log("passes");
    }
  }
  Deno.exit();
}

/** A process that is started when it is needed, and again after it has died. */
export class Child implements Disposable {
  readonly #options: string;
  #running?: ReturnType<typeof start>;

  constructor({ backend: { name, library }, index }: Gpu) {
    const runtime = name === "amd" ? { library } : { backend: name };
    this.#options = JSON.stringify({ ...runtime, device: index });
  }

  /** Whether a failure's breach recurs, or else the signal with which its graph ends the process. */
  async attempt(failure: Failure): Promise<{ recurs: boolean; crash?: string }> {
    const isNew = !this.#running;
    const { child, answer, signal } = this.#running ??= start(this.#options);
    const timer = setTimeout(() => child.kill("SIGKILL"), LIMIT_MS);
    const isReady = !isNew || await answer() !== undefined;
    if (isReady) child.stdin.write(`${JSON.stringify(failure)}\n`);
    const said = await answer();
    clearTimeout(timer);
    if (said !== undefined) return { recurs: said === "recurs" };
    this.#running = undefined;
    const crash = await signal;
    return { recurs: false, ...isReady && crash && crash !== "SIGKILL" && { crash } };
  }

  [Symbol.dispose](): void {
    this.#running?.child.kill("SIGKILL");
  }
}

function start(options: string) {
  const allowed = (["read", "write", "env", "sys", "ffi", "run"] as const)
    .filter((name) => Deno.permissions.querySync({ name }).state === "granted");
  const args = [
    "run",
    "--no-prompt",
    ...allowed.map((name) => `--allow-${name}`),
    Deno.mainModule,
    CHILD_FLAG,
    options,
  ];
  const child = spawn(Deno.execPath(), args, { stdio: ["pipe", "pipe", "ignore"] });
  child.stdin.on("error", () => {}); // Its death is seen as the end of its output.
  const signal = new Promise<string | null>((done) =>
    child.on("exit", (_, signal) => done(signal))
  );
  const lines = createInterface({ input: child.stdout })[Symbol.asyncIterator]();
  const answer = async (): Promise<string | undefined> => {
    const { done, value } = await lines.next();
    // The runtime may print lines of its own.
    return done || /^(ready|recurs|passes)$/.test(value) ? value : await answer();
  };
  return { child, answer, signal };
}
