import assert from "node:assert/strict";
import { open } from "../../../mod.ts";
import { BACKEND } from "../../support.ts";
import { assertBytes, counting, kernels, LONG, ONE, refuses } from "./helpers.ts";
import { BOXES, boxIn, offsetsOf, STYLES } from "./model.ts";

const KINDS = ["malloc", "mallocManaged", "mallocHost"];

Deno.test("each allocator gives memory of its kind that holds what is written", () => {
  using gpu = open();
  for (const [i, kind] of ["device", "managed", "pinned"].entries()) {
    using buffer = gpu[KINDS[i]](1001);
    assert.deepEqual([buffer.kind, buffer.byteLength], [kind, 1001]);
    buffer.write(counting(1001));
    assertBytes(buffer, counting(1001));
    if (kind !== "device") assertBytes(buffer.bytes, counting(1001));
  }
  assert.equal(gpu.liveHandles, 0);
});

Deno.test("pitched memory reads and writes packed rows, and keeps its padding", () => {
  using gpu = open();
  const extent = { widthBytes: 5, height: 3 };
  for (const memory of [gpu.mallocPitch(extent), gpu.malloc3D({ ...extent, depth: 2 })]) {
    const expected = new Uint8Array(memory.flat.byteLength).fill(0xde);
    const rows = counting(memory.byteLength);
    rows.forEach((byte, i) => expected[Math.floor(i / 5) * memory.pitchBytes + i % 5] = byte);
    memory.flat.memset(0xde);
    memory.write(rows);
    assertBytes(memory, rows);
    assertBytes(memory.flat, expected);
    assertBytes(memory.region({ xBytes: 1, y: 1, widthBytes: 2, depth: 1 }), [42, 49, 77, 84]);
  }
});

Deno.test("read() and write() take any typed array, and only its own bytes", () => {
  using gpu = open();
  using buffer = gpu.malloc(8);
  buffer.write(Float32Array.of(9, 1.5, -2, 9).subarray(1, 3));
  const into = new Float32Array(4).fill(7).subarray(1);
  assert.equal(buffer.read({ into }), into);
  assert.deepEqual([...new Float32Array(into.buffer)], [7, 1.5, -2, 7]);
  buffer.subarray(4).write(new DataView(Float32Array.of(3).buffer));
  assert.deepEqual([...buffer.read({ into: new Float32Array(2) })], [1.5, 3]);
});

Deno.test("empty views are read, set, filled and copied without effect", () => {
  using gpu = open();
  using stream = gpu.stream();
  using image = gpu.mallocPitch({ widthBytes: 2, height: 2 });
  image.memset(1);
  for (const empty of [image.flat.subarray(image.flat.byteLength), image.region({ y: 2 })]) {
    const all = (options) => {
      empty.memset(2, options);
      empty.fill(2, options);
      empty.write(new Uint8Array(), options);
    };
    all();
    assert.deepEqual(stream.capture(() => all({ stream })).nodes(), []);
    assertBytes(empty, []);
  }
  assertBytes(image, [1, 1, 1, 1]);
});

Deno.test("memset sets exactly its view, for every kind, shape, element size and style", () => {
  using gpu = open();
  using stream = gpu.stream();
  for (const kind of KINDS) {
    using buffer = gpu[kind](1024);
    for (const box of BOXES) {
      for (const elementSize of [1, 2, 4]) {
        const [view, value] = [boxIn(buffer, box), 0xf4c3b2a1 % 256 ** elementSize];
        const expected = counting(1024);
        offsetsOf(box).forEach((at, i) => expected[at] = value >>> i % elementSize * 8);
        for (const [style, perform] of Object.entries(STYLES)) {
          buffer.write(counting(1024));
          try {
            perform(gpu, stream, {
              call: (options) => view.memset(value, { elementSize, ...options }),
              node: (graph) => graph.memset(view, value, { elementSize }),
            });
          } catch (error) {
            if (
              style === "node" && box.rows > box.height && /cannot skip rows/.test(error.message)
            ) continue;
            throw error;
          }
          assertBytes(buffer, expected, `${kind} ${JSON.stringify(box)} ${elementSize} ${style}`);
        }
      }
    }
  }
});

