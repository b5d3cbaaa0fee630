/** Checks of awkward shapes, of every kind of pattern, and of memory that is mostly wrong. */

import assert from "node:assert/strict";
import {
  type BufferView,
  check,
  checkOnDevice,
  formatSize,
  type Memory,
  open,
  type Pattern,
  poison,
} from "../../mod.ts";
import { type Bench, MIB } from "../bench.ts";
import {
  nameOf,
  patterns,
  plant,
  regionOf,
  repeating,
  shapeBytes,
  SHAPES,
  VALUE,
} from "../cases.ts";
import { gigabytesPerSecond, once, onHost } from "../timing.ts";

/** Goes through the cases with one of the two checks. A region's rate counts its padding too. */
function survey(bench: Bench, buffer: BufferView, on: "host" | "device", size: number): void {
  const checker = on === "host" ? check : checkOnDevice;
  const rate = (byteLength: number, work: () => unknown): number =>
    gigabytesPerSecond(byteLength, on === "host" ? once(work) : onHost(work, 0.01));
  const counting = (view: Memory, pattern: Pattern, wrong: number) => (): void =>
    assert.equal(checker(view, pattern).mismatches.total, wrong);
  const report = (work: string, value: number): void => bench.report({ work, value, unit: "GB/s" });

  const run = buffer.subarray(3, 3 + size);
  run.fill(VALUE);
  counting(run, VALUE, 0)();
  for (const [name, pattern] of patterns([1, 3, 7, 13, 16])) {
    run.fill(pattern);
    report(`${formatSize(size)} at 3, ${name}`, rate(size, counting(run, pattern, 0)));
  }
  const whole = run.read();
  report("the same, given every expected byte", rate(size, counting(run, whole, 0)));

  const part = run.subarray(0, on === "host" ? size >> 3 : size);
  for (const step of [100_000, 1000, 2, 1]) {
    part.memset(VALUE);
    const count = counting(part, VALUE, plant(part, step, 0));
    report(
      `${formatSize(part.byteLength)}, one byte in ${step} wrong`,
      rate(part.byteLength, count),
    );
  }

  for (const shape of SHAPES) {
    const region = regionOf(bench, buffer, shape);
    const { pitchBytes, height, depth, byteOffset } = region;
    const extent = pitchBytes * (shape.depth ? height + 1 : height) * depth;
    const around = buffer.subarray(0, Math.min(byteOffset + extent, buffer.byteLength));
    const poisoned = poison(around, { on: "device" });
    const pattern = repeating(3);
    region.fill(pattern);
    bench.report({
      work: `${nameOf(region)}, with its padding`,
      value: rate(extent, () => poisoned.expect(region, pattern, { on })),
      unit: "GB/s",
      peers: { "rows alone": rate(region.byteLength, counting(region, pattern, 0)) },
    });
  }
}

export function wideDeviceChecks(bench: Bench): void {
  using gpu = open();
  using buffer = gpu.malloc(shapeBytes(bench));
  survey(bench, buffer, "device", bench.scaled(256 * MIB));
}

export function wideHostChecks(bench: Bench): void {
  using gpu = open();
  using buffer = gpu.malloc(shapeBytes(bench));
  survey(bench, buffer, "host", bench.scaled(256 * MIB));
}
