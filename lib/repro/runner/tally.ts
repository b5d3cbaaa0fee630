/** What one trial has shown so far, and the report that this makes. */

import { UnavailableError } from "../../../ffi/backend.ts";
import { hipError_t } from "../../../ffi/hip/mod.ts";
import { CheckError } from "../../check/check.ts";
import type { Findings } from "../../check/findings.ts";
import type { CheckObserver, Step } from "../../check/steps.ts";
import { HipError } from "../../gpu/errors.ts";
import { plural } from "../../gpu/format.ts";
import type { CaseReport } from "../report/schema.ts";
import type { Planned } from "./command.ts";
import { MISSING, NO_MEMORY, type Outcome, weightOf } from "./outcome.ts";
import type { CaseDetails } from "./scenario.ts";

const MAX_NOTES = 100;

/** What a thread of a case has shown. */
export interface ThreadResult {
  readonly outcome: Outcome;
  readonly checks: number;
  readonly findings?: Findings;
  readonly notes: readonly string[];
  readonly details: CaseDetails;
}

/** Ends a case with this outcome. */
export class CaseEnded extends Error {
  constructor(readonly outcome: Outcome) {
    super(outcome.reason);
  }
}

/** Whatever a case passed as text. */
export function textOf(value: unknown): string {
  return typeof value === "string" ? value : Deno.inspect(value);
}

/** Whether an error says only that the device or the host has too little free memory. */
export function isOutOfMemory(error: unknown): error is Error {
  return error instanceof HipError
    ? error.code === hipError_t.hipErrorOutOfMemory && !error.call.startsWith("hiprtc")
    : error instanceof RangeError && error.message === "Array buffer allocation failed";
}

function explain(error: unknown): Outcome {
  if (error instanceof CaseEnded) return error.outcome;
  const reason = error instanceof Error ? textOf(error.message) : textOf(error);
  if (error instanceof UnavailableError) return { ...MISSING, reason };
  if (error instanceof CheckError) return { status: "fail", reason };
  const log = error instanceof Error && !(error instanceof HipError) ? error.stack : undefined;
  if (!isOutOfMemory(error)) return { status: "fail", reason, log };
  return { ...MISSING, reason: `${NO_MEMORY}: ${reason}` };
}

function isWrong(findings: Findings | undefined): boolean {
  return findings !== undefined &&
    (findings.diagnosis !== undefined || findings.mismatches.total > 0);
}

/** The most telling failure, or else the first tracked check, or else the sum of them all. */
function combine(sum: Findings | undefined, next: Findings): Findings {
  if (!sum) return next;
  if (isWrong(sum) || isWrong(next)) {
    const weight = (it: Findings): number => isWrong(it) ? weightOf({ status: "fail", ...it }) : 0;
    return weight(next) > weight(sum) ? next : sum;
  }
  if (sum.xcds || next.xcds) return sum.xcds ? sum : next;
  return {
    ...sum,
    bytesChecked: sum.bytesChecked + next.bytesChecked,
    guardBytesChecked: sum.guardBytesChecked + next.guardBytesChecked,
  };
}

/** Hears a trial's checks. Nothing that the case does later takes a failure back. */
export class Tally implements CheckObserver {
  readonly #planned: Planned;
  readonly #device: number;
  readonly #changed: (report: CaseReport) => void;
  readonly #started = performance.now();
  readonly #notes: string[];
  readonly #details: CaseDetails = {};
  /** The calls of `threads` that have not ended, and the threads that left work pending. */
  awaited = 0;
  #notesLeftOut = 0;
  #checks = 0;
  #findings: Findings | undefined;
  /** The findings of a check that has not ended. */
  #soFar: Findings | undefined;
  #failure: Outcome | undefined;
  /** Why the trial proves nothing, whatever happens from here on. */
  #void: Outcome | undefined;

  /** `changed` is given the report whenever it gains something that must outlive a crash. */
  constructor(planned: Planned, device: number, changed: (report: CaseReport) => void = () => {}) {
    this.#planned = planned;
    this.#device = device;
    this.#changed = changed;
    this.#notes = (planned.notes ?? []).map(textOf);
  }

