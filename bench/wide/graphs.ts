/** Large graphs of each kind of node, and every operation on one. Times are for each node. */

import assert from "node:assert/strict";
import { expect, formatCount, type Graph, type GraphNode, open } from "../../mod.ts";
import type { Bench } from "../bench.ts";
import { VALUE } from "../cases.ts";
import { ADD_SOURCE } from "../rows/calls.ts";
import { awaited, once } from "../timing.ts";

export async function wideGraphs(bench: Bench): Promise<void> {
  const nodes = bench.scaled(10_000, 20);
  using gpu = open();
  using stream = gpu.stream();
  using buffer = gpu.malloc(8);
  using other = gpu.malloc(8);
  using total = gpu.malloc(8);
  using module = gpu.compile(ADD_SOURCE);
  const add = module.kernel("add", ["ptr", "u32", "u64"]);
  const report = (work: string, seconds: number): void =>
    bench.report({ work, value: seconds / nodes, unit: "seconds" });
  const time = <T>(work: string, run: () => T): T => {
    let result: T | undefined;
    report(work, once(() => result = run()));
    return result!;
  };
  total.memset(0);
  buffer.fill(0);

  let hostCalls = 0;
  const kinds: Record<string, (graph: Graph, after: GraphNode[]) => GraphNode> = {
    empty: (graph, after) => graph.empty({ after }),
    memset: (graph, after) => graph.memset(buffer, 1, { after }),
    fill: (graph, after) => graph.fill(buffer, VALUE, { after }),
    copy: (graph, after) => graph.copy({ from: buffer, to: other, after }),
    kernel: (graph, after) => graph.kernel(add, { grid: 1, block: 1, after }, total, 1, 1),
    host: (graph, after) => graph.host(() => hostCalls++, { after }),
  };
  for (const [kind, make] of Object.entries(kinds)) {
    using graph = gpu.graph();
    time(`${kind}: build a chain of ${formatCount(nodes)}`, () => {
      for (let i = 0, last: GraphNode[] = []; i < nodes; i++) last = [make(graph, last)];
    });
    using exec = time(`${kind}: instantiate`, () => graph.instantiate());
    report(`${kind}: run`, await awaited(() => exec.run(stream)));
    if (kind !== "kernel") continue;
    time("kernel: update", () => exec.update(graph));
    assert.equal(time("kernel: edges", () => graph.edges()).length, nodes - 1);
    time("kernel: toDot", () => graph.toDot());
    using clone = time("kernel: clone", () => graph.clone());
    time("kernel: remove", () => clone.nodes().forEach((node) => clone.remove(node)));
  }
  expect(other, VALUE);
  expect(total, BigUint64Array.of(BigInt(nodes)));
  assert.equal(hostCalls, nodes);

  const record = (): void => {
    for (let i = 0; i < nodes; i++) buffer.memset(VALUE, { stream });
  };
  using captured = time("memset: capture", () => stream.capture(record));
  assert.equal(captured.nodes().length, nodes);
}
