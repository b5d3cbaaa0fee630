import assert from "node:assert/strict";
import * as fc from "npm:fast-check@5.0.1";
import { addressPattern, open } from "../../../mod.ts";
import { assertBytes, counting, isolated, refuses, seeded } from "./helpers.ts";
import { BOXES, boxIn, offsetsOf, STYLES } from "./model.ts";

/** Fills a box of a poisoned buffer, and compares the whole buffer with a host model. */
function checkFill(buffer, box, length, fill = (view, pattern) => view.fill(pattern)) {
  const pattern = counting(length, 1);
  const expected = new Uint8Array(buffer.byteLength).fill(0xff);
  offsetsOf(box).forEach((at, i) => expected[at] = pattern[i % length]);
  buffer.memset(0xff);
  fill(boxIn(buffer, box), pattern);
  assertBytes(buffer, expected, `${length}-byte pattern in ${JSON.stringify(box)}`);
}

Deno.test("fill() repeats a pattern of any length from any alignment", () => {
  using gpu = open();
  using buffer = gpu.malloc(128);
  for (let length = 1; length <= 16; length++) {
    for (let offset = 0; offset <= 16; offset++) {
      for (const width of [1, 15, 16, 83]) checkFill(buffer, { offset, width }, length);
    }
  }
});

Deno.test("fill() carries its pattern through the rows and slices of any box", async () => {
  using gpu = open();
  const size = (max) => fc.integer({ min: 1, max });
  const boxes = fc.record({
    offset: fc.nat(300),
    width: fc.oneof(size(40), size(5000)),
    gap: fc.oneof(fc.constant(0), fc.nat(140)),
    height: fc.oneof(size(3), size(40)),
    spareRows: fc.nat(2),
    depth: fc.option(size(3), { nil: undefined }),
  }).map(({ gap, spareRows, ...box }) => ({
    ...box,
    pitch: box.width + gap,
    rows: box.height + spareRows,
  }));
  const property = fc.asyncProperty(boxes, size(16), (box, length) => {
    using buffer = gpu.malloc(box.offset + box.pitch * box.rows * (box.depth ?? 1) + 32);
    checkFill(buffer, box, length);
  });
  await fc.assert(property, seeded(60));
});

Deno.test("fill() keeps the pattern in step once its threads have to stride", () => {
  using gpu = open();
  const width = gpu.limits.computeUnits * 8 * 4096 + 77_777;
  using buffer = gpu.malloc(width + 4);
  buffer.memset(0xff);
  buffer.subarray(3, 3 + width).fill(counting(7));
  const expected = Buffer.alloc(width + 4, 0xff).fill(counting(7), 3, 3 + width);
  assert.ok(expected.equals(buffer.read()));
});

Deno.test("fill() works on every kind of memory, queued, captured and as a node", () => {
  using gpu = open();
  using stream = gpu.stream();
  for (const buffer of [gpu.malloc(1024), gpu.mallocManaged(1024), gpu.mallocHost(1024)]) {
    for (const box of BOXES) {
      for (const perform of Object.values(STYLES)) {
        checkFill(buffer, box, 3, (view, pattern) =>
          perform(gpu, stream, {
            call: (options) => view.fill(pattern, options),
            node: (graph) => graph.fill(view, pattern),
          }));
      }
    }
  }
});

Deno.test("an address pattern depends on the offset and the seed, not on the view", () => {
  using gpu = open();
  using buffer = gpu.malloc(1024);
  buffer.fill(addressPattern(5));
  const whole = buffer.read();
  for (const box of BOXES) {
    buffer.memset(0xde);
    const view = boxIn(buffer, { ...box, offset: 3 });
    view.fill(addressPattern(5));
    assertBytes(view, offsetsOf({ ...box, offset: 3 }).map((at) => whole[at]));
  }
  buffer.fill(addressPattern(6));
  assert.notDeepEqual(buffer.read(), whole);
});

Deno.test("fill() refuses what is not a pattern", () => {
  using gpu = open();
  using buffer = gpu.malloc(32);
  for (const pattern of [256, -1, 0.5, NaN, [], [256], new Uint8Array(17), { seed: -1 }]) {
    refuses(RangeError, /pattern|seed/, () => buffer.fill(pattern));
  }
  for (const pattern of ["a", null, undefined, 1n, {}]) {
    refuses(TypeError, /pattern/, () => buffer.fill(pattern));
  }
});

Deno.test("fill() can be captured as the first kernel of a process", async () => {
  const printed = await isolated(async () => {
    using gpu = open();
    using stream = gpu.stream();
    using buffer = gpu.malloc(5);
    using graph = stream.capture(() => buffer.fill([1, 2], { stream }));
    await graph.instantiate().run(stream);
    console.log(buffer.read().join());
  });
  assert.equal(printed, "1,2,1,2,1\n");
});
