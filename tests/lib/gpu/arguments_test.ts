import assert from "node:assert/strict";
import { open } from "../../../mod.ts";
import { assertBytes, kernels, ONE, refuses } from "./helpers.ts";

const NOT_SIZES = [-1, 0.5, NaN, Infinity, 2 ** 53];

Deno.test("sizes and offsets that are not whole numbers in range are refused", () => {
  using gpu = open();
  const extent = { widthBytes: 4, height: 4, depth: 4 };
  const [buffer, volume] = [gpu.malloc(64), gpu.malloc3D(extent)];
  const calls = [
    ...["malloc", "mallocHost", "mallocManaged"].map((call) => (it) => gpu[call](it)),
    ...Object.keys(extent).map((key) => (it) => gpu.malloc3D({ ...extent, [key]: it })),
    (it) => gpu.mallocPitch({ widthBytes: it, height: 1 }),
    (it) => buffer.subarray(it),
    (it) => buffer.subarray(0, it),
    ...["xBytes", "y", "z", ...Object.keys(extent)].map((key) => (it) =>
      volume.region({ [key]: it })
    ),
    ...["pitchBytes", ...Object.keys(extent)].map((key) => (it) =>
      buffer.pitched({ pitchBytes: 4, height: 1, [key]: it })
    ),
    (it) => open({ device: it }),
  ];
  for (const call of calls) {
    for (const value of NOT_SIZES) refuses(RangeError, /whole number/, () => call(value));
    for (const value of ["1", 1n]) refuses(TypeError, /whole number/, () => call(value));
  }
  refuses(RangeError, /at least 1/, () => gpu.malloc(0));
  refuses(RangeError, /size/, () => gpu.mallocPitch({ widthBytes: 2 ** 40, height: 2 ** 24 }));
  assert.equal(gpu.liveHandles, 2);
});

Deno.test("no view, 2D extent or copy reaches beyond its allocation", () => {
  using gpu = open();
  const [buffer, image] = [gpu.malloc(64), gpu.mallocPitch({ widthBytes: 8, height: 4 })];
  const calls = [
    () => buffer.subarray(65),
    () => buffer.subarray(8, 16).subarray(0, 9),
    () => buffer.subarray(9, 8),
    () => buffer.pitched({ pitchBytes: 32, widthBytes: 1, height: 3 }),
    () => buffer.pitched({ pitchBytes: 8, widthBytes: 9, height: 2 }),
    () => buffer.pitched({ pitchBytes: 8, height: 4, depth: 3 }),
    () => buffer.pitched({ pitchBytes: 2 ** 52, widthBytes: 1, height: 2 ** 12 + 1 }),
    () => image.region({ xBytes: 1, widthBytes: 8 }),
    () => image.region({ y: 1, height: 4 }),
    () => image.region({ z: 1, depth: 1 }),
    () => buffer.write(new Uint8Array(65)),
    () => buffer.read({ into: new Uint8Array(63) }),
    () => image.write(new Uint8Array(31)),
    () => gpu.copy({ from: buffer.pitched({ pitchBytes: 4, height: 8 }), to: image }),
  ];
  for (const call of calls) assert.throws(call, RangeError, `${call}`);
});

Deno.test("a misaligned memset is refused, in a stream and as a node", () => {
  using gpu = open();
  const [buffer, graph] = [gpu.malloc(64), gpu.graph()];
  const rows = buffer.pitched({ pitchBytes: 9, widthBytes: 4, height: 2 });
  for (const view of [buffer.subarray(1, 5), buffer.subarray(0, 5), rows]) {
    for (const elementSize of [2, 4]) {
      refuses(RangeError, /misaligned/, () => view.memset(0, { elementSize }));
      refuses(RangeError, /misaligned/, () => graph.memset(view, 0, { elementSize }));
    }
  }
  for (const elementSize of [0, 3, 8, NaN, "1"]) {
    refuses(RangeError, /elementSize/, () => buffer.memset(0, { elementSize }));
  }
});

Deno.test("bad numbers are still refused once the calls are hot", () => {
  using gpu = open();
  const { late } = kernels(gpu);
  const [buffer, stream] = [gpu.malloc(4), gpu.stream()];
  // An empty memset crosses into the runtime like any other, and gives a slow device no work.
  const empty = buffer.subarray(0, 0);
  const calls = [
    [20_000, 256, (it) => empty.memset(it)],
    [20_000, 2 ** 16, (it) => empty.memset(it, { elementSize: 2, stream })],
    [20_000, 2 ** 32, (it) => empty.memset(it, { elementSize: 4 })],
    [3000, 256, (it) => late.launch({ ...ONE, stream }, buffer, it, 0)],
    [3000, 2 ** 32 + 1, (it) => late.launch({ grid: it, block: 1, stream }, buffer, 1, 0)],
  ];
  buffer.memset(9);
  for (const [count, tooLarge, call] of calls) {
    for (let i = 0; i < count; i++) call(1);
    for (const bad of [tooLarge, ...NOT_SIZES]) {
      refuses(RangeError, /whole number/, () => call(bad));
    }
  }
  assertBytes(buffer, [1, 9, 9, 9]);
});

Deno.test("a buffer of another backend is refused", () => {
  using gpu = open();
  using other = open({ backend: "sim", sim: {} });
  const [mine, theirs] = [gpu.malloc(1), other.malloc(1)];
  refuses(TypeError, /another backend/, () => gpu.copy({ from: theirs, to: mine }));
  refuses(TypeError, /another backend/, () => gpu.graph().memset(theirs, 1));
  refuses(TypeError, /another backend/, () => gpu.stream().wait(other.event()));
});
