/** The whole life of a graph with many independent nodes. */

import assert from "node:assert/strict";
import {
  type Backend,
  type BufferView,
  expect,
  formatCount,
  type Gpu,
  type Graph,
  type GraphExec,
  open,
  selectBackend,
} from "../../mod.ts";
import type { Bench } from "../bench.ts";
import { VALUE } from "../cases.ts";
import { type Peer, race, startPeer } from "../peer.ts";
import { ahead, type Result } from "../result.ts";
import { median, once, sample } from "../timing.ts";

const NODES = 100_000;
const FEW = 1000;

type Kind = "empty" | "memset";

/**
 * Seconds to build, instantiate and dispose a node for each byte of a buffer, and how many of them
 * went on instantiating. `verify` is not timed.
 */
function life(
  gpu: Gpu,
  buffer: BufferView,
  kind: Kind,
  verify?: (graph: Graph, exec: GraphExec) => void,
): { seconds: number; instantiating: number } {
  let [instantiating, verifying] = [0, 0];
  const seconds = once(() => {
    using graph = gpu.graph();
    for (let i = 0, nodes = buffer.byteLength; i < nodes; i++) {
      if (kind === "empty") graph.empty();
      else graph.memset(buffer.subarray(i, i + 1), VALUE);
    }
    const start = performance.now();
    using exec = graph.instantiate();
    instantiating = (performance.now() - start) / 1000;
    if (verify) verifying = once(() => verify(graph, exec));
  });
  return { seconds: seconds - verifying, instantiating };
}

async function compare(
  bench: Bench,
  kind: Kind,
  nodes: number,
  rounds: number,
  peers: Record<string, Peer>,
): Promise<void> {
  using gpu = open();
  using buffer = gpu.malloc(nodes);
  const verify = (graph: Graph, exec: GraphExec): void => {
    buffer.memset(0);
    exec.launch();
    expect(buffer, kind === "empty" ? 0 : VALUE);
    assert.equal(graph.nodes().length, nodes);
  };
  const instantiations: number[] = [];
  const ours = (): number => {
    // A launch makes the disposal dearer than the peers', so only one round has it.
    const first = instantiations.length === 0;
    const { seconds, instantiating } = life(gpu, buffer, kind, first ? verify : undefined);
    instantiations.push(instantiating);
    return seconds;
  };
  const result: Result = {
    work: `build, instantiate and dispose ${formatCount(nodes)} ${kind} nodes`,
    ...await race(rounds, ours, peers, [`${kind}_nodes`, nodes]),
  };
  const judged = nodes === bench.scaled(NODES, FEW);
  bench.report({ ...result, targets: judged ? [ahead(result, "cuda.bindings", 1)] : [] });
  bench.report({ work: "of which, instantiating", value: median(instantiations), unit: "seconds" });
}

/** The same backend with graph calls that do nothing, which leaves only lib/'s own time. */
function hollow(backend: Backend): Backend {
  const calls = ["Create", "AddMemsetNode", "Instantiate", "ExecDestroy", "Destroy"];
  const nothing = calls.map((name) => [`hipGraph${name}`, { value: () => 0 }]);
  return { ...backend, api: Object.create(backend.api, Object.fromEntries(nothing)) };
}

function ownSecondsPerNode(backend: Backend, nodes: number): number {
  using gpu = open({ backend });
  using buffer = gpu.malloc(nodes);
  return sample(() => life(gpu, buffer, "memset").seconds, 0.5) / nodes;
}

export async function graph(bench: Bench): Promise<void> {
  const nodes = bench.scaled(NODES, FEW);
  await using native = await startPeer(bench, "C++");
  await using bindings = await startPeer(bench, "cuda.bindings");
  const peers = { "C++": native, "cuda.bindings": bindings };
  await compare(bench, "empty", nodes, 5, peers);
  await compare(bench, "memset", nodes / 20 | 0, 5, peers);

  const backend = hollow(selectBackend());
  const [many, few] = [nodes, FEW].map((count) => ownSecondsPerNode(backend, count));
  const peer = `at ${formatCount(FEW)} nodes`;
  const own: Result = {
    work: "lib/'s own time per memset node",
    value: many,
    unit: "seconds",
    peers: { [peer]: few },
  };
  bench.report({ ...own, targets: [ahead(own, peer, 1 / 1.5)] });
}

/** NVIDIA's driver takes time that grows with the square of their number to instantiate these. */
export async function memsetGraph(bench: Bench): Promise<void> {
  await using bindings = await startPeer(bench, "cuda.bindings");
  await compare(bench, "memset", bench.scaled(NODES, FEW), 1, { "cuda.bindings": bindings });
}
