/** HIP's memset and kernel node structs, rewritten in the driver's order of members. */

import { hipKernelNodeParams, hipMemsetParams } from "../hip/mod.ts";
import { scalarSize } from "../struct.ts";
import { DRIVER_STRUCTS } from "./abi.ts";
import { viewOf } from "./views.ts";

const { CUDA_MEMSET_NODE_PARAMS: MEMSET, CUDA_KERNEL_NODE_PARAMS: KERNEL } = DRIVER_STRUCTS;
const memset = new DataView(new ArrayBuffer(MEMSET.size));
const kernel = new DataView(new ArrayBuffer(KERNEL.size));

/** Each member's offset in HIP's struct and in the driver's, and its size. */
const KERNEL_MEMBERS = ([
  ["func", "func", 8],
  ["gridDim.x", "gridDimX", 12],
  ["blockDim.x", "blockDimX", 12],
  ["sharedMemBytes", "sharedMemBytes", 4],
  ["kernelParams", "kernelParams", 8],
] as const).map((
  [ours, theirs, size],
) => [hipKernelNodeParams.fields[ours].offset, KERNEL.at[theirs], size]);

function move(to: DataView, at: number, from: DataView, offset: number, byteLength: number): void {
  for (let i = 0; i < byteLength; i += 4) {
    to.setInt32(at + i, from.getInt32(offset + i, true), true);
  }
}

/** The driver's struct for a `hipMemsetParams`, valid until the next call. */
export function driverMemset(params: ArrayBufferView): DataView {
  const from = viewOf(params);
  const { dst, pitch, value, elementSize, width, height } = hipMemsetParams.fields;
  move(memset, MEMSET.at.dst, from, dst.offset, 8);
  move(memset, MEMSET.at.pitch, from, pitch.offset, 8);
  move(memset, MEMSET.at.width, from, width.offset, 8);
  move(memset, MEMSET.at.height, from, height.offset, 8);
  const size = from.getUint32(elementSize.offset, true);
  memset.setUint32(MEMSET.at.elementSize, size, true);
  // HIP ignores the bits of the value that lie beyond the element.
  const mask = size === 1 ? 0xff : size === 2 ? 0xffff : -1;
  memset.setInt32(MEMSET.at.value, from.getInt32(value.offset, true) & mask, true);
  return memset;
}

/** Fills a `hipMemsetParams` from the driver's struct, which `read` fills. Gives its status. */
export function hipMemset(params: ArrayBufferView, read: (into: DataView) => number): number {
  const status = read(memset);
  for (const [name, { offset, type }] of Object.entries(hipMemsetParams.fields)) {
    const at = MEMSET.at[name as keyof typeof MEMSET.at];
    if (status === 0) move(viewOf(params), offset, memset, at, scalarSize(type));
  }
  return status;
}

/** The driver's struct for a `hipKernelNodeParams`, valid until the next call. */
export function driverKernel(params: ArrayBufferView): DataView {
  const from = viewOf(params);
  for (const [ours, theirs, size] of KERNEL_MEMBERS) move(kernel, theirs, from, ours, size);
  return kernel;
}

/** Fills a `hipKernelNodeParams` from the driver's struct, which `read` fills. Gives its status. */
export function hipKernel(params: ArrayBufferView, read: (into: DataView) => number): number {
  const [from, to] = [new DataView(new ArrayBuffer(KERNEL.size)), viewOf(params)];
  const status = read(from);
  for (const [ours, theirs, size] of KERNEL_MEMBERS) move(to, ours, from, theirs, size);
  to.setBigUint64(hipKernelNodeParams.fields.extra.offset, 0n);
  return status;
}

/** Whether a `hipKernelNodeParams` passes its arguments through `extra`, which is not served. */
export function usesExtra(params: ArrayBufferView): boolean {
  return viewOf(params).getBigUint64(hipKernelNodeParams.fields.extra.offset, true) !== 0n;
}
