import assert from "node:assert/strict";
import { open } from "../../../mod.ts";
import { assertBytes, isolated, kernels, ONE, refuses } from "./helpers.ts";

const dispose = (resource) => resource[Symbol.dispose]();

Deno.test("everything refuses use after disposal, and takes a second disposal", () => {
  using gpu = open();
  const { module, late } = kernels(gpu);
  const [buffer, host, stream, event] = [
    gpu.malloc(4),
    gpu.mallocHost(4),
    gpu.stream(),
    gpu.event(),
  ];
  const image = gpu.mallocPitch({ widthBytes: 2, height: 2 });
  const others = [
    gpu.register(new Uint8Array(4)),
    gpu.upload(new Uint8Array(4)),
    gpu.malloc(4, { stream }),
  ];
  const variable = module.global("counter");
  const [view, region, graph] = [buffer.subarray(1), image.region(), gpu.graph()];
  const node = graph.memset(buffer, 0);
  const [exec, survivor] = [graph.instantiate(), graph.instantiate()];
  const live = { buffer: gpu.malloc(4), stream: gpu.stream(), graph: gpu.graph(), ...kernels(gpu) };
  for (const resource of [module, buffer, host, stream, event, image, graph, exec, ...others]) {
    dispose(resource);
    dispose(resource);
  }
  const uses = [
    ...[buffer, host, image, view, region, variable, ...others].flatMap((memory) => [
      () => memory.address,
      () => memory.memset(0),
      () => memory.fill(0),
      () => memory.read(),
      () => memory.write(new Uint8Array(memory.byteLength)),
      () => live.late.launch(ONE, memory, 0, 0),
      () => live.graph.memset(memory, 0),
      () => live.graph.fill(memory, 0),
      () => live.graph.copy({ from: memory, to: live.buffer }),
    ]),
    () => buffer.subarray(1),
    () => image.flat,
    () => host.bytes,
    () => others[0].bytes,
    () => module.global("counter"),
    () => stream.host(() => {}),
    () => gpu.malloc(1, { stream }),
    () => module.kernel("late", ["ptr", "u8", "u32"]),
    () => late.launch(ONE, live.buffer, 0, 0),
    () => live.graph.kernel(late, ONE, live.buffer, 0, 0),
    ...["synchronize", "isDone"].flatMap((call) => [() => stream[call](), () => event[call]()]),
    () => stream.capture(() => {}),
    () => live.buffer.memset(0, { stream }),
    () => live.buffer.fill(0, { stream }),
    () => live.buffer.write(new Uint8Array(1), { stream }),
    () => event.record(),
    () => live.stream.wait(event),
    () => live.graph.record(event),
    ...["empty", "nodes", "edges", "clone", "instantiate", "toDot"].map((it) => () => graph[it]()),
    () => graph.remove(node),
    () => live.graph.child(graph),
    () => survivor.update(graph),
    () => survivor.setEnabled(node, false),
    () => exec.launch(),
    () => exec.update(live.graph),
  ];
  for (const use of uses) refuses(TypeError, /was disposed/, use);
  assert.deepEqual(live.graph.nodes(), []);
});

Deno.test("disposing a Gpu disposes what it made, and not what another made", () => {
  using other = open();
  const gpu = open();
  const [mine, theirs] = [gpu.malloc(1), other.malloc(1)];
  const adopted = gpu.adopt(theirs.address, 1);
  mine.fill(1);
  dispose(gpu);
  dispose(gpu);
  assert.equal(gpu.liveHandles, 0);
  for (
    const use of [
      () => mine.read(),
      () => adopted.read(),
      () => gpu.malloc(1),
      () => gpu.stream(),
      () => gpu.raw,
    ]
  ) {
    refuses(TypeError, /was disposed/, use);
  }
  theirs.fill(2);
  assertBytes(theirs, [2]);
});

