/** Planted faults, which must do the same to the same bytes on sim and on soft-gpu. */

import assert from "node:assert/strict";
import { loadSim } from "../../../ffi/sim/mod.ts";
import { CAN_PLANT, deno, openFaulty, SOFT_GPU } from "../../support.ts";

const [POISON, SIZE] = [0xde, 2 ** 15];
const TYPES = { 1: "uchar", 2: "ushort", 4: "uint", 8: "unsigned long long", 16: "uint4" };

const SOURCE = `
#define INDEX (blockIdx.x * blockDim.x + threadIdx.x)
typedef unsigned char uchar;
typedef unsigned short ushort;
typedef unsigned uint;
extern "C" __global__ void add(unsigned* to) { atomicAdd(to + INDEX, 0x01010101); }
extern "C" __global__ void pair(volatile uchar* at, unsigned from, unsigned to) {
  at[from] = 5;
  at[0] = at[to];
}` + Object.entries(TYPES).map(([width, T]) => `
extern "C" __global__ void copy${width}(${T}* to, const ${T}* from) {
  ${T} value = from[INDEX];
  to[INDEX] = value;
}`).join("");

const bytes = (byteAt, length = SIZE) => Uint8Array.from({ length }, (_, i) => byteAt(i));
const good = (i) => 1 + i % 199;
const inLine = (i, every = 7) => (i >> 7) % every === 0;
const xcdOf = (i, width) => Math.floor(i / width / 64) % 8;

/** Runs `body` with a source of good bytes and a poisoned target, under a fault. */
function under(fault, body) {
  using gpu = openFaulty(fault);
  const [to, from] = [gpu.malloc(SIZE), gpu.malloc(SIZE)];
  to.write(bytes(() => POISON));
  from.write(bytes(good));
  const kernel = (name, ...signature) => gpu.compile(SOURCE).kernel(name, signature);
  const copy = (width) => {
    kernel(`copy${width}`, "ptr", "ptr").launch({ grid: SIZE / width / 64, block: 64 }, to, from);
  };
  return body({ gpu, to, from, kernel, copy });
}

function copied(fault, width) {
  return under(fault, ({ to, from, copy }) => {
    copy(width);
    assert.deepEqual(from.read(), bytes(good), "the source");
    return to.read();
  });
}

const test = (name, fn) => Deno.test({ name, ignore: !CAN_PLANT, fn });

test("a load or store fault hits its own width and XCD only", () => {
  for (const width of Object.keys(TYPES).map(Number)) {
    for (const op of ["load", "store"]) {
      const fault = `flip:op=${op},xcd=3,width=${width},bit=7`;
      const hit = (i) => inLine(i) && xcdOf(i, width) === 3;
      assert.deepEqual(copied(fault, width), bytes((i) => good(i) ^ (hit(i) ? 128 : 0)), fault);
      assert.deepEqual(copied(fault, width === 4 ? 16 : 4), bytes(good), fault);
    }
  }
  assert.deepEqual(copied("drop:op=load", 1), bytes((i) => inLine(i) ? 0 : good(i)));
});

test("a fault on atomics spoils what they leave, and no store", () => {
  const added = (fault) =>
    under(fault, ({ to, kernel }) => {
      kernel("add", "ptr").launch({ grid: SIZE / 256, block: 64 }, to);
      return to.read();
    });
  const hit = (i) => inLine(i) && xcdOf(i, 4) === 1;
  assert.deepEqual(added("flip:op=atomic,xcd=1,bit=5"), bytes((i) => hit(i) ? 0xff : 0xdf));
  assert.deepEqual(added("drop:op=atomic,xcd=1"), bytes((i) => hit(i) ? POISON : 0xdf));
  assert.deepEqual(copied("flip:op=atomic", 4), bytes(good));
});

test("at hits one byte, however the fault is spelled", () => {
  const expected = bytes((i) => good(i) ^ Number(i === 0x1235));
  assert.deepEqual(copied(" FLIP: At=0x1235, width=any ;", 16), expected);
});

test("an intermittent fault hits whole accesses, as its seed decides", () => {
  const hits = (seed) => {
    const result = copied(`drop:width=4,every=1,chance=0.01,seed=${seed}`, 4);
    const wrong = [...result.keys()].filter((i) => result[i] !== good(i));
    assert.ok(wrong.every((i, n) => i % 4 === n % 4));
    return wrong.filter((i) => i % 4 === 0);
  };
  const first = hits(1);
  assert.ok(first.length > 50 && first.length < 120, `${first.length} of 8192`);
  assert.deepEqual(hits(1), first);
  assert.notDeepEqual(hits(2), first);
});

