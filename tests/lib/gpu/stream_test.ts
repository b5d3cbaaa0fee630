import assert from "node:assert/strict";
import { hipError_t, open } from "../../../mod.ts";
import { assertBytes, bufferOf, kernels, ONE, refuses } from "./helpers.ts";

/** A device whose streams and events say "not ready" until the test lets them finish. */
function openLatched() {
  using gpu = open();
  const latch = { closed: true };
  const held = (call) => ({
    value: (handle) => latch.closed ? hipError_t.hipErrorNotReady : gpu.backend.api[call](handle),
  });
  const calls = { hipStreamQuery: held("hipStreamQuery"), hipEventQuery: held("hipEventQuery") };
  const backend = { ...gpu.backend, api: Object.create(gpu.backend.api, calls) };
  return Object.assign(open({ backend }), { latch });
}

Deno.test("a stream is ordered with the null stream", () => {
  using gpu = open();
  const { late, move, slowly } = kernels(gpu);
  using stream = gpu.stream();
  const [a, b] = [bufferOf(gpu, 0), bufferOf(gpu, 0)];
  late.launch(ONE, a, 7, slowly);
  move.launch({ ...ONE, stream }, b, a);
  assertBytes(b, [7]);
});

Deno.test("a non-blocking stream waits for an event of another", async () => {
  using gpu = open();
  const { late, move, slowly } = kernels(gpu);
  const [first, second] = [0, 1].map(() => gpu.stream({ nonBlocking: true }));
  for (const flags of [{}, { timing: false }, { blocking: true }]) {
    const [a, b] = [bufferOf(gpu, 0), bufferOf(gpu, 0)];
    using event = gpu.event(flags);
    late.launch({ ...ONE, stream: first }, a, 7, slowly);
    event.record(first);
    second.wait(event);
    move.launch({ ...ONE, stream: second }, b, a);
    await second.done();
    assert.ok(second.isDone() && event.isDone());
    assertBytes(b, [7]);
  }
});

Deno.test("events time the work between them", async () => {
  using gpu = open();
  const { late, slowly } = kernels(gpu);
  const [start, end, untimed] = [gpu.event(), gpu.event(), gpu.event({ timing: false })];
  assert.ok(start.isDone());
  assert.throws(() => end.millisecondsSince(start), { call: "hipEventElapsedTime", code: 400 });
  start.record();
  late.launch(ONE, gpu.malloc(1), 1, slowly);
  end.record();
  untimed.record();
  await end.done();
  untimed.synchronize();
  assert.ok(end.millisecondsSince(start) > 0);
  assert.throws(() => untimed.millisecondsSince(start), { name: "HipError", code: 400 });
});

Deno.test("done() leaves the event loop free until the work ends", async () => {
  using gpu = openLatched();
  const order = [];
  setTimeout(() => {
    order.push("timer");
    gpu.latch.closed = false;
  });
  await Promise.all(
    [gpu.stream(), gpu.event()].map((it) => it.done().then(() => order.push("done"))),
  );
  assert.deepEqual(order, ["timer", "done", "done"]);
});

Deno.test("done() rejects with its signal's reason, and can be awaited again", async () => {
  using gpu = openLatched();
  const reason = new Error("Gave up");
  const both = [gpu.stream(), gpu.event()];
  for (const waitable of both) {
    const controller = new AbortController();
    const wait = waitable.done({ signal: controller.signal });
    controller.abort(reason);
    await assert.rejects(wait, reason);
  }
  gpu.latch.closed = false;
  for (const waitable of both) {
    await assert.rejects(waitable.done({ signal: AbortSignal.abort(reason) }), reason);
    await waitable.done();
  }
});

Deno.test("disposing a stream settles those who wait for it, with its work done", async () => {
  using gpu = openLatched();
  const { late, slowly } = kernels(gpu);
  const [stream, host] = [gpu.stream(), gpu.mallocHost(1)];
  late.launch({ ...ONE, stream }, host, 7, slowly);
  const wait = stream.done();
  stream[Symbol.dispose]();
  await wait;
  assertBytes(host.bytes, [7]);
});

Deno.test("disposing an event rejects those who wait for it", async () => {
  using gpu = openLatched();
  const event = gpu.event();
  const wait = event.done();
  event[Symbol.dispose]();
  await assert.rejects(wait, { name: "TypeError", message: /event was disposed/ });
});

Deno.test("an event outlives the stream that it was recorded on", () => {
  using gpu = open();
  const { late, slowly } = kernels(gpu);
  const [stream, event, host] = [gpu.stream(), gpu.event(), gpu.mallocHost(1)];
  late.launch({ ...ONE, stream }, host, 7, slowly);
  event.record(stream);
  stream[Symbol.dispose]();
  // A new stream may take the old one's address, and a capturing one would make the query fail.
  gpu.stream().capture(() => {});
  event.synchronize();
  assert.ok(event.isDone());
  assertBytes(host.bytes, [7]);
});

Deno.test("what is not a stream or an event is refused", () => {
  using gpu = open();
  const [buffer, stream, event] = [gpu.malloc(1), gpu.stream(), gpu.event()];
  for (const wrong of [null, 0, stream.handle, {}, buffer]) {
    refuses(TypeError, /must be a Stream/, () => buffer.memset(0, { stream: wrong }));
    refuses(TypeError, /must be a Stream/, () => event.record(wrong));
    refuses(TypeError, /must be an Event/, () => stream.wait(wrong));
    refuses(TypeError, /must be an Event/, () => event.millisecondsSince(wrong));
  }
});
