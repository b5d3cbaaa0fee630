import assert from "node:assert/strict";
import { DEFAULT, list, memsetParams, ok, out, type Rig, rule, sim } from "../harness.ts";

const NON_BLOCKING = 1;
const NOT_READY = 600;

Deno.test("work waits until something waits for it", () => {
  const rig = sim();
  const { api } = rig;
  const { address, bytes } = rig.pinned(4);
  const streams = [rig.stream(), rig.stream(), rig.stream(NON_BLOCKING), rig.stream(NON_BLOCKING)];
  streams.forEach((stream, i) => ok(api.hipMemsetAsync(address + BigInt(i), 1, 1n, stream)));
  assert.deepEqual([...bytes], [0, 0, 0, 0]);
  ok(api.hipStreamSynchronize(streams[0]));
  assert.deepEqual([...bytes], [1, 0, 0, 0]);
  ok(api.hipStreamSynchronize(0n));
  assert.deepEqual([...bytes], [1, 1, 0, 0]);
  ok(api.hipStreamDestroy(streams[2]));
  assert.deepEqual([...bytes], [1, 1, 1, 0]);
  ok(api.hipFree(rig.malloc(1)));
  assert.deepEqual([...bytes], [1, 1, 1, 1]);
  assert.equal(api.hipStreamSynchronize(streams[2]), 709);
});

Deno.test("only a blocking stream follows a memset that returned early", () => {
  const rig = sim();
  const data = rig.filled(2, 0);
  const seenOn = (stream: bigint): number => {
    const bytes = new Uint8Array(1);
    ok(rig.api.hipMemcpyAsync(rig.hold(bytes), data + 1n, 1n, DEFAULT, stream));
    return bytes[0];
  };
  ok(rig.api.hipMemset(data, 1, 2n));
  assert.deepEqual([seenOn(rig.stream(NON_BLOCKING)), seenOn(rig.stream())], [0, 1]);
  ok(rig.api.hipMemset(data + 1n, 2, 1n));
  assert.equal(seenOn(rig.stream(NON_BLOCKING)), 2);
});

Deno.test("a wait covers the record that it saw, and nothing later", () => {
  const rig = sim();
  const { api } = rig;
  const { address, bytes } = rig.pinned(2);
  const [first, second, event] = [rig.stream(), rig.stream(), rig.event()];
  ok(api.hipMemsetAsync(address, 1, 1n, first));
  ok(api.hipEventRecord(event, first));
  ok(api.hipStreamWaitEvent(second, event, 0));
  ok(api.hipMemsetAsync(address + 1n, 1, 1n, first));
  ok(api.hipEventRecord(event, first));
  ok(api.hipStreamSynchronize(second));
  assert.deepEqual([...bytes], [1, 0]);
});

Deno.test("polling finds work pending at first, and then done", () => {
  const rig = sim();
  const { api } = rig;
  const { address, bytes } = rig.pinned(1);
  const [stream, event] = [rig.stream(), rig.event()];
  const queries = [
    () => api.hipStreamQuery(stream),
    () => api.hipEventQuery(event),
    () => api.hipEventElapsedTime(new Float32Array(1), event, event),
  ];
  for (const [i, query] of queries.entries()) {
    ok(api.hipMemsetAsync(address, i + 1, 1n, stream));
    ok(api.hipEventRecord(event, stream));
    assert.deepEqual([query(), bytes[0]], [NOT_READY, i]);
    assert.deepEqual([query(), query(), bytes[0]], [NOT_READY, 0, i + 1]);
  }
});

rule("only events that were recorded with timing can be timed", (rig) => {
  const { api } = rig;
  const [start, stop, untimed, ms] = [rig.event(), rig.event(), rig.event(2), Float32Array.of(-1)];
  ok(api.hipEventQuery(start));
  assert.equal(api.hipEventElapsedTime(ms, start, stop), 400);
  for (const event of [start, stop, untimed]) ok(api.hipEventRecord(event, 0n));
  ok(api.hipDeviceSynchronize());
  assert.equal(api.hipEventElapsedTime(ms, start, untimed), 400);
  ok(api.hipEventElapsedTime(ms, start, stop));
  assert.ok(ms[0] >= 0);
});

