/** The calls that load code objects and launch their kernels. */

import { hipError_t, hipFunction_attribute } from "../../hip/mod.ts";
import { addressOf, readCString } from "../../pointer.ts";
import { captureOf } from "../capture.ts";
import { MAX_THREADS } from "../cpp/runtime.ts";
import type { Allocation } from "../heap.ts";
import { libraryAt } from "../image.ts";
import { checkLaunch } from "../launch.ts";
import type { Machine } from "../machine.ts";
import { Module } from "../module.ts";
import { demand, type Handlers, output, putInt, refuse } from "../table.ts";

const MAX_GRID_X = 2 ** 31 - 1;
const MAX_GRID_YZ = 2 ** 21 - 1;

/** Serves the module calls. */
export function moduleCalls(
  machine: Machine,
): Pick<Handlers, `hip${"Module" | "Func"}${string}` & keyof Handlers> {
  /** The variables that have been asked for, which are then memory like any other. */
  const variables = new WeakMap<Module, Allocation[]>();

  function findModule(handle: bigint): Module {
    demand(handle, hipError_t.hipErrorInvalidResourceHandle);
    return machine.modules.find(handle);
  }

  return {
    hipModuleLoadData(pointer, image) {
      const put = output(pointer);
      demand(image);
      const library = libraryAt(image) ?? refuse(hipError_t.hipErrorInvalidImage);
      const module = new Module(library, machine.device);
      for (const kernel of module.kernels) {
        module.handles.set(kernel.name, machine.kernels.add(kernel));
      }
      put(machine.modules.add(module));
    },
    hipModuleUnload(handle) {
      const module = findModule(handle);
      machine.finishAll();
      for (const kernel of module.handles.values()) machine.kernels.delete(kernel);
      for (const variable of variables.get(module) ?? []) machine.heap.free(variable);
      machine.modules.delete(handle);
      module.unload();
    },
    hipModuleGetFunction(pointer, handle, namePointer) {
      const put = output(pointer);
      const name = namePointer && readCString(namePointer);
      demand(name);
      put(findModule(handle).handles.get(name) ?? refuse(hipError_t.hipErrorNotFound));
    },
    hipModuleGetGlobal(pointer, size, handle, namePointer) {
      const name = namePointer && readCString(namePointer);
      demand(name);
      const module = findModule(handle);
      const { address, byteLength } = module.variable(name) ?? refuse(hipError_t.hipErrorNotFound);
      if (!machine.heap.find(address)) {
        const variable = machine.heap.borrow("device", module.device, address, byteLength);
        variables.set(module, [...variables.get(module) ?? [], variable]);
      }
      if (pointer) output(pointer)(address);
      if (size) output(size)(byteLength);
    },
    hipFuncGetAttribute(value, attribute, kernel) {
      machine.kernels.find(kernel);
      // A host build has no launch bounds, and keeps its __shared__ variables elsewhere.
      const known = new Map<number, number>([
        [hipFunction_attribute.HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, MAX_THREADS],
        [hipFunction_attribute.HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES, 0],
      ]);
      putInt(value, known.get(attribute) ?? refuse(hipError_t.hipErrorNotSupported));
    },
    hipModuleLaunchKernel(f, x, y, z, blockX, blockY, blockZ, sharedBytes, handle, args, extra) {
      const stream = machine.stream(handle, hipError_t.hipErrorInvalidValue);
      const capture = captureOf(stream);
      if (!capture) {
        demand(x <= MAX_GRID_X && y <= MAX_GRID_YZ && z <= MAX_GRID_YZ);
        demand(x * blockX < 2 ** 32, hipError_t.hipErrorInvalidConfiguration);
      }
      const launch = checkLaunch(machine, machine.kernels.find(f), stream.device, {
        grid: [x, y, z],
        block: [blockX, blockY, blockZ],
        sharedBytes,
        parameters: args ? addressOf(args) : 0n,
        hasExtra: extra !== null,
      });
      if (capture) capture.record(stream, launch);
      else stream.enqueue(() => launch.run(stream.device));
    },
  };
}
