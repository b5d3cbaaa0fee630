/** Builds exports, with hipcc where soft-gpu has it and else with g++, and runs them on soft-gpu. */

import assert from "node:assert/strict";
import { selectBackend } from "../../../../mod.ts";
import { planted, report, script, temporaryFolder } from "../../../support.ts";
import { AWKWARD, CASES } from "./cases.ts";
import {
  buildTogether,
  CAN_BUILD,
  exported,
  HAS_HIPCC,
  INCLUDE,
  SCRIPT,
  WITH_GCC,
} from "./exported.ts";

const options = { ignore: !CAN_BUILD };
const LONG = Deno.env.has("DENO_HIP_TEST_LONG");

/** Has a script export a case, and gives the file, what was said of it, and its outcome. */
async function emit(name, args, env) {
  using folder = temporaryFolder();
  const path = `${folder.path}/repro.cpp`;
  const ran = await report(name, [...args, "--emit-cpp", path], { env });
  assert.match(ran.stderr, /^Wrote /m);
  return { text: Deno.readTextFileSync(path), said: ran.stderr, outcome: ran.export };
}

const UNBUILT = { CXX: "false" };

const EXITS = {
  "reused array": 0,
  "queued download": 0,
  "addresses in data and in integers": 0,
  "address pattern": 0,
  "several views": 0,
  "captured node": 0,
  "many updates": 0,
  "memory from a stream and a graph": 0,
  "node parameters": 0,
  "arguments changed in place": 0,
  "registered, adopted and global memory": 0,
  "tolerated error": 0,
  "floats too far off": 1,
  "wrong status": 1,
  "failed call": 1,
  "host node": 2,
  "no check": 2,
  "script throws": 2,
};

const EVERY_TRIAL = { status: "fail", trials: { total: 30, failed: 11, first: 1, firstFailed: 0 } };
const FIRST_TRIALS = { status: "fail", trials: { total: 4, failed: 3, first: 4, firstFailed: 3 } };

