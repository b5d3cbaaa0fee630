/** Noticing what a case does behind the recorder's back. */

import { Worker as NodeWorker } from "node:worker_threads";
import type { Backend } from "../../../ffi/backend.ts";
import type { Observer } from "../../../ffi/observer.ts";

/** Passes each read of a property through a function, until the result is disposed. */
function onRead<O extends object, K extends keyof O>(
  object: O,
  key: K,
  read: (value: O[K]) => O[K],
): Disposable {
  const [own, value] = [Object.getOwnPropertyDescriptor(object, key), object[key]];
  Object.defineProperty(object, key, {
    get: () => read(value),
    set(value) {
      Object.defineProperty(this, key, { value, writable: true, configurable: true });
    },
    configurable: true,
  });
  const restore = (): unknown =>
    own ? Object.defineProperty(object, key, own) : Reflect.deleteProperty(object, key);
  return { [Symbol.dispose]: restore };
}

/**
 * Tells `observer` of the views that a case makes from bare pointers, and `lack` of each way in
 * which it may be making HIP calls that do not go through the recorded backend.
 */
export function watchForEscapes(
  plain: Backend,
  observer: Observer,
  lack: (what: string) => void,
): DisposableStack {
  const watches = new DisposableStack();
  const noting = (what: string) => <T>(value: T): T => (lack(what), value);
  watches.use(onRead(plain, "observer", noting("open() without { backend: gpu.backend }")));

  // A Worker may be older than the case, but is of no use until it is told or listened to.
  const worker = noting("a Worker, and not threads()");
  watches.use(onRead(Worker.prototype, "postMessage", worker));
  watches.use(onRead(Worker.prototype, "addEventListener", worker));
  watches.use(onRead(NodeWorker.prototype, "postMessage", worker));
  watches.use(onRead(NodeWorker.prototype, "emit", worker));

  const seen = (buffer: ArrayBuffer, pointer: Deno.PointerObject, offset = 0): ArrayBuffer => {
    observer.view?.(new Uint8Array(buffer), Deno.UnsafePointer.value(pointer) + BigInt(offset));
    return buffer;
  };
  const View = Deno.UnsafePointerView;
  watches.use(
    onRead(
      View,
      "getArrayBuffer",
      (get) => (at, size, offset) => seen(get(at, size, offset), at, offset),
    ),
  );
  watches.use(
    onRead(
      View.prototype,
      "getArrayBuffer",
      () =>
        function (this: Deno.UnsafePointerView, size, offset) {
          return View.getArrayBuffer(this.pointer, size, offset);
        },
    ),
  );
  return watches;
}
