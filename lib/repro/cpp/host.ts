/** Memory that JavaScript can write: finding what it changed between calls, and repeating that. */

import { bytesAt } from "../../../ffi/pointer.ts";
import { formatHex } from "../../gpu/format.ts";
import type { Call, Decoder } from "../trace/decode.ts";
import type { Thing } from "../trace/things.ts";
import { flatten } from "../trace/value.ts";
import type { Draft, Piece } from "./draft.ts";
import { Expressions, plus } from "./expression.ts";
import { PendingWrites } from "./pending.ts";
import { changedRuns, periodOf, same, splitAtConstants } from "./runs.ts";
import { quote } from "./text.ts";

/** What a statement costs, as bytes of data, so that scattered changes also meet the limit. */
const STATEMENT_BYTES = 32;

interface Watched {
  readonly bytes: Uint8Array;
  /** What the exported program has in it by now. */
  readonly known: Uint8Array;
}

/** Typed arrays, and the pinned and managed memory whose bytes the case has asked for. */
export class HostMemory {
  readonly #draft: Draft;
  readonly #decoder: Decoder;
  readonly #arrays = new Map<Thing, ArrayBufferLike>();
  readonly #seen = new WeakSet<ArrayBufferLike>();
  readonly #watched = new Map<Thing, Watched>();
  readonly #pending = new PendingWrites();
  readonly #written = new WeakSet<Thing>();

  constructor(draft: Draft, decoder: Decoder) {
    this.#draft = draft;
    this.#decoder = decoder;
  }

  /** Learns that a view is at an address. */
  see({ buffer, byteOffset, byteLength }: ArrayBufferView, address: bigint): void {
    if (byteLength === 0 || this.#seen.has(buffer)) return;
    this.#seen.add(buffer);
    const { things } = this.#decoder;
    const allocation = things.allocation(address);
    if (!allocation) {
      this.#arrays.set(things.addArray(address - BigInt(byteOffset), buffer.byteLength), buffer);
      return;
    }
    const name = this.#draft.names.of(allocation);
    if (!allocation.hostVisible || !name || this.#watched.has(allocation)) return;
    const bytes = bytesAt(allocation.address, allocation.byteLength!);
    if (!this.#written.has(allocation)) {
      // New memory is undefined, and writing the value that it happens to hold would go unseen.
      bytes.fill(0);
      const lines = [`memset(${name}, 0, ${bytes.length});`];
      this.#draft.send(this.#draft.open(), { lines, needs: ["<cstring>"] });
    }
    this.#watched.set(allocation, { bytes, known: bytes.slice() });
  }

  /** Whether it is JavaScript's own memory. */
  isArray(thing: Thing): boolean {
    return this.#arrays.has(thing);
  }

  /** Whether any call has been asked to write it. */
  wasWritten(thing: Thing): boolean {
    return this.#written.has(thing);
  }

  /** Declares the arrays among these, and repeats whatever JavaScript has written anywhere. */
  catchUp(used: readonly Thing[]): void {
    const piece = this.#draft.open();
    for (const thing of used) {
      const buffer = this.#arrays.get(thing);
      if (!buffer || this.#draft.names.of(thing)) continue;
      const [name, { byteLength }] = [this.#draft.names.give(thing), buffer];
      piece.lines.push(`unsigned char* ${name} = (unsigned char*)calloc(${byteLength}, 1);`);
      piece.needs.push("<cstdlib>");
      this.#watched.set(thing, {
        bytes: new Uint8Array(buffer),
        known: new Uint8Array(byteLength),
      });
    }
    for (const [thing, { bytes, known }] of this.#watched) {
      if (bytes.length === 0 || this.#pending.has(thing) || same(bytes, known)) continue;
      for (const [start, end] of changedRuns(known, bytes)) {
        const name = this.#draft.names.of(thing)!;
        this.#write(piece, name, start, bytes.subarray(start, end));
        new Expressions(this.#draft, this.#decoder, piece).relocate(name, bytes, [start, end]);
      }
      known.set(bytes);
    }
    if (piece.lines.length > 0) this.#draft.send(piece);
    else this.#draft.release(piece);
  }

  /** Accepts what a call wrote or waited for, since the exported call will do the same. */
  follow(call: Call, succeeded: boolean): void {
    if (/^hipStreamEndCapture/.test(call.name)) this.#pending.endCapture(BigInt(call.args[0] as 0));
    if (!succeeded) return;
    if (/Free|Reset/.test(call.name)) {
      for (const thing of this.#watched.keys()) {
        const live = !/Reset/.test(call.name) && this.#decoder.things.allocation(thing.address);
        if (!this.isArray(thing) && live !== thing) this.#watched.delete(thing);
      }
    }
    const written = call.values.flatMap(([, value]) => flatten(value)).flatMap((value) => {
      if (value.kind !== "thing" || value.readOnly) return [];
      return value.thing.hostVisible || this.isArray(value.thing) ? [value.thing] : [];
    });
    for (const thing of written) this.#written.add(thing);
    for (const thing of this.#pending.follow(call, written)) {
      const watched = this.#watched.get(thing);
      watched?.known.set(watched.bytes);
    }
  }

  #write(piece: Piece, name: string, offset: number, changed: Uint8Array): void {
    const whole = periodOf(changed).length < changed.length;
    piece.needs.push("<cstring>");
    for (const [start, end] of whole ? [[0, changed.length]] : splitAtConstants(changed)) {
      const bytes = changed.subarray(start, end);
      const [to, period] = [plus(name, offset + start), periodOf(bytes)];
      this.#draft.spend(STATEMENT_BYTES);
      if (period.length === 1) {
        piece.lines.push(`memset(${to}, ${formatHex(period[0])}, ${bytes.length});`);
        continue;
      }
      const from = period.length <= 16 ? quote(period) : this.#draft.data(period);
      piece.lines.push(
        period.length === bytes.length
          ? `memcpy(${to}, ${from}, ${bytes.length});`
          : `for (size_t i = 0; i < ${bytes.length}; i++) ` +
            `${name}[${plus("i", offset + start)}] = ${from}[i % ${period.length}];`,
      );
    }
  }
}
