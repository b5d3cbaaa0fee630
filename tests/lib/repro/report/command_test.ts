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
    "n3.json": JSON.stringify(reportOf([passing(), failing({ device: 2 })], { host: "n3" })),
    "n4.json.partial": good("n4"),
    "n5.json": "",
    "other.json": `${good("n6")}\n${good("n6").slice(0, 50)}`,
  });
  const { code, out } = merge(folder.path, [".", "n1.json", "--expect=gpu1", "--html=all.html"]);
  assert.equal(code, 1);
  assert.deepEqual(out.split("\n").slice(1, -3).map((row) => row.split(/ +/, 4).join(" ")), [
    "failed n3 2 5",
    "missing gpu1 - -",
    "missing n4 - -",
    "unreadable n2 - -",
    "unreadable n5 - -",
    "unreadable n6 - -",
    "healthy n6 - -",
    "healthy n1 - -",
  ]);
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
