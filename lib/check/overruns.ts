/** Under `open({ guardBytes })`, every check also looks for an overrun of any allocation. */

import { formatCount, plural } from "../gpu/format.ts";
import { type Guard, guardsOf } from "../gpu/memory/guards.ts";
import { POISON } from "../gpu/memory/pattern.ts";
import { linear } from "../gpu/memory/span.ts";
import type { Scope } from "../gpu/scope.ts";
import { examine, ifPossible } from "./diagnose.ts";
import { mismatchesOf } from "./evidence.ts";
import type { Findings } from "./findings.ts";
import { upload } from "./transfer.ts";

/** Checks a guard, and restores it if it is wrong, so that an overrun is reported once. */
function examineGuard({ buffer, side, view }: Guard): Findings {
  const untouched = { layout: linear(0, 0), content: Uint8Array.of(POISON), poison: POISON };
  const findings = examine({ whole: view, ...untouched });
  const { diagnosis, evidence, mismatches: { total } } = findings;
  if (diagnosis?.kind !== "out-of-bounds") return findings;
  upload(view, POISON);
  const offset = evidence!.first[0].offset +
    (side === "before" ? -view.byteLength : buffer.byteLength);
  const summary = `Something wrote ${plural(total, "byte")} ${side} the buffer of ` +
    `${plural(buffer.byteLength, "byte")} at 0x${buffer.address.toString(16)}, first at offset ` +
    `${formatCount(offset)}.`;
  // The evidence is left out, since its offsets would be taken for the checked buffer's.
  return { ...findings, evidence: undefined, diagnosis: { ...diagnosis, summary } };
}

/** Adds what the guards of a scope's allocations show to a check's own findings. */
export function withOverruns(scope: Scope, own: Findings): Findings {
  return guardsOf(scope).reduce((all, guard) => {
    const failed = all.diagnosis || all.mismatches.total > 0;
    const next = failed ? ifPossible(() => examineGuard(guard)) : examineGuard(guard);
    if (!next) return all;
    const { stillPoison, corrupted, outOfBounds } = all.mismatches;
    const summary = [all.diagnosis?.summary, next.diagnosis?.summary].filter(Boolean).join(" ");
    const diagnosis = all.diagnosis ?? next.diagnosis;
    return {
      ...all,
      guardBytesChecked: all.guardBytesChecked + next.guardBytesChecked,
      mismatches: mismatchesOf(stillPoison, corrupted, outOfBounds + next.mismatches.total),
      ...diagnosis && { diagnosis: { ...diagnosis, summary } },
    };
  }, own);
}
