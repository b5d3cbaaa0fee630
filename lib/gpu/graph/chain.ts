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
import { changeEdges, createGraph, destroyGraph } from "./query.ts";
import type { RawNode } from "./raw_graph.ts";
import { operationBugs } from "./repair.ts";

export const PART_NODES = 256;
/** With more old parts than this still running, a change waits for them. */
const MOST_RETIRED = 64;

/** What is queued on the stream to launch a graph. */
export type Launch = Executable | CopyPlan;

/** An operation, or a node that has to be copied from one of HIP's graphs. */
export type Work = Operation | RawNode;

/** Appends some work to a list, with child graphs laid flat. */
function flatten(work: Work, into: Work[]): void {
  if (work.kind === "child") {
    for (const position of work.snapshot.order) flatten(work.snapshot.operations[position], into);
  } else if (!["empty", "malloc", "free"].includes(work.kind)) {
    into.push(work);
  }
}

/** Whether work can join the chain that `first` begins, which has to stay its graph's oldest node. */
function canFollow(first: Work | undefined, work: Work): boolean {
  if (work.kind !== "node") return true;
  const { source } = work;
  return first?.kind === "node" && first.source === source &&
    source.placeOf(first.handle) < source.placeOf(work.handle);
}

export class Chain implements Disposable {
  readonly #scope: Scope;
  readonly #order: Int32Array;
  readonly #workAt: (position: number) => readonly Work[];
  /** The part that holds each position. */
  readonly #partOf: Int32Array;
  /** A part is missing from when it changes until the next launch. */
  readonly #parts: (Launch[] | undefined)[];
  #launches: Launch[] | undefined;
  #retired: Executable[] = [];

  /** `workAt` gives what a node is to do now, which is nothing if it is disabled. */
  constructor(scope: Scope, order: Int32Array, workAt: (position: number) => readonly Work[]) {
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
    const work: Work[] = [];
    for (const position of this.#order.subarray(part * PART_NODES, (part + 1) * PART_NODES)) {
      for (const each of this.#workAt(position)) flatten(each, work);
    }
    const launches: Launch[] = [];
    let nodes: Work[] = [];
    const cut = (): void => {
      if (nodes.length > 0) launches.push(this.#instantiate(nodes));
      nodes = [];
    };
    const { runtime } = this.#scope.device;
    runtime.repairing = true;
    try {
      for (const each of work) {
        if (each.kind === "copy" && operationBugs(this.#scope, each).length > 0) {
          cut();
          launches.push(each);
          continue;
        }
        if (nodes.length === PART_NODES || !canFollow(nodes[0], each)) cut();
        nodes.push(each);
      }
      cut();
      return launches;
    } catch (error) {
      this.retire(launches);
      throw error;
    } finally {
      runtime.repairing = false;
    }
  }

  #instantiate(work: readonly Work[]): Executable {
    const scope = this.#scope;
    const kept = work.flatMap((it) => it.kind === "node" ? [it.handle] : []);
    const [graph, twins] = work[0].kind === "node"
      ? work[0].source.keep(kept)
      : [createGraph(scope), []];
    const last = new BigUint64Array(1);
    try {
      for (const [i, each] of work.entries()) {
        if (each.kind === "node") {
          if (i > 0) changeEdges(scope, graph, "Add", [last[0], twins[0]]);
          last[0] = twins.shift()!;
        } else if (each.kind !== "raw" && each.kind !== "malloc") {
          const filled = each.kind === "memset" &&
            (operationBugs(scope, each).length > 0 || !hasOnePitch(each.span));
          addNode(
            scope,
            graph,
            last,
            Math.min(i, 1),
            filled ? fillLaunch(each.span, patternOf(each)) : each,
          );
          last[0] = OUT64[0];
        } else {
          throw new TypeError("HIP cannot copy a node that gpu.raw added to the graph");
        }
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
