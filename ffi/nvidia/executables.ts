/**
 * The copies and memsets of each executable graph, which the driver lets change in ways that it
 * then gets wrong. A copy has to stay between the kinds of memory that it was instantiated for, or
 * the next launch can fault the device.
 */

import { DRIVER_CONSTANTS as CU, DRIVER_STRUCTS } from "./abi.ts";
import type { Copy } from "./copy_params.ts";
import { cu } from "./driver.ts";
import { memoryAt } from "./memory.ts";
import { MemsetNode } from "./small_memsets.ts";
import { readWord } from "./views.ts";

/** A graph's copies with their routes, and its memsets with their parameters, in its order. */
export interface Transfers {
  readonly routes: Map<bigint, string>;
  readonly memsets: Map<bigint, DataView>;
}

const executables = new Map<
  bigint,
  { routes: Transfers["routes"]; memsets: Map<bigint, MemsetNode> }
>();
/** Graphs that were made empty and given no copy, memset or child since. They need no asking. */
export const withoutTransfers: Set<bigint> = new Set();
const { size, at } = DRIVER_STRUCTS.CUDA_MEMCPY3D;
const MEMSET_BYTES = DRIVER_STRUCTS.CUDA_MEMSET_NODE_PARAMS.size;
const params = new DataView(new ArrayBuffer(size));
const word = new BigUint64Array(new ArrayBuffer(8));
const type = new Int32Array(new ArrayBuffer(4));

function route(dst: bigint, src: bigint): string {
  return `${memoryAt(src)} to ${memoryAt(dst)}`;
}

function address(end: "src" | "dst"): bigint {
  const isHost = params.getInt32(at[`${end}MemoryType`], true) === CU.CU_MEMORYTYPE_HOST;
  return readWord(params, at[`${end}${isHost ? "Host" : "Device"}`]);
}

/** Asks the driver what a graph and its children hold. */
export function transfersIn(
  graph: bigint,
  found: Transfers = { routes: new Map(), memsets: new Map() },
): Transfers {
  if (withoutTransfers.has(graph)) return found;
  if (cu.cuGraphGetNodes(graph, null, word) !== 0 || word[0] === 0n) return found;
  const nodes = new BigUint64Array(Number(word[0]));
  cu.cuGraphGetNodes(graph, nodes, word);
  let block: ArrayBuffer | undefined, used = 0;
  for (const node of nodes) {
    if (cu.cuGraphNodeGetType(node, type) !== 0) continue;
    if (type[0] === CU.CU_GRAPH_NODE_TYPE_GRAPH) {
      if (cu.cuGraphChildGraphNodeGetGraph(node, word) === 0) transfersIn(word[0], found);
    } else if (type[0] === CU.CU_GRAPH_NODE_TYPE_MEMCPY) {
      if (cu.cuGraphMemcpyNodeGetParams(node, params) !== 0) continue;
      found.routes.set(node, route(address("dst"), address("src")));
    } else if (type[0] === CU.CU_GRAPH_NODE_TYPE_MEMSET) {
      // One block serves them all, since a new ArrayBuffer costs more than the call.
      block ??= new ArrayBuffer(MEMSET_BYTES * nodes.length);
      const memset = new DataView(block, MEMSET_BYTES * used++, MEMSET_BYTES);
      if (cu.cuGraphMemsetNodeGetParams(node, memset) === 0) found.memsets.set(node, memset);
    }
  }
  return found;
}

/** Notes a new executable. That cannot wait for an update: its graph may be gone by then. */
export function recordExecutable(exec: bigint, graph: bigint): void {
  const { routes, memsets: found } = transfersIn(graph);
  const memsets = new Map<bigint, MemsetNode>();
  for (const [node, params] of found) memsets.set(node, new MemsetNode(exec, node, params));
  executables.set(exec, { routes, memsets });
}

/** Drops what is known of an executable. */
export function forgetExecutable(exec: bigint): void {
  for (const memset of executables.get(exec)?.memsets.values() ?? []) memset.forget();
  executables.delete(exec);
}

/** One of an executable's memsets. */
export function memsetOf(exec: bigint, node: bigint): MemsetNode | undefined {
  return executables.get(exec)?.memsets.get(node);
}

/** Whether a node's new copy has its old route. An unknown node is left for the driver to refuse. */
export function keepsRoute(exec: bigint, node: bigint, { dst, src }: Copy): boolean {
  const old = executables.get(exec)?.routes.get(node);
  return old === undefined || old === route(dst.address, src.address);
}

/** Pairs old with new. With another number of them, the driver has a better reason to refuse. */
function paired<Old, New>(
  old: Map<bigint, Old> | undefined,
  next: Map<bigint, New>,
): { node: bigint; was: Old; now: New }[] {
  const before = [...old?.values() ?? []];
  if (before.length !== next.size) return [];
  return [...next].map(([node, now], index) => ({ node, was: before[index], now }));
}

/** The first node of a graph that an executable could not safely take. */
export function unsafeNode(exec: bigint, { routes, memsets }: Transfers): bigint | undefined {
  const old = executables.get(exec);
  return paired(old?.routes, routes).find(({ was, now }) => was !== now)?.node ??
    paired(old?.memsets, memsets).find(({ was, now }) => !was.accepts(now))?.node;
}

/** Catches up with an update that the driver has made. */
export function afterUpdate(exec: bigint, { memsets }: Transfers): number {
  return paired(executables.get(exec)?.memsets, memsets)
    .reduce((status, { was, now }) => status || was.updated(now), 0);
}
