/** Fills and checks a buffer, as one_off.py does with CuPy. */

import { checkOnDevice, open } from "../../mod.ts";

using gpu = open();
using buffer = gpu.malloc(Number(Deno.args[0]));
buffer.fill(0x42);
console.log(checkOnDevice(buffer, 0x42).mismatches.total === 0 ? "right" : "wrong");
