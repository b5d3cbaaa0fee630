/** Made-up reports. None of them comes from hardware. */

import type { Diagnosis, Evidence, Suspect, XcdCount } from "../../../../lib/check/findings.ts";
import { type CaseReport, type Report, summarize } from "../../../../lib/repro/report/schema.ts";

/** Text that would break a terminal, an XML parser or a page if it got through as it is. */
export const HOSTILE = "<script>x</script>\"'&]]>\x00\x1b[2J\x07\x9b\r\ud800\u202e\uffff😀";

/** Any control character other than a newline. */
export const CONTROL = /[^\P{Cc}\n]|[\p{Cs}\u202e]/u;

const VERDICT = "Writes by XCD 5 were lost. The fault followed it to new addresses when the " +
  "mapping was rotated, and the old addresses were good when other XCDs wrote them.";

const EVIDENCE: Evidence = {
  byteLength: 4_194_304,
  poison: 0xde,
  rangeCount: 64,
  ranges: [0, 1, 2, 3, 4].map((n) => ({ start: 0x503 + n * 0x3800, end: 0x583 + n * 0x3800 })),
  first: [0x503, 0x504, 0x505, 0x506].map((offset) => (
    { offset, expected: 0x42, actual: 0xde, kind: "stillPoison", xcd: 5, cu: 17 }
  )),
  flippedBits: [0, 0, 0, 0, 0, 0, 0, 0],
  regularity: { wholeLines: true, periodBytes: 14_336 },
  map: {
    columns: 256,
    rows: 1,
    cellBytes: 16_384,
    cellRows: 1,
    counts: Array.from({ length: 256 }, (_, cell) => cell < 64 ? 128 : 0),
  },
};

/** Eight XCDs, of which `faulty` lost some bytes. */
export function xcdCounts(faulty?: number): XcdCount[] {
  return Array.from({ length: 8 }, (_, id) => (
    { id, aid: id >> 1, bytes: 524_288, mismatches: id === faulty ? 8192 : 0 }
  ));
}

/** A case that passed. */
export function passing(changes: Partial<CaseReport> = {}): CaseReport {
  return {
    scenario: "poison_offset",
    name: "offset 0",
    device: 0,
    status: "pass",
    checks: 1,
    seconds: 0.25,
    bytesChecked: 4_194_304,
    guardBytesChecked: 512,
    mismatches: { total: 0, stillPoison: 0, corrupted: 0, outOfBounds: 0 },
    ...changes,
  };
}

/** A case in which XCD 5 lost writes. */
export function failing(changes: Partial<CaseReport> = {}): CaseReport {
  return passing({
    name: "offset 3",
    status: "fail",
    reason: VERDICT,
    mismatches: { total: 8192, stillPoison: 8192, corrupted: 0, outOfBounds: 0 },
    xcds: xcdCounts(5),
    evidence: EVIDENCE,
    diagnosis: { kind: "lost-write", xcds: [5], summary: VERDICT },
    ...changes,
  });
}

/** A screen that passed. */
export function screen(changes: Partial<CaseReport> = {}): CaseReport {
  const coverage = {
    memoryBytes: 2 ** 32,
    rounds: 2,
    bytesMoved: 2 ** 38,
    seconds: 0.125,
    widths: [1, 2, 4, 8, 16],
    xcds: [0, 1, 2, 3, 4, 5, 6, 7],
    atomics: true,
    copiedBytes: 2 ** 26,
  };
  return passing({ scenario: "screen", name: "memory", coverage, ...changes });
}

/** A failure that is laid on `suspect`, or on nothing. */
export function laidOn(suspect?: Suspect, more: Partial<Diagnosis> = {}): CaseReport {
  const diagnosis = { kind: "corrupted" as const, suspect, xcds: [], summary: "Wrong.", ...more };
  return failing({ reason: undefined, diagnosis });
}

