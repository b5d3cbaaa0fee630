/**
 * Taking apart a graph that `gpu.raw` or another library may have changed. HIP cannot describe
 * every node, so each is kept as it is, alone in a graph of its own, which the chain holds as a child.
 */

import { hipMemsetParams } from "../../../ffi/hip/mod.ts";
import { unpack } from "../../../ffi/struct.ts";
import type { Memset } from "../memory/memset.ts";
import { OUT64 } from "../out.ts";
import type { Scope } from "../scope.ts";
import { hasOnePitch, memsetParameters, type Operation } from "./operation.ts";
import { cloneGraph, destroyGraph, findInClone, readEdges, readKind, readNodes } from "./query.ts";
import { operationBugs } from "./repair.ts";
import { type Snapshot, sort } from "./snapshot.ts";

/** The same for any two `hipMemsetParams` that write the same. */
function keyOf(parameters: Uint8Array): string {
  const { dst, value, elementSize, width, height, pitch } = unpack(hipMemsetParams, parameters);
  const element = value % 256 ** elementSize;
  return [dst, element, elementSize, width, height, height > 1n && pitch].join();
}

export class IsolatedNodes implements Disposable {
  readonly #scope: Scope;
  readonly #snapshot: Snapshot;
  readonly #graphs = new Set<bigint>();
  readonly #copy: bigint;
  readonly #nodes: bigint[];
  /** The library's own memsets, which keep their repairs if HIP still has them unchanged. */
  readonly #memsets = new Map<string, Memset>();
  #work: Operation[][] | undefined;

  /** Copies a graph now, and leaves the rest until it is needed. */
  constructor(scope: Scope, graph: bigint, nodes: readonly bigint[], snapshot: Snapshot) {
    this.#scope = scope;
    this.#snapshot = snapshot;
    [this.#copy, this.#nodes] = this.#clone(graph, nodes);
    this.#noteMemsets(snapshot);
  }

  /** What the node at a position does. */
  at(position: number): readonly Operation[] {
    const recorded = this.#snapshot.operations[position];
    if (recorded.kind === "copy" && operationBugs(this.#scope, recorded).length > 0) {
      return [recorded];
    }
    return (this.#work ??= this.#takeApart(this.#copy, this.#nodes))[position];
  }

  #noteMemsets({ operations }: Snapshot): void {
    for (const it of operations) {
      if (it.kind === "child") this.#noteMemsets(it.snapshot!);
      if (it.kind !== "memset" || !hasOnePitch(it.span)) continue;
      this.#memsets.set(keyOf(memsetParameters(it)), it);
    }
  }

  #clone(graph: bigint, nodes: readonly bigint[]): [bigint, bigint[]] {
    const clone = cloneGraph(this.#scope, graph);
    this.#graphs.add(clone);
    return [clone, nodes.map((node) => findInClone(this.#scope, node, clone))];
  }

  /** Halves a graph of ours until each node is alone. That takes n log n calls, and not n * n. */
  #takeApart(graph: bigint, nodes: readonly bigint[]): Operation[][] {
    if (nodes.length <= 1) return nodes.map((node) => this.#workOf(graph, node));
    const scope = this.#scope;
    const [other, twins] = this.#clone(graph, nodes);
    const half = nodes.length >> 1;
    for (const node of [...nodes.slice(half), ...twins.slice(0, half)]) {
      scope.ok("hipGraphDestroyNode", scope.device.enter().hipGraphDestroyNode(node));
    }
    return this.#takeApart(graph, nodes.slice(0, half))
      .concat(this.#takeApart(other, twins.slice(half)));
  }

  #workOf(graph: bigint, node: bigint): Operation[] {
    const scope = this.#scope;
    const api = scope.device.enter();
    const kind = readKind(scope, node);
    if (kind === "empty") return [];
    if (kind === "child") {
      scope.ok("hipGraphChildGraphNodeGetGraph", api.hipGraphChildGraphNodeGetGraph(node, OUT64));
      const child = OUT64[0], nodes = readNodes(scope, child);
      const [order] = sort(nodes.length, readEdges(scope, child, nodes));
      return this.#takeApart(...this.#clone(child, Array.from(order, (i) => nodes[i]))).flat();
    }
    const alone: Operation = { kind: "child", graph };
    if (kind !== "memset") return [alone];
    const parameters = new Uint8Array(hipMemsetParams.size);
    scope.ok("hipGraphMemsetNodeGetParams", api.hipGraphMemsetNodeGetParams(node, parameters));
    return [this.#memsets.get(keyOf(parameters)) ?? alone];
  }

  [Symbol.dispose](): void {
    for (const graph of this.#graphs) destroyGraph(this.#scope, graph);
    this.#graphs.clear();
  }
}
