/** JavaScript host nodes. A mistake here deadlocks, so each test is a process with a time limit. */

import assert from "node:assert/strict";
import { isolated } from "../helpers.ts";

Deno.test("while a host node is pending, calls throw and disposals wait", async () => {
  const printed = await isolated(async () => {
    const [gpu, second] = [open(), open()];
    const { module, late, slowly } = kernels(gpu);
    const [buffer, host, stream, event] = [
      gpu.malloc(1),
      gpu.mallocHost(1),
      gpu.stream(),
      gpu.event(),
    ];
    const [graph, plain] = [gpu.graph(), gpu.graph().instantiate()];
    const { bytes } = host;
    const calls = [
      ...["malloc", "mallocHost", "mallocManaged"].map((call) => () => gpu[call](1)),
      ...["stream", "event", "graph", "memory", "synchronize", "xcds"].map((it) => () => gpu[it]()),
      ...["memset", "fill"].flatMap((it) => [() => buffer[it](1), () => buffer[it](1, { stream })]),
      ...["synchronize", "isDone"].flatMap((call) => [() => stream[call](), () => event[call]()]),
      ...["empty", "edges", "clone", "instantiate"].map((call) => () => graph[call]()),
      () => buffer.read(),
      () => second.malloc(1),
      () => open(),
      () => gpu.raw,
      () => kernels(gpu),
      () => late.launch(ONE, buffer, 1, 0),
      () => event.record(stream),
      () => stream.wait(event),
      () => stream.capture(() => {}),
      () => plain.launch(),
      () => exec.setEnabled(first, false),
      () => exec.update(graph),
    ];
    const allRefused = () => calls.forEach((call) => refuses(TypeError, /Await its run/, call));
    const first = graph.kernel(late, ONE, host, 7, slowly);
    const inside = graph.host(() => {
      allRefused();
      for (const it of [host, buffer, module, stream, event, graph, exec, gpu]) {
        it[Symbol.dispose]();
      }
      console.log(bytes[0]++);
    }, { after: [first] });
    const result = second.malloc(1);
    graph.copy({ from: host, to: result, after: [inside] });
    const exec = graph.instantiate();
    refuses(TypeError, /run\(\)/, () => exec.launch(stream));

    late.launch({ ...ONE, stream }, buffer, 1, slowly);
    const earlier = stream.done();
    const running = exec.run(stream);
    allRefused();
    const others = [exec.run(stream), plain.run(), stream.done(), event.done()];
    await Promise.all(others.map((it) => assert.rejects(it, /Await its run/)));
    await Promise.all([running, earlier]);
    console.log(result.read()[0], bytes.length, gpu.liveHandles);
  });
  assert.equal(printed, "7\n8 0 0\n");
});

Deno.test("an exception in a host node rejects run(), and the process ends by itself", async () => {
  const printed = await isolated(async () => {
    const gpu = open();
    const [graph, buffer, mine] = [gpu.graph(), gpu.malloc(1), new Error("Mine")];
    let callback = () => {
      throw mine;
    };
    graph.memset(buffer, 7, { after: [graph.host(() => callback())] });
    const exec = graph.instantiate();
    await assert.rejects(exec.run(), (error) => error === mine);
    assertBytes(buffer, [7]);
    callback = () => Promise.reject(mine);
    await assert.rejects(exec.run(), /cannot be async/);
    callback = () => buffer.read();
    await assert.rejects(exec.run(), /Await its run/);
    callback = () => console.log("ran");
    exec.run();
  });
  assert.equal(printed, "ran\n");
});

Deno.test("host nodes run in children, clones, branches and long chains", async () => {
  const printed = await isolated(async () => {
    using gpu = open();
    let calls = 0;
    const [inner, wide, long] = [gpu.graph(), gpu.graph(), gpu.graph()];
    inner.host(() => calls++);
    const outer = gpu.graph().child(inner).graph.clone();
    for (let i = 0; i < 8; i++) wide.host(() => calls++);
    for (let i = 0, after = []; i < 2500; i++) after = [long.host(() => calls++, { after })];
    for (const graph of [outer, wide, long]) {
      using exec = graph.instantiate();
      graph[Symbol.dispose]();
      gc();
      refuses(TypeError, /run\(\)/, () => exec.launch());
      calls = 0;
      await exec.run();
      console.log(calls);
    }
  });
  assert.equal(printed, "1\n8\n2500\n");
});
