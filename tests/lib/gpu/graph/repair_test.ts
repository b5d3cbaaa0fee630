import assert from "node:assert/strict";
import * as fc from "npm:fast-check@5.0.1";
import { KNOWN_BUGS, KnownBugError, open, selectBackend } from "../../../../mod.ts";
import { BACKEND, CAN_PLANT, planted } from "../../../support.ts";
import { assertBytes, bufferOf, isolated, kernels, ONE, seeded } from "../helpers.ts";
import { programs, runnerOn } from "./programs.ts";

const REPAIRABLE = Object.keys(KNOWN_BUGS).filter((id) => KNOWN_BUGS[id].repair !== "refuse");

/** The backend under test, said to have these bugs instead of its own. */
function claiming(bugs, options) {
  return open({ backend: { ...selectBackend(), knownBugs: new Set(bugs) }, ...options });
}

function agreement(gpu, settings) {
  const run = runnerOn(gpu);
  const agrees = async (program) => {
    const { actual, expected } = await run(program);
    assert.deepEqual(actual, expected);
  };
  return fc.assert(fc.asyncProperty(programs, agrees), settings);
}

// CUDA does not let a 2D copy move or a small memset grow, which these programs do not avoid.
Deno.test(
  "random graph programs give the right bytes",
  { ignore: BACKEND === "nvidia" },
  async () => {
    using gpu = open();
    await agreement(gpu, seeded(120));
  },
);

Deno.test("random graph programs give the right bytes with every repair", async () => {
  using gpu = claiming(REPAIRABLE);
  await agreement(gpu, seeded(60));
});

Deno.test("random graph programs find a runtime that ignores edges", async () => {
  using sim = open({ backend: "sim", sim: {} });
  const { api } = sim.backend;
  const hipGraphAddKernelNode = (node, graph, _after, _count, parameters) =>
    api.hipGraphAddKernelNode(node, graph, null, 0n, parameters);
  const broken = Object.create(api, { hipGraphAddKernelNode: { value: hipGraphAddKernelNode } });
  using gpu = open({ backend: { ...sim.backend, api: broken } });
  await assert.rejects(
    () => agreement(gpu, { numRuns: 100, seed: 1, endOnFailure: true }),
    ({ cause }) => cause instanceof assert.AssertionError,
  );
});

/** Two roots, which each store a byte. */
function twoRoots(gpu) {
  const { late } = kernels(gpu);
  const [buffer, graph] = [bufferOf(gpu, 0, 0), gpu.graph()];
  const nodes = [0, 1].map((i) => graph.kernel(late, ONE, buffer.subarray(i), i + 1, 0));
  return { buffer, graph, nodes };
}

Deno.test("a repair is named, and leaves the user's graph as it is", async () => {
  using gpu = claiming(["second-root-starts-early"]);
  const { buffer, graph, nodes } = twoRoots(gpu);
  const dot = graph.toDot();
  using exec = graph.instantiate();
  await exec.run();
  assertBytes(buffer, [1, 2]);
  assert.deepEqual(exec.repairs, ["second-root-starts-early"]);
  assert.deepEqual([graph.toDot(), graph.edges(), graph.nodes().length], [dot, [], nodes.length]);
  assert.throws(() => exec.handle, (error) => {
    assert.ok(error instanceof KnownBugError && error instanceof TypeError);
    return error.id === "second-root-starts-early";
  });
});

Deno.test("allowing a bug turns off the repair that would hide it, and no other", () => {
  const repairsWith = (allowKnownBugs) => {
    using gpu = claiming(["second-root-starts-early", "fork-loses-edges", "deep-graph-crashes"], {
      allowKnownBugs,
    });
    return twoRoots(gpu).graph.instantiate().repairs.length;
  };
  assert.deepEqual([true, ["fork-loses-edges"], ["deep-graph-crashes"], []].map(repairsWith), [
    0,
    0,
    2,
    2,
  ]);
  assert.throws(() => open({ allowKnownBugs: ["fork"] }), /"fork" is not the id of a known bug/);
  assert.throws(() => open({ allowKnownBugs: "fork-loses-edges" }), /a list of ids/);
});

Deno.test("a plain chain stays on the runtime's path, with new kernel arguments too", async () => {
  using gpu = claiming(REPAIRABLE);
  const { add } = kernels(gpu);
  const [buffer, host] = [bufferOf(gpu, 0), new Uint8Array(1)];
  const build = (amount) => {
    const node = gpu.graph().kernel(add, ONE, buffer, 1, amount);
    node.graph.copy({ from: buffer, to: host, after: [node] });
    return node;
  };
  const node = build(1);
  using exec = node.graph.instantiate();
  await exec.run();
  exec.setKernel(node, add, ONE, buffer, 1, 10);
  await exec.run();
  exec.update(build(100).graph);
  await exec.run();
  assert.deepEqual([host[0], exec.repairs], [111, []]);
});

