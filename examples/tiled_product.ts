/** Multiplies two matrices of any size, a tile at a time through shared memory. */

import assert from "node:assert/strict";
import { open } from "../mod.ts";

const TILE = 16;
const [rows, inner, columns] = [37, 50, 29];

using gpu = open();
using module = gpu.compile(
  `__global__ void multiply(const float* a, const float* b, float* c, int rows, int inner, int columns) {
    __shared__ float tileA[TILE][TILE];
    __shared__ float tileB[TILE][TILE];
    const int x = threadIdx.x, y = threadIdx.y;
    const int row = blockIdx.y * TILE + y, column = blockIdx.x * TILE + x;
    float sum = 0;
    for (int start = 0; start < inner; start += TILE) {
      tileA[y][x] = row < rows && start + x < inner ? a[row * inner + start + x] : 0;
      tileB[y][x] = column < columns && start + y < inner ? b[(start + y) * columns + column] : 0;
      __syncthreads();
      for (int k = 0; k < TILE; k++) sum += tileA[y][k] * tileB[k][x];
      __syncthreads();
    }
    if (row < rows && column < columns) c[row * columns + column] = sum;
  }`,
  { options: [`-DTILE=${TILE}`] },
);

const a = Float32Array.from({ length: rows * inner }, (_, i) => i % 7 - 3);
const b = Float32Array.from({ length: inner * columns }, (_, i) => i % 11 - 5);
using deviceA = gpu.upload(a);
using deviceB = gpu.upload(b);
using deviceC = gpu.malloc(rows * columns * Float32Array.BYTES_PER_ELEMENT);
module.kernel("multiply").launch(
  { grid: [Math.ceil(columns / TILE), Math.ceil(rows / TILE)], block: [TILE, TILE] },
  ...[deviceA, deviceB, deviceC, rows, inner, columns],
);

const expected = Float32Array.from({ length: rows * columns }, (_, i) => {
  const [row, column] = [Math.floor(i / columns), i % columns];
  let sum = 0;
  for (let k = 0; k < inner; k++) sum += a[row * inner + k] * b[k * columns + column];
  return sum;
});
assert.deepEqual(deviceC.read(Float32Array), expected);
console.log(`The ${rows} x ${columns} product is right`);
