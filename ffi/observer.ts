/**
 * The one way to watch the toolkit at work. Each layer extends `Observer` with what it can tell,
 * and `observe` in lib/gpu ties an observer to the `Gpu` that owns it.
 */

/** Hears what HIP's calls alone do not show. */
export interface Observer {
  /** A view has been paired with an address. Calls take only the address. */
  view?(view: ArrayBufferView, address: bigint): void;
  /** A call is answering `hipErrorNotSupported` only because this backend does not serve it. */
  unserved?(call: string): void;
}

/** The observers of this thread's open `Gpu`s, once for each `Gpu`. */
export const observers: Observer[] = [];

/** Tells each observer once. */
export function notify<O extends Observer>(tell: (observer: O) => void): void {
  if (observers.length > 0) { for (const observer of new Set(observers)) tell(observer as O); }
}
