/** Everything that a graph's nodes point at. Holding it here keeps it from being collected. */

import { ResourceState } from "../resource.ts";
import type { Runtime } from "../runtime.ts";
import { HostCall } from "./host.ts";
import type { Operation } from "./operation.ts";

/** Something that HIP knows only by its address, and that has to outlive every launch. */
type Reference = ResourceState | ArrayBufferView | HostCall;

export class References {
  readonly hostCalls: Set<HostCall> = new Set();
  readonly arrays: Set<ArrayBufferView> = new Set();
  readonly #counts = new Map<Reference, { count: number }>();
  readonly #runtime: Runtime;
  #checkedAt = -1;

  /** Throws if anything is gone already. */
  constructor(runtime: Runtime, operations: readonly Operation[]) {
    this.#runtime = runtime;
    for (let i = 0; i < operations.length; i++) this.count(operations[i], 1);
    this.requireLive();
  }

  /** Adds or removes what an operation points at. */
  count(operation: Operation, change: 1 | -1): void {
    switch (operation.kind) {
      case "memset":
        return this.#count(operation.span.allocation, change);
      case "copy":
        return [operation.from, operation.to].forEach(({ owner }) => this.#count(owner, change));
      case "kernel":
        this.#count(operation.kernel.module, change);
        return operation.allocations.forEach((it) => this.#count(it, change));
      case "host":
        return this.#count(operation, change);
      case "record":
      case "wait":
        return this.#count(operation.event, change);
      case "malloc":
      case "free":
        return this.#count(operation.allocation, change);
      case "child":
        return operation.snapshot.operations.forEach((it) => this.count(it, change));
    }
  }

  /** Throws if anything is gone. */
  requireLive(): void {
    for (const { buffer } of this.arrays) {
      if (!(buffer as ArrayBuffer).detached) continue;
      throw new TypeError("The graph uses an array whose buffer was disposed or moved");
    }
    if (this.#checkedAt === this.#runtime.disposals) return;
    for (const it of this.#counts.keys()) if (it instanceof ResourceState) it.requireForGraph();
    this.#checkedAt = this.#runtime.disposals;
  }

  #count(reference: Reference, change: 1 | -1): void {
    let counter = this.#counts.get(reference);
    if (!counter) {
      this.#counts.set(reference, counter = { count: 0 });
      if (reference instanceof HostCall) this.hostCalls.add(reference);
      else if (ArrayBuffer.isView(reference)) this.arrays.add(reference);
    }
    if ((counter.count += change) > 0) return;
    this.#counts.delete(reference);
    this.arrays.delete(reference as ArrayBufferView);
  }
}
