import assert from "node:assert/strict";
import { check, expect, open, poison } from "../../../mod.ts";
import { failure } from "./kit.ts";

Deno.test("a tolerance passes values within it, and no others", () => {
  const tolerance = { absolute: 0.25, relative: 0.125 };
  const cases = [
    [9.25, 8, true],
    [9.5, 8, false],
    [-0.25, 0, true],
    [NaN, NaN, true],
    [NaN, 1, false],
    [1, NaN, false],
    [Infinity, Infinity, true],
    [60_000, Infinity, false],
    [-Infinity, Infinity, false],
  ];
  for (const Floats of [Float16Array, Float32Array, Float64Array]) {
    for (const [actual, expected, passes] of cases) {
      const { diagnosis } = check(Floats.of(1, actual), Floats.of(1, expected), { tolerance });
      assert.equal(!diagnosis, passes, `${Floats.name} ${actual} ${expected}`);
    }
  }
});

Deno.test("a tolerance holds across pieces and rows, and the failure gives the value", () => {
  using gpu = open();
  const expected = Float32Array.from({ length: 1_500_000 }, (_, i) => Math.sin(i));
  const tolerance = { relative: 1e-5 };
  using buffer = gpu.malloc(4 * expected.length * 1.25 + 4);
  const rows = buffer.subarray(4).pitched({ pitchBytes: 5000, widthBytes: 4000, height: 1500 });
  const poisoned = poison(buffer);
  rows.write(expected.map((value) => value * (1 + 1e-6)));
  poisoned.expect(rows, expected, { tolerance });
  expect(rows, expected, { tolerance, on: "device" });
  rows.write(expected.with(1_400_000, 0.5));
  const { diagnosis } = failure(() => expect(rows, expected, { tolerance }));
  assert.match(diagnosis.summary, /Value 1400000 is 0.5, not -?0\.\d+/);
});

Deno.test("no tolerance passes a value that was never written", () => {
  using gpu = open();
  using buffer = gpu.malloc(8);
  // This poison is 5e-19 as a float.
  const poisoned = poison(buffer, { avoid: 0xde });
  buffer.subarray(4).memset(0);
  const options = { tolerance: { absolute: 1e-6 } };
  const { mismatches } = failure(() => poisoned.expect(buffer, Float32Array.of(0), options));
  assert.equal(mismatches.stillPoison, 4);
});

Deno.test("a tolerance that cannot apply is refused", () => {
  const floats = Float32Array.of(1, 2);
  const refused = (target, expected, tolerance, message) =>
    assert.throws(() => check(target, expected, { tolerance }), message);
  refused(floats, Int32Array.of(1, 2), { absolute: 1 }, /array of floats/);
  refused(floats, floats, 0.1, /absolute, relative/);
  refused(floats, floats, { atol: 1 }, /absolute, relative/);
  refused(floats, floats, { relative: -1 }, /tolerance.relative/);
  refused(floats, floats, { absolute: NaN }, /tolerance.absolute/);
  refused(new Uint8Array(6), floats, {}, /multiples of 4/);
});
