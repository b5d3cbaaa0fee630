/** A phase's wrong bytes as findings, taken before anything overwrites them. */

import { asRead } from "../diagnose.ts";
import { Collector } from "../evidence.ts";
import type { Diagnosis, Evidence, Findings } from "../findings.ts";
import { xcdRows } from "../records.ts";
import { Bytes } from "../reference.ts";
import { ELSEWHERE } from "../runs.ts";
import { TILE } from "./kernels.ts";
import type { Phase } from "./round.ts";
import { holdsWrongBytes, readTile, type Survey } from "./survey.ts";
import { patternBytes, type Role, type Tiles } from "./tiles.ts";

/** A phase in which a kernel read wrong bytes. */
export class FailedPhase {
  readonly phase: Phase;
  readonly survey: Survey;
  /** Of the first wrong tiles, those that a download found wrong too, and those it found right. */
  readonly held: number[] = [];
  readonly misread: number[] = [];
  /** Whether most of the wrong bytes had the value that the write should have replaced. */
  readonly stale: boolean;
  readonly #memory: Tiles;
  readonly #evidence: Evidence;

  constructor(memory: Tiles, phase: Phase, survey: Survey) {
    this.#memory = memory;
    this.phase = phase;
    this.survey = survey;
    this.stale = survey.mismatches.stillPoison >= survey.mismatches.corrupted;
    for (const { tile } of survey.samples) {
      (holdsWrongBytes(memory, tile) ? this.held : this.misread).push(tile);
    }
    this.#evidence = this.#gather();
  }

  /** What went wrong, as far as the first look shows. */
  get kind(): Diagnosis["kind"] {
    if (this.held.length > 0) return this.stale ? "lost-write" : "corrupted";
    return this.stale ? "late-write" : "bad-readback";
  }

  /** The one bit that is wrong in the downloaded bytes, if there is just one. */
  get bit(): number | undefined {
    return this.kind === "corrupted" ? asRead(this.findings("writer")).bit : undefined;
  }

  /** The counts, with a row for each XCD in this role. */
  findings(role: Role): Findings {
    const { bytes, mismatches } = this.survey.shares[role];
    return {
      bytesChecked: this.#memory.byteLength,
      guardBytesChecked: 0,
      mismatches: this.survey.mismatches,
      ...xcdRows(this.#memory.device, bytes, mismatches),
      evidence: this.#evidence,
    };
  }

  /** The map covers every wrong byte. The rest comes from the first wrong tiles. */
  #gather(): Evidence {
    const { samples, shares, map, wrongTiles } = this.survey, memory = this.#memory;
    const collector = new Collector(memory.data.byteLength, 0, undefined, false);
    for (const { tile, ...sample } of samples) {
      // What a kernel misread is gone, but for the one byte that it noted.
      const { offset, actual, expected } = this.held.includes(tile) ? readTile(memory, tile) : {
        offset: sample.offset,
        actual: Uint8Array.of(sample.actual),
        expected: Uint8Array.of(sample.expected),
      };
      const { length } = actual;
      collector.add({
        offset,
        length,
        inside: true,
        place: () => ELSEWHERE,
        actual: new Bytes(actual),
        expected: new Bytes(expected),
        poison: new Bytes(patternBytes(memory.before, offset, length)),
      });
    }
    const { evidence } = collector.finish(undefined);
    for (const byte of evidence.first) {
      const tile = Math.floor((byte.offset - memory.shift) / TILE);
      const xcd = this.held.includes(tile) ? shares.writer.xcdAt(tile) : undefined;
      if (xcd !== undefined) byte.xcd = xcd;
    }
    const rangeCount = evidence.rangeCount + wrongTiles - samples.length;
    return { ...evidence, rangeCount, regularity: {}, map };
  }
}
