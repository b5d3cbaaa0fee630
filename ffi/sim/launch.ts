/** Kernel launches: checking them as HIP does, and running them. */

import { hipError_t, hipKernelNodeParams } from "../hip/mod.ts";
import { addressOf } from "../pointer.ts";
import { pack, unpack } from "../struct.ts";
import { MAX_SHARED_BYTES, MAX_THREADS } from "./cpp/runtime.ts";
import { endOf, type Heap } from "./heap.ts";
import type { Machine } from "./machine.ts";
import type { Kernel } from "./module.ts";
import { pointersAt } from "./native.ts";
import type { Work } from "./operation.ts";
import { demand, type Pointer, target } from "./table.ts";

/** A launch's arguments, as HIP takes them. */
export interface LaunchRequest {
  /** Workgroups in x, y and z. */
  readonly grid: readonly number[];
  /** Threads of a workgroup in x, y and z. */
  readonly block: readonly number[];
  /** Dynamic shared memory. */
  readonly sharedBytes: number;
  /** The address of an array of pointers to the kernel's arguments. */
  readonly parameters: bigint;
  /** Whether the arguments came through `extra`, which the simulator does not read. */
  readonly hasExtra: boolean;
}

/** A launch that can run, with its own copy of the arguments. */
export interface Launch extends Work {
  /** Tells operations apart. */
  readonly type: "kernel";
  /** Its `hipKernelNodeParams`, which point at memory that it keeps alive. */
  parameters(): Uint8Array;
}

const [SIGBUS, SIGFPE, SIGSEGV] = [7, 8, 11];
/** How far from an allocation a wild address is still described by it. */
const NEAR_BYTES = 2 ** 28;
const NOTHING = new Uint8Array(8);

/** Checks a launch for a device, and copies its arguments. */
export function checkLaunch(
  machine: Machine,
  kernel: Kernel,
  device: number,
  { grid, block, sharedBytes, parameters, hasExtra }: LaunchRequest,
): Launch {
  const threads = block[0] * block[1] * block[2];
  demand(!(parameters && hasExtra));
  demand(!hasExtra, hipError_t.hipErrorNotSupported);
  demand(threads && grid.every(Boolean), hipError_t.hipErrorInvalidConfiguration);
  demand(sharedBytes <= MAX_SHARED_BYTES && threads <= MAX_THREADS);
  demand(parameters || kernel.parameterSizes.length === 0);
  demand(kernel.module.device === device, hipError_t.hipErrorInvalidDevice);
  demand(threads <= kernel.maxThreads, hipError_t.hipErrorLaunchFailure);
  demand(
    grid.every((count, axis) => count * block[axis] < 2 ** 32),
    hipError_t.hipErrorInvalidConfiguration,
  );
  const packed = packArguments(kernel.parameterSizes, parameters);
  const run = (): void => launch(machine, kernel, [...grid, ...block], packed);
  let pointers: BigUint64Array | undefined;
  const describe = (): Uint8Array => {
    let next = addressOf(packed);
    pointers ??= BigUint64Array.from(
      kernel.parameterSizes,
      (size) => (next += BigInt(size)) - BigInt(size),
    );
    return pack(hipKernelNodeParams, {
      func: kernel.module.handles.get(kernel.name),
      ...Object.fromEntries(
        [..."xyz"].flatMap((
          axis,
          i,
        ) => [[`gridDim.${axis}`, grid[i]], [`blockDim.${axis}`, block[i]]]),
      ),
      sharedMemBytes: sharedBytes,
      kernelParams: addressOf(pointers),
    });
  };
  return { type: "kernel", uses: [kernel.module], run, parameters: describe };
}

/** Reads and checks a `hipKernelNodeParams`. */
export function readLaunchNode(machine: Machine, parameters: Pointer): Launch {
  const p = unpack(hipKernelNodeParams, target(parameters, hipKernelNodeParams.size));
  demand(p.func);
  const kernel = machine.kernels.find(p.func, hipError_t.hipErrorInvalidDeviceFunction);
  return checkLaunch(machine, kernel, machine.device, {
    grid: [p["gridDim.x"], p["gridDim.y"], p["gridDim.z"]],
    block: [p["blockDim.x"], p["blockDim.y"], p["blockDim.z"]],
    sharedBytes: p.sharedMemBytes,
    parameters: p.kernelParams,
    hasExtra: p.extra !== 0n,
  });
}

/** The arguments end to end, with no padding. */
function packArguments(sizes: readonly number[], parameters: bigint): Uint8Array<ArrayBuffer> {
  const packed = new Uint8Array(sizes.reduce((sum, size) => sum + size, 0));
  let at = 0;
  for (const [i, address] of pointersAt(parameters, sizes.length).entries()) {
    const pointer = Deno.UnsafePointer.create(address);
    demand(pointer);
    Deno.UnsafePointerView.copyInto(pointer, packed.subarray(at, at += sizes[i]));
  }
  return packed;
}

function launch(
  machine: Machine,
  { module, row, name }: Kernel,
  dimensions: readonly number[],
  packed: Uint8Array<ArrayBuffer>,
): void {
  const { planted, heap, settings } = machine;
  const [faults, regions] = planted.beforeKernel(module.device, () => heap.sorted());
  const state = new Uint32Array(16);
  state.set([...dimensions, settings.xcds, faults.length, regions.length]);
  const signal = module.guard.call(
    module.launch,
    row,
    state,
    packed,
    faults.length ? BigUint64Array.from(faults.flat()) : NOTHING,
    regions.length ? BigUint64Array.from(regions.flat()) : NOTHING,
  );
  if (signal === 0) return;
  const where = `The kernel ${name.replace("_Zsim_", "")}, in workgroup (${state.slice(9, 12)}),`;
  throw new Error(`${where} ${failure(heap, signal, state)}`);
}

/** What ended a launch, from its `__sim::Launch`. */
function failure(heap: Heap, signal: number, state: Uint32Array): string {
  const [line, otherLine] = state.subarray(12);
  if (line) {
    return `has lanes of one wavefront waiting at different shuffles or votes, on lines ${line} ` +
      `and ${otherLine}. The simulator does not guess how a GPU would bring them together: ` +
      "move them out of the branches, or give each its own lanes as the mask of a _sync form.";
  }
  if (signal === SIGFPE) return "divided an integer by zero, which on a GPU gives any value.";
  if (signal !== SIGSEGV && signal !== SIGBUS) return "trapped.";
  const [address] = new BigUint64Array(state.buffer, 56);
  if (address === 2n ** 64n - 1n) return "accessed an address outside the address space.";
  const at = Number(address);
  const near = heap.sorted().find((a) => at > a.address - NEAR_BYTES && at < endOf(a) + NEAR_BYTES);
  return `accessed 0x${address.toString(16)}, which is in no allocation` +
    (near ? `: offset ${at - near.address} from one of ${near.byteLength} bytes.` : ".");
}
