/** A screen of a device's memory: its rounds, and what they covered and found. */

import { formatCount } from "../../gpu/format.ts";
import type { Gpu } from "../../gpu/gpu.ts";
import { mismatchesOf } from "../evidence.ts";
import type { Diagnosis, Findings } from "../findings.ts";
import { found, progress } from "../steps.ts";
import { Casebook } from "./casebook.ts";
import { sampleOf, testCopies } from "./copies.ts";
import { type EccCounts, EccWatch } from "./ecc.ts";
import { FailedPhase } from "./failed_phase.ts";
import { inquire, type Patience } from "./inquiry.ts";
import { TILE, WIDTHS } from "./kernels.ts";
import { type Phase, phasesOf } from "./round.ts";
import { allocateTiles } from "./size.ts";
import { Survey } from "./survey.ts";
import type { Tiles } from "./tiles.ts";

/** What a screen of a device's memory tested. */
export interface Coverage {
  /** The memory that it held. */
  memoryBytes: number;
  /** The rounds that it finished. */
  rounds: number;
  /** Those in which anything failed. */
  failedRounds?: number;
  /** All the bytes that it wrote and read. */
  bytesMoved: number;
  /** The time that moving them took. */
  seconds?: number;
  /** The widths of its stores and loads, in bytes. */
  widths: number[];
  /** The XCDs that wrote and read. */
  xcds: number[];
  /** Whether it tested atomics. */
  atomics?: boolean;
  /** The bytes that went through the copy engine. */
  copiedBytes?: number;
}

/** How much to screen, and for how long. It stops at the first limit, between rounds. */
export interface ScreenOptions {
  /** Bytes, or a share of the free memory that can be spared. By default all of that. */
  memory?: number | { percent: number };
  /** The most rounds. By default one, unless `seconds` or `untilFailure` is given. */
  rounds?: number;
  /** The time after which no round begins. */
  seconds?: number;
  /** Whether to stop after a round in which anything failed. */
  untilFailure?: boolean;
  /** Hears, after each round, of what has been covered and of the driver's counts. */
  onRound?(soFar: Pick<ScreenFindings, "coverage" | "ecc">): void;
  /** The folder in which sysfs lists PCI devices. */
  pciDevices?: string;
}

/** What a screen found. It passed if there is no `diagnosis`. */
export interface ScreenFindings extends Findings {
  /** What it tested. */
  coverage: Coverage;
  /** The driver's counts before and after, where it has any. */
  ecc?: { before: EccCounts; after: EccCounts };
}

/** Tries for a fault that has not shown again: some at once, and more the longer it took to show. */
const TRIES = 64, TRIES_PER_ROUND = 8;
const PROGRESS_MS = 250;
const DAMAGED_RECORDS = "The data was right, but the screen's own records of it were damaged, or " +
  "were read wrong. Nothing is named.";

function withoutWrongBytes(bytesChecked: number, diagnosis?: Diagnosis): Findings {
  const mismatches = mismatchesOf(0, 0, 0);
  return { bytesChecked, guardBytesChecked: 0, mismatches, ...diagnosis && { diagnosis } };
}

class Rounds {
  readonly casebook = new Casebook();
  readonly deadline: number;
  done = 0;
  failed = 0;
  bytesChecked = 0;
  readonly #memory: Tiles;
  readonly #started = performance.now();
  readonly #seed = Math.floor(Math.random() * 2 ** 32);
  #reported = -Infinity;
  #copiedBytes = 0;
  #atomics = false;

  constructor(memory: Tiles, seconds: number) {
    this.#memory = memory;
    this.deadline = this.#started + 1000 * seconds;
  }

