/** Conversions between JavaScript memory and the `bigint` addresses that the tables take. */

import { notify } from "./observer.ts";

/** The address of a view's first byte. The address does not keep the view alive. */
export function addressOf(view: ArrayBufferView): bigint {
  const address = Deno.UnsafePointer.value(Deno.UnsafePointer.of(view as Uint8Array<ArrayBuffer>));
  notify((observer) => observer.view?.(view, address));
  return address;
}

/** Host memory at an address, without a copy. */
export function bytesAt(address: bigint, byteLength: number): Uint8Array<ArrayBuffer> {
  if (byteLength === 0) return new Uint8Array();
  const pointer = Deno.UnsafePointer.create(address)!;
  const bytes = new Uint8Array(Deno.UnsafePointerView.getArrayBuffer(pointer, byteLength));
  notify((observer) => observer.view?.(bytes, address));
  return bytes;
}

/** The bytes under any view, without a copy. */
export function bytesOf(view: ArrayBufferView): Uint8Array {
  return new Uint8Array(view.buffer, view.byteOffset, view.byteLength);
}

/** Text as a NUL-terminated UTF-8 string. */
export function cString(text: string): Uint8Array<ArrayBuffer> {
  return new TextEncoder().encode(text + "\0");
}

/** The NUL-terminated string at an address, or at the start of a view. */
export function readCString(from: bigint | ArrayBufferView): string {
  const pointer = Deno.UnsafePointer.create(typeof from === "bigint" ? from : addressOf(from));
  return pointer ? Deno.UnsafePointerView.getCString(pointer) : "";
}
