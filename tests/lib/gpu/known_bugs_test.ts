/** Each known bug's smallest case, which checks for the right result. */

import assert from "node:assert/strict";
import { open } from "../../../mod.ts";
import { SOFT_GPU } from "../../support.ts";
import { assertBytes, attempt, bufferOf, isRefusal, kernels, ONE } from "./helpers.ts";

/** What a case starts from. A case also runs in a new process, so it uses nothing else here. */
function rig(gpu) {
  const { late, move, slowly } = kernels(gpu);
  const [graph, stream, buffer] = [
    gpu.graph(),
    gpu.stream(),
    bufferOf(gpu, 0, 0, 0, 0, 0, 0, 0, 0),
  ];
  return {
    gpu,
    graph,
    stream,
    buffer,
    slowSeven: (into, ...after) => into.kernel(late, { ...ONE, after }, buffer, 7, slowly * 3),
    passOn: (into, ...after) => into.kernel(move, { ...ONE, after }, buffer.subarray(1), buffer),
    follow(from, to, event = gpu.event()) {
      event.record(from);
      to.wait(event);
    },
    async gives(expected, exec = graph.instantiate()) {
      await exec.run(stream);
      assertBytes(buffer.subarray(0, expected.length), expected);
    },
  };
}

/** Bugs that show every time. */
const CERTAIN = {
  "pitched-memset-node-overruns": ({ graph, buffer, gives }) => {
    graph.memset(buffer.pitched({ pitchBytes: 4, widthBytes: 2, height: 2 }), 1, {
      elementSize: 2,
    });
    return gives([1, 0, 0, 0, 1, 0, 0, 0]);
  },
  "memset-node-writes-element-size": ({ graph, buffer, gives }) => {
    graph.memset(buffer.pitched({ pitchBytes: 2, widthBytes: 1, height: 2 }), 9);
    return gives([9, 0, 9, 0]);
  },
  "3d-memset-ignores-slice-pitch": ({ buffer }) => {
    buffer.pitched({ pitchBytes: 2, height: 2, depth: 2 }).region({ height: 1 }).memset(1);
    assertBytes(buffer, [1, 1, 0, 0, 1, 1, 0, 0]);
  },
  "captured-3d-memset": ({ buffer, stream, gives }) => {
    const box = buffer.pitched({ pitchBytes: 2, widthBytes: 1, height: 2, depth: 2 });
    const graph = stream.capture(() => box.region({ height: 1 }).memset(1, { stream }));
    return gives([1, 0, 0, 0, 1, 0, 0, 0], graph.instantiate());
  },
  "captured-pitched-memset-is-lost": ({ buffer, stream, gives }) => {
    const box = buffer.pitched({ pitchBytes: 2, widthBytes: 1, height: 2, depth: 2 });
    const graph = stream.capture(() => box.memset(1, { stream }));
    return gives([1, 0, 1, 0, 1, 0, 1, 0], graph.instantiate());
  },
  "capture-wait-cycle-crashes": ({ gpu, stream, follow }) => {
    const side = gpu.stream();
    const graph = stream.capture(() => [follow(stream, side), follow(side, side)]);
    assert.deepEqual(graph.nodes(), []);
  },
  "repeated-capture-wait-fails": ({ gpu, stream, buffer, follow, gives }) => {
    const side = gpu.stream();
    const graph = stream.capture(() => {
      buffer.memset(1, { stream });
      follow(stream, side);
      follow(side, stream);
      buffer.memset(2, { stream });
    });
    return gives([2], graph.instantiate());
  },
  "captured-event-keeps-old-nodes": ({ gpu, stream, buffer, follow, gives }) => {
    const [side, event] = [gpu.stream(), gpu.event()];
    stream.capture(() => [buffer.memset(1, { stream }), event.record(stream)]);
    const graph = stream.capture(() => {
      follow(stream, side, event);
      buffer.memset(2, { stream: side });
      follow(side, stream);
    });
    return gives([2], graph.instantiate());
  },
  "empty-child-graph-crashes": ({ gpu, graph, gives }) => {
    graph.child(gpu.graph(), { after: [graph.child(gpu.graph())] });
    return gives([0]);
  },
  "child-graph-update-is-ignored": ({ gpu, buffer, gives }) => {
    const around = (value) => gpu.graph().child(gpu.graph().fill(buffer, value).graph).graph;
    const exec = around(1).instantiate();
    exec.update(around(2));
    return gives([2], exec);
  },
};

