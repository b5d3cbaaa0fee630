/**
 * A copy of a graph that `gpu.raw` or another library may have changed. HIP cannot describe every
 * node, so a chain is made from these by cloning, pruning and linking them anew.
 */

import { hipMemsetParams } from "../../../ffi/hip/mod.ts";
import { unpack } from "../../../ffi/struct.ts";
import type { Memset } from "../memory/memset.ts";
import { OUT64 } from "../out.ts";
import type { Scope } from "../scope.ts";
import { PART_NODES, type Work } from "./chain.ts";
import { hasOnePitch, memsetParameters, type Operation } from "./operation.ts";
import { readMemset } from "./parameters.ts";
import {
  changeEdges,
  cloneGraph,
  destroyGraph,
  destroyNode,
  findInClone,
  readEdges,
  readKind,
  readNodes,
} from "./query.ts";
import { operationBugs } from "./repair.ts";
import { type Snapshot, sort } from "./snapshot.ts";

/** The same for any two `hipMemsetParams` that write the same. */
function keyOf(parameters: Uint8Array): string {
  const { dst, value, elementSize, width, height, pitch } = unpack(hipMemsetParams, parameters);
  const element = value % 256 ** elementSize;
  return [dst, element, elementSize, width, height, height > 1n && pitch].join();
}

/** One of HIP's graphs that is ours, and has no edges. */
class LooseNodes {
  readonly #scope: Scope;
  readonly graph: bigint;
  readonly nodes: readonly bigint[];
  #places: Map<bigint, number> | undefined;

  /** Clones a graph, of which `nodes` are all the nodes. */
  constructor(scope: Scope, graph: bigint, nodes: readonly bigint[]) {
    this.#scope = scope;
    this.graph = cloneGraph(scope, graph);
    this.nodes = findInClone(scope, graph, nodes, this.graph);
    const ends = readEdges(scope, this.graph, this.nodes).map((i) => this.nodes[i]);
    changeEdges(scope, this.graph, "Remove", ends);
  }

  /** A node's place among those made before and after it, which is how HIP lists loose nodes. */
  placeOf(node: bigint): number {
    this.#places ??= new Map(readNodes(this.#scope, this.graph).map((it, i) => [it, i]));
    return this.#places.get(node) ?? 0;
  }

  /** A new graph with only some of the nodes, and their counterparts in it. */
  keep(wanted: readonly bigint[]): [bigint, bigint[]] {
    const { graph, nodes } = new LooseNodes(this.#scope, this.graph, this.nodes);
    const twins = new Map(this.nodes.map((node, i) => [node, nodes[i]]));
    const kept = wanted.map((node) => twins.get(node)!);
    for (const node of wanted) twins.delete(node);
    for (const twin of twins.values()) destroyNode(this.#scope, twin);
    return [graph, kept];
  }
}

/** A node of which only HIP knows the parameters. */
export interface RawNode {
  readonly kind: "node";
  readonly source: LooseNodes;
  readonly handle: bigint;
}

export class RawGraph implements Disposable {
  readonly #scope: Scope;
  readonly #snapshot: Snapshot;
  readonly #owned = new DisposableStack();
  readonly #whole: LooseNodes;
  /** The library's own memsets, which keep their repairs if HIP still has them unchanged. */
  readonly #memsets = new Map<string, Memset>();
  #work: Work[][] | undefined;

  /** Copies a graph now, and leaves the rest until it is needed. */
  constructor(scope: Scope, graph: bigint, nodes: readonly bigint[], snapshot: Snapshot) {
    this.#scope = scope;
    this.#snapshot = snapshot;
    this.#whole = this.#copy(graph, Array.from(snapshot.order, (i) => nodes[i]));
    this.#noteMemsets(snapshot);
  }

  get beginsWithOldest(): boolean {
    return this.#whole.placeOf(this.#whole.nodes[0]) === 0;
  }

  /** What the node at a position does. */
  at(position: number): readonly Work[] {
    const { operations, order } = this.#snapshot;
    const recorded = operations[position];
    if (this.#isOnlyRecorded(recorded)) return [recorded];
    if (!this.#work) {
      const work: Work[][] = new Array(order.length);
      this.#split(this.#whole).forEach((each, i) => work[order[i]] = each);
      this.#work = work;
    }
    return this.#work[position];
  }

  /** Whether HIP's own node would not do, whatever may have been done to it since. */
  #isOnlyRecorded(operation: Operation): boolean {
    if (operation.kind === "memset") return operation.standIn !== undefined;
    if (operation.kind === "copy") return operationBugs(this.#scope, operation).length > 0;
    return operation.kind === "child" && !operation.snapshot.exposed &&
      operation.snapshot.operations.some((it) => this.#isOnlyRecorded(it));
  }

  #noteMemsets({ operations }: Snapshot): void {
    for (const it of operations) {
      if (it.kind === "child") this.#noteMemsets(it.snapshot);
      if (it.kind !== "memset" || !hasOnePitch(it.span)) continue;
      this.#memsets.set(keyOf(memsetParameters(it)), it);
    }
  }

  #copy(graph: bigint, nodes: readonly bigint[]): LooseNodes {
    const copy = new LooseNodes(this.#scope, graph, nodes);
    this.#owned.defer(() => destroyGraph(this.#scope, copy.graph));
    return copy;
  }

  /** Halves a graph until its parts are small, so that each is cheap to clone. */
  #split(source: LooseNodes): Work[][] {
    const { nodes } = source;
    if (nodes.length <= PART_NODES) return nodes.map((node) => this.#workOf(source, node));
    return [nodes.slice(0, nodes.length >> 1), nodes.slice(nodes.length >> 1)].flatMap((half) => {
      const [graph, twins] = source.keep(half);
      try {
        return this.#split(this.#copy(graph, twins));
      } finally {
        destroyGraph(this.#scope, graph);
      }
    });
  }

  #workOf(source: LooseNodes, handle: bigint): Work[] {
    const scope = this.#scope;
    const api = scope.device.enter();
    const kind = readKind(scope, handle);
    if (kind === "empty") return [];
    if (kind === "child") {
      scope.ok("hipGraphChildGraphNodeGetGraph", api.hipGraphChildGraphNodeGetGraph(handle, OUT64));
      const child = OUT64[0], nodes = readNodes(scope, child);
      const [order] = sort(nodes.length, readEdges(scope, child, nodes));
      return this.#split(this.#copy(child, Array.from(order, (i) => nodes[i]))).flat();
    }
    const node: RawNode = { kind: "node", source, handle };
    if (kind !== "memset") return [node];
    return [this.#memsets.get(keyOf(readMemset(scope, handle))) ?? node];
  }

  [Symbol.dispose](): void {
    this.#owned.dispose();
  }
}
