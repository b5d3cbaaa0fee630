/**
 * `hipGraphNodeSetEnabled`, after HIP's test hipGraphNodeSetEnabled.cc. The runner disposes
 * whatever a case makes, so the helpers here leave that to it.
 */

import {
  type BufferView,
  type Case,
  type CaseContext,
  expect,
  expectEqual,
  expectStatus,
  type Gpu,
  type Graph,
  type GraphExec,
  type GraphNode,
  type NodeKind,
  run,
  type Scenario,
  scenario,
} from "../mod.ts";

const N = 1024;
const BYTES = 4 * N;
const GUARD_BYTES = 16;
const HOST_POISON = 0x20;
const INT_MAX = 2 ** 31 - 1;

const A = Int32Array.from({ length: N }, (_, i) => 3 + i);
const B = Int32Array.from({ length: N }, (_, i) => 5000 + 7 * i);
const squares = (input: Int32Array): Int32Array => input.map((x) => x * x);

const SOURCE = `
extern "C" __global__ void square(const int* input, int* output, unsigned long long n) {
  unsigned long long i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) output[i] = input[i] * input[i];
}`;

function addSquare(
  gpu: Gpu,
  graph: Graph,
  from: BufferView,
  to: BufferView,
  after: GraphNode[],
): GraphNode {
  const square = gpu.compile(SOURCE).kernel("square", ["ptr", "ptr", "u64"]);
  return graph.kernel(square, { grid: N / 256, block: 256, after }, from, to, N);
}

/** Only kernel, copy and memset nodes can be turned off. */
function kindOfNode(kind: NodeKind): Case {
  return ({ gpu }) => {
    const [a, b, c] = [0, 1, 2].map(() => gpu.malloc(BYTES));
    const [graph, child, event] = [gpu.graph(), gpu.graph(), gpu.event()];
    graph.copy({ from: A, to: a });
    // The other kinds need no compiler, so they do without this node.
    if (kind === "kernel") addSquare(gpu, graph, a, c, []);
    graph.memset(b, 7);
    graph.empty();
    graph.host(() => {});
    graph.record(event);
    graph.wait(event);
    child.copy({ from: B, to: b });
    graph.child(child);
    const exec = graph.instantiate();

    const node = graph.nodes().find((one) => one.kind === kind)!;
    if (kind !== "kernel" && kind !== "copy" && kind !== "memset") {
      const status = gpu.raw.hipGraphNodeSetEnabled(exec.handle, node.handle, 1);
      return expectStatus(status, "hipErrorInvalidValue");
    }
    for (const enabled of [true, false, true]) {
      exec.setEnabled(node, enabled);
      expectEqual(exec.isEnabled(node), enabled, "Whether the node is enabled");
    }
  };
}

/** A graph from `input` to `output`, and what it gives with one of its nodes on and off. */
interface Pipeline {
  node: GraphNode;
  last: GraphNode;
  enabled: ArrayBufferView | number;
  /** Absent if `output` is then never written. */
  disabled?: ArrayBufferView;
}
type Build = (gpu: Gpu, graph: Graph, input: BufferView, output: BufferView) => Pipeline;

const kernelPipeline: Build = (gpu, graph, input, output) => {
  const node = addSquare(gpu, graph, input, output, [graph.copy({ from: A, to: input })]);
  return { node, last: node, enabled: squares(A) };
};

const memsetPipeline: Build = (_gpu, graph, input, output) => {
  const node = graph.memset(input, 9, { after: [graph.copy({ from: A, to: input })] });
  const last = graph.copy({ from: input, to: output, after: [node] });
  return { node, last, enabled: 9, disabled: A };
};

const copyPipeline: Build = (gpu, graph, input, output) => {
  const node = graph.copy({ from: B, to: input, after: [graph.copy({ from: A, to: input })] });
  const last = addSquare(gpu, graph, input, output, [node]);
  return { node, last, enabled: squares(B), disabled: squares(A) };
};

