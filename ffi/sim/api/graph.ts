/** The calls that build and list graphs. */

import { hipError_t, hipGraphNodeType, hipHostNodeParams, hipMemsetParams } from "../../hip/mod.ts";
import { bytesOf } from "../../pointer.ts";
import { pack, unpack } from "../../struct.ts";
import { checkCopyNode1D, readCopy3D } from "../copy.ts";
import { readFillNode } from "../fill.ts";
import { readLaunchNode } from "../launch.ts";
import type { Machine } from "../machine.ts";
import type { Operation } from "../operation.ts";
import { planOf } from "../plan.ts";
import {
  array,
  demand,
  type Handlers,
  output,
  type Pointer,
  putInt,
  refuse,
  target,
} from "../table.ts";
import { Graph, link, type Node, unlink } from "../topology.ts";
import type { ExecutableCalls } from "./executable.ts";
import { checkFreeNode, collectGraphMemory, readAllocationNode } from "./ordered.ts";

type Calls = Exclude<`hipGraph${string}` & keyof Handlers, ExecutableCalls>;

/** The arguments that every `hipGraphAdd*Node` begins with. */
type Placement = [node: Pointer, graph: bigint, dependencies: Pointer, count: bigint];

const NODE_TYPES: Record<Operation["type"], number> = {
  kernel: hipGraphNodeType.hipGraphNodeTypeKernel,
  memcpy: hipGraphNodeType.hipGraphNodeTypeMemcpy,
  memset: hipGraphNodeType.hipGraphNodeTypeMemset,
  host: hipGraphNodeType.hipGraphNodeTypeHost,
  child: hipGraphNodeType.hipGraphNodeTypeGraph,
  empty: hipGraphNodeType.hipGraphNodeTypeEmpty,
  wait: hipGraphNodeType.hipGraphNodeTypeWaitEvent,
  malloc: hipGraphNodeType.hipGraphNodeTypeMemAlloc,
  free: hipGraphNodeType.hipGraphNodeTypeMemFree,
  record: hipGraphNodeType.hipGraphNodeTypeEventRecord,
};

const HOST_FUNCTION = { parameters: ["u64"], result: "void" } as const;

/** A call of a host function. */
export function hostCall(fn: bigint, userData: bigint): Operation & { type: "host" } {
  const pointer = Deno.UnsafePointer.create<typeof HOST_FUNCTION>(fn) ?? refuse();
  return {
    type: "host",
    run: () => new Deno.UnsafeFnPointer(pointer, HOST_FUNCTION).call(userData),
  };
}

function readHostNode(parameters: Pointer): Operation {
  const { fn, userData } = unpack(hipHostNodeParams, target(parameters, hipHostNodeParams.size));
  return hostCall(fn, userData);
}

/** Fills parallel lists of nodes. With null lists it only counts; spare entries become null. */
function putLists(count: Pointer, lists: readonly Pointer[], rows: readonly Node[][]): void {
  const [capacity] = array(count, 1);
  const isCounting = lists.every((list) => list === null);
  for (const [column, list] of isCounting ? [] : lists.entries()) {
    const entries = array(list ?? refuse(), capacity);
    for (let i = 0; i < entries.length; i++) entries[i] = rows[i]?.[column].handle ?? 0n;
  }
  output(count)(isCounting ? rows.length : Math.min(rows.length, Number(capacity)));
}

