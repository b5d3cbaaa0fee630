/** One of HIP's executable graphs. */

import { hipError_t } from "../../../ffi/hip/mod.ts";
import { HipError } from "../errors.ts";
import { formatSize } from "../format.ts";
import { aside } from "../observer.ts";
import { OUT64 } from "../out.ts";
import type { Scope } from "../scope.ts";
import type { StreamState } from "../stream_state.ts";

// The runtime keeps kernel arguments in device memory, which it takes a block at a time.
const SPARE_BYTES = 2 ** 21;
const BYTES_PER_NODE = 512;

/** Throws if the runtime could run out of memory for these nodes, since it would not say so. */
export function requireMemory(scope: Scope, call: string, nodes: number): void {
  if (!scope.repairs(scope.bugsFor("check-memory"))) return;
  const { freeBytes } = aside(() => scope.device.memory());
  const needed = SPARE_BYTES + nodes * BYTES_PER_NODE;
  if (freeBytes >= needed) return;
  const detail = `it may need ${formatSize(needed)} of device memory, and ${
    formatSize(freeBytes)
  } is free`;
  throw new HipError(call, hipError_t.hipErrorOutOfMemory, detail);
}

export class Executable implements Disposable {
  readonly handle: bigint;
  readonly #scope: Scope;

  constructor(scope: Scope, graph: bigint, nodes: number) {
    requireMemory(scope, "hipGraphInstantiate", nodes);
    const status = scope.device.enter().hipGraphInstantiate(OUT64, graph, null, null, 0n);
    scope.ok("hipGraphInstantiate", status);
    this.handle = OUT64[0];
    this.#scope = scope;
  }

  /** Whether a launch may still be running. */
  get isBusy(): boolean {
    return this.#scope.device.runtime.usersOf(this).some((stream) => !stream.isDone());
  }

  queue(call: "hipGraphLaunch" | "hipGraphUpload", stream: StreamState): void {
    stream.retain(this, 0);
    this.#scope.ok(call, stream.device.enter()[call](this.handle, stream.handle));
  }

  [Symbol.dispose](): void {
    const { device } = this.#scope;
    // Before 6.2, the runtime frees a launch that is still running.
    for (const stream of device.runtime.usersOf(this)) stream.drain();
    this.#scope.ok("hipGraphExecDestroy", device.enter().hipGraphExecDestroy(this.handle));
  }
}
