/**
 * The repair for graphs. HIP is given the enabled nodes as one flat chain, which every runtime gets
 * right. The chain is instantiated in parts, so that none is deep, and a change redoes only one.
 */

import { runAll } from "../errors.ts";
import type { CopyPlan } from "../memory/copy.ts";
import { fillLaunch } from "../memory/fill.ts";
import { patternOf } from "../memory/memset.ts";
import { OUT64 } from "../out.ts";
import type { Scope } from "../scope.ts";
import { Executable } from "./executable.ts";
import { addNode, hasOnePitch, type Operation } from "./operation.ts";
import { createGraph, destroyGraph } from "./query.ts";
import { operationBugs } from "./repair.ts";

const PART_NODES = 256;
/** With more old parts than this still running, a change waits for them. */
const MOST_RETIRED = 64;

/** What is queued on the stream to launch a graph. */
export type Launch = Executable | CopyPlan;

/** Appends an operation's work to a list, with child graphs laid flat. */
function flatten(operation: Operation, into: Operation[]): void {
  if (operation.kind === "child" && operation.snapshot) {
    const { order, operations } = operation.snapshot;
    for (const position of order) flatten(operations[position], into);
  } else if (operation.kind !== "empty") {
    into.push(operation);
  }
}

export class Chain implements Disposable {
  readonly #scope: Scope;
  readonly #order: Int32Array;
  readonly #workAt: (position: number) => readonly Operation[];
  /** The part that holds each position. */
  readonly #partOf: Int32Array;
  /** A part is missing from when it changes until the next launch. */
  readonly #parts: (Launch[] | undefined)[];
  #launches: Launch[] | undefined;
  #retired: Executable[] = [];

  /** `workAt` gives what a node is to do now, which is nothing if it is disabled. */
  constructor(scope: Scope, order: Int32Array, workAt: (position: number) => readonly Operation[]) {
    this.#scope = scope;
    this.#order = order;
    this.#workAt = workAt;
    this.#partOf = new Int32Array(order.length);
    order.forEach((position, i) => this.#partOf[position] = i / PART_NODES);
    this.#parts = Array.from({ length: Math.ceil(order.length / PART_NODES) });
  }

  /** Notes that a node's work has changed. */
  change(position: number): void {
    this.retire(this.#parts[this.#partOf[position]] ?? []);
    this.#parts[this.#partOf[position]] = this.#launches = undefined;
  }

  /** Takes over executables that are not to be launched again, but may be running. */
  retire(launches: readonly Launch[]): void {
    this.#retired.push(...launches.filter((it) => it instanceof Executable));
  }

  /** What to queue, in order. It instantiates the parts that have changed. */
  launches(): readonly Launch[] {
    if (this.#launches) return this.#launches;
    if (!this.#scope.device.runtime.occupied) {
      const waits = this.#retired.length > this.#parts.length + MOST_RETIRED;
      const { busy = [], idle = [] } = Object.groupBy(
        this.#retired,
        (it) => !waits && it.isBusy ? "busy" : "idle",
      );
      this.#retired = busy;
      runAll(idle.map((it) => () => it[Symbol.dispose]()));
    }
    return this.#launches = this.#parts.flatMap((_, i) => this.#parts[i] ??= this.#build(i));
  }

  #build(part: number): Launch[] {
    const scope = this.#scope;
    const work: Operation[] = [];
    for (const position of this.#order.subarray(part * PART_NODES, (part + 1) * PART_NODES)) {
      for (const operation of this.#workAt(position)) flatten(operation, work);
    }
    const isOnStream = (it: Operation): it is CopyPlan =>
      it.kind === "copy" && operationBugs(scope, it).length > 0;
    const launches: Launch[] = [];
    try {
      for (let start = 0, end = 1; start < work.length; start = end++) {
        const first = work[start];
        if (isOnStream(first)) {
          launches.push(first);
          continue;
        }
        while (end < work.length && end - start < PART_NODES && !isOnStream(work[end])) end++;
        launches.push(this.#instantiate(work.slice(start, end)));
      }
      return launches;
    } catch (error) {
      this.retire(launches);
      throw error;
    }
  }

  #instantiate(work: readonly Operation[]): Executable {
    const scope = this.#scope;
    const graph = createGraph(scope);
    const last = new BigUint64Array(1);
    try {
      for (const [i, operation] of work.entries()) {
        if (operation.kind === "raw") throw new Error("A raw node was not copied from its graph");
        const filled = operation.kind === "memset" &&
          (operationBugs(scope, operation).length > 0 || !hasOnePitch(operation.span));
        const node = filled ? fillLaunch(operation.span, patternOf(operation)) : operation;
        addNode(scope, graph, last, Math.min(i, 1), node);
        last[0] = OUT64[0];
      }
      return new Executable(scope, graph, work.length);
    } finally {
      destroyGraph(scope, graph);
    }
  }

  [Symbol.dispose](): void {
    for (const part of this.#parts) this.retire(part ?? []);
    runAll(this.#retired.splice(0).map((it) => () => it[Symbol.dispose]()));
  }
}