Deno.test("disposal detaches every view of .bytes, and a stale one is refused", () => {
  using gpu = open();
  for (const host of [gpu.mallocHost(8), gpu.mallocManaged(8)]) {
    const views = [host.bytes, host.bytes.subarray(2), new Uint32Array(host.bytes.buffer)];
    dispose(host);
    for (const view of views) {
      view[0] = 1;
      assert.deepEqual([view.length, view[0]], [0, undefined]);
      refuses(TypeError, /detached/, () => gpu.malloc(8).write(view));
    }
  }
});

Deno.test("a graph whose buffer, array, module or event is gone is refused", async () => {
  using gpu = open();
  using stream = gpu.stream();
  using kept = gpu.malloc(1);
  const { late } = kernels(gpu);
  const built = (add) => add(gpu.graph()).graph;
  const cases = [
    [() => gpu.malloc(1), (it) => built((graph) => graph.memset(it, 1))],
    [() => gpu.malloc(1), (it) => built((graph) => graph.fill(it, 1))],
    [() => gpu.malloc(1), (it) => built((graph) => graph.kernel(late, ONE, it, 1, 0))],
    [() => gpu.mallocHost(1), (it) => built((graph) => graph.copy({ from: kept, to: it.bytes }))],
    [
      () => gpu.register(new Uint8Array(1)),
      (it) => built((graph) => graph.copy({ from: kept, to: it.bytes })),
    ],
    [
      () => gpu.malloc(1, { stream }),
      (it) => (stream.synchronize(), built((graph) => graph.memset(it, 1))),
    ],
    [() => kernels(gpu).module, (it) => built((graph) => graph.memset(it.global("counter"), 1))],
    [() => gpu.event(), (it) => built((graph) => graph.record(it))],
    [() => gpu.malloc(1), (it) => built((graph) => graph.child(built((g) => g.memset(it, 1))))],
    [() => gpu.malloc(1), (it) => stream.capture(() => it.memset(1, { stream }))],
    [() => gpu.malloc(1), (it) => stream.capture(() => late.launch({ ...ONE, stream }, it, 1, 0))],
    [() => gpu.malloc(1), (it) => stream.capture(() => gpu.copy({ from: it, to: kept, stream }))],
    [
      () => kernels(gpu).module,
      (it) => built((g) => g.kernel(it.kernel("move", ["ptr", "ptr"]), ONE, kept, kept)),
    ],
    [() => new Uint8Array(1), (it) => built((graph) => graph.copy({ from: kept, to: it }))],
  ];
  for (const [make, build] of cases) {
    const resource = make();
    const graph = build(resource);
    const [exec, ofClone] = [graph.instantiate(), graph.clone().instantiate()];
    await exec.run();
    if (resource.buffer) resource.buffer.transfer();
    else dispose(resource);
    for (const use of [() => exec.launch(), () => ofClone.launch(), () => graph.instantiate()]) {
      refuses(TypeError, /graph.* was disposed/, use);
    }
    await assert.rejects(exec.run(), TypeError);
  }
});

Deno.test("a kernel node whose module is gone cannot be given another kernel", () => {
  using gpu = open();
  const [old, fresh, buffer] = [kernels(gpu), kernels(gpu), gpu.malloc(1)];
  const [node, next] = [old, fresh].map(({ late }) => gpu.graph().kernel(late, ONE, buffer, 1, 0));
  using exec = node.graph.instantiate();
  dispose(old.module);
  refuses(TypeError, /module was/, () => exec.setKernel(node, fresh.late, ONE, buffer, 1, 0));
  refuses(TypeError, /module was/, () => exec.update(next.graph));
});

Deno.test("a copy that runs later refuses an array that could shrink", () => {
  using gpu = open();
  const [buffer, stream] = [gpu.malloc(4), gpu.stream()];
  const array = new Uint8Array(new ArrayBuffer(4, { maxByteLength: 8 }));
  refuses(TypeError, /resizable/, () => buffer.write(array, { stream }));
  refuses(TypeError, /resizable/, () => gpu.graph().copy({ from: buffer, to: array }));
});

