/** A sample of memory through the copy engine, each way, with a kernel as the other party. */

import { formatHex, formatSize, plural } from "../../gpu/format.ts";
import { linear } from "../../gpu/memory/span.ts";
import { asRead, findingsOf } from "../diagnose.ts";
import type { Diagnosis, Findings } from "../findings.ts";
import { scan } from "../scan.ts";
import { foundSoFar } from "../steps.ts";
import { distrustOfCopies, type Patience } from "./inquiry.ts";
import { TILE } from "./kernels.ts";
import { SAMPLE_TILES, type TileRange, type Tiles } from "./tiles.ts";

/** How often a copy must fail the same way, with the kernels right throughout, to be blamed. */
const FAILURES = 3;
const PROVEN =
  "It recurs, while kernels write and read the same memory right, so the copy path is at fault.";
const UNPROVEN = "It did not recur in the same way, so nothing is named.";
const UNMOVED = { rotation: 0 };

interface Miscopy {
  /** Absent if a kernel and the copies disagree in a way that fits neither direction. */
  readonly direction?: "upload" | "download";
  readonly findings: Findings;
}

/** The sample of a round. It moves through memory from one round to the next. */
export function sampleOf(memory: Tiles, round: number): TileRange {
  const count = Math.min(SAMPLE_TILES, memory.count);
  return { first: round * count % (memory.count - count + 1), count };
}

function download(memory: Tiles, window: TileRange): Findings {
  const whole = memory.view(window);
  const layout = linear(whole.byteOffset, whole.byteLength);
  // A clean round ends on the plain address pattern, which is the quickest to compare with.
  const { seed, mask } = memory.pattern;
  const expectation = { whole, layout, content: mask ? memory.expected(window) : { seed } };
  return findingsOf(expectation, scan(expectation));
}

/** Memory must hold a pattern that a kernel has just found right. */
function copyBothWays(memory: Tiles, window: TileRange): Miscopy | undefined {
  let findings = download(memory, window);
  if (findings.evidence) {
    return { direction: memory.verify(16, UNMOVED, window) ? "download" : undefined, findings };
  }
  memory.upload(window);
  if (memory.verify(16, UNMOVED, window)) return undefined;
  findings = download(memory, window);
  return { direction: findings.evidence ? "upload" : undefined, findings };
}

function diagnosed(
  { direction, findings }: Miscopy,
  window: TileRange,
  why = "",
): Findings {
  const sample = `the ${formatSize(window.count * TILE)} at offset ${
    formatHex(window.first * TILE)
  }`;
  const wrong = plural(findings.mismatches.total, "wrong byte");
  const what = !direction
    ? `A kernel and a copy disagreed about ${sample}.`
    : direction === "upload"
    ? `An upload to ${sample} left ${wrong}.`
    : `A download of ${sample} had ${wrong}, but a kernel found the memory right.`;
  const { bit } = asRead(findings);
  const diagnosis: Diagnosis = {
    kind: direction === "upload" ? "corrupted" : "bad-readback",
    ...why === PROVEN && { suspect: "copy-path" },
    xcds: [],
    ...bit !== undefined && { bit },
    summary: `${what} ${why}`.trim(),
  };
  return { ...findings, diagnosis };
}

/** Copies a window out and in, after a clean phase. Gives findings if either went wrong. */
export function testCopies(
  memory: Tiles,
  window: TileRange,
  patience?: Patience,
): Findings | undefined {
  const first = copyBothWays(memory, window);
  if (!first) return undefined;
  const distrust = distrustOfCopies(memory);
  if (distrust || !patience) return diagnosed(first, window, distrust);
  foundSoFar(diagnosed(first, window));
  let failures = 1;
  for (let tries = 0; first.direction && failures < FAILURES && patience(tries); tries++) {
    memory.reseed(memory.pattern.seed, { rotation: tries });
    if (!memory.verify(16, UNMOVED)) break;
    if (copyBothWays(memory, window)?.direction === first.direction) failures++;
  }
  return diagnosed(first, window, failures === FAILURES ? PROVEN : UNPROVEN);
}
