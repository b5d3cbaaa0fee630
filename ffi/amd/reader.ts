/** Bounds-checked reads from an image that may be damaged. */

/** The error for an image that must not reach HIP, which trusts every offset in it. */
export function damaged(detail: string): TypeError {
  return new TypeError(`Not a usable AMD GPU code object: ${detail}`);
}

/** Reads through some bytes in order. Reading past their end is a `TypeError`. */
export class Reader {
  readonly #bytes: Uint8Array;
  readonly #what: string;
  /** The offset of the next read. */
  position = 0;

  /** `what` names the bytes in errors, as in "the ELF file". */
  constructor(bytes: Uint8Array, what: string) {
    this.#bytes = bytes;
    this.#what = what;
  }

  /** The number of bytes not yet read. */
  get remaining(): number {
    return this.#bytes.length - this.position;
  }

  /** Moves to an offset. */
  at(position: number): this {
    this.position = position;
    return this;
  }

  bytes(length: number): Uint8Array {
    const end = this.position + length;
    if (end > this.#bytes.length) {
      throw damaged(`${this.#what} is truncated, having ${this.#bytes.length} bytes of ${end}`);
    }
    const bytes = this.#bytes.subarray(this.position, end);
    this.position = end;
    return bytes;
  }

  text(length: number): string {
    return new TextDecoder().decode(this.bytes(length));
  }

  /** An unsigned little-endian integer. One too large to be exact is beyond any bound anyway. */
  little(length: number): number {
    return this.bytes(length).reduceRight((value, byte) => value * 256 + byte, 0);
  }

  /** An unsigned big-endian integer. */
  big(length: number): number {
    return this.bytes(length).reduce((value, byte) => value * 256 + byte, 0);
  }
}

/** Whether bytes begin with some ASCII text. */
export function startsWith(bytes: Uint8Array, magic: string): boolean {
  return [...magic].every((letter, index) => bytes[index] === letter.charCodeAt(0));
}
