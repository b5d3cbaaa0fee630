/** No false pass, no false failure, and nothing lost. */

import assert from "node:assert/strict";
import { BACKEND, report, ROOT, script, temporaryFolder } from "../../../support.ts";
import { started } from "./support.ts";

const DOUBTFUL = `${ROOT}tests/lib/repro/runner/fixtures/doubtful.ts`;

const only = (...names) => names.flatMap((name) => ["--filter", name]);
const statuses = (cases) => cases.map(({ status }) => status).join(" ");

Deno.test("a caught failure or pending work fails its case, and no other", async () => {
  const { code, cases } = await report(DOUBTFUL, only("catches", "leaves", "memory: none"));
  assert.deepEqual([code, statuses(cases)], [1, "fail fail fail fail fail pass"]);
  const reasons = [
    /One is 1, not 2/,
    /not hipSuccess/,
    /checked nothing/,
    /work pending/,
    /pending/,
  ];
  reasons.forEach((reason, i) => assert.match(cases[i].reason, reason));
});

Deno.test("a skip that does not apply exits with 0, and one for a lack with 3", async () => {
  const [fine, lacking] = await Promise.all([
    report(DOUBTFUL, only("not served", "memory: none", "does not apply")),
    report(DOUBTFUL, [...only("memory", "lacks"), "--size", "4T"]),
  ]);
  assert.deepEqual([fine.code, fine.cases[2].skipped], [0, "not-applicable"]);
  if (BACKEND === "amd") assert.equal(fine.cases[0].status, "pass");
  else assert.match(fine.cases[0].reason, /does not serve hipDeviceGetCacheConfig/);
  assert.deepEqual([lacking.code, statuses(lacking.cases)], [3, "skip pass skip"]);
  assert.deepEqual([lacking.cases[0].skipped, lacking.cases[2].skipped], ["missing", "missing"]);
  assert.match(lacking.cases[0].reason, /^Too little memory is free/);
});

Deno.test("a report has a case's data, a bounded number of notes, and the command", async () => {
  const { code, command, cases: [one] } = await report(DOUBTFUL, only("a-listed-bug"));
  assert.deepEqual([code, one.knownBug], [0, "a-listed-bug"]);
  assert.deepEqual(one.parameters, { width: 3, address: "5" });
  assert.deepEqual([one.notes[5], ...one.notes.slice(100)], ["5", "50 more notes left out."]);
  assert.match(command, /^deno run -A .*doubtful\.ts'? --filter a-listed-bug --json$/);
});

Deno.test("wrong bytes outlive a crash, an error or a timeout in the reruns", async () => {
  const ended = await report(DOUBTFUL, only("rerun:"));
  // The kernel is cached by now.
  const hung = await report(DOUBTFUL, [...only("rerun hangs"), "--timeout", "6"]);
  const cases = [...ended.cases, ...hung.cases];
  [/SIGKILL/, /JSON/, /still running/].forEach((cause, i) => {
    assert.deepEqual([cases[i].status, cases[i].mismatches?.stillPoison], ["fail", 1]);
    assert.match(cases[i].notes.join(), cause);
  });
});

Deno.test("a hang-up keeps wrong bytes, and one output's failure spares the others", async () => {
  using folder = temporaryFolder();
  const [junit, html] = [`${folder.path}/gone/a.xml`, `${folder.path}/a.html`];
  Deno.mkdirSync(`${folder.path}/gone`);
  const args = [DOUBTFUL, ...only("rerun hangs"), "--json", "--junit", junit, "--html", html];
  const { child, ended } = await started(args, /waiting/);
  Deno.removeSync(`${folder.path}/gone`);
  child.kill("SIGHUP");
  const { code, stdout, stderr } = await ended;
  const { interrupted, cases } = JSON.parse(stdout);
  assert.deepEqual([code, interrupted, cases[0].mismatches.stillPoison], [129, true, 1]);
  assert.match(stderr, /--junit/);
  assert.match(Deno.readTextFileSync(html), /rerun hangs/);
});

Deno.test("an interrupted --repeat shows the trials that failed", async () => {
  const args = [DOUBTFUL, ...only("fails, then hangs"), "--repeat", "3"];
  const { child, ended } = await started(args, /waiting/);
  child.kill("SIGTERM");
  assert.match((await ended).stdout, /FAIL +doubtful: fails, then hangs[^]*One is 1, not 2/);
});

Deno.test("--repeat keeps the most telling trial", async () => {
  const { cases: [one] } = await report(DOUBTFUL, [...only("tells more"), "--repeat", "3"]);
  assert.deepEqual([one.trials.failed, one.mismatches?.stillPoison], [3, 8]);
});

Deno.test("neither a pause nor a hang-up under nohup ends a case", async () => {
  const args = [DOUBTFUL, ...only("waits for a signal"), "--timeout", "2", "--json"];
  const { child, ended, numbers } = await started(args, /waiting (\d+)\n/, { before: ["nohup"] });
  child.kill("SIGHUP");
  child.kill("SIGSTOP");
  await new Promise((resolve) => setTimeout(resolve, 2500));
  child.kill("SIGCONT");
  await new Promise((resolve) => setTimeout(resolve, 200));
  Deno.kill(numbers[0], "SIGUSR2");
  const { code, stdout } = await ended;
  assert.deepEqual([code, statuses(JSON.parse(stdout).cases)], [0, "pass"]);
});

Deno.test("a long case may outlast --timeout while it makes progress", async () => {
  assert.equal((await report(DOUBTFUL, [...only("goes on"), "--timeout", "2"])).code, 0);
});

Deno.test("--env runs each combination apart, and an empty value unsets", async () => {
  const args = [...only("needs a variable"), "--env", "COLOUR=red,", "--env", "GPU_SHAPE=a"];
  const { code, stdout } = await script(DOUBTFUL, [...args, "--json"], { env: { COLOUR: "red" } });
  const reports = stdout.trim().split("\n").map((line) => JSON.parse(line));
  assert.equal(code, 1);
  assert.deepEqual(reports.map(({ env, cases: [one] }) => [env, one.status, one.notes[0]]), [
    [{ COLOUR: "red", GPU_SHAPE: "a" }, "pass", "red a"],
    [{ COLOUR: "", GPU_SHAPE: "a" }, "fail", "undefined a"],
  ]);
  assert.equal(reports[0].environment.variables.GPU_SHAPE, "a");
});
