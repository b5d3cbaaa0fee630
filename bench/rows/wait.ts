/** What `await stream.done()` costs in latency and in processor time. */

import assert from "node:assert/strict";
import { cpuUsage } from "node:process";
import { expect, open } from "../../mod.ts";
import type { Bench } from "../bench.ts";
import { show } from "../result.ts";
import { awaited, median, once, onDevice } from "../timing.ts";

// A chain of multiplications takes a steady time on every platform, which their clocks do not.
const SOURCE = `
extern "C" __global__ void spin(unsigned* runs, unsigned long long steps) {
  unsigned x = threadIdx.x + 1;
  for (unsigned long long i = 0; i < steps; i++) x = x * x + 1;
  atomicAdd(runs, x == 0xffffffffu ? 0 : 1u);
}`;

const TRIAL_STEPS = 100_000;

export async function wait(bench: Bench): Promise<void> {
  using gpu = open();
  using stream = gpu.stream();
  using module = gpu.compile(SOURCE);
  using runs = gpu.malloc(4);
  const spin = module.kernel("spin", ["ptr", "u64"]);
  const trial = onDevice(gpu, () => spin.launch({ grid: 1, block: 1 }, runs, TRIAL_STEPS));
  const start = (seconds: number): void =>
    spin.launch({ grid: 1, block: 1, stream }, runs, Math.ceil(TRIAL_STEPS * seconds / trial));
  const waitFor = (seconds: number): Promise<number> =>
    awaited(() => (start(seconds), stream.done()));

  runs.memset(0);
  const count = bench.scaled(300, 5);
  const [blocking, polling]: number[][] = [[], []];
  for (let i = 0; i < count; i++) {
    blocking.push(once(() => (start(0.001), stream.synchronize())));
    polling.push(await waitFor(0.001));
    assert.ok(stream.isDone());
  }
  const late = median(polling) - median(blocking);
  bench.report({
    work: "launch a 1 ms kernel and await stream.done()",
    value: median(polling),
    unit: "seconds",
    peers: { "a blocking wait": median(blocking) },
    targets: [{ text: `within 25 µs (${show(late, "seconds")})`, met: late <= 25e-6 }],
  });

  const before = cpuUsage();
  const seconds = await waitFor(bench.scaled(5000, 100) / 1000);
  const { user, system } = cpuUsage(before);
  const value = (user + system) / 1e4 / seconds;
  const targets = [{ text: "under 10%", met: value < 10 }];
  bench.report({ work: `a wait of ${seconds.toFixed(1)} s`, value, unit: "% of a core", targets });
  expect(runs, Uint32Array.of(2 * count + 1));
}
