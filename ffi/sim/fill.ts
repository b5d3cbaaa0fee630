/** Memsets: checking them, doing them, and doing them wrongly when a fault is planted. */

import { hipMemsetParams } from "../hip/mod.ts";
import { unpack } from "../struct.ts";
import { type Fault, LINE_BYTES } from "./faults.ts";
import { type Allocation, endOf } from "./heap.ts";
import type { Machine } from "./machine.ts";
import { libc, view } from "./native.ts";
import { endOfBox, type Extent, type Layout, rowAt, type Work } from "./operation.ts";
import { demand, type Pointer, target } from "./table.ts";

/** A memset's arguments. The width is in bytes. */
export interface FillShape extends Extent, Layout {
  /** The value, of which the low `elementSize` bytes count. */
  readonly value: number;
  /** 1, 2 or 4. */
  readonly elementSize: number;
}

/** A memset that is known to be in bounds. */
export interface Fill extends Work {
  /** Tells operations apart. */
  readonly type: "memset";
  /** What is filled, and with what. */
  readonly shape: FillShape;
  /** The memory that is filled. */
  readonly allocation: Allocation;
}

// HIP's fill kernels, whose store widths and workgroups decide what a fault hits.
const BODY_STORE_BYTES = 16;
const BODY_WORKGROUP_BYTES = 4096;
const TILE = 16;

/** The shape of a one-row memset. */
export function row(address: bigint, value: number, elementSize: number, count: bigint): FillShape {
  const width = Number(count) * elementSize;
  const layout = { address: Number(address), pitch: width, slicePitch: width };
  return { ...layout, width, height: 1, depth: 1, value, elementSize };
}

/** Checks a memset that is not empty. Unlike HIP, it allows for the pitch. */
export function checkFill(machine: Machine, shape: FillShape): Fill {
  const allocation = machine.heap.find(shape.address);
  demand(allocation && endOfBox(shape, shape) <= endOf(allocation));
  demand(shape.address % shape.elementSize === 0);
  demand(shape.pitch >= shape.width && shape.pitch % shape.elementSize === 0);
  const { pitched } = allocation;
  demand(pitched?.pitch !== shape.pitch || shape.height <= pitched.height);
  const run = (device: number): void => fill(machine, device, shape, allocation);
  return { type: "memset", shape, allocation, uses: [allocation], run };
}

/** Checks a memset that is to be a graph node, for which HIP has further rules. */
export function checkFillNode(machine: Machine, shape: FillShape): Fill {
  demand([1, 2, 4].includes(shape.elementSize) && shape.width && shape.height && shape.depth);
  const isOneRow = shape.height === 1 && shape.depth === 1;
  const checked = checkFill(machine, isOneRow ? { ...shape, pitch: shape.width } : shape);
  demand(shape.pitch * shape.height <= checked.allocation.byteLength);
  return checked;
}

/** Reads and checks a `hipMemsetParams`. */
export function readFillNode(machine: Machine, parameters: Pointer): Fill {
  const { dst, value, elementSize, width, height, pitch } = unpack(
    hipMemsetParams,
    target(parameters, hipMemsetParams.size),
  );
  const shape = row(dst, value, elementSize, width);
  return checkFillNode(machine, { ...shape, height: Number(height), pitch: Number(pitch) });
}

function fill(machine: Machine, device: number, shape: FillShape, allocation: Allocation): void {
  const { planted } = machine;
  const faults = planted.ofMemsets(device);
  const isContiguous = shape.height === 1 || shape.pitch === shape.width;
  const [width, height] = isContiguous
    ? [shape.width * shape.height, 1]
    : [shape.width, shape.height];
  for (let z = 0; z < shape.depth; z++) {
    for (let y = 0; y < height; y++) {
      const start = rowAt(shape, y, z);
      planted.write({ address: start, allocation }, width, () => {
        if (faults.length === 0) return fillRange(start, width, shape);
        const stores = isContiguous ? linearStores(start, width, shape) : tiledStores(y, shape);
        fillFaultily(machine, allocation, start, width, shape, stores, faults);
      });
    }
  }

  const end = endOfBox(shape, shape);
  const overruns = planted.ofKind("overrun", device).length > 0;
  if (overruns && end < endOf(allocation)) view(end, 1)[0] = shape.value;
}

function fillRange(address: number, byteLength: number, { value, elementSize }: FillShape): void {
  if (elementSize === 1) return libc().memset(BigInt(address), value & 0xff, BigInt(byteLength));
  const { buffer } = view(address, byteLength);
  (elementSize === 2 ? new Uint16Array(buffer) : new Uint32Array(buffer)).fill(value);
}

/** How the byte at an offset into a row is written, and the offset at which that changes. */
type Stores = (offset: number) => { width: number; workgroup: number; end: number };

function linearStores(start: number, byteLength: number, { elementSize }: FillShape): Stores {
  const bodyStart = (BODY_STORE_BYTES - start % BODY_STORE_BYTES) % BODY_STORE_BYTES;
  const bodyEnd = byteLength - (start + byteLength) % BODY_STORE_BYTES;
  return (offset) => {
    if (offset < bodyStart) return { width: elementSize, workgroup: 0, end: bodyStart };
    if (offset >= bodyEnd) return { width: elementSize, workgroup: 0, end: byteLength };
    const workgroup = Math.floor((offset - bodyStart) / BODY_WORKGROUP_BYTES);
    const end = Math.min(bodyEnd, bodyStart + (workgroup + 1) * BODY_WORKGROUP_BYTES);
    return { width: BODY_STORE_BYTES, workgroup, end };
  };
}

function tiledStores(y: number, { width, elementSize }: FillShape): Stores {
  const tileBytes = TILE * elementSize;
  const first = Math.floor(y / TILE) * Math.ceil(width / tileBytes);
  return (offset) => {
    const column = Math.floor(offset / tileBytes);
    return { width: elementSize, workgroup: first + column, end: (column + 1) * tileBytes };
  };
}

function fillFaultily(
  { planted, settings }: Machine,
  allocation: Allocation,
  start: number,
  byteLength: number,
  { value, elementSize }: FillShape,
  stores: Stores,
  faults: readonly Fault[],
): void {
  const bytes = view(start, byteLength);
  const line = new Uint8Array(LINE_BYTES).map((_, i) => value >>> i % elementSize * 8);
  const isIntermittent = faults.some(({ chance }) => chance < 1);
  for (let at = 0, end; at < byteLength; at = end) {
    const offset = start - allocation.address + at;
    const { width, workgroup, end: storesEnd } = stores(at);
    const step = isIntermittent ? width : LINE_BYTES - offset % LINE_BYTES;
    end = Math.min(storesEnd, at + step, byteLength);
    const xcd = workgroup % settings.xcds;
    const matching = faults.filter((f) => (f.width ?? width) === width && (f.xcd ?? xcd) === xcd);
    planted.move(matching, allocation, offset, bytes.subarray(at, end), line.subarray(0, end - at));
  }
}