/** Races, and bugs that some of the refused versions or machines escape. */
const UNCERTAIN = {
  "pinned-memset-fills-one-row": ({ gpu }) => {
    const host = gpu.mallocHost(4);
    host.bytes.fill(0);
    host.pitched({ pitchBytes: 2, widthBytes: 1, height: 2 }).memset(1);
    assertBytes(host, [1, 0, 1, 0]);
  },
  "deep-graph-crashes": ({ graph }) => {
    for (let i = 0, after = []; i <= 30_000; i++) after = [graph.empty({ after })];
    assert.ok(graph.instantiate().handle);
  },
  "fork-loses-edges": ({ graph, slowSeven, passOn, gives }) => {
    const [first, slow] = [graph.empty(), slowSeven(graph)];
    graph.empty({ after: [slow] });
    passOn(graph, first, slow);
    return gives([7, 7]);
  },
  "wide-fork-loses-edges": ({ graph, slowSeven, passOn, gives }) => {
    const [slow, other] = [slowSeven(graph), graph.empty()];
    for (let i = 0; i < 5; i++) graph.empty({ after: i === 1 ? [slow, other] : [slow] });
    passOn(graph, slow);
    return gives([7, 7]);
  },
  "child-graph-loses-order": ({ gpu, graph, slowSeven, passOn, gives }) => {
    const child = graph.child(slowSeven(gpu.graph()).graph);
    graph.empty({ after: [child] });
    passOn(graph, child);
    return gives([7, 7]);
  },
  "host-copy-node-loses-order": ({ graph, slowSeven, passOn, gives }) => {
    const after = [slowSeven(graph)];
    graph.empty({ after });
    passOn(graph, graph.copy({ from: new Uint8Array(1), to: new Uint8Array(1), after }));
    return gives([7, 7]);
  },
  "record-node-waits-for-one": ({ gpu, graph, slowSeven, passOn, gives }) => {
    const after = [graph.empty(), passOn(graph), slowSeven(graph)];
    passOn(graph, graph.record(gpu.event(), { after }));
    return gives([7, 7]);
  },
  "disabled-node-loses-order": ({ graph, buffer, slowSeven, passOn, gives }) => {
    const after = [slowSeven(graph)];
    graph.empty({ after });
    const disabled = graph.memset(buffer, 1, { after });
    passOn(graph, disabled);
    const exec = graph.instantiate();
    exec.setEnabled(disabled, false);
    return gives([7, 7], exec);
  },
  "disabled-copy-loses-order": ({ graph, buffer, slowSeven, passOn, gives }) => {
    const after = [slowSeven(graph)];
    graph.empty({ after });
    const disabled = graph.copy({ from: new Uint8Array(1), to: buffer, after });
    passOn(graph, disabled);
    const exec = graph.instantiate();
    exec.setEnabled(disabled, false);
    return gives([7, 7], exec);
  },
};

Deno.test("a shorter chain is too deep in a graph with branches and a host node", () => {
  using gpu = openWith(["deep-graph-crashes"]);
  using graph = gpu.graph();
  for (let i = 0, after = []; i <= 10_000; i++) after = [graph.empty({ after })];
  graph.host(() => {});
  assert.throws(() => graph.instantiate(), /Known bug deep-graph-crashes/);
});

/** The backend under test, said to have only these bugs. */
function openWith(bugs) {
  using gpu = open();
  return open({ backend: { ...gpu.backend, knownBugs: new Set(bugs) } });
}

for (const [bug, body] of Object.entries({ ...CERTAIN, ...UNCERTAIN })) {
  Deno.test(`${bug} is refused where it exists, and only there`, async () => {
    using claiming = openWith([bug]);
    const message = RegExp(`^Known bug ${bug} in HIP .*allowKnownBugs`);
    await assert.rejects(async () => await body(rig(claiming)), { name: "TypeError", message });

    using gpu = open();
    if (!gpu.backend.knownBugs.has(bug)) {
      try {
        await body(rig(gpu));
      } catch (error) {
        assert.ok(isRefusal(error) && !message.test(error.message), error);
      }
    } else if (SOFT_GPU) {
      const { code, stderr } = await attempt(
        `() => (${body})((${rig})(open({ allowKnownBugs: true })))`,
      );
      assert.doesNotMatch(stderr, /Known bug|ReferenceError|SyntaxError/);
      if (bug in CERTAIN) assert.notEqual(code, 0, "The bug did not show");
    }
  });
}
