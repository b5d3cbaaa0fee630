/** Memory that JavaScript can write: finding what it changed between calls, and repeating that. */

import type { HipApi } from "../../../ffi/hip/mod.ts";
import { formatHex } from "../../gpu/format.ts";
import { type Call, type Decoder, peek } from "../trace/decode.ts";
import type { HipObject } from "../trace/registry.ts";
import { objectsIn, type Value } from "../trace/value.ts";
import { braced, Expressions, plus, POINTER } from "./expression.ts";
import { isStored, QueuedWork, streamOf } from "./queued.ts";
import type { Statement, Transcript } from "./statement.ts";
import { changedStretches, periodOf, same, splitAtConstants, type Stretch } from "./stretches.ts";

/** What a line costs, as bytes of data, so that scattered changes also meet the limit. */
const LINE_BYTES = 32;
/** So few bytes are written whole, in place, so that writes of different values make one loop. */
const INLINE_BYTES = 16;

interface Watched {
  readonly bytes: Uint8Array;
  /** What the exported program has in it by now. */
  readonly known: Uint8Array;
}

/** Typed arrays, and the memory of HIP's whose bytes the case can reach. */
export class HostMemory {
  readonly #transcript: Transcript;
  readonly #decoder: Decoder;
  readonly #queued: QueuedWork;
  readonly #arrays = new Map<HipObject, ArrayBufferLike>();
  readonly #seen = new WeakSet<ArrayBufferLike>();
  readonly #watched = new Map<HipObject, Watched>();
  /** What is looked at around every call, and not only around those that take it. */
  readonly #always = new Set<HipObject>();
  /** What a graph or a kernel may write at any time, and what queued work may be writing. */
  readonly #kept = new Set<HipObject>();
  readonly #inFlight = new Set<HipObject>();
  readonly #written = new WeakSet<HipObject>();
  #wasPolling = false;
  #lastDoubt = "";

  constructor(transcript: Transcript, decoder: Decoder, api: HipApi) {
    this.#transcript = transcript;
    this.#decoder = decoder;
    this.#queued = new QueuedWork(api);
  }

  /** Whether JavaScript could change what the device sees, with no call. */
  get isShared(): boolean {
    return this.#always.size > 0;
  }

  /** From now on, JavaScript may run in the middle of queued work. */
  expectCallbacks(): void {
    this.#queued.hasCallbacks = true;
  }

