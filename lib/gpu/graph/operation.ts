/** What a node does, as data that can be handed to HIP any number of times. */

import { hipMemsetParams } from "../../../ffi/hip/mod.ts";
import type { EventState } from "../event.ts";
import { type KernelLaunch, KernelState, type LaunchShape } from "../kernel/kernel.ts";
import { type CopyEnds, CopyPlan } from "../memory/copy.ts";
import { type Memset, type MemsetOptions, requireElements } from "../memory/memset.ts";
import type { GraphAllocation } from "../memory/ordered.ts";
import { sizeOf, type Span, spanOf } from "../memory/span.ts";
import type { Memory } from "../memory/views.ts";
import { OUT64 } from "../out.ts";
import type { Scope } from "../scope.ts";
import { stateOf } from "../state.ts";
import type { HostCall } from "./host.ts";
import type { Snapshot } from "./snapshot.ts";

/** What a node does. */
export type NodeKind =
  | "kernel"
  | "copy"
  | "memset"
  | "host"
  | "child"
  | "empty"
  | "wait"
  | "record"
  | "malloc"
  | "free"
  | "other";

/** An operation that an executable can be given in place of another. */
export type Settable = Memset | CopyPlan | KernelLaunch;

export type Operation =
  | Settable
  | HostCall
  | { readonly kind: "empty" }
  | { readonly kind: "malloc"; readonly allocation: GraphAllocation }
  | { readonly kind: "free"; readonly allocation: GraphAllocation }
  | { readonly kind: "record" | "wait"; readonly event: EventState }
  /** HIP copies `graph` when the node is added, and the handle means nothing afterwards. */
  | { readonly kind: "child"; readonly graph: bigint; readonly snapshot: Snapshot }
  /** A node that was made through `gpu.raw`, or by another library. Only HIP knows what it does. */
  | { readonly kind: "raw"; readonly type: NodeKind };

/** An operation that `addNode` can hand to HIP. */
export type Addable = Exclude<Operation, { kind: "raw" | "malloc" }>;

export const EMPTY = { kind: "empty" } as const;

/** HIP has no empty memset, copy or kernel node. */
export function requireBytes(byteLength: number): void {
  if (byteLength === 0) throw new RangeError("A node must cover at least one byte. Use empty()");
}

/** Whether a span's rows are all one pitch apart, as those of a memset node are. */
export function hasOnePitch({ height, depth, pitch, slicePitch }: Span): boolean {
  return height === 1 || depth === 1 || slicePitch === pitch * height;
}

/** A checked memset that can be a node. */
export function memsetOf(
  scope: Scope,
  target: Memory,
  value: number,
  options?: MemsetOptions,
): Memset {
  const [span, elementSize] = [spanOf(target, "target"), options?.elementSize ?? 1];
  span.allocation.handleOn(scope.device);
  requireElements(span, value, elementSize);
  requireBytes(sizeOf(span));
  if (hasOnePitch(span)) return { kind: "memset", span, value, elementSize };
  throw new RangeError("A memset node cannot skip rows between slices. Use graph.fill()");
}

/** A checked launch that can be a node. */
export function launchOf(
  scope: Scope,
  kernel: unknown,
  shape: LaunchShape,
  values: unknown,
): KernelLaunch {
  return stateOf(KernelState, kernel, "kernel").prepare(scope.device, shape, values as unknown[]);
}

/** A checked copy that can be a node. */
export function copyOf(scope: Scope, { from, to }: CopyEnds): CopyPlan {
  const plan = new CopyPlan(scope.device, from, to);
  requireBytes(plan.byteLength);
  plan.requireFixedArrays();
  return plan;
}

const MEMSET = new DataView(new ArrayBuffer(hipMemsetParams.size));
const MEMSET_BYTES = new Uint8Array(MEMSET.buffer);
const FIELDS = hipMemsetParams.fields;

function setSize(offset: number, size: number): void {
  MEMSET.setUint32(offset, size >>> 0, true);
  MEMSET.setUint32(offset + 4, size / 2 ** 32, true);
}

/** `hipMemsetParams`, in a block that the next call reuses. */
export function memsetParameters({ span, value, elementSize }: Memset): Uint8Array {
  const { width, height, depth } = span;
  const rows = height * depth;
  MEMSET.setBigUint64(FIELDS.dst.offset, span.allocation.address + BigInt(span.offset), true);
  MEMSET.setUint32(FIELDS.elementSize.offset, elementSize, true);
  MEMSET.setUint32(FIELDS.value.offset, value, true);
  setSize(FIELDS.width.offset, width / elementSize);
  setSize(FIELDS.height.offset, rows);
  setSize(FIELDS.pitch.offset, rows === 1 ? width : height === 1 ? span.slicePitch : span.pitch);
  return MEMSET_BYTES;
}

