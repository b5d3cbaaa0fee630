/** A set of bytes, as one bit for each, worked on 32 at a time. */

/** How many bits of a word are set. */
export function ones(word: number): number {
  word = word - (word >>> 1 & 0x55555555) | 0;
  word = (word & 0x33333333) + (word >>> 2 & 0x33333333);
  return Math.imul(word + (word >>> 4) & 0x0f0f0f0f, 0x01010101) >>> 24;
}

/** Its pages cost nothing until they are touched. Ranges run from `from` up to `to`. */
export class Bits {
  readonly words: Int32Array;

  constructor(length: number) {
    this.words = new Int32Array(Math.ceil(length / 32) + 2);
  }

  has(index: number): boolean {
    return (this.words[Math.floor(index / 32)] >> index & 1) === 1;
  }

  /** Adds the bits of a word, with its lowest at `index`. */
  add(index: number, word = 1): void {
    const at = Math.floor(index / 32);
    this.words[at] |= word << index;
    this.words[at + 1] |= word >>> 1 >>> ~index;
  }

  /** The first index whose bit is `set`, or `to`. */
  next(set: boolean, from: number, to: number): number {
    const flip = set ? 0 : -1, last = Math.floor(to / 32);
    let at = Math.floor(from / 32);
    let word = (this.words[at] ^ flip) & -1 << from;
    while (word === 0 && at < last) word = this.words[++at] ^ flip;
    return word === 0 ? to : Math.min(to, 32 * at + 31 - Math.clz32(word & -word));
  }

  // The rest are for one block, whose indices fit in 31 bits.

  count(from: number, to: number): number {
    let sum = 0;
    for (; from + 32 <= to; from += 32) sum += ones(this.#wordAt(from));
    return sum + ones(this.#wordAt(from) & ~(-1 << to - from));
  }

  /** How many runs of set bits begin in a range, counting one at `from`. */
  countRuns(from: number, to: number): number {
    let sum = 0;
    for (let carry = 0; from < to; from += 32) {
      const word = this.#wordAt(from) & (to - from < 32 ? ~(-1 << to - from) : -1);
      sum += ones(word & ~(word << 1 | carry));
      carry = word >>> 31;
    }
    return sum;
  }

  /** Where the last `count` runs before `to` begin. There must be more than that. */
  lastRuns(count: number, to: number): number {
    for (; count > 0; to--) if (this.has(to - 1) && !this.has(to - 2)) count--;
    return to;
  }

  /** Whether each bit of a range equals the one `period` before it. */
  repeats(period: number, from: number, to: number): boolean {
    for (; from < to; from += 32) {
      const differs = this.#wordAt(from) ^ this.#wordAt(from - period);
      if (differs & (to - from < 32 ? ~(-1 << to - from) : -1)) return false;
    }
    return true;
  }

  #wordAt(index: number): number {
    return this.words[index >> 5] >>> index | this.words[(index >> 5) + 1] << 1 << ~index;
  }
}
