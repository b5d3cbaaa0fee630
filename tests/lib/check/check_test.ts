import assert from "node:assert/strict";
import * as fc from "npm:fast-check@5.0.1";
import {
  addressPattern,
  check,
  checkOnDevice,
  expect,
  expectEqual,
  expectStatus,
  open,
  poison,
} from "../../../mod.ts";
import { observe } from "../../../lib/gpu/observer.ts";
import { CAN_PLANT, openFaulty } from "../../support.ts";
import { failure } from "./kit.ts";

const MIB = 2 ** 20;

/** Poisons, writes 0x42 to all but three bytes at each end, and then does `damage` on the host. */
function damaged(gpu, byteLength, damage) {
  using buffer = gpu.malloc(byteLength);
  const poisoned = poison(buffer);
  const bytes = buffer.read().fill(0x42, 3, -3);
  damage(bytes);
  buffer.write(bytes);
  return failure(() => poisoned.expect(buffer.subarray(3, byteLength - 3), 0x42));
}

Deno.test("expect() counts each kind of wrong byte, and merges their ranges", () => {
  using gpu = open();
  const { mismatches, evidence, bytesChecked, guardBytesChecked } = damaged(gpu, 1000, (bytes) => {
    bytes[2] = 0x42;
    bytes.fill(0xde, 3, 10);
    bytes.fill(0x42 ^ 0x09, 500, 502);
  });
  assert.deepEqual(mismatches, { total: 10, stillPoison: 7, corrupted: 2, outOfBounds: 1 });
  assert.deepEqual([bytesChecked, guardBytesChecked], [994, 6]);
  assert.deepEqual(evidence.ranges, [{ start: 2, end: 10 }, { start: 500, end: 502 }]);
  assert.deepEqual(evidence.flippedBits, [2, 0, 0, 2, 0, 0, 0, 0]);
  assert.deepEqual(evidence.first[0], {
    offset: 2,
    expected: 0xde,
    actual: 0x42,
    kind: "outOfBounds",
  });
});

Deno.test("expect() finds what the wrong bytes have in common", () => {
  using gpu = open();
  const every = (period, length, from = 0) => (bytes) => {
    for (let at = from; at < bytes.length; at += period) bytes.fill(0xde, at, at + length);
  };
  const cases = [
    [every(2048, 128), { wholeLines: true, periodBytes: 2048 }],
    [every(100, 1, 50), { periodBytes: 100 }],
    [(bytes) => (every(700, 2, 10)(bytes), every(700, 5, 30)(bytes)), { periodBytes: 700 }],
    [(bytes) => (every(100, 1, 50)(bytes), bytes[60_001] = 0), {}],
    [(bytes) => bytes[3] = 0xde, { only: "heads" }],
    [(bytes) => bytes[bytes.length - 3] = 0x42, { only: "tails" }],
    [(bytes) => bytes[3] = bytes[bytes.length - 4] = 0, { only: "heads-and-tails" }],
  ];
  for (const [damage, regularity] of cases) {
    assert.deepEqual(damaged(gpu, 65_536, damage).evidence.regularity, regularity, `${damage}`);
  }
});

Deno.test("expect() sees an overrun into row padding, and maps it in two dimensions", () => {
  using gpu = open();
  using image = gpu.mallocPitch({ widthBytes: 41, height: 8 });
  const poisoned = poison(image);
  image.memset(0x42);
  const { mismatches, evidence, diagnosis } = failure(() =>
    poisoned.expect(image.region({ widthBytes: 40 }), 0x42)
  );
  assert.equal(mismatches.outOfBounds, 8);
  assert.equal(diagnosis.kind, "out-of-bounds");
  assert.deepEqual(evidence.regularity, { periodBytes: image.pitchBytes, only: "padding" });
  assert.deepEqual([evidence.map.rows, evidence.map.pitchBytes], [8, image.pitchBytes]);
});

