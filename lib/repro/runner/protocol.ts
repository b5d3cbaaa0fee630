/** What a script's own process and its workers say to each other. */

import type { Piece } from "../cpp/draft.ts";
import type { OpenOptions } from "../../gpu/gpu.ts";
import type { CaseReport, DeviceReport, Environment } from "../report/schema.ts";

/** The last argument of a worker's command line, followed by its job as JSON. */
export const WORKER_FLAG = "--worker=";

/** Begins a message on a worker's standard output. Anything else there is the case's own. */
export const MARKER = "\x1edeno-hip ";

/** What one worker is to do. */
export interface Job {
  readonly runtime: OpenOptions;
  readonly device: number;
  /** The first of the selected cases to run. */
  readonly from: number;
  /** A case to record for export, instead of running any other. */
  readonly record?: Pick<CaseReport, "scenario" | "name">;
  /** The process to die with. */
  readonly parent: number;
  readonly seed: number;
}

/** What a worker reports, in about this order. */
export type Message =
  | { type: "usage" | "unavailable"; text: string }
  | { type: "loaded"; environment: Partial<Environment>; deviceCount: number }
  | { type: "opened"; device: DeviceReport }
  | { type: "start"; index: number; case: Omit<CaseReport, "device" | "status"> }
  | { type: "progress"; text: string }
  | { type: "piece"; piece: Piece }
  | { type: "trial"; index: number; report: CaseReport; first: boolean; last: boolean }
  /** The process is spent, and another should go on from this case. */
  | { type: "spent"; from: number }
  | { type: "done"; xcdCount?: number };
