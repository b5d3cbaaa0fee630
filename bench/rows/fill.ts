/** The toolkit's fill beside the runtime's own memset. */

import {
  type BufferView,
  formatSize,
  type Gpu,
  type Memory,
  open,
  type Pattern,
  poison,
} from "../../mod.ts";
import { type Bench, GIB } from "../bench.ts";
import { HALF_ROWS, nameOf, patterns, regionOf, shapeBytes, SHAPES, VALUE } from "../cases.ts";
import { ahead, type Result } from "../result.ts";
import { gigabytesPerSecond, onDevice } from "../timing.ts";

/** The slowest of some patterns, each of which is checked along with the bytes around it. */
function slowest(
  gpu: Gpu,
  buffer: BufferView,
  view: Memory,
  place: string,
  choices: [string, Pattern][],
): Result {
  const rate = (queue: () => void): number =>
    gigabytesPerSecond(view.byteLength, onDevice(gpu, queue));
  const peers = { memset: rate(() => view.memset(VALUE)) };
  const results = choices.map(([name, pattern]): Result => {
    const poisoned = poison(buffer, { on: "device" });
    const value = rate(() => view.fill(pattern));
    poisoned.expect(view, pattern);
    return { work: `${place}, ${name}`, value, unit: "GB/s", peers };
  });
  return results.reduce((worst, one) => one.value < worst.value ? one : worst);
}

export function fillLinear(bench: Bench): void {
  const size = bench.scaled(4 * GIB);
  using gpu = open();
  using buffer = gpu.malloc(size + 128);
  const all = patterns(Array.from({ length: 16 }, (_, i) => i + 1));
  for (const offset of [0, 3]) {
    const view = buffer.subarray(offset, offset + size);
    for (const choices of [all.slice(0, -1), all.slice(-1)]) {
      const result = slowest(gpu, buffer, view, `${formatSize(size)} at ${offset}`, choices);
      bench.report({ ...result, targets: [ahead(result, "memset", 0.95)] });
    }
  }
}

export function fillRows(bench: Bench): void {
  using gpu = open();
  using buffer = gpu.malloc(shapeBytes(bench));
  for (const shape of SHAPES) {
    const region = regionOf(bench, buffer, shape);
    const result = slowest(gpu, buffer, region, nameOf(region), patterns([1, 3, 13, 16]));
    bench.report({ ...result, targets: [ahead(result, "memset", shape === HALF_ROWS ? 6 : 0.9)] });
  }
}
