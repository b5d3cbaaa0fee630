/** A write whose kernel records who wrote each byte: the run, the check, and then the reruns. */

import { formatSize, plural } from "../gpu/format.ts";
import type { Arguments } from "../gpu/kernel/arguments.ts";
import type { LaunchShape } from "../gpu/kernel/kernel.ts";
import { allocateBuffer } from "../gpu/memory/buffers.ts";
import { spanOf } from "../gpu/memory/span.ts";
import { baseOf, type BufferView } from "../gpu/memory/views.ts";
import { probeXcds } from "../gpu/xcd.ts";
import { type Attempt, type Blame, blame, type Move } from "./blame.ts";
import { expectStep } from "./check.ts";
import {
  diagnose,
  findingsOf,
  ifPossible,
  onMemory,
  rightLater,
  usesCopyEngine,
} from "./diagnose.ts";
import type { Expectation } from "./expectation.ts";
import type { Diagnosis, Evidence, Findings } from "./findings.ts";
import { writePoison } from "./poison_value.ts";
import { GROUP, GROUPS_PER_ROW, type TRACKING_PARAMETERS, UNKNOWN, xcdRows } from "./records.ts";
import { blocksOf } from "./reference.ts";
import { type Reading, scan } from "./scan.ts";
import { foundSoFar, progress } from "./steps.ts";
import { Tracker, type Writes } from "./tracker.ts";

/** What a tracked kernel is launched with. */
export interface TrackedWrite {
  /** Where to write. On a rerun it may be in another allocation. */
  readonly target: BufferView;
  /** One thread for each byte, in workgroups of 256. A rerun adds idle workgroups. */
  readonly shape: LaunchShape;
  /** The shape for a kernel that places its work itself, with so many workgroups of 256. */
  shapeOf(workgroups: number): LaunchShape;
  /** The arguments for the kernel's `TRACKING` parameters. */
  readonly tracking: Arguments<typeof TRACKING_PARAMETERS>;
  /** By how many XCDs to move the work: 0 at first. `tracked_index()` applies it by itself. */
  readonly rotation: number;
}

/** Launches a kernel that calls `track(i)` for each byte `i` of the target that it writes. */
export type Writer = (write: TrackedWrite) => void;

const UNMOVED: Move = { addresses: 0, workgroups: 0, elsewhere: false };

function modulo(value: number, count: number): number {
  return (value % count + count) % count;
}

class TrackedCheck {
  readonly #expectation: Expectation<BufferView>;
  readonly #write: Writer;
  readonly #tracker: Tracker;
  /** From the start of the checked memory to the target. */
  readonly #origin: number;
  #xcdCount = 1;
  #wroteNothing = false;

  constructor(expectation: Expectation<BufferView>, write: Writer, tracker: Tracker) {
    this.#expectation = expectation;
    this.#write = write;
    this.#tracker = tracker;
    this.#origin = expectation.layout.offset - expectation.whole.byteOffset;
  }

