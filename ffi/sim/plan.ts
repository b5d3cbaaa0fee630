/** Graphs as they are launched: snapshots with their order fixed. */

import type { Machine } from "./machine.ts";
import type { Operation } from "./operation.ts";
import type { Stream } from "./queue.ts";
import { demand } from "./table.ts";
import type { Graph } from "./topology.ts";

/** A node in a snapshot. */
export interface Step {
  /** The handle of the node that it was taken from. */
  readonly node: bigint;
  /** How many nodes it follows. */
  readonly dependencyCount: number;
  /** What it does. */
  operation: Operation;
  /** As given to `hipGraphNodeSetEnabled`. */
  enabled: number;
}

/** A snapshot of a graph. An executable's steps can change; a child's never do, so it is shared. */
export interface Plan {
  /** The device that was current when the graph was made. */
  readonly device: number;
  /** Whether the graph or any child has a cycle. */
  readonly hasCycle: boolean;
  /** The steps by their nodes' handles, in the order in which an update matches them. */
  readonly steps: ReadonlyMap<bigint, Step>;
  /** The steps in the order in which they run. */
  readonly schedule: readonly Step[];
}

/** Takes a snapshot. */
export function planOf(graph: Graph): Plan {
  const nodes = graph.sorted("breadth");
  const steps = new Map(
    nodes?.map(({ handle, before, operation }) => [
      handle,
      { node: handle, dependencyCount: before.size, operation, enabled: 1 },
    ]),
  );
  return {
    device: graph.device,
    hasCycle:
      nodes?.some(({ operation }) => operation.type === "child" && operation.plan.hasCycle) ??
        true,
    steps,
    schedule: graph.sorted("contrary")?.map((node) => steps.get(node.handle)!) ?? [],
  };
}

/** The enabled operations in running order, with child graphs spliced in. */
function flatten(plan: Plan): Operation[] {
  const operations: Operation[] = [];
  const pending = plan.schedule.toReversed();
  for (let step = pending.pop(); step; step = pending.pop()) {
    const { operation, enabled } = step;
    if (operation.type === "child") {
      for (const inner of operation.plan.schedule.toReversed()) pending.push(inner);
    } else if (enabled) {
      operations.push(operation);
    }
  }
  return operations;
}

/** Queues a plan as it stands now. One that uses something freed is refused, where HIP crashes. */
export function launchPlan(machine: Machine, plan: Plan, stream: Stream): void {
  const operations = flatten(plan);
  for (const operation of operations) {
    if ("uses" in operation) demand(operation.uses.every((resource) => resource?.isLive ?? true));
    if (operation.type === "malloc") {
      demand(machine.graphMemory.get(operation.allocation) === false);
    }
    if ("event" in operation) demand(machine.events.has(operation.event));
  }
  for (const operation of operations) {
    if ("run" in operation) {
      stream.enqueue(() => operation.run(stream.device));
    } else if (operation.type === "malloc" || operation.type === "free") {
      machine.graphMemory.set(operation.allocation, operation.type === "malloc");
    } else if (operation.type === "record") {
      machine.events.find(operation.event).marker = stream.enqueue();
    } else if (operation.type === "wait") {
      stream.enqueue(undefined, machine.events.find(operation.event).marker);
    }
  }
}