Deno.test("copies are right between all kinds, in every shape and style", () => {
  using gpu = open();
  using stream = gpu.stream();
  const makers = {
    device: () => gpu.malloc(1024),
    managed: () => gpu.mallocManaged(1024),
    pinned: () => gpu.mallocHost(1024),
    "managed bytes": () => gpu.mallocManaged(1024).bytes,
    "pinned bytes": () => gpu.mallocHost(1024).bytes,
    array: () => new Uint8Array(1024),
  };
  const ends = () => Object.entries(makers).map(([name, make]) => [name, make()]);
  const reset = (memory, bytes) => memory.write ? memory.write(bytes) : memory.set(bytes);
  const [sourceBytes, targets] = [counting(1024, 100), ends()];
  for (const [fromName, source] of ends()) {
    reset(source, sourceBytes);
    for (const [toName, target] of targets) {
      for (const box of BOXES) {
        // A typed array holds the rows packed.
        const [fromBox, toBox] = [[source, 3], [target, 9]].map(([memory, offset]) =>
          memory.read ? { ...box, offset } : { offset, width: offsetsOf(box).length }
        );
        const [from, to] = [boxIn(source, fromBox), boxIn(target, toBox)];
        const [expected, taken] = [counting(1024), offsetsOf(fromBox)];
        offsetsOf(toBox).forEach((at, i) => expected[at] = sourceBytes[taken[i]]);
        for (const [style, perform] of Object.entries(STYLES)) {
          reset(target, counting(1024));
          perform(gpu, stream, {
            call: (options) => gpu.copy({ from, to, ...options }),
            node: (graph) => graph.copy({ from, to }),
          });
          const where = `${fromName} to ${toName} ${JSON.stringify(box)} ${style}`;
          assertBytes(target.bytes ?? target, expected, where);
        }
      }
    }
  }
});

Deno.test("a copy within one buffer works unless its ends share a byte", () => {
  using gpu = open();
  using buffer = gpu.mallocHost(8);
  buffer.bytes.set([1, 2, 0, 0, 3, 4, 0, 0]);
  const columns = (x) => buffer.subarray(x).pitched({ pitchBytes: 4, widthBytes: 2, height: 2 });
  gpu.copy({ from: columns(0), to: columns(2) });
  assertBytes(buffer, [1, 2, 1, 2, 3, 4, 3, 4]);
  refuses(RangeError, /overlap/, () => gpu.copy({ from: columns(0), to: columns(1) }));
  refuses(RangeError, /overlap/, () => buffer.subarray(1).write(buffer.bytes.subarray(0, 2)));
});

Deno.test("running out of memory says how much is free, and does no harm", () => {
  using gpu = open();
  assert.throws(() => gpu.malloc(2 ** 46), {
    name: "HipError",
    call: "hipMalloc",
    code: 2,
    codeName: "hipErrorOutOfMemory",
    message: /device 0 has [\d,]+ MiB free/,
  });
  using buffer = gpu.malloc(1);
  buffer.memset(5);
  assertBytes(buffer, [5]);
});

Deno.test("offsets and pitches beyond 4 GiB reach their own bytes", async () => {
  using gpu = open();
  using buffer = gpu.malloc(2 ** 32 + 4096);
  const [near, far] = [0, 2 ** 32].map((at) => buffer.subarray(at, at + 8));
  near.memset(1);
  far.memset(2);
  far.subarray(1, 3).fill([3, 4]);
  far.subarray(3).write(Uint8Array.of(5));
  using graph = gpu.graph();
  graph.memset(far.subarray(4, 5), 6);
  graph.copy({ from: near.subarray(7), to: far.subarray(5) });
  await graph.instantiate().run();
  buffer.subarray(6).pitched({ pitchBytes: 2 ** 32, widthBytes: 1, height: 2 }).fill([8, 9]);
  assertBytes(near, [1, 1, 1, 1, 1, 1, 8, 1]);
  assertBytes(far, [2, 3, 4, 5, 6, 1, 9, 2]);
});

Deno.test({
  name: "a memset, a fill and copies of more than 4 GiB cover every byte",
  ignore: !LONG && BACKEND !== "nvidia",
  fn() {
    using gpu = open();
    using buffer = gpu.malloc(2 ** 32 + 13);
    const host = new Uint8Array(buffer.byteLength);
    const holdsOnly = (byte) => {
      const block = Buffer.alloc(2 ** 20, byte);
      for (let at = 0; at < host.length; at += block.length) {
        const part = host.subarray(at, at + block.length);
        assert.ok(block.subarray(0, part.length).equals(part), `Not ${byte} near ${at}`);
      }
    };
    buffer.memset(1);
    buffer.read({ into: host });
    holdsOnly(1);
    buffer.fill(2);
    buffer.read({ into: host });
    holdsOnly(2);
    buffer.write(host.fill(3));
    buffer.read({ into: host.fill(0) });
    holdsOnly(3);
  },
});

Deno.test("gpu.raw takes the addresses of views, and returns HIP's status", () => {
  using gpu = open();
  using buffer = gpu.malloc(3);
  buffer.memset(1);
  assert.equal(gpu.raw.hipMemsetD8(buffer.subarray(1).address, 2, 1n), 0);
  assert.equal(gpu.raw.hipSetDevice(99), 101);
  assertBytes(buffer, [1, 2, 1]);
});

