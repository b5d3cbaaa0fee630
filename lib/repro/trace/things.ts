/** The memory and the handles that calls have made, so that later arguments can be named. */

import type { ParameterType } from "../../gpu/kernel/arguments.ts";

/** A handle, or a block of memory. */
export interface Thing {
  /** What it is called, such as `buffer` or `stream`. */
  readonly noun: string;
  readonly address: bigint;
  /** Present for memory. */
  readonly byteLength?: number;
  /** Whether it is pinned or managed memory. */
  readonly hostVisible?: boolean;
  /** Present for a kernel whose parameters have been declared. */
  signature?: readonly ParameterType[];
}

const NOUNS: Readonly<Record<string, string>> = {
  hipFunction_t: "kernel",
  hipGraphExec_t: "exec",
  hipGraphNode_t: "node",
};

/** So many freed blocks keep their names, which is enough to show a use after a free. */
const FREED_KEPT = 64;

/** A C type as a word: `hipStream_t` gives `stream`. */
export function nounOf(type: string): string {
  const word = type.replace(/^(hiprtc|hip|HIP)_?|(_const)?_t(R\d+)?$/g, "");
  return NOUNS[type] ?? (/[a-z]/.test(word) ? word[0].toLowerCase() + word.slice(1) : "params");
}

/** The newest block with this byte, or else the newest that ends just before it. */
function blockAt(lists: readonly (readonly Thing[])[], address: bigint): Thing | undefined {
  for (const slack of [0, 1]) {
    const holds = (block: Thing): boolean =>
      address >= block.address && address - block.address < block.byteLength! + slack;
    for (const list of lists) {
      const block = list.findLast(holds);
      if (block) return block;
    }
  }
}

/** What is known of one runtime. A destroyed handle is known until its address is used again. */
export class Things {
  readonly #handles = new Map<string, Thing>();
  readonly #live: Thing[] = [];
  readonly #arrays: Thing[] = [];
  readonly #freed: Thing[] = [];

  addHandle(type: string, address: bigint): Thing {
    const handle = { noun: nounOf(type), address };
    this.#handles.set(`${handle.noun} ${address}`, handle);
    return handle;
  }

  handle(type: string, address: bigint): Thing | undefined {
    return this.#handles.get(`${nounOf(type)} ${address}`);
  }

  addAllocation(address: bigint, byteLength: number, hostVisible: boolean): Thing {
    this.#live.push({ noun: "buffer", address, byteLength, hostVisible });
    return this.#live.at(-1)!;
  }

  /** Adds JavaScript's own memory. The caller keeps it alive, so that the address stays its own. */
  addArray(address: bigint, byteLength: number): Thing {
    this.#arrays.push({ noun: "host", address, byteLength });
    return this.#arrays.at(-1)!;
  }

  free(address: bigint): void {
    const at = this.#live.findIndex((block) => block.address === address);
    if (at >= 0) this.#freed.push(...this.#live.splice(at, 1));
    if (this.#freed.length > FREED_KEPT) this.#freed.shift();
  }

  /** The memory that a pointer is in. */
  memory(address: bigint): Thing | undefined {
    return blockAt([this.#live, this.#arrays], address) ?? blockAt([this.#freed], address);
  }

  /** The live allocation that a pointer is in. */
  allocation(address: bigint): Thing | undefined {
    return this.#live.findLast((block) =>
      address >= block.address && address - block.address < block.byteLength!
    );
  }
}

/** Gives out names such as `buffer1` and `buffer2`. */
export class Names {
  readonly #counts = new Map<string, number>();
  readonly #names = new WeakMap<Thing, string>();

  next(noun: string): string {
    this.#counts.set(noun, (this.#counts.get(noun) ?? 0) + 1);
    return `${noun}${this.#counts.get(noun)}`;
  }

  of(thing: Thing): string | undefined {
    return this.#names.get(thing);
  }

  give(thing: Thing, name: string = this.next(thing.noun)): string {
    this.#names.set(thing, name);
    return name;
  }
}
