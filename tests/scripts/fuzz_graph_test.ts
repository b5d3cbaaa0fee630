import assert from "node:assert/strict";
import { CheckError, open } from "../../mod.ts";
import { groupFailures, seedOf } from "../../scripts/fuzz_graph/batches.ts";
import { Comparison } from "../../scripts/fuzz_graph/compare.ts";
import { generate } from "../../scripts/fuzz_graph/generate.ts";
import { IsolatedComparison } from "../../scripts/fuzz_graph/isolated.ts";
import { predict } from "../../scripts/fuzz_graph/model.ts";
import { allNodes, worksOf } from "../../scripts/fuzz_graph/program.ts";
import { problemOf } from "../../scripts/fuzz_graph/rules.ts";
import { confirm, search } from "../../scripts/fuzz_graph/search.ts";
import { format, parse } from "../../scripts/fuzz_graph/text.ts";
import { traitsOf } from "../../scripts/fuzz_graph/traits.ts";
import { BACKEND, report, script, SOFT_GPU } from "../support.ts";

const INVALID_VALUE = 1;
const PLAIN = { delay: 0, repaired: false };
const NONE_LISTED = { listed: new Set() };
/** A test of the fuzzer's logic, which no runtime affects. */
const onSim = (name, fn) => Deno.test({ name, ignore: BACKEND !== "sim", fn });

/** A comparison on a simulator that has some of its calls replaced, and is said to have `bugs`. */
function comparing(replace = () => ({}), bugs = []) {
  using gpu = open({ backend: "sim" });
  const { api } = gpu.backend;
  const calls = Object.entries(replace(api)).map(([name, value]) => [name, { value }]);
  const changed = Object.create(api, Object.fromEntries(calls));
  return new Comparison({ ...gpu.backend, api: changed, knownBugs: new Set(bugs) }, 0);
}

/** Every node loses the edge from its last parent. */
function ignoredEdge(api) {
  const names = ["MemsetNode", "MemcpyNode", "MemcpyNode1D", "KernelNode"];
  return Object.fromEntries(names.map((name) => [
    `hipGraphAdd${name}`,
    (node, graph, parents, count, ...rest) =>
      count > 1n
        ? api[`hipGraphAdd${name}`](node, graph, parents, count - 1n, ...rest)
        : api[`hipGraphAdd${name}`](node, graph, null, 0n, ...rest),
  ]));
}

const ignoredDisable = () => ({ hipGraphNodeSetEnabled: () => 0 });
const ignoredUpdate = () => ({ hipGraphExecUpdate: () => 0 });
const ignoredWait = (api) => ({
  hipGraphAddEventWaitNode: (node, graph, parents, count) =>
    api.hipGraphAddEmptyNode(node, graph, parents, count),
});

