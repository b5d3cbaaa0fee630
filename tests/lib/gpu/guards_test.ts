import assert from "node:assert/strict";
import { open } from "../../../mod.ts";
import { guardsOf } from "../../../lib/gpu/memory/guards.ts";
import { Scope } from "../../../lib/gpu/scope.ts";
import { stateOf } from "../../../lib/gpu/state.ts";
import { assertBytes, counting, ONE, refuses } from "./helpers.ts";

const EXTENT = { widthBytes: 100, height: 3, depth: 2 };
const ALLOCATORS = [
  (gpu) => gpu.malloc(1001),
  (gpu) => gpu.malloc(1001, { stream: gpu.stream({ nonBlocking: true }) }),
  (gpu) => gpu.upload(new Uint8Array(3)),
  (gpu) => gpu.mallocHost(1001),
  (gpu) => gpu.mallocManaged(1001),
  (gpu) => gpu.mallocPitch(EXTENT),
  (gpu) => gpu.malloc3D(EXTENT),
];

Deno.test("guards change nothing that a right program sees", () => {
  using plain = open();
  using gpu = open({ guardBytes: 300 });
  for (const allocate of ALLOCATORS) {
    const [expected, memory] = [allocate(plain), allocate(gpu)];
    const shapeOf = (it) => [it.byteLength, it.byteOffset, it.flat?.byteLength, it.address % 256n];
    assert.deepEqual(shapeOf(memory), shapeOf(expected));
    (memory.flat ?? memory).fill(1);
    memory.write(counting(memory.byteLength));
    assertBytes(memory.bytes ?? memory, counting(memory.byteLength));
    assert.deepEqual(guardsOf(stateOf(Scope, gpu)).map(({ view }) => view.byteLength >= 300), [
      true,
      true,
    ]);
    memory[Symbol.dispose]();
    expected[Symbol.dispose]();
    assert.equal(gpu.liveHandles, plain.liveHandles);
  }
  refuses(RangeError, /guardBytes/, () => open({ guardBytes: -1 }));
});

Deno.test("an overrun that no check saw is thrown by the disposal", () => {
  using gpu = open({ guardBytes: 64 });
  const poke = gpu.compile("__global__ void poke(char* p, int at) { p[at] = 1; }").kernel("poke");
  for (const allocate of ALLOCATORS) {
    for (const side of ["before", "after"]) {
      const memory = allocate(gpu);
      const at = side === "before" ? -64 : (memory.flat ?? memory).byteLength + 63;
      poke.launch(ONE, memory, at);
      const message = RegExp(`wrote ${side} a buffer.* offset ${at.toLocaleString("en")}$`);
      refuses(RangeError, message, () => memory[Symbol.dispose]());
    }
  }
  assert.deepEqual(guardsOf(stateOf(Scope, gpu)), []);
});
