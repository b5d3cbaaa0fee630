/**
 * Is it the die, the address or the kernel? One launch ties each address to one workgroup and each
 * workgroup to one XCD, so the three look alike. The work is therefore repeated with both ties
 * changed, to see which of them the failure stays with.
 */

/** One access that went wrong. */
export interface Failure {
  readonly xcd: number;
  /** The index that the kernel's code sees. */
  readonly workgroup: number;
  readonly thread?: number;
  /** In any unit that `Attempt`'s methods take. */
  readonly address: number;
}

/** What one launch showed. */
export interface Attempt {
  /** The first few for each XCD. No two may be one event, such as two bytes of a cache line. */
  readonly failures: readonly Failure[];
  /** Whether one XCD did all the work, and so can meet new addresses only in another allocation. */
  readonly alone?: boolean;
  wrongAt(address: number): boolean;
  /** Called only before the next attempt begins. */
  xcdAt(address: number): number | undefined;
}

/** How a rerun differs from the first attempt. */
export interface Move {
  /** By how many XCDs each address is to move on. */
  readonly addresses: number;
  /** By how many XCDs each workgroup index is to move on. */
  readonly workgroups: number;
  /** Whether to use another allocation. */
  readonly elsewhere: boolean;
}

/** What the failure stays with, and the sentence that says why, or why that is not known. */
export interface Blame {
  readonly follows?: "xcd" | "workgroup" | "address";
  readonly xcds: number[];
  readonly reason: string;
}

/** The most that a named XCD may owe to failures which fell on it by chance. */
const CHANCE = 1e-4;
/** How many reruns must agree. */
const AGREEING = 2;
const REVISITED = 16;
const PROVE_NOTHING = "so the counts by XCD prove nothing";

function nobody(reason: string, follows?: Blame["follows"]): Blame {
  return { ...follows && { follows }, xcds: [], reason: `No XCD is named: ${reason}.` };
}

/** Half-way round comes first, since it moves even a wide bad range off its first XCDs. */
function movesFor(count: number, alone: boolean): Move[] {
  if (count < 2) return Array(AGREEING).fill({ addresses: 1, workgroups: 0, elsewhere: false });
  const steps = [...new Set([count >> 1, ...Array.from({ length: count - 1 }, (_, i) => i + 1)])];
  const moves = Array.from({ length: Math.max(count - 1, 4) }, (_, i) => {
    const addresses = steps[i % steps.length];
    return { addresses, workgroups: addresses % (count - 1) + 1, elsewhere: false };
  });
  if (!alone) return moves;
  return moves.flatMap((move) => [move, { ...move, addresses: 0, elsewhere: true }]);
}

/** The case against one XCD. */
class Charge {
  /** Its failures at addresses that were good at first. */
  events = 0;
  /** Reruns in which it failed with other addresses and other workgroups than at first. */
  agreeing = 0;
  /** Whether it failed at new addresses in workgroups that had not moved. */
  unmoved = false;
  /** For its first wrong addresses: the other XCDs that have had them, and how they fared. */
  readonly revisits: { xcd: number; wrong: boolean }[] = [];
  readonly first: readonly Failure[];
  readonly #xcd: number;
  readonly #isNew: (workgroup: number) => boolean;

  constructor(xcd: number, first: Attempt, count: number) {
    this.#xcd = xcd;
    this.first = first.failures.filter((failure) => failure.xcd === xcd);
    // Where workgroups go round the XCDs in turn, those a whole turn apart have not moved.
    const inTurn = new Set(this.first.map(({ workgroup }) => workgroup % count)).size === 1;
    const place = (workgroup: number): number => inTurn ? workgroup % count : workgroup;
    const places = new Set(this.first.map(({ workgroup }) => place(workgroup)));
    this.#isNew = (workgroup) => !places.has(place(workgroup));
  }

