/** Memory that is allocated and freed in the order of a stream, or of a graph's nodes. */

import {
  hipMemAllocationType,
  hipMemAllocNodeParams,
  hipMemLocationType,
  hipStreamCaptureMode,
} from "../../../ffi/hip/mod.ts";
import { pack, unpack } from "../../../ffi/struct.ts";
import { OUT64 } from "../out.ts";
import type { Scope } from "../scope.ts";
import type { StreamState } from "../stream_state.ts";
import { requireInteger } from "../validate.ts";
import { allocated, Allocation } from "./allocation.ts";

class StreamAllocation extends Allocation {
  readonly #stream: StreamState;
  readonly #queue: bigint;

  constructor(scope: Scope, address: bigint, byteLength: number, stream: StreamState) {
    super(scope, "device", address, byteLength);
    this.#stream = stream;
    this.#queue = stream.handle;
    stream.countDependent(1);
  }

  protected override free(address: bigint): void {
    try {
      this.scope.ok("hipFreeAsync", this.device.enter().hipFreeAsync(address, this.#queue));
    } finally {
      this.#stream.countDependent(-1);
    }
  }
}

/** The memory of an allocation node. */
export class GraphAllocation extends Allocation {
  /** Whether it was allocated with its node, and not by a launch. */
  readonly early: boolean;
  /** Whether a graph frees it. The graph then keeps it, even after the buffer is disposed. */
  hasFreeNode = false;
  /** Whether the launches so far leave it allocated. */
  launched = false;
  readonly #stream: StreamState | undefined;
  /** Its buffer, and the graphs and executables that allocate or free it. */
  readonly #holders = new Set<object>([this]);

  constructor(scope: Scope, address: bigint, byteLength: number, stream?: StreamState) {
    super(scope, "device", address, byteLength);
    this.early = scope.mayRepair;
    this.#stream = stream;
  }

  override get handle(): bigint {
    return this.hasFreeNode && this.device.runtime.repairing ? this.address : super.handle;
  }

  override requireForGraph(): void {
    if (this.#holders.size === 0 || !this.hasFreeNode) super.requireForGraph();
  }

  hold(holder: object): void {
    this.#holders.add(holder);
  }

  letGo(holder: object): void {
    if (!this.#holders.delete(holder) || this.#holders.size > 0) return;
    // A release that was put off comes after graphs have checked the disposal.
    this.device.runtime.disposals++;
    if (this.early || this.launched) super.free(this.address);
  }

  protected override free(): void {
    if (!this.hasFreeNode) this.#holders.forEach((it) => it === this || this.#holders.delete(it));
    this.letGo(this);
  }

  override [Symbol.dispose](): void {
    const stream = this.#stream;
    try {
      if (this.disposed || !stream?.capturing || stream.disposed) return;
      const { scope, device, handle } = this;
      if (this.early) stream.capturing.addEmpty(stream);
      else scope.ok("hipFreeAsync", device.enter().hipFreeAsync(handle, stream.handle));
      stream.capturing.add(stream, { kind: "free", allocation: this });
      this.hasFreeNode = true;
    } finally {
      super[Symbol.dispose]();
    }
  }
}

/**
 * HIP cannot copy an allocation node, so a graph that might need a repair gets an empty node and
 * memory that is there from the start. A capture forbids `hipMalloc` unless the thread is relaxed.
 */
function allocateEarly(scope: Scope, byteLength: number): bigint {
  const api = scope.device.enter();
  const mode = Int32Array.of(hipStreamCaptureMode.hipStreamCaptureModeRelaxed);
  scope.ok("hipThreadExchangeStreamCaptureMode", api.hipThreadExchangeStreamCaptureMode(mode));
  const status = api.hipMalloc(OUT64, BigInt(byteLength));
  const address = OUT64[0];
  api.hipThreadExchangeStreamCaptureMode(mode);
  allocated(scope, "hipMalloc", status, byteLength);
  return address;
}

/** Allocates in a stream's order. Under capture that makes a node. */
export function allocateOnStream(
  scope: Scope,
  byteLength: number,
  stream: StreamState,
): Allocation {
  const size = BigInt(requireInteger("byteLength", byteLength, 1));
  const capture = stream.capturing;
  let address: bigint;
  if (capture && scope.mayRepair) {
    capture.addEmpty(stream);
    address = allocateEarly(scope, byteLength);
  } else {
    const status = scope.device.enter().hipMallocAsync(OUT64, size, stream.handle);
    allocated(scope, "hipMallocAsync", status, byteLength);
    address = OUT64[0];
  }
  if (!capture) return new StreamAllocation(scope, address, byteLength, stream);
  const allocation = new GraphAllocation(scope, address, byteLength, stream);
  capture.add(stream, { kind: "malloc", allocation });
  return allocation;
}

/** Adds an allocation node, and leaves its handle in `OUT64`. */
export function addAllocationNode(
  scope: Scope,
  byteLength: number,
  ...place: [graph: bigint, parents: BigUint64Array | null, count: bigint]
): GraphAllocation {
  const bytesize = BigInt(requireInteger("byteLength", byteLength, 1));
  const api = scope.device.enter();
  if (scope.mayRepair) {
    const allocation = new GraphAllocation(scope, allocateEarly(scope, byteLength), byteLength);
    scope.ok("hipGraphAddEmptyNode", api.hipGraphAddEmptyNode(OUT64, ...place));
    return allocation;
  }
  const parameters = pack(hipMemAllocNodeParams, {
    "poolProps.allocType": hipMemAllocationType.hipMemAllocationTypePinned,
    "poolProps.location.type": hipMemLocationType.hipMemLocationTypeDevice,
    "poolProps.location.id": scope.device.index,
    bytesize,
  });
  const status = api.hipGraphAddMemAllocNode(OUT64, ...place, parameters);
  allocated(scope, "hipGraphAddMemAllocNode", status, byteLength);
  return new GraphAllocation(scope, unpack(hipMemAllocNodeParams, parameters).dptr, byteLength);
}
