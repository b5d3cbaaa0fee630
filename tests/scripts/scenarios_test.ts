/** The five scenarios, the sweep and doctor, run as users run them. */

import assert from "node:assert/strict";
import { BACKEND, CAN_PLANT, planted, report, script, SOFT_GPU } from "../support.ts";

Deno.test("all 59 cases pass, each having checked something", async () => {
  const { code, cases, summary, environment } = await report("all");
  const skipped = BACKEND === "nvidia" ? 3 : 0;
  assert.deepEqual(summary, { pass: 59 - skipped, fail: 0, skip: skipped, crash: 0, timeout: 0 });
  assert.equal(code, 0);
  const counts = Object.entries(Object.groupBy(cases, ({ scenario }) => scenario));
  assert.deepEqual(counts.map(([name, { length }]) => `${name} ${length}`), [
    "memset_d8 4",
    "memset_2d 8",
    "graph_memset_node 18",
    "graph_node_enabled 26",
    "poison_offset 3",
  ]);
  assert.ok(cases.every(({ status, checks }) => status === "skip" || checks > 0));
  assert.equal(/no hardware/.test(environment.notice), CAN_PLANT);
});

Deno.test("the memset scripts fail when memset is broken", { ignore: !CAN_PLANT }, async () => {
  const env = planted({ fault: "drop:kernels=blit,width=any" });
  const runs = [["memset_d8", ["-N", "4M"]], ["memset_2d"], ["graph_memset_node"], [
    "graph_node_enabled",
  ]];
  await Promise.all(runs.map(async ([name, args]) => {
    const { code, summary } = await report(name, args, { env });
    assert.deepEqual([code, summary.fail > 0, summary.crash], [1, true, 0], name);
  }));
});

Deno.test("the guards catch a memset that overruns, even with the poison's value", async () => {
  const runs = [["memset_d8", "--memsetval", "0xde"], ["memset_2d", "--memsetWidth", "20"]];
  await Promise.all(runs.map(async ([name, ...args]) => {
    const { code, cases } = await report(name, [...args, "--sim-fault", "overrun"]);
    assert.deepEqual([code, cases.length, cases[0].diagnosis.kind], [1, 1, "out-of-bounds"]);
  }));
});

Deno.test("bad input gets one line that names the flag, and exit 2", async () => {
  const cases = [
    ["memset_d8", "--bogus", /--bogus.*-N --memsetval/],
    ["memset_d8", "-N 900G", /asked for 966,367,641,856 bytes.* free/],
    ["memset_d8", "--device 99", /--device must be 0/],
    ["memset_d8", "--filter nothing", /--filter/],
    ["memset_d8", "--html /nonexistent/page.html", /--html/],
    ["memset_d8", "--sim-fault melt", /--sim-fault.*drop/],
    ["memset_2d", "--memsetWidth 21", /--memsetWidth must be from 0 to 20/],
    ["poison_offset", "-n 3", /--offset must be from 0 to 2/],
    ["poison_offset", "--test-xcd 15", /--test-xcd must be one of 0/],
    ["sweep", "--element-size 4 --offset 2", /--offset must be a multiple of 4/],
  ];
  await Promise.all(cases.map(async ([name, args, message]) => {
    const { code, stderr } = await script(name, args.split(" "));
    assert.equal(code, 2, args);
    assert.match(stderr, /^.+\n$/);
    assert.match(stderr, message);
  }));
});

Deno.test("with no compiler, kernel cases are skipped with that reason", async () => {
  const options = { env: { PATH: "/nonexistent", CXX: "" } };
  const [some, none] = await Promise.all(
    ["graph_node_enabled", "poison_offset"].map((name) =>
      report(name, ["--backend", "sim"], options)
    ),
  );
  assert.deepEqual([some.code, some.summary.pass, some.summary.skip], [3, 20, 6]);
  assert.deepEqual([none.code, none.summary.skip], [3, 3]);
  assert.match(none.error, /compiler/);
});

Deno.test("with no device, nothing falls back on sim", { ignore: !SOFT_GPU }, async () => {
  const options = { env: { SOFT_GPU_COUNT: "0", DENO_HIP_BACKEND: "" } };
  const { code, error, cases } = await report("memset_d8", [], options);
  assert.deepEqual([code, cases], [3, []]);
  assert.match(error, /no device.*--backend sim/);
  const doctor = await script("doctor", [], options);
  assert.equal(doctor.code, 3);
  assert.ok(doctor.stdout.includes(error));
  assert.match(doctor.stdout, /HIP +\d\.\d\.\d+ +\/.*libamdhip64/);
});

Deno.test("doctor tries every device, and lists variables but no secret", async () => {
  const env = { HSA_XNACK: "0", AMD_API_TOKEN: "hunter2", ...CAN_PLANT && planted({ devices: 2 }) };
  const { code, stdout } = await script("doctor", [], { env });
  assert.equal(code, 0);
  assert.match(stdout, /device 0 .*XCD.*[\da-f]{4}:[\da-f]{2}:/i);
  assert.match(stdout, /HSA_XNACK=0/);
  assert.doesNotMatch(stdout, /hunter2/);
  if (CAN_PLANT) assert.match(stdout, /device 1 [^]*4 passed/);
});

Deno.test("doctor fails a device whose kernels lose writes", { ignore: !CAN_PLANT }, async () => {
  const env = planted({ fault: "drop:width=any" });
  const { code, cases } = await report("doctor", [], { env });
  assert.deepEqual([code, cases.map(({ status }) => status)], [1, ["pass", "fail"]]);
});