test("a stuck bit holds against a copy, a memset and a kernel", () => {
  under("stuck:at=1000,bit=0,value=1;stuck:at=1001,bit=1,value=0", ({ gpu, to, copy }) => {
    const stuck = (byteAt) =>
      bytes((i) => i === 1000 ? byteAt(i) | 1 : i === 1001 ? byteAt(i) & ~2 : byteAt(i));
    assert.deepEqual(to.read(), stuck(() => POISON));
    gpu.raw.hipMemsetD8(to.address, 0x42, BigInt(SIZE));
    assert.deepEqual(to.read(), stuck(() => 0x42));
    copy(8);
    assert.deepEqual(to.read(), stuck(good));
  });
});

test("aliased lines are one cell", () => {
  under("alias:at=256,to=4096", ({ gpu, to, from, kernel }) => {
    assert.deepEqual(from.read(), bytes((i) => good(i >> 7 === 2 ? i + 3840 : i)));
    gpu.raw.hipMemsetD8(to.address + 260n, 1, 2n);
    kernel("pair", "ptr", "u32", "u32").launch({ grid: 1, block: 1 }, to, 4106, 266);
    const changed = { 0: 5, 260: 1, 261: 1, 266: 5, 4100: 1, 4101: 1, 4106: 5 };
    assert.deepEqual(to.read(), bytes((i) => changed[i] ?? POISON));
  });
});

test("a late store shows only after the old bytes have been read, by a copy or a kernel", () => {
  const late = bytes((i) => inLine(i) && xcdOf(i, 1) === 4 ? POISON : good(i));
  under("late:xcd=4", ({ gpu, to, from, kernel, copy }) => {
    copy(1);
    assert.deepEqual([to.read(), to.read()], [late, bytes(good)]);

    to.write(bytes(() => POISON));
    copy(1);
    kernel("copy16", "ptr", "ptr").launch({ grid: SIZE / 1024, block: 64 }, from, to);
    assert.deepEqual([from.read(), to.read()], [late, bytes(good)]);

    copy(1);
    gpu.raw.hipMemsetD8(to.address, 9, BigInt(SIZE));
    assert.deepEqual([to.read(), to.read()], [bytes(() => 9), bytes(() => 9)]);
  });
});

test("a copy-engine fault spoils one direction, by the lines of the device's memory", () => {
  const flipped = bytes((i) => good(i) ^ Number(inLine(i, 5)));
  const inMemory = ({ address }) =>
    new Uint8Array(Deno.UnsafePointerView.getArrayBuffer(Deno.UnsafePointer.create(address), SIZE));
  under("flip:op=upload,every=5", ({ from }) => {
    assert.deepEqual([from.read(), inMemory(from)], [flipped, flipped]);
  });
  under("flip:op=download,every=5", ({ from }) => {
    assert.deepEqual([from.read(), inMemory(from)], [flipped, bytes(good)]);
    assert.deepEqual(from.subarray(100).read(), flipped.subarray(100));
  });
});

test("stale spoils the first large download after a kernel, and no other", () => {
  under("stale:every=5", ({ gpu, copy }) => {
    const large = gpu.malloc(2 ** 18);
    large.write(bytes(good, 2 ** 18));
    const zeros = (memory) => memory.read().filter((byte) => byte === 0).length;
    assert.equal(zeros(large), 0);
    copy(16);
    assert.deepEqual([zeros(large.subarray(1)), zeros(large), zeros(large)], [0, 410 * 128, 0]);
  });
});

const BAD_FAULTS = [
  ["drop;melt", /melt.*kind must be drop, flip, late, stuck, alias/],
  ["drop:bit=1", /bit is not a setting of drop|setting of drop must be op, .*"bit"/],
  ["drop:xcd=8", /xcd must be .* from 0 to 7, not .8/],
  ["drop:device=1", /device must be .* 0 to 0/],
  ["flip:every=0", /every must be .* 1 to/],
  ["flip:bit", /bit must be .* 0 to 7/],
  ["drop:width=3", /width must be 1, 2, 4, 8, 12, 16 or any/],
  ["drop:kernels=mine", /kernels must be user, blit or all/],
  ["flip:op=read", /op must be store, load, atomic, upload or download/],
  ["flip:op=upload,xcd=1", /the copy engine has no xcd/],
  ["flip:chance=2", /chance must be above 0 and at most 1/],
  ["flip:at=3,every=2", /at and every exclude each other/],
  ["stuck:bit=1", /stuck needs at/],
  ["alias:at=0", /alias needs at and another to/],
  ["alias:at=0,to=100", /multiple of 128/],
];

test("a bad fault names the part and what is allowed", async () => {
  for (const [faults, message] of BAD_FAULTS) {
    assert.throws(() => loadSim({ faults }), { name: "RangeError", message });
  }
  const start = `Deno.dlopen("libamdhip64.so", { hipInit: { parameters: ["u32"], result: "i32" } })
    .symbols.hipInit(0)`;
  const onlySim = ["overrun", /only the simulator/];
  for (const [SOFT_GPU_FAULT, message] of SOFT_GPU ? [...BAD_FAULTS, onlySim] : []) {
    assert.match((await deno(["eval", start], { env: { SOFT_GPU_FAULT } })).stderr, message);
  }
});
