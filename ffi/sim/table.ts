/** What the parts of the table share: refusing a call, out-parameters and handles. */

import { type CoreApi, unserved } from "../core.ts";
import { hipError_t } from "../hip/mod.ts";
import { addressOf } from "../pointer.ts";
import { pointersAt } from "./native.ts";

/** A typed pointer, as the table takes it. */
export type Pointer = ArrayBufferView | null;

/** HIP's functions, in a form that succeeds by returning and fails through `refuse`. */
export type Handlers = {
  [Name in Exclude<keyof CoreApi, "hipGetLastError">]: (...args: Parameters<CoreApi[Name]>) => void;
};

/** A call's error code, on its way out. It is no `Error`, since it has no use for a stack. */
export class Refusal {
  /** Carries a `hipError_t` or a `hiprtcResult`. */
  constructor(readonly code: number) {}
}

/** Ends the call with an error code. */
export function refuse(code: number = hipError_t.hipErrorInvalidValue): never {
  throw new Refusal(code);
}

/** Ends the call with an error code, `hipErrorInvalidValue` by default, unless all is well. */
export function demand(condition: unknown, code?: number): asserts condition {
  if (!condition) refuse(code);
}

/** Gives handlers HIP's convention of returning a status. */
export function serve(handlers: Handlers): CoreApi {
  let lastError: number = hipError_t.hipSuccess;
  function hipGetLastError(): number {
    const last = lastError;
    lastError = hipError_t.hipSuccess;
    return last;
  }
  const entries = Object.entries(handlers).map(([name, handler]) => [name, (...args: never[]) => {
    try {
      (handler as (...args: never[]) => void)(...args);
      return hipError_t.hipSuccess;
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      if (error.code !== hipError_t.hipErrorNotReady) lastError = error.code;
      return error.code === hipError_t.hipErrorNotSupported ? unserved(name) : error.code;
    }
  }]);
  return { ...Object.fromEntries(entries), hipGetLastError };
}

/** The memory behind a pointer argument, which must not be null or too short. */
export function target(pointer: Pointer, byteLength: number): DataView {
  demand(pointer && pointer.byteLength >= byteLength);
  return new DataView(pointer.buffer, pointer.byteOffset, pointer.byteLength);
}

/** Checks an out-parameter now, and gives the means to store a handle, address or size later. */
export function output(pointer: Pointer): (value: bigint | number) => void {
  const view = target(pointer, 8);
  return (value) => view.setBigUint64(0, BigInt(value), true);
}

/** Stores a 32-bit result. */
export function putInt(pointer: Pointer, value: number): void {
  target(pointer, 4).setInt32(0, value, true);
}

/** An array of handles or addresses, which may be null only if it is empty. */
export function array(pointer: Pointer, count: bigint | number): BigUint64Array {
  if (Number(count) === 0) return new BigUint64Array();
  demand(pointer && pointer.byteLength >= Number(count) * 8);
  return pointer instanceof BigUint64Array
    ? pointer.subarray(0, Number(count))
    : pointersAt(addressOf(pointer), Number(count));
}

let lastHandle = 0x5151_0000_0000n;

/** A handle that no simulator has used, so that a stale or foreign one is always noticed. */
export function newHandle(): bigint {
  return lastHandle += 16n;
}

/** The live objects of one kind. */
export class Handles<T> extends Map<bigint, T> {
  readonly #unknown: number;

  /** Takes the error code for a handle that is not in the map. */
  constructor(unknown: number) {
    super();
    this.#unknown = unknown;
  }

  /** Registers an object under a new handle. */
  add(value: T): bigint {
    const handle = newHandle();
    this.set(handle, value);
    return handle;
  }

  /** The object behind a handle, or else the end of the call. */
  find(handle: bigint, code: number = this.#unknown): T {
    return this.get(handle) ?? refuse(code);
  }
}