/** Launches one executable graph with its node in each of these states in turn. */
function launches(build: Build, ...states: boolean[]): Case {
  return ({ gpu, poison }) => {
    const [input, padded] = [gpu.malloc(BYTES), gpu.malloc(BYTES + GUARD_BYTES)];
    const output = padded.subarray(0, BYTES);
    const host = new Uint8Array(BYTES);
    const [graph, stream] = [gpu.graph(), gpu.stream()];
    const pipeline = build(gpu, graph, input, output);
    graph.copy({ from: output, to: host, after: [pipeline.last] });
    const exec = graph.instantiate();

    for (const [launch, enabled] of states.entries()) {
      const expected = enabled ? pipeline.enabled : pipeline.disabled;
      if (launch > 0) exec.setEnabled(pipeline.node, enabled);
      expectEqual(exec.isEnabled(pipeline.node), enabled, "Whether the node is enabled");
      poison(input);
      const poisoned = poison(padded, { avoid: expected });
      host.fill(HOST_POISON);
      exec.launch(stream);
      stream.synchronize();
      if (expected === undefined) poisoned.expectUntouched();
      else poisoned.expect(output, expected);
      expect(host, expected ?? poisoned.byte);
    }
  };
}

interface Fixture {
  graph: Graph;
  exec: GraphExec;
  first: GraphNode;
  /** Added after the graph was instantiated. */
  late: GraphNode;
  foreign: GraphNode;
}

/** Makes a valid raw call, but for what `change` does to the objects or returns in their place. */
function negative(
  change: (fixture: Fixture) => { exec?: bigint; node?: bigint; enabled?: number } | void,
  expected: "hipSuccess" | "hipErrorInvalidValue" = "hipErrorInvalidValue",
): (context: CaseContext) => void {
  return ({ gpu }) => {
    const [a, b] = [gpu.malloc(BYTES), gpu.malloc(BYTES)];
    const graph = gpu.graph();
    const first = graph.copy({ from: A, to: a });
    const second = graph.copy({ from: B, to: b });
    const join = graph.memset(a, 0, { after: [first, second] });
    const exec = graph.instantiate();
    const late = graph.copy({ from: a, to: new Uint8Array(BYTES), after: [join] });
    const foreign = gpu.graph().copy({ from: A, to: a });

    const valid = { exec: exec.handle, node: first.handle, enabled: 1 };
    const call = { ...valid, ...change({ graph, exec, first, late, foreign }) };
    expectStatus(gpu.raw.hipGraphNodeSetEnabled(call.exec, call.node, call.enabled), expected);
  };
}

function afterDestroying(destroy: (fixture: Fixture) => void): Case {
  return {
    isolated: true,
    run(context) {
      if (!context.gpu.backend.detectsDestroyedHandles) {
        context.skip("This platform leaves the use of a destroyed handle undefined.");
      }
      negative(destroy)(context);
    },
  };
}

export const graphNodeEnabledScenario: Scenario = scenario({
  name: "graph_node_enabled",
  description: "hipGraphNodeSetEnabled turns nodes off and on, and refuses bad arguments.",
  cases: () => ({
    "state of a kernel node": kindOfNode("kernel"),
    "state of a memcpy node": kindOfNode("copy"),
    "state of a memset node": kindOfNode("memset"),
    "host node refused": kindOfNode("host"),
    "empty node refused": kindOfNode("empty"),
    "child graph node refused": kindOfNode("child"),
    "event wait node refused": kindOfNode("wait"),
    "event record node refused": kindOfNode("record"),

    "kernel disabled": launches(kernelPipeline, true, false),
    "kernel enabled again": launches(kernelPipeline, true, false, true),
    "memset never disabled": launches(memsetPipeline, true),
    "memset disabled": launches(memsetPipeline, true, false),
    "memset enabled again": launches(memsetPipeline, true, false, true),
    "memcpy never disabled": launches(copyPipeline, true),
    "memcpy disabled": launches(copyPipeline, true, false),
    "memcpy enabled again": launches(copyPipeline, true, false, true),

    "null executable": negative(() => ({ exec: 0n })),
    "executable never instantiated": negative(() => ({ exec: 0n })),
    "null node": negative(() => ({ node: 0n })),
    "node never added": negative(() => ({ node: 0n })),
    "enabled is INT_MAX": negative(() => ({ enabled: INT_MAX }), "hipSuccess"),
    "node of another graph": negative(({ foreign }) => ({ node: foreign.handle })),
    "node added after instantiation": negative(({ late }) => ({ node: late.handle })),
    "destroyed node": afterDestroying(({ graph, first }) => graph.remove(first)),
    "destroyed graph": afterDestroying(({ graph }) => graph[Symbol.dispose]()),
    "destroyed executable": afterDestroying(({ exec }) => exec[Symbol.dispose]()),
  }),
});

if (import.meta.main) await run(graphNodeEnabledScenario, import.meta.url);
