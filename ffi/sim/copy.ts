/** Copies: checking them as HIP does, and doing them. */

import { hipError_t, hipMemcpy3DParms, hipMemcpyKind } from "../hip/mod.ts";
import { unpack } from "../struct.ts";
import { type Allocation, endOf } from "./heap.ts";
import type { Machine } from "./machine.ts";
import { endOfBox, type Extent, type Layout, rowAt, volumeOf, type Work } from "./operation.ts";
import { demand, type Pointer, target } from "./table.ts";

/** One end of a copy. */
export interface Side extends Layout {
  /** Absent for pageable host memory. */
  readonly allocation?: Allocation;
}

/** A copy that is known to be in bounds. */
export interface Copy extends Work {
  /** Tells operations apart. */
  readonly type: "memcpy";
  /** The `hipMemcpyKind` that it was given. */
  readonly kind: number;
  /** Whether it came from a 1D call. HIP's 1D and 3D nodes take different parameters. */
  readonly isLinear: boolean;
  /** The destination. */
  readonly to: Side;
  /** The source. */
  readonly from: Side;
}

const {
  hipMemcpyHostToHost: HOST_TO_HOST,
  hipMemcpyHostToDevice: HOST_TO_DEVICE,
  hipMemcpyDeviceToHost: DEVICE_TO_HOST,
  hipMemcpyDefault: DEFAULT,
} = hipMemcpyKind;

const MAX_PITCH = 2 ** 31 - 1;

/** Refuses a number that is no `hipMemcpyKind`. */
export function checkKind(kind: number): void {
  const isKnown = Object.values<number>(hipMemcpyKind).includes(kind);
  demand(isKnown, hipError_t.hipErrorInvalidMemcpyDirection);
}

/** Refuses a kind that calls pageable memory a device's. */
export function checkDirection({ kind, to, from }: Copy): void {
  demand(to.allocation || [DEFAULT, HOST_TO_HOST, DEVICE_TO_HOST].includes(kind as 0));
  demand(from.allocation || [DEFAULT, HOST_TO_HOST, HOST_TO_DEVICE].includes(kind as 0));
}

function side(machine: Machine, pointer: bigint, pitch: number, rows: number): Side {
  demand(pointer);
  const address = Number(pointer);
  return { address, pitch, slicePitch: pitch * rows, allocation: machine.heap.find(address) };
}

function checked(
  machine: Machine,
  ends: Pick<Copy, "to" | "from" | "kind" | "isLinear">,
  extent: Extent,
): Copy {
  const { to, from } = ends;
  for (const end of volumeOf(extent) ? [to, from] : []) {
    demand(endOfBox(end, extent) <= (end.allocation ? endOf(end.allocation) : 2 ** 48));
  }
  const run = (): void => copy(machine, to, from, extent, ends.isLinear);
  return { type: "memcpy", ...ends, uses: [to.allocation, from.allocation], run };
}

/** Checks a 1D copy. HIP goes by the pointers, and all but ignores the kind. */
export function checkCopy1D(
  machine: Machine,
  dst: bigint,
  src: bigint,
  byteLength: bigint,
  kind: number,
): Copy {
  const width = Number(byteLength);
  const [to, from] = [side(machine, dst, width, 1), side(machine, src, width, 1)];
  checkKind(kind);
  demand(to.allocation || from.allocation || kind === HOST_TO_HOST || kind === DEFAULT);
  return checked(machine, { to, from, kind, isLinear: true }, { width, height: 1, depth: 1 });
}

/** Checks a 1D copy that is to be a graph node, where the kind does matter. */
export function checkCopyNode1D(...args: Parameters<typeof checkCopy1D>): Copy {
  const [, , , byteLength] = args;
  demand(byteLength);
  const copy = checkCopy1D(...args);
  checkDirection(copy);
  demand(copy.kind !== HOST_TO_HOST || !copy.to.allocation === !copy.from.allocation);
  return copy;
}

/** Checks a 2D copy whose pitches are known to hold its rows. */
export function checkCopy2D(
  machine: Machine,
  [dst, dstPitch]: readonly [bigint, bigint],
  [src, srcPitch]: readonly [bigint, bigint],
  extent: Extent,
  kind: number,
): Copy {
  const to = side(machine, dst, Number(dstPitch), extent.height);
  const from = side(machine, src, Number(srcPitch), extent.height);
  const copy = checked(machine, { to, from, kind, isLinear: false }, extent);
  checkDirection(copy);
  return copy;
}

/** Reads and checks a `hipMemcpy3DParms`. */
export function readCopy3D(machine: Machine, parameters: Pointer): Copy {
  const p = unpack(hipMemcpy3DParms, target(parameters, hipMemcpy3DParms.size));
  demand(!p.srcArray && !p.dstArray && p["srcPtr.ptr"] && p["dstPtr.ptr"]);
  demand(
    p["srcPtr.pitch"] >= p["srcPtr.xsize"] && p["dstPtr.pitch"] >= p["dstPtr.xsize"],
    hipError_t.hipErrorInvalidPitchValue,
  );
  const extent = {
    width: Number(p["extent.width"]),
    height: Number(p["extent.height"]),
    depth: Number(p["extent.depth"]),
  };
  const [to, from] = (["dst", "src"] as const).map((name): Side => {
    const [x, y, z] = (["x", "y", "z"] as const).map((axis) => Number(p[`${name}Pos.${axis}`]));
    const [pitch, xsize, ysize] = (["pitch", "xsize", "ysize"] as const)
      .map((member) => Number(p[`${name}Ptr.${member}`]));
    demand(pitch < MAX_PITCH && x + extent.width <= pitch);
    demand(!ysize || ysize >= extent.height);
    const end = side(machine, p[`${name}Ptr.ptr`], pitch, ysize || extent.height);
    if (end.allocation && xsize && ysize) {
      // HIP's own estimate of the room left, which can refuse a copy that would fit.
      const depth = Math.floor(end.allocation.byteLength / (xsize * ysize));
      const box = end.allocation.pitched ?? { pitch: xsize, height: ysize, depth };
      demand(box.pitch * (box.height - y) * (box.depth - z) >= volumeOf(extent));
    }
    return { ...end, address: rowAt(end, y, z) + x };
  });
  checkKind(p.kind);
  const copy = checked(machine, { to, from, kind: p.kind, isLinear: false }, extent);
  checkDirection(copy);
  return copy;
}

function copy(machine: Machine, to: Side, from: Side, extent: Extent, isLinear: boolean): void {
  for (let z = 0; z < extent.depth; z++) {
    for (let y = 0; y < extent.height; y++) {
      const row = (side: Side) => ({ address: rowAt(side, y, z), allocation: side.allocation });
      machine.planted.copy(row(to), row(from), extent.width, isLinear);
    }
  }
}
