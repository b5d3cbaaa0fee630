/** What a row is, and what it is given. */

import type { BackendName } from "../mod.ts";
import type { Result } from "./result.ts";

export const MIB = 2 ** 20;
export const GIB = 2 ** 30;

/** The settings of one run, which every row's process shares. */
export interface Setup {
  readonly backend: BackendName;
  readonly arch: string;
  readonly device: string;
  /** Sizes and counts are divided by this. */
  readonly shrink: number;
  /** The source of the C++ program that `poison_offset` reproduces. */
  readonly original?: string;
  /** A folder that lasts as long as the run. */
  readonly scratch: string;
}

export interface Bench extends Setup {
  /** A size or a count, shrunk. */
  scaled(full: number, least?: number): number;
  report(result: Result): void;
}

/** Measures, and throws if the work that it timed gave a wrong result. */
export type Row = (bench: Bench) => void | Promise<void>;

/** The path of a file, from this folder. */
export function pathOf(relative: string): string {
  return `${import.meta.dirname}/${relative}`;
}
