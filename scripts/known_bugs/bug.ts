/** What is recorded of each bug, and how that becomes a case. */

import { type Case, type CaseBody, type CaseContext, formatSize } from "../../mod.ts";

/** The releases on which the cases have been run, each over a software device. */
export const TRIED = ["6.0.2", "6.1.0", "6.3.3"] as const;

export const FUZZED = "fuzz_graph.ts found it.";

/** One bug. */
export interface Bug {
  /** What goes wrong. */
  readonly symptom: string;
  /** The public report, or the file of AMD's runtime. */
  readonly source: string;
  /** The releases on which the case has been seen to fail. */
  readonly seen: readonly typeof TRIED[number][];
  /** In what other setting it has been, if those are none. */
  readonly seenOnly?: string;
  /** It shows only on some runs. */
  readonly intermittent?: boolean;
  /** Anything else that a reader of the result should know. */
  readonly remark?: string;
  /** It may crash, or damage the process. */
  readonly isolated?: boolean;
  /** The memory that it needs, if that is a lot. */
  readonly needs?: { readonly deviceBytes: number; readonly hostBytes?: number };
  /** Fails, crashes or hangs if the bug is present. */
  readonly run: CaseBody;
}

/** Bugs by the names of their cases. */
export type Bugs = Readonly<Record<string, Bug>>;

/** Left free, for the runtime and for the checks. */
const SPARE_BYTES = 2 ** 28;

/** The address of a report on GitHub. */
export function report(repository: string, number: number): string {
  return `https://github.com/${repository}/issues/${number}`;
}

/** A file of AMD's runtime, and the function or class in it. */
export function runtimeSource(path: string, name: string): string {
  return `ROCm/clr, ${path}, ${name}`;
}

function notesOf({ symptom, source, seen, seenOnly, intermittent, remark }: Bug): string[] {
  const where = seen.length > 0 ? `on HIP ${seen.join(", ")}, under a software device` : seenOnly;
  return [
    `Bug: ${symptom}`,
    `Source: ${source}`,
    where ? `Seen to fail ${where}.` : "This case has not been seen to fail.",
    ...intermittent ? ["It shows only on some runs, so use --repeat."] : [],
    ...remark ? [remark] : [],
  ];
}

function freeHostBytes(): number {
  const { state } = Deno.permissions.querySync({ name: "sys", kind: "systemMemoryInfo" });
  return state === "granted" ? Deno.systemMemoryInfo().available : Infinity;
}

function requireMemory({ gpu, skip }: CaseContext, { needs }: Bug, maxBytes: number): void {
  if (!needs) return;
  const { deviceBytes, hostBytes = 0 } = needs;
  const mib = (bytes: number): string => formatSize(Math.floor(bytes / 2 ** 20) * 2 ** 20);
  const total = deviceBytes + hostBytes;
  if (total > maxBytes) skip(`It needs ${mib(total)}, which is above --max-memory.`);
  const { freeBytes } = gpu.memory();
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

/** A bug's case, which is skipped if it needs more memory than there is or than `maxBytes`. */
export function caseOf(bug: Bug, maxBytes: number): Case {
  return {
    isolated: bug.isolated,
    notes: notesOf(bug),
    run(context) {
      requireMemory(context, bug, maxBytes);
      return bug.run(context);
    },
  };
}
