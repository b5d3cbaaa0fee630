/** Running the selected cases on one runtime: on every device and in every process at once. */

import type { OpenOptions } from "../../gpu/gpu.ts";
import { type Ending, type Launcher, runWorker } from "./child.ts";
import type { Command } from "./command.ts";
import { deviceNotice, hostEnvironment } from "./environment.ts";
import { UsageError } from "./flags.ts";
import type { Message } from "./protocol.ts";
import {
  type CaseReport,
  type Environment,
  type Report,
  summarize,
  wentWrong,
} from "../report/schema.ts";

/** Hears how a run is going. */
export interface Listener {
  /** Every device has opened or failed to. It comes before any case. */
  opened(environment: Environment): void;
  /** What a worker is now doing. */
  running(text: string, isNewTrial: boolean): void;
  /** A case has ended in every process. */
  ended(report: CaseReport): void;
}

/** The index for what happens while no case is running. */
const OUTSIDE = -1;
/** Its name in a report. */
export const OUTSIDE_ANY_CASE = "(outside any case)";

/** The result of the case that a worker died in. */
export function deathOf(
  { timedOut, cause, log }: Ending,
  timeoutSeconds: number,
): Pick<CaseReport, "status" | "reason" | "log"> {
  return {
    status: timedOut ? "timeout" : "crash",
    reason: timedOut
      ? `It was still running after ${timeoutSeconds} s.`
      : `The process ended with ${cause}.`,
    ...log && { log },
  };
}

/** The trials of one case on one device, as one report. */
class Entry {
  report: CaseReport | undefined;
  processesDone = 0;
  #seconds = 0;
  readonly #trials = { total: 0, failed: 0, first: 0, firstFailed: 0 };

  add(trial: CaseReport, first: boolean, repeated: boolean): void {
    const bad = wentWrong(trial);
    if (trial.status !== "skip") {
      this.#trials.total++;
      this.#trials.failed += +bad;
      this.#trials.first += +first;
      this.#trials.firstFailed += +(first && bad);
    }
    const kept = this.report;
    const replaces = !kept || kept.status === "skip" || bad && !wentWrong(kept);
    this.report = replaces ? trial : kept;
    this.report.seconds = this.#seconds += trial.seconds ?? 0;
    if (repeated && this.#trials.total > 0) this.report.trials = this.#trials;
  }
}

/** One runtime's run. */
export class Supervisor {
  readonly #command: Command;
  readonly #launcher: Launcher;
  readonly #listener: Listener;
  readonly #environment = hostEnvironment();
  /** By device, and then by the case's index. */
  readonly #entries: Entry[][] = [];
  readonly #lanes: Promise<void>[] = [];
  readonly #stop = new AbortController();
  readonly #opening = new Set<number>();
  /** Cases that ended while another device was still opening. */
  #unheard: CaseReport[] | undefined = [];
  #runtime: OpenOptions;
  #refusal: Extract<Message, { type: "usage" | "unavailable" }> | undefined;

  constructor(command: Command, runtime: OpenOptions, launcher: Launcher, listener: Listener) {
    this.#command = command;
    this.#runtime = runtime;
    this.#launcher = { ...launcher, signal: AbortSignal.any([launcher.signal, this.#stop.signal]) };
    this.#listener = listener;
  }

  /** The runtime as the first worker found it, so that later ones load the very same. */
  get runtime(): OpenOptions {
    return this.#runtime;
  }

