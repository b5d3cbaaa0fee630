import assert from "node:assert/strict";
import { Graph, open } from "../../mod.ts";
import { parseDump } from "../../scripts/check_graph/dump.ts";
import { shrink } from "../../scripts/check_graph/shrink.ts";
import { Bench } from "../../scripts/check_graph/stand_in.ts";
import { Survey } from "../../scripts/check_graph/survey.ts";
import { allNodes, type Topology } from "../../scripts/check_graph/topology.ts";
import { recurs } from "../../scripts/check_graph/witness.ts";
import { report, script, temporaryFolder } from "../support.ts";

const FIXTURES = new URL("./fixtures/dumps/", import.meta.url).pathname;
const fixture = (name: string): string => Deno.readTextFileSync(FIXTURES + name);
const kinds = (graph: Topology): string => allNodes(graph).map(({ kind }) => kind).join(" ");

const KNOWN = (() => {
  using gpu = open();
  return gpu.backend.knownBugs;
})();

// The files named for a version of HIP were written by it, from programs that hipcc built.
Deno.test("parseDump() reads what HIP writes with each flag, also with CRLF and a BOM", () => {
  for (const { name } of Deno.readDirSync(FIXTURES)) {
    if (!name.startsWith("roots")) continue;
    const { nodes, edges } = parseDump(fixture(name));
    const symbols = new Map(nodes.map(({ id, symbol }) => [id, symbol]));
    assert.deepEqual(edges.map((ends) => ends.map((id) => symbols.get(id)).join(" ")), [
      "_Z6load_aPi _Z7combinePi",
      "_Z6load_bPi _Z7combinePi",
    ], name);
    const saved = `\ufeff${fixture(name).replaceAll("\n", "\r\n")}`;
    assert.deepEqual(parseDump(saved), { nodes, edges });
  }
  for (const name of ["kinds-6.4.3-flags-0.dot", "kinds-7.2.4-flags-1.dot"]) {
    const graph = parseDump(fixture(name));
    assert.equal(
      kinds(graph),
      "kernel memset copy copy copy empty child kernel kernel kernel host record wait malloc free " +
        "copy child kernel kernel kernel",
    );
    assert.deepEqual([graph.edges.length, graph.nodes[2].byteLength], [15, 64]);
  }
});

Deno.test("parseDump() reads CUDA's format, in which child nodes can share a graph", () => {
  const graph = parseDump(fixture("cuda.dot"));
  assert.equal(kinds(graph), "kernel copy child kernel child kernel other");
  assert.equal(new Set(allNodes(graph).map(({ id }) => id)).size, 7);
  const [kernel, copy] = graph.nodes;
  assert.deepEqual([kernel.symbol, copy.direction, copy.byteLength], ["_Z4axpyPf", "DtoH", 65536]);
});

Deno.test("parseDump() reads toDot()", () => {
  using gpu = open();
  const [graph, inner, buffer] = [gpu.graph(), gpu.graph(), gpu.malloc(65536)];
  const add = gpu.compile('extern "C" __global__ void add() {}').kernel("add", []);
  const after = [graph.kernel(add, { grid: 2, block: 64 }), graph.memset(buffer, 1)];
  graph.copy({ from: buffer, to: new Uint8Array(65536), after });
  inner.empty();
  graph.child(inner);
  const parsed = parseDump(graph.toDot());
  assert.equal(kinds(parsed), "kernel memset copy child kernel");
  assert.deepEqual(parsed.edges, [["n0", "n2"], ["n1", "n2"]]);
  const [kernel, , copy] = parsed.nodes;
  assert.deepEqual([kernel.symbol, copy.direction, copy.byteLength], ["add", "DtoH", 65536]);
});

