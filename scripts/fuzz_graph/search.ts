/** Looking through programs for a difference from the model that no listed bug explains. */

import { expectEqual, type KnownBug } from "../../mod.ts";
import { BUG_CASES } from "../known_bugs/cases.ts";
import type { Comparison, Conditions, Outcome, Prober } from "./compare.ts";
import type { Program } from "./program.ts";
import { shrink } from "./shrink.ts";
import { type Trait, traitsOf } from "./traits.ts";

/** Reads of memory by which a slow kernel lags. The longer lag makes a race come out one way. */
const SEARCH_DELAY = 5000;
export const CONFIRM_DELAY = 30_000;
const SHRINK_MS = 60_000;
const CHECK_TRIES = 20;

export interface SearchOptions {
  /** The runtime's listed bugs, which are set aside. */
  readonly listed: ReadonlySet<KnownBug>;
  /** Those that earlier searches met, each with a shrunk program. This one adds to it. */
  readonly met?: Map<KnownBug, Program>;
  /** Whether to shrink a failure even if it has the traits of a bug that was already met. */
  readonly unsteered?: boolean;
  /** Whether to run only through the library's repairs. */
  readonly repaired?: boolean;
  /** Hears of each program just before it runs. */
  announce?(program: Program, stage: "comparing" | "shrinking"): void;
}

/** A program that differed, as it was and shrunk. */
export interface Finding {
  readonly index: number;
  readonly original: Program;
  readonly shrunk: Program;
  readonly outcome: Outcome;
  /** Whether it differs through the library's repairs. */
  readonly repaired: boolean;
}

/** What a search came to. */
export interface SearchResult {
  /** The programs that agreed with the model. */
  agreed: number;
  /** The times that all the bytes did. */
  comparisons: number;
  /** The programs that ended at an update which the device fairly refused. */
  refusals: number;
  /** For each listed bug, how many programs were put down to it, and a shrunk one. */
  setAside: Map<KnownBug, { count: number; shrunk: Program }>;
  /** The first difference that was not set aside. */
  finding?: Finding;
}

/** Of the bugs whose traits a failure has, the one that names the most. */
function resembledBug(
  program: Program,
  { fatal = false }: Outcome,
  among: Iterable<KnownBug>,
): KnownBug | undefined {
  const traits = traitsOf(program).add("crash");
  const fits = (all: readonly Trait[]): boolean =>
    all.includes("crash") === fatal && all.every((it) => traits.has(it));
  const score = (id: KnownBug): number =>
    Math.max(0, ...(BUG_CASES[id].graphs ?? []).filter(fits).map(({ length }) => length));
  return [...among].filter(score).sort((a, b) => score(b) - score(a))[0];
}

/** A crash, or a difference that shows twice before it hides three times: a race may do either. */
async function persistent(probe: () => Outcome | Promise<Outcome>): Promise<Outcome | undefined> {
  for (let hits = 0, misses = 0; misses < 3;) {
    const outcome = await probe();
    if (!outcome.difference) misses++;
    else if (outcome.fatal || ++hits === 2) return outcome;
  }
}

async function shrinkFinding(
  prober: Prober,
  finding: Finding,
  { announce, listed }: SearchOptions,
): Promise<Finding> {
  const deadline = performance.now() + SHRINK_MS;
  let { outcome } = finding;
  const conditions = { delay: CONFIRM_DELAY, repaired: finding.repaired };
  // Each crash costs a new process, so no more are caused than it takes to name the bug.
  const explained = (program: Program): boolean =>
    !!outcome.fatal && !finding.repaired && !!resembledBug(program, outcome, listed);
  const shrunk = await shrink(finding.original, async (candidate) => {
    if (performance.now() > deadline) return false;
    announce?.(candidate, "shrinking");
    const now = await persistent(() => prober.probe(candidate, conditions));
    // A crash must not turn into wrong bytes, which would be another bug's.
    if (!now || now.fatal !== outcome.fatal) return false;
    outcome = now;
    return true;
  }, explained);
  return { ...finding, shrunk, outcome };
}

/** Runs programs up to the first that differs and is not set aside. It fails no check. */
export async function search(
  prober: Prober,
  programs: readonly Program[],
  options: SearchOptions,
): Promise<SearchResult> {
  const result: SearchResult = { agreed: 0, comparisons: 0, refusals: 0, setAside: new Map() };
  const { met = new Map<KnownBug, Program>() } = options;
  const putAside = (bug: KnownBug): unknown =>
    result.setAside.set(bug, {
      count: 1 + (result.setAside.get(bug)?.count ?? 0),
      shrunk: met.get(bug)!,
    });
  for (const [index, original] of programs.entries()) {
    options.announce?.(original, "comparing");
    const probe = (repaired: boolean): Outcome | Promise<Outcome> =>
      prober.probe(original, { delay: SEARCH_DELAY, repaired });
    const outcome = await probe(!!options.repaired);
    result.comparisons += outcome.comparisons;
    result.refusals += +!!outcome.refused;
    if (!outcome.difference) {
      result.agreed++;
      continue;
    }
    // What the repairs do not put right is no listed bug, whatever it resembles.
    const mended = options.repaired || options.listed.size === 0 ? undefined : await probe(true);
    const repaired = !!(options.repaired || mended?.difference);
    const alike = repaired || options.unsteered
      ? undefined
      : resembledBug(original, outcome, met.keys());
    if (alike) {
      putAside(alike);
      continue;
    }
    const first = {
      index,
      original,
      shrunk: original,
      repaired,
      outcome: mended?.difference ? mended : outcome,
    };
    const finding = await shrinkFinding(prober, first, options);
    const bug = repaired
      ? undefined
      : resembledBug(finding.shrunk, finding.outcome, options.listed);
    if (!bug) return { ...result, finding };
    met.set(bug, finding.shrunk);
    putAside(bug);
  }
  return result;
}

/** Fails the case: with a diagnosis if wrong bytes show again, and otherwise without. */
export function confirm(comparison: Comparison, { shrunk, outcome, repaired }: Finding): void {
  const conditions: Conditions = { delay: CONFIRM_DELAY, repaired };
  if (!outcome.fatal) {
    for (let i = 0; i < CHECK_TRIES; i++) {
      comparison.check(shrunk, conditions);
    }
  }
  const what = outcome.fatal ? "" : `, which did not show again in ${CHECK_TRIES} runs,`;
  expectEqual(outcome.difference, "none", `The difference${what}`);
}