  /** Runs everything. If the launcher's signal aborts, it gives what has been gathered. */
  async run(): Promise<Report> {
    const { device } = this.#command.options;
    this.#addDevice(device === "all" ? 0 : device);
    for (const lane of this.#lanes) await lane;
    if (this.#refusal?.type === "usage") throw new UsageError(this.#refusal.text);

    const cases = this.#entries.flat().flatMap(({ report }) => report ?? []);
    const summary = summarize(cases);
    const interrupted = this.#launcher.signal.aborted && !this.#refusal;
    const nothingRan = !interrupted && summary.skip === cases.length;
    const why = cases.length > 0
      ? `Every case was skipped: ${cases[0].reason}`
      : "There is no case.";
    const error = this.#refusal?.text ?? (nothingRan ? why : undefined);
    return {
      schema: 1,
      environment: this.#environment,
      cases,
      summary,
      ...interrupted && { interrupted },
      ...error && { error },
    };
  }

  #addDevice(index: number): void {
    this.#entries[index] = [];
    this.#opening.add(index);
    this.#environment.devices.push({ index });
    const { processes } = this.#command.options;
    for (let i = 0; i < processes; i++) this.#lanes.push(this.#lane(index));
  }

  /** Takes one device through the cases, in as many workers in turn as it takes. */
  async #lane(device: number): Promise<void> {
    for (let from: number | undefined = 0; from !== undefined && !this.#launcher.signal.aborted;) {
      from = await this.#attend(device, from);
    }
    this.#deviceOpened(device);
  }

  /** Runs one worker, and gives the case at which the next should start. */
  async #attend(device: number, from: number): Promise<number | undefined> {
    let current: Extract<Message, { type: "start" }> | undefined;
    let [index, first, label] = [from, true, ""];
    let closing: Message | undefined;
    const job = { runtime: this.#runtime, device, from };
    const ending = await runWorker(this.#launcher, job, (message) => {
      if (message.type === "start") {
        current = message;
        label = `${message.case.scenario}: ${message.case.name}`;
        this.#listener.running(label, true);
      } else if (message.type === "progress") {
        this.#listener.running(`${label}: ${message.text}`, false);
      } else if (message.type === "trial") {
        this.#record(message);
        [current, first] = [undefined, message.last];
        if (message.last) index = message.index + 1;
      } else {
        if (message.type !== "loaded" && message.type !== "opened") closing = message;
        this.#note(device, message);
      }
    });
    if (closing) return closing.type === "spent" ? closing.from : undefined;
    if (this.#launcher.signal.aborted) return undefined;

    // Between cases a death belongs to none of them. It is reported, and the rest still run.
    const outside = { scenario: this.#command.scenarios[0].name, name: OUTSIDE_ANY_CASE };
    const death = deathOf(ending, this.#launcher.timeoutSeconds);
    const report = { ...current?.case ?? outside, device, ...death };
    this.#record({ index: current?.index ?? OUTSIDE, report, first, last: true });
    return current ? current.index + 1 : index > from ? index : undefined;
  }

  #note(device: number, message: Message): void {
    const described = this.#environment.devices.find(({ index }) => index === device)!;
    if (message.type === "loaded" && !this.#environment.backend) {
      const { backend, library } = Object.assign(this.#environment, message.environment);
      this.#runtime = { ...this.#runtime, backend, ...backend === "amd" && { library } };
      if (this.#command.options.device !== "all") return;
      for (let other = 1; other < message.deviceCount; other++) this.#addDevice(other);
    } else if (message.type === "opened") {
      Object.assign(described, message.device);
      this.#environment.notice ??= deviceNotice(described);
      this.#deviceOpened(device);
    } else if (message.type === "done") {
      described.xcdCount ??= message.xcdCount;
    } else if (message.type === "usage" || message.type === "unavailable") {
      this.#refusal ??= message;
      if (!this.#environment.backend) this.#environment.devices.length = 0;
      this.#stop.abort();
    }
  }

  #deviceOpened(device: number): void {
    this.#opening.delete(device);
    if (this.#opening.size > 0 || !this.#unheard || this.#refusal) return;
    this.#listener.opened(this.#environment);
    for (const report of this.#unheard) this.#listener.ended(report);
    this.#unheard = undefined;
  }

  #record({ index, report, first, last }: Omit<Extract<Message, { type: "trial" }>, "type">): void {
    const { repeat, processes } = this.#command.options;
    const entry = this.#entries[report.device][index + 1] ??= new Entry();
    entry.add(report, first, repeat * processes > 1);
    if (!last || ++entry.processesDone !== (index === OUTSIDE ? 1 : processes)) return;
    if (this.#unheard) this.#unheard.push(entry.report!);
    else this.#listener.ended(entry.report!);
  }
}