  /** Whether a check has failed. */
  get hasFailed(): boolean {
    return this.#failure !== undefined || this.#soFar !== undefined || isWrong(this.#findings);
  }

  end({ kind }: Step): void {
    if (kind === "status" || kind === "equal") this.#checks++;
  }

  found(findings: Findings): void {
    this.#checks++;
    if (this.#void) return;
    const before = this.#soFar ?? this.#findings;
    [this.#findings, this.#soFar] = [combine(this.#findings, findings), undefined];
    if (isWrong(findings) && this.#findings !== before) this.#tell();
  }

  foundSoFar(findings: Findings): void {
    if (this.#void) return;
    this.#soFar = findings;
    this.#tell();
  }

  failed(reason: string): void {
    if (this.#void || this.#failure) return;
    this.#failure = { status: "fail", reason };
    this.#tell();
  }

  unserved(call: string): void {
    const reason = `This backend does not serve ${call}.`;
    this.#void ??= { status: "skip", skipped: "not-applicable", reason };
  }

  note(text: unknown): void {
    if (this.#notes.length >= MAX_NOTES) return void this.#notesLeftOut++;
    this.#notes.push(textOf(text));
    this.#tell();
  }

  record({ parameters, knownBug, coverage, ecc }: CaseDetails): void {
    const details = this.#details;
    if (parameters) details.parameters = { ...details.parameters, ...parameters };
    Object.assign(details, knownBug && { knownBug }, coverage && { coverage }, ecc && { ecc });
    this.#tell();
  }

  /** Counts what a thread has shown as the case's own. */
  addThread(index: number, { outcome, checks, findings, notes, details }: ThreadResult): void {
    this.#checks += checks;
    if (findings) this.#findings = combine(this.#findings, findings);
    if (outcome.status === "skip") this.#void ??= outcome;
    if (outcome.status === "fail") {
      this.#failure ??= { ...outcome, reason: `Thread ${index}: ${outcome.reason}` };
      this.note(`Thread ${index} failed.`);
    }
    for (const note of notes) this.note(`Thread ${index}: ${note}`);
    this.record(details);
  }

  /** What has been shown, given what the body threw, if it did. */
  result(thrown?: { error: unknown }): ThreadResult {
    const error = thrown?.error;
    let findings = this.#findings;
    for (
      const more of [this.#soFar, error instanceof CheckError && !this.#void && error.findings]
    ) {
      if (more) findings = combine(findings, more);
    }
    const ending = thrown && explain(error);
    let outcome = this.#failure ?? this.#void ?? ending ?? { status: "pass" };
    if (findings && isWrong(findings)) {
      const counted = `A kernel counted ${plural(findings.mismatches.total, "wrong byte")}.`;
      outcome = { status: "fail", reason: findings.diagnosis?.summary ?? counted };
    }
    const isNews = ending && this.hasFailed &&
      !(error instanceof CheckError || error instanceof CaseEnded);
    const notes = [
      ...this.#notes,
      this.#notesLeftOut > 0 && `${plural(this.#notesLeftOut, "more note")} left out.`,
      isNews && `After the failure: ${ending.reason}`,
      findings?.trackedPerWorkgroup &&
      "Writers are tracked per workgroup: two words per byte do not fit in device memory.",
    ].filter((note) => typeof note === "string");
    return { outcome, checks: this.#checks, findings, notes, details: this.#details };
  }

  /** The same, as a report. */
  report(thrown?: { error: unknown }): CaseReport {
    const { scenario, name, pair, parameters, knownBug } = this.#planned;
    const { outcome, checks, findings, notes, details } = this.result(thrown);
    return {
      scenario,
      name,
      device: this.#device,
      ...outcome,
      knownBug,
      ...details,
      parameters: details.parameters ? { ...parameters, ...details.parameters } : parameters,
      checks,
      seconds: Math.round(1000 * (performance.now() - this.#started)) / 1e6,
      ...findings,
      ...notes.length > 0 && { notes: [...notes] },
      pair,
    };
  }

  #tell(): void {
    this.#changed(this.report());
  }
}
