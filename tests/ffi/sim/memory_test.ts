import assert from "node:assert/strict";
import { hipExtent, hipMemcpy3DParms, hipPitchedPtr } from "../../../ffi/hip/mod.ts";
import { pack, unpack } from "../../../ffi/struct.ts";
import { DEFAULT, list, ok, out, rule, sim } from "../harness.ts";

Deno.test("allocations are aligned, dirty and counted against their own device", () => {
  const rig = sim({ devices: 2, memoryBytes: 2 ** 23 });
  const { api } = rig;
  const free = (): bigint => out((pointer) => api.hipMemGetInfo(pointer, null));
  for (const size of [1, 10_013, 2 ** 22]) {
    const address = rig.malloc(size);
    assert.equal(address % 256n, 0n);
    assert.ok(rig.read(address, size).every((byte) => byte !== 0 && byte !== 0xde));
    assert.equal(free(), BigInt(2 ** 23 - size));
    assert.equal(api.hipMalloc(list(0n), 2n ** 23n), 2);
    assert.equal(api.hipFree(address + 1n), 1);
    ok(api.hipFree(address));
    assert.equal(api.hipFree(address), 1);
  }
  rig.malloc(2 ** 23);
  ok(api.hipSetDevice(1));
  assert.equal(free(), 2n ** 23n);
});

Deno.test("an allocation can pass 4 GiB", () => {
  const rig = sim();
  const address = rig.malloc(5 * 2 ** 30);
  const far = address + 2n ** 32n;
  ok(rig.api.hipMemset(far, 7, 2n));
  const [dirt] = rig.read(address, 1);
  assert.notEqual(dirt, 0);
  assert.deepEqual([...rig.read(far - 1n, 4)], [dirt, 7, 7, dirt]);
  ok(rig.api.hipFree(address));
});

rule("allocation calls check their arguments", ({ api }) => {
  const pointer = list(1n);
  ok(api.hipMalloc(pointer, 0n));
  assert.equal(pointer[0], 0n);
  ok(api.hipFree(0n));
  assert.equal(api.hipMalloc(null, 1n), 1);
  assert.equal(api.hipMalloc(pointer, 2n ** 50n), 2);
  assert.equal(api.hipHostMalloc(pointer, 2n ** 50n, 0), 2);
  assert.equal(api.hipMallocManaged(pointer, 0n, 1), 1);
  assert.equal(out((pitch) => api.hipMallocPitch(pointer, pitch, 257n, 2n)), 512n);
});

rule("memsets of each element size write their bytes and no others", (rig) => {
  const data = rig.filled(16, 0);
  ok(rig.api.hipMemset(data + 1n, 0x1a6, 2n));
  ok(rig.api.hipMemsetD16(data + 4n, 0x0102, 2n));
  ok(rig.api.hipMemsetD32Async(data + 8n, 0x03040506, 1n, 0n));
  assert.deepEqual([...rig.read(data, 13)], [0, 0xa6, 0xa6, 0, 2, 1, 2, 1, 6, 5, 4, 3, 0]);
  ok(rig.api.hipMemset(0n, 0, 0n));
  assert.equal(rig.api.hipMemset(data + 1n, 0, 16n), 1);
  assert.equal(rig.api.hipMemset(rig.hold(new Uint8Array(4)), 0, 4n), 1);
  assert.equal(rig.api.hipMemset2D(data, 2n, 0, 4n, 1n), 1);
});

rule("3D memsets and copies step by pitch and by slice", (rig) => {
  const { api } = rig;
  const volume = new Uint8Array(hipPitchedPtr.size);
  ok(api.hipMalloc3D(volume, pack(hipExtent, { width: 4n, height: 3n, depth: 2n })));
  const { ptr, pitch } = unpack(hipPitchedPtr, volume);
  ok(api.hipMemset(ptr, 0, pitch * 6n));
  ok(api.hipMemset3D(volume, 9, pack(hipExtent, { width: 2n, height: 2n, depth: 2n })));
  ok(api.hipMemset2D(ptr + 3n, pitch, 5, 1n, 3n));

  const host = new Uint8Array(12);
  ok(api.hipMemcpy3D(pack(hipMemcpy3DParms, {
    "srcPtr.ptr": ptr,
    "srcPtr.pitch": pitch,
    "srcPtr.ysize": 3n,
    "srcPos.x": 1n,
    "srcPos.y": 1n,
    "dstPtr.ptr": rig.hold(host),
    "dstPtr.pitch": 3n,
    "dstPtr.ysize": 2n,
    "extent.width": 3n,
    "extent.height": 2n,
    "extent.depth": 2n,
    kind: DEFAULT,
  })));
  assert.deepEqual([...host], [9, 0, 5, 0, 0, 5, 9, 0, 0, 0, 0, 0]);
});

rule("copies check their bounds, pitches and direction", (rig) => {
  const { api } = rig;
  const [a, b, host] = [rig.malloc(64), rig.malloc(64), rig.hold(new Uint8Array(64))];
  const TO_DEVICE = 1;
  ok(api.hipMemcpy(0n, 0n, 0n, DEFAULT));
  ok(api.hipMemcpy(host, a, 4n, TO_DEVICE));
  assert.equal(api.hipMemcpy(a, b, 65n, DEFAULT), 1);
  assert.equal(api.hipMemcpy(a, b, 4n, 5), 21);
  assert.equal(api.hipMemcpy2D(host, 8n, a, 8n, 4n, 2n, TO_DEVICE), 1);
  assert.equal(api.hipMemcpy2D(a, 4n, b, 8n, 8n, 2n, DEFAULT), 12);
  ok(api.hipMemcpy2D(a, 60n, b, 4n, 4n, 2n, DEFAULT));
  assert.equal(api.hipMemcpy2D(a, 61n, b, 4n, 4n, 2n, DEFAULT), 1);
});

Deno.test("memsets that would make HIP overrun or abort are refused", () => {
  const rig = sim();
  const data = rig.malloc(64);
  assert.equal(rig.api.hipMemset2D(data, 64n, 0, 4n, 2n), 1);
  assert.equal(rig.api.hipMemsetD32(data + 1n, 0, 1n), 1);
});
