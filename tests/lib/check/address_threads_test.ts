import assert from "node:assert/strict";
import { AddressThreads } from "../../../lib/check/address_threads.ts";
import { addressPattern, check, open } from "../../../mod.ts";
import { SOFT_GPU } from "../../support.ts";

Deno.test("threads find any one wrong byte of an address pattern, at any offset", () => {
  using gpu = open();
  using buffer = gpu.malloc(1_000_003);
  buffer.fill(addressPattern(9));
  const bytes = buffer.read();
  using threads = new AddressThreads(2);
  for (let round = 0; round < 400; round++) {
    const offset = round % 7, piece = bytes.subarray(offset);
    assert.ok(threads.areRight(piece, offset, 9));
    const at = [0, piece.length - 1, 65_536][round] ?? round * 104_729 % piece.length;
    piece[at] ^= 0x80;
    assert.ok(!threads.areRight(piece, offset, 9), `${at}`);
    piece[at] ^= 0x80;
  }
});

const ignore = SOFT_GPU && !Deno.env.get("DENO_HIP_TEST_LONG");

Deno.test("a check that is large enough for threads gives the exact evidence", { ignore }, () => {
  Object.defineProperty(navigator, "hardwareConcurrency", { value: 4, configurable: true });
  using gpu = open();
  using buffer = gpu.malloc(257 * 2 ** 20);
  buffer.fill(addressPattern(2));
  buffer.subarray(150_000_001, 150_000_002).memset(0xde);
  const { evidence } = check(buffer.subarray(3), addressPattern(2));
  assert.deepEqual(evidence.ranges, [{ start: 149_999_998, end: 149_999_999 }]);
});
