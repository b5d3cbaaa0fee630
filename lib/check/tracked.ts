/** A write whose kernel records who wrote each byte: the run, the verdict, and then the inquiry. */

import { formatSize, plural } from "../gpu/format.ts";
import type { Arguments } from "../gpu/kernel/arguments.ts";
import type { LaunchShape } from "../gpu/kernel/kernel.ts";
import { allocateBuffer } from "../gpu/memory/buffers.ts";
import { spanOf } from "../gpu/memory/span.ts";
import { baseOf, type BufferView } from "../gpu/memory/views.ts";
import { HipError } from "../gpu/errors.ts";
import { probeXcds } from "../gpu/xcd.ts";
import { blame, type Repeat } from "./blame.ts";
import { expectStep } from "./check.ts";
import { badReadback, diagnose, findingsOf } from "./diagnose.ts";
import type { Diagnosis, Findings } from "./findings.ts";
import { applyPoison } from "./poison.ts";
import { type Bitmap, type Expectation, type Reading, scan } from "./scan.ts";
import { progress } from "./steps.ts";
import { GROUP, Tracker } from "./tracker.ts";
import { type TRACKING_PARAMETERS, UNKNOWN, xcdsPerAid } from "./xcd.ts";

/** What a tracked kernel is launched with. */
export interface TrackedWrite {
  /** Where to write. On a rerun it may be in another allocation. */
  readonly target: BufferView;
  /** One thread for each byte, in workgroups of 256. */
  readonly shape: LaunchShape;
  /** The arguments for the kernel's `TRACKING` parameters. */
  readonly tracking: Arguments<typeof TRACKING_PARAMETERS>;
  /** By how many XCDs to move the work: 0 at first. `tracked_index()` applies it by itself. */
  readonly rotation: number;
}

/** Launches a kernel that calls `track(i)` for each byte `i` of the target that it writes. */
export type Writer = (write: TrackedWrite) => void;

type OnDevice = Expectation & { whole: BufferView };

/** A grid stays below 2^32 threads across, in rows that keep the XCDs in step. */
const GROUPS_PER_ROW = 840 * 2 ** 14;

function run({ whole, layout }: OnDevice, write: Writer, tracker: Tracker, rotation: number): void {
  const target = baseOf(whole).subarray(layout.offset, layout.offset + layout.width);
  const groups = Math.ceil(layout.width / GROUP);
  const grid = [Math.min(groups, GROUPS_PER_ROW), Math.ceil(groups / GROUPS_PER_ROW)] as const;
  write({ target, shape: { grid, block: GROUP }, tracking: tracker.begin(rotation), rotation });
  spanOf(whole).allocation.device.synchronize();
}

function repeater(first: OnDevice, write: Writer, tracker: Tracker, wrong?: Bitmap): Repeat {
  return (rotation, elsewhere) => {
    progress(elsewhere ? "writing another allocation" : `writing again, rotated by ${rotation}`);
    const { byteOffset, byteLength } = first.whole;
    const { allocation } = spanOf(first.whole);
    try {
      using other = elsewhere
        ? allocateBuffer(allocation.scope, allocation.byteLength, allocation.kind)
        : undefined;
      const whole = other?.subarray(byteOffset, byteOffset + byteLength) ?? first.whole;
      if (applyPoison(whole, first.poison!, false)) return undefined;
      run({ ...first, whole }, write, tracker, rotation);
      const reading = scan({ ...first, whole }, true);
      const { newGroups } = tracker.attribute(reading.wrong, elsewhere ? undefined : wrong);
      if (tracker.misread) return undefined;
      return {
        failed: reading.mismatches.total > 0,
        newGroups,
        revisit: (index) => ({
          xcd: tracker.writerOf(index).xcd,
          good: !reading.wrong?.has(index),
        }),
      };
    } catch (error) {
      if (!(error instanceof HipError)) throw error;
    }
  };
}

/** The diagnosis where the data is right. Tracking records are writes too, and can be lost. */
function diagnoseRecords({ misread }: Tracker, untracked: number): Diagnosis | undefined {
  if (misread) return badReadback("The data is right, but two reads of its tracking disagreed.");
  if (untracked === 0) return undefined;
  const summary = `The data is right, but the tracking records of ${plural(untracked, "byte")} ` +
    "are damaged or missing. Unless the kernel skips track(), writes were lost. No XCD is named.";
  return { kind: "lost-write", xcds: [], summary };
}

function investigate(
  expectation: OnDevice,
  write: Writer,
  tracker: Tracker,
  reading: Reading,
): Findings {
  const { whole, layout } = expectation;
  const { device } = spanOf(whole).allocation;
  const verdict = reading.evidence && diagnose(expectation, reading);
  progress("reading the tracking");
  const written = tracker.written();
  const attribution = tracker.attribute(reading.wrong);
  for (const byte of reading.evidence?.first ?? []) {
    const index = whole.byteOffset + byte.offset - layout.offset;
    if (byte.kind !== "outOfBounds") Object.assign(byte, tracker.writerOf(index));
  }

  const xcds = device.shared(probeXcds);
  const perAid = xcdsPerAid(device.backend.arch(device.index), xcds.length);
  const rows = written.map((bytes, id) => ({ bytes, mismatches: attribution.mismatches[id] }));
  const findings = findingsOf(expectation, reading);
  findings.xcds = rows.slice(0, UNKNOWN)
    .map((row, id) => ({ id, ...row, ...perAid && { aid: Math.floor(id / perAid) } }))
    .filter(({ bytes, mismatches }) => bytes + mismatches > 0);
  if (written[UNKNOWN] > 0) findings.unknownWriter = rows[UNKNOWN];
  if (tracker.perWorkgroup) findings.trackedPerWorkgroup = true;

  const diagnosis = verdict?.diagnosis ?? diagnoseRecords(tracker, written[UNKNOWN]);
  if (!diagnosis) return findings;
  if (verdict?.confirmed && tracker.misread) {
    diagnosis.summary += " No XCD is named: two reads of the tracking disagreed.";
  } else if (verdict?.confirmed) {
    const repeat = repeater(expectation, write, tracker, reading.wrong);
    const { xcds: named, reason } = blame(attribution, written, xcds, repeat);
    diagnosis.xcds = named;
    diagnosis.summary += ` ${reason}`;
  }
  return { ...findings, diagnosis };
}

/** Runs a tracked write. The verdict is a plain download, before anything else reads the device. */
export function examineWrite(expectation: OnDevice, write: Writer): Findings {
  const { whole, layout } = expectation;
  using tracker = new Tracker(spanOf(whole).allocation.scope, layout.width);
  progress(`writing ${formatSize(layout.width)}`);
  run(expectation, write, tracker, 0);
  progress(`checking ${formatSize(whole.byteLength)}`);
  return expectStep(
    expectation,
    () => investigate(expectation, write, tracker, scan(expectation, true)),
    tracker.writers,
  );
}