Deno.test("parseDump() says what is wrong with a file", () => {
  const whole = fixture("roots-7.2.4-flags-4.dot").trimEnd();
  for (let length = "digraph".length; length < whole.length; length++) {
    assert.throws(() => parseDump(whole.slice(0, length)), /cut short/, whole.slice(0, length));
  }
  const many = Array.from({ length: 501 }, (_, n) => n);
  const cluster = (n: number, label: string) =>
    `subgraph cluster_${n} { label="graph_${n}" n${n} [label="${label}"] }`;
  for (
    const [text, message] of [
      [" \n", /empty/],
      ['{"schema": 1}', /not a graph/],
      ["digraph { a -> }", /not valid DOT, at line 1/],
      ["graph { a -- b }", /not a digraph/],
      ["digraph {}", /no nodes/],
      ["digraph { d; a -> b -> c -> b; c -> d }", /cycle, through [bc]$/],
      [`digraph { ${cluster(1, "graph_2")} ${cluster(2, "graph_2")} }`, /in a cycle/],
      [`digraph { ${cluster(1, "a")} ${cluster(2, "b")} }`, /several graphs/],
      [`digraph { {a${many.join(" a")}} -> {b${many.join(" b")}} }`, /over 250,000 edges/],
    ] as const
  ) assert.throws(() => parseDump(text), { name: "UsageError", message });
});

Deno.test("check_graph.ts refuses bad input in one line, and never writes over the dump", async () => {
  using folder = temporaryFolder();
  const [cut, huge] = [`${folder.path}/cut.dot`, `${folder.path}/huge.dot`];
  Deno.writeTextFileSync(cut, "digraph { a -> b");
  Deno.writeTextFileSync(huge, "");
  Deno.truncateSync(huge, 2 ** 30);
  for (
    const [args, message] of [
      [[cut], /cut\.dot: it is cut short, at line 1/],
      [[huge], /over the limit of 32 MiB/],
      [[`${folder.path}/absent.dot`], /absent\.dot: No such file/],
      [[cut, "--markdown", cut], /it is an input/],
    ] as const
  ) {
    const { code, stdout, stderr } = await script("check_graph", [...args]);
    assert.deepEqual([code, stdout], [2, ""]);
    assert.match(stderr.replace(/^\.\.\. .*\n/gm, ""), RegExp(`^.*${message.source}.*\n$`));
  }
});

/** Makes the library leave out the edges that join these two kinds of node. */
function losingEdges(from: string, to: string): Disposable {
  const { addEdge } = Graph.prototype;
  Graph.prototype.addEdge = function (a, b) {
    if (a.kind !== from || b.kind !== to) addEdge.call(this, a, b);
  };
  return { [Symbol.dispose]: () => void (Graph.prototype.addEdge = addEdge) };
}

Deno.test("a lost edge is found and shrunk, whichever kinds of node it joins", async () => {
  using gpu = open({ allowKnownBugs: true });
  const bench = new Bench(gpu);
  for (
    const [label, from, to, later] of [
      ["memset", "kernel", "memset", "c"],
      ["copy 4 bytes, device to pinned", "kernel", "copy", "c"],
      ["memset", "memset", "kernel", "d"],
      ["empty", "empty", "kernel", "d"],
    ]
  ) {
    const graph = parseDump(`digraph { a -> b -> c -> d -> e; c [label="2: ${label}"] }`);
    using _fault = losingEdges(from, to);
    using survey = new Survey(bench, graph);
    const found = await survey.search(() => {});
    assert.ok(found?.later === later || found?.later === "d", `${from} to ${to}`);
    const { topology } = await shrink(found, (trial) => recurs(bench, trial), () => {});
    assert.ok(topology.nodes.length <= 3 && topology.nodes.some(({ id }) => id === "c"));
  }
});

Deno.test("the pairs that are watched grow no faster than nodes and edges", () => {
  using gpu = open();
  const names = (prefix: string) => Array.from({ length: 500 }, (_, n) => prefix + n).join(" ");
  const graph = parseDump(
    `digraph { {${names("a")}} -> hub -> {${names("b")}}; hub [label="0: empty"] }`,
  );
  using survey = new Survey(new Bench(gpu), graph);
  assert.ok(survey.pairs.length < 6 * (graph.nodes.length + graph.edges.length));
  const watched = survey.pairs.filter(({ later }) => later!.startsWith("b"));
  assert.equal(new Set(watched.flatMap(({ earlier, later }) => [earlier, later])).size, 1000);
});

