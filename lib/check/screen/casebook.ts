/** Everything that has failed in a screen, as one set of findings of bounded size. */

import { plural } from "../../gpu/format.ts";
import type { Diagnosis, Findings } from "../findings.ts";
import { foundSoFar } from "../steps.ts";
import type { FailedPhase } from "./failed_phase.ts";
import type { Cause } from "./inquiry.ts";
import type { Phase } from "./round.ts";

/** How often the failures of one kind of phase are looked into, while they name nothing. */
const MOST_INQUIRIES = 8;
const NOUNS = { store: "stores", invert: "stores", atomic: "atomics" } as const;

interface Entry {
  readonly findings: Findings & { diagnosis: Diagnosis };
  /** The instruction that failed, such as `8-byte loads`. */
  readonly access?: string;
}

function writesOf({ write }: Phase): string {
  return `${write.width}-byte ${NOUNS[write.operation]}`;
}

function union(lists: readonly (readonly number[] | undefined)[]): number[] {
  return [...new Set(lists.flatMap((list) => list ?? []))].sort((a, b) => a - b);
}

function entryOf(round: number, failure: FailedPhase, cause?: Cause): Entry {
  const { phase, bit, held, survey: { mismatches } } = failure;
  const { suspect, xcds = [], ranges, reason } = cause ?? {};
  const read = suspect ? suspect === "reading-xcd" : failure.kind === "bad-readback";
  const kind = read ? "bad-readback" : failure.kind;
  const loads = `${phase.load.width}-byte loads`;
  const bytes = plural(mismatches.total, "byte");
  const what = phase.write.operation === "invert" && held.length === 0
    ? `moving inversions read ${bytes} wrong`
    : read
    ? `${loads} read ${bytes} wrong, but a download found the memory right`
    : kind === "late-write"
    ? `${writesOf(phase)} had not yet landed in ${bytes} when the next launch read them`
    : kind === "lost-write"
    ? `${writesOf(phase)} never wrote ${bytes}`
    : `${writesOf(phase)} left ${bytes} wrong${bit === undefined ? "" : ` in bit ${bit}`}`;
  const diagnosis: Diagnosis = {
    kind,
    ...suspect && { suspect },
    xcds,
    ...bit !== undefined && !read && { bit },
    ...ranges ? { ranges } : { widths: [read ? phase.load.width : phase.write.width] },
    summary: `In round ${round + 1}, ${what}.${reason ? ` ${reason}` : ""}`,
  };
  const findings = { ...failure.findings(read ? "reader" : "writer"), diagnosis };
  return { findings, access: read ? loads : writesOf(phase) };
}

/** A named suspect comes first, and wrong bytes before a failure without any. */
function weight({ findings: { diagnosis, mismatches } }: Entry): number {
  return (diagnosis.suspect ? 2 : 0) + Math.sign(mismatches.total);
}

export class Casebook {
  /** The most telling failure of each kind, in the order that they came. */
  readonly #entries = new Map<string, Entry>();
  readonly #inquiries = new Map<string, number>();

  /** Whether another failure of this phase, or of the copies, is worth looking into. */
  isOpen(phase: Phase | "copies"): boolean {
    const key = phase === "copies" ? phase : writesOf(phase);
    const settled = [...this.#entries].some((
      [its, { findings: { diagnosis: { suspect, ranges } } }],
    ) => ranges || suspect && its === key);
    return !settled && (this.#inquiries.get(key) ?? 0) < MOST_INQUIRIES;
  }

  /** Adds a phase's failure: first as it is, and again once its cause has been looked for. */
  addFailure(round: number, failure: FailedPhase, cause?: Cause): void {
    this.#add(writesOf(failure.phase), entryOf(round, failure, cause), cause !== undefined);
  }

  /** Adds a failure that is no phase's. */
  addFindings(key: "copies" | "records" | "ecc", findings: Findings): void {
    this.#add(key, { findings: { ...findings, diagnosis: findings.diagnosis! } }, true);
  }

  #add(key: string, entry: Entry, final: boolean): void {
    const old = this.#entries.get(key), inquiries = this.#inquiries.get(key) ?? 0;
    if (final) this.#inquiries.set(key, inquiries + 1);
    // The driver's counts are totals, so the latest say the most.
    if (old && inquiries > 0 && weight(entry) <= weight(old) && key !== "ecc") return;
    this.#entries.set(key, entry);
    foundSoFar(this.findings!);
  }

  /** The most telling failure, with what the others add to it. */
  get findings(): Findings | undefined {
    const [main, ...others] = [...this.#entries.values()].sort((a, b) => weight(b) - weight(a));
    if (!main) return undefined;
    const { diagnosis } = main.findings;
    const alike = [main, ...others].map(({ findings }) => findings.diagnosis)
      .filter(({ suspect }) => suspect === diagnosis.suspect);
    const widths = union(alike.map(({ widths }) => widths));

    const accesses = new Map<string, Set<string>>();
    const sentences = [diagnosis.summary];
    for (const { findings: { diagnosis: { suspect, xcds, summary } }, access } of others) {
      if (!access && suspect) sentences.push(summary);
      if (!access || access === main.access || diagnosis.ranges) continue;
      const who = xcds.length > 0 ? `XCD ${xcds.join(" and ")}` : "no XCD";
      accesses.set(who, (accesses.get(who) ?? new Set()).add(access));
    }
    for (const [who, list] of accesses) {
      sentences.push(`Also failed, laid on ${who}: ${[...list].join(", ")}.`);
    }
    return {
      ...main.findings,
      diagnosis: {
        ...diagnosis,
        xcds: union(alike.map(({ xcds }) => xcds)),
        ...widths.length > 0 && { widths },
        summary: sentences.join(" "),
      },
    };
  }
}
