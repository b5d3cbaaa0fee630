/**
 * Is it the die, or the address? With a fixed mapping of workgroups to XCDs the two look alike, so
 * the write is repeated under other mappings, and an XCD is named only if the fault follows it.
 */

import type { Attribution } from "./tracker.ts";
import { UNKNOWN } from "./xcd.ts";

/** What one more run showed. */
export interface Rerun {
  /** Whether any byte was wrong. */
  readonly failed: boolean;
  /** For each XCD, its workgroups that failed at an address which was good in the first run. */
  readonly newGroups: readonly number[];
  /** The writer of a byte in this run, and whether the byte is right. */
  revisit(index: number): { xcd: number | undefined; good: boolean };
}

/** Runs the write again, with the mapping rotated or in another allocation. Undefined if it cannot. */
export type Repeat = (rotation: number, elsewhere: boolean) => Rerun | undefined;

/** The XCDs that the evidence names, and the sentence that says why, or why not. */
export interface Blame {
  readonly xcds: number[];
  readonly reason: string;
}

/** The most that a named XCD may owe to failures which fell on it by chance. */
const CHANCE = 1e-3;
const PROVE_NOTHING = "so the counts by XCD prove nothing";

function nobody(reason: string): Blame {
  return { xcds: [], reason: `No XCD is named: ${reason}.` };
}

/** Half-way round comes first, since it moves even a wide bad range off its first writers. */
function rotationsFor(xcdCount: number): number[] {
  const others = Array.from({ length: xcdCount - 1 }, (_, i) => i + 1);
  return xcdCount === 2 ? [1, 1] : [...new Set([xcdCount >> 1, ...others])];
}

/** An address that `suspect` got wrong at first, as another run left it. */
type Revisit = ReturnType<Rerun["revisit"]> & { suspect: number };

class Inquiry {
  recurred = false;
  readonly #first: Attribution;
  readonly #xcds: readonly number[];
  readonly #newGroups = new Array<number>(UNKNOWN).fill(0);
  readonly #failedRuns = new Array<number>(UNKNOWN).fill(0);
  readonly #revisits: Revisit[] = [];

  constructor(first: Attribution, xcds: readonly number[]) {
    this.#first = first;
    this.#xcds = xcds;
  }

  add(rerun: Rerun, sameAddresses: boolean): void {
    this.recurred ||= rerun.failed;
    for (const xcd of this.#xcds) {
      this.#newGroups[xcd] += rerun.newGroups[xcd];
      if (rerun.newGroups[xcd] > 0) this.#failedRuns[xcd]++;
      for (const index of sameAddresses ? this.#first.samples[xcd] : []) {
        this.#revisits.push({ suspect: xcd, ...rerun.revisit(index) });
      }
    }
  }

  /** The XCDs that have failed at new addresses. */
  get suspects(): number[] {
    return this.#xcds.filter((xcd) => this.#newGroups[xcd] > 0);
  }

  /** Whether new failures strike XCDs that were good at first, or leave none good. */
  get wanders(): boolean {
    const { suspects } = this;
    return suspects.length === this.#xcds.length ||
      suspects.some((xcd) => this.#first.mismatches[xcd] === 0);
  }

  /** Whether an address that was wrong at first stayed wrong under a writer that is no suspect. */
  get othersFailToo(): boolean {
    return this.#byOthers().some(({ good }) => !good);
  }

  #byOthers(): Revisit[] {
    const { suspects } = this;
    return this.#revisits.filter(({ suspect, xcd }) =>
      suspects.includes(suspect) && xcd !== undefined && !suspects.includes(xcd)
    );
  }

  /** The suspects, once the case against every one of them is made. */
  get culprits(): number[] {
    const { suspects } = this;
    const events = suspects.reduce((sum, xcd) => sum + this.#newGroups[xcd], 0);
    if (this.wanders || (suspects.length / this.#xcds.length) ** events > CHANCE) return [];
    const proven = !this.othersFailToo &&
      suspects.every((xcd) =>
        this.#failedRuns[xcd] >= 2 && this.#byOthers().some(({ suspect }) => suspect === xcd)
      );
    return proven ? suspects : [];
  }
}

/** Decides whom to name. `written` has the bytes that each XCD wrote in the first run. */
export function blame(
  first: Attribution,
  written: readonly number[],
  xcds: readonly number[],
  repeat: Repeat,
): Blame {
  if (xcds.length < 2) return nobody("the device has only one, so die and address look the same");
  if (xcds.every((xcd) => first.mismatches[xcd] === 0)) {
    return nobody("no wrong byte has a known writer");
  }
  // An XCD that wrote the whole buffer can meet new addresses only in another allocation.
  const alone = xcds.filter((xcd) => written[xcd] > 0).length === 1;
  const rotations = rotationsFor(xcds.length);
  const plan = alone ? [...rotations.slice(0, 2), 0, 0] : rotations;
  const inquiry = new Inquiry(first, xcds);
  for (const [done, rotation] of plan.entries()) {
    const rerun = repeat(rotation, rotation === 0);
    if (!rerun) return nobody(`the write could not be repeated, ${PROVE_NOTHING}`);
    inquiry.add(rerun, rotation !== 0);
    if (inquiry.wanders || inquiry.culprits.length > 0) break;
    if (!alone && done >= 2 && inquiry.suspects.length === 0) break;
  }

  const { culprits, suspects, wanders, recurred } = inquiry;
  if (culprits.length > 0) {
    const [who, it] = culprits.length > 1 ? ["XCDs", "they"] : ["XCD", "it"];
    const reason = `The fault follows ${who} ${culprits.join(" and ")}: with the work moved, ` +
      `${it} failed at new addresses, and the old ones were good when others wrote them.`;
    return { xcds: culprits, reason };
  }
  if (!recurred) return nobody(`the fault did not recur with the work moved, ${PROVE_NOTHING}`);
  if (suspects.length === 0) {
    return nobody("with the work moved, only the same addresses failed, so it follows the address");
  }
  if (inquiry.othersFailToo) return nobody("the same addresses failed when others wrote them");
  if (wanders) return nobody("with the work moved, new addresses failed under other XCDs too");
  return nobody(`the reruns showed too little to tell die from address, ${PROVE_NOTHING}`);
}