Deno.test("check_graph.ts passes a chain of every kind, and says what that does not show", async () => {
  using folder = temporaryFolder();
  const labels = "kernel host record wait malloc empty free child batch kernel".split(" ")
    .concat(["copy 64 KiB, pinned to device", "copy 4 bytes, device to pinned"]);
  const nodes = labels.map((label, n) => `${n} [label="${n}: ${label}"]`).join("\n");
  const path = `${folder.path}/chain.dot`;
  Deno.writeTextFileSync(path, `digraph { ${nodes} ${[...labels.keys()].join(" -> ")} }`);
  const { code, cases: [{ notes, reason }] } = await report("check_graph", [path]);
  assert.equal(code, 0, reason);
  assert.match(notes.join("\n"), /stood in for: .*BATCH\.\nYour kernels never ran/);
});

Deno.test("check_graph.ts fails two roots just where the bug is listed, and exports it", async () => {
  using folder = temporaryFolder();
  const [cpp, issue] = [`${folder.path}/repro.cpp`, `${folder.path}/issue.md`];
  const isListed = KNOWN.has("second-root-starts-early");
  const outputs = isListed ? ["--emit-cpp", cpp, "--markdown", issue] : [];
  const { code, advice, cases: [found] } = await report(
    "check_graph",
    [`${FIXTURES}roots-7.2.4-flags-0.dot`, ...outputs],
    { env: isListed ? { CXX: "false" } : {} },
  );
  assert.equal(code, Number(isListed), found.reason);
  if (!isListed) return;
  assert.deepEqual([found.knownBug, advice.kind], ["second-root-starts-early", "runtime-bug"]);
  assert.match(found.reason, /^graph_0_node_[01] \(kernel _Z6load_[ab]Pi\) did not wait for the/);
  assert.equal(found.parameters.shrunk.topology.nodes.length, 2);
  assert.equal(Deno.readTextFileSync(cpp).match(/hipGraphAddKernelNode\(/g)?.length, 2);
  assert.match(Deno.readTextFileSync(issue), /check_graph\.ts \S+\.dot --emit-cpp[^]*```cpp\n/);
});

Deno.test("check_graph.ts finds a memset node's value overwritten just where that is listed", async () => {
  using folder = temporaryFolder();
  Deno.writeTextFileSync(`${folder.path}/g.dot`, 'digraph { a -> b -> c; b [label="1: memset"] }');
  const { cases: [found] } = await report("check_graph", [`${folder.path}/g.dot`]);
  const id = "memset-node-value-is-overwritten";
  assert.deepEqual(
    [found.status, found.knownBug, found.reason],
    KNOWN.has(id)
      ? ["fail", id, "b (memset) wrote the wrong bytes, or none."]
      : ["pass", undefined, undefined],
  );
});

Deno.test("check_graph.ts shrinks a graph that crashes the runtime", {
  ignore: !KNOWN.has("child-among-many-branches-crashes") || !Deno.env.has("DENO_HIP_TEST_LONG"),
}, async () => {
  using folder = temporaryFolder();
  const branches = Array.from({ length: 24 }, (_, n) => `b${n}`).join(" ");
  const path = `${folder.path}/g.dot`;
  Deno.writeTextFileSync(path, `digraph { a -> {c ${branches}}; c [label="1: child"] }`);
  const { cases: [{ reason, knownBug, parameters }] } = await report("check_graph", [path]);
  assert.match(reason, /ends the process with SIG/);
  assert.equal(knownBug, "child-among-many-branches-crashes");
  assert.ok(parameters.shrunk.topology.nodes.length < 20);
});
