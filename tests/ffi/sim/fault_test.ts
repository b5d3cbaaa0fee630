import assert from "node:assert/strict";
import { loadSim } from "../../../ffi/sim/mod.ts";
import { kernelTest, ok, type Rig, sim } from "../harness.ts";

const [POISON, VALUE, SIZE] = [0xde, 0x42, 2 ** 15];

const SOURCE = `
extern "C" __global__ void bytes(unsigned char* data, unsigned* tracking) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  data[i] = 0x42;
  tracking[i] = __builtin_amdgcn_s_getreg(6164);
}
extern "C" __global__ void vectors(uint4* data, const uint4* from) {
  unsigned i = blockIdx.x * blockDim.x + threadIdx.x;
  data[i] = from[i];
}
extern "C" __global__ void counted(unsigned* data) {
  __shared__ unsigned one;
  one = 1;
  __syncthreads();
  atomicAdd(data, one);
}
extern "C" __global__ void reread(volatile unsigned char* data) {
  data[0] = 0x42;
  data[128] = data[0];
}`;

let image: Uint8Array | undefined;

/** One instrumented build serves every planted fault. */
function kernel(rig: Rig, name: string): bigint {
  return rig.kernel(rig.load(image ??= rig.compile(SOURCE).image), name);
}

function pattern(byteAt: (offset: number, line: number, xcd: number) => number): Uint8Array {
  return Uint8Array.from({ length: SIZE }, (_, i) => byteAt(i, i >> 7, (i >> 8) % 8));
}

function fillByKernel(rig: Rig): { data: Uint8Array; tracking: number[] } {
  const [data, tracking] = [rig.filled(SIZE, POISON), rig.filled(SIZE * 4, 0xff)];
  ok(rig.launch(kernel(rig, "bytes"), [SIZE / 256], [256], [data, tracking]));
  return { data: rig.read(data, SIZE), tracking: rig.words(tracking, SIZE) };
}

kernelTest("drop loses one XCD's byte stores and spares wider ones", () => {
  const { data, tracking } = fillByKernel(sim({ faults: "DROP:XCD=5" }));
  assert.deepEqual(data, pattern((_, line, xcd) => xcd === 5 && line % 7 === 0 ? POISON : VALUE));
  assert.deepEqual(tracking, [...pattern((_, __, xcd) => xcd)]);
});

kernelTest("faults combine, and width=any reaches every store", () => {
  const faults = "flip:xcd=2,bit=3,every=3; drop:xcd=6,every=1,width=any";
  const { data, tracking } = fillByKernel(sim({ faults }));
  const expected = pattern((_, line, xcd) =>
    xcd === 6 ? POISON : xcd === 2 && line % 3 === 0 ? VALUE ^ 8 : VALUE
  );
  assert.deepEqual(data, expected);
  assert.deepEqual([tracking[5 * 256], tracking[6 * 256]], [5, 2 ** 32 - 1]);
});

kernelTest("a vector is one wide store", () => {
  const rig = sim({ faults: "drop:width=16" });
  const data = rig.filled(SIZE, POISON);
  ok(rig.launch(kernel(rig, "vectors"), [8], [256], [data, rig.filled(SIZE, VALUE)]));
  assert.deepEqual(rig.read(data, SIZE), pattern((_, line) => line % 7 ? VALUE : POISON));
});

kernelTest("a fault on stores spares atomics and shared memory", () => {
  const rig = sim({ faults: "drop:width=any,every=1" });
  const counter = rig.filled(4, 0);
  ok(rig.launch(kernel(rig, "counted"), [4], [64], [counter]));
  assert.deepEqual(rig.words(counter, 1), [256]);
});

kernelTest("a kernel that reads back its own store sees the fault", () => {
  const rig = sim({ faults: "flip" });
  const data = rig.filled(256, POISON);
  ok(rig.launch(kernel(rig, "reread"), [1], [1], [data]));
  assert.equal(rig.read(data, 256)[128], VALUE ^ 1);
});

Deno.test("blit faults hit memsets by the width and XCD of HIP's fill kernel", () => {
  const memset = (faults: string, offset = 0): Uint8Array => {
    const rig = sim({ faults });
    const data = rig.filled(SIZE, POISON);
    ok(rig.api.hipMemset(data + BigInt(offset), VALUE, BigInt(SIZE - offset)));
    return rig.read(data, SIZE);
  };
  assert.deepEqual(memset("drop"), pattern(() => VALUE));
  assert.deepEqual(
    memset("drop:kernels=blit,width=any"),
    pattern((_, line) => line % 7 ? VALUE : POISON),
  );
  assert.deepEqual(memset("drop:kernels=all", 3), pattern((i) => i < 16 ? POISON : VALUE));
  assert.deepEqual(
    memset("flip:kernels=blit,width=16,xcd=3,every=1,bit=7"),
    pattern((i) => i >> 12 === 3 ? VALUE ^ 0x80 : VALUE),
  );
});

Deno.test("blit faults reach pitched and 4-byte memsets, on their own device only", () => {
  const rig = sim({ devices: 2, faults: "flip:kernels=blit,width=any,every=2,device=1" });
  const fillBoth = (): number[] => {
    const data = rig.filled(512, 0);
    ok(rig.api.hipMemset2D(data, 128n, 0x10, 4n, 2n));
    ok(rig.api.hipMemsetD32(data + 380n, 0x20406080, 2n));
    return [0, 32, 95, 96].map((index) => rig.words(data, 128)[index]);
  };
  assert.deepEqual(fillBoth(), [0x10101010, 0x10101010, 0x20406080, 0x20406080]);
  ok(rig.api.hipSetDevice(1));
  assert.deepEqual(fillBoth(), [0x11111111, 0x10101010, 0x21416181, 0x20406080]);
});

Deno.test("overrun writes one byte too many, but never outside the allocation", () => {
  const rig = sim({ faults: "overrun" });
  const { address, bytes } = rig.pinned(4);
  ok(rig.api.hipMemset(address, 1, 2n));
  assert.deepEqual([...bytes], [1, 1, 1, 0]);
  // Every allocation has spare room after it, so this read is safe.
  const after = (): number => rig.read(address + 4n, 1)[0];
  const before = after();
  ok(rig.api.hipMemset(address, 2, 4n));
  assert.equal(after(), before);
});

Deno.test("only faults in kernels change the compile options", () => {
  const options = (faults: string): string[] => loadSim({ faults }).compileOptions(0, ["-DX"]);
  assert.deepEqual(options("stale;overrun;drop:kernels=blit"), ["-DX"]);
  assert.notDeepEqual(options("drop"), ["-DX"]);
});
