import assert from "node:assert/strict";
import { deno, SOFT_GPU } from "../support.ts";

// A handler is called with its signal's value, so these are usleep(300000) and then _exit(42).
const PROGRAM = `
Deno.dlopen("libamdhip64.so", {});
const hsa = Deno.dlopen("libhsa-runtime64.so.1", {
  hsa_signal_create: { parameters: ["i64", "u32", "u64", "buffer"], result: "i32" },
  hsa_amd_signal_async_handler: { parameters: ["u64", "i32", "i64", "pointer", "u64"], result: "i32" },
}).symbols;
const libc = Deno.dlopen("libc.so.6", { usleep: { type: "pointer" }, _exit: { type: "pointer" } });
for (const [name, value] of [["usleep", 300000n], ["_exit", 42n]]) {
  const signal = new BigUint64Array(1);
  hsa.hsa_signal_create(value, 0, 0n, signal);
  hsa.hsa_amd_signal_async_handler(signal[0], 0, value, libc.symbols[name], 0n);
}`;

Deno.test(
  "a process waits at exit for the handlers that are due",
  { ignore: !SOFT_GPU },
  async () => {
    const { code, stderr } = await deno(["eval", PROGRAM]);
    assert.equal(code, 42, stderr);
  },
);
