/** Which host memory queued work may be writing, so that its writes never pass for JavaScript's. */

import { hipStreamNonBlocking, SYMBOLS } from "../../../ffi/hip/mod.ts";
import type { Call } from "../trace/decode.ts";
import type { Thing } from "../trace/things.ts";

/** One queued write. Its identity tells it from a later write to the same memory. */
interface Write {
  readonly memory: Thing;
}

const NULL_STREAM = 0n;

/** Follows the writes that streams, events and graphs stand for. */
export class PendingWrites {
  readonly #unfinished = new Set<Write>();
  /** What waiting on each stream or event would finish. */
  readonly #behind = new Map<bigint, Write[]>();
  readonly #nonBlocking = new Set<bigint>();
  readonly #capturing = new Set<bigint>();
  /** Any launch of a graph is taken to write what any graph's node does. */
  readonly #inGraphs = new Set<Thing>();

  has(memory: Thing): boolean {
    return this.#unfinished.values().some((write) => write.memory === memory);
  }

  /** Takes a call that succeeded and what it may write. Gives the memory that may have changed. */
  follow({ name, args }: Call, written: readonly Thing[]): Thing[] {
    const handle = (type: string): bigint | undefined => {
      const arg = args[SYMBOLS[name].c.parameters.findIndex(([one]) => one === type)];
      return arg === undefined ? undefined : BigInt(arg as bigint);
    };
    const [stream = NULL_STREAM, event] = [handle("hipStream_t"), handle("hipEvent_t")];
    const queue = (things: Iterable<Thing>): void => {
      const writes = Array.from(things, (memory) => ({ memory }));
      for (const write of writes) this.#unfinished.add(write);
      this.#behind.set(stream, [...this.#writesBehind(stream), ...writes]);
    };

    if (/^hipStreamCreateWith/.test(name)) {
      const created = (args[0] as BigUint64Array)[0];
      if (Number(args[1]) & hipStreamNonBlocking) this.#nonBlocking.add(created);
      else this.#nonBlocking.delete(created);
    } else if (/^hipStreamBeginCapture/.test(name)) this.#capturing.add(stream);
    else if (/^hipGraphLaunch/.test(name)) queue(this.#inGraphs);
    else if (/Graph/.test(name) || this.#capturing.size > 0) {
      for (const memory of written) this.#inGraphs.add(memory);
    } else if (/^hipEventRecord/.test(name)) this.#behind.set(event!, this.#writesBehind(stream));
    else if (/^hipStreamWaitEvent/.test(name)) {
      this.#behind.set(stream, [...this.#writesBehind(stream), ...this.#writesBehind(event!)]);
    } else if (/Async|Launch/.test(name)) queue(written);
    else if (/^hip(DeviceSynchronize|(Host)?Free$)/.test(name)) {
      return this.#finish([...this.#unfinished]);
    } else if (/(Synchronize|Query)(_spt)?$|^hipMemcpy/.test(name)) {
      return [...written, ...this.#finish(this.#writesBehind(event ?? stream))];
    }
    return [...written];
  }

  /** Notes the end of a capture, which a call that fails brings too. */
  endCapture(stream: bigint): void {
    this.#capturing.delete(stream);
  }

  /** The null stream's work follows that of every blocking stream, and theirs follows it. */
  #writesBehind(handle: bigint): Write[] {
    const blocking = [...this.#behind.keys()].filter((one) => !this.#nonBlocking.has(one));
    const others = handle === NULL_STREAM
      ? blocking
      : this.#nonBlocking.has(handle)
      ? []
      : [NULL_STREAM];
    const writes = new Set([handle, ...others].flatMap((one) => this.#behind.get(one) ?? []));
    return [...writes.intersection(this.#unfinished)];
  }

  #finish(writes: readonly Write[]): Thing[] {
    for (const write of writes) this.#unfinished.delete(write);
    return writes.map(({ memory }) => memory);
  }
}
