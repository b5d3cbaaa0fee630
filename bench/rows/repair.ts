/** What a repair adds to a graph, on a runtime that needs none, and how cloning grows. */

import {
  expect,
  formatCount,
  type Gpu,
  type GraphNode,
  KNOWN_BUGS,
  type KnownBug,
  open,
  selectBackend,
} from "../../mod.ts";
import type { Bench } from "../bench.ts";
import { ahead, type Result } from "../result.ts";
import { once, onHost, sample } from "../timing.ts";
import { ADD_SOURCE } from "./calls.ts";

const BRANCHES = 2;
const ONE = { grid: 1, block: 1 };

/** Seconds for each thing done with two chains of kernels, which a repair joins into one. */
function measure(gpu: Gpu, count: number): Record<string, number> {
  using stream = gpu.stream();
  using totals = gpu.malloc(8 * BRANCHES);
  using module = gpu.compile(ADD_SOURCE);
  using graph = gpu.graph();
  const add = module.kernel("add", ["ptr", "u32", "u64"]);
  const nodes: GraphNode[] = [];
  for (let i = 0; i < count; i++) {
    const after = i < BRANCHES ? [] : [nodes[i - BRANCHES]];
    nodes.push(graph.kernel(add, { ...ONE, after }, totals.subarray(i % BRANCHES * 8), 1, 1));
  }
  using exec = graph.instantiate();
  const launch = (): void => {
    exec.launch(stream);
    stream.synchronize();
  };
  const times = {
    instantiate: sample(() => {
      using made = new DisposableStack();
      return once(() => made.use(graph.instantiate()));
    }),
    "launch and wait": onHost(launch),
    "change a node, launch and wait": onHost(() => {
      exec.setKernel(nodes[0], add, ONE, totals, 1, 1);
      launch();
    }),
  };
  totals.memset(0, { stream });
  stream.synchronize();
  launch();
  expect(totals, BigUint64Array.of(BigInt(count / BRANCHES)));
  return times;
}

export function repair(bench: Bench): void {
  const backend = selectBackend();
  const all = (Object.keys(KNOWN_BUGS) as KnownBug[]).filter((id) =>
    KNOWN_BUGS[id].repair !== "refuse"
  );
  using repaired = open({ backend: { ...backend, knownBugs: new Set(all) } });
  using plain = open({ backend, allowKnownBugs: true });
  for (const count of [10, BRANCHES * bench.scaled(5000, 5)]) {
    const [ours, theirs] = [measure(repaired, count), measure(plain, count)];
    for (const [name, value] of Object.entries(ours)) {
      const work = `${formatCount(count)} nodes, every repair: ${name}`;
      bench.report({ work, value, unit: "seconds", peers: { "with none": theirs[name] } });
    }
  }
}

/** Seconds for each node to clone a chain, less what the runtime takes. */
function ownSecondsToClone(count: number): number {
  const backend = selectBackend();
  let inRuntime = 0;
  const timed = (["hipGraphClone", "hipGraphGetNodes", "hipGraphNodeFindInClone"] as const).map(
    (name) => {
      const call = backend.api[name] as (...args: unknown[]) => number;
      const value = (...args: unknown[]): number => {
        let status = 0;
        inRuntime += once(() => status = call(...args));
        return status;
      };
      return [name, { value }];
    },
  );
  using gpu = open({
    backend: { ...backend, api: Object.create(backend.api, Object.fromEntries(timed)) },
  });
  using graph = gpu.graph();
  for (let i = 0, after: GraphNode[] = []; i < count; i++) after = [graph.empty({ after })];
  return sample(() => {
    using made = new DisposableStack();
    inRuntime = 0;
    return once(() => made.use(graph.clone())) - inRuntime;
  }, 0.5) / count;
}

export function clone(bench: Bench): void {
  const [few, many] = [bench.scaled(10_000, 100), bench.scaled(100_000, 1000)];
  const peer = `at ${formatCount(few)} nodes`;
  const result: Result = {
    work: `lib/'s own time to clone, per node, at ${formatCount(many)} nodes`,
    value: ownSecondsToClone(many),
    unit: "seconds",
    peers: { [peer]: ownSecondsToClone(few) },
  };
  bench.report({ ...result, targets: [ahead(result, peer, 0.5)] });
}