Deno.test("a change to a long repaired graph instantiates only one part of it again", () => {
  const backend = { ...selectBackend(), knownBugs: new Set(REPAIRABLE) };
  const calls = { hipGraphAddKernelNode: 0, hipGraphInstantiate: 0, hipGraphExecDestroy: 0 };
  const api = Object.create(backend.api);
  for (const name in calls) {
    Object.defineProperty(api, name, {
      value: (...args) => (calls[name]++, backend.api[name](...args)),
    });
  }
  using gpu = open({ backend: { ...backend, api } });
  const { late } = kernels(gpu);
  const [buffer, graph] = [gpu.malloc(1000), gpu.graph()];
  const nodes = Array.from(
    { length: 1000 },
    (_, i) => graph.kernel(late, ONE, buffer.subarray(i), 1, 0),
  );
  {
    using exec = graph.instantiate();
    calls.hipGraphAddKernelNode = 0;
    for (let value = 2; value < 6; value++) {
      exec.setKernel(nodes[500], late, ONE, buffer.subarray(500), value, 0);
      exec.launch();
    }
    assertBytes(buffer, new Uint8Array(1000).fill(1).fill(5, 500, 501));
  }
  assert.equal(calls.hipGraphAddKernelNode, 4 * 256);
  assert.equal(calls.hipGraphExecDestroy, calls.hipGraphInstantiate);
});

Deno.test("host nodes and events keep their places in a repaired graph", async () => {
  using gpu = claiming(REPAIRABLE);
  const { late, slowly } = kernels(gpu);
  const [flag, event, graph, seen] = [gpu.mallocHost(1), gpu.event(), gpu.graph(), []];
  flag.bytes[0] = 0;
  const first = graph.host(() => seen.push(flag.bytes[0]));
  const after = [graph.kernel(late, { ...ONE, after: [first] }, flag, 7, slowly), graph.empty()];
  graph.host(() => seen.push(flag.bytes[0]), { after: [graph.record(event, { after })] });
  await graph.instantiate().run();
  assert.deepEqual([seen, event.isDone()], [[0, 7], true]);
});

for (const [name, bugs] of [["", undefined], [" with every repair", REPAIRABLE]]) {
  Deno.test(`a graph stays true after gpu.raw changes it${name}`, async () => {
    using gpu = bugs ? claiming(bugs) : open();
    const { raw } = gpu, out = new BigUint64Array(1);
    const { late, move, slowly } = kernels(gpu);
    const [buffer, graph] = [bufferOf(gpu, 0, 0, 0, 0), gpu.graph()];
    const at = (i) => buffer.subarray(i, i + 1);
    const reader = graph.kernel(move, ONE, at(1), at(0));
    const writer = graph.kernel(late, ONE, at(0), 7, slowly);
    const gone = graph.memset(at(3), 9);
    const list = (node) => BigUint64Array.of(node.handle);
    raw.hipGraphAddDependencies(graph.handle, list(writer), list(reader), 1n);
    raw.hipGraphDestroyNode(gone.handle);
    raw.hipGraphAddMemcpyNode1D(
      out,
      graph.handle,
      list(reader),
      1n,
      at(2).address,
      at(1).address,
      1n,
      3,
    );
    graph.empty();

    assert.deepEqual(graph.nodes().map(({ kind }) => kind).sort(), [
      "copy",
      "empty",
      "kernel",
      "kernel",
    ]);
    assert.deepEqual(graph.edges().map(({ from, to }) => `${from.kind} ${to.kind}`), [
      "kernel copy",
      "kernel kernel",
    ]);
    assert.equal(graph.toDot().match(/->/g).length, 2);
    assert.throws(() => gone.handle, /removed/);
    for (const source of [graph, graph.clone(), gpu.graph().child(graph).graph]) {
      buffer.memset(0);
      await source.instantiate().run();
      assertBytes(buffer, [7, 7, 7, 0]);
    }
  });

  Deno.test(`a capture keeps the order of 600 calls made through gpu.raw${name}`, async () => {
    using gpu = bugs ? claiming(bugs) : open();
    const { add } = kernels(gpu);
    const [buffer, stream] = [bufferOf(gpu, 0, 0), gpu.stream()];
    const graph = stream.capture(() => {
      for (let i = 0; i < 300; i++) {
        const [to, from] = [i % 2, 1 - i % 2].map((it) => buffer.subarray(it));
        gpu.raw.hipMemcpyAsync(to.address, from.address, 1n, 3, stream.handle);
        add.launch({ ...ONE, stream }, to, 1, 1);
      }
    });
    using exec = graph.instantiate();
    exec.setEnabled(graph.nodes().findLast(({ kind }) => kind === "kernel"), false);
    await exec.run(stream);
    assertBytes(buffer, [299 % 256, 299 % 256]);
  });
}

