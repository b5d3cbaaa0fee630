/** Checked parameters for memset and copy nodes, for a graph and for its executable alike. */

import { hipMemsetParams } from "../../../ffi/hip/mod.ts";
import { type CopyEnds, CopyPlan } from "../memory/copy.ts";
import { avoidRowBugs, requireElements } from "../memory/memset.ts";
import { sizeOf, type Span } from "../memory/span.ts";
import type { Scope } from "../resource.ts";

const MEMSET = new DataView(new ArrayBuffer(hipMemsetParams.size));
const MEMSET_BYTES = new Uint8Array(MEMSET.buffer);
const FIELDS = hipMemsetParams.fields;

function setSize(offset: number, size: number): void {
  MEMSET.setUint32(offset, size >>> 0, true);
  MEMSET.setUint32(offset + 4, size / 2 ** 32, true);
}

/** HIP has no empty memset, copy or kernel node. */
export function requireBytes(byteLength: number): void {
  if (byteLength === 0) throw new RangeError("A node must cover at least one byte. Use empty()");
}

/** `hipMemsetParams`, in a block that the next call reuses. */
export function memsetParameters(
  scope: Scope,
  span: Span,
  value: number,
  elementSize: number,
): Uint8Array {
  const address = span.addressOn(scope.device);
  requireElements(span, value, elementSize);
  requireBytes(sizeOf(span));
  const { width, height, depth } = span;
  const rows = height * depth;
  const pitch = rows === 1 ? width : height === 1 ? span.slicePitch : span.pitch;
  if (rows > 1) {
    if (depth > 1 && span.slicePitch !== pitch * height) {
      throw new RangeError("A memset node cannot skip rows between slices. Use graph.fill()");
    }
    avoidRowBugs(scope, span, true);
    // The runtime rounds the row up to 16 elements.
    if (elementSize > 1 && pitch !== width && width / elementSize % 16 !== 0) {
      scope.avoid("pitched-memset-node-overruns");
    }
  }
  MEMSET.setBigUint64(FIELDS.dst.offset, address, true);
  MEMSET.setUint32(FIELDS.elementSize.offset, elementSize, true);
  MEMSET.setUint32(FIELDS.value.offset, value, true);
  setSize(FIELDS.width.offset, width / elementSize);
  setSize(FIELDS.height.offset, rows);
  setSize(FIELDS.pitch.offset, pitch);
  return MEMSET_BYTES;
}

/** A checked copy that can be a node. */
export function copyPlan(scope: Scope, { from, to }: CopyEnds): CopyPlan {
  const plan = new CopyPlan(scope.device, from, to);
  requireBytes(plan.byteLength);
  plan.avoidNodeBugs(scope);
  return plan;
}
