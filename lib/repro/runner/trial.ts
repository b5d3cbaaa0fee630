/** Running one case once, and turning whatever happens into its report. */

import { UnavailableError } from "../../../ffi/backend.ts";
import { CheckError, type Expected } from "../../check/check.ts";
import type { Findings } from "../../check/findings.ts";
import { poison, PoisonClashError } from "../../check/poison.ts";
import { type CheckObserver, progress } from "../../check/steps.ts";
import { HipError } from "../../gpu/errors.ts";
import { plural } from "../../gpu/format.ts";
import { open, type OpenOptions } from "../../gpu/gpu.ts";
import { observe } from "../../gpu/observer.ts";
import type { Planned } from "./command.ts";
import type { CaseReport } from "../report/schema.ts";
import type { CaseContext, CaseDetails } from "./scenario.ts";

class Skipped extends Error {
  constructor(reason: string, readonly why: CaseReport["skipped"]) {
    super(reason);
  }
}

type Outcome = Pick<CaseReport, "status" | "reason" | "log" | "skipped">;

/** How a trial ended. */
export interface Trial {
  readonly report: CaseReport;
  /** What the case threw that was neither a failed check nor a skip. */
  readonly unexpected?: unknown;
}

function failed({ diagnosis, mismatches }: Findings): boolean {
  return diagnosis !== undefined || mismatches.total > 0;
}

/** The failing or tracked check if there is one, or else the sum of them all. */
function combine(sum: Findings | undefined, next: Findings): Findings {
  if (!sum || !failed(sum) && (failed(next) || next.xcds)) return next;
  if (failed(sum) || sum.xcds) return sum;
  const bytesChecked = sum.bytesChecked + next.bytesChecked;
  return {
    ...sum,
    bytesChecked,
    guardBytesChecked: sum.guardBytesChecked + next.guardBytesChecked,
  };
}

function explain(error: unknown): Outcome {
  const reason = error instanceof Error ? error.message : String(error);
  if (error instanceof Skipped) return { status: "skip", skipped: error.why, reason };
  if (error instanceof UnavailableError) return { status: "skip", skipped: "missing", reason };
  const explained = error instanceof CheckError || error instanceof HipError;
  return {
    status: "fail",
    reason,
    ...!explained && error instanceof Error && { log: error.stack },
  };
}

/** Runs a case on a `Gpu` of its own. */
export async function runTrial(
  planned: Planned,
  where: OpenOptions,
  avoid?: Expected,
): Promise<Trial> {
  const started = performance.now();
  const notes = [...planned.notes ?? []];
  const details: CaseDetails = { parameters: planned.parameters, knownBug: planned.knownBug };
  let findings: Findings | undefined;
  let checks = 0;
  let thrown: { error: unknown } | undefined;
  try {
    using gpu = open({ ...where, allowKnownBugs: true });
    observe<CheckObserver>(gpu, {
      end: ({ kind }) => void (checks += kind === "poison" || kind === "aside" ? 0 : 1),
      found: (next) => findings = combine(findings, next),
    });
    const context: CaseContext = {
      gpu,
      poison: (buffer, options) => poison(buffer, { avoid, ...options }),
      skip(reason) {
        throw new Skipped(reason, "not-applicable");
      },
      missing(reason) {
        throw new Skipped(reason, "missing");
      },
      record: (more) => void Object.assign(details, more),
      note: (text) => void notes.push(text),
      progress,
    };
    await planned.run(context);
  } catch (caught) {
    // When a disposal fails after an error, the first error is the cause.
    let error = caught;
    while (error instanceof SuppressedError) error = error.suppressed;
    if (error instanceof CheckError) findings = error.findings ?? findings;
    thrown = { error };
  }
  if (thrown?.error instanceof PoisonClashError && !avoid && !(findings && failed(findings))) {
    return await runTrial(planned, where, thrown.error.expected);
  }

  let outcome: Outcome = { status: "pass" };
  if (findings && failed(findings)) {
    const counted = `A kernel counted ${plural(findings.mismatches.total, "wrong byte")}.`;
    outcome = { status: "fail", reason: findings.diagnosis?.summary ?? counted };
  } else if (thrown) {
    outcome = explain(thrown.error);
  } else if (checks === 0) {
    const reason = "The case checked nothing. Use expect(), expectStatus() or expectEqual().";
    outcome = { status: "fail", reason };
  }
  if (findings?.trackedPerWorkgroup) {
    notes.push(
      "Writers are tracked per workgroup: two words per byte do not fit in device memory.",
    );
  }
  const { scenario, name, pair } = planned;
  const report: CaseReport = {
    scenario,
    name,
    device: where.device ?? 0,
    ...outcome,
    ...details,
    checks,
    seconds: Math.round(1000 * (performance.now() - started)) / 1e6,
    ...findings,
    ...notes.length > 0 && { notes },
    ...pair && { pair },
  };
  const foreseen = outcome.status === "skip" || thrown?.error instanceof CheckError;
  return { report, unexpected: foreseen ? undefined : thrown?.error };
}
