/** Everything that a graph's nodes point at. Holding it here keeps it from being collected. */

import { Resource } from "../resource.ts";
import type { Runtime } from "../runtime.ts";
import { HostCall } from "./host.ts";
import type { Use } from "./node.ts";

/** @internal */
export class Uses {
  readonly hostCalls: Set<HostCall> = new Set();
  readonly arrays: Set<ArrayBufferView> = new Set();
  readonly #counts = new Map<Use, number>();
  readonly #runtime: Runtime;
  #checkedAt = -1;

  constructor(runtime: Runtime) {
    this.#runtime = runtime;
  }

  add(uses: Iterable<Use>): void {
    for (const use of uses) {
      const count = this.#counts.get(use) ?? 0;
      this.#counts.set(use, count + 1);
      if (count > 0) continue;
      if (use instanceof HostCall) this.hostCalls.add(use);
      else if (ArrayBuffer.isView(use)) this.arrays.add(use);
    }
  }

  remove(uses: Iterable<Use>): void {
    for (const use of uses) {
      const count = this.#counts.get(use)! - 1;
      this.#counts.set(use, count);
      if (count > 0) continue;
      this.#counts.delete(use);
      this.arrays.delete(use as ArrayBufferView);
    }
  }

  list(): Use[] {
    return [...this.#counts.keys()];
  }

  /** Throws if anything is gone. */
  requireLive(): void {
    for (const { buffer } of this.arrays) {
      if (!(buffer as ArrayBuffer).detached) continue;
      throw new TypeError("The graph uses an array whose buffer was disposed or moved");
    }
    if (this.#checkedAt === this.#runtime.disposals) return;
    for (const use of this.#counts.keys()) if (use instanceof Resource) use.requireForGraph();
    this.#checkedAt = this.#runtime.disposals;
  }
}