Deno.test("a check in pieces sees every boundary, and its report stays small", () => {
  using gpu = open();
  const edges = [3, 2 * MIB - 1, 2 * MIB, 4 * MIB + 65_536, 7 * MIB + 1];
  const few = damaged(gpu, 7 * MIB + 5, (bytes) => edges.forEach((at) => bytes[at] = 0));
  assert.deepEqual(few.evidence.first.map(({ offset }) => offset), edges);
  assert.equal(few.evidence.rangeCount, 4);

  using buffer = gpu.malloc(8 * MIB);
  buffer.memset(0x4200, { elementSize: 2 });
  const half = check(buffer, 0x42);
  assert.deepEqual([half.mismatches.total, half.evidence.rangeCount], [4 * MIB, 4 * MIB]);
  assert.equal(half.evidence.map.counts.reduce((sum, count) => sum + count), 4 * MIB);
  assert.equal(half.evidence.regularity.periodBytes, 2);
  assert.ok(JSON.stringify(half).length < 8000);
});

Deno.test("dense runs give an exact map, and one stray run spoils their period", () => {
  const dense = () => new Uint8Array(200_000).map((_, i) => +[0, 3, 4].includes(i % 7));
  assert.equal(check(dense(), 0).evidence.regularity.periodBytes, 7);
  for (const stray of [449, 456, 463, 30_003, 65_080, 65_087, 65_535 - 7, 199_998 - 14]) {
    const bytes = dense();
    bytes[stray] ^= 1;
    const { regularity, rangeCount, map } = check(bytes, 0).evidence;
    assert.deepEqual(regularity, {}, `${stray}`);
    assert.equal(rangeCount, bytes.filter((byte, i) => byte && !bytes[i - 1]).length);
    const cell = (_, i) => bytes.subarray(i * map.cellBytes, (i + 1) * map.cellBytes);
    assert.deepEqual(map.counts, map.counts.map(cell).map((it) => it.reduce((a, b) => a + b)));
  }
});

Deno.test("the poison differs from the value, and a clash is never a pass", () => {
  using gpu = open();
  using buffer = gpu.malloc(64);
  assert.throws(() => poison(buffer).expect(buffer, 0xde), {
    name: "RangeError",
    message: /avoid/,
  });
  assert.throws(() => poison(buffer).expect(buffer, [1, 0xde]), RangeError);
  const poisoned = poison(buffer, { avoid: [0xde, 0x21] });
  assert.ok(![0xde, 0x21, 0].includes(poisoned.byte));
  assert.equal(failure(() => poisoned.expect(buffer, 0xde)).mismatches.stillPoison, 64);

  using large = gpu.malloc(MIB);
  large.fill(addressPattern(5));
  assert.ok(!large.read().includes(0xde));
});

Deno.test("an address pattern shows data that landed in the wrong place", () => {
  using gpu = open();
  using buffer = gpu.malloc(8192);
  buffer.fill(addressPattern(1));
  expect(buffer, addressPattern(1));
  assert.ok(check(buffer, addressPattern(2)).mismatches.total > 8000);
  gpu.copy({ from: buffer.subarray(0, 128), to: buffer.subarray(4096, 4224) });
  const { ranges } = check(buffer, addressPattern(1)).evidence;
  assert.deepEqual([ranges[0].start, ranges.at(-1).end], [4096, 4224]);
});

Deno.test("a check of nothing, or of the wrong buffer, is refused", () => {
  using gpu = open();
  using buffer = gpu.malloc(64);
  using other = gpu.malloc(64);
  using image = gpu.mallocPitch({ widthBytes: 8, height: 2 });
  assert.throws(() => check(buffer.subarray(4, 4), 0), /nothing to check/);
  assert.throws(() => check(buffer, new Uint8Array(63)), /all 64 expected bytes/);
  assert.throws(() => poison(buffer).expect(other, 0), /not within/);
  assert.throws(() => poison(buffer.subarray(8)).expect(buffer, 0), /not within/);
  assert.throws(() => poison(image.region({ xBytes: 1 })), TypeError);
});

