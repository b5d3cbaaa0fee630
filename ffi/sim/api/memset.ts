/** The memset calls, and when each of them waits. */

import { hipError_t, hipExtent, hipPitchedPtr } from "../../hip/mod.ts";
import { unpack } from "../../struct.ts";
import { captureOf, forbidInAnyCapture } from "../capture.ts";
import { checkFill, checkFillNode, type FillShape, row } from "../fill.ts";
import type { Machine } from "../machine.ts";
import { volumeOf } from "../operation.ts";
import type { Handlers } from "../table.ts";

function rectangle(
  dst: bigint,
  pitch: bigint,
  value: number,
  width: bigint,
  height: bigint,
): FillShape {
  return { ...row(dst, value, 1, width), pitch: Number(pitch), height: Number(height) };
}

/** The width counts elements, as in CUDA. */
function elements(
  size: 2 | 4,
  ...[dst, pitch, value, width, height]: Parameters<typeof rectangle>
): FillShape {
  return { ...row(dst, value, size, width), pitch: Number(pitch), height: Number(height) };
}

function box(pitchedPointer: Uint8Array, value: number, extent: Uint8Array): FillShape {
  const { ptr, pitch, ysize } = unpack(hipPitchedPtr, pitchedPointer);
  const { width, height, depth } = unpack(hipExtent, extent);
  const slicePitch = Number(pitch * (ysize || height));
  return { ...rectangle(ptr, pitch, value, width, height), depth: Number(depth), slicePitch };
}

/** Serves the memset calls. */
export function memsetCalls(
  machine: Machine,
): Pick<Handlers, `hipMemset${string}` & keyof Handlers> {
  function now(shape: FillShape): void {
    forbidInAnyCapture(machine, hipError_t.hipErrorStreamCaptureImplicit);
    if (volumeOf(shape) === 0) return;
    const { allocation, run } = checkFill(machine, shape);
    const stream = machine.stream(0n);
    const task = stream.enqueue(() => run(stream.device));
    // From the base of device memory, even HIP's synchronous memsets return early.
    if (allocation.kind !== "device" || shape.address !== allocation.address) task.finish();
  }

  function later(shape: FillShape, handle: bigint): void {
    const stream = machine.stream(handle);
    const capture = captureOf(stream);
    // HIP 6.3 refuses an empty memset under capture, which is a bug of its own.
    if (volumeOf(shape) === 0) return;
    if (capture) return capture.record(stream, checkFillNode(machine, shape));
    const { run } = checkFill(machine, shape);
    stream.enqueue(() => run(stream.device));
  }

  return {
    hipMemset: (dst, value, count) => now(row(dst, value, 1, count)),
    hipMemsetD8: (dst, value, count) => now(row(dst, value, 1, count)),
    hipMemsetD16: (dst, value, count) => now(row(dst, value, 2, count)),
    hipMemsetD32: (dst, value, count) => now(row(dst, value, 4, count)),
    hipMemsetD2D16: (...args) => now(elements(2, ...args)),
    hipMemsetD2D32: (...args) => now(elements(4, ...args)),
    hipMemset2D: (...args) => now(rectangle(...args)),
    hipMemset3D: (...args) => now(box(...args)),
    hipMemsetAsync: (dst, value, count, stream) => later(row(dst, value, 1, count), stream),
    hipMemsetD8Async: (dst, value, count, stream) => later(row(dst, value, 1, count), stream),
    hipMemsetD16Async: (dst, value, count, stream) => later(row(dst, value, 2, count), stream),
    hipMemsetD32Async: (dst, value, count, stream) => later(row(dst, value, 4, count), stream),
    hipMemsetD2D16Async: (dst, pitch, value, width, height, stream) =>
      later(elements(2, dst, pitch, value, width, height), stream),
    hipMemsetD2D32Async: (dst, pitch, value, width, height, stream) =>
      later(elements(4, dst, pitch, value, width, height), stream),
    hipMemset2DAsync: (dst, pitch, value, width, height, stream) =>
      later(rectangle(dst, pitch, value, width, height), stream),
    hipMemset3DAsync: (dst, value, extent, stream) => later(box(dst, value, extent), stream),
  };
}
