/** Copies in one, two and three dimensions, between any kinds of memory. */

import { enter } from "./context.ts";
import {
  checkCopy,
  checkKind,
  type Copy,
  driverCopy,
  isContiguous,
  linearCopy,
  readCopy,
  type Side,
} from "./copy_params.ts";
import { type Calls, cu, INVALID_VALUE, toHip } from "./driver.ts";
import { deviceAllocationOf } from "./memory.ts";

/** A stream, or `undefined` for the driver's synchronous call. */
type Stream = bigint | undefined;

/** `CU_DEVICE_ATTRIBUTE_MAX_PITCH` on every device that the driver supports. */
const MAX_PITCH = 2n ** 31n - 1n;

/**
 * A synchronous copy in HIP returns early only from device to device. The driver also does when
 * it has staged an upload, which a non-blocking stream could then overtake.
 */
function finish(dst: bigint, src: bigint): number {
  return deviceAllocationOf(src) && deviceAllocationOf(dst) ? 0 : cu.cuStreamSynchronize(0n);
}

function issue(copy: Copy, stream: Stream): number {
  if ((copy.dst.pitch > MAX_PITCH || copy.src.pitch > MAX_PITCH) && !isContiguous(copy)) {
    return issueByRow(copy, stream);
  }
  return stream === undefined
    ? cu.cuMemcpy3D_v2(driverCopy(copy))
    : cu.cuMemcpy3DAsync_v2(driverCopy(copy), stream);
}

/** Rows this far apart are few. */
function issueByRow({ dst, src, width, height, depth, kind }: Copy, stream: Stream): number {
  let status = 0;
  for (let row = 0n; row < height * depth && status === 0; row++) {
    const start = ({ address, pitch, rows }: Side): bigint =>
      address + (row / height * rows + row % height) * pitch;
    status = issue(linearCopy(start(dst), start(src), width, kind), stream);
  }
  return status;
}

function copy3D(copy: Copy | undefined, stream: Stream): number {
  if (!copy) return INVALID_VALUE;
  if (copy.width === 0n || copy.height === 0n || copy.depth === 0n) return 0;
  const status = checkCopy(copy) || enter() || issue(copy, stream);
  return toHip(status || (stream === undefined ? finish(copy.dst.address, copy.src.address) : 0));
}

function copy2D(
  dst: bigint,
  dstPitch: bigint,
  src: bigint,
  srcPitch: bigint,
  width: bigint,
  height: bigint,
  kind: number,
  stream?: bigint,
): number {
  return copy3D({
    dst: { address: dst, pitch: dstPitch, rows: height },
    src: { address: src, pitch: srcPitch, rows: height },
    width,
    height,
    depth: 1n,
    kind,
  }, stream);
}

/** The copy calls. An empty one succeeds before its pointers are looked at, and is not captured. */
export const memcpyCalls: Calls<`hipMemcpy${string}`> = {
  hipMemcpy(dst, src, size, kind) {
    if (size === 0n) return 0;
    if (dst === 0n || src === 0n) return INVALID_VALUE;
    return toHip(checkKind(kind) || enter() || cu.cuMemcpy(dst, src, size) || finish(dst, src));
  },
  hipMemcpyAsync(dst, src, size, kind, stream) {
    if (size === 0n) return 0;
    if (dst === 0n || src === 0n) return INVALID_VALUE;
    return toHip(checkKind(kind) || enter() || cu.cuMemcpyAsync(dst, src, size, stream));
  },
  hipMemcpy2D: copy2D,
  hipMemcpy2DAsync: copy2D,
  hipMemcpy3D: (params) => copy3D(readCopy(params), undefined),
  hipMemcpy3DAsync: (params, stream) => copy3D(readCopy(params), stream),
};