Deno.test("host and device agree with a plain count, on any shape and pattern", () => {
  using gpu = open();
  const between = (min, max) => fc.integer({ min, max });
  const shapes = fc.record({
    offset: between(0, 40),
    widthBytes: fc.oneof(between(1, 70), between(1000, 1100)),
    padding: between(0, 20),
    height: between(1, 4),
    skipped: between(0, 2),
    depth: between(1, 3),
    pattern: fc.oneof(
      fc.array(between(0, 0xdd), { minLength: 1, maxLength: 16 }),
      fc.nat(),
      fc.constant("bytes"),
    ),
    damage: fc.array(fc.tuple(fc.nat(), fc.constantFrom(0xde, 0xff)), { maxLength: 6 }),
  });
  const property = fc.property(shapes, (shape) => {
    const { offset, widthBytes, padding, height, skipped, depth, damage } = shape;
    const pitchBytes = widthBytes + padding;
    using buffer = gpu.malloc(offset + pitchBytes * (height + skipped) * depth + 20);
    const view = buffer.subarray(offset)
      .pitched({ pitchBytes, widthBytes, height: height + skipped, depth }).region({ height });
    const expected = shape.pattern === "bytes"
      ? Uint8Array.from({ length: view.byteLength }, (_, i) => i % 211)
      : Array.isArray(shape.pattern)
      ? shape.pattern
      : addressPattern(shape.pattern);
    const poisoned = poison(buffer);
    if (shape.pattern === "bytes") view.write(expected);
    else view.fill(expected);
    poisoned.expect(view, expected);
    poisoned.expect(view, expected, { on: "device" });

    const good = buffer.read();
    const bad = good.slice();
    for (const [at, byte] of damage) bad[at % bad.length] = byte;
    buffer.write(bad);
    const count = (test) => bad.filter((byte, i) => byte !== good[i] && test(byte, good[i])).length;
    const outOfBounds = count((_, was) => was === 0xde);
    const stillPoison = count((byte) => byte === 0xde);
    const total = count(() => true);
    const corrupted = total - stillPoison - outOfBounds;
    assert.deepEqual(
      checkOnDevice(view, expected, { poison: 0xde }).mismatches,
      { total: total - outOfBounds, stillPoison, corrupted, outOfBounds: 0 },
    );
    for (const on of total > 0 ? ["host", "device"] : []) {
      const { mismatches, diagnosis } = failure(() => poisoned.expect(view, expected, { on }));
      assert.deepEqual(mismatches, { total, stillPoison, corrupted, outOfBounds });
      assert.notEqual(diagnosis.kind, "bad-readback");
    }
  });
  fc.assert(property, { seed: 1, numRuns: 200 });
});

Deno.test("a download that writes nothing cannot pass", () => {
  using real = open();
  let silent = false;
  const { api } = real.backend;
  const muted = (name) => ({ value: (...args) => silent ? 0 : api[name](...args) });
  const wrapped = Object.create(api, {
    hipMemcpy: muted("hipMemcpy"),
    hipMemcpyAsync: muted("hipMemcpyAsync"),
  });
  using gpu = open({ backend: { ...real.backend, api: wrapped } });
  for (const byteLength of [100, 6 * MIB]) {
    using buffer = gpu.malloc(byteLength);
    silent = false;
    buffer.memset(0x42);
    expect(buffer, 0x42);
    silent = true;
    assert.ok(check(buffer, 0x42).mismatches.total > 0);
  }
});

Deno.test("a line that a download in pieces drops cannot pass for the last piece's", () => {
  using real = open();
  const { api } = real.backend;
  let [drop, copies] = [false, 0];
  // The third piece arrives without its second line.
  const hipMemcpyAsync = (to, from, size, ...rest) => {
    if (!drop || ++copies % 3 !== 0) return api.hipMemcpyAsync(to, from, size, ...rest);
    return api.hipMemcpyAsync(to, from, 128n, ...rest) ||
      api.hipMemcpyAsync(to + 256n, from + 256n, size - 256n, ...rest);
  };
  const wrapped = Object.create(api, { hipMemcpyAsync: { value: hipMemcpyAsync } });
  using gpu = open({ backend: { ...real.backend, api: wrapped } });
  using buffer = gpu.malloc(6 * MIB);
  for (const expected of [0x42, addressPattern(), new Uint8Array(6 * MIB).fill(0xf9)]) {
    buffer.fill(expected[0] ?? expected);
    drop = true;
    const { mismatches, diagnosis } = check(buffer, expected);
    assert.ok(mismatches.total > 100 && mismatches.total <= 128);
    assert.equal(diagnosis.kind, expected.length ? "corrupted" : "bad-readback");
    drop = false;
  }
});

