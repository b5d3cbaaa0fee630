/** Building graphs, and launching and updating executable ones. */

import { unserved } from "../core.ts";
import { hipError_t, hipGraphExecUpdateResult } from "../hip/mod.ts";
import { DRIVER_CONSTANTS, DRIVER_STRUCTS } from "./abi.ts";
import { currentContext, enter } from "./context.ts";
import { checkCopy, type Copy, driverCopy, linearCopy, readCopy } from "./copy_params.ts";
import { type Calls, cu, INVALID_VALUE, toHip } from "./driver.ts";
import {
  afterUpdate,
  forgetExecutable,
  keepsRoute,
  memsetOf,
  recordExecutable,
  transfersIn,
  unsafeNode,
  withoutTransfers,
} from "./executables.ts";
import { driverKernel, driverMemset, hipKernel, hipMemset, usesExtra } from "./node_params.ts";
import { MemsetNode } from "./small_memsets.ts";
import { readWord, viewOf, writeInt, writeWord } from "./views.ts";

type Pointer = ArrayBufferView | null;

/** Checks the arguments that every new node has, then enters the context. */
function begin(node: Pointer, graph: bigint, after: Pointer, count: bigint): number {
  return !node || graph === 0n || (!after && count !== 0n) ? INVALID_VALUE : enter();
}

function beginEdges(graph: bigint, from: Pointer, to: Pointer, count: bigint): number {
  return graph === 0n || (count !== 0n && (!from || !to)) ? INVALID_VALUE : enter();
}

/** HIP fills an array that has no room with nothing. The driver calls it an error. */
function hasNoRoom(array: Pointer, capacity: ArrayBufferView): boolean {
  return Boolean(array?.byteLength) && readWord(viewOf(capacity), 0) === 0n;
}

function addCopy(node: Pointer, graph: bigint, after: Pointer, count: bigint, copy?: Copy): number {
  if (!copy) return INVALID_VALUE;
  withoutTransfers.delete(graph);
  return toHip(
    begin(node, graph, after, count) || checkCopy(copy) ||
      cu.cuGraphAddMemcpyNode(node, graph, after, count, driverCopy(copy), currentContext()),
  );
}

function setCopy(node: bigint, copy?: Copy): number {
  if (!copy) return INVALID_VALUE;
  return toHip(checkCopy(copy) || enter() || cu.cuGraphMemcpyNodeSetParams(node, driverCopy(copy)));
}

function updateCopy(exec: bigint, node: bigint, copy?: Copy): number {
  if (!copy) return INVALID_VALUE;
  return toHip(
    checkCopy(copy) || enter() || (keepsRoute(exec, node, copy) ? 0 : INVALID_VALUE) ||
      cu.cuGraphExecMemcpyNodeSetParams(exec, node, driverCopy(copy), currentContext()),
  );
}

