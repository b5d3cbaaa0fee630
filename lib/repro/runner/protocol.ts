/** What a script's own process and its workers say to each other. */

import type { BackendName, UnavailableCause } from "../../../ffi/backend.ts";
import type { CaseReport, DeviceReport, Environment } from "../report/schema.ts";
import type { CaseContext } from "./scenario.ts";

/** The last argument of a worker's command line. Its job is on its standard input, as JSON. */
export const WORKER_FLAG = "--as-worker";

/** The name of a `Worker` that runs a case's threads. */
export const THREAD_NAME = "deno-hip thread";

/** Begins a message on a worker's standard output. Anything else there is the case's own. */
export const MARKER = "\x1edeno-hip ";

/** The runtime to load. What is left out comes from the environment, or is detected. */
export interface RuntimeChoice {
  readonly backend?: BackendName;
  readonly library?: string;
  /** Faults to plant in `sim`. */
  readonly faults?: string;
}

/** What one worker is to do. */
export interface Job {
  readonly runtime: RuntimeChoice;
  readonly device: number;
  /** The first of the selected cases to run. */
  readonly from: number;
  /** A case to run again, instead of any other. One for export is recorded. */
  readonly only?: Pick<CaseReport, "scenario" | "name"> & NonNullable<CaseContext["rerun"]>;
  /** It is to list the ROCm libraries, and run nothing. */
  readonly inventory?: boolean;
  /** The process to die with. */
  readonly parent: number;
  readonly seed: number;
}

/** The ROCm libraries that a worker loaded, or why it could not. */
export type Libraries = Pick<Environment, "libraries" | "libraryError">;

/** What a worker reports, in about this order. */
export type Message =
  | { type: "usage"; text: string }
  | { type: "unavailable"; text: string; reason?: UnavailableCause }
  | { type: "libraries"; found: Libraries }
  | { type: "loaded"; environment: Partial<Environment>; deviceCount: number }
  | { type: "opened"; device: DeviceReport }
  | { type: "start"; index: number; report: CaseReport; long?: boolean }
  | { type: "progress"; text: string }
  /** What the trial's report would be now, in case it never ends. */
  | { type: "so-far"; report: CaseReport }
  /** What the recorder for export has to say, and on which of the case's threads. */
  | { type: "recorded"; data: unknown; thread?: number }
  | { type: "trial"; index: number; report: CaseReport; first: boolean; last: boolean }
  /** The process is spent, and another should go on from this case. */
  | { type: "spent"; from: number }
  | { type: "done"; xcdCount?: number };

/** Sends a message from any thread of a worker. An address in it becomes text. */
export function send(message: Message): void {
  const json = JSON.stringify(message, (_, it) => typeof it === "bigint" ? String(it) : it);
  console.log("%s", MARKER + json);
}
