/** Memsets in one, two and three dimensions. */

import { hipExtent, hipPitchedPtr } from "../hip/mod.ts";
import { unpack } from "../struct.ts";
import { enter } from "./context.ts";
import { type Calls, cu, INVALID_VALUE, toHip } from "./driver.ts";
import { deviceAllocationOf } from "./memory.ts";

/** A stream, or `undefined` for the driver's synchronous call. */
type Stream = bigint | undefined;

/** A synchronous memset in HIP returns early only when given a device allocation's base. */
function finish(dst: bigint): number {
  return deviceAllocationOf(dst) === dst ? 0 : cu.cuStreamSynchronize(0n);
}

function setBytes(dst: bigint, value: number, count: bigint): number {
  if (count === 0n) return 0;
  return toHip(enter() || cu.cuMemsetD8_v2(dst, value & 0xff, count) || finish(dst));
}

function setBytesAsync(dst: bigint, value: number, count: bigint, stream: bigint): number {
  if (count === 0n) return 0;
  return toHip(enter() || cu.cuMemsetD8Async(dst, value & 0xff, count, stream));
}

function setRows(
  dst: bigint,
  pitch: bigint,
  byte: number,
  width: bigint,
  height: bigint,
  stream: Stream,
): number {
  if (pitch === width || height === 1n) {
    return stream === undefined
      ? cu.cuMemsetD8_v2(dst, byte, width * height)
      : cu.cuMemsetD8Async(dst, byte, width * height, stream);
  }
  return stream === undefined
    ? cu.cuMemsetD2D8_v2(dst, pitch, byte, width, height)
    : cu.cuMemsetD2D8Async(dst, pitch, byte, width, height, stream);
}

function set2D(
  dst: bigint,
  pitch: bigint,
  value: number,
  width: bigint,
  height: bigint,
  stream: Stream,
): number {
  if (width === 0n || height === 0n) return 0;
  if (width > pitch || pitch * height >= 2n ** 64n) return INVALID_VALUE;
  const status = enter() || setRows(dst, pitch, value & 0xff, width, height, stream);
  return toHip(status || (stream === undefined ? finish(dst) : 0));
}

/** `width` counts elements. */
function setElements(
  bits: 16 | 32,
  dst: bigint,
  pitch: bigint,
  value: number,
  width: bigint,
  height: bigint,
  stream?: bigint,
): number {
  if (width === 0n || height === 0n) return 0;
  const rows = [dst, pitch, value, width, height] as const;
  if (stream !== undefined) return toHip(enter() || cu[`cuMemsetD2D${bits}Async`](...rows, stream));
  return toHip(enter() || cu[`cuMemsetD2D${bits}_v2`](...rows) || finish(dst));
}

function set3D(pitched: Uint8Array, value: number, extent: Uint8Array, stream: Stream): number {
  const { ptr, pitch, ysize } = unpack(hipPitchedPtr, pitched);
  const { width, height, depth } = unpack(hipExtent, extent);
  if (width === 0n || height === 0n || depth === 0n) return 0;
  if (depth === 1n || ysize === height || ysize === 0n) {
    return set2D(ptr, pitch, value, width, height * depth, stream);
  }
  if (width > pitch || height > ysize) return INVALID_VALUE;
  const slicePitch = pitch * ysize;
  if (width === pitch) return set2D(ptr, slicePitch, value, width * height, depth, stream);

  // The driver has no 3D memset, so cut the box into planes along whichever axis gives fewer.
  const [planes, planePitch, rows, rowPitch] = depth <= height
    ? [depth, slicePitch, height, pitch]
    : [height, pitch, depth, slicePitch];
  let status = enter();
  // The farthest plane goes first, so that a box that overruns fails before anything is written.
  for (let plane = planes - 1n; plane >= 0n && status === 0; plane--) {
    status = setRows(ptr + plane * planePitch, rowPitch, value & 0xff, width, rows, stream);
  }
  return toHip(status || (stream === undefined ? finish(ptr) : 0));
}

/** The memset calls. An empty one succeeds before its pointer is looked at, and is not captured. */
export const memsetCalls: Calls<`hipMemset${string}`> = {
  hipMemset: setBytes,
  hipMemsetAsync: setBytesAsync,
  hipMemsetD8: setBytes,
  hipMemsetD8Async: setBytesAsync,
  hipMemsetD16(dst, value, count) {
    if (count === 0n) return 0;
    return toHip(enter() || cu.cuMemsetD16_v2(dst, value & 0xffff, count) || finish(dst));
  },
  hipMemsetD16Async(dst, value, count, stream) {
    if (count === 0n) return 0;
    return toHip(enter() || cu.cuMemsetD16Async(dst, value & 0xffff, count, stream));
  },
  hipMemsetD32(dst, value, count) {
    if (count === 0n) return 0;
    return toHip(enter() || cu.cuMemsetD32_v2(dst, value >>> 0, count) || finish(dst));
  },
  hipMemsetD32Async(dst, value, count, stream) {
    if (count === 0n) return 0;
    return toHip(enter() || cu.cuMemsetD32Async(dst, value >>> 0, count, stream));
  },
  hipMemsetD2D16: (...args) => setElements(16, ...args),
  hipMemsetD2D32: (...args) => setElements(32, ...args),
  hipMemsetD2D16Async: (...args) => setElements(16, ...args),
  hipMemsetD2D32Async: (...args) => setElements(32, ...args),
  hipMemset2D: (dst, pitch, value, width, height) =>
    set2D(dst, pitch, value, width, height, undefined),
  hipMemset2DAsync: set2D,
  hipMemset3D: (pitched, value, extent) => set3D(pitched, value, extent, undefined),
  hipMemset3DAsync: set3D,
};