/** The graph calls. Node types have the same numbers in both APIs, and some their structs. */
export const graphCalls: Calls<`hipGraph${string}`> = {
  hipGraphCreate(graph, flags) {
    if (!graph) return INVALID_VALUE;
    const status = enter() || cu.cuGraphCreate(graph, flags);
    if (status === 0) withoutTransfers.add(readWord(viewOf(graph), 0));
    return toHip(status);
  },
  hipGraphDestroy(graph) {
    withoutTransfers.delete(graph);
    return toHip(enter() || cu.cuGraphDestroy(graph));
  },
  hipGraphClone(clone, graph) {
    return clone ? toHip(enter() || cu.cuGraphClone(clone, graph)) : INVALID_VALUE;
  },
  hipGraphDestroyNode: (node) => toHip(enter() || cu.cuGraphDestroyNode(node)),
  hipGraphGetNodes(graph, nodes, count) {
    if (graph === 0n || !count) return INVALID_VALUE;
    return hasNoRoom(nodes, count) ? 0 : toHip(enter() || cu.cuGraphGetNodes(graph, nodes, count));
  },
  hipGraphGetEdges(graph, from, to, count) {
    if (graph === 0n || !count || !from !== !to) return INVALID_VALUE;
    if (hasNoRoom(from, count)) return 0;
    return toHip(enter() || cu.cuGraphGetEdges_v2(graph, from, to, null, count));
  },
  hipGraphAddDependencies: (graph, from, to, count) =>
    toHip(
      beginEdges(graph, from, to, count) ||
        cu.cuGraphAddDependencies_v2(graph, from, to, null, count),
    ),
  hipGraphRemoveDependencies: (graph, from, to, count) =>
    toHip(
      beginEdges(graph, from, to, count) ||
        cu.cuGraphRemoveDependencies_v2(graph, from, to, null, count),
    ),
  hipGraphNodeGetType(node, type) {
    return type ? toHip(enter() || cu.cuGraphNodeGetType(node, type)) : INVALID_VALUE;
  },
  hipGraphMemsetNodeGetParams(node, params) {
    if (!params) return INVALID_VALUE;
    return toHip(enter() || hipMemset(params, (into) => cu.cuGraphMemsetNodeGetParams(node, into)));
  },
  hipGraphChildGraphNodeGetGraph(node, graph) {
    return graph ? toHip(enter() || cu.cuGraphChildGraphNodeGetGraph(node, graph)) : INVALID_VALUE;
  },
  hipGraphNodeFindInClone(found, node, clone) {
    return found ? toHip(enter() || cu.cuGraphNodeFindInClone(found, node, clone)) : INVALID_VALUE;
  },

  hipGraphAddMemsetNode(node, graph, after, count, params) {
    if (!params) return INVALID_VALUE;
    withoutTransfers.delete(graph);
    return toHip(
      begin(node, graph, after, count) ||
        cu.cuGraphAddMemsetNode(node, graph, after, count, driverMemset(params), currentContext()),
    );
  },
  hipGraphAddMemcpyNode: (node, graph, after, count, params) =>
    addCopy(node, graph, after, count, readCopy(params)),
  hipGraphAddMemcpyNode1D: (node, graph, after, count, dst, src, size, kind) =>
    addCopy(node, graph, after, count, linearCopy(dst, src, size, kind)),
  hipGraphAddKernelNode(node, graph, after, count, params) {
    if (!params) return INVALID_VALUE;
    if (usesExtra(params)) return unserved("hipGraphAddKernelNode");
    return toHip(
      begin(node, graph, after, count) ||
        cu.cuGraphAddKernelNode_v2(node, graph, after, count, driverKernel(params)),
    );
  },
  hipGraphAddHostNode(node, graph, after, count, params) {
    if (!params) return INVALID_VALUE;
    return toHip(
      begin(node, graph, after, count) || cu.cuGraphAddHostNode(node, graph, after, count, params),
    );
  },
  hipGraphAddEmptyNode: (node, graph, after, count) =>
    toHip(begin(node, graph, after, count) || cu.cuGraphAddEmptyNode(node, graph, after, count)),
  hipGraphAddChildGraphNode(node, graph, after, count, child) {
    withoutTransfers.delete(graph);
    return toHip(
      begin(node, graph, after, count) ||
        cu.cuGraphAddChildGraphNode(node, graph, after, count, child),
    );
  },
  hipGraphAddEventRecordNode: (node, graph, after, count, event) =>
    toHip(
      begin(node, graph, after, count) ||
        cu.cuGraphAddEventRecordNode(node, graph, after, count, event),
    ),
  hipGraphAddEventWaitNode: (node, graph, after, count, event) =>
    toHip(
      begin(node, graph, after, count) ||
        cu.cuGraphAddEventWaitNode(node, graph, after, count, event),
    ),

  hipGraphAddMemAllocNode(node, graph, after, count, params) {
    if (!params) return INVALID_VALUE;
    return toHip(
      begin(node, graph, after, count) ||
        cu.cuGraphAddMemAllocNode(node, graph, after, count, params),
    );
  },
  hipGraphAddMemFreeNode: (node, graph, after, count, address) =>
    toHip(
      begin(node, graph, after, count) ||
        cu.cuGraphAddMemFreeNode(node, graph, after, count, address),
    ),

  hipGraphMemsetNodeSetParams(node, params) {
    if (!params) return INVALID_VALUE;
    return toHip(enter() || cu.cuGraphMemsetNodeSetParams(node, driverMemset(params)));
  },
  hipGraphMemcpyNodeSetParams: (node, params) => setCopy(node, readCopy(params)),
  hipGraphMemcpyNodeSetParams1D: (node, dst, src, size, kind) =>
    setCopy(node, linearCopy(dst, src, size, kind)),
  hipGraphKernelNodeSetParams(node, params) {
    if (!params) return INVALID_VALUE;
    if (usesExtra(params)) return hipError_t.hipErrorNotSupported;
    return toHip(enter() || cu.cuGraphKernelNodeSetParams_v2(node, driverKernel(params)));
  },
  hipGraphKernelNodeGetParams(node, params) {
    if (!params) return INVALID_VALUE;
    return toHip(
      enter() || hipKernel(params, (into) => cu.cuGraphKernelNodeGetParams_v2(node, into)),
    );
  },

  // As on AMD, the error node and the log are never written.
  hipGraphInstantiate(exec, graph) {
    if (!exec) return INVALID_VALUE;
    const status = enter() || cu.cuGraphInstantiateWithFlags(exec, graph, 0n);
    if (status === 0) recordExecutable(readWord(viewOf(exec), 0), graph);
    return toHip(status);
  },
  hipGraphUpload: (exec, stream) => toHip(enter() || cu.cuGraphUpload(exec, stream)),
  hipGraphLaunch: (exec, stream) => toHip(enter() || cu.cuGraphLaunch(exec, stream)),
  hipGraphExecDestroy(exec) {
    forgetExecutable(exec);
    return toHip(enter() || cu.cuGraphExecDestroy(exec));
  },
  hipGraphNodeSetEnabled(exec, node, enabled) {
    const memset = MemsetNode.small > 0 ? memsetOf(exec, node) : undefined;
    if (memset) return toHip(enter() || memset.setEnabled(enabled !== 0));
    return toHip(enter() || cu.cuGraphNodeSetEnabled(exec, node, enabled));
  },
  hipGraphNodeGetEnabled(exec, node, enabled) {
    if (!enabled) return INVALID_VALUE;
    const known = memsetOf(exec, node)?.enabled;
    if (known !== undefined) return writeInt(enabled, +known);
    return toHip(enter() || cu.cuGraphNodeGetEnabled(exec, node, enabled));
  },
  hipGraphExecMemsetNodeSetParams(exec, node, params) {
    if (!params) return INVALID_VALUE;
    return toHip(
      enter() || (memsetOf(exec, node)?.setParams(driverMemset(params)) ?? INVALID_VALUE),
    );
  },
  hipGraphExecMemcpyNodeSetParams: (exec, node, params) => updateCopy(exec, node, readCopy(params)),
  hipGraphExecMemcpyNodeSetParams1D: (exec, node, dst, src, size, kind) =>
    updateCopy(exec, node, linearCopy(dst, src, size, kind)),
  hipGraphExecKernelNodeSetParams(exec, node, params) {
    if (!params) return INVALID_VALUE;
    if (usesExtra(params)) return unserved("hipGraphExecKernelNodeSetParams");
    return toHip(enter() || cu.cuGraphExecKernelNodeSetParams_v2(exec, node, driverKernel(params)));
  },
  hipGraphExecUpdate(exec, graph, errorNode, result) {
    if (exec === 0n || graph === 0n || !errorNode || !result) return INVALID_VALUE;
    const entered = enter();
    if (entered !== 0) return toHip(entered);
    const transfers = transfersIn(graph);
    const changed = unsafeNode(exec, transfers);
    if (changed !== undefined) {
      writeWord(errorNode, changed);
      writeInt(result, hipGraphExecUpdateResult.hipGraphExecUpdateErrorParametersChanged);
      return hipError_t.hipErrorGraphExecUpdateFailure;
    }
    const { size, at } = DRIVER_STRUCTS.CUgraphExecUpdateResultInfo;
    const info = new DataView(new ArrayBuffer(size));
    const status = cu.cuGraphExecUpdate_v2(exec, graph, info) || afterUpdate(exec, transfers);
    const reason = info.getInt32(at.result, true);
    writeWord(errorNode, readWord(info, at.errorNode));
    writeInt(
      result,
      reason === DRIVER_CONSTANTS.CU_GRAPH_EXEC_UPDATE_ERROR_ATTRIBUTES_CHANGED
        ? hipGraphExecUpdateResult.hipGraphExecUpdateErrorParametersChanged
        : reason,
    );
    return toHip(status);
  },
};
