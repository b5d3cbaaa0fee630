/** HIP's entry points for a memset that the library does not use by itself. */

import {
  type Gpu,
  type HipApi,
  hipExtent,
  hipGraphNodeParams,
  hipGraphNodeType,
  hipMemsetParams,
  hipPitchedPtr,
  pack,
} from "../../mod.ts";

/** A memset in HIP's terms. */
export interface RawMemset {
  readonly dst: bigint;
  readonly value: number;
  readonly elementSize: number;
  /** In elements. */
  readonly width: bigint;
  readonly height: bigint;
  readonly depth: bigint;
  readonly pitch: bigint;
  /** The rows from one slice to the next. */
  readonly sliceRows: bigint;
}

/** What a call acts on. Those that do not apply are 0. */
export interface Handles {
  readonly stream: bigint;
  readonly graph: bigint;
  readonly node: bigint;
  readonly exec: bigint;
}

export interface Call {
  /** `set` changes a node before its graph is instantiated, and `change` after. */
  readonly role: "sync" | "async" | "add" | "set" | "change";
  /** The only number of dimensions, and the only element size, that it takes. */
  readonly dimensions?: number;
  readonly elementSize?: number;
  /** It takes another struct before this major version of HIP. */
  readonly since?: number;
  issue(raw: Gpu["raw"], memset: RawMemset, handles: Handles): number;
}

function rows({ dst, pitch, value, width, height }: RawMemset): Parameters<HipApi["hipMemset2D"]> {
  return [dst, pitch, value, width, height];
}

function box(it: RawMemset): Parameters<HipApi["hipMemset3D"]> {
  const { dst: ptr, pitch, sliceRows: ysize, value, width, height, depth } = it;
  return [
    pack(hipPitchedPtr, { ptr, pitch, xsize: pitch, ysize }),
    value,
    pack(hipExtent, { width, height, depth }),
  ];
}

function params({ dst, elementSize, value, width, pitch, height, depth }: RawMemset): Uint8Array {
  return pack(hipMemsetParams, { dst, elementSize, value, width, pitch, height: height * depth });
}

function nodeParams(memset: RawMemset): Uint8Array {
  const bytes = pack(hipGraphNodeParams, { type: hipGraphNodeType.hipGraphNodeTypeMemset });
  bytes.set(params(memset), hipGraphNodeParams.fields["memset.dst"].offset);
  return bytes;
}

function context(raw: Gpu["raw"]): bigint {
  const out = new BigUint64Array(1);
  raw.hipCtxGetCurrent(out);
  return out[0];
}

/** A call and its twin, which takes a stream as well. */
function pair(
  names: [keyof HipApi, keyof HipApi],
  shape: Pick<Call, "dimensions" | "elementSize">,
  args: (memset: RawMemset) => unknown[],
): Record<string, Call> {
  const call = (raw: Gpu["raw"], i: number, ...all: unknown[]): number =>
    (raw[names[i]] as (...args: unknown[]) => number)(...all);
  return {
    [names[0]]: { role: "sync", ...shape, issue: (raw, it) => call(raw, 0, ...args(it)) },
    [names[1]]: {
      role: "async",
      ...shape,
      issue: (raw, it, { stream }) => call(raw, 1, ...args(it), stream),
    },
  };
}

const line = ({ dst, value, width }: RawMemset): unknown[] => [dst, value, width];
const out = (): BigUint64Array => new BigUint64Array(1);

export const CALLS: Readonly<Record<string, Call>> = {
  ...pair(["hipMemset", "hipMemsetAsync"], { dimensions: 1, elementSize: 1 }, line),
  ...pair(["hipMemset_spt", "hipMemsetAsync_spt"], { dimensions: 1, elementSize: 1 }, line),
  ...pair(["hipMemset2D_spt", "hipMemset2DAsync_spt"], { dimensions: 2, elementSize: 1 }, rows),
  ...pair(["hipMemset3D_spt", "hipMemset3DAsync_spt"], { dimensions: 3, elementSize: 1 }, box),
  ...pair(["hipMemsetD2D8", "hipMemsetD2D8Async"], { dimensions: 2, elementSize: 1 }, rows),
  ...pair(["hipMemsetD2D16", "hipMemsetD2D16Async"], { dimensions: 2, elementSize: 2 }, rows),
  ...pair(["hipMemsetD2D32", "hipMemsetD2D32Async"], { dimensions: 2, elementSize: 4 }, rows),
  hipGraphAddNode: {
    role: "add",
    issue: (raw, it, { graph }) => raw.hipGraphAddNode(out(), graph, null, 0n, nodeParams(it)),
  },
  hipDrvGraphAddMemsetNode: {
    role: "add",
    since: 7,
    issue: (raw, it, { graph }) =>
      raw.hipDrvGraphAddMemsetNode(out(), graph, null, 0n, params(it), context(raw)),
  },
  hipGraphMemsetNodeSetParams: {
    role: "set",
    issue: (raw, it, { node }) => raw.hipGraphMemsetNodeSetParams(node, params(it)),
  },
  hipGraphNodeSetParams: {
    role: "set",
    issue: (raw, it, { node }) => raw.hipGraphNodeSetParams(node, nodeParams(it)),
  },
  hipGraphExecNodeSetParams: {
    role: "change",
    issue: (raw, it, { exec, node }) => raw.hipGraphExecNodeSetParams(exec, node, nodeParams(it)),
  },
  hipDrvGraphExecMemsetNodeSetParams: {
    role: "change",
    since: 7,
    issue: (raw, it, { exec, node }) =>
      raw.hipDrvGraphExecMemsetNodeSetParams(exec, node, params(it), context(raw)),
  },
};
