/** Running programs in another process, so that one which crashes or hangs can be shrunk too. */

import { createInterface } from "node:readline";
import { stdin } from "node:process";
import { spawn } from "node:child_process";
import { type Gpu, selectBackend, type SelectOptions } from "../../mod.ts";
import { Comparison, type Conditions, type Outcome, type Prober } from "./compare.ts";
import type { Program } from "./program.ts";

const SERVE_FLAG = "--serve-graphs";
/** Begins a reply. The runtime's own logs may be on standard output too. */
const MARKER = "\x1e";
const HANG_SECONDS = 30;

type Where = SelectOptions & { device: number };

/** One process, which answers each line with a line. */
class Server {
  readonly #child;
  readonly #lines: AsyncIterator<string>;
  readonly #ended: Promise<string>;
  #log = "";

  constructor(where: Where) {
    const args = ["run", "-A", "--quiet", import.meta.url, SERVE_FLAG, JSON.stringify(where)];
    const child = this.#child = spawn(Deno.execPath(), args);
    this.#lines = createInterface(child.stdout)[Symbol.asyncIterator]();
    this.#ended = new Promise((resolve) =>
      child.on("close", (code, signal) => resolve(signal ?? `exit code ${code}: ${this.#log}`))
    );
    child.stderr.on("data", (text) => this.#log = (this.#log + text).slice(-300));
    // A process that has died is noticed by its silence.
    child.stdin.on("error", () => {});
  }

  async ask(request?: [Program, Conditions]): Promise<Outcome> {
    let hung = false;
    const timer = setTimeout(() => hung = this.#child.kill("SIGKILL"), 1000 * HANG_SECONDS);
    try {
      if (request) this.#child.stdin.write(`${JSON.stringify(request)}\n`);
      for (let line; !(line = await this.#lines.next()).done;) {
        if (line.value.startsWith(MARKER)) return JSON.parse(line.value.slice(MARKER.length));
      }
      const cause = await this.#ended;
      const difference = hung ? `it hung for ${HANG_SECONDS} s` : `the process ended with ${cause}`;
      return { difference, fatal: true, comparisons: 0 };
    } finally {
      clearTimeout(timer);
    }
  }

  async stop(): Promise<void> {
    this.#child.kill("SIGKILL");
    await this.#ended;
  }
}

/** Runs programs on a `Gpu`'s device, and starts a new process whenever one dies. */
export class IsolatedComparison implements Prober, AsyncDisposable {
  readonly #where: Where;
  #server: Server | undefined;

  constructor({ backend: { name, library }, index }: Gpu) {
    this.#where = { backend: name, ...name === "amd" && { library }, device: index };
  }

  async probe(program: Program, conditions: Conditions): Promise<Outcome> {
    if (!this.#server) {
      const { difference } = await (this.#server = new Server(this.#where)).ask();
      if (difference) throw new Error(`No process could be started for the graphs: ${difference}`);
    }
    const outcome = await this.#server.ask([program, conditions]);
    if (outcome.fatal) this.#server = undefined;
    return outcome;
  }

  async [Symbol.asyncDispose](): Promise<void> {
    await this.#server?.stop();
  }
}

// A bundle has this module's URL too, and this runs before its own entry point does.
if (Deno.args[0] === SERVE_FLAG) {
  const { device, ...runtime }: Where = JSON.parse(Deno.args[1]);
  const comparison = new Comparison(selectBackend(runtime), device);
  const reply = (outcome: Outcome): void => console.log("%s", MARKER + JSON.stringify(outcome));
  reply({ comparisons: 0 });
  for await (const line of createInterface(stdin)) {
    reply(comparison.probe(...JSON.parse(line) as [Program, Conditions]));
  }
  Deno.exit();
}
