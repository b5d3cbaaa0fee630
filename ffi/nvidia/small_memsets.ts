/**
 * Memset nodes of up to 4 KiB, which CUDA 13.0 mishandles in an executable graph. Disabling one
 * breaks the order of the work around it, or faults the device, so it is pointed at scratch memory
 * instead. Growing one into 2-byte elements corrupts every launch after the first, so that is refused.
 */

import { DRIVER_STRUCTS } from "./abi.ts";
import { currentContext } from "./context.ts";
import { cu, INVALID_VALUE } from "./driver.ts";
import { readWord } from "./views.ts";

const SMALL_BYTES = 4096n;
const { at } = DRIVER_STRUCTS.CUDA_MEMSET_NODE_PARAMS;
const scratches = new Map<bigint, bigint>();

function isSmall(params: DataView): boolean {
  const width = readWord(params, at.width) * BigInt(params.getUint32(at.elementSize, true));
  const height = readWord(params, at.height);
  return width * height <= SMALL_BYTES && (height === 1n || readWord(params, at.pitch) === width);
}

function copyOf({ buffer, byteOffset, byteLength }: DataView): DataView {
  return new DataView(buffer.slice(byteOffset, byteOffset + byteLength));
}

/** A memset node of one executable graph. Its methods return the driver's status. */
export class MemsetNode {
  /** How many have been small. While there are none, enabling a node needs no look-up. */
  static small = 0;
  readonly #exec: bigint;
  readonly #node: bigint;
  /** Present once it has been small: what it should do, and whether it should. */
  #state: { params: DataView; enabled: boolean } | undefined;

  /** It keeps `params`. */
  constructor(exec: bigint, node: bigint, params: DataView) {
    this.#exec = exec;
    this.#node = node;
    if (isSmall(params)) this.#takeOver(params, true);
  }

  /** Whether it is enabled, unless the driver is the one to know. */
  get enabled(): boolean | undefined {
    return this.#state?.enabled;
  }

  setEnabled(enabled: boolean): number {
    if (!this.#state) return cu.cuGraphNodeSetEnabled(this.#exec, this.#node, +enabled);
    const status = enabled ? this.#send(this.#state.params) : this.#divert(this.#state.params);
    if (status === 0) this.#state.enabled = enabled;
    return status;
  }

  /** Whether the driver would get these parameters right. */
  accepts(params: DataView): boolean {
    return !this.#state || isSmall(params) || params.getUint32(at.elementSize, true) !== 2;
  }

  setParams(params: DataView): number {
    return this.accepts(params) ? this.#send(params) || this.updated(params) : INVALID_VALUE;
  }

  /** Catches up with parameters that the driver has taken. */
  updated(params: DataView): number {
    if (this.#state) {
      this.#state.params = copyOf(params);
    } else if (isSmall(params)) {
      const enabled = new Uint32Array(1);
      const status = cu.cuGraphNodeGetEnabled(this.#exec, this.#node, enabled) ||
        cu.cuGraphNodeSetEnabled(this.#exec, this.#node, 1);
      if (status !== 0) return status;
      this.#takeOver(copyOf(params), enabled[0] !== 0);
    }
    return this.#state?.enabled === false ? this.#divert(params) : 0;
  }

  forget(): void {
    if (this.#state) MemsetNode.small--;
  }

  #takeOver(params: DataView, enabled: boolean): void {
    this.#state = { params, enabled };
    MemsetNode.small++;
  }

  #send(params: DataView): number {
    return cu.cuGraphExecMemsetNodeSetParams(this.#exec, this.#node, params, currentContext());
  }

  #divert(params: DataView): number {
    if (!scratches.has(currentContext())) {
      const address = new BigUint64Array(1);
      const status = cu.cuMemAlloc_v2(address, SMALL_BYTES);
      if (status !== 0) return status;
      scratches.set(currentContext(), address[0]);
    }
    const diverted = copyOf(params);
    diverted.setBigUint64(at.dst, scratches.get(currentContext())!, true);
    // Only a single row can have grown, since the driver keeps the shape of several.
    if (!isSmall(params)) diverted.setBigUint64(at.width, 1n, true);
    return this.#send(diverted);
  }
}
