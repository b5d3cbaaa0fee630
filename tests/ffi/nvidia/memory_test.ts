import assert from "node:assert/strict";
import { hipError_t, hipExtent, hipMemcpy3DParms, hipPitchedPtr } from "../../../ffi/hip/mod.ts";
import { bytesAt } from "../../../ffi/pointer.ts";
import { pack, unpack } from "../../../ffi/struct.ts";
import { DEFAULT, MEMORY_KINDS, nvidiaTest, ok, out, POISON } from "../harness.ts";

type Triple = readonly [number, number, number];

function pattern(length: number): Uint8Array {
  return new Uint8Array(length).map((_, index) => index % 199);
}

function assertBytes(actual: Uint8Array, expected: Uint8Array, message = "bytes"): void {
  const index = expected.findIndex((byte, index) => actual[index] !== byte);
  assert.equal(index, -1, `${message}: byte ${index} is ${actual[index]}, not ${expected[index]}`);
}

/** The offset of each byte of a box, in order. */
function offsets(
  [width, height, depth]: Triple,
  first: number,
  pitch: number,
  rows: number,
): number[] {
  return Array.from({ length: width * height * depth }, (_, index) => {
    const row = Math.floor(index / width);
    return first + (Math.floor(row / height) * rows + row % height) * pitch + index % width;
  });
}

const extentOf = ([width, height, depth]: Triple) =>
  pack(hipExtent, { width: BigInt(width), height: BigInt(height), depth: BigInt(depth) });

nvidiaTest("allocations are pitched, may be empty, and can run out", (f, api) => {
  const pitched = new BigUint64Array(4);
  ok(api.hipMalloc3D(pitched, extentOf([100, 3, 2])));
  const { ptr, pitch, xsize, ysize } = unpack(hipPitchedPtr, pitched);
  assert.deepEqual([pitch >= 100n, xsize, ysize], [true, 100n, 3n]);
  ok(api.hipMemset(ptr, 7, pitch * 6n));
  assert.equal(f.read(ptr + pitch * 6n - 1n, 1)[0], 7);
  ok(api.hipFree(ptr));
  assert.equal(out((p) => api.hipMalloc(p.fill(1n), 0n)), 0n);
  assert.equal(api.hipMalloc(pitched, 2n ** 50n), hipError_t.hipErrorOutOfMemory);
});

nvidiaTest("memsets write their elements and nothing else", (f, api) => {
  for (const kind of ["device", "managed", "pinned"] as const) {
    const base = f.memory(24, kind);
    ok(api.hipMemset(base + 1n, -0x5a, 2n));
    ok(api.hipMemsetD16(base + 4n, 0x0201, 1n));
    ok(api.hipMemsetD32(base + 8n, -2, 1n));
    ok(api.hipMemsetD8Async(base + 13n, 9, 1n, f.queue));
    ok(api.hipMemsetD16Async(base + 14n, 0x0403, 1n, f.queue));
    ok(api.hipMemsetD32Async(base + 16n, 0x08070605, 1n, f.queue));
    assert.equal(
      f.read(base, 24).toHex(),
      "dea6a6de0102dedefeffffffde09030405060708dededede",
      kind,
    );
  }
  assert.equal(api.hipMemset(f.memory(8, "pageable"), 0, 8n), hipError_t.hipErrorInvalidValue);
  assert.equal(api.hipMemset(0n, 0, 8n), hipError_t.hipErrorInvalidValue);
  assert.equal(api.hipMemset(f.memory(8), 0, 1n << 30n), hipError_t.hipErrorInvalidValue);
});

nvidiaTest("3D memsets honour the slice height, also when captured", (f, api) => {
  const boxes: Triple[] = [[2, 3, 2], [2, 2, 3], [7, 2, 3], [3, 4, 3], [7, 4, 2], [3, 2, 1], [
    3,
    1,
    3,
  ]];
  for (const kind of ["device", "managed", "pinned"] as const) {
    for (const box of boxes) {
      const expected = new Uint8Array(128).fill(POISON);
      for (const offset of offsets(box, 1, 7, 4)) expected[offset] = 0x42;
      const [direct, captured] = [f.memory(128, kind), f.memory(128, kind)];
      const at = (base: bigint) => pack(hipPitchedPtr, { ptr: base + 1n, pitch: 7n, ysize: 4n });
      ok(api.hipMemset3D(at(direct), 0x42, extentOf(box)));
      assertBytes(
        kind === "device" ? f.read(direct, 128) : bytesAt(direct, 128),
        expected,
        `${kind} ${box}`,
      );
      f.run(
        f.instantiate(
          f.capture(() => ok(api.hipMemset3DAsync(at(captured), 0x42, extentOf(box), f.queue))),
        ),
      );
      assertBytes(f.read(captured, 128), expected, `captured ${kind} ${box}`);
    }
  }
});

