/** How the cases are declared, and how one becomes a case of the runner's. */

import {
  type Case,
  type CaseBody,
  type CaseContext,
  formatSize,
  KNOWN_BUGS,
  type KnownBug,
  type KnownBugEntry,
  open,
  type ThreadContext,
} from "../../mod.ts";
import type { Trait } from "../fuzz_graph/traits.ts";
import type { Point } from "../sweep/point.ts";

interface Body {
  /** Fails, crashes or hangs if the bug is present. */
  readonly run: CaseBody;
  /** Where `run` needs `gpu.raw`: the same through the library. */
  readonly throughLibrary?: CaseBody;
  /** The body of the threads that `run` starts. */
  readonly thread?: (context: ThreadContext) => unknown;
  /** It may leave the process running, but damaged. */
  readonly isolated?: boolean;
  /** The memory that it needs, if that is a lot. */
  readonly needs?: "all" | { readonly deviceBytes: number; readonly hostBytes?: number };
}

/** A listed bug's one case. */
export interface BugCase extends Body {
  readonly name: string;
  /** The fuzzer puts a failure down to this bug if its shrunk graph has all of one of these lists. */
  readonly graphs?: readonly (readonly Trait[])[];
  /** The sweep does so if its memset is one of these. The last such bug in the list wins. */
  readonly memsets?: (point: Point) => boolean;
}

export type BugCases = Partial<Record<KnownBug, BugCase>>;

/** A case of a bug that no tested release has, or another form of a listed one. */
export type ReportedCase =
  & Body
  & ({ readonly knownBug: KnownBug } | Pick<KnownBugEntry, "symptom" | "source" | "remark">);

/** Such cases, by name. */
export type ReportedCases = Readonly<Record<string, ReportedCase>>;

/** Left free, for the runtime and for the checks. */
const SPARE_BYTES = 2 ** 28;

/** The address of a report on GitHub. */
export function report(repository: string, number: number): string {
  return `https://github.com/${repository}/issues/${number}`;
}

function notesOf(one: ReportedCase): string[] {
  const { symptom, source, remark, versions = [] }: Partial<KnownBugEntry> = "knownBug" in one
    ? KNOWN_BUGS[one.knownBug]
    : one;
  return [
    `Bug: ${symptom}`,
    `Source: ${source}`,
    versions.length > 0
      ? `Seen on HIP ${versions.join(", ")}, under a software device.`
      : "It has not been seen on a tested release.",
    ...remark ? [remark] : [],
  ];
}

function freeHostBytes(): number {
  const { state } = Deno.permissions.querySync({ name: "sys", kind: "systemMemoryInfo" });
  return state === "granted" ? Deno.systemMemoryInfo().available : Infinity;
}

function requireMemory({ gpu, skip }: CaseContext, { needs }: Body, maxBytes: number): void {
  if (!needs) return;
  const { freeBytes } = gpu.memory();
  const { deviceBytes, hostBytes = 0 } = needs === "all" ? { deviceBytes: freeBytes } : needs;
  const mib = (bytes: number): string => formatSize(Math.floor(bytes / 2 ** 20) * 2 ** 20);
  const total = deviceBytes + hostBytes;
  if (total > maxBytes) skip(`It needs ${mib(total)}, which is above --max-memory.`);
  if (needs === "all") return;
  if (deviceBytes + SPARE_BYTES > freeBytes) {
    skip(`It needs ${mib(deviceBytes + SPARE_BYTES)} of device memory; ${mib(freeBytes)} is free.`);
  }
  // Where device memory is the host's, running out would look like a crash of the runtime.
  if (total + SPARE_BYTES > freeHostBytes()) {
    skip(
      `It may need ${mib(total + SPARE_BYTES)} of host memory; ${mib(freeHostBytes())} is free.`,
    );
  }
}

/** How to run the cases. */
export interface Settings {
  /** A case that needs more memory than this is skipped. */
  readonly maxBytes: number;
  /** Through `open()`'s defaults, with which no case should go wrong. */
  readonly repaired: boolean;
}

export function caseOf(one: ReportedCase, { maxBytes, repaired }: Settings): Case {
  return {
    isolated: one.isolated && !repaired,
    thread: one.thread,
    notes: notesOf(one),
    ..."knownBug" in one && { knownBug: one.knownBug },
    async run(context) {
      requireMemory(context, one, maxBytes);
      if (!repaired) return await one.run(context);
      using gpu = open({ backend: context.gpu.backend, device: context.gpu.index });
      await (one.throughLibrary ?? one.run)({ ...context, gpu });
    },
  };
}