Deno.test("resources are disposed in any order with their work in flight", async () => {
  const printed = await isolated(() => {
    const results = new Set();
    using outer = open();
    for (let round = 0; round < 36; round++) {
      const gpu = open();
      const { module, late, slowly } = kernels(gpu);
      const [buffer, host, event] = [gpu.malloc(1), gpu.mallocHost(1), gpu.event()];
      const [stream, graph] = [gpu.stream({ nonBlocking: round % 2 === 0 }), gpu.graph()];
      using result = outer.mallocHost(1);
      result.bytes[0] = 0;
      let after = [graph.kernel(late, ONE, buffer, 7, slowly / 10), graph.empty()];
      after = [graph.copy({ from: buffer, to: host, after })];
      after = [graph.record(event, { after })];
      graph.copy({ from: host, to: result, after });
      const exec = graph.instantiate();
      exec.launch(stream);
      const all = [module, buffer, host, event, stream, graph, exec, gpu, gpu];
      const stride = [1, 2, 4, 8][Math.floor(round / 9)];
      for (let i = 0; i < 9; i++) all[(round + i * stride) % 9][Symbol.dispose]();
      outer.synchronize();
      results.add(result.bytes[0]);
    }
    console.log([...results].join());
  });
  assert.equal(printed, "7\n");
});

Deno.test("an array that only a graph or a queued copy refers to survives collection", async () => {
  const printed = await isolated(async () => {
    using gpu = open();
    const { late, slowly } = kernels(gpu);
    const stream = gpu.stream();
    const collect = async () => {
      await new Promise((resolve) => setTimeout(resolve));
      gc();
      gc();
      return [8, 2 ** 20].map((size) =>
        Array.from({ length: 8 }, () => new Uint8Array(size).fill(9))
      );
    };
    const upload = (buffer) => gpu.graph().copy({ from: counting(buffer.byteLength), to: buffer });
    const ways = [
      (buffer) => void buffer.write(counting(buffer.byteLength), { stream }),
      (buffer) => upload(buffer).graph.clone().instantiate(),
      (buffer) => gpu.graph().child(upload(buffer).graph).graph.instantiate(),
      (buffer) => {
        using graph = stream.capture(() => buffer.write(counting(buffer.byteLength), { stream }));
        return graph.instantiate();
      },
      (buffer) => {
        const node = gpu.graph().copy({ from: new Uint8Array(1), to: buffer });
        const exec = node.graph.instantiate();
        exec.setCopy(node, { from: counting(buffer.byteLength), to: buffer });
        return exec;
      },
      (buffer) => {
        const node = upload(buffer);
        const exec = node.graph.instantiate();
        node.graph.remove(node);
        return exec;
      },
      (buffer) => {
        using exec = gpu.graph().copy({ from: new Uint8Array(1), to: buffer }).graph.instantiate();
        using graph = upload(buffer).graph;
        exec.update(graph);
        exec.launch(stream);
      },
    ];
    const cases = [8, 2 ** 18].flatMap((size) => ways.map((way) => [gpu.malloc(size), way]));
    late.launch({ ...ONE, stream }, gpu.malloc(1), 1, slowly);
    const execs = cases.map(([buffer, way]) => way(buffer));
    const litter = await collect();
    for (const exec of execs) exec?.launch(stream);
    litter.push(await collect());
    await stream.done();
    for (const [buffer] of cases) assertBytes(buffer, counting(buffer.byteLength));

    const downloaded = new WeakRef(cases[0][0].read({ into: new Uint8Array(8), stream }).buffer);
    await collect();
    assert.ok(downloaded.deref());
    await stream.done();
    await collect();
    console.log(downloaded.deref());
  });
  assert.equal(printed, "undefined\n");
});

Deno.test("memory whose .bytes were transferred outlives its disposal", async () => {
  const printed = await isolated(() => {
    using gpu = open();
    const moves = [(it) => it.transfer(), (it) => structuredClone(it, { transfer: [it] })];
    for (const [i, host] of [gpu.mallocHost(2 ** 23), gpu.mallocManaged(2 ** 23)].entries()) {
      const moved = new Uint8Array(moves[i](host.bytes.fill(7).buffer));
      host[Symbol.dispose]();
      console.log(moved[2 ** 22]++, gpu.liveHandles);
    }
  });
  assert.equal(printed, "7 1\n7 0\n");
});
