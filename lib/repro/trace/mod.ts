/** Tracing for programs that use the library directly. */

import type { Backend } from "../../../ffi/backend.ts";

/** Where a trace goes. */
export interface TraceOptions {
  /** Takes the text, instead of standard error. A line comes in two parts, around its call. */
  write?: (text: string) => void;
}

/**
 * Wraps a backend so that each HIP call is printed, with decoded arguments and its result, as a
 * script's `--trace` does. The backend that was given is unchanged, and the tracer is loaded only
 * now, so a program that never calls this pays nothing.
 *
 * @example
 * ```ts
 * import assert from "node:assert/strict";
 * import { open, selectBackend, traced } from "../../../mod.ts";
 *
 * let log = "";
 * using gpu = open({ backend: await traced(selectBackend(), { write: (text) => log += text }) });
 * using buffer = gpu.malloc(16);
 * buffer.subarray(3).memset(0x42);
 * assert.ok(log.includes("hipMemsetD8(dest: buffer1 + 3, value: 0x42, count: 13) = hipSuccess"));
 * ```
 */
export async function traced(backend: Backend, { write }: TraceOptions = {}): Promise<Backend> {
  const { trace } = await import("./trace.ts");
  return trace(backend, write);
}