nvidiaTest("empty memsets and copies succeed and are not captured", (f, api) => {
  const graph = f.capture(() => {
    ok(api.hipMemsetAsync(0n, 1, 0n, f.queue));
    ok(api.hipMemset2DAsync(0n, 8n, 1, 4n, 0n, f.queue));
    ok(api.hipMemcpyAsync(0n, 0n, 0n, DEFAULT, f.queue));
    ok(api.hipMemcpy3DAsync(pack(hipMemcpy3DParms, {}), f.queue));
  });
  assert.equal(out((p) => api.hipGraphGetNodes(graph, null, p)), 0n);
});

for (const style of ["synchronous", "asynchronous", "node"]) {
  nvidiaTest(`${style} copies join any two kinds of memory at any pitch`, (f, api) => {
    const source = pattern(1024);
    for (const box of [[5, 1, 1], [5, 3, 1], [5, 1, 2], [5, 3, 2]] as const) {
      const expected = new Uint8Array(1024).fill(POISON);
      const from = offsets(box, 1, 13, 4);
      offsets(box, 3 + 7 + 35, 7, 5).forEach((offset, index) =>
        expected[offset] = source[from[index]]
      );
      for (
        const [srcKind, dstKind] of MEMORY_KINDS.flatMap((a) => MEMORY_KINDS.map((b) => [a, b]))
      ) {
        const label = `${box} from ${srcKind} to ${dstKind}`;
        const dst = f.memory(1024, dstKind);
        const params = pack(hipMemcpy3DParms, {
          "srcPtr.ptr": f.memory(source, srcKind) + 1n,
          "srcPtr.pitch": 13n,
          "srcPtr.ysize": 4n,
          "dstPtr.ptr": dst,
          "dstPtr.pitch": 7n,
          "dstPtr.ysize": 5n,
          "dstPos.x": 3n,
          "dstPos.y": 1n,
          "dstPos.z": 1n,
          "extent.width": BigInt(box[0]),
          "extent.height": BigInt(box[1]),
          "extent.depth": BigInt(box[2]),
          kind: DEFAULT,
        });
        if (style === "node") {
          const graph = f.graph();
          ok(api.hipGraphAddMemcpyNode(new BigUint64Array(1), graph, null, 0n, params), label);
          f.run(f.instantiate(graph));
        } else {
          ok(
            style === "synchronous"
              ? api.hipMemcpy3D(params)
              : api.hipMemcpy3DAsync(params, f.queue),
            label,
          );
        }
        assertBytes(f.read(dst, 1024), expected, label);
      }
    }
  });
}

nvidiaTest("a column of 1,048,576 rows is copied and set", (f, api) => {
  const rows = 2 ** 20;
  const height = BigInt(rows);
  const source = pattern(rows);
  const [first, second, back] = [
    f.memory(3 * rows),
    f.memory(5 * rows),
    f.memory(rows, "pageable"),
  ];
  ok(api.hipMemcpy2D(first + 1n, 3n, f.hold(source), 1n, 1n, height, DEFAULT));
  ok(api.hipMemcpy2DAsync(second, 5n, first + 1n, 3n, 1n, height, DEFAULT, f.queue));
  ok(api.hipMemcpy2D(back, 1n, second, 5n, 1n, height, DEFAULT));
  assertBytes(bytesAt(back, rows), source);
  ok(api.hipMemset2D(first + 1n, 3n, 0xff, 1n, height));
  assertBytes(
    f.read(first, 3 * rows),
    new Uint8Array(3 * rows).map((_, i) => i % 3 === 1 ? 0xff : POISON),
  );
});

nvidiaTest("copies, pitches and nodes go beyond 4 GiB", (f, api) => {
  const size = 2n ** 32n + 5n;
  const [src, dst] = [0, 1].map(() => f.own((p) => api.hipMalloc(p, size + 1n), api.hipFree));
  const graph = f.graph();
  out((p) => api.hipGraphAddMemcpyNode1D(p, graph, null, 0n, dst, src, size, DEFAULT));
  const copies = [
    () => ok(api.hipMemcpy(dst, src, size, DEFAULT)),
    () => ok(api.hipMemcpy2D(dst, size - 1n, src, size - 2n, 1n, 2n, DEFAULT)),
    () => f.run(f.instantiate(graph)),
    () => ok(api.hipMemset2D(dst, size - 1n, 4, 1n, 2n)),
  ];
  for (const [index, copy] of copies.entries()) {
    ok(api.hipMemset(src, index + 1, size + 1n));
    ok(api.hipMemset(dst, POISON, size + 1n));
    copy();
    assert.deepEqual([...f.read(dst + size - 1n, 2)], [index + 1, POISON]);
  }
});
