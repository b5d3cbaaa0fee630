/** The calls that instantiate, change and launch executable graphs. */

import { hipError_t, hipGraphExecUpdateResult as Result } from "../../hip/mod.ts";
import { checkCopyNode1D, type Copy, readCopy3D } from "../copy.ts";
import { readFillNode } from "../fill.ts";
import { readLaunchNode } from "../launch.ts";
import type { Machine } from "../machine.ts";
import type { Operation } from "../operation.ts";
import { launchPlan, type Plan, planOf, type Step } from "../plan.ts";
import { demand, type Handlers, output, putInt, Refusal, refuse, target } from "../table.ts";
import { collectGraphMemory } from "./ordered.ts";

/** The names of the calls that this file serves. */
export type ExecutableCalls =
  & keyof Handlers
  & `hipGraph${"Instantiate" | "Upload" | "Launch" | `Exec${string}` | `Node${string}Enabled`}`;

/** Why `next` cannot take the place of `current`, or 0 if it can. */
function obstacle(current: Step, next: Step, isSameDevice: boolean): number {
  const [old, fresh] = [current.operation, next.operation];
  if (old.type !== fresh.type) return Result.hipGraphExecUpdateErrorNodeTypeChanged;
  if (!isSameDevice && old.type !== "host" && old.type !== "empty") {
    return Result.hipGraphExecUpdateErrorUnsupportedFunctionChange;
  }
  if (fresh.type === "memcpy" && !isSameKindOfCopy(old, fresh)) {
    return Result.hipGraphExecUpdateErrorParametersChanged;
  }
  // HIP compares how many edges lead to a node, not where they come from.
  if (current.dependencyCount !== next.dependencyCount) {
    return Result.hipGraphExecUpdateErrorTopologyChanged;
  }
  if (old.type === "child" && fresh.type === "child") return compare(old.plan, fresh.plan).result;
  return Result.hipGraphExecUpdateSuccess;
}

function isSameKindOfCopy(old: Operation, fresh: Copy): boolean {
  return old.type === "memcpy" && old.kind === fresh.kind && old.isLinear === fresh.isLinear;
}

/** Whether one plan can be updated to another, and if not, the node that stands in the way. */
function compare(current: Plan, next: Plan): { result: number; node: bigint } {
  if (current.steps.size !== next.steps.size || next.hasCycle) {
    return { result: Result.hipGraphExecUpdateErrorTopologyChanged, node: 0n };
  }
  const steps = [...current.steps.values()];
  for (const [i, step] of [...next.steps.values()].entries()) {
    const result = obstacle(steps[i], step, current.device === next.device);
    if (result) return { result, node: step.node };
  }
  return { result: Result.hipGraphExecUpdateSuccess, node: 0n };
}

/** Serves the calls on executable graphs. */
export function executableCalls(machine: Machine): Pick<Handlers, ExecutableCalls> {
  const { executables, graphs, nodes } = machine;

  /** A step that moves bytes. Its node must still exist, so its graph must too. */
  function stepOf(executable: bigint, node: bigint): Step {
    const step = executables.find(executable).steps.get(node);
    demand(step && nodes.has(node) && "uses" in step.operation);
    return step;
  }

  function replaceCopy(executable: bigint, node: bigint, copy: Copy): void {
    const step = stepOf(executable, node);
    demand(isSameKindOfCopy(step.operation, copy));
    step.operation = copy;
  }

  return {
    hipGraphInstantiate(pointer, graph) {
      const put = output(pointer);
      const plan = planOf(graphs.find(graph));
      demand(!plan.hasCycle);
      put(executables.add(plan));
    },
    hipGraphExecDestroy(handle) {
      demand(executables.delete(handle));
      collectGraphMemory(machine);
    },
    hipGraphUpload: (handle, stream) => demand(executables.has(handle) && machine.stream(stream)),
    hipGraphLaunch: (handle, stream) =>
      launchPlan(machine, executables.find(handle), machine.stream(stream)),

    hipGraphNodeSetEnabled(executable, node, enabled) {
      stepOf(executable, node).enabled = enabled;
    },
    hipGraphNodeGetEnabled: (executable, node, enabled) =>
      putInt(enabled, stepOf(executable, node).enabled),

    hipGraphExecMemsetNodeSetParams(executable, node, parameters) {
      const step = stepOf(executable, node);
      const [old, fresh] = [step.operation, readFillNode(machine, parameters)];
      demand(old.type === "memset" && old.allocation.device === fresh.allocation.device);
      const keepsExtent = (["width", "height", "depth"] as const)
        .every((axis) => old.shape[axis] === fresh.shape[axis]);
      demand(fresh.shape.height === 1 || keepsExtent);
      step.operation = fresh;
    },
    hipGraphExecMemcpyNodeSetParams(executable, node, parameters) {
      try {
        replaceCopy(executable, node, readCopy3D(machine, parameters));
      } catch (error) {
        // This call has one code for everything that can be wrong with a copy.
        throw error instanceof Refusal ? new Refusal(hipError_t.hipErrorInvalidValue) : error;
      }
    },
    hipGraphExecMemcpyNodeSetParams1D(executable, node, dst, src, count, kind) {
      demand(dst !== src);
      replaceCopy(executable, node, checkCopyNode1D(machine, dst, src, count, kind));
    },
    hipGraphExecKernelNodeSetParams(executable, node, parameters) {
      const step = stepOf(executable, node);
      demand(step.operation.type === "kernel");
      step.operation = readLaunchNode(machine, parameters);
    },

    hipGraphExecUpdate(executable, graph, nodePointer, resultPointer) {
      const putNode = output(nodePointer);
      target(resultPointer, 4);
      const [current, next] = [executables.find(executable), planOf(graphs.find(graph))];
      const { result, node } = compare(current, next);
      putNode(node);
      putInt(resultPointer, result);
      if (result) refuse(hipError_t.hipErrorGraphExecUpdateFailure);
      const fresh = [...next.steps.values()];
      [...current.steps.values()].forEach((step, i) => step.operation = fresh[i].operation);
    },
  };
}
