/** The screen: each of its passes, a whole round, and the whole process. */

import assert from "node:assert/strict";
import { WIDTHS } from "../../lib/check/screen/kernels.ts";
import { allocateTiles } from "../../lib/check/screen/size.ts";
import type { Write } from "../../lib/check/screen/tiles.ts";
import { open, screen } from "../../mod.ts";
import { type Bench, MIB, pathOf } from "../bench.ts";
import { deno, outputOf, timeMedian, treePeakMiB } from "../process.ts";
import { show, type Target } from "../result.ts";
import { gigabytesPerSecond, median, onDevice } from "../timing.ts";

const [SMALL, SHRUNK] = [64 * MIB, 1024 * MIB];

/** Nearly all that is free, unless the run is shrunk. */
function memoryOf(bench: Bench): number | undefined {
  return bench.shrink > 1 ? bench.scaled(SHRUNK, MIB) : undefined;
}

function onH100(bench: Bench, text: string, met: boolean): Target {
  return { text: `${text} on an H100`, met: bench.device.includes("H100") ? met : undefined };
}

function passes(bench: Bench): void {
  using gpu = open();
  using memory = allocateTiles(gpu, memoryOf(bench) ?? { percent: 100 });
  const report = (work: string, queue: () => void, judged: boolean): void => {
    const before = memory.bytesMoved;
    queue();
    const value = gigabytesPerSecond(memory.bytesMoved - before, onDevice(gpu, queue));
    const targets = judged ? [onH100(bench, "3,000 GB/s", value >= 3000)] : [];
    bench.report({ work, value, unit: "GB/s", targets });
  };
  const writes: [Write["operation"], Write["width"]][] = [
    ...WIDTHS.map((width): ["store", Write["width"]] => ["store", width]),
    ["invert", 16],
    ["atomic", 8],
    ["atomic", 4],
  ];
  for (const [operation, width] of writes) {
    const plain = operation === "store", rotation = { rotation: 1 };
    const write = (): void => memory.write({ operation, width, shift: 0, ...rotation });
    report(`${operation}, ${width} bytes, with the XCD recorded`, write, plain && width >= 4);
    if (plain) report(`verify, ${width} bytes`, () => memory.load(width, rotation), width >= 4);
    assert.ok(memory.verify(width, rotation));
  }
}

function round(bench: Bench, memory: number | undefined, judged: boolean): void {
  using gpu = open();
  const ends: number[] = [];
  const onRound = (): number => ends.push(performance.now() / 1000);
  const { diagnosis, coverage } = screen(gpu, { memory, rounds: 4, onRound });
  assert.equal(diagnosis, undefined);
  const seconds = median(ends.slice(1).map((end, i) => end - ends[i]));
  const value = gigabytesPerSecond(coverage.bytesMoved / coverage.rounds, seconds);
  const size = `${(coverage.memoryBytes / 1e9).toPrecision(3)} GB`;
  bench.report({
    work: `a whole round over ${size}, in ${show(seconds, "seconds")}`,
    value,
    unit: "GB/s",
    targets: judged ? [onH100(bench, "2,200 GB/s", value >= 2200)] : [],
  });
}

export function screenPasses(bench: Bench): void {
  passes(bench);
  round(bench, memoryOf(bench), true);
  round(bench, bench.scaled(SMALL, MIB), false);
}

export async function screenProcess(bench: Bench): Promise<void> {
  const memory = memoryOf(bench);
  const flags = ["--backend", bench.backend, "--device", 0, ...memory ? ["--memory", memory] : []];
  const program = { command: deno(pathOf("../scripts/screen.ts"), ...flags), prints: /1 passed/ };
  await outputOf(program);
  const seconds = await timeMedian(3, () => program);
  bench.report({
    work: "screen.ts for one round, kernels cached: the whole process",
    value: seconds,
    unit: "seconds",
    targets: [onH100(bench, "4 s", seconds <= 4)],
  });
  const value = await treePeakMiB(program);
  const targets = [{ text: "under 400 MiB", met: value < 400 }];
  bench.report({ work: "its host memory", value, unit: "MiB", targets });
}