  get coverage(): Coverage {
    const { byteLength, bytesMoved, xcds, seenXcds } = this.#memory;
    return {
      memoryBytes: byteLength,
      rounds: this.done,
      ...this.failed > 0 && { failedRounds: this.failed },
      bytesMoved,
      seconds: Math.round(performance.now() - this.#started) / 1000,
      widths: WIDTHS.toReversed(),
      xcds: xcds.filter((xcd) => seenXcds >> xcd & 1),
      atomics: this.#atomics,
      copiedBytes: this.#copiedBytes,
    };
  }

  /** Runs a round to its end, whatever fails, so that every bad width is found. */
  run(): void {
    const memory = this.#memory;
    let clean = true, lastRight = true;
    const phases = phasesOf(this.done, memory.turn);
    const [{ write: first }] = phases;
    memory.reseed(this.#seed + this.done >>> 0, {
      rotation: first.rotation + 1,
      descending: first.descending,
    });
    for (const phase of phases) {
      // What builds on wrong data would take the blame for it.
      if (phase.write.operation !== "store" && !lastRight) continue;
      this.#progress("");
      memory.write(phase.write);
      const vouched = memory.verify(phase.load.width, phase.load);
      lastRight = vouched || this.#examine(phase);
      clean &&= vouched;
      this.bytesChecked += memory.byteLength;
      this.#atomics ||= phase.write.operation === "atomic";
    }
    if (!clean || !this.#copy()) this.failed++;
    this.done++;
  }

  /** Looks into a phase that was not clean, and says whether its data was right. */
  #examine(phase: Phase): boolean {
    const { casebook } = this, memory = this.#memory;
    const survey = new Survey(memory);
    if (survey.wrongTiles === 0) {
      const diagnosis: Diagnosis = { kind: "corrupted", xcds: [], summary: DAMAGED_RECORDS };
      casebook.addFindings("records", withoutWrongBytes(memory.byteLength, diagnosis));
    } else if (casebook.isOpen(phase)) {
      const failure = new FailedPhase(memory, phase, survey);
      casebook.addFailure(this.done, failure);
      casebook.addFailure(this.done, failure, inquire(memory, failure, this.#patience));
    }
    return survey.wrongTiles === 0;
  }

  #copy(): boolean {
    const { casebook } = this, window = sampleOf(this.#memory, this.done);
    const open = casebook.isOpen("copies");
    const findings = testCopies(this.#memory, window, open ? this.#patience : undefined);
    this.#copiedBytes += 2 * window.count * TILE;
    if (!findings) return true;
    casebook.addFindings("copies", findings);
    return false;
  }

  readonly #patience: Patience = (tries) => {
    this.#progress(", looking into a failure");
    const roundsEach = this.done / (this.failed + 1);
    return tries < TRIES ||
      tries < TRIES + TRIES_PER_ROUND * roundsEach && performance.now() < this.deadline;
  };

  #progress(doing: string): void {
    const now = performance.now();
    if (now - this.#reported < PROGRESS_MS) return;
    this.#reported = now;
    const rate = this.#memory.bytesMoved / (now - this.#started) / 1e6;
    const shown = rate < 100 ? rate.toPrecision(2) : formatCount(Math.round(rate));
    progress(
      `round ${formatCount(this.done + 1)}${rate > 0 ? `, ${shown} GB/s` : ""}` +
        `${this.failed > 0 ? `, ${formatCount(this.failed)} failed` : ""}${doing}`,
    );
  }
}

/**
 * Writes and checks a device's memory at every width and from every XCD, and lays any failure on a
 * writing die, a reading die, a range of memory or the copy path, where the evidence allows.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { open, screen } from "../../../mod.ts";
 *
 * using gpu = open();
 * const { diagnosis, coverage } = screen(gpu, { memory: 2 ** 20 });
 * assert.deepEqual([diagnosis, coverage.widths], [undefined, [1, 2, 4, 8, 16]]);
 * ```
 */
export function screen(gpu: Gpu, options: ScreenOptions = {}): ScreenFindings {
  const { seconds = Infinity, untilFailure = false, onRound, pciDevices } = options;
  const { rounds: most = options.seconds !== undefined || untilFailure ? Infinity : 1 } = options;
  if (!(most >= 1)) throw new RangeError(`rounds must be 1 or more, not ${most}`);
  if (!(seconds > 0)) throw new RangeError(`seconds must be above 0, not ${seconds}`);
  const watch = new EccWatch(gpu.info.busId, pciDevices);
  using memory = allocateTiles(gpu, options.memory ?? { percent: 100 });
  const rounds = new Rounds(memory, seconds), { casebook } = rounds;
  const soFar = (): Pick<ScreenFindings, "coverage" | "ecc"> => ({
    coverage: rounds.coverage,
    ...watch.counts && { ecc: watch.counts },
  });
  const isOver = (): boolean =>
    rounds.done >= most || performance.now() >= rounds.deadline ||
    untilFailure && casebook.findings !== undefined;

  const round = (): boolean => {
    let last = true;
    try {
      rounds.run();
      last = isOver();
    } finally {
      // An uncorrectable error may show first as a failed call.
      watch.poll(last);
      const { diagnosis } = watch;
      if (diagnosis) casebook.addFindings("ecc", withoutWrongBytes(rounds.bytesChecked, diagnosis));
      onRound?.(soFar());
    }
    return !last && !(untilFailure && watch.diagnosis);
  };
  while (round());
  if (watch.isInDoubt) round();
  return { ...found(casebook.findings ?? withoutWrongBytes(rounds.bytesChecked)), ...soFar() };
}
