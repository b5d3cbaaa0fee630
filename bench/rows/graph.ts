/** The whole life of a graph with many independent nodes. */

import { type Backend, type BufferView, expect, formatCount, type Gpu, open } from "../../mod.ts";
import type { Bench } from "../bench.ts";
import { VALUE } from "../cases.ts";
import { race, startPeer } from "../peer.ts";
import { ahead, type Result } from "../result.ts";
import { once, sample } from "../timing.ts";

const ROUNDS = 3;
const FEW = 1000;

/** Seconds to build, instantiate and dispose a memset node for each byte. A launch is not timed. */
function life(gpu: Gpu, buffer: BufferView, launch: boolean): number {
  let untimed = 0;
  const seconds = once(() => {
    using graph = gpu.graph();
    for (let i = 0; i < buffer.byteLength; i++) graph.memset(buffer.subarray(i, i + 1), VALUE);
    using exec = graph.instantiate();
    if (launch) untimed = once(() => (exec.launch(), gpu.synchronize()));
  });
  return seconds - untimed;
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
  return sample(() => life(gpu, buffer, false), 0.5) / nodes;
}

export async function graph(bench: Bench): Promise<void> {
  const nodes = bench.scaled(100_000, FEW);
  await using native = await startPeer(bench, "C++");
  await using bindings = await startPeer(bench, "cuda.bindings");
  using gpu = open();
  using buffer = gpu.malloc(nodes);
  buffer.memset(0);
  life(gpu, buffer, true);
  expect(buffer, VALUE);

  const peers = { "C++": native, "cuda.bindings": bindings };
  const whole: Result = {
    work: `build, instantiate and dispose ${formatCount(nodes)} nodes`,
    ...await race(ROUNDS, () => life(gpu, buffer, false), peers, ["graph", nodes]),
  };
  bench.report({ ...whole, targets: [ahead(whole, "cuda.bindings", 1)] });

  const backend = hollow(gpu.backend);
  const [many, few] = [nodes, FEW].map((count) => ownSecondsPerNode(backend, count));
  const peer = `at ${formatCount(FEW)} nodes`;
  const own: Result = {
    work: "lib/'s own time per node",
    value: many,
    unit: "seconds",
    peers: { [peer]: few },
  };
  bench.report({ ...own, targets: [ahead(own, peer, 1 / 1.5)] });
}
