import assert from "node:assert/strict";
import * as fc from "npm:fast-check@5.0.1";
import { PoisonRetries } from "../../../lib/check/poison.ts";
import { addressPattern, open, poison } from "../../../mod.ts";
import { failure } from "./kit.ts";

const EVERY_VALUE = Uint8Array.from({ length: 1000 }, (_, i) => 7 * i);

/** Writes all of `bytes` but one, and checks that this is seen. */
function assertSeen(poisoned, view, bytes, at, options) {
  view.subarray(0, at).write(bytes.subarray(0, at));
  view.subarray(at + 1).write(bytes.subarray(at + 1));
  const { mismatches } = failure(() => poisoned.expect(view, bytes, options));
  assert.deepEqual(mismatches, { total: 1, stillPoison: 1, corrupted: 0, outOfBounds: 0 });
  view.write(bytes);
  poisoned.expect(view, bytes, options);
}

Deno.test("an expected value of any length that holds the poison is refused", () => {
  using gpu = open();
  for (
    const expected of [Uint32Array.of(0xdeadbeef), Uint32Array.of(1, 2, 3, 4, 0xde), EVERY_VALUE]
  ) {
    using buffer = gpu.malloc(expected.byteLength);
    assert.throws(() => poison(buffer).expect(buffer, expected), /holds the poison 0xde.*avoid/);
  }
  using buffer = gpu.malloc(4096);
  assert.throws(() => poison(buffer, { avoid: 0xde }).expect(buffer, addressPattern()), /avoid/);
});

Deno.test("with avoid, a lost byte shows even where every value is expected", () => {
  using gpu = open();
  using buffer = gpu.malloc(1100);
  const word = new Uint8Array(Uint32Array.of(0xdeadbeef).buffer);
  assertSeen(poison(buffer, { avoid: word }), buffer.subarray(0, 4), word, 3);
  const at = EVERY_VALUE.lastIndexOf(0xde);
  for (const on of ["host", "device"]) {
    assertSeen(
      poison(buffer, { avoid: EVERY_VALUE, on }),
      buffer.subarray(0, 1000),
      EVERY_VALUE,
      at,
    );
    const view = buffer.subarray(3, 1003);
    const poisoned = poison(buffer, { avoid: [[view, EVERY_VALUE]], on });
    poisoned.expectUntouched();
    assertSeen(poisoned, view, EVERY_VALUE, at);
  }
  using image = gpu.mallocPitch({ widthBytes: 100, height: 10 });
  const poisoned = poison(image, { avoid: EVERY_VALUE });
  assert.equal(failure(() => poisoned.expect(image, EVERY_VALUE)).mismatches.stillPoison, 1000);
});

Deno.test("PoisonRetries gives each buffer a poison that suits all its checks", () => {
  using gpu = open();
  const [a, b] = [gpu.malloc(1100), gpu.malloc(64)];
  const retries = new PoisonRetries();
  const body = () => {
    const [first, second] = [retries.poison(a), retries.poison(b)];
    for (const bytes of [EVERY_VALUE, EVERY_VALUE.toReversed()]) {
      a.subarray(7).write(bytes);
      first.expect(a.subarray(7, 1007), bytes);
    }
    b.fill(addressPattern());
    second.expect(b, addressPattern());
  };
  for (const _ of [1, 2]) assert.throws(body, (error) => retries.learn(error));
  body();
  assert.equal(retries.learn(new RangeError()), false);
});

Deno.test("expect() takes several views, and agrees with a plain count on host and device", () => {
  using gpu = open();
  using image = gpu.mallocPitch({ widthBytes: 90, height: 6 });
  const views = [
    [image.region({ xBytes: 50, y: 1, widthBytes: 33, height: 4 }), addressPattern(1)],
    [image.region({ xBytes: 3, widthBytes: 47, height: 3 }), [1, 2, 3]],
    [image.region({ y: 5, widthBytes: 20 }), new Uint8Array(20).map((_, i) => i)],
    [image.region({ y: 5, widthBytes: 0 }), 9],
  ];
  const poisoned = poison(image);
  for (const [i, [view, expected]] of views.entries()) view[i === 2 ? "write" : "fill"](expected);
  const { bytesChecked, guardBytesChecked } = poisoned.expect(views);
  assert.deepEqual([bytesChecked, guardBytesChecked], [293, image.flat.byteLength - 293]);
  poisoned.expect(views, { on: "device" });

  const good = image.flat.read();
  const damage = fc.tuple(fc.nat(5), fc.nat(90), fc.constantFrom(0xde, 0xff));
  const property = fc.property(damage, ([y, x, byte]) => {
    const at = y * image.pitchBytes + x;
    fc.pre(good[at] !== byte);
    image.flat.write(good.with(at, byte));
    const kind = good[at] === 0xde ? "outOfBounds" : byte === 0xde ? "stillPoison" : "corrupted";
    for (const on of ["host", "device"]) {
      const { mismatches, evidence } = failure(() => poisoned.expect(views, { on }));
      assert.deepEqual([mismatches.total, mismatches[kind], evidence.first[0].offset], [1, 1, at]);
    }
  });
  fc.assert(property, { seed: 1, numRuns: 60 });

  assert.throws(
    () => poisoned.expect([...views, [image.region({ xBytes: 82, y: 4, height: 1 }), 0]]),
    /overlap/,
  );
  assert.throws(() => poisoned.expect([]), /one or more/);
  assert.throws(() => poisoned.expect([image, 0]), /pairs/);
});