/** A report of a failure that one switch cures, and that was exported. */
export function curedReport(text = "late"): Report {
  const result = passing({ scenario: "check_graph", name: text, status: "fail", reason: text });
  const tried = [
    { setting: "DEBUG_A=0", effect: text, outcome: "cures" as const, failed: 0, total: 8 },
    { setting: "DEBUG_B=1", effect: text, outcome: "fails" as const, failed: 1, total: 1 },
  ];
  return {
    ...reportOf([result], { os: text, cpu: text }),
    command: `deno run -A check_graph.ts ${text}`,
    env: { GPU_MAX_HW_QUEUES: text },
    switches: [{ ...result, baseline: { failed: 5, total: 6 }, tried }],
    export: {
      path: "r.cpp",
      source: `// ${text}`,
      compiler: "hipcc",
      runs: { failed: 9, total: 10 },
    },
  };
}

/** A case that wrote past the end of each row of a pitched buffer. */
export function overrun(): CaseReport {
  const summary = "Bytes past the end of each row were overwritten.";
  return passing({
    scenario: "sweep",
    name: "pitched node, 4-byte elements",
    status: "fail",
    reason: summary,
    mismatches: { total: 768, stillPoison: 0, corrupted: 0, outOfBounds: 768 },
    diagnosis: { kind: "out-of-bounds", xcds: [], summary },
    evidence: {
      ...EVIDENCE,
      byteLength: 4096,
      rangeCount: 12,
      ranges: [{ start: 672, end: 736 }],
      first: [{ offset: 672, expected: 0xde, actual: 0x42, kind: "outOfBounds" }],
      regularity: { only: "padding" },
      map: {
        columns: 8,
        rows: 16,
        cellBytes: 32,
        cellRows: 1,
        pitchBytes: 256,
        counts: Array.from(
          { length: 128 },
          (_, cell) => cell >= 16 && cell < 112 && [5, 6].includes(cell % 8) ? 32 : 0,
        ),
      },
    },
  });
}

/** Every writer against every reader, failing where XCD 1 wrote and XCD 2 read. */
export function pairs(xcdCount: number, device = 0): CaseReport[] {
  return Array.from({ length: xcdCount ** 2 }, (_, index) => {
    const pair = { writer: Math.floor(index / xcdCount), reader: index % xcdCount };
    const make = pair.writer === 1 && pair.reader === 2 ? failing : passing;
    return make({ scenario: "xcd_pairs", name: `${pair.writer} to ${pair.reader}`, device, pair });
  });
}

/** A report of these cases, with a device for each that they name. */
export function reportOf(
  cases: CaseReport[],
  environment: Partial<Report["environment"]> = {},
): Report {
  const devices = [...new Set(cases.map(({ device }) => device))].map((index) => (
    {
      index,
      name: "Made-up GPU",
      arch: "gfx942",
      busId: `0000:0${index}:00.0`,
      xcdCount: 8,
      memoryBytes: 8 * 2 ** 30,
    }
  ));
  return {
    schema: 1,
    environment: {
      host: "node01",
      backend: "amd",
      library: "libamdhip64.so.6",
      runtimeVersion: "6.3.42134",
      devices,
      ...environment,
    },
    cases,
    summary: summarize(cases),
  };
}

/** A report with {@link HOSTILE} in every text, and in numbers as a damaged file could have it. */
export function hostileReport(): Report {
  const names = { scenario: HOSTILE, name: HOSTILE, reason: HOSTILE, notes: [HOSTILE] };
  const number = HOSTILE as unknown as number;
  const cases = [
    failing({ ...names, xcds: [{ id: number, bytes: number, mismatches: number, aid: number }] }),
    passing({ ...names, status: "crash", log: HOSTILE, pair: { writer: number, reader: 0 } }),
    passing({ ...names, status: "skip", device: number }),
    passing(names),
  ];
  return {
    ...curedReport(HOSTILE),
    ...reportOf(cases, {
      host: HOSTILE,
      library: HOSTILE,
      notice: HOSTILE,
      variables: { [HOSTILE]: HOSTILE },
      devices: [{ index: 0, name: HOSTILE }],
    }),
    groups: [
      { ...names, title: HOSTILE, count: number, smallest: HOSTILE, device: 0, command: HOSTILE },
    ],
    error: HOSTILE,
  };
}

/** A temporary folder that holds these files. */
export function folderOf(files: Record<string, string>): { path: string } & Disposable {
  const path = Deno.makeTempDirSync();
  for (const [name, text] of Object.entries(files)) Deno.writeTextFileSync(`${path}/${name}`, text);
  return { path, [Symbol.dispose]: () => Deno.removeSync(path, { recursive: true }) };
}
