/** The memory and the handles that calls have made, so that later arguments can be named. */

import type { ParameterType } from "../../gpu/kernel/arguments.ts";
import { BlockIndex } from "./blocks.ts";
import { nounOf } from "./c_types.ts";

/** A handle, or a block of memory. */
export interface HipObject {
  /** What it is called, such as `buffer` or `stream`. */
  readonly noun: string;
  readonly address: bigint;
  /** Present for memory. */
  readonly byteLength?: number;
  /** `host` is pinned or managed, `array` is JavaScript's, and `lent` is a node's own arguments. */
  readonly memory?: "device" | "host" | "array" | "lent";
  /** Present for a kernel whose parameters are known. */
  signature?: readonly ParameterType[];
  /** Its name in the trace or in the program, once it has one. */
  name?: string;
  /** For mapped memory: the program's name for the device's own address of the byte at `offset`. */
  mapped?: { readonly name: string; readonly offset: number };
}

/** All that a registry knows, as data that can go to another thread. */
export interface RegistryData {
  readonly handles: Map<string, HipObject>;
  readonly live: HipObject[];
  readonly arrays: HipObject[];
}

const MEMORY_NOUNS = { device: "buffer", host: "buffer", array: "host", lent: "lent" } as const;

/** So many freed blocks keep their names, which is enough to show a use after a free. */
const FREED_KEPT = 64;

/** What is known of one runtime. A destroyed handle is known until its address is used again. */
export class Registry {
  readonly #handles: Map<string, HipObject>;
  readonly #live: BlockIndex<HipObject>;
  readonly #arrays: BlockIndex<HipObject>;
  readonly #freed = new BlockIndex<HipObject>();
  readonly #freedInOrder: HipObject[] = [];
  readonly #lent: HipObject[] = [];

  constructor(data?: RegistryData) {
    this.#handles = data?.handles ?? new Map();
    this.#live = new BlockIndex(data?.live);
    this.#arrays = new BlockIndex(data?.arrays);
  }

  get data(): RegistryData {
    return { handles: this.#handles, live: [...this.#live], arrays: [...this.#arrays] };
  }

  addHandle(type: string, address: bigint): void {
    const noun = nounOf(type);
    this.#handles.set(`${noun} ${address}`, { noun, address });
  }

  handle(type: string, address: bigint): HipObject | undefined {
    return this.#handles.get(`${nounOf(type)} ${address}`);
  }

  /** Whoever adds an array keeps it alive, so that the address stays its own. */
  addMemory(memory: keyof typeof MEMORY_NOUNS, address: bigint, byteLength: number): HipObject {
    const block = { noun: MEMORY_NOUNS[memory], address, byteLength, memory };
    (memory === "array" ? this.#arrays : this.#live).add(block);
    if (memory === "lent") this.#lent.push(block);
    return block;
  }

  /** Frees the block that begins at an address, or all that are lent, or all. Gives those. */
  free(which: bigint | "lent" | "all"): HipObject[] {
    const blocks = which === "all"
      ? [...this.#live]
      : which === "lent"
      ? this.#lent.splice(0)
      : [this.#live.at(which) ?? this.#live.at(which, 1) ?? []].flat()
        .filter(({ address }) => address === which);
    for (const block of blocks) {
      this.#live.delete(block);
      this.#freed.add(block);
      if (this.#freedInOrder.push(block) > FREED_KEPT) {
        this.#freed.delete(this.#freedInOrder.shift()!);
      }
    }
    return blocks;
  }

  /** The memory that a pointer is in, or else is just past, even if that has been freed. */
  memory(address: bigint): HipObject | undefined {
    const [live, arrays, freed] = [this.#live, this.#arrays, this.#freed];
    return live.at(address) ?? arrays.at(address) ?? live.at(address, 1) ?? arrays.at(address, 1) ??
      freed.at(address) ?? freed.at(address, 1);
  }

  /** The live memory of HIP's that a pointer is in. */
  allocation(address: bigint): HipObject | undefined {
    return this.#live.at(address);
  }

  /** The memory that a plain number is the address of. None is mapped in the first 4 GiB. */
  memoryIfAddress(value: bigint): HipObject | undefined {
    return value >= 2n ** 32n && value < 2n ** 48n ? this.memory(value) : undefined;
  }

  /** The addresses of known memory, at any alignment, that overlap some of these bytes. */
  *addressesIn(bytes: Uint8Array, start = 0, end = bytes.length): Generator<[number, bigint]> {
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    for (let at = Math.max(0, start - 7); at < end && at + 8 <= bytes.length; at++) {
      if (bytes[at + 7] || bytes[at + 6] || !(bytes[at + 5] || bytes[at + 4])) continue;
      const address = view.getBigUint64(at, true);
      if (!this.memoryIfAddress(address)) continue;
      yield [at, address];
      at += 7;
    }
  }
}

/** Gives out names such as `buffer1` and `buffer2`. */
export class Names {
  readonly #counts = new Map<string, number>();

  next(noun: string): string {
    this.#counts.set(noun, (this.#counts.get(noun) ?? 0) + 1);
    return `${noun}${this.#counts.get(noun)}`;
  }
}
