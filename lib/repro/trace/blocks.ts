/** Finding the block of memory that an address is in, in a time that does not grow with their number. */

interface Block {
  readonly address: bigint;
  readonly byteLength?: number;
}

/** Blocks, which may overlap. */
export class BlockIndex<B extends Block> {
  /** Each block, with its place in the order of arrival. */
  readonly #all = new Map<B, number>();
  /** For each of a few page sizes, the blocks that are smaller, by the one or two pages they touch. */
  readonly #pages = new Map<number, Map<number, Set<B>>>();
  #added = 0;

  constructor(blocks: Iterable<B> = []) {
    for (const block of blocks) this.add(block);
  }

  [Symbol.iterator](): Iterator<B> {
    return this.#all.keys();
  }

  add(block: B): void {
    this.#all.set(block, this.#added++);
    for (const page of this.#pagesOf(block)) page.add(block);
  }

  delete(block: B): void {
    this.#all.delete(block);
    for (const page of this.#pagesOf(block)) page.delete(block);
  }

  /** The newest block with this byte, when each is taken to be longer by `slack`, which is 0 or 1. */
  at(address: bigint, slack = 0): B | undefined {
    let newest: B | undefined;
    for (const [size, pages] of this.#pages) {
      for (const block of pages.get(Math.floor(Number(address) / size)) ?? []) {
        const offset = address - block.address;
        if (offset < 0n || offset >= block.byteLength! + slack) continue;
        if (!newest || this.#all.get(block)! > this.#all.get(newest)!) newest = block;
      }
    }
    return newest;
  }

  #pagesOf({ address, byteLength = 0 }: B): Set<B>[] {
    let size = 256;
    while (size <= byteLength) size *= 16;
    if (!this.#pages.has(size)) this.#pages.set(size, new Map());
    const pages = this.#pages.get(size)!;
    return [0, byteLength].map((offset) => {
      const page = Math.floor((Number(address) + offset) / size);
      if (!pages.has(page)) pages.set(page, new Set());
      return pages.get(page)!;
    });
  }
}
