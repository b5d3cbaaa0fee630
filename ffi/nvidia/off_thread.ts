/** Launching and waiting on Deno's thread pool. */

import type { OffThreadCalls } from "../backend.ts";
import { DRIVER_FUNCTIONS } from "./abi.ts";
import { DRIVER_SONAME, toHip } from "./driver.ts";

const SYMBOLS = {
  cuGraphLaunch: { parameters: DRIVER_FUNCTIONS.cuGraphLaunch, result: "i32", nonblocking: true },
  cuStreamSynchronize: {
    parameters: DRIVER_FUNCTIONS.cuStreamSynchronize,
    result: "i32",
    nonblocking: true,
  },
} as const;

let symbols: Deno.DynamicLibrary<typeof SYMBOLS>["symbols"] | undefined;

function pool(): NonNullable<typeof symbols> {
  return symbols ??= Deno.dlopen(DRIVER_SONAME, SYMBOLS).symbols;
}

/** The pool's threads have no current context. The driver takes it from the stream instead. */
export const offThread: OffThreadCalls = {
  hipGraphLaunch: (exec, stream) => pool().cuGraphLaunch(exec, stream).then(toHip),
  hipStreamSynchronize: (stream) => pool().cuStreamSynchronize(stream).then(toHip),
};
