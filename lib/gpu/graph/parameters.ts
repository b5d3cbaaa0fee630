/** Reading a node's own parameters back from HIP. */

import { hipKernelNodeParams, hipMemsetParams } from "../../../ffi/hip/mod.ts";
import { bytesAt } from "../../../ffi/pointer.ts";
import { unpack } from "../../../ffi/struct.ts";
import { parameterSize, type ParameterType } from "../kernel/arguments.ts";
import type { Scope } from "../scope.ts";
import { kindOf, memsetParameters, type NodeKind, type Operation } from "./operation.ts";

/** What a node does, by its kind. Addresses compare with those of buffers and views. */
export type NodeParameters =
  | {
    kind: "memset";
    address: bigint;
    value: number;
    elementSize: number;
    widthBytes: number;
    height: number;
    pitchBytes: number;
  }
  | {
    kind: "kernel";
    /** Its `hipFunction_t`. */
    handle: bigint;
    grid: number[];
    block: number[];
    sharedBytes: number;
    /** Pointers come as addresses. It is missing if `gpu.raw` chose the kernel. */
    arguments?: (number | bigint | boolean | Uint8Array)[];
  }
  /** HIP has no call that reads a linear copy, so this is what the library last gave it. */
  | { kind: "copy"; from?: bigint; to?: bigint; byteLength?: number }
  | { kind: "malloc" | "free"; address?: bigint; byteLength?: number }
  | { kind: Exclude<NodeKind, "memset" | "kernel" | "copy" | "malloc" | "free"> };

/** A memset node's `hipMemsetParams`. */
export function readMemset(scope: Scope, node: bigint): Uint8Array {
  const parameters = new Uint8Array(hipMemsetParams.size);
  const status = scope.device.enter().hipGraphMemsetNodeGetParams(node, parameters);
  scope.ok("hipGraphMemsetNodeGetParams", status);
  return parameters;
}

function readArgument(
  type: ParameterType,
  address: bigint,
): number | bigint | boolean | Uint8Array {
  const bytes = bytesAt(address, parameterSize(type)).slice();
  if (typeof type === "object") return bytes;
  if (type === "bool") return bytes[0] !== 0;
  const field = { offset: 0, type: type === "ptr" ? "u64" : type, c: "" } as const;
  return unpack({ size: bytes.length, align: 1, fields: { field } }, bytes).field;
}

export function readParameters(scope: Scope, node: bigint, operation: Operation): NodeParameters {
  const kind = kindOf(operation);
  if (kind === "memset") {
    const recorded = operation.kind === "memset" && operation.standIn;
    const read = unpack(
      hipMemsetParams,
      recorded ? memsetParameters(operation) : readMemset(scope, node),
    );
    const { dst: address, elementSize } = read;
    const [widthBytes, height] = [Number(read.width) * elementSize, Number(read.height)];
    const pitchBytes = height > 1 ? Number(read.pitch) : widthBytes;
    const value = read.value % 256 ** elementSize;
    return { kind, address, value, elementSize, widthBytes, height, pitchBytes };
  }
  if (kind === "kernel") {
    const bytes = new Uint8Array(hipKernelNodeParams.size);
    const status = scope.device.enter().hipGraphKernelNodeGetParams(node, bytes);
    scope.ok("hipGraphKernelNodeGetParams", status);
    const read = unpack(hipKernelNodeParams, bytes);
    const [grid, block] = (["grid", "block"] as const)
      .map((of) => (["x", "y", "z"] as const).map((axis) => read[`${of}Dim.${axis}`]));
    const launch = { kind, handle: read.func, grid, block, sharedBytes: read.sharedMemBytes };
    if (operation.kind !== "kernel" || operation.kernel.handle !== read.func) return launch;
    const { signature } = operation.kernel;
    const addresses = new BigUint64Array(bytesAt(read.kernelParams, 8 * signature.length).buffer);
    return { ...launch, arguments: signature.map((type, i) => readArgument(type, addresses[i])) };
  }
  if (operation.kind === "copy") {
    const { from, to, byteLength } = operation;
    return { kind: "copy", from: from.address, to: to.address, byteLength };
  }
  if (operation.kind !== "malloc" && operation.kind !== "free") return { kind } as NodeParameters;
  const { address, byteLength } = operation.allocation;
  return { kind: operation.kind, address, byteLength };
}
