import assert from "node:assert/strict";
import { CheckError, open } from "../../mod.ts";
import { batchesOf, graphNotes, groupFailures } from "../../scripts/fuzz_graph/batches.ts";
import { Comparison } from "../../scripts/fuzz_graph/compare.ts";
import { generate } from "../../scripts/fuzz_graph/generate.ts";
import { allNodes, worksOf } from "../../scripts/fuzz_graph/program.ts";
import { problemOf } from "../../scripts/fuzz_graph/rules.ts";
import { check, confirm, search } from "../../scripts/fuzz_graph/search.ts";
import { format, parse } from "../../scripts/fuzz_graph/text.ts";
import { BACKEND, report, script, SOFT_GPU } from "../support.ts";

const INVALID_VALUE = 1;

/** A comparison whose device has some of its calls replaced. */
function comparing(replace = () => ({})) {
  using gpu = open();
  const { api } = gpu.backend;
  const calls = Object.entries(replace(api)).map(([name, value]) => [name, { value }]);
  const backend = { ...gpu.backend, api: Object.create(api, Object.fromEntries(calls)) };
  using wrapped = open({ backend });
  return new Comparison(wrapped, false);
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

for (
  const [name, fault, sign] of [
    ["edge", ignoredEdge, / after n/],
    ["disable", ignoredDisable, /disable n/],
    ["update", ignoredUpdate, /update \{/],
  ]
) {
  Deno.test(`search() catches an ignored ${name}, and shrinks it to at most 4 nodes`, async () => {
    using faulty = comparing(fault);
    const { finding } = search(faulty, await generate(1, 200));
    assert.ok(finding, "No difference was found");
    const text = format(finding.shrunk);
    assert.ok(allNodes(finding.shrunk.nodes).length <= 4, text);
    assert.match(text, sign);
    assert.throws(() => confirm(faulty, parse(text), finding.difference), CheckError);

    using sound = comparing();
    assert.ok(check(sound, parse(text)).launches > 0);
  });
}

Deno.test("probe() takes a refusal as a difference only if no platform may make it", () => {
  const refuse = () => INVALID_VALUE;
  using strict = comparing(() => ({
    hipGraphExecMemcpyNodeSetParams: refuse,
    hipGraphExecMemcpyNodeSetParams1D: refuse,
  }));
  const moved = (shape) =>
    parse(`n0 = copy a+0:${shape} to b+0:${shape}; launch
           set n0 = copy a+8:${shape} to b+0:${shape}; launch`);
  assert.deepEqual(strict.probe(moved("4x2/16"), 0), { launches: 1, stop: "refusal" });
  assert.match(strict.probe(moved("4"), 0).difference, /SetParams1D failed/);
});

Deno.test("probe() sees a write to a guard", () => {
  using overrunning = comparing((api) => ({
    hipGraphAddMemcpyNode1D: (node, graph, parents, count, to, from, size, kind) =>
      api.hipGraphAddMemcpyNode1D(node, graph, parents, count, to - 1n, from - 1n, size + 1n, kind),
  }));
  const { difference } = overrunning.probe(parse("n0 = copy a+4:4 to b+0:4; launch"), 0);
  assert.match(difference, /byte -1 of b/);
});

Deno.test("confirm() fails the case even if the difference does not show again", () => {
  using sound = comparing();
  const program = parse("n0 = memset8 a+0:1 7; launch");
  assert.throws(() => confirm(sound, program, "byte 0"), /did not show again.*byte 0/);
});

Deno.test("generate() repeats itself, keeps the rules, and reaches every feature", async () => {
  const programs = await generate(5, 150);
  const texts = programs.map(format);
  assert.deepEqual((await generate(5, 10)).map(format), texts.slice(0, 10));
  assert.notDeepEqual((await generate(6, 10)).map(format), texts.slice(0, 10));
  for (const [i, text] of texts.entries()) {
    assert.equal(problemOf(programs[i]), undefined, text);
    assert.equal(format(parse(text)), text);
  }
  const words = new Set(texts.join(" ").split(/[ ;]/));
  for (const word of "copy kernel slow empty child queue enable disable set update".split(" ")) {
    assert.ok(words.has(word), word);
  }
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

Deno.test("groupFailures() gives a command for a shrunk graph and for a crash", () => {
  const [first, second, third] = batchesOf(9, 450, false).map(({ name }) => name);
  const text = "n0 = memset8 a+0:1 0x07; launch";
  const groups = groupFailures([
    { name: first, status: "pass" },
    { name: second, status: "fail", notes: ["Graph 201 differed.", ...graphNotes(parse(text))] },
    { name: third, status: "crash" },
  ]);
  assert.deepEqual(groups.map(({ args }) => args), [
    ["--seed", "9", "--runs", "450", "--filter", "seed 9, graphs 401 to 450", "--print"],
    ["--graph", text],
  ]);
});

Deno.test("fuzz_graph passes a clean run, and its processes share one random seed", async () => {
  const { code, cases, stderr } = await report("fuzz_graph", [
    ...["--runs", "12", "--processes", "2", "--print"],
  ]);
  assert.equal(code, 0, JSON.stringify(cases));
  assert.ok(cases[0].bytesChecked > 0);
  assert.equal(/only the fuzzer's logic/.test(cases[0].notes[0]), BACKEND === "sim");
  const [, seed] = cases[0].name.match(/^seed (\d+), graphs 1 to 12$/);
  const drawn = (await generate(batchesOf(+seed, 12)[0].seed, 12)).map(format);
  const printed = stderr.split("\n").filter((line) => line.startsWith("n0 ="));
  assert.deepEqual(printed.sort(), [...drawn, ...drawn].sort());
});

Deno.test("fuzz_graph shrinks the same way from one seed, and --graph replays it", async () => {
  const fault = ["--backend", "sim", "--sim-fault", "drop:kernels=blit,width=any,every=1"];
  const run = (...args) =>
    report("fuzz_graph", [...fault, ...args], { env: { DENO_HIP_BACKEND: "sim" } });
  const [one, again] = await Promise.all([0, 1].map(() => run("--seed", "3", "--runs", "20")));
  assert.equal(one.code, 1);
  assert.deepEqual(again.cases[0].notes, one.cases[0].notes);
  const [, text] = one.groups[0].command.match(/--graph '(.*?)'/);
  assert.equal(parse(text).nodes.length, 1);
  const replay = await run("--graph", text);
  assert.equal(replay.code, 1);
  assert.deepEqual(replay.cases[0].mismatches, one.cases[0].mismatches);
});

Deno.test("fuzz_graph --graph refuses a bad graph as bad usage", async () => {
  const { code, stderr } = await script("fuzz_graph", ["--graph", "n0 = fill", "--list"]);
  assert.equal(code, 2);
  assert.match(stderr, /^--graph: expected .* not "fill"\n$/);
});

Deno.test({
  name: "probe() steers clear of a real bug, and finds it once it may",
  ignore: !SOFT_GPU,
  fn() {
    const program = parse("n0 = memset32 a+0:4x2/64 0x01020304; launch");
    using gpu = open();
    using steered = new Comparison(gpu, false);
    using unsteered = new Comparison(gpu, true);
    assert.equal(steered.probe(program, 0).stop, "known bug");
    assert.match(unsteered.probe(program, 0).difference, /byte 4 of a/);
  },
});