Deno.test("a captured node lets go of its old target when it is given another", async () => {
  using gpu = open();
  const [old, target, stream] = [gpu.malloc(1), bufferOf(gpu, 0), gpu.stream()];
  const graph = stream.capture(() => old.memset(1, { stream }));
  using exec = graph.instantiate();
  exec.setMemset(graph.nodes()[0], target, 0xff);
  old[Symbol.dispose]();
  await exec.run(stream);
  assertBytes(target, [0xff]);
});

Deno.test(
  "with memory full, a change gives new values or an error",
  { ignore: !CAN_PLANT },
  async () => {
    for (const how of ["update", "setKernel", "instantiate"]) {
      await isolated((how) => {
        const gpu = open(),
          { late } = kernels(gpu),
          cell = gpu.mallocHost(1),
          stream = gpu.stream();
        const build = (value) => gpu.graph().kernel(late, ONE, cell, value, 0);
        const node = build(0);
        let exec = node.graph.instantiate();
        exec.launch(stream);
        stream.synchronize();
        for (let size = 2 ** 26; size >= 4096;) {
          try {
            gpu.malloc(size);
          } catch {
            size /= 2;
          }
        }
        for (let i = 1; i <= 3000; i++) {
          using next = build(i % 256).graph;
          try {
            if (how === "setKernel") exec.setKernel(node, late, ONE, cell, i % 256, 0);
            else if (how === "update") exec.update(next);
            else exec = next.instantiate();
            exec.launch(stream);
          } catch (error) {
            assert.equal(error.codeName, "hipErrorOutOfMemory", error);
            break;
          }
          stream.synchronize();
          assert.equal(cell.bytes[0], i % 256);
        }
      }, { argument: how, env: planted({ memoryMib: 64 }) });
    }
  },
);

/** Runs a function in a Worker, which has `open`, and resolves with what it returns. */
function inWorker(body, url, argument) {
  const source = `import { open } from "${url}"; postMessage(await (${body})(open, ${
    JSON.stringify(argument)
  })); close();`;
  const worker = new Worker(URL.createObjectURL(new Blob([source])), { type: "module" });
  return new Promise((resolve) => worker.onmessage = ({ data }) => resolve(data));
}
const MOD = import.meta.resolve("../../../../mod.ts");

Deno.test("long chains run in a Worker", async () => {
  const run = (open, length) => {
    using gpu = open();
    const [buffer, graph] = [gpu.malloc(1), gpu.graph()];
    let after = [];
    for (let i = 1; i < length; i++) after = [graph.empty({ after })];
    graph.memset(buffer, 7, { after });
    graph.instantiate().launch();
    return buffer.read()[0];
  };
  const body =
    `async () => { for (const length of [10_000, 25_000]) console.log(await (${inWorker})(${run}, "${MOD}", length)); }`;
  assert.equal(await isolated(body), "7\n7\n");
});

Deno.test("a capture in a Worker leaves other threads free to allocate", async () => {
  const body = `async () => {
    const gpu = open(), turn = new Int32Array(new SharedArrayBuffer(4));
    const source = \`import { open } from "${MOD}";
      onmessage = ({ data: turn }) => {
        const gpu = open(), [stream, buffer] = [gpu.stream({ nonBlocking: true }), gpu.malloc(1)];
        const graph = stream.capture(() => {
          buffer.memset(1, { stream });
          postMessage(0);
          Atomics.wait(turn, 0, 0);
        });
        postMessage(graph.nodes().length);
        close();
      };\`;
    const worker = new Worker(URL.createObjectURL(new Blob([source])), { type: "module" });
    const next = () => new Promise((resolve) => worker.onmessage = ({ data }) => resolve(data));
    worker.postMessage(turn);
    await next();
    for (const allocate of ["malloc", "mallocHost"]) {
      const buffer = gpu[allocate](2);
      const stream = gpu.stream({ nonBlocking: true });
      buffer.memset(3, { stream });
      const bytes = buffer.read({ into: new Uint8Array(2), stream });
      stream.synchronize();
      assertBytes(bytes, [3, 3]);
      buffer[Symbol.dispose]();
    }
    Atomics.store(turn, 0, 1);
    Atomics.notify(turn, 0);
    console.log(await next());
  }`;
  assert.equal(await isolated(body), "1\n");
});

Deno.test("a chain that was built from its end is repaired as branches are", () => {
  using gpu = claiming(["disabled-copy-loses-order"]);
  const repairsOf = (backwards, exposed) => {
    const graph = gpu.graph(), nodes = [graph.empty(), graph.empty()];
    graph.addEdge(...backwards ? nodes.reverse() : nodes);
    if (exposed) graph.handle;
    return graph.instantiate().repairs.length;
  };
  for (const exposed of [false, true]) {
    assert.deepEqual([repairsOf(false, exposed), repairsOf(true, exposed)], [0, 1]);
  }
});