for (
  const [name, fault, sign] of [
    ["edge", ignoredEdge, / after n/],
    ["disable", ignoredDisable, /disable n/],
    ["update", ignoredUpdate, /update \{/],
    ["wait node", ignoredWait, /wait for /],
  ]
) {
  onSim(`search() catches an ignored ${name}, and shrinks it to at most 4 nodes`, async () => {
    using faulty = comparing(fault);
    const { finding } = await search(faulty, await generate(1, 200), NONE_LISTED);
    assert.ok(finding, "No difference was found");
    const text = format(finding.shrunk);
    assert.ok(allNodes(finding.shrunk.nodes).length <= 4, text);
    assert.match(text, sign);
    assert.throws(() => confirm(faulty, finding), CheckError);

    using sound = comparing();
    assert.ok(sound.check(parse(text), PLAIN).comparisons > 0);
  });
}

onSim("search() sets a failure aside only if it is listed and the repair cures it", async () => {
  const bug = "swapping-disabled-nodes-is-ignored";
  const work = "n0 = kernel a+0:1 to b+0:1 1; n1 = kernel a+0:1 to b+1:1 2";
  const programs = [parse(`${work}; disable n0; launch; enable n0; launch`)];
  const neverEnables = (api) => ({
    hipGraphNodeSetEnabled: (exec, node, on) => on ? 0 : api.hipGraphNodeSetEnabled(exec, node, on),
  });
  const options = { listed: new Set([bug]) };
  using cured = comparing(neverEnables, [bug]);
  const { setAside, finding } = await search(cured, [...programs, ...programs], options);
  assert.deepEqual([finding, setAside.get(bug).count], [undefined, 2]);
  assert.equal(setAside.get(bug).shrunk.nodes.length, 1);

  using uncured = comparing(neverEnables);
  assert.equal((await search(uncured, programs, options)).finding.repaired, true);
  // This one has the bug's traits only until it is shrunk.
  using other = comparing(ignoredDisable, [bug]);
  assert.equal((await search(other, programs, options)).finding.repaired, false);
});

Deno.test("predict() follows the stream, disabled nodes and changes", () => {
  const program = parse(`n0 = memset16 a+0:2 0x0201; n1 = kernel a+0:2 to a+2:2 1 after n0
    stream memset8 a+2:2 10; queue; stream copy a+2:1 to a+4:1; sync
    disable n1; set n0 = memset16 a+0:2 0x0403; launch`);
  const bytes = predict(program).map(([a]) => [...a]);
  assert.deepEqual(bytes, [[1, 2, 32, 33, 32], [3, 4, 32, 33, 32]]);
});

onSim("probe() takes a refusal as a difference only if no platform may make it", () => {
  const refuse = () => INVALID_VALUE;
  using strict = comparing(() => ({
    hipGraphExecMemcpyNodeSetParams: refuse,
    hipGraphExecMemcpyNodeSetParams1D: refuse,
  }));
  const moved = (shape) =>
    parse(`n0 = copy a+0:${shape} to b+0:${shape}; launch
           set n0 = copy a+8:${shape} to b+0:${shape}; launch`);
  assert.deepEqual(strict.probe(moved("4x2/16"), PLAIN), { comparisons: 1, refused: true });
  assert.match(strict.probe(moved("4"), PLAIN).difference, /SetParams1D failed/);
});

onSim("probe() sees a write to a guard", () => {
  using overrunning = comparing((api) => ({
    hipGraphAddMemcpyNode1D: (node, graph, parents, count, to, from, size, kind) =>
      api.hipGraphAddMemcpyNode1D(node, graph, parents, count, to - 1n, from - 1n, size + 1n, kind),
  }));
  const { difference } = overrunning.probe(parse("n0 = copy a+4:4 to b+0:4; launch"), PLAIN);
  assert.match(difference, /byte -1 of b/);
});

onSim("confirm() fails the case even if the difference does not show again", () => {
  using sound = comparing();
  const finding = {
    shrunk: parse("n0 = memset8 a+0:1 7; launch"),
    outcome: { difference: "byte 0" },
  };
  assert.throws(() => confirm(sound, finding), /did not show again.*byte 0/);
});

onSim("generate() repeats itself, keeps the rules, and reaches every feature", async () => {
  const programs = await generate(5, 200);
  const texts = programs.map(format);
  assert.deepEqual((await generate(5, 10)).map(format), texts.slice(0, 10));
  assert.notDeepEqual((await generate(6, 10)).map(format), texts.slice(0, 10));
  for (const [i, text] of texts.entries()) {
    assert.equal(problemOf(programs[i]), undefined, text);
    assert.equal(format(parse(text)), text);
  }
  const words = new Set(texts.join(" ").split(/[ ;]/));
  const kinds = "copy kernel slow empty child wait record malloc";
  for (const word of `${kinds} queue sync stream enable disable set update`.split(" ")) {
    assert.ok(words.has(word), word);
  }
  assert.ok(programs.some((it) => it.captured && traitsOf(it).has("fork")));
  assert.ok(programs.some(({ nodes }) => nodes.length > 100));
  const memsets = programs.flatMap(worksOf).filter(({ kind }) => kind === "memset");
  assert.equal(new Set(memsets.map((it) => `${it.elementSize} ${it.to.rows > 1}`)).size, 6);
});

Deno.test("parse() and problemOf() say what is wrong with a graph", () => {
  const set = "n0 = memset8 a+0:4 1";
  for (
    const [text, message] of [
      ["", /no node/],
      ["n0 = memset8 z+0:4 1; launch", /expected bytes of a, b or h.* not "z\+0:4"/],
      ["n0 = child { n1 = empty", /not the end/],
      [`${set} launch`, /expected ";"/],
      [`${set}; launch; n1 = empty`, /before any of those a node/],
      [set, /last step/],
      [`capture; ${set}; disable n0; launch`, /captured graph has no "disable"/],
      ["capture; n0 = record; launch", /cannot be captured/],
      ["n0 = child { n1 = wait }; launch", /outer graph/],
      ["n0 = empty; n1 = wait for memset8 a+0:1 1; launch", /must come first/],
      ["n0 = record for memset8 a+0:1 1; n1 = empty; launch", /must come last/],
      ["n0 = malloc; launch", /needs a linear copy/],
      ["n0 = malloc for copy a+0:1 to b+0:1; update { }; launch", /allocates has no "update"/],
      [`n1 = wait for memset8 a+0:1 1; ${set}; launch`, /n1 and n0 race/],
      [`${set}; n0 = empty; launch`, /two nodes are named n0/],
      [`${set} after n1; n1 = empty; launch`, /not an earlier node/],
      [`${set}; n1 = copy a+3:1 to b+0:1; launch`, /n0 and n1 race/],
      [`${set}; n1 = child { n2 = copy a+3:1 to b+0:1 }; launch`, /n0 and n1 race/],
      [`${set}; n1 = memset8 a+4:1 1; set n1 = memset8 a+3:1 1; launch`, /n0 and n1 race/],
      [`${set}; set n0 = copy a+0:1 to b+0:1; launch`, /cannot become/],
      [`${set}; update { n4 = memset8 a+0:1 1 }; launch`, /no node n4/],
      ["n0 = empty; disable n0; launch", /needs a memset, copy or kernel/],
      ["n0 = memset32 a+2:4 1; launch", /multiples of 4/],
      ["n0 = memset8 a+0:4 256; launch", /over 8 bits/],
      ["n0 = memset8 a+0:0 1; launch", /no byte/],
      ["n0 = memset8 a+0:4x2/3 1; launch", /pitch below/],
      ["n0 = memset8 a+99999999999:4 1; launch", /reaches past/],
      ["n0 = copy a+0:4 to a+3:4; launch", /overlap/],
      ["n0 = copy a+0:4 to b+0:5; launch", /different shapes/],
    ]
  ) {
    assert.throws(() => assert.fail(problemOf(parse(text)) ?? "accepted"), { message }, text);
  }
  const interleaved = "n0 = memset8 a+0:4x2/8 1; n1 = memset8 a+4:4x2/8 2; launch";
  assert.equal(problemOf(parse(interleaved)), undefined);
});

Deno.test("groupFailures() gives a command for a shrunk graph and for a dead batch", () => {
  const graph = "n0 = memset8 a+0:1 0x07; launch";
  const groups = groupFailures([
    { name: "one", status: "pass", parameters: { seed: 9, first: 1, last: 200 } },
    {
      name: "two",
      status: "fail",
      parameters: { seed: 9, first: 201, last: 400, graph, traits: [] },
    },
    { name: "three", status: "crash", parameters: { seed: 9, first: 401, last: 450 } },
  ]);
  assert.deepEqual(groups.map(({ args }) => args), [
    ["--seed", "9", "--runs", "450", "--filter", "three", "--print"],
    ["--graph", graph],
  ]);
});

Deno.test("fuzz_graph --repaired passes", async () => {
  const { code, cases } = await report("fuzz_graph", ["--repaired", "--seed", "1", "--runs", "30"]);
  assert.equal(code, 0, JSON.stringify(cases));
  assert.deepEqual([cases[0].parameters.agreed, cases[0].parameters.setAside], [30, []]);
});

onSim("fuzz_graph's processes share one random seed", async () => {
  const { code, cases, stderr } = await report("fuzz_graph", [
    "--runs",
    "5",
    "--processes",
    "2",
    "--print",
  ]);
  assert.equal(code, 0, JSON.stringify(cases));
  const drawn = (await generate(seedOf(cases[0].parameters), 5)).map(format);
  const printed = stderr.split("\n").filter((line) => /^(n0 =|capture)/.test(line));
  assert.deepEqual(printed.sort(), [...drawn, ...drawn].sort());
});

onSim("fuzz_graph shrinks a planted fault, and --graph replays it", async () => {
  const fault = ["--sim-fault", "drop:kernels=blit,width=any,every=1"];
  const one = await report("fuzz_graph", [...fault, "--seed", "3", "--runs", "20"]);
  assert.equal(one.code, 1);
  const { graph } = one.cases[0].parameters;
  assert.ok(one.groups[0].command.includes(`--graph '${graph}'`));
  assert.equal(parse(graph).nodes.length, 1);
  const replay = await report("fuzz_graph", [...fault, "--graph", graph]);
  assert.equal(replay.code, 1);
  assert.deepEqual(replay.cases[0].mismatches, one.cases[0].mismatches);
});

onSim("fuzz_graph --graph refuses a bad graph as bad usage", async () => {
  const { code, stderr } = await script("fuzz_graph", ["--graph", "n0 = fill", "--list"]);
  assert.equal(code, 2);
  assert.match(stderr, /^--graph: expected .* not "fill"\n$/);
});

Deno.test({
  name: "search() shrinks a real crash and real wrong bytes, and names their listed bugs",
  ignore: !SOFT_GPU,
  async fn() {
    using gpu = open();
    const { knownBugs: listed } = gpu.backend;
    const idle = Array.from({ length: 16 }, (_, i) => `n${i + 2} = empty`).join("; ");
    const [crash, text] = listed.has("child-among-many-branches-crashes")
      ? [
        "child-among-many-branches-crashes",
        `n0 = child { n1 = kernel a+0:1 to b+0:1 1 }; ${idle}`,
      ]
      : [
        "capture-wait-cycle-crashes",
        `capture; n0 = empty; n1 = memset8 a+0:1 1; n2 = memset8 a+1:1 1
         n3 = memset8 a+2:1 1 after n1 n2; n4 = memset8 a+3:1 1 after n2 n3; n5 = empty after n4`,
      ];
    const programs = [text, "n0 = empty; n1 = memset32 a+0:4x2/64 7"].map((it) =>
      parse(`${it}; launch`)
    );
    await using apart = new IsolatedComparison(gpu);
    assert.equal((await apart.probe(programs[0], PLAIN)).fatal, true);
    const { setAside, finding } = await search(apart, programs, { listed });
    assert.equal(finding, undefined);
    assert.deepEqual([...setAside.keys()], [crash, "pitched-memset-node-overruns"]);
    assert.deepEqual(
      [...setAside.values()].map(({ shrunk }) => shrunk.nodes.length < parse(text).nodes.length),
      [true, true],
    );
  },
});
