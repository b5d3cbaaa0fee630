/** Laying a failure on a writing die, a reading die or memory, by doing its phase again. */

import { type Attempt, type Blame, blame, type Move } from "../blame.ts";
import type { BadRange, Suspect } from "../findings.ts";
import type { FailedPhase } from "./failed_phase.ts";
import { badRanges } from "./ranges.ts";
import { type Phase, storeOf } from "./round.ts";
import { holdsWrongBytes, Survey } from "./survey.ts";
import type { Mapping, Role, Tiles } from "./tiles.ts";

/** What a failure is laid on, and the sentence that says why, or why on nothing. */
export interface Cause {
  readonly suspect?: Suspect;
  readonly xcds: number[];
  readonly ranges?: BadRange[];
  readonly reason: string;
}

/** Whether to try once more, after so many tries, for a fault that has not shown again. */
export type Patience = (tries: number) => boolean;

/** Whose fault it might be, and what a download of a wrong tile would then find. */
interface Theory {
  readonly role: Role;
  readonly held: boolean;
}

const BAD_WRITE: Theory = { role: "writer", held: true };
const BAD_READ: Theory = { role: "reader", held: false };
const LATE_WRITE: Theory = { role: "writer", held: false };
const UNMOVED: Move = { addresses: 0, workgroups: 0, elsewhere: false };
/** Tries with failures that all belong to another theory, before this one is given up. */
const UNFITTING = 4;

/** Moves only the role under suspicion. A die in the other role then keeps to its addresses. */
function rerun(memory: Tiles, phase: Phase, role: Role, by: number): boolean {
  const moved = <T extends Mapping>(mapping: T, its: Role): T => ({
    ...mapping,
    rotation: mapping.rotation + (its === role ? by : 0),
  });
  const atomic = phase.write.operation === "atomic";
  if (atomic) memory.write(storeOf(phase));
  memory.write(moved(atomic ? phase.write : storeOf(phase), "writer"));
  // If a runtime let the launches overlap, the slowest or the fastest die would take the blame.
  memory.device.synchronize();
  return memory.verify(phase.load.width, moved(phase.load, "reader"));
}

function pursue(
  memory: Tiles,
  phase: Phase,
  { role, held }: Theory,
  patience: Patience,
): Blame | undefined {
  const fits = (tile: number): boolean => holdsWrongBytes(memory, tile) === held;
  let latest: Survey | undefined;

  const observe = (move: Move): Attempt => {
    const survey = latest = new Survey(memory), shares = survey.shares[role];
    const { workgroups } = memory;
    const failures = memory.xcds.flatMap((xcd) =>
      shares.tiles[xcd].filter(fits).map((address) => ({
        xcd,
        address,
        // The kernels use a workgroup's index only to find its tile, so any numbering is as good.
        workgroup: (memory.workgroupOf(role, address) + workgroups - move.workgroups) % workgroups,
      }))
    );
    return {
      failures,
      wrongAt: (tile) => survey.wrong.has(tile) && (latest !== survey || fits(tile)),
      xcdAt: (tile) => shares.xcdAt(tile),
    };
  };

  const attempt = (move: Move): Attempt => {
    for (let tries = 1, unfitting = 0;; tries++) {
      const clean = rerun(memory, phase, role, move.addresses), last = !patience(tries);
      if (clean && !last) continue;
      const seen = observe(move);
      if (latest!.wrongTiles > 0) unfitting++;
      if (seen.failures.length > 0 || last || unfitting === UNFITTING) return seen;
    }
  };

  const first = attempt(UNMOVED);
  if (latest!.wrongTiles === 0) return undefined;
  return blame(first, memory.xcds, attempt);
}

/** Why no download can be evidence against memory or the copy path, if kernels make them. */
export function distrustOfCopies({ copiedByKernels }: Tiles): string | undefined {
  return copiedByKernels && `Nothing is named: ${copiedByKernels} has kernels make the copies, ` +
      "so a bad XCD would look like bad memory or a bad copy path. Run it again without that variable.";
}

/** Finds what a failure follows. It overwrites memory. */
export function inquire(memory: Tiles, failure: FailedPhase, patience: Patience): Cause {
  const { phase, held, misread, stale } = failure;
  // An inversion overwrites what it read, so a download cannot say whose fault that was.
  const overwritten = phase.write.operation === "invert";
  const theories = [
    ...held.length > 0 || overwritten ? [BAD_WRITE] : [],
    ...misread.length > 0 ? [BAD_READ] : [],
    ...misread.length > 0 && stale && !overwritten ? [LATE_WRITE] : [],
  ];
  const blames = new Map<Theory, Blame>();
  for (const theory of theories) {
    const found = pursue(memory, phase, theory, patience);
    if (found) blames.set(theory, found);
    if (found?.follows !== "xcd") continue;
    const suspect = theory.role === "writer" ? "writing-xcd" : "reading-xcd";
    return { suspect, xcds: found.xcds, reason: found.reason };
  }

  const distrust = distrustOfCopies(memory);
  if (distrust) return { xcds: [], reason: distrust };
  const ranges = badRanges(memory, phase, overwritten ? [...held, ...misread] : held, patience);
  if (ranges) return { suspect: "memory", xcds: [], ...ranges };
  const everywhere = memory.xcds.length > 1 &&
    Object.values(failure.survey.shares).every(({ mismatches }) =>
      memory.xcds.every((xcd) => mismatches[xcd] > 0)
    );
  if (held.length === 0 && blames.has(LATE_WRITE) && everywhere) {
    const reason = "It recurs, under every XCD, which points at the ordering of the launches.";
    return { suspect: "ordering", xcds: [], reason };
  }
  const [{ reason = "No XCD is named: the fault did not recur." } = {}] = blames.values();
  return { xcds: [], reason };
}
