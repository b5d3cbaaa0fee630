/** Sums an array: shuffles within each wavefront, then one atomic add to a `__device__` variable. */

import assert from "node:assert/strict";
import { open } from "../mod.ts";

using gpu = open();
using module = gpu.compile(`
  __device__ double total;

  __global__ void sum(const float* values, size_t count) {
    const size_t stride = (size_t)gridDim.x * blockDim.x;
    double mine = 0;
    for (size_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count; i += stride) mine += values[i];
    for (int step = warpSize / 2; step > 0; step /= 2) mine += __shfl_down(mine, step);
    if (threadIdx.x % warpSize == 0) atomicAdd(&total, mine);
  }`);

const values = Float32Array.from({ length: 100_003 }, (_, i) => i % 1000 / 4);
using onDevice = gpu.upload(values);
const total = module.global("total");
total.write(Float64Array.of(0));
module.kernel("sum").launch({ grid: 32, block: 256 }, onDevice, values.length);

// Quarters add up exactly, in any order.
const [sum] = total.read(Float64Array);
assert.equal(sum, values.reduce((a, b) => a + b));
console.log(`The sum of ${values.length} values is ${sum}`);
