import assert from "node:assert/strict";
import { BACKEND } from "../../support.ts";
import { isolated, LONG } from "./helpers.ts";

/** Prints, for each resource, what a run of create-and-dispose cycles leaves behind. */
async function cycle({ cycles, only }) {
  using plain = open();
  const { api } = plain.backend;
  let handles = 0;
  const counted = (change) => (call) => [call, {
    value(...values) {
      const status = api[call](...values);
      if (status === 0) handles += change;
      return status;
    },
  }];
  const makers = ["Malloc", "MallocManaged", "MallocPitch", "Malloc3D", "HostMalloc"]
    .concat("StreamCreateWithFlags", "EventCreateWithFlags", "ModuleLoadData", "StreamEndCapture")
    .concat("GraphCreate", "GraphClone", "GraphInstantiate", "MallocAsync", "HostRegister");
  const breakers = ["Free", "HostFree", "StreamDestroy", "EventDestroy", "ModuleUnload"]
    .concat("GraphDestroy", "GraphExecDestroy", "FreeAsync", "HostUnregister");
  const calls = [makers, breakers].flatMap((names, i) =>
    names.map((name) => `hip${name}`).map(counted(i === 0 ? 1 : -1))
  );
  const backend = { ...plain.backend, api: Object.create(api, Object.fromEntries(calls)) };

  using gpu = open({ backend });
  using guarded = open({ backend, guardBytes: 1 });
  const { module: { image }, late } = kernels(gpu);
  const [buffer, stream, template] = [gpu.malloc(64), gpu.stream(), gpu.graph()];
  template.kernel(late, ONE, buffer, 1, 0);
  const extent = { widthBytes: 64, height: 4, depth: 2 };
  const after = (resource, use) => (use(resource), resource);
  const resources = {
    device: () => gpu.malloc(4096),
    pinned: () => after(gpu.mallocHost(4096), (it) => it.bytes.fill(1)),
    managed: () => after(gpu.mallocManaged(4096), (it) => it.bytes.fill(1)),
    uploaded: () => gpu.upload(new Uint8Array(4096)),
    ordered: () => gpu.malloc(4096, { stream }),
    registered: () => gpu.register(new Uint8Array(4096)),
    adopted: () => after(gpu.malloc(64), (it) => gpu.adopt(it.address, 64).memset(1)),
    guarded: () => guarded.malloc(64),
    pitched: () => gpu.mallocPitch(extent),
    volume: () => gpu.malloc3D(extent),
    stream() {
      const made = gpu.stream();
      using event = gpu.event();
      event.record(made);
      made[Symbol.dispose]();
      return made;
    },
    event: () => after(gpu.event(), (it) => it.record(stream)),
    module: () => after(gpu.load(image), (it) => [it.kernel("move"), it.global("counter")]),
    graph: () =>
      after(template.clone(), (it) => {
        it.copy({ from: new Uint8Array(64), to: buffer, after: [it.host(() => {})] });
      }),
    capture: () => stream.capture(() => buffer.memset(1, { stream })),
    allocating: () =>
      after(gpu.graph(), (it) => {
        const { node, buffer } = it.malloc(64);
        using _ = buffer;
        it.free(buffer, { after: [node] });
      }),
    executable: () => after(template.instantiate(), (it) => it.launch(stream)),
    gpu: () => after(open({ backend }), (it) => it.event()),
  };

  const measure = async () => {
    gpu.synchronize();
    await new Promise((resolve) => setTimeout(resolve));
    if (cycles > 1000) gc();
    const { rss, heapTotal, heapUsed } = Deno.memoryUsage();
    // V8 reserves more under steady churn, whatever is live.
    const native = rss - heapTotal;
    return {
      handles,
      live: gpu.liveHandles + guarded.liveHandles,
      device: -gpu.memory().freeBytes,
      native,
      heapUsed,
    };
  };
  for (const [name, make] of Object.entries(resources)) {
    if (only && !only.split(",").includes(name)) continue;
    const repeat = async (count) => {
      for (let i = 1; i <= count; i++) {
        make()[Symbol.dispose]();
        if (i % 500 === 0) await measure();
      }
      return await measure();
    };
    const [before, end] = [await repeat(cycles / 10), await repeat(cycles)];
    const growth = Object.keys(end).map((key) => [key, end[key] - before[key]]);
    console.log(JSON.stringify({ name, ...Object.fromEntries(growth) }));
  }
}

Deno.test("create-and-dispose cycles leave no handles, and memory flat", async () => {
  const argument = { cycles: LONG ? 100_000 : 200, only: Deno.env.get("DENO_HIP_TEST_ONLY") };
  const printed = await isolated(cycle, { argument, seconds: LONG ? 7200 : 120 });
  if (LONG) console.log(printed);
  for (const line of printed.trim().split("\n")) {
    const { handles, live, device, native, heapUsed } = JSON.parse(line);
    assert.deepEqual([handles, live], [0, 0], line);
    // Other processes share a real card's memory.
    if (BACKEND === "sim") assert.equal(device, 0, line);
    assert.ok(native < 16 * 2 ** 20, line);
    if (LONG) assert.ok(heapUsed < 2 ** 20, line);
  }
});
