/** What one `Gpu` owns, and which of the runtime's bugs it works around. */

import { hipError_t } from "../../ffi/hip/mod.ts";
import { KNOWN_BUGS, type KnownBug, type Repair } from "../../ffi/known_bugs.ts";
import type { Device } from "./device.ts";
import { HipError, runAll } from "./errors.ts";
import { describe, notA } from "./validate.ts";

/** Checks `open()`'s option, and gives the ids that it allows. */
export function allowedBugs(option: boolean | readonly KnownBug[]): true | ReadonlySet<KnownBug> {
  if (typeof option === "boolean") return option || new Set();
  if (!Array.isArray(option)) throw notA("allowKnownBugs", "true, false or a list of ids", option);
  for (const id of option) {
    if (Object.hasOwn(KNOWN_BUGS, id)) continue;
    throw new RangeError(`${describe(id)} is not the id of a known bug. KNOWN_BUGS lists them`);
  }
  return new Set(option);
}

export class Scope {
  static readonly described = "a Gpu";
  readonly device: Device;
  readonly live: Set<Disposable> = new Set();
  /** Whether every operation is exactly the HIP call that it names. */
  readonly exact: boolean;
  /** Whether any call might get a repair. */
  readonly mayRepair: boolean;
  /** Whether its `Gpu` has been disposed. */
  closed = false;
  /** Ends what observes its `Gpu`. */
  readonly observations = new DisposableStack();
  readonly #allowed: ReadonlySet<KnownBug>;
  readonly #byRepair: Partial<Record<Repair, KnownBug[]>>;

  constructor(device: Device, allowed: true | ReadonlySet<KnownBug> = new Set()) {
    this.device = device;
    this.exact = allowed === true;
    this.#allowed = allowed === true ? new Set() : allowed;
    const bugs = this.exact ? [] : device.backend.knownBugs;
    this.mayRepair = !this.exact && device.backend.knownBugs.size > 0;
    this.#byRepair = Object.groupBy(bugs, (bug) => KNOWN_BUGS[bug].repair);
  }

  /** This runtime's bugs that have a repair of this kind. */
  bugsFor(repair: Repair): readonly KnownBug[] {
    return this.#byRepair[repair] ?? NONE;
  }

  /** Whether the user has asked to reach a bug. */
  allows(bug: KnownBug): boolean {
    return this.exact || this.#allowed.has(bug);
  }

  /** Whether a call that would meet these bugs gets its repair. That would hide an allowed one. */
  repairs(bugs: readonly KnownBug[]): boolean {
    return bugs.length > 0 && !bugs.some((bug) => this.#allowed.has(bug));
  }

  /** Throws unless a call succeeded. */
  ok(call: string, status: number): void {
    if (status !== 0) throw new HipError(call, this.handled(status));
  }

  /** Whether a query found the work finished. Throws if the query itself failed. */
  ready(call: string, status: number): boolean {
    if (status === hipError_t.hipErrorNotReady) return false;
    this.ok(call, status);
    return true;
  }

  /** From HIP 7 a failure stays as the thread's last error, where other libraries would find it. */
  handled(status: number): number {
    if (status !== 0 && !this.exact) this.device.backend.api.hipGetLastError();
    return status;
  }

  disposeAll(): void {
    runAll([...this.live].reverse().map((resource) => () => resource[Symbol.dispose]()));
  }
}

const NONE: readonly never[] = [];
