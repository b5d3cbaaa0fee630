import assert from "node:assert/strict";
import { open } from "../../../../mod.ts";
import { assertBytes, bufferOf, kernels, ONE, refuses } from "../helpers.ts";

/** Makes `to` wait for what is on `from`. */
function follow(gpu, from, to) {
  using event = gpu.event();
  event.record(from);
  to.wait(event);
}

/** Asserts that streams run work, and capture it, as new ones would. */
async function assertUsable(gpu, ...streams) {
  for (const stream of streams) {
    using buffer = bufferOf(gpu, 0, 0);
    buffer.memset(1, { stream });
    await stream.done();
    using graph = stream.capture(() => buffer.subarray(1).memset(2, { stream }));
    assert.equal(graph.nodes().length, 1);
    using exec = graph.instantiate();
    await exec.run(stream);
    assertBytes(buffer, [1, 2]);
  }
}

Deno.test("a capture records work without running it, and its nodes can be changed", async () => {
  using gpu = open();
  const { add } = kernels(gpu);
  const [buffer, host, stream] = [bufferOf(gpu, 0), new Uint8Array(1), gpu.stream()];
  const capture = (value) =>
    stream.capture(() => {
      buffer.memset(value, { stream });
      add.launch({ ...ONE, stream }, buffer, 1, 10);
      buffer.read({ into: host, stream });
    });
  const graph = capture(1);
  assertBytes(buffer, [0]);
  const nodes = graph.nodes();
  assert.deepEqual(nodes.map(({ kind }) => kind), ["memset", "kernel", "copy"]);
  using exec = graph.instantiate();
  const result = () => exec.run(stream).then(() => host[0]);
  assert.equal(await result(), 11);
  exec.setKernel(nodes[1], add, ONE, buffer, 1, 20);
  assert.equal(await result(), 21);
  exec.update(capture(2));
  assert.equal(await result(), 12);
  const other = new Uint8Array(1);
  exec.setCopy(nodes[2], { from: buffer, to: other });
  await exec.run(stream);
  assert.equal(other[0], 12);
});

Deno.test("streams fork from a capture and join it through events", async () => {
  using gpu = open();
  const { late, move, slowly } = kernels(gpu);
  const [a, b, c] = [0, 0, 0].map((byte) => bufferOf(gpu, byte));
  const [stream, side] = [gpu.stream(), gpu.stream()];
  using graph = stream.capture(() => {
    a.memset(1, { stream });
    follow(gpu, stream, side);
    c.memset(1, { stream });
    late.launch({ ...ONE, stream: side }, a, 7, slowly);
    follow(gpu, side, stream);
    move.launch({ ...ONE, stream }, b, a);
  });
  assert.equal(graph.edges().length, 4);
  await graph.instantiate().run(stream);
  assertBytes(b, [7]);
  await assertUsable(gpu, stream, side);
});

Deno.test("an exception in a capture propagates, and its streams are usable", async () => {
  using gpu = open();
  const [buffer, stream, side] = [bufferOf(gpu, 0), gpu.stream(), gpu.stream()];
  const mine = new Error("Mine");
  const failures = [
    [(error) => error === mine, () => {
      throw mine;
    }],
    [{ call: "hipMalloc", code: 900 }, () => gpu.malloc(1)],
    [{ call: "hipMemcpy", code: 906 }, () => buffer.read()],
    [{ call: "hipStreamSynchronize", code: 900 }, () => stream.synchronize()],
    [{ call: "hipStreamQuery", code: 900 }, () => stream.isDone()],
    [{ message: /already in progress/ }, () => side.capture(() => {})],
    [{ message: /cannot be async/ }, () => Promise.reject(mine)],
  ];
  for (const forks of [false, true]) {
    for (const [expected, fail] of failures) {
      const record = () => {
        buffer.memset(1, { stream });
        if (forks) {
          follow(gpu, stream, side);
          buffer.memset(2, { stream: side });
        }
        return fail();
      };
      assert.throws(() => stream.capture(record, { mode: "global" }), expected);
      await assertUsable(gpu, stream, side);
    }
  }
  assertBytes(buffer, [0]);
  assert.equal(gpu.liveHandles, 3);
});

Deno.test("a capture whose failure was swallowed gives a whole graph or none", async () => {
  using gpu = open();
  using stream = gpu.stream();
  const swallow = () => assert.throws(() => stream.synchronize());
  try {
    using buffer = gpu.malloc(1);
    const graph = stream.capture(() => [buffer.memset(1, { stream }), swallow()]);
    assert.equal(graph.nodes().length, 1);
  } catch (error) {
    assert.deepEqual([error.call, error.code], ["hipStreamEndCapture", 901]);
  }
  await assertUsable(gpu, stream);
});

Deno.test("a capture that ends unjoined is refused, and its streams are usable", async () => {
  using gpu = open();
  const [buffer, stream, ...sides] = [gpu.malloc(1), gpu.stream(), gpu.stream(), gpu.stream()];
  const record = () => {
    for (const side of sides) {
      follow(gpu, stream, side);
      buffer.memset(1, { stream: side });
    }
  };
  refuses(TypeError, /must wait for the work/, () => stream.capture(record));
  await assertUsable(gpu, stream, ...sides);
});

Deno.test("events do not cross a capture's edge", () => {
  using gpu = open();
  const [stream, before, within] = [gpu.stream(), gpu.event(), gpu.event()];
  const exec = gpu.graph().instantiate();
  before.record(stream);
  stream.capture(() => {
    refuses(TypeError, /only on an event recorded in its capture/, () => stream.wait(before));
    refuses(TypeError, /cannot be captured/, () => exec.launch(stream));
    within.record(stream);
  });
  for (
    const use of [() => within.isDone(), () => within.synchronize(), () => stream.wait(within)]
  ) {
    refuses(TypeError, /last recorded in a capture/, use);
  }
  within.record(stream);
  within.synchronize();
});

Deno.test("disposing anything during a capture is put off until it ends", async () => {
  using gpu = open();
  const [kept, spare, stream] = [bufferOf(gpu, 0), gpu.mallocHost(1), gpu.stream()];
  const { module } = kernels(gpu);
  using graph = stream.capture(() => {
    kept.memset(7, { stream });
    for (const resource of [spare, module, stream]) resource[Symbol.dispose]();
  });
  await graph.instantiate().run();
  assertBytes(kept, [7]);

  const brief = open();
  refuses(
    TypeError,
    /GPU was disposed/,
    () => brief.stream().capture(() => brief[Symbol.dispose]()),
  );
  assert.equal(brief.liveHandles, 0);
});

Deno.test("waits made through gpu.raw count in a capture", async () => {
  using gpu = open();
  const { late, move, slowly } = kernels(gpu);
  const [cells, event] = [bufferOf(gpu, 0, 0, 0), gpu.event()];
  const [stream, slow, reader] = [gpu.stream(), gpu.stream(), gpu.stream()];
  using graph = stream.capture(() => {
    follow(gpu, stream, slow);
    late.launch({ ...ONE, stream: slow }, cells, 7, slowly);
    cells.subarray(2).memset(1, { stream });
    gpu.raw.hipEventRecord(event.handle, slow.handle);
    gpu.raw.hipStreamWaitEvent(stream.handle, event.handle, 0);
    follow(gpu, stream, reader);
    move.launch({ ...ONE, stream: reader }, cells.subarray(1), cells);
    follow(gpu, reader, stream);
  });
  assert.equal(graph.edges().filter(({ to }) => to === graph.nodes()[2]).length, 2);
  await graph.instantiate().run(stream);
  assertBytes(cells, [7, 7, 1]);
});