/** The status of `call` within a capture, and then that of ending the capture. */
function during(rig: Rig, call: (stream: bigint) => number): [number, number] {
  const stream = rig.stream();
  ok(rig.api.hipStreamBeginCapture(stream, 0));
  return [call(stream), rig.api.hipStreamEndCapture(stream, list(0n))];
}

rule("a capture is spoiled by the calls that HIP forbids, and by no others", (rig) => {
  const { api } = rig;
  const [data, other, event] = [rig.malloc(8), rig.stream(), rig.event()];
  const graph = rig.graph();
  rig.memsetNode(graph, memsetParams({ dst: data }));
  const executable = rig.instantiate(graph);
  const cases: [(stream: bigint) => number, number, number][] = [
    [() => api.hipMalloc(list(0n), 4n), 900, 901],
    [() => api.hipFree(0n), 900, 901],
    [() => api.hipDeviceSynchronize(), 900, 901],
    [(stream) => api.hipStreamQuery(stream), 900, 901],
    [() => api.hipStreamSynchronize(other), 900, 901],
    [() => api.hipMemset(data, 0, 0n), 906, 901],
    [() => api.hipMemcpy(data, data + 4n, 4n, DEFAULT), 906, 901],
    [(stream) => api.hipEventRecord(event, stream) || api.hipEventQuery(event), 907, 901],
    [(stream) => api.hipStreamBeginCapture(stream, 0), 401, 0],
    [(stream) => api.hipGraphLaunch(executable, stream), 0, 0],
    [() => api.hipMallocManaged(list(0n), 4n, 1), 0, 0],
    [() => api.hipMemsetAsync(data, 0, 4n, 0n) || api.hipStreamSynchronize(0n), 0, 0],
  ];
  for (const [call, ...expected] of cases) assert.deepEqual(during(rig, call), expected, `${call}`);
  assert.equal(api.hipStreamBeginCapture(0n, 0), 900);
  assert.equal(api.hipStreamEndCapture(other, list(0n)), 401);
});

rule("events draw other streams into a capture, which must be joined", (rig) => {
  const { api } = rig;
  const [data, origin, side] = [rig.filled(3, 0), rig.stream(), rig.stream()];
  const follow = (later: bigint, earlier: bigint): number => {
    const event = rig.event();
    return api.hipEventRecord(event, earlier) || api.hipStreamWaitEvent(later, event, 0);
  };
  ok(api.hipStreamBeginCapture(origin, 0));
  ok(api.hipMemsetAsync(data, 1, 2n, origin));
  ok(follow(side, origin));
  ok(api.hipMemsetAsync(data + 1n, 2, 1n, side));
  assert.equal(api.hipStreamEndCapture(side, list(0n)), 903);
  ok(follow(origin, side));
  ok(api.hipMemcpyAsync(data + 2n, data + 1n, 1n, DEFAULT, origin));
  const graph = out((pointer) => api.hipStreamEndCapture(origin, pointer));
  assert.deepEqual(rig.size(graph), [3, 3]);
  assert.deepEqual([...rig.read(data, 3)], [0, 0, 0]);
  rig.run(rig.instantiate(graph));
  assert.deepEqual([...rig.read(data, 3)], [1, 2, 2]);

  const unjoined = during(
    rig,
    (stream) => follow(side, stream) || api.hipMemsetAsync(data, 0, 1n, side),
  );
  assert.deepEqual(unjoined, [0, 904]);
});

Deno.test("a stream is usable after a capture that failed", () => {
  const rig = sim();
  const stream = rig.stream();
  ok(rig.api.hipStreamBeginCapture(stream, 0));
  assert.equal(rig.api.hipDeviceSynchronize(), 900);
  assert.equal(rig.api.hipStreamEndCapture(stream, list(0n)), 901);
  ok(rig.api.hipMemsetAsync(rig.malloc(1), 0, 1n, stream));
  ok(rig.api.hipStreamSynchronize(stream));
});