/** The last arguments of the calls for a linear copy node. */
function linearCopy(
  { to, from, byteLength, direction }: CopyPlan,
): [bigint, bigint, bigint, number] {
  return [to.address, from.address, BigInt(byteLength), direction];
}

/** Adds a node after the first `count` of `parents`, and leaves its handle in `OUT64`. */
export function addNode(
  scope: Scope,
  graph: bigint,
  parents: BigUint64Array,
  count: number,
  operation: Addable,
): void {
  const api = scope.device.enter();
  const after = count === 0 ? null : parents, size = BigInt(count);
  // These two are cheap enough in HIP for a spread to show.
  if (operation.kind === "empty" || operation.kind === "free" && operation.allocation.early) {
    return scope.ok("hipGraphAddEmptyNode", api.hipGraphAddEmptyNode(OUT64, graph, after, size));
  }
  if (operation.kind === "memset") {
    const status = api.hipGraphAddMemsetNode(
      OUT64,
      graph,
      after,
      size,
      memsetParameters(operation),
    );
    return scope.ok("hipGraphAddMemsetNode", status);
  }
  const at = [OUT64, graph, after, size] as const;
  switch (operation.kind) {
    case "kernel": {
      const parameters = operation.kernel.nodeParameters(operation);
      return scope.ok("hipGraphAddKernelNode", api.hipGraphAddKernelNode(...at, parameters));
    }
    case "copy":
      return operation.dimensions === 1
        ? scope.ok(
          "hipGraphAddMemcpyNode1D",
          api.hipGraphAddMemcpyNode1D(...at, ...linearCopy(operation)),
        )
        : scope.ok(
          "hipGraphAddMemcpyNode",
          api.hipGraphAddMemcpyNode(...at, operation.parameters()),
        );
    case "host":
      return scope.ok(
        "hipGraphAddHostNode",
        api.hipGraphAddHostNode(...at, operation.parameters()),
      );
    case "free":
      return scope.ok(
        "hipGraphAddMemFreeNode",
        api.hipGraphAddMemFreeNode(...at, operation.allocation.handle),
      );
    case "child":
      return scope.ok(
        "hipGraphAddChildGraphNode",
        api.hipGraphAddChildGraphNode(...at, operation.graph),
      );
    default: {
      const call = `hipGraphAddEvent${operation.kind === "wait" ? "Wait" : "Record"}Node` as const;
      scope.ok(call, api[call](...at, operation.event.handle));
    }
  }
}

/** Gives a node another operation: in its graph, or in one of HIP's executables. */
export function setNode(scope: Scope, node: bigint, operation: Settable, exec?: bigint): void {
  const [name, ...parameters] = operation.kind === "memset"
    ? ["MemsetNodeSetParams", memsetParameters(operation)] as const
    : operation.kind === "kernel"
    ? ["KernelNodeSetParams", operation.kernel.nodeParameters(operation)] as const
    : operation.dimensions === 1
    ? ["MemcpyNodeSetParams1D", ...linearCopy(operation)] as const
    : ["MemcpyNodeSetParams", operation.parameters()] as const;
  const call = exec === undefined ? `hipGraph${name}` as const : `hipGraphExec${name}` as const;
  const set = scope.device.enter()[call] as (...args: unknown[]) => number;
  scope.ok(call, exec === undefined ? set(node, ...parameters) : set(exec, node, ...parameters));
}

/** Throws unless a node that does `old` can be given `next` instead. */
export function requireReplaceable(old: Operation, next: Settable): void {
  if (kindOf(old) !== next.kind) {
    throw new TypeError(`The node's kind is ${kindOf(old)}, not ${next.kind}`);
  }
  // AMD's runtime would check the shape against the old kernel's.
  if (next.kind === "kernel") next.kernel.requireOwnBounds(next);
  if (next.kind !== "copy") return;
  // It also casts a copy node to the class that the call implies, without checking.
  if (old.kind !== "copy") {
    throw new TypeError("A copy made through gpu.raw changes only by update()");
  }
  if (old.signature !== next.signature) {
    throw new TypeError("A copy node must keep its kinds of memory, and stay linear or pitched");
  }
}

/** Whether an operation allocates or frees. HIP cannot copy or remove such a node. */
export function isMemoryNode(operation: Operation): boolean {
  const kind = kindOf(operation);
  return kind === "malloc" || kind === "free";
}

/** The kind of node that the user sees. */
export function kindOf(operation: Operation): NodeKind {
  return operation.kind === "raw" ? operation.type : operation.kind;
}
