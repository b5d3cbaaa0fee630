import assert from "node:assert/strict";
import { open } from "../../mod.ts";
import { CALLS } from "../../scripts/sweep/calls.ts";
import { nameOf, STYLES } from "../../scripts/sweep/point.ts";
import { points } from "../../scripts/sweep/points.ts";
import { BACKEND, report, SOFT_GPU } from "../support.ts";

const LONG = Deno.env.get("DENO_HIP_TEST_LONG") === "1";

Deno.test("the sweep reaches every style, and every memset function in HIP's table", () => {
  const all = points(304, false);
  assert.equal(new Set(all.map(nameOf)).size, all.length);
  assert.deepEqual(new Set(all.map(({ style }) => style)), new Set(STYLES));
  assert.deepEqual(new Set(all.flatMap(({ call }) => call ?? [])), new Set(Object.keys(CALLS)));
  const librarys =
    /^hip(Memset(D8|D16|D32|2D|3D)(Async)?|GraphAddMemsetNode|GraphExecMemsetNodeSetParams)$/;
  using gpu = open();
  const names = [];
  for (const name in gpu.backend.api) {
    if (/Memset/.test(name) && !/GetParams/.test(name)) names.push(name);
  }
  assert.ok(names.length > 25);
  assert.deepEqual(names.filter((name) => !librarys.test(name) && !(name in CALLS)), []);
});

Deno.test("each of the sweep's failures is a listed bug, whose command shows it again", async () => {
  // These have every call style and entry point, and rows that end off a multiple of 16.
  const { groups = [], summary, cases } = await report(
    "sweep",
    LONG ? [] : ["--filter", "byte 34"],
  );
  assert.ok(summary.pass > 50);
  assert.deepEqual(
    cases.filter(({ status, knownBug }) => !/pass|skip/.test(status) && !knownBug),
    [],
  );
  assert.equal(groups.reduce((sum, group) => sum + group.count, 0), summary.fail);
  if (BACKEND === "sim") assert.equal(summary.fail, 0);
  if (!SOFT_GPU) return;
  const { command, smallest } = groups.find(({ title }) =>
    /^known bug pitched-memset-node-overruns.*out-of-bounds/.test(title)
  );
  const again = await report("sweep", command.split(" ").slice(4));
  assert.deepEqual(again.cases.map(({ name, status }) => [name, status]), [[smallest, "fail"]]);
});

Deno.test({
  name: "the sweep groups a planted fault, and shows its smallest case",
  ignore: BACKEND !== "sim",
  async fn() {
    for (const style of ["async", "changed", "updated"]) {
      const args = ["--sim-fault", "overrun", "--filter", `${style} device 2-byte`];
      const { code, groups, summary } = await report("sweep", args);
      assert.deepEqual([code, groups.length, groups[0].count], [1, 1, summary.fail]);
      assert.match(groups[0].title, /^(?!known bug).*out-of-bounds/);
      assert.match(
        groups[0].command,
        RegExp(`--style ${style} .*--element-size 2 --sim-fault overrun$`),
      );
    }
  },
});
