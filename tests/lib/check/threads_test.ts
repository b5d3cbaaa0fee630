import assert from "node:assert/strict";
import { Threads, threadsFor, useThreads } from "../../../lib/check/threads.ts";
import { addressPattern, check, CheckError, open, poison } from "../../../mod.ts";
import { SOFT_GPU } from "../../support.ts";

const MIB = 2 ** 20;
Object.defineProperty(navigator, "hardwareConcurrency", { value: 3, configurable: true });

Deno.test("threads find any one wrong byte of an address pattern or an array, at any offset", () => {
  using gpu = open();
  using buffer = gpu.malloc(1_000_003);
  buffer.fill(addressPattern(9));
  const [bytes, copy] = [buffer.read(), buffer.read()];
  using threads = new Threads();
  threads.want(2);
  for (let round = 0; round < 400; round++) {
    const offset = round % 7, piece = bytes.subarray(offset);
    assert.ok(threads.holdPattern(piece, offset, 9) && threads.equal(piece, copy.subarray(offset)));
    const at = [0, piece.length - 1, 65_536][round] ?? round * 104_729 % piece.length;
    piece[at] ^= 0x80;
    assert.ok(!threads.holdPattern(piece, offset, 9), `${at}`);
    assert.ok(!threads.equal(piece, copy.subarray(offset)), `${at}`);
    piece[at] ^= 0x80;
  }
});

Deno.test("threads fill every byte of an array, and none beside it", () => {
  using threads = new Threads();
  threads.want(2);
  for (let round = 1; round < 50; round++) {
    const all = new Uint8Array(300_000 + 4099 * round), array = all.subarray(round, -1);
    array.fill(round, 0, 65_536);
    threads.spread(array);
    assert.deepEqual([all.indexOf(round), all.indexOf(0, round)], [round, all.length - 1]);
  }
});

/** A device whose copies to the host leave out their second line once `drops` says so. */
function dropping(real, drops: () => boolean) {
  const { api } = real.backend;
  const lossy = (name) => ({
    value: (to, from, size, ...rest) =>
      size > MIB && drops()
        ? api[name](to, from, 128n, ...rest) ||
          api[name](to + 256n, from + 256n, size - 256n, ...rest)
        : api[name](to, from, size, ...rest),
  });
  const calls = { hipMemcpy: lossy("hipMemcpy"), hipMemcpyAsync: lossy("hipMemcpyAsync") };
  return open({ backend: { ...real.backend, api: Object.create(api, calls) } });
}

Deno.test("with threads, a dropped line fails a check, whole or in pieces", async () => {
  using real = open();
  let [copies, dropped] = [0, 0];
  using gpu = dropping(real, () => ++copies === dropped);
  using buffer = gpu.malloc(6 * MIB);
  // A first failure would load this, and so end the threads.
  process.getBuiltinModule("node:zlib");
  useThreads(Infinity);
  // The second copy reads the poison back, into the array that it came from.
  [copies, dropped] = [0, 2];
  assert.throws(() => poison(buffer, { wholeCopies: true }), CheckError);
  const poisoned = poison(buffer, { wholeCopies: true });
  [copies, dropped] = [0, 1];
  assert.throws(() => poisoned.expectUntouched(), CheckError);
  buffer.memset(0x42);
  for (const expected of [0x42, new Uint8Array(6 * MIB).fill(0x42)]) {
    [copies, dropped] = [0, 3];
    assert.equal(check(buffer, expected).mismatches.total, 128);
    assert.equal(check(buffer, expected).mismatches.total, 0);
  }
  assert.ok(threadsFor(MIB));
  await Promise.resolve();
  assert.equal(threadsFor(MIB), undefined);
});

Deno.test("a dropped line fails a download of 3 GiB, which goes in larger pieces", {
  ignore: !Deno.env.get("DENO_HIP_TEST_LONG"),
}, () => {
  using real = open();
  let copies = 0;
  using gpu = dropping(real, () => ++copies === 300);
  using buffer = gpu.malloc(3072 * MIB + 5);
  buffer.memset(0x42);
  const start = 299 * 8 * MIB + 128;
  assert.deepEqual(check(buffer, 0x42).evidence.ranges, [{ start, end: start + 128 }]);
  assert.equal(check(buffer, 0x42).mismatches.total, 0);
});

const ignore = SOFT_GPU && !Deno.env.get("DENO_HIP_TEST_LONG");

Deno.test("a check that is large enough for threads gives the exact evidence", { ignore }, () => {
  using gpu = open();
  using buffer = gpu.malloc(257 * 2 ** 20);
  buffer.fill(addressPattern(2));
  buffer.subarray(150_000_001, 150_000_002).memset(0xde);
  const { evidence } = check(buffer.subarray(3), addressPattern(2));
  assert.deepEqual(evidence.ranges, [{ start: 149_999_998, end: 149_999_999 }]);
});
