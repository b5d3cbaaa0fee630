/** The calls that allocate and free in the order of a stream or of a graph. */

import { hipMemAllocNodeParams } from "../../hip/mod.ts";
import { unpack } from "../../struct.ts";
import { captureOf } from "../capture.ts";
import type { Machine } from "../machine.ts";
import type { MemoryNode } from "../operation.ts";
import { demand, type Handlers, output, type Pointer, refuse, target } from "../table.ts";

/** An allocation node has its memory from the start. A launch only marks it as in use. */
function allocationNode(machine: Machine, size: bigint): MemoryNode {
  demand(size > 0n);
  const allocation = machine.heap.find(
    machine.heap.allocate("device", machine.device, Number(size)),
  )!;
  machine.graphMemory.set(allocation, false);
  return { type: "malloc", allocation };
}

/** Reads a `hipMemAllocNodeParams`, and writes the address back into it. */
export function readAllocationNode(machine: Machine, pointer: Pointer): MemoryNode {
  const parameters = target(pointer, hipMemAllocNodeParams.size);
  const node = allocationNode(machine, unpack(hipMemAllocNodeParams, parameters).bytesize);
  const { offset } = hipMemAllocNodeParams.fields.dptr;
  parameters.setBigUint64(offset, BigInt(node.allocation.address), true);
  return node;
}

/** Checks that an address is that of an allocation node. */
export function checkFreeNode(machine: Machine, address: bigint): MemoryNode {
  const allocation = machine.heap.find(Number(address));
  demand(allocation?.address === Number(address) && machine.graphMemory.has(allocation));
  return { type: "free", allocation };
}

/** Frees the memory of allocation nodes that no launch has left in use, and none can reach. */
export function collectGraphMemory(machine: Machine): void {
  const { graphMemory, nodes, executables, heap } = machine;
  if (graphMemory.size === 0) return;
  const steps = executables.values().flatMap((plan) => plan.steps.values());
  const held = new Set(
    [...nodes.values(), ...steps].map(({ operation }) =>
      operation.type === "malloc" && operation.allocation
    ),
  );
  for (const [allocation, inUse] of graphMemory) {
    if (allocation.isLive && (inUse || held.has(allocation))) continue;
    graphMemory.delete(allocation);
    machine.finishAll();
    if (allocation.isLive) heap.free(allocation);
  }
}

/** Serves the stream's calls. */
export function orderedCalls(machine: Machine): Pick<Handlers, `hip${"Malloc" | "Free"}Async`> {
  return {
    hipMallocAsync(pointer, size, handle) {
      const [put, stream] = [output(pointer), machine.stream(handle)];
      const capture = captureOf(stream);
      if (!capture) {
        return put(size && machine.heap.allocate("device", stream.device, Number(size)));
      }
      const node = allocationNode(machine, size);
      capture.record(stream, node);
      put(node.allocation.address);
    },
    hipFreeAsync(address, handle) {
      const stream = machine.stream(handle);
      const capture = captureOf(stream);
      if (capture) return capture.record(stream, checkFreeNode(machine, address));
      const allocation = machine.heap.find(Number(address)) ?? refuse();
      demand(allocation.address === Number(address));
      // Another stream may wrongly be using it still, and must not take the process down.
      machine.finishAll();
      machine.heap.free(allocation);
    },
  };
}
