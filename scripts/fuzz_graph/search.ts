/** Looking through programs for a difference from the simulator, and shrinking the first. */

import { expectEqual } from "../../mod.ts";
import type { Comparison, Outcome } from "./compare.ts";
import type { Program } from "./program.ts";
import { shrink } from "./shrink.ts";

/** Reads of memory by which a slow kernel lags. The longer lag makes a race come out one way. */
const SEARCH_DELAY = 5000;
const CONFIRM_DELAY = 50_000;
/** Well within the time that a case is given by default. */
const SHRINK_MS = 90_000;
const CHECK_TRIES = 20;

/** Hears of each program just before it runs. */
export type Announce = (program: Program, stage: "comparing" | "shrinking") => void;

/** What a search came to. */
export interface SearchResult {
  /** The programs that were run, and did not reach a known bug. */
  graphs: number;
  /** The launches that agreed. */
  launches: number;
  /** The programs that ended at an update which the device or the simulator fairly refused. */
  refusals: number;
  /** The first program that differed, as it was and shrunk. */
  finding?: { index: number; original: Program; shrunk: Program; difference: string };
}

/** Whether a difference shows twice before it hides three times, since a race may do either. */
function persists(differs: () => boolean): boolean {
  let [hits, misses] = [0, 0];
  while (hits < 2 && misses < 3) {
    if (differs()) hits++;
    else misses++;
  }
  return hits === 2;
}

/** Runs programs up to the first that differs. It fails no check. */
export function search(
  comparison: Comparison,
  programs: readonly Program[],
  announce?: Announce,
): SearchResult {
  const result: SearchResult = { graphs: 0, launches: 0, refusals: 0 };
  for (const [index, original] of programs.entries()) {
    announce?.(original, "comparing");
    const outcome = comparison.probe(original, SEARCH_DELAY);
    if (outcome.stop === "known bug") continue;
    result.graphs++;
    result.launches += outcome.launches;
    result.refusals += +(outcome.stop === "refusal");
    let { difference } = outcome;
    if (!difference) continue;

    const deadline = performance.now() + SHRINK_MS;
    const shrunk = shrink(original, (candidate) => {
      if (performance.now() > deadline) return false;
      announce?.(candidate, "shrinking");
      let seen: string | undefined;
      const kept = persists(() => {
        const now = comparison.probe(candidate, CONFIRM_DELAY).difference;
        seen = now ?? seen;
        return now !== undefined;
      });
      if (kept) difference = seen;
      return kept;
    });
    return { ...result, finding: { index, original, shrunk, difference } };
  }
  return result;
}

/** Runs one program through `poison` and `expect`. */
export function check(comparison: Comparison, program: Program): Outcome {
  return comparison.check(program, CONFIRM_DELAY);
}

/** Fails the case: with a diagnosis if the difference shows again, and without if it does not. */
export function confirm(comparison: Comparison, program: Program, difference: string): void {
  for (let i = 0; i < CHECK_TRIES; i++) check(comparison, program);
  const what = `The difference, which did not show again in ${CHECK_TRIES} runs,`;
  expectEqual(difference, "none", what);
}
