/** Graphs as they are launched: snapshots, which run in another order each time. */

import { draw } from "./faults.ts";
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
  /** The handles of the nodes that follow it. */
  readonly followers: readonly bigint[];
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
  /** How often it has been launched. */
  launches: number;
}

/** Takes a snapshot. */
export function planOf(graph: Graph): Plan {
  const nodes = graph.sorted();
  const steps = new Map(
    nodes?.map(({ handle, before, after, operation }) => [
      handle,
      {
        node: handle,
        dependencyCount: before.size,
        followers: Array.from(after, (node) => node.handle),
        operation,
        enabled: 1,
      },
    ]),
  );
  return {
    device: graph.device,
    hasCycle:
      nodes?.some(({ operation }) => operation.type === "child" && operation.plan.hasCycle) ??
        true,
    steps,
    launches: 0,
  };
}

/**
 * Decides which of the steps that are ready together runs first. An odd launch reverses the choices
 * of the one before, so two launches try both orders of any two. Seed 0 begins with the newest.
 */
function shuffler(seed: number, launch: number): (ready: Step[]) => Step[] {
  const round = Math.floor(launch / 2);
  return (ready) => {
    if (ready.length < 2) return ready;
    ready.sort((a, b) => a.node < b.node ? -1 : 1);
    for (let i = seed || round ? ready.length - 1 : 0; i > 0; i--) {
      const other = draw(draw(seed, round), i + ready.length) % (i + 1);
      [ready[i], ready[other]] = [ready[other], ready[i]];
    }
    return launch % 2 ? ready.reverse() : ready;
  };
}

/** A plan's steps, last first. Each goes on with what it has made ready, so a missing edge shows. */
function backwards({ steps }: Plan, shuffle: (ready: Step[]) => Step[]): Step[] {
  const unmet = new Map<Step, number>();
  const ready = shuffle([...steps.values()].filter((step) => step.dependencyCount === 0));
  const order: Step[] = [];
  for (let step = ready.pop(); step; step = ready.pop()) {
    order.push(step);
    const freed = step.followers.map((handle) => steps.get(handle)!).filter((follower) => {
      if (follower.dependencyCount === 1) return true;
      unmet.set(follower, (unmet.get(follower) ?? follower.dependencyCount) - 1);
      return unmet.get(follower) === 0;
    });
    for (const follower of shuffle(freed)) ready.push(follower);
  }
  return order.reverse();
}

/** The enabled operations in the order of the next launch, with child graphs spliced in. */
function flatten(plan: Plan, seed: number): Operation[] {
  const shuffle = shuffler(seed, plan.launches++);
  const operations: Operation[] = [];
  const pending = backwards(plan, shuffle);
  for (let step = pending.pop(); step; step = pending.pop()) {
    const { operation, enabled } = step;
    if (operation.type === "child") {
      for (const inner of backwards(operation.plan, shuffle)) pending.push(inner);
    } else if (enabled) {
      operations.push(operation);
    }
  }
  return operations;
}

/** Queues a plan as it stands now. One that uses something freed is refused, where HIP crashes. */
export function launchPlan(machine: Machine, plan: Plan, stream: Stream): void {
  const operations = flatten(plan, machine.settings.seed);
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
