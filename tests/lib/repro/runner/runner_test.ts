import assert from "node:assert/strict";
import {
  BACKEND,
  CAN_PLANT,
  deno,
  planted,
  report,
  ROOT,
  script,
  SOFT_GPU,
  temporaryFolder,
} from "../../../support.ts";
import { started } from "./support.ts";

const UNRULY = `${ROOT}tests/lib/repro/runner/fixtures/unruly.ts`;

/** Waits for a process to end. One that no parent has collected yet counts as ended. */
async function ended(pid) {
  for (let tries = 0; tries < 250; tries++) {
    const stat = await Deno.readTextFile(`/proc/${pid}/stat`).catch(() => ") Z");
    if (/\) Z/.test(stat)) return;
    await new Promise((resolve) => setTimeout(resolve, 20));
  }
  assert.fail(`Process ${pid} was left behind`);
}

/** Starts the unruly script, and signals it once its case hangs. */
async function signalled(signal) {
  const run = await started([UNRULY, "--json"], /hanging (\d+) (\d+)\n/);
  run.child.kill(signal);
  return { ...await run.ended, pids: run.numbers };
}

Deno.test("a crash or a hang is one case's result, and leaves no process behind", async () => {
  using folder = temporaryFolder();
  const [junit, html] = [`${folder.path}/a b.xml`, `${folder.path}/page.html`];
  const args = ["--timeout", "4s", "--junit", junit, "--html", html];
  const { code, cases, stderr } = await report(UNRULY, args);
  assert.equal(code, 1);
  assert.deepEqual(
    cases.map(({ status }) => status).join(" "),
    "pass crash crash timeout fail fail fail skip fail fail pass",
  );
  assert.deepEqual([cases[1].reason, cases[1].log], [
    "The process ended with SIGKILL.",
    "last words",
  ]);
  assert.match(cases[4].reason, /checked nothing/);
  assert.deepEqual(cases[9].mismatches, { total: 1, stillPoison: 1, corrupted: 0, outOfBounds: 0 });
  assert.match(stderr, /printed by a case/);
  for (const pid of stderr.match(/hanging (\d+) (\d+)/).slice(1)) await ended(pid);
  for (const file of [junit, html]) assert.match(Deno.readTextFileSync(file), /&lt;b&gt;&amp;/);
});

Deno.test("Ctrl-C prints what was gathered, and exits non-zero", async () => {
  const { code, stdout, pids } = await signalled("SIGINT");
  const { interrupted, cases } = JSON.parse(stdout);
  assert.deepEqual([code, interrupted, cases.length], [130, true, 3]);
  for (const pid of pids) await ended(pid);
});

Deno.test("a hung worker dies with a parent that is killed", async () => {
  const { signal, pids: [worker, sleeper] } = await signalled("SIGKILL");
  assert.equal(signal, "SIGKILL");
  await ended(worker);
  Deno.kill(sleeper, "SIGKILL");
});

Deno.test("--repeat and --processes count failures out of trials, the first apart", async () => {
  const args = ["--filter", "fails at first", "--repeat", "5", "--processes", "3"];
  const { code, cases } = await report(UNRULY, args);
  assert.deepEqual([code, cases.length], [1, 1]);
  assert.deepEqual(cases[0].trials, { total: 15, failed: 3, first: 3, firstFailed: 3 });
});

Deno.test("a run in which every case is skipped exits with 3", async () => {
  const { code, error } = await report(UNRULY, ["--filter", "SKIPS"]);
  assert.deepEqual([code, error], [3, "Every case was skipped: Not today."]);
});

Deno.test("--help and --list need no permission and no device", async () => {
  const path = `${ROOT}scripts/memset_2d.ts`;
  const [help, list] = await Promise.all(
    ["--help", "--list"].map((flag) => deno(["run", path, flag])),
  );
  assert.match(help.stdout, /--memsetWidth SIZE[^]*--emit-cpp FILE/);
  assert.deepEqual([list.code, list.stdout.trim().split("\n").length], [0, 8]);
});

Deno.test("the documented permissions are enough, and a missing one is named", async () => {
  const flags = ["--allow-ffi", "--allow-run", "--allow-env", "--allow-sys=hostname"];
  const withFlags = (some) => deno(["run", ...some, `${ROOT}scripts/poison_offset.ts`, "-n", "1k"]);
  assert.equal((await withFlags(flags)).code, 0);
  await Promise.all(flags.map(async (missing) => {
    const { code, stderr } = await withFlags(flags.filter((flag) => flag !== missing));
    assert.deepEqual([code, stderr], [3, `Deno lacks a permission. Run again with ${missing}.\n`]);
  }));
});

