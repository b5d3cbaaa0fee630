/**
 * Telling the device's writes to host memory from JavaScript's. The recorder waits for work that
 * may make such writes, so that any change between two calls is JavaScript's.
 */

import { type HipApi, hipError_t } from "../../../ffi/hip/mod.ts";
import type { Call } from "../trace/decode.ts";
import { parameterOfType } from "../trace/traits.ts";

/** Work that takes longer than this may be waiting for the case to go on. */
const PATIENCE_MS = 2000;
const PAUSE_MS = 0.1;
const NEVER = new Int32Array(new SharedArrayBuffer(4));

/** The stream that a call takes, if it takes one. */
export function streamOf({ name, args }: Call): bigint | undefined {
  const arg = args[parameterOfType(name, "hipStream_t")];
  return arg === undefined ? undefined : BigInt(arg as bigint);
}

/** Whether a call gives its memory to a graph or to the device, for use at any later time. */
export function isStored({ name, traits }: Call): boolean {
  const takes = (type: string): boolean => parameterOfType(name, type) >= 0;
  return traits.maps || takes("hipGraph_t") || takes("hipGraphNode_t");
}

/** The streams whose work may be writing host memory. */
export class QueuedWork {
  readonly #api: HipApi;
  readonly #busy = new Set<bigint>();
  readonly #capturing = new Set<bigint>();
  /** A stream with a JavaScript function on it cannot be waited for on JavaScript's thread. */
  hasCallbacks = false;

  /** `api` is the table itself, whose calls are not recorded. */
  constructor(api: HipApi) {
    this.#api = api;
  }

  /** Whether a call's memory is stored, or becomes so by being captured. */
  keeps(call: Call): boolean {
    return isStored(call) || streamOf(call) !== undefined && this.#capturing.size > 0;
  }

  /** Whether some of that work was unfinished when last asked about. */
  get isBusy(): boolean {
    return this.#busy.size > 0;
  }

  /** Takes a call that has returned. If its stream's work may write host memory, waits for it. */
  follow(call: Call, succeeded: boolean, writesHost: boolean): void {
    const { capture, releases, resets, polls } = call.traits;
    const stream = streamOf(call);
    if (capture === "begins" && succeeded) this.#capturing.add(stream!);
    if (capture === "ends") this.#capturing.delete(stream!);
    if (resets) this.#busy.clear();
    if (releases && call.args[0] === stream) return void this.#busy.delete(stream!);
    if (this.hasCallbacks || this.#capturing.size > 0) return;

    const deadline = performance.now() + (this.isBusy ? 0 : PATIENCE_MS);
    if (succeeded && writesHost && stream !== undefined && !polls) this.#busy.add(stream);
    while (true) {
      for (const one of this.#busy) {
        if (this.#api.hipStreamQuery(one) !== hipError_t.hipErrorNotReady) this.#busy.delete(one);
      }
      if (!this.isBusy || performance.now() >= deadline) return;
      Atomics.wait(NEVER, 0, 0, PAUSE_MS);
    }
  }
}