  /**
   * Workgroups go round the XCDs in the order of their place in the grid. So a second layer in z
   * moves them all on by the size of the first, which stays idle, and `blockIdx.x` is as it was.
   */
  run(whole: BufferView, move: Move): void {
    const { offset, width } = this.#expectation.layout;
    const count = this.#xcdCount, layer = move.workgroups > 0 ? 1 : 0;
    const shapeOf = (groups: number): LaunchShape => {
      const row = Math.min(groups, GROUPS_PER_ROW);
      const padding = layer * modulo(move.workgroups - row, count);
      return { grid: [row + padding, Math.ceil(groups / row), 1 + layer], block: GROUP };
    };
    // Addresses go a third of the way round too, so that even a long row of bad workgroups shows.
    const groups = Math.ceil(width / GROUP);
    const far = count * Math.max(1, Math.floor(groups / count / 3));
    const turn = move === UNMOVED ? 0 : far + modulo(move.workgroups - move.addresses, count);
    this.#write({
      target: baseOf(whole).subarray(offset, offset + width),
      shape: shapeOf(groups),
      shapeOf,
      tracking: this.#tracker.begin(turn, layer),
      rotation: move.addresses,
    });
    spanOf(whole).allocation.device.synchronize();
  }

  #rerun(move: Move): Attempt | undefined {
    progress(move.elsewhere ? "writing another allocation" : "writing again, with the work moved");
    const { whole: first } = this.#expectation;
    const { scope, byteLength, kind } = spanOf(first).allocation;
    using other = move.elsewhere ? allocateBuffer(scope, byteLength, kind) : undefined;
    const whole = other?.subarray(first.byteOffset, first.byteOffset + first.byteLength) ?? first;
    const expectation = { ...this.#expectation, whole };
    if (scan(writePoison(expectation)).evidence) return undefined;
    this.run(whole, move);
    const { writes, attempt } = this.#tracker.read(scan(expectation, true).wrong, this.#origin);
    this.#wroteNothing = writes.written[UNKNOWN] === expectation.layout.width;
    return this.#wroteNothing || writes.unsteady ? undefined : attempt;
  }

  /** Whether the first wrong bytes stay wrong when copies write the target instead. */
  #resistsCopies({ first }: Evidence): boolean {
    const expectation = this.#expectation, base = baseOf(expectation.whole);
    for (const [offset, bytes] of blocksOf(expectation)) base.subarray(offset).write(bytes);
    const { wrong } = scan(expectation, true);
    return first.every(({ offset }) => wrong?.has(offset));
  }

  #blamed(diagnosis: Diagnosis, { follows, xcds, reason }: Blame, evidence?: Evidence): Diagnosis {
    const hint = this.#wroteNothing
      ? " A rerun wrote nothing: launch with the callback's shape."
      : "";
    const blamed = { ...diagnosis, xcds, summary: `${diagnosis.summary} ${reason}${hint}` };
    if (follows === "xcd") return { ...blamed, suspect: "writing-xcd" };
    if (follows === "workgroup") return { ...blamed, suspect: "kernel" };
    const { whole } = this.#expectation;
    if (!evidence || follows !== "address" && !usesCopyEngine(whole)) return blamed;
    const resists = ifPossible(() => this.#resistsCopies(evidence));
    if (resists) return onMemory(blamed, whole, evidence);
    if (resists !== false || follows !== "address") return blamed;
    return {
      ...blamed,
      summary: `${blamed.summary} A copy can write them, so check the kernel's indexing too.`,
    };
  }

  /** The first thing to read the device is a plain download. */
  examine(): Findings {
    const expectation = this.#expectation;
    const reading = scan(expectation, true);
    const data = reading.evidence && diagnose(expectation, reading);
    const findings = findingsOf(expectation, reading);
    progress("reading the tracking");
    const readTracking = () => {
      const { device } = spanOf(expectation.whole).allocation;
      const { writes, attempt } = this.#tracker.read(reading.wrong, this.#origin);
      const xcds = device.shared(probeXcds);
      Object.assign(
        findings,
        xcdRows(device, writes.written, writes.mismatches, writes.badRecords),
      );
      if (this.#tracker.perWorkgroup) findings.trackedPerWorkgroup = true;
      for (const byte of reading.evidence?.first ?? []) {
        if (byte.kind === "outOfBounds" || xcds.length === 0) continue;
        Object.assign(byte, this.#tracker.writerOf(byte.offset - this.#origin));
      }
      return { xcds, writes, attempt };
    };
    const tracking = data ? ifPossible(readTracking) : readTracking();
    if (!tracking) return { ...findings, diagnosis: data!.diagnosis };

    const { xcds, writes, attempt } = tracking;
    const diagnosis = data?.diagnosis ?? diagnoseRecords(writes);
    if (!diagnosis) return findings;
    const confirmed = data ? data.confirmed : diagnosis.kind !== "bad-readback";
    this.#xcdCount = Math.max(1, xcds.length);
    const rerun = (): Blame => blame(attempt, xcds, (move) => ifPossible(() => this.#rerun(move)));
    if (diagnosis.kind === "late-write" && !writes.unsteady) {
      foundSoFar({ ...findings, diagnosis });
      return { ...findings, diagnosis: lateOnADie(rerun(), reading) ?? diagnosis };
    }
    if (!confirmed) return { ...findings, diagnosis };
    const unnamed = (why: string): Findings => ({
      ...findings,
      diagnosis: { ...diagnosis, summary: `${diagnosis.summary} No XCD is named: ${why}.` },
    });
    if (writes.unsteady) return unnamed("two reads of the tracking disagreed");
    foundSoFar(unnamed("the reruns that tell a die from an address did not finish"));
    return { ...findings, diagnosis: this.#blamed(diagnosis, rerun(), reading.evidence) };
  }
}

/** A missing wait would be as late on every die, so lateness that follows one is that die's. */
function lateOnADie(
  { follows, xcds, reason }: Blame,
  { mismatches }: Reading,
): Diagnosis | undefined {
  if (follows !== "xcd") return undefined;
  const summary = `${
    plural(mismatches.total, "byte")
  } landed only after the wait for the kernel. ${reason}`;
  return { kind: "late-write", suspect: "writing-xcd", xcds, summary };
}

/** The diagnosis where the data is right. Tracking records are writes too, and can go wrong. */
function diagnoseRecords(writes: Writes): Diagnosis | undefined {
  if (writes.unsteady || writes.misread) {
    return rightLater("The data is right, but two reads of its tracking disagreed.");
  }
  const bad = writes.badRecords.reduce((sum, count) => sum + count);
  if (bad === 0) return undefined;
  const corrupted = 2 * writes.corruptedRecords >= bad;
  const what = corrupted
    ? "had wrong bits"
    : "went unwritten, by a lost write or a skipped track()";
  const summary = `The data is right, but ${plural(bad, "tracking record")} ${what}.`;
  return { kind: corrupted ? "corrupted" : "lost-write", xcds: [], widths: [4], summary };
}

/** Runs a tracked write, and checks it. */
export function examineWrite(expectation: Expectation<BufferView>, write: Writer): Findings {
  const { whole, layout } = expectation;
  using tracker = new Tracker(spanOf(whole).allocation.scope, layout.width);
  const check = new TrackedCheck(expectation, write, tracker);
  progress(`writing ${formatSize(layout.width)}`);
  check.run(whole, UNMOVED);
  progress(`checking ${formatSize(whole.byteLength)}`);
  return expectStep(expectation, () => check.examine(), { writers: tracker.writers });
}