Deno.test("output to a pipe has no colour", async () => {
  const { stdout } = await script(UNRULY, ["--filter", "throws"], { env: { NO_COLOR: "" } });
  assert.match(stdout, /FAIL/);
  assert.doesNotMatch(stdout.replaceAll("\n", ""), /\p{Cc}/u);
});

const OTHER_LIBRARY = Deno.env.get("DENO_HIP_TEST_OTHER_LIBRARY");

Deno.test(
  "--library twice compares two builds",
  { ignore: !SOFT_GPU || !OTHER_LIBRARY },
  async () => {
    const libraries = ["--library", Deno.env.get("SOFT_GPU_LIB"), "--library", OTHER_LIBRARY];
    const args = [...libraries, "--allocator", "pinned", "--height", "2"];
    const options = { env: { LD_LIBRARY_PATH: "" } };
    const { code, stdout } = await script("sweep", [...args, "--json"], options);
    const reports = stdout.trim().split("\n").map((line) => JSON.parse(line));
    assert.equal(code, 1);
    assert.deepEqual(
      reports.map((
        { environment, cases },
      ) => [environment.runtimeVersion.slice(0, 3), cases[0].status]),
      [["6.3", "fail"], ["6.1", "pass"]],
    );
    assert.match((await script("sweep", args, options)).stdout, /≠ +sweep: sync pinned/);
  },
);

Deno.test("--device adds up, and --expect-devices and --expect-xcds fail what is short", {
  ignore: !CAN_PLANT,
}, async () => {
  const env = planted({ devices: 3, xcds: 2 });
  const args = ["--filter", "last", "--device", "2", "--device", "0", "--expect-devices"];
  const [enough, short] = await Promise.all([
    report(UNRULY, [...args, "3", "--expect-xcds", "2"], { env }),
    report(UNRULY, [...args, "4", "--expect-xcds", "8"], { env }),
  ]);
  assert.deepEqual([enough.code, enough.cases.map(({ device }) => device)], [0, [0, 2]]);
  assert.equal(short.code, 1);
  assert.deepEqual(
    short.cases.slice(2).map(({ device, shortfall }) => ({ device, ...shortfall })),
    [
      { device: 0, of: "devices", expected: 4, found: 3 },
      { device: 0, of: "xcds", expected: 8, found: 2 },
      { device: 2, of: "xcds", expected: 8, found: 2 },
    ],
  );
});

Deno.test("with no device a run exits with 3, or with 1 if some were expected", async () => {
  const options = { env: { DENO_HIP_BACKEND: "sim", DENO_HIP_SIM_DEVICES: "0" } };
  const [plain, expecting] = await Promise.all(
    [[], ["--expect-devices", "1"]].map((args) => report(UNRULY, args, options)),
  );
  assert.deepEqual([plain.code, expecting.code, expecting.cases.at(-1).shortfall.found], [3, 1, 0]);
});

Deno.test("doctor does not pass, and still reports, without a compiler", async () => {
  const env = { PATH: "/nonexistent", CXX: "" };
  const { code, cases, advice } = await report("doctor", ["--backend", "sim"], { env });
  assert.deepEqual([code, cases[0].status, cases[1].skipped], [3, "pass", "missing"]);
  assert.equal(advice.kind, "not-tested");
});

Deno.test("a scenario that judges a node takes sim only if told to", {
  ignore: BACKEND !== "sim",
}, async () => {
  const node = `${ROOT}tests/lib/repro/runner/fixtures/node.ts`;
  const env = { DENO_HIP_BACKEND: "", DENO_HIP_SIM_DEVICES: "2" };
  const [unasked, asked] = await Promise.all(
    [[], ["--backend", "sim"]].map((args) => report(node, args, { env })),
  );
  assert.deepEqual([unasked.code, unasked.cases, asked.code, asked.cases.length], [3, [], 0, 2]);
});

Deno.test("an output is checked before the run, and replaces no input", async () => {
  using folder = temporaryFolder();
  const before = Deno.readTextFileSync(UNRULY);
  await Promise.all([["--html", folder.path], ["--emit-cpp", UNRULY]].map(async (args) => {
    const { code, stdout, stderr } = await script(UNRULY, args);
    assert.deepEqual([code, stdout], [2, ""]);
    assert.match(stderr, new RegExp(`^${args[0]} .*(folder|input of this command)\n$`));
  }));
  assert.equal(Deno.readTextFileSync(UNRULY), before);
});
