import assert from "node:assert/strict";
import { failing, folderOf, passing, reportOf } from "./samples.ts";

const SCRIPT = import.meta.resolve("../../../../scripts/report.ts");

function merge(cwd: string, args: string[], permissions = ["--allow-read", "--allow-write"]) {
  const { code, stdout, stderr } = new Deno.Command(Deno.execPath(), {
    args: ["run", "--quiet", "--no-prompt", ...permissions, SCRIPT, ...args],
    cwd,
  }).outputSync();
  return { code, out: new TextDecoder().decode(stdout), err: new TextDecoder().decode(stderr) };
}

const good = (host: string): string => JSON.stringify(reportOf([passing()], { host }));

Deno.test("report.ts merges a folder, worst first, and finds the hosts that are missing", () => {
  using folder = folderOf({
    "expected-hosts.txt": "n[1-6]\n",
    "n1.json": good("n1"),
    "n2.json": good("n2").slice(0, -9),
    "n3.json": JSON.stringify(reportOf([failing({ device: 2 })], { host: "n3" })),
    "n4.json.partial": good("n4"),
    "n5.json": "",
    "other.json": `${good("n6")}\n${good("n6").slice(0, 50)}`,
  });
  const { code, out } = merge(folder.path, [".", "n1.json", "--expect=gpu1", "--html=all.html"]);
  assert.equal(code, 1);
  assert.deepEqual(
    out.split("\n\n")[0]!.split("\n").slice(1).map((row) => row.split(/ +/, 4).join(" ")),
    [
      "failed n3 2 5",
      "missing gpu1 - -",
      "missing n4 - -",
      "unreadable n2 - -",
      "unreadable n5 - -",
      "unreadable n6 - -",
      "healthy n6 - -",
      "healthy n1 - -",
    ],
  );
  assert.match(out, /\nn3: Suspect hardware: drain the node\.\ngpu1,n\[2,4-6]: Not tested/);
  assert.match(out, /7 hosts: 1 failed, 2 missing, 3 unreadable, 1 healthy\n$/);
  assert.match(Deno.readTextFileSync(`${folder.path}/all.html`), /6 of 7 hosts[^]*Writes by XCD 5/);
});

Deno.test("report.ts exits 0 if all are healthy, and 3 if there is nothing to merge", () => {
  using full = folderOf({ "n1.json": good("n1") });
  assert.equal(merge(full.path, ["."], ["--allow-read"]).code, 0);
  using empty = folderOf({});
  assert.equal(merge(empty.path, ["."]).code, 3);
});

Deno.test("report.ts explains bad usage in one line", () => {
  using folder = folderOf({ "n1.json": good("n1") });
  for (
    const [args, message, permissions] of [
      [["--nope"], /--nope/],
      [["absent.json"], /absent\.json/],
      [[".", "--expect", "n[1-"], /n\[1-/],
      [["."], /--allow-read/, []],
      [[".", "--html", "x.html"], /--allow-write/, ["--allow-read"]],
    ] as [string[], RegExp, string[]?][]
  ) {
    const { code, err } = merge(folder.path, args, permissions);
    assert.equal(code, 2);
    assert.match(err, /^report: .*\n$/);
    assert.match(err, message);
  }
});

Deno.test("report.ts --html *.json replaces no report, not even an empty one", () => {
  for (const first of [good("n1"), ""]) {
    using folder = folderOf({ "n1.json": first, "n2.json": good("n2") });
    const { code, err } = merge(folder.path, ["--html", "n1.json", "n2.json"]);
    assert.deepEqual([code, Deno.readTextFileSync(`${folder.path}/n1.json`)], [2, first]);
    assert.match(err, /^report: --html .*n1\.json: it exists, and is not an HTML page\n$/);
  }
});

Deno.test("report.ts shows stray lines, keeps --env runs apart, and prints JSON", () => {
  const run = (value: string, cases = [passing()]) =>
    JSON.stringify({ ...reportOf(cases, { host: "n1" }), env: { A: value }, command: "go" });
  using folder = folderOf({
    "n1.json": `Welcome\n${run("0")}\n${run("1", [failing()])}\nsrun: error: n1: task 0: Exited\n`,
    "n2.json": `Welcome\n${good("n2")}`,
  });
  const { out } = merge(folder.path, ["."]);
  assert.match(out, /failed +n1 +0 +5 +drain +amd \S+ A=1 .*\nhealthy +n1 .* A=0 /);
  assert.match(out, /n1\.json: srun: error: n1: task 0: Exited\n +n1\.json and 1 more: Welcome\n/);

  const { hosts: [worst, best], stray } = JSON.parse(merge(folder.path, [".", "--json"]).out);
  assert.deepEqual([worst.advice.kind, best.advice.kind], ["suspect-hardware", "healthy"]);
  const { busId, xcds, env, command } = worst.rows[0];
  assert.deepEqual([busId, xcds, env, command], ["0000:00:00.0", [5], { A: "1" }, "go"]);
  assert.deepEqual(stray[1], { line: "Welcome", files: ["n1.json", "n2.json"] });
});
