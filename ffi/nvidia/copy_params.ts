/** HIP's descriptions of a copy, checked and turned into the driver's `CUDA_MEMCPY3D`. */

import { hipError_t, hipMemcpy3DParms, hipMemcpyKind } from "../hip/mod.ts";
import { DRIVER_CONSTANTS, DRIVER_STRUCTS } from "./abi.ts";
import { INVALID_VALUE } from "./driver.ts";
import { readWord, viewOf } from "./views.ts";

/** One end of a copy. */
export interface Side {
  /** The first byte. */
  readonly address: bigint;
  /** Bytes from one row to the next. */
  readonly pitch: bigint;
  /** Rows from one slice to the next. */
  readonly rows: bigint;
}

/** A copy of a box of bytes. */
export interface Copy {
  /** Where the bytes go. */
  readonly dst: Side;
  /** Where they come from. */
  readonly src: Side;
  /** Bytes in a row. */
  readonly width: bigint;
  /** Rows in a slice. */
  readonly height: bigint;
  /** Slices. */
  readonly depth: bigint;
  /** A `hipMemcpyKind`. */
  readonly kind: number;
}

/** A copy of one run of bytes. */
export function linearCopy(dst: bigint, src: bigint, width: bigint, kind: number): Copy {
  return {
    dst: { address: dst, pitch: width, rows: 1n },
    src: { address: src, pitch: width, rows: 1n },
    width,
    height: 1n,
    depth: 1n,
    kind,
  };
}

/** Reads a `hipMemcpy3DParms`. Gives nothing for a null one, or one that names an array. */
export function readCopy(params: ArrayBufferView | null): Copy | undefined {
  if (!params) return undefined;
  const view = viewOf(params);
  const { fields } = hipMemcpy3DParms;
  const word = (field: { offset: number }): bigint => readWord(view, field.offset);
  if (word(fields.srcArray) !== 0n || word(fields.dstArray) !== 0n) return undefined;
  const height = word(fields["extent.height"]);
  const side = (end: "src" | "dst"): Side => {
    const base = word(fields[`${end}Ptr.ptr`]);
    const pitch = word(fields[`${end}Ptr.pitch`]);
    const y = word(fields[`${end}Pos.y`]);
    const rows = word(fields[`${end}Ptr.ysize`]) || y + height; // HIP accepts a ysize of 0.
    const offset = (word(fields[`${end}Pos.z`]) * rows + y) * pitch + word(fields[`${end}Pos.x`]);
    return { address: base && base + offset, pitch, rows };
  };
  return {
    dst: side("dst"),
    src: side("src"),
    width: word(fields["extent.width"]),
    height,
    depth: word(fields["extent.depth"]),
    kind: view.getInt32(fields.kind.offset, true),
  };
}

/** Checks a `hipMemcpyKind`. Beyond that it is unused: an address tells the driver its memory. */
export function checkKind(kind: number): number {
  const known = (kind >= 0 && kind <= hipMemcpyKind.hipMemcpyDefault) ||
    kind === hipMemcpyKind.hipMemcpyDeviceToDeviceNoCU;
  return known ? 0 : hipError_t.hipErrorInvalidMemcpyDirection;
}

/** The status with which HIP refuses a copy, or 0. */
export function checkCopy({ dst, src, width, height, depth, kind }: Copy): number {
  if (dst.address === 0n || src.address === 0n) return INVALID_VALUE;
  if (width > dst.pitch || width > src.pitch) return hipError_t.hipErrorInvalidPitchValue;
  if (depth > 1n && (height > dst.rows || height > src.rows)) return INVALID_VALUE;
  return checkKind(kind);
}

/** Whether the bytes of a copy are one run at both ends. */
export function isContiguous({ dst, src, width, height, depth }: Copy): boolean {
  if (height === 1n && depth === 1n) return true;
  return dst.pitch === width && src.pitch === width &&
    (depth === 1n || (dst.rows === height && src.rows === height));
}

const { size, at } = DRIVER_STRUCTS.CUDA_MEMCPY3D;
const block = new DataView(new ArrayBuffer(size));
block.setInt32(at.srcMemoryType, DRIVER_CONSTANTS.CU_MEMORYTYPE_UNIFIED, true);
block.setInt32(at.dstMemoryType, DRIVER_CONSTANTS.CU_MEMORYTYPE_UNIFIED, true);

/** The driver's struct for a copy, valid until the next call. */
export function driverCopy(copy: Copy): DataView {
  const { dst, src, width, height, depth } = copy;
  // A single run with no pitch escapes the driver's limit on pitches, and it alone can be updated
  // in an executable graph.
  const flat = isContiguous(copy);
  block.setBigUint64(at.srcDevice, src.address, true);
  block.setBigUint64(at.srcPitch, flat ? 0n : src.pitch, true);
  block.setBigUint64(at.srcHeight, flat ? 0n : depth > 1n ? src.rows : height, true);
  block.setBigUint64(at.dstDevice, dst.address, true);
  block.setBigUint64(at.dstPitch, flat ? 0n : dst.pitch, true);
  block.setBigUint64(at.dstHeight, flat ? 0n : depth > 1n ? dst.rows : height, true);
  block.setBigUint64(at.WidthInBytes, flat ? width * height * depth : width, true);
  block.setBigUint64(at.Height, flat ? 1n : height, true);
  block.setBigUint64(at.Depth, flat ? 1n : depth, true);
  return block;
}
