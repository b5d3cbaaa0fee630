/** A program as it is recorded: pieces that go to the parent at once, so that a crash loses none. */

import type { HipApi } from "../../../ffi/hip/mod.ts";
import { formatCount, formatSize } from "../../gpu/format.ts";
import { Names } from "../trace/things.ts";
import type { Need } from "./helpers.ts";

/** A few statements. Sending one again, to the same place, replaces it. */
export interface Piece {
  readonly at: number;
  /** Its lines in `main`. */
  lines: string[];
  needs: Need[];
  /** What it has to say of things that C++ cannot express. */
  notes: string[];
  /** What goes before `main`, and what goes after. */
  top?: string[];
  bottom?: string[];
  /** The HIP function that it calls. */
  call?: keyof HipApi;
  /** It checks the outcome of the case. */
  checks?: boolean;
  /** The run went wrong here, or is still here. */
  culprit?: boolean;
  /** The variables that its call writes, and those that it reads. */
  declares?: string[];
  uses: string[];
  /** It is left out, unless a piece that is not uses one of its variables. */
  hidden?: boolean;
  /** The program cannot go on from here. */
  stops?: boolean;
}

/** Where a recording goes. */
export interface Sink {
  send(piece: Piece): void;
  /** Ends the recording, for this reason. */
  refuse(reason: string): never;
}

const MAX_PIECES = 20_000;
const MAX_DATA_BYTES = 2 ** 20;

/** The pieces so far. */
export class Draft {
  readonly names: Names = new Names();
  readonly #sink: Sink;
  readonly #data = new Map<string, string>();
  #count = 0;
  #dataBytes = 0;

  constructor(sink: Sink) {
    this.#sink = sink;
  }

  /** Reserves the next place. */
  open(): Piece {
    if (this.#count === MAX_PIECES) {
      this.#sink.refuse(`it makes more than ${formatCount(MAX_PIECES)} calls and checks`);
    }
    return { at: this.#count++, lines: [], needs: [], notes: [], uses: [] };
  }

  send(piece: Piece, changes?: Partial<Piece>): void {
    this.#sink.send(Object.assign(piece, changes));
  }

  /** Takes back the newest piece, and frees its place. */
  retract(piece: Piece): void {
    this.send(piece, { hidden: true, culprit: false });
    this.release(piece);
  }

  /** Frees the place of a piece that came to nothing. */
  release({ at }: Piece): void {
    if (at === this.#count - 1) this.#count--;
  }

  /** Counts bytes that are spelled out in the file. */
  spend(byteLength: number): void {
    this.#dataBytes += byteLength;
    if (this.#dataBytes <= MAX_DATA_BYTES) return;
    this.#sink.refuse(
      `it needs more than ${formatSize(MAX_DATA_BYTES)} of host data spelled out. ` +
        "Use smaller arrays, a repeating pattern, or fill()",
    );
  }

  /** The name of an array with these bytes. It is defined after `main`, to be out of the way. */
  data(bytes: Uint8Array): string {
    if (bytes.length > MAX_DATA_BYTES) this.spend(bytes.length);
    const key = bytes.toBase64();
    if (this.#data.has(key)) return this.#data.get(key)!;
    this.spend(bytes.length);
    const name = this.names.next("data");
    const declared = `const unsigned char ${name}[${bytes.length}]`;
    this.#data.set(key, name);
    this.send(this.open(), {
      top: [`extern ${declared};`],
      bottom: [`${declared} = {${bytes.join(", ")}};`],
    });
    return name;
  }
}