  /** Learns that a view is at an address. */
  see({ buffer, byteOffset, byteLength }: ArrayBufferView, address: bigint): void {
    if (byteLength === 0 || this.#seen.has(buffer)) return;
    this.#seen.add(buffer);
    const { registry } = this.#decoder;
    const block = registry.allocation(address);
    if (!block) {
      const start = address - BigInt(byteOffset);
      this.#arrays.set(registry.addMemory("array", start, buffer.byteLength), buffer);
    } else if (block.name && !this.#watched.has(block)) {
      if (block.memory === "host" && !this.#written.has(block)) {
        // New memory is undefined, and writing the value that it happens to hold would go unseen.
        peek(block.address, block.byteLength!).fill(0);
        this.#transcript.add({ lines: [`memset(${block.name}, 0, ${block.byteLength});`] });
      }
      this.watch(block);
    }
  }

  /** Watches memory of HIP's, which the program's has the same contents as. */
  watch(block: HipObject): void {
    const bytes = peek(block.address, block.byteLength!);
    this.#watched.set(block, { bytes, known: bytes.slice() });
    this.#always.add(block);
  }

  /** Whether any call has been asked to write it. */
  wasWritten(block: HipObject): boolean {
    return this.#written.has(block);
  }

  /** Notes memory whose address is in data, through which a kernel may write it. */
  expose(blocks: readonly HipObject[]): void {
    for (const block of blocks.filter((one) => one.memory !== "lent" && this.#isReachable(one))) {
      this.#kept.add(block);
      this.#written.add(block);
    }
  }

  /** A small array that a blocking call only reads needs no variable. Gives its text, if so. */
  inline(call: Call, value: Value): string | undefined {
    if (value.kind !== "object" || !value.readOnly || value.object.name) return undefined;
    const buffer = this.#arrays.get(value.object);
    const defers = isStored(call) || streamOf(call) !== undefined;
    if (!(buffer instanceof ArrayBuffer) || buffer.byteLength > INLINE_BYTES || defers) return;
    const bytes = new Uint8Array(buffer);
    const hasAddress = !this.#decoder.registry.addressesIn(bytes).next().done;
    return hasAddress ? undefined : plus(`Bytes{${bytes.join(", ")}}.data()`, value.offset);
  }

  /** Allocates the arrays among these, and repeats whatever JavaScript has written. */
  catchUp(used: readonly HipObject[]): void {
    const statement = this.#transcript.open();
    const expressions = new Expressions(this.#transcript, this.#decoder, statement);
    const blocks = new Set([...used, ...this.#always]);
    for (const block of blocks) {
      this.#allocate(statement, block);
      const { bytes, known } = this.#watched.get(block) ?? {};
      if (!bytes?.length || same(bytes, known!)) continue;
      if (this.#repeatsChanges(statement, block)) {
        const isSmall = bytes.length <= INLINE_BYTES;
        const stretches = isSmall ? [[0, bytes.length] as const] : changedStretches(known!, bytes);
        for (const stretch of stretches) {
          this.#write(statement, block.name!, bytes, stretch);
          expressions.relocate(block.name!, bytes, stretch, (other) => {
            this.#allocate(statement, other);
            if (other.memory === "array") blocks.add(other), this.#always.add(other);
          });
        }
      }
      known!.set(bytes);
    }
    this.expose(expressions.relocated);
    if (statement.lines.length + statement.gaps.length > 0) this.#transcript.send(statement);
    else this.#transcript.release(statement);
  }

  /** Accepts what a call wrote or waited for, since the exported call will do the same. */
  follow(call: Call, succeeded: boolean, freed: readonly HipObject[]): void {
    const { releases, polls } = call.traits;
    for (const block of freed) {
      for (const set of [this.#watched, this.#always, this.#kept]) set.delete(block);
    }
    const taken = call.values.flatMap(([, value]) => objectsIn(value))
      .filter(({ object }) => succeeded && !releases && this.#isReachable(object));
    const keeps = this.#queued.keeps(call);
    for (const { object, readOnly } of taken) {
      if (keeps && this.#watched.has(object)) this.#always.add(object);
      if (readOnly) continue;
      this.#written.add(object);
      (keeps ? this.#kept : this.#inFlight).add(object);
    }
    this.#queued.follow(call, succeeded, this.#kept.size + this.#inFlight.size > 0);
    this.accept([...this.#inFlight, ...this.#kept]);
    if (!this.#queued.isBusy && !this.#queued.hasCallbacks) this.#inFlight.clear();
    this.#wasPolling = polls === true;
  }

  /** Takes every change so far to be one that the program makes by itself. */
  accept(blocks: Iterable<HipObject> = this.#always): void {
    for (const block of blocks) {
      const { bytes, known } = this.#watched.get(block) ?? {};
      if (bytes?.length) known!.set(bytes);
    }
  }

  /** On some systems the host can reach device memory too, and a case may make use of that. */
  #isReachable(object: HipObject): boolean {
    return object.memory === "device" ? this.#watched.has(object) : object.memory !== undefined;
  }

  /** While work that may write a block is running, nothing shows who changed it. */
  #repeatsChanges(statement: Statement, block: HipObject): boolean {
    const { isBusy, hasCallbacks } = this.#queued;
    if (!isBusy && !hasCallbacks) return true;
    if (!this.#kept.has(block) && !this.#inFlight.has(block)) return true;
    const repeats = !this.#wasPolling && !hasCallbacks;
    const text = "Host memory changed while the device could be writing it too. The change is " +
      `taken to be ${repeats ? "JavaScript's, and is" : "the device's, and is not"} repeated.`;
    if (this.#lastDoubt !== text) statement.gaps.push({ lacks: "check", text });
    this.#lastDoubt = text;
    return repeats;
  }

  #allocate(statement: Statement, block: HipObject): void {
    const buffer = this.#arrays.get(block);
    if (!buffer || block.name) return;
    const { byteLength } = buffer;
    if (buffer instanceof SharedArrayBuffer) {
      const text = "A SharedArrayBuffer becomes an array that no other thread can see.";
      statement.gaps.push({ lacks: "work", text });
    }
    block.name = this.#transcript.declare(statement, block.noun, POINTER);
    statement.lines.push(`renew(${block.name}, ${byteLength});`);
    this.#watched.set(block, { bytes: new Uint8Array(buffer), known: new Uint8Array(byteLength) });
  }

  #write({ lines }: Statement, name: string, all: Uint8Array, [offset, limit]: Stretch): void {
    const changed = all.subarray(offset, limit);
    if (all.length <= INLINE_BYTES) {
      return void lines.push(`repeat(${name}, ${all.length}, ${braced(all)});`);
    }
    const whole = periodOf(changed).length < changed.length;
    for (const [start, end] of whole ? [[0, changed.length]] : splitAtConstants(changed)) {
      const bytes = changed.subarray(start, end);
      const [to, period] = [plus(name, offset + start), periodOf(bytes)];
      this.#transcript.spend(LINE_BYTES);
      lines.push(
        period.length === 1
          ? `memset(${to}, ${formatHex(period[0])}, ${bytes.length});`
          : period.length <= INLINE_BYTES
          ? `repeat(${to}, ${bytes.length}, ${braced(period)});`
          : `memcpy(${to}, ${this.#transcript.data(bytes)}, ${bytes.length});`,
      );
    }
  }
}
