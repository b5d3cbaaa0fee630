/** What the cases share. The runner disposes whatever a case makes, so they leave that to it. */

import {
  type BufferView,
  type CaseContext,
  expectEqual,
  type Extent,
  type Gpu,
  type GraphExec,
  GraphUpdateError,
  HipError,
  hipError_t,
  type Kernel,
  type LaunchShape,
  type PitchedBuffer,
  type Poisoned,
} from "../../mod.ts";

export const VALUE = 0x42;
export const MIB = 2 ** 20;
/** A multiple of every alignment that a runtime cares about. */
export const GUARD_BYTES = 256;
/** Reads of memory that hold a writer back for ten milliseconds or more. */
export const DELAY = 200_000;
export const ONE = { grid: 1, block: 1 } as const;

const SOURCE = `
extern "C" __global__ void store(unsigned char* to, unsigned long long n, unsigned value,
                                 unsigned delay) {
  for (unsigned i = 0; i < delay; i++) (void)+*(volatile unsigned char*)to;
  unsigned long long i = (unsigned long long)blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) to[i] = value;
}

extern "C" __global__ void increment(const unsigned char* from, unsigned char* to, unsigned n) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) to[i] = from[i] + 1;
}

extern "C" __global__ void storeLast(unsigned char* to) {
  if (blockIdx.x == gridDim.x - 1 && blockIdx.x > 1) *to = ${VALUE};
}`;

/** The cases' kernels. */
export interface Kernels {
  /** Sets `n` bytes, after reading memory `delay` times. */
  store: Kernel<["ptr", "u64", "u32", "u32"]>;
  /** Copies `n` bytes, and adds 1 to each. */
  increment: Kernel<["ptr", "ptr", "u32"]>;
  /** Sets one byte from the last of many workgroups. */
  storeLast: Kernel<["ptr"]>;
}

export function kernels(gpu: Gpu): Kernels {
  const module = gpu.compile(SOURCE);
  return {
    store: module.kernel("store", ["ptr", "u64", "u32", "u32"]),
    increment: module.kernel("increment", ["ptr", "ptr", "u32"]),
    storeLast: module.kernel("storeLast", ["ptr"]),
  };
}

/** A thread for each byte. */
export function covering({ byteLength }: BufferView): LaunchShape {
  return { grid: Math.ceil(byteLength / 256), block: Math.min(byteLength, 256) };
}

/** Poisoned memory between guards. */
export interface Guarded {
  readonly whole: BufferView;
  readonly view: BufferView;
  readonly poisoned: Poisoned;
}

/** Allocates and poisons. With a `lead` of 0, the view begins at the allocation's base. */
export function guarded(
  { gpu, poison }: Pick<CaseContext, "gpu" | "poison">,
  byteLength: number,
  { lead = GUARD_BYTES, pinned = false }: { lead?: number; pinned?: boolean } = {},
): Guarded {
  const total = lead + byteLength + GUARD_BYTES;
  const whole = pinned ? gpu.mallocHost(total) : gpu.malloc(total);
  return { whole, view: whole.subarray(lead, lead + byteLength), poisoned: poison(whole) };
}

/** Allocates padded rows, or skips: a runtime that refuses them has a case of its own. */
export function pitched(
  { gpu, skip }: CaseContext,
  { depth, ...rows }: Omit<Extent, "depth"> & Partial<Extent>,
): PitchedBuffer {
  try {
    return depth === undefined ? gpu.mallocPitch(rows) : gpu.malloc3D({ ...rows, depth });
  } catch (error) {
    if (!(error instanceof HipError && error.codeName === "hipErrorInvalidValue")) throw error;
    return skip(`There is no pitched memory: ${error.message}.`);
  }
}

/** Launches on a new stream, and waits. */
export function launch(gpu: Gpu, exec: GraphExec): void {
  const stream = gpu.stream();
  exec.launch(stream);
  stream.synchronize();
}

/** Skips a case for which the simulator keeps to HIP 6.3, so that it is no model of a fix. */
export function skipOnSimulator({ gpu, skip }: CaseContext): void {
  if (gpu.backend.name === "sim") skip("The simulator copies HIP 6.3's behaviour here.");
}

/** Checks that the library turns a call down by itself. */
export function rejects(call: () => unknown): void {
  let rejected = false;
  try {
    call();
  } catch (error) {
    rejected = [TypeError, RangeError, GraphUpdateError].some((kind) => error instanceof kind);
    if (!rejected) throw error;
  }
  expectEqual(rejected, true, "Whether the library rejected the call");
}

/** The status of a raw call. The case is skipped if this runtime does not have the function. */
export function served({ skip }: CaseContext, call: () => number): number {
  let status: number;
  try {
    status = call();
  } catch (error) {
    // The table throws for a function that the library lacks.
    return skip(`${(error as Error).message}.`);
  }
  return status === hipError_t.hipErrorNotSupported
    ? skip("It returns hipErrorNotSupported.")
    : status;
}
