/** Valid programs of kinds that the random ones do not draw. */

import { open, selectBackend } from "../../../../mod.ts";
import { BACKEND } from "../../../support.ts";
import { assertBytes, bufferOf, kernels, ONE, refuses } from "../helpers.ts";

const onHip = (name, fn) => Deno.test({ name, ignore: BACKEND !== "amd", fn });

Deno.test("a run with a host node and no stream follows the blocking streams", async () => {
  using gpu = open();
  const { late, move, slowly } = kernels(gpu);
  const [buffer, stream, graph] = [bufferOf(gpu, 0, 0), gpu.stream(), gpu.graph()];
  graph.host(() => {}, { after: [graph.kernel(move, ONE, buffer.subarray(1), buffer)] });
  const exec = graph.instantiate();
  for (const value of [1, 2, 3]) {
    late.launch({ ...ONE, stream }, buffer, value, 5 * slowly);
    await exec.run();
    assertBytes(buffer, [value, value]);
  }
});

onHip("an executable can change after a capture has used its event", async () => {
  using gpu = open();
  const [buffer, stream, event, graph] = [bufferOf(gpu, 0), gpu.stream(), gpu.event(), gpu.graph()];
  const node = graph.memset(buffer, 1);
  graph.record(event);
  const exec = graph.instantiate();
  stream.capture(() => {
    buffer.memset(2, { stream });
    event.record(stream);
  });
  exec.setMemset(node, buffer, 3);
  await exec.run();
  assertBytes(buffer, [3]);
});

onHip("an exposed graph can set memory that it frees, after the buffer is disposed", async () => {
  using gpu = open();
  const [result, stream] = [bufferOf(gpu, 0, 0), gpu.stream()];
  const graph = stream.capture(() => {
    using scratch = gpu.malloc(2, { stream });
    scratch.memset(7, { stream });
    gpu.copy({ from: scratch, to: result, stream });
  });
  void graph.handle;
  graph.nodes().forEach((node) => node.parameters());
  await graph.instantiate().run();
  assertBytes(result, [7, 7]);
});

onHip("a memset of any region works by every route", async () => {
  using gpu = open();
  const stream = gpu.stream();
  const volume = gpu.malloc3D({ widthBytes: 4, height: 2, depth: 2 });
  const { flat, pitchBytes } = volume;
  const [short, spare] = [gpu.malloc(28), gpu.malloc(64)];
  const regions = [
    short.pitched({ pitchBytes: 8, widthBytes: 4, height: 4 }),
    short.pitched({ pitchBytes: 8, widthBytes: 4, height: 2, depth: 2 }),
    volume,
    flat.pitched({ pitchBytes, widthBytes: 4, height: 4 }),
    spare.pitched({ pitchBytes: 8, widthBytes: 4, height: 4 }),
  ];
  const built = (...memset) => {
    const graph = gpu.graph();
    return [graph, graph.memset(...memset)];
  };
  const other = () => built(spare.pitched({ pitchBytes: 4, widthBytes: 2, height: 2 }), 0);
  const routes = {
    stream: (region, ...rest) => region.memset(...rest),
    capture: (region, value, options) =>
      stream.capture(() => region.memset(value, { ...options, stream })).instantiate(),
    node: (...memset) => built(...memset)[0].instantiate(),
    clone: (...memset) => built(...memset)[0].clone().instantiate(),
    graph(...memset) {
      const [graph, node] = other();
      graph.setMemset(node, ...memset);
      return graph.instantiate();
    },
    exec(...memset) {
      const [graph, node] = other(), exec = graph.instantiate();
      exec.setMemset(node, ...memset);
      return exec;
    },
    update(...memset) {
      const exec = other()[0].instantiate();
      exec.update(built(...memset)[0]);
      return exec;
    },
  };
  let byte = 0;
  for (const [i, region] of regions.entries()) {
    for (const [name, route] of Object.entries(routes)) {
      for (const elementSize of [1, 2]) {
        await route(region, ++byte * (elementSize === 1 ? 1 : 0x101), { elementSize })?.run();
        assertBytes(region, Array(16).fill(byte), `Region ${i} by ${name}, of ${elementSize}`);
      }
    }
  }
});

onHip("wide elements can be set in several slices at once", () => {
  using gpu = open();
  const volume = gpu.malloc3D({ widthBytes: 64, height: 2, depth: 2 });
  volume.memset(0x0707, { elementSize: 2 });
  assertBytes(volume, Array(256).fill(7));
});

Deno.test("allowing another bug does not lose a repaired change to a graph", async () => {
  const knownBugs = new Set(["pitched-memset-update-fails", "child-graph-update-is-ignored"]);
  const backend = { ...selectBackend(), knownBugs };
  using gpu = open({ backend, allowKnownBugs: ["child-graph-update-is-ignored"] });
  const [buffer, child, graph] = [bufferOf(gpu, 0, 0, 0, 0), gpu.graph(), gpu.graph()];
  const rows = buffer.pitched({ pitchBytes: 2, widthBytes: 1, height: 2 });
  child.setMemset(child.memset(rows, 1), rows, 2);
  graph.child(child);
  await graph.instantiate().run();
  assertBytes(buffer, [2, 0, 2, 0]);
});

onHip("a launch is refused once a put-off disposal has freed its memory", () => {
  using gpu = open();
  const [first, second] = [0, 1].map(() => gpu.stream({ nonBlocking: true }));
  const [owner, user] = [gpu.graph(), gpu.graph()];
  const { node, buffer } = owner.malloc(1);
  user.memset(buffer, 1);
  const exec = user.instantiate();
  owner.free(buffer, { after: [node] });
  buffer[Symbol.dispose]();
  first.capture(() => {
    owner[Symbol.dispose]();
    exec.launch(second);
  });
  refuses(TypeError, /disposed/, () => exec.launch(second));
});

Deno.test("an executable's launches on several streams run one at a time", () => {
  using gpu = open();
  const { add, late, move, slowly } = kernels(gpu);
  const [count, held, other] = [0, 0, 0].map((byte) => bufferOf(gpu, byte));
  const graph = gpu.graph();
  let last = graph.kernel(move, ONE, held, count);
  last = graph.kernel(add, { ...ONE, after: [last] }, held, 1, 1);
  last = graph.kernel(late, { ...ONE, after: [last] }, other, 1, slowly);
  graph.kernel(move, { ...ONE, after: [last] }, count, held);
  const exec = graph.instantiate();
  const streams = [undefined, ...[0, 1, 2].map(() => gpu.stream({ nonBlocking: true }))];
  gpu.synchronize();
  for (const stream of [...streams, ...streams]) exec.launch(stream);
  gpu.synchronize();
  assertBytes(count, [8]);
});
