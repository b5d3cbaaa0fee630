/** What the terminal shows while a run is going, and when it ends. */

import {
  renderCase,
  renderComparison,
  renderFooter,
  renderHeader,
  renderInventory,
  renderSwitches,
  useColour,
} from "../report/terminal.ts";
import { type CaseReport, type Environment, type Report, wentWrong } from "../report/schema.ts";
import { shellCommand } from "../report/shell.ts";
import type { Command } from "./command.ts";
import type { Listener } from "./supervisor.ts";

const QUIET_MS = 1500;
const LOG_EVERY_MS = 5000;

/** Once the terminal has hung up or the pipe has closed, the files must still be written. */
function unlessClosed(write: () => void): void {
  try {
    write();
  } catch {
    // There is nowhere left to say so.
  }
}

/** Prints a line on standard output. */
export function print(text: string): void {
  unlessClosed(() => console.log("%s", text));
}

/** Prints a line on standard error. */
export function printError(text: string): void {
  unlessClosed(() => console.error("%s", text));
}

/** Results go to standard output, unless that is for JSON. Progress goes to standard error. */
export class Display implements Listener, Disposable {
  readonly #command: Command;
  readonly #colour = useColour();
  readonly #rewrites = Deno.stderr.isTerminal();
  readonly #timer = setInterval(() => unlessClosed(() => this.#tick()), 250);
  #activity = "";
  #runs = 0;
  #trials = 0;
  #trialStarted = 0;
  #lastOutput = performance.now();
  #lastLogged = -Infinity;
  #statusShown = false;

  constructor(command: Command) {
    this.#command = command;
  }

  /** A run begins, with these changes to the environment. */
  begin(env: Record<string, string>): void {
    const settings = Object.entries(env).map((pair) => pair.join("="));
    if (this.#runs++ > 0) this.result("");
    if (settings.length > 0) this.result(`with      ${shellCommand(settings)}`);
  }

  opened(environment: Environment): void {
    if (!this.#command.inventory) this.result(renderHeader(environment, this.#colour));
  }

  running(text: string, isNewTrial: boolean): void {
    this.#activity = text;
    if (!isNewTrial) return;
    this.#trials++;
    this.#trialStarted = performance.now();
  }

  ended(report: CaseReport): void {
    // The matrix shows a pair that passed.
    const inMatrix = report.pair && report.status === "pass";
    if (!inMatrix && !this.#isHeldBack(report)) this.#case(report);
  }

  /** Shows one case of each group, and then the summary. */
  finish(report: Report): void {
    const { cases, groups = [] } = report;
    if (this.#command.inventory) this.result(renderInventory(report, this.#colour));
    for (const one of cases.filter((it) => this.#isHeldBack(it))) {
      const smallest = groups.some((it) => it.smallest === one.name && it.device === one.device);
      const ungrouped = wentWrong(one) && !groups.some((it) => it.device === one.device);
      if (smallest || ungrouped || cases.length <= 20 || this.#command.inventory) this.#case(one);
    }
    const { inventory, options: { json } } = this.#command;
    if (cases.length > 0 || !report.error) this.result(renderFooter(report, this.#colour));
    // An inventory gets pasted into bug reports, and the cause belongs in it.
    else if (inventory && !json) this.result(report.error);
    else printError(report.error);
    this.#idle();
  }

  /** Shows what `--try-switches` found. */
  switches(report: Report): void {
    this.#idle();
    if (report.switches) this.result(renderSwitches(report, this.#colour));
  }

  /** Shows several runs side by side. */
  compare(reports: readonly Report[]): void {
    this.result(renderComparison(reports, this.#colour));
  }

  /** Ends the progress line, since no case is running. */
  #idle(): void {
    this.#activity = "";
    this.#clearStatus();
  }

  /** Prints text that JSON output does without. */
  result(text: string): void {
    if (this.#command.options.json) return;
    this.#clearStatus();
    print(text);
    this.#lastOutput = performance.now();
  }

  #isHeldBack({ scenario }: CaseReport): boolean {
    return this.#command.inventory ||
      this.#command.scenarios.some(({ name, group }) => name === scenario && group);
  }

  #case(report: CaseReport): void {
    const showDevice = this.#command.severalDevices;
    this.result(renderCase(report, { colour: this.#colour, showDevice }));
  }

  #tick(): void {
    const now = performance.now();
    if (!this.#activity || now - this.#lastOutput < QUIET_MS) return;
    const seconds = Math.round((now - this.#trialStarted) / 1000);
    const text = `... trial ${this.#trials}, ${seconds} s: ${
      this.#activity.replace(/\p{Cc}/gu, " ")
    }`;
    if (this.#rewrites && !this.#command.options.trace) {
      this.#write(`\r\x1b[K${text.slice(0, Math.max(Deno.consoleSize().columns, 20) - 1)}`);
      this.#statusShown = true;
    } else if (now - this.#lastLogged >= LOG_EVERY_MS) {
      console.error("%s", text);
      this.#lastLogged = now;
    }
  }

  #clearStatus(): void {
    if (this.#statusShown) this.#write("\r\x1b[K");
    this.#statusShown = false;
  }

  #write(text: string): void {
    unlessClosed(() => Deno.stderr.writeSync(new TextEncoder().encode(text)));
  }

  [Symbol.dispose](): void {
    clearInterval(this.#timer);
    this.#clearStatus();
  }
}