  add(rerun: Attempt, fresh: readonly Failure[], elsewhere: boolean): void {
    let addressesMoved = elsewhere;
    for (const { address } of elsewhere ? [] : this.first.slice(0, REVISITED)) {
      const xcd = rerun.xcdAt(address);
      if (xcd === undefined || xcd === this.#xcd) continue;
      this.revisits.push({ xcd, wrong: rerun.wrongAt(address) });
      addressesMoved = true;
    }
    const own = fresh.filter(({ xcd }) => xcd === this.#xcd);
    const moved = own.filter(({ workgroup }) => this.#isNew(workgroup));
    this.events += own.length;
    this.unmoved ||= own.length > 0 && moved.length === 0;
    if (addressesMoved && moved.length > 0) this.agreeing++;
  }
}

class Inquiry {
  #recurred = false;
  #reruns = 0;
  #elsewhere = 0;
  #sameAddresses = 0;
  #sameThreads = 0;
  readonly #first: Attempt;
  readonly #charges: Map<number, Charge>;
  /** The XCD on which each failing thread first ran. */
  readonly #threads: Map<string, number>;

  constructor(first: Attempt, xcds: readonly number[]) {
    this.#first = first;
    this.#charges = new Map(xcds.map((xcd) => [xcd, new Charge(xcd, first, xcds.length)]));
    this.#threads = new Map(first.failures.map((it) => [`${it.workgroup}.${it.thread}`, it.xcd]));
  }

  add(rerun: Attempt, elsewhere: boolean): void {
    const { failures } = rerun;
    const fresh = failures.filter(({ address }) => elsewhere || !this.#first.wrongAt(address));
    for (const charge of this.#charges.values()) charge.add(rerun, fresh, elsewhere);
    this.#reruns++;
    this.#elsewhere += +elsewhere;
    this.#recurred ||= failures.length > 0;
    if (failures.length > 0 && fresh.length === 0) this.#sameAddresses++;
    // Where nearly everything fails, the same threads do, but hardly any address is new.
    const again = fresh.filter(({ workgroup, thread, xcd }) => {
      const was = this.#threads.get(`${workgroup}.${thread}`);
      return was !== undefined && (was !== xcd || this.#charges.size < 2);
    });
    if (fresh.length > failures.length / 4 && again.length >= 0.9 * fresh.length) {
      this.#sameThreads++;
    }
  }

  /** The blame, if more reruns could not change it or if this rerun is the `last`. */
  conclude(last: boolean): Blame | undefined {
    if (this.#sameThreads >= AGREEING && this.#sameThreads === this.#reruns) {
      return nobody(
        "with the work moved, the same workgroups failed at new addresses, so the kernel is " +
          "the suspect",
        "workgroup",
      );
    }
    const suspects = new Map([...this.#charges].filter(([, { events }]) => events > 0));
    if (suspects.size === 0 && this.#sameAddresses >= AGREEING && (last || this.#reruns > 2)) {
      const reason =
        "with the work moved, only the same addresses failed, so it follows the address";
      return nobody(reason, "address");
    }
    if (this.#charges.size < 2) {
      return last ? nobody("the device has only one, or its XCDs cannot be told apart") : undefined;
    }

    const charges = [...suspects.values()];
    const byOthers = charges.map(({ revisits }) =>
      revisits.filter(({ xcd }) => !suspects.has(xcd))
    );
    const wanders = suspects.size === this.#charges.size ||
      charges.some(({ first }) => first.length === 0);
    const othersFailToo = byOthers.flat().some(({ wrong }) => wrong);
    // The share of all failures that the suspects would have if they fell at random.
    const share = this.#first.alone
      ? this.#elsewhere / this.#reruns
      : suspects.size / this.#charges.size;
    const proven = !wanders && !othersFailToo &&
      share ** charges.reduce((sum, { events }) => sum + events, 0) <= CHANCE &&
      charges.every(({ agreeing }, i) => agreeing >= AGREEING && byOthers[i].length > 0);
    if (proven) return named([...suspects.keys()]);

    if (!last && !(wanders && this.#reruns >= AGREEING)) return undefined;
    if (!this.#recurred) {
      return nobody(`the fault did not recur with the work moved, ${PROVE_NOTHING}`);
    }
    if (othersFailToo) return nobody("the same addresses failed under other XCDs");
    if (wanders) return nobody("with the work moved, new addresses failed under other XCDs too");
    if (charges.some(({ unmoved, agreeing }) => unmoved && agreeing === 0)) {
      return nobody(
        "the same workgroups stayed on it, so the kernel may be at fault. Launch with the shape " +
          "that the callback is given",
      );
    }
    return nobody(`the reruns showed too little, ${PROVE_NOTHING}`);
  }
}

function named(xcds: number[]): Blame {
  const [who, it] = xcds.length > 1 ? ["XCDs", "they"] : ["XCD", "it"];
  const reason = `The fault follows ${who} ${xcds.join(" and ")}: with the work moved, ${it} ` +
    "failed at new addresses and in other workgroups, and the old addresses were good under " +
    "other XCDs.";
  return { follows: "xcd", xcds, reason };
}

/**
 * The one rule that names a die. `repeat` does the work again as a `Move` asks, or gives undefined
 * if it cannot. Only what the attempts observed counts, since hardware need not move as asked.
 */
export function blame(
  first: Attempt,
  xcds: readonly number[],
  repeat: (move: Move) => Attempt | undefined,
): Blame {
  if (first.failures.length === 0) return nobody("no wrong byte has a known XCD");
  const inquiry = new Inquiry(first, xcds.length > 0 ? xcds : [first.failures[0].xcd]);
  const moves = movesFor(xcds.length, first.alone ?? false);
  for (const [done, move] of moves.entries()) {
    const rerun = repeat(move);
    if (!rerun) break;
    inquiry.add(rerun, move.elsewhere);
    const conclusion = inquiry.conclude(done === moves.length - 1);
    if (conclusion) return conclusion;
  }
  return nobody(`the work could not be repeated, ${PROVE_NOTHING}`);
}