Deno.test("built exports", options, async (t) => {
  const texts = {};
  for (const [name, code] of Object.entries(EXITS)) {
    const { text, report } = await exported(CASES[name]);
    const needsNewerType = text.includes("hipMemAllocNodeParams") && INCLUDE !== "/usr/include";
    if (report.status === "skip" || needsNewerType) continue;
    assert.ok(code !== 0 || report.status === "pass", `${name}: ${report.reason}`);
    texts[name] = text;
  }
  const simple = { ...texts };
  const sim = selectBackend({ backend: "sim" });
  texts.awkward = (await exported(CASES[AWKWARD], { backend: sim })).text;
  texts.flaky = (await exported(CASES.store, { original: EVERY_TRIAL })).text;
  texts.fresh = (await exported(CASES["reused array"], { original: FIRST_TRIALS })).text;
  const two = { ...UNBUILT, ...planted({ devices: 2 }) };
  texts.devices = (await emit(SCRIPT, ["--filter", "two devices"], two)).text;
  texts.threads = (await emit(SCRIPT, ["--filter", "five threads"], UNBUILT)).text;
  texts.tracked = (await emit("poison_offset", ["-n", "64K"], UNBUILT)).text;
  using built = await buildTogether(texts, HAS_HIPCC ? "hipcc" : "g++");

  for (const name of Object.keys(simple)) {
    await t.step(`exit ${EXITS[name]}: ${name}`, () => built.assertExit(name, EXITS[name]));
  }
  await t.step("one from sim, full of awkward text, runs", () => built.assertExit("awkward", 2));
  await t.step("two devices", () => built.assertExit("devices", 0, planted({ devices: 2 })));
  await t.step("threads are threads, and catch a fault", async () => {
    assert.match(texts.threads, /i < 5; i\+\+\) \{\n +add_thread\([^]*barrier\(\);/);
    await built.assertExit("threads", 0);
    await built.assertExit("threads", 1, planted({ fault: "drop:kernels=blit,width=any,every=1" }));
  });
  await t.step("a flaky case goes round until it fails", async () => {
    await built.assertExit("flaky", 0);
    const fault = "drop:every=1,chance=0.35,seed=5";
    assert.match(await built.assertExit("flaky", 1, planted({ fault })), /1 of 1 bytes are wrong/);
  });
  await t.step("a failure of first trials gets a process for each", async () => {
    const output = await built.assertExit("fresh", 0);
    assert.equal(output.match(/PASSED/g).length, +/_processes\((\d+)\)/.exec(texts.fresh)[1]);
  });
  await t.step("poison_offset names the XCD of a planted fault", async () => {
    await built.assertExit("tracked", 0);
    const output = await built.assertExit("tracked", 1, planted({ fault: "drop:xcd=5" }));
    assert.deepEqual(output.match(/XCD \d(?=: [1-9])/g), ["XCD 5"]);
  });
});

Deno.test("--emit-cpp builds and runs a failure, in under 80 lines", options, async () => {
  const args = "--style node --element-size 2 --width 2 --height 2".split(" ");
  const { text, said, outcome } = await emit("sweep", args, HAS_HIPCC ? { CXX: "" } : WITH_GCC);
  assert.ok(text.split("\n").length < 80, text);
  assert.match(said, /It exited 1 \(line \d+: .* bytes are wrong\), so it reproduced the failure/);
  assert.deepEqual(
    [outcome.compiler, outcome.runs, outcome.source],
    [HAS_HIPCC ? "hipcc" : "g++", { failed: 1, total: 1 }, text],
  );
});

Deno.test("an export that does not reproduce says so, and cannot exit 0", options, async () => {
  const { text, said, outcome } = await emit(SCRIPT, ["--filter", "only this process"], WITH_GCC);
  assert.match(said, /did NOT reproduce the failure\.\n.*exits 2 and not 0/);
  assert.match(text, /failures \? 1 : 2;/);
  assert.deepEqual(outcome.runs, { failed: 0, total: 1 });
});

Deno.test("a program that cannot start is not said to reproduce", options, async () => {
  // `true` succeeds, and builds nothing.
  const { said, outcome } = await emit(SCRIPT, ["--filter", "wrong status"], { CXX: "true" });
  assert.match(said, /It could not be started/);
  assert.equal(outcome.runs, undefined);
});

Deno.test("the export of a crash crashes", options, async () => {
  const { said } = await emit(SCRIPT, ["--filter", "crash"], WITH_GCC);
  assert.match(said, /It ended with SIG\w+, so it reproduced the failure/);
});

Deno.test("the export of a hang ends at that call, and hangs", {
  ignore: !CAN_BUILD || !LONG,
}, async () => {
  const { text, said } = await emit(SCRIPT, ["--filter", "a hang", "--timeout", "8"], WITH_GCC);
  assert.match(text, /ok\(hipDeviceSynchronize\(\)\); .*timed out here\.\n.*\n {2}return/);
  assert.match(said, /It hung, so it reproduced the failure/);
});

Deno.test("every known bug that shows exports to C++ that fails, or says why not", {
  ignore: !CAN_BUILD || !LONG,
}, async (t) => {
  const env = { ...planted({ devices: 2 }), ...HAS_HIPCC ? { CXX: "" } : WITH_GCC };
  const listed = JSON.parse((await script("known_bugs", ["--list", "--json"], { env })).stdout);
  const counts = { passes: 0, reproduced: 0, explained: 0 };
  const { cases } = await report("known_bugs", [], { env });
  assert.equal(cases.length, listed.length);
  for (const { name, status } of cases) {
    if (status === "pass" || status === "skip") counts.passes++;
    else {
      await t.step(name, async () => {
        const { said, outcome } = await emit("known_bugs", ["--filter", name], env);
        console.log(said);
        assert.ok(outcome.compiler && outcome.name === name, said);
        if (outcome.runs?.failed) return void counts.reproduced++;
        assert.ok(outcome.notes.length > 1, said);
        counts.explained++;
      });
    }
  }
  console.log(counts);
  assert.ok(counts.reproduced > 0);
});
