/** Solves for the temperature along a rod by Jacobi's method, launching one graph until it settles. */

import assert from "node:assert/strict";
import { open } from "../mod.ts";

const POINTS = 17;
const SWEEPS = 32;

using gpu = open();
using module = gpu.compile(`
  __global__ void sweep(const double* from, double* to, int points) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i > 0 && i < points - 1) to[i] = (from[i - 1] + from[i + 1]) / 2;
  }
  __global__ void measure(const double* a, const double* b, int points, double* change) {
    const int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < points) atomicAdd(change, fabs(a[i] - b[i]));
  }`);
const [sweep, measure] = [module.kernel("sweep"), module.kernel("measure")];

// One end is held at 0 degrees, and the other at 100.
const start = new Float64Array(POINTS).with(-1, 100);
using current = gpu.upload(start);
using next = gpu.upload(start);
using change = gpu.malloc(8);
using stream = gpu.stream();
const shape = { grid: Math.ceil(POINTS / 64), block: 64, stream };

using graph = stream.capture(() => {
  for (let i = 0; i < SWEEPS; i += 2) {
    sweep.launch(shape, current, next, POINTS);
    sweep.launch(shape, next, current, POINTS);
  }
  change.memset(0, { stream });
  measure.launch(shape, current, next, POINTS, change);
});
using step = graph.instantiate();

let steps = 0;
do await step.run(stream); while (++steps < 100 && change.read(Float64Array)[0] > 1e-6);

current.read(Float64Array).forEach((degrees, i) => {
  assert.ok(Math.abs(degrees - 100 * i / (POINTS - 1)) < 1e-4);
});
console.log(`The rod settled after ${steps * SWEEPS} sweeps`);
