/** Running the selected cases on one runtime: on every device and in every process at once. */

import { type Launcher, runWorker } from "./child.ts";
import type { Command } from "./command.ts";
import { deviceNotice, hostEnvironment } from "./environment.ts";
import {
  CaseTrials,
  cutShort,
  deathOf,
  MISSING,
  type Outcome,
  OUTSIDE_ANY_CASE,
  shortfalls,
  weightOf,
} from "./outcome.ts";
import type { Message, RuntimeChoice } from "./protocol.ts";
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

type Refusal = Extract<Message, { type: "usage" | "unavailable" }>;

/** One case on one device. */
interface Entry {
  readonly trials: CaseTrials;
  processesDone: number;
  heard: boolean;
}

/** One runtime's run. */
export class Supervisor {
  readonly #command: Command;
  readonly #launcher: Launcher;
  readonly #listener: Listener;
  readonly #environment: Environment;
  /** By device, and then by the case's index. */
  readonly #entries: Entry[][] = [];
  readonly #lanes: Promise<void>[] = [];
  readonly #stop = new AbortController();
  readonly #opening = new Set<number>();
  /** Cases that ended while another device was still opening. */
  #unheard: Entry[] | undefined = [];
  #runtime: RuntimeChoice;
  #deviceCount: number | undefined;
  #refusal: Refusal | undefined;

  constructor(command: Command, runtime: RuntimeChoice, launcher: Launcher, listener: Listener) {
    this.#command = command;
    this.#runtime = runtime;
    this.#launcher = { ...launcher, signal: AbortSignal.any([launcher.signal, this.#stop.signal]) };
    this.#listener = listener;
    this.#environment = hostEnvironment(launcher.env);
  }

  /** The runtime as the first worker found it, so that later ones load the very same. */
  get runtime(): RuntimeChoice {
    return this.#runtime;
  }

  /** Whether the command line turned out to ask for what cannot be. */
  get misused(): boolean {
    return this.#refusal?.type === "usage";
  }

  /** Runs everything. If the launcher's signal aborts, it gives what has been gathered. */
  async run(): Promise<Report> {
    const { devices, options, scenarios } = this.#command;
    for (const device of devices === "all" ? [0] : devices) this.#addDevice(device);
    for (const lane of this.#lanes) await lane;

    const interrupted = this.#launcher.signal.aborted && !this.#refusal;
    const entries = this.#entries.flat();
    const cases = entries.map((entry) => this.#reportOf(entry));
    for (const entry of entries) this.#announce(entry);
    if (!interrupted && !this.misused) {
      const environment = this.#environment;
      const short = shortfalls(options, scenarios[0].name, this.#deviceCount, environment.devices);
      for (const report of short) this.#listener.ended(report);
      cases.push(...short);
    }
    const summary = summarize(cases);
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
    let current: { index: number; report: CaseReport } | undefined;
    let [index, first, label] = [from, true, ""];
    let closing: Message | undefined;
    const job = { runtime: this.#runtime, device, from };
    const ending = await runWorker(this.#launcher, job, (message) => {
      if (message.type === "start") {
        current = message;
        label = `${message.report.scenario}: ${message.report.name}`;
        this.#listener.running(label, true);
      } else if (message.type === "progress") {
        this.#listener.running(`${label}: ${message.text}`, false);
      } else if (message.type === "so-far") {
        if (current && weightOf(message.report) >= weightOf(current.report)) {
          current.report = message.report;
        }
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
    if (this.#launcher.signal.aborted) {
      if (current && (wentWrong(current.report) || current.report.coverage)) {
        const report = cutShort(current.report, { ...MISSING, reason: "It was interrupted." });
        this.#record({ ...current, report, first, last: true });
      }
      return undefined;
    }

    // Between cases a death belongs to none of them. It is reported, and the rest still run.
    const death = deathOf(ending, this.#launcher.timeoutSeconds);
    if (!current) this.#recordOutside(device, death);
    else this.#record({ ...current, report: cutShort(current.report, death), first, last: true });
    return current ? current.index + 1 : index > from ? index : undefined;
  }

  #note(device: number, message: Message): void {
    const described = this.#environment.devices.find(({ index }) => index === device)!;
    if (message.type === "loaded" && !this.#environment.backend) {
      const { backend, library } = Object.assign(this.#environment, message.environment);
      this.#runtime = { ...this.#runtime, backend, ...backend === "amd" && { library } };
      this.#deviceCount = message.deviceCount;
      if (this.#command.devices !== "all") return;
      for (let other = 1; other < message.deviceCount; other++) this.#addDevice(other);
    } else if (message.type === "opened") {
      Object.assign(described, message.device);
      this.#environment.notice ??= deviceNotice(described);
      this.#deviceOpened(device);
    } else if (message.type === "done") {
      described.xcdCount ??= message.xcdCount;
    } else if (message.type === "unavailable" && this.#environment.backend) {
      this.#recordOutside(device, { ...MISSING, reason: message.text });
    } else if (message.type === "usage" || message.type === "unavailable") {
      this.#refusal ??= message;
      const reason = message.type === "unavailable" && message.reason;
      if (reason === "no-device" || reason === "no-driver") this.#deviceCount = 0;
      if (!this.#environment.backend) this.#environment.devices.length = 0;
      this.#stop.abort();
    }
  }

  #deviceOpened(device: number): void {
    this.#opening.delete(device);
    if (this.#opening.size > 0 || !this.#unheard || this.#refusal) return;
    this.#listener.opened(this.#environment);
    for (const entry of this.#unheard) this.#announce(entry);
    this.#unheard = undefined;
  }

  #recordOutside(device: number, outcome: Outcome): void {
    const { name: scenario } = this.#command.scenarios[0];
    const report = { scenario, name: OUTSIDE_ANY_CASE, device, ...outcome };
    this.#record({ index: OUTSIDE, report, first: true, last: true });
  }

  #record({ index, report, first, last }: Omit<Extract<Message, { type: "trial" }>, "type">): void {
    const entry = this.#entries[report.device][index + 1] ??= {
      trials: new CaseTrials(),
      processesDone: 0,
      heard: false,
    };
    entry.trials.add(report, first);
    const processes = index === OUTSIDE ? 1 : this.#command.options.processes;
    if (!last || ++entry.processesDone !== processes) return;
    if (this.#unheard) this.#unheard.push(entry);
    else this.#announce(entry);
  }

  #announce(entry: Entry): void {
    if (!entry.heard) this.#listener.ended(this.#reportOf(entry));
    entry.heard = true;
  }

  #reportOf({ trials }: Entry): CaseReport {
    const { repeat, processes } = this.#command.options;
    return trials.report(repeat * processes > 1);
  }
}
