/**
 * Keeps each copy in an executable graph between the kinds of memory that it was instantiated for.
 * The driver accepts an update that changes them, and the next launch can then fault the device.
 */

import { DRIVER_CONSTANTS as CU, DRIVER_STRUCTS } from "./abi.ts";
import type { Copy } from "./copy_params.ts";
import { cu } from "./driver.ts";
import { memoryAt } from "./memory.ts";
import { readWord } from "./views.ts";

/** The route of each copy node, in the graph's order. */
type Routes = Map<bigint, string>;

const executables = new Map<bigint, Routes>();
/** Graphs that were made empty and given no copy or child since. Their nodes need no asking. */
export const withoutCopies: Set<bigint> = new Set();
const { size, at } = DRIVER_STRUCTS.CUDA_MEMCPY3D;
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

function routesIn(graph: bigint, routes: Routes = new Map()): Routes {
  if (withoutCopies.has(graph)) return routes;
  if (cu.cuGraphGetNodes(graph, null, word) !== 0 || word[0] === 0n) return routes;
  const nodes = new BigUint64Array(Number(word[0]));
  cu.cuGraphGetNodes(graph, nodes, word);
  for (const node of nodes) {
    if (cu.cuGraphNodeGetType(node, type) !== 0) continue;
    if (type[0] === CU.CU_GRAPH_NODE_TYPE_GRAPH) {
      if (cu.cuGraphChildGraphNodeGetGraph(node, word) === 0) routesIn(word[0], routes);
    } else if (type[0] === CU.CU_GRAPH_NODE_TYPE_MEMCPY) {
      if (cu.cuGraphMemcpyNodeGetParams(node, params) !== 0) continue;
      routes.set(node, route(address("dst"), address("src")));
    }
  }
  return routes;
}

/** Notes a new executable's routes. It cannot wait for an update: the memory may be gone by then. */
export function recordRoutes(exec: bigint, graph: bigint): void {
  executables.set(exec, routesIn(graph));
}

/** Drops what is known of an executable. */
export function forgetRoutes(exec: bigint): void {
  executables.delete(exec);
}

/** Whether a node's new copy has its old route. An unknown node is left for the driver to refuse. */
export function keepsRoute(exec: bigint, node: bigint, { dst, src }: Copy): boolean {
  const old = executables.get(exec)?.get(node);
  return old === undefined || old === route(dst.address, src.address);
}

/** The first copy node of a graph whose route differs from its counterpart's in an executable. */
export function changedCopy(exec: bigint, graph: bigint): bigint | undefined {
  const old = [...executables.get(exec)?.values() ?? []];
  if (old.length === 0) return undefined;
  const routes = [...routesIn(graph)];
  // With another number of copies, the driver has a better reason to give.
  if (routes.length !== old.length) return undefined;
  return routes.find(([, each], index) => each !== old[index])?.[0];
}
