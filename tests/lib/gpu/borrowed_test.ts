import assert from "node:assert/strict";
import { addressOf, addressPattern, check, checkOnDevice, open } from "../../../mod.ts";
import { assertBytes, counting, kernels, ONE, refuses } from "./helpers.ts";
import { BOXES, boxIn, offsetsOf, STYLES } from "./model.ts";

Deno.test("a module's variables are shared with its kernels", () => {
  using gpu = open();
  using module = gpu.compile(`
    __device__ double total = 1.5;
    namespace outer { __constant__ int steps[3]; }
    __global__ void add(int i) { total += outer::steps[i]; }
    extern "C" __global__ void twice() { total *= 2; }`);
  const total = module.global("total");
  assert.deepEqual([total.byteLength, ...total.read(Float64Array)], [8, 1.5]);
  module.global("outer::steps").write(Int32Array.of(1, 20, 300));
  module.kernel("add").launch(ONE, 1);
  module.kernel("twice").launch(ONE);
  assert.deepEqual([...total.read(Float64Array)], [43]);
  total.memset(0);
  assert.deepEqual([...module.global("total").read(Float64Array)], [0]);
  refuses(RangeError, /no __device__ .* "absent"/, () => module.global("absent"));
  refuses(TypeError, /variable's name/, () => module.global(""));
  assert.equal(gpu.liveHandles, 1);
});

Deno.test("a registered array is a buffer, and is left whole afterwards", () => {
  using gpu = open();
  const { add } = kernels(gpu);
  const whole = new Uint8Array(12).fill(1);
  for (let round = 0; round < 2; round++) {
    using pinned = gpu.register(whole.subarray(3, 9));
    assert.deepEqual([pinned.kind, pinned.byteLength, pinned.bytes.buffer], [
      "pinned",
      6,
      whole.buffer,
    ]);
    add.launch(ONE, pinned, 6, 1);
    gpu.copy({ from: gpu.upload(Uint8Array.of(50)), to: whole.subarray(8, 9) });
    refuses(TypeError, /pinned already/, () => gpu.register(whole.subarray(8)));
  }
  assertBytes(whole, [1, 1, 1, 3, 3, 3, 3, 3, 50, 1, 1, 1]);
});

Deno.test("register() refuses what cannot stay pinned", () => {
  using gpu = open();
  refuses(TypeError, /typed array/, () => gpu.register(new ArrayBuffer(4)));
  refuses(RangeError, /byteLength/, () => gpu.register(new Uint8Array()));
  const resizable = new Uint8Array(new ArrayBuffer(4, { maxByteLength: 8 }));
  refuses(TypeError, /resizable/, () => gpu.register(resizable));
  refuses(TypeError, /pinned already/, () => gpu.register(gpu.mallocHost(4).bytes));
  const array = new Uint8Array(4);
  const pinned = gpu.register(array);
  const moved = array.buffer.transfer();
  refuses(TypeError, /transferred/, () => pinned.memset(1));
  pinned[Symbol.dispose]();
  assertBytes(new Uint8Array(moved), [0, 0, 0, 0]);
});

Deno.test("adopt() learns the memory's kind and bounds, and never frees it", () => {
  using owner = open();
  for (const buffer of [owner.malloc(100), owner.mallocHost(100), owner.mallocManaged(100)]) {
    buffer.memset(1);
    {
      using gpu = open();
      const view = gpu.adopt(buffer.address + 98n, 2);
      assert.deepEqual([view.kind, gpu.liveHandles], [buffer.kind, 0]);
      view.memset(2);
      refuses(RangeError, /has \d+ bytes from 0x/, () => gpu.adopt(buffer.address, 2 ** 40));
    }
    assertBytes(buffer.subarray(97), [1, 2, 2]);
  }
  const pageable = new Uint8Array(2 ** 20);
  for (const address of [0n, 4096n, -1n, 2n ** 64n, addressOf(pageable)]) {
    refuses(RangeError, /knows of no memory/, () => owner.adopt(address, 1));
  }
  refuses(TypeError, /a bigint/, () => owner.adopt(4096, 1));
});

Deno.test("memory that begins anywhere is filled, checked and set within its bounds", () => {
  using gpu = open();
  using stream = gpu.stream();
  using buffer = gpu.malloc(4200);
  for (const skew of [1, 4, 14, 37]) {
    const adopted = gpu.adopt(buffer.address + BigInt(skew), 4100);
    for (const box of [{ offset: 0, width: 4100 }, BOXES[3], BOXES[6]]) {
      const [view, expected] = [boxIn(adopted, box), new Uint8Array(4200)];
      offsetsOf(box).forEach((at, i) => expected[skew + at] = counting(7, 1)[i % 7]);
      buffer.memset(0);
      view.fill(counting(7, 1));
      assertBytes(buffer, expected, `${skew} ${box.width}`);
      view.fill(addressPattern(3));
      assert.equal(check(view, addressPattern(3)).mismatches.total, 0);
      assert.equal(checkOnDevice(view, addressPattern(3)).mismatches.total, 0);
    }
    if (skew % 4) refuses(RangeError, /misaligned/, () => adopted.memset(0, { elementSize: 4 }));
  }

  const array = new Uint8Array(1100);
  for (const memory of [gpu.register(array.subarray(4)), kernels(gpu).module.global("counter")]) {
    for (const [style, perform] of Object.entries(STYLES)) {
      const [view, expected] = [boxIn(memory, BOXES[3]), counting(memory.byteLength)];
      memory.write(expected);
      perform(gpu, stream, {
        call: (options) => view.memset(9, options),
        node: (graph) => graph.memset(view, 9),
      });
      for (const at of offsetsOf(BOXES[3])) expected[at] = 9;
      assertBytes(memory, expected, `${memory.kind} ${style}`);
    }
  }
});