/** Serves the calls that build and list graphs. A call that fails leaves the graph as it was. */
export function graphCalls(machine: Machine): Pick<Handlers, Calls> {
  const { graphs, nodes, events } = machine;

  function nodesOf(graph: Graph, list: Pointer, count: bigint): Node[] {
    const found = Array.from(array(list, count), (handle) => nodes.find(handle));
    demand(found.every((node) => node.graph === graph));
    return found;
  }

  function edgesOf(handle: bigint, from: Pointer, to: Pointer, count: bigint): [Node, Node][] {
    const graph = graphs.find(handle);
    const targets = nodesOf(graph, to, count);
    const edges = nodesOf(graph, from, count).map((node, i): [Node, Node] => [node, targets[i]]);
    demand(new Set(edges.map(([a, b]) => `${a.handle} ${b.handle}`)).size === edges.length);
    return edges;
  }

  function adder<Rest extends unknown[]>(check: (...rest: Rest) => Operation) {
    return (...[pointer, handle, list, count, ...rest]: [...Placement, ...Rest]): void => {
      const put = output(pointer);
      const graph = graphs.find(handle);
      const operation = check(...rest);
      const dependencies = new Set(nodesOf(graph, list, count));
      demand(dependencies.size === Number(count));
      put(graph.add(operation, dependencies).handle);
    };
  }

  function setter<Rest extends unknown[]>(check: (...rest: Rest) => Operation) {
    return (handle: bigint, ...rest: Rest): void => {
      const [node, operation] = [nodes.find(handle), check(...rest)];
      demand(node.operation.type === operation.type);
      node.operation = operation;
    };
  }

  function eventNode(type: "record" | "wait", event: bigint): Operation {
    demand(events.has(event));
    return { type, event };
  }

  return {
    hipGraphCreate(pointer, flags) {
      demand(flags === 0);
      output(pointer)(graphs.add(new Graph(nodes, machine.device)));
    },
    hipGraphDestroy(handle) {
      demand(handle);
      graphs.find(handle, hipError_t.hipErrorIllegalState).destroy();
      graphs.delete(handle);
      collectGraphMemory(machine);
    },
    hipGraphClone: (pointer, handle) => output(pointer)(graphs.add(graphs.find(handle).clone())),
    hipGraphNodeFindInClone(pointer, original, handle) {
      const clone = graphs.find(handle);
      const node = clone.counterpart(nodes.find(original));
      demand(clone.isClone && node);
      output(pointer)(node.handle);
    },

    hipGraphAddMemsetNode: adder((parameters) => readFillNode(machine, parameters)),
    hipGraphAddMemcpyNode: adder((parameters) => readCopy3D(machine, parameters)),
    hipGraphAddMemcpyNode1D: adder((...args) => checkCopyNode1D(machine, ...args)),
    hipGraphAddKernelNode: adder((parameters) => readLaunchNode(machine, parameters)),
    hipGraphAddHostNode: adder(readHostNode),
    hipGraphAddEmptyNode: adder(() => ({ type: "empty" })),
    hipGraphAddChildGraphNode: adder((child) => ({
      type: "child",
      plan: planOf(graphs.find(child)),
      graph: graphs.find(child).clone(),
    })),
    hipGraphAddEventRecordNode: adder((event) => eventNode("record", event)),
    hipGraphAddEventWaitNode: adder((event) => eventNode("wait", event)),
    hipGraphAddMemAllocNode: adder((parameters) => readAllocationNode(machine, parameters)),
    hipGraphAddMemFreeNode: adder((address) => checkFreeNode(machine, address)),
    hipGraphMemsetNodeSetParams: setter((parameters) => readFillNode(machine, parameters)),
    hipGraphMemcpyNodeSetParams: setter((parameters) => readCopy3D(machine, parameters)),
    hipGraphMemcpyNodeSetParams1D: setter((...args) => checkCopyNode1D(machine, ...args)),
    hipGraphKernelNodeSetParams: setter((parameters) => readLaunchNode(machine, parameters)),
    hipGraphDestroyNode(handle) {
      const node = nodes.find(handle);
      node.graph.remove(node);
    },

    hipGraphAddDependencies(...args) {
      const edges = edgesOf(...args);
      demand(edges.every(([from, to]) => from !== to && !from.after.has(to)));
      for (const edge of edges) link(...edge);
    },
    hipGraphRemoveDependencies(...args) {
      const edges = edgesOf(...args);
      demand(edges.every(([from, to]) => from.after.has(to)));
      for (const edge of edges) unlink(...edge);
    },

    hipGraphGetNodes(handle, list, count) {
      const sorted = graphs.find(handle).sorted() ?? refuse();
      putLists(count, [list], sorted.map((node) => [node]));
    },
    hipGraphGetEdges(handle, from, to, count) {
      const edges = graphs.find(handle).nodes
        .flatMap((node) => Array.from(node.after, (follower) => [node, follower]));
      putLists(count, [from, to], edges);
    },
    hipGraphMemsetNodeGetParams(node, parameters) {
      const { operation } = nodes.find(node);
      demand(operation.type === "memset");
      const { address, value, elementSize, width, height, pitch } = operation.shape;
      bytesOf(target(parameters, hipMemsetParams.size)).set(pack(hipMemsetParams, {
        dst: BigInt(address),
        value,
        elementSize,
        width: BigInt(width / elementSize),
        height: BigInt(height),
        pitch: BigInt(pitch),
      }));
    },
    hipGraphKernelNodeGetParams(node, parameters) {
      const { operation } = nodes.find(node);
      demand(operation.type === "kernel");
      const bytes = operation.parameters();
      bytesOf(target(parameters, bytes.length)).set(bytes);
    },
    hipGraphChildGraphNodeGetGraph(node, pointer) {
      const { operation } = nodes.find(node);
      demand(operation.type === "child");
      output(pointer)(graphs.add(operation.graph));
    },
    hipGraphNodeGetType: (node, type) => putInt(type, NODE_TYPES[nodes.find(node).operation.type]),
  };
}