Deno.test("upload() and read(type) carry typed values", () => {
  using gpu = open();
  using buffer = gpu.upload(Float32Array.of(9, 1.5, -2, 3).subarray(1));
  assert.deepEqual(buffer.read(Float32Array), Float32Array.of(1.5, -2, 3));
  assert.deepEqual(buffer.subarray(0, 0).read(Int16Array), new Int16Array());
  refuses(
    RangeError,
    /Float64Array needs a multiple of 8 bytes, not 12/,
    () => buffer.read(Float64Array),
  );
  refuses(TypeError, /typed array's class/, () => buffer.read(Array));
  refuses(TypeError, /typed array/, () => gpu.upload([1, 2]));
  refuses(TypeError, /stream must be/, () => gpu.upload(new Uint8Array(1), { stream: 1 }));
  assert.equal(gpu.liveHandles, 1);
  using stream = gpu.stream();
  using queued = gpu.upload(Int16Array.of(-7), { stream });
  stream.synchronize();
  assert.deepEqual(queued.read(Int16Array), Int16Array.of(-7));
});

Deno.test("a large read() is whole, although other threads fault its pages in", () => {
  using gpu = open();
  const bytes = Buffer.alloc(40 * 2 ** 20 + 13, counting(251));
  using buffer = gpu.upload(bytes);
  assert.ok(bytes.equals(buffer.read()));
});

Deno.test("rows of wider elements take one call where the runtime has a right one", () => {
  using plain = open();
  const calls = [];
  const api = new Proxy({}, { get: (_, name) => (calls.push(name), plain.backend.api[name]) });
  using gpu = open({ backend: { ...plain.backend, api } });
  using stream = gpu.stream();
  const hasOne = BACKEND === "nvidia" ||
    BACKEND === "amd" && /^7\.2\./.test(gpu.backend.runtimeVersion);
  for (const [width, height] of [[64, 5], [192, 3], [20, 1100]]) {
    const box = { offset: 4, width, height, pitch: 260 };
    using buffer = gpu.malloc(260 * height + 8);
    for (const [elementSize, options] of [[2, {}], [4, { stream }]]) {
      const expected = new Uint8Array(buffer.byteLength);
      offsetsOf(box).forEach((at, i) => expected[at] = 0xf4c3b2a1 >>> i % elementSize * 8);
      buffer.memset(0);
      calls.length = 0;
      boxIn(buffer, box).memset(0xf4c3b2a1 % 256 ** elementSize, { elementSize, ...options });
      const made = calls.filter((name) => /^hip(Memset|ModuleLaunch)/.test(name));
      assert.equal(made.length, hasOne || height > 1024 ? 1 : height, made.join());
      assertBytes(buffer, expected);
    }
  }
});

Deno.test("pitched memory is padded by hand where the runtime refuses to", () => {
  using plain = open();
  const refusal = { value: () => 1 };
  const api = Object.create(plain.backend.api, { hipMallocPitch: refusal, hipMalloc3D: refusal });
  const [backend, extent] = [{ ...plain.backend, api }, { widthBytes: 300, height: 3, depth: 2 }];
  using gpu = open({ backend });
  for (const memory of [gpu.mallocPitch(extent), gpu.malloc3D(extent)]) {
    memory.write(counting(memory.byteLength));
    assertBytes(memory, counting(memory.byteLength));
    assert.equal(memory.pitchBytes, 512);
  }
  using exact = open({ backend, allowKnownBugs: true });
  assert.throws(() => exact.mallocPitch(extent), { call: "hipMallocPitch", code: 1 });
});

Deno.test("a failure that the library has handled is not left as the last error", () => {
  using gpu = open();
  const module = gpu.compile("template <int> __global__ void k() {}");
  const [{ late, slowly }, stream, event] = [kernels(gpu), gpu.stream(), gpu.event()];
  const calls = [
    () => module.kernel("k<1>"),
    () => module.kernel("absent"),
    () => module.global("absent"),
    () => gpu.malloc(2 ** 46),
    () => gpu.malloc(2 ** 46, { stream }),
    () => gpu.mallocPitch({ widthBytes: 2 ** 24, height: 2 ** 22 }),
    () => gpu.adopt(4096n, 1),
    () => gpu.backend.arch(99),
    () => event.millisecondsSince(gpu.event()),
    () => stream.capture(() => gpu.malloc(1)),
    () => {
      late.launch({ ...ONE, stream }, gpu.malloc(1), 1, slowly);
      event.record(stream);
      stream.isDone();
      event.isDone();
    },
  ];
  for (const call of calls) {
    try {
      call();
    } catch { /* Only what it leaves behind matters here. */ }
    // Before HIP 7, each call overwrites the last error, so none can stay.
    if (BACKEND === "amd" && parseInt(gpu.backend.runtimeVersion) < 7) gpu.memory();
    assert.equal(gpu.raw.hipGetLastError(), 0, `${call}`);
  }
});
