/** The copy calls, and when each of them waits. */

import { hipError_t, hipMemcpyKind } from "../../hip/mod.ts";
import { captureOf, forbidInAnyCapture } from "../capture.ts";
import { checkCopy1D, checkCopy2D, checkKind, type Copy, readCopy3D } from "../copy.ts";
import type { Machine } from "../machine.ts";
import type { Stream } from "../queue.ts";
import { demand, type Handlers } from "../table.ts";

type Arguments2D = Parameters<Handlers["hipMemcpy2D"]>;

/** Whether HIP returns only once the copy is done. */
function waits({ to, from, kind, isLinear }: Copy, isAsync: boolean): boolean {
  if (!to.allocation) return true;
  if (!isLinear) return !isAsync && kind !== hipMemcpyKind.hipMemcpyDeviceToDevice;
  if (!from.allocation) return true;
  const staysOnDevice = to.allocation.kind === "device" && from.allocation.kind === "device" &&
    to.allocation.device === from.allocation.device;
  return !isAsync && !staysOnDevice;
}

/** Serves the copy calls. */
export function memcpyCalls(
  machine: Machine,
): Pick<Handlers, `hipMemcpy${string}` & keyof Handlers> {
  function queue(copy: Copy | undefined, stream: Stream, isAsync: boolean): void {
    if (!copy) return;
    const task = stream.enqueue(() => copy.run(stream.device));
    if (waits(copy, isAsync)) task.finish();
  }

  function now(check: () => Copy | undefined): void {
    forbidInAnyCapture(machine, hipError_t.hipErrorStreamCaptureImplicit);
    queue(check(), machine.stream(0n), false);
  }

  function later(handle: bigint, check: (isCaptured: boolean) => Copy | undefined): void {
    const stream = machine.stream(handle);
    const capture = captureOf(stream);
    if (capture) capture.record(stream, check(true)!);
    else queue(check(false), stream, true);
  }

  // An empty copy is over before its pointers are looked at, unless it is captured.
  function linear(args: Parameters<Handlers["hipMemcpy"]>, isCaptured = false): Copy | undefined {
    return args[2] || isCaptured ? checkCopy1D(machine, ...args) : undefined;
  }

  function planar(args: Arguments2D, isCaptured = false): Copy | undefined {
    const [dst, dstPitch, src, srcPitch, width, height, kind] = args;
    checkKind(kind);
    if ((!width || !height) && !isCaptured) return undefined;
    demand(
      width <= dstPitch && width <= srcPitch,
      isCaptured ? hipError_t.hipErrorInvalidValue : hipError_t.hipErrorInvalidPitchValue,
    );
    const extent = { width: Number(width), height: Number(height), depth: 1 };
    return checkCopy2D(machine, [dst, dstPitch], [src, srcPitch], extent, kind);
  }

  return {
    hipMemcpy: (...args) => now(() => linear(args)),
    hipMemcpy2D: (...args) => now(() => planar(args)),
    hipMemcpy3D: (parameters) => now(() => readCopy3D(machine, parameters)),
    hipMemcpyAsync: (dst, src, size, kind, stream) =>
      later(stream, (isCaptured) => linear([dst, src, size, kind], isCaptured)),
    hipMemcpy2DAsync: (dst, dstPitch, src, srcPitch, width, height, kind, stream) =>
      later(
        stream,
        (isCaptured) => planar([dst, dstPitch, src, srcPitch, width, height, kind], isCaptured),
      ),
    hipMemcpy3DAsync: (parameters, stream) => later(stream, () => readCopy3D(machine, parameters)),
  };
}
