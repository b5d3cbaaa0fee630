/** What a check finds. These shapes are stored in JSON reports, so fields are only ever added. */

/** Exact counts of wrong bytes. `total` is the sum of the other three. */
export interface Mismatches {
  /** All wrong bytes. */
  total: number;
  /** Bytes that should have been written and still hold the poison. */
  stillPoison: number;
  /** Bytes that should have been written and hold some other wrong value. */
  corrupted: number;
  /** Bytes that should not have been written and no longer hold the poison. */
  outOfBounds: number;
}

/** One wrong byte. */
export interface WrongByte {
  /** Bytes from the start of the checked buffer. */
  offset: number;
  /** What it should hold. */
  expected: number;
  /** What was read. */
  actual: number;
  /** Which of the counts it belongs to. */
  kind: "stillPoison" | "corrupted" | "outOfBounds";
  /** The XCD that wrote it, if that is known. */
  xcd?: number;
  /** The compute unit that wrote it, if that is known: on MI300, shader engine * 16 + CU. */
  cu?: number;
}

/** What the wrong bytes have in common. */
export interface Regularity {
  /** They make up whole 128-byte lines, as far as the written range reaches. */
  wholeLines?: true;
  /** Their layout repeats at this distance. */
  periodBytes?: number;
  /** They all lie within 16 bytes of a row's start or end, or all between rows. */
  only?: "heads" | "tails" | "heads-and-tails" | "padding";
}

/** Wrong bytes by place. A linear buffer has one row of cells; a pitched one is two-dimensional. */
export interface MemoryMap {
  /** Cells across. At most 256. */
  columns: number;
  /** Cells down. At most 64. */
  rows: number;
  /** Bytes across one cell. */
  cellBytes: number;
  /** Buffer rows down one cell. */
  cellRows: number;
  /** The distance between buffer rows. Absent for a linear buffer. */
  pitchBytes?: number;
  /** Wrong bytes in each cell, row by row. */
  counts: number[];
}

/** Where and how the bytes are wrong. Its size is bounded however many there are. */
export interface Evidence {
  /** The size of the checked buffer. Offsets count from its start. */
  byteLength: number;
  /** The byte that it was poisoned with, if it was. */
  poison?: number;
  /** The number of separate runs of wrong bytes. */
  rangeCount: number;
  /** The first runs, each from `start` up to but not including `end`. */
  ranges: { start: number; end: number }[];
  /** The first wrong bytes. */
  first: WrongByte[];
  /** For bits 0 to 7, the number of corrupted bytes in which that bit is wrong. */
  flippedBits: number[];
  /** What the wrong bytes have in common. */
  regularity: Regularity;
  /** Wrong bytes by place. */
  map: MemoryMap;
}

/** What one XCD wrote. */
export interface XcdCount {
  /** The id in its hardware register. */
  id: number;
  /** The bytes that it wrote. */
  bytes: number;
  /** How many of them are wrong. */
  mismatches: number;
  /** How many of its tracking records are damaged or missing, as its other records show. */
  badRecords?: number;
  /** The base die that it sits on, for parts whose layout is known. */
  aid?: number;
}

/**
 * What the evidence lays a failure on. The first four are hardware. `kernel` is the program's own,
 * and `ordering` is a missing wait, in the program or in the runtime.
 */
export type Suspect =
  | "writing-xcd"
  | "reading-xcd"
  | "memory"
  | "copy-path"
  | "kernel"
  | "ordering";

/** Memory that is wrong whoever writes or reads it. */
export interface BadRange {
  /** Bytes from the start of the checked memory. */
  start: number;
  /** Just past the last wrong byte. */
  end: number;
  /** The device address of `start`, in hexadecimal. It is virtual, and holds for that run only. */
  address: string;
  /** The bits of a byte, from 0 to 7, that were wrong. */
  bits: number[];
}

/** What the evidence supports. */
export interface Diagnosis {
  /**
   * What went wrong. `bad-readback` means that memory is right and a read of it was not.
   * `late-write` means that memory still held the poison when it was read, and was right later.
   */
  kind: "lost-write" | "corrupted" | "out-of-bounds" | "bad-readback" | "late-write";
  /** Absent unless the evidence rules out the rest. */
  suspect?: Suspect;
  /** The XCDs that the fault follows. Empty unless the evidence names some. */
  xcds: number[];
  /** The bit that is wrong in every corrupted byte, if there is just one. */
  bit?: number;
  /** The sizes in bytes of the stores or loads that failed, where they are known. */
  widths?: number[];
  /** The first bad ranges, where the suspect is `memory`. */
  ranges?: BadRange[];
  /** The diagnosis in plain sentences, with its doubts. */
  summary: string;
}

/** The outcome of one check. It passed if it has no `diagnosis` and no mismatches. */
export interface Findings {
  /** The bytes that were compared with the expected value. */
  bytesChecked: number;
  /** The bytes around them that were confirmed to be still poison. */
  guardBytesChecked: number;
  /** The counts from the first read. */
  mismatches: Mismatches;
  /** One row for each XCD that wrote. Absent where writers were not tracked. */
  xcds?: XcdCount[];
  /**
   * Bytes whose tracking record is damaged or missing, or all of them on a target whose XCDs are
   * unknown, and how many of them are wrong.
   */
  unknownWriter?: { bytes: number; mismatches: number };
  /** Tracking was by workgroup, since two words for each byte did not fit in device memory. */
  trackedPerWorkgroup?: true;
  /** Present if a download had any wrong byte. */
  evidence?: Evidence;
  /** Present if the check failed, unless it only counted on the device. */
  diagnosis?: Diagnosis;
}
