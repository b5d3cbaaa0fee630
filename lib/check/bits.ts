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
    const { words } = this, first = from >> 5, last = to >> 5;
    let sum = ones(words[last] & ~(-1 << to)) - ones(words[first] & ~(-1 << from));
    for (let i = first, word = 0, count = 0; i < last; i++) {
      if (words[i] !== word) count = ones(word = words[i]);
      sum = sum + count | 0;
    }
    return sum;
  }

  /** How many runs of set bits begin in a range. The bit at `from` must be clear. */
  countRuns(from: number, to: number): number {
    const { words } = this, last = to >> 5;
    let sum = 0, carry = 0, word = words[from >> 5] & -1 << from;
    for (let i = from >> 5, known = 0, count = 0; i < last; word = words[++i]) {
      const starts = word & ~(word << 1 | carry);
      if (starts !== known) count = ones(known = starts);
      sum = sum + count | 0;
      carry = word >>> 31;
    }
    return sum + ones(word & ~(word << 1 | carry) & ~(-1 << to));
  }

  /** Where the last `count` runs before `to` begin. There must be more than that. */
  lastRuns(count: number, to: number): number {
    for (; count > 0; to--) if (this.has(to - 1) && !this.has(to - 2)) count--;
    return to;
  }

  /** Whether each bit of a range equals the one `period` before it. */
  repeats(period: number, from: number, to: number): boolean {
    const { words } = this, back = period + 31 >> 5, last = to - 1 >> 5;
    let mask = -1 << from;
    for (let i = from >> 5; i <= last; i++, mask = -1) {
      const low = i < back ? 0 : words[i - back];
      const earlier = low >>> -period | words[i - back + 1] << 1 << ~-period;
      if (i === last) mask &= -1 >>> -to;
      if ((words[i] ^ earlier) & mask) return false;
    }
    return true;
  }
}
