/** What the tests of the checks share. */

import assert from "node:assert/strict";
import { CheckError, poison, TRACKING_PARAMETERS, TRACKING_SOURCE } from "../../../mod.ts";

/** Numbers from 0 up to 1, the same for each seed. */
export function seeded(seed) {
  let state = Math.imul(seed, 0x9e3779b1) >>> 1 || 1;
  return () => (state = state * 48271 % 0x7fffffff) / 0x7fffffff;
}

/** The findings of a check that has to fail. */
export function failure(run) {
  try {
    run();
  } catch (error) {
    if (error instanceof CheckError) return error.findings;
    throw error;
  }
  assert.fail("The check passed");
}

/** Mistakes in a kernel: when each one skips its store, given a number `k`. */
export const BUGS = {
  "none": "false",
  "last thread": "blockIdx.x * 256ull + threadIdx.x == n - 1",
  "one workgroup": "blockIdx.x == k",
  "every eighth workgroup": "blockIdx.x % 8 == k % 8",
  "some bytes of every eighth workgroup": "blockIdx.x % 8 == k % 8 && i % 1000 < 300",
  "the last workgroups": "blockIdx.x >= k",
  "every eighth from the grid's end": "(gridDim.x - blockIdx.x) % 8 == k % 8",
  "one index": "i == 256 * k",
  "every eighth tile": "i / 256 % 8 == k % 8",
  "no track": "false",
};

const SOURCE = `${TRACKING_SOURCE}
extern "C" __global__ void set(unsigned char* dst, unsigned long long n, int bug, unsigned k, TRACKING) {
  unsigned long long i = tracked_index();
  if (i >= n) return;
  if (bug != ${Object.keys(BUGS).indexOf("no track")} || i >= k) track(i);
  if (bug) switch (bug) {
    ${
  Object.values(BUGS).map((skips, bug) => `case ${bug}: if (${skips}) return; break;`).join("\n")
}
  }
  dst[i] = (unsigned)i % 211;
}`;

/** Gives a function that poisons a buffer, and checks a tracked kernel's write to it. */
export function trackedWriter(gpu) {
  const signature = ["ptr", "u64", "i32", "u32", ...TRACKING_PARAMETERS];
  const set = gpu.compile(SOURCE).kernel("set", signature);
  return (byteLength, { offset = 0, bug = "none", k = 0, wrap = (launch) => launch } = {}) => {
    using buffer = gpu.malloc(offset + byteLength);
    const expected = new Uint8Array(byteLength).map((_, i) => i % 211);
    const launch = wrap(({ target, shape, tracking }) =>
      set.launch(shape, target, byteLength, Object.keys(BUGS).indexOf(bug), k, ...tracking)
    );
    return poison(buffer).expectWrite(buffer.subarray(offset), expected, launch);
  };
}