Deno.test(
  "the short last piece of a large buffer is copied by no kernel",
  { ignore: !CAN_PLANT },
  () => {
    using gpu = openFaulty("flip:kernels=blit,width=any,every=1");
    using buffer = gpu.malloc(6 * MIB + 5);
    assert.equal(poison(buffer).expectUntouched().guardBytesChecked, 6 * MIB + 5);
  },
);

Deno.test("dense wrong bytes of any layout give the counts of a plain loop", () => {
  const shapes = fc.record({
    length: fc.integer({ min: 1, max: 140_000 }),
    cycle: fc.array(fc.constantFrom(0, 0, 0, 1, 0x80, 0x33), { minLength: 1, maxLength: 70 }),
    strays: fc.array(fc.nat(), { maxLength: 2 }),
  });
  const property = fc.property(shapes, ({ length, cycle, strays }) => {
    const bytes = new Uint8Array(length).map((_, i) => cycle[i % cycle.length]);
    for (const at of strays) bytes[at % length] = bytes[at % length] ? 0 : 4;
    const { mismatches, evidence } = check(bytes, 0);
    const count = (test) => bytes.reduce((sum, byte, i) => sum + !!test(byte, i), 0);
    assert.equal(mismatches.total, count((byte) => byte));
    if (!evidence) return;
    const { rangeCount, flippedBits, map, regularity: { periodBytes } } = evidence;
    assert.equal(rangeCount, count((byte, i) => byte && !bytes[i - 1]));
    assert.deepEqual([flippedBits[0], flippedBits[7]], [
      count((b) => b & 1),
      count((b) => b & 128),
    ]);
    assert.equal(map.counts.reduce((sum, one) => sum + one), mismatches.total);
    if (!periodBytes) return assert.ok(strays.length > 0 || rangeCount < 70 || cycle.length > 42);
    const [from, to] = [bytes.findIndex(Boolean), bytes.findLastIndex(Boolean)];
    const inner = (i) => i >= from + 70 && i + periodBytes < to - 70;
    assert.equal(count((byte, i) => inner(i) && !byte !== !bytes[i + periodBytes]), 0);
  });
  fc.assert(property, { seed: 1, numRuns: 60 });
});

Deno.test("expect() checks on the device, and still gives the evidence", () => {
  using gpu = open();
  using buffer = gpu.malloc(5000);
  buffer.fill(addressPattern(3));
  assert.equal(expect(buffer, addressPattern(3), { on: "device" }).bytesChecked, 5000);
  buffer.subarray(4000, 4001).memset(0xde);
  const { evidence } = failure(() => expect(buffer, addressPattern(3), { on: "device" }));
  assert.deepEqual(evidence.ranges, [{ start: 4000, end: 4001 }]);
  assert.throws(() => expect(buffer, 0, { on: "gpu" }), /"host" or "device"/);
});

Deno.test("a failed expectEqual() or expectStatus() is told to observers, caught or not", () => {
  using gpu = open();
  const told = [];
  observe(gpu, { failed: (message) => told.push(message) });
  expectEqual(1, 1, "One");
  assert.throws(() => expectEqual(1, 2, "One"), { name: "CheckError" });
  assert.throws(() => expectStatus(1, "hipSuccess"), { name: "CheckError" });
  assert.deepEqual(told, [
    "One is 1, not 2.",
    "The call returned hipErrorInvalidValue (1), not hipSuccess (0).",
  ]);
});
