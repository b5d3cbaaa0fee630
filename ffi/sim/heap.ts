/** The allocations of one simulator, and how much of each device they use. */

import { hipError_t } from "../hip/mod.ts";
import { allocateBlock, type Block } from "./native.ts";
import type { Settings } from "./options.ts";
import { demand } from "./table.ts";

/** The geometry that HIP remembers of a pitched allocation, and checks some calls against. */
export interface Pitched {
  /** Bytes from one row to the next. */
  readonly pitch: number;
  /** Bytes in a row. */
  readonly width: number;
  /** Rows in a slice. */
  readonly height: number;
  /** Slices. */
  readonly depth: number;
}

/** Memory that HIP knows of. */
export interface Allocation extends Block {
  /** Where it would live on a real machine. */
  readonly kind: "device" | "managed" | "pinned";
  /** The device that was current when it was made. */
  readonly device: number;
  /** Its size as it was asked for. */
  readonly byteLength: number;
  /** Its geometry, if it is pitched. */
  readonly pitched?: Pitched;
  /** Whether something else owns the bytes, so that `hipFree` refuses them. */
  readonly isBorrowed?: boolean;
  /** False once it has been freed. */
  isLive: boolean;
}

/** The most pinned or managed memory in one piece, beyond which no real host would oblige. */
const MAX_HOST_BYTES = 2 ** 36;

/** The span of addresses that share a list, which keeps each list short enough to search. */
const BUCKET_BYTES = 2 ** 18;

/** Finds allocations by any address inside them. */
export class Heap {
  readonly #buckets = new Map<number, Allocation[]>();
  readonly #live = new Set<Allocation>();
  readonly #freeBytes: number[];

  /** Starts with every device empty. */
  constructor({ devices, memoryBytes }: Settings) {
    this.#freeBytes = new Array(devices).fill(memoryBytes);
  }

  /** The live allocations, by rising address. */
  sorted(): Allocation[] {
    return [...this.#live].sort((a, b) => a.address - b.address);
  }

  /** What is left of a device's memory. */
  freeBytes(device: number): number {
    return this.#freeBytes[device];
  }

  /** Allocates, or ends the call with `hipErrorOutOfMemory`. */
  allocate(
    kind: Allocation["kind"],
    device: number,
    byteLength: number,
    pitched?: Pitched,
  ): number {
    const limit = kind === "device" ? this.#freeBytes[device] : MAX_HOST_BYTES;
    const block = byteLength <= limit ? allocateBlock(byteLength) : undefined;
    demand(block, hipError_t.hipErrorOutOfMemory);
    if (kind === "device") this.#freeBytes[device] -= byteLength;
    const { address, release } = block;
    this.#add({ address, release, kind, device, byteLength, pitched, isLive: true });
    return address;
  }

  /** Makes memory known that is not the heap's own: a module's variable, or a registered array. */
  borrow(
    kind: Allocation["kind"],
    device: number,
    address: number,
    byteLength: number,
  ): Allocation {
    const release = (): void => {};
    return this.#add({
      address,
      release,
      kind,
      device,
      byteLength,
      isBorrowed: true,
      isLive: true,
    });
  }

  #add(allocation: Allocation): Allocation {
    this.#live.add(allocation);
    for (let key = bucketOf(allocation.address); key <= bucketOf(endOf(allocation)); key++) {
      this.#buckets.set(key, [allocation, ...this.#buckets.get(key) ?? []]);
    }
    return allocation;
  }

  /** Gives an allocation back. */
  free(allocation: Allocation): void {
    this.#live.delete(allocation);
    for (let key = bucketOf(allocation.address); key <= bucketOf(endOf(allocation)); key++) {
      const rest = this.#buckets.get(key)!.filter((other) => other !== allocation);
      if (rest.length > 0) this.#buckets.set(key, rest);
      else this.#buckets.delete(key);
    }
    if (allocation.kind === "device" && !allocation.isBorrowed) {
      this.#freeBytes[allocation.device] += allocation.byteLength;
    }
    allocation.isLive = false;
    allocation.release();
  }

  /** The allocation that holds an address. Pageable host memory is in none. */
  find(address: number): Allocation | undefined {
    return this.#buckets.get(bucketOf(address))
      ?.find((allocation) => address >= allocation.address && address < endOf(allocation));
  }
}

function bucketOf(address: number): number {
  return Math.floor(address / BUCKET_BYTES);
}

/** The address just past an allocation. */
export function endOf({ address, byteLength }: Allocation): number {
  return address + byteLength;
}
