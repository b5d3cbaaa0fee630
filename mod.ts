/**
 * AMD GPUs from TypeScript: memory, streams, kernels and graphs over HIP, checks that say what went
 * wrong and on which XCD, and a runner for repro scripts. Importing it loads no library.
 *
 * @example
 * ```ts
 * import { open, poison } from "./mod.ts";
 *
 * using gpu = open();
 * using buffer = gpu.malloc(10_013);
 * const poisoned = poison(buffer);
 * buffer.subarray(3).memset(0x42);
 * poisoned.expect(buffer.subarray(3), 0x42);
 * ```
 *
 * @module
 */

export * from "./lib/gpu/mod.ts";
export * from "./lib/check/mod.ts";
export * from "./lib/repro/mod.ts";
