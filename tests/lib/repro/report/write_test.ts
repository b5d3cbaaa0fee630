import assert from "node:assert/strict";
import { checkOutputs, writeAtomically, writeOutputs } from "../../../../lib/repro/report/write.ts";
import { folderOf } from "./samples.ts";

Deno.test("checkOutputs() lets no output replace an input, a folder or another kind of file", () => {
  using folder = folderOf({ "a.json": "{}", "repro.ts": "// mine\n", "input.html": "{}" });
  const at = (name: string) => `${folder.path}/${name}`;
  Deno.symlinkSync("a.json", at("link.html"));
  Deno.linkSync(at("input.html"), at("hard.html"));
  for (
    const [paths, message] of [
      [{ html: at("a.json") }, /^--html .*a\.json: it exists, and is not an HTML page$/],
      [{ html: at("link.html") }, /not an HTML page/],
      [{ "emit-cpp": at("repro.ts") }, /not C\+\+/],
      [{ html: at("hard.html") }, /an input/],
      [{ junit: folder.path }, /a folder/],
      [{ junit: at("new/") }, /a folder/],
      [{ markdown: at("absent/issue.md") }, /No such file/],
      [{ html: at("out"), junit: at("./out") }, /--html names it too/],
      [{ prometheus: "" }, /needs a file name/],
    ] as const
  ) {
    const inputs = ["https://example.com/x.ts", `file://${at("input.html")}`];
    assert.throws(() => checkOutputs(paths, inputs), { name: "OutputError", message });
  }
  assert.equal([...Deno.readDirSync(folder.path)].length, 5);
});

Deno.test("checkOutputs() accepts new files, empty ones, devices and earlier output", () => {
  using folder = folderOf({ "page": "<!doctype html>\n", "empty": "", "old.CPP": "int main;" });
  const at = (name: string) => `${folder.path}/${name}`;
  checkOutputs({
    html: at("page"),
    junit: at("empty"),
    "emit-cpp": at("old.CPP"),
    markdown: at("new"),
    prometheus: "/dev/null",
  });
  assert.equal([...Deno.readDirSync(folder.path)].length, 3);
});

Deno.test("writeOutputs() writes the others when one fails", () => {
  using folder = folderOf({});
  const paths = { html: `${folder.path}/gone/a.html`, junit: `${folder.path}/a.xml` };
  const failures = writeOutputs(paths, { html: () => "", junit: () => "x", markdown: () => "" });
  assert.match(failures.join("\n"), /^--html .*a\.html: No such file or directory$/);
  assert.equal(Deno.readTextFileSync(paths.junit), "x");
});

Deno.test("writeAtomically() replaces a file whole, and leaves nothing behind if it cannot", () => {
  using folder = folderOf({ "a.txt": "old" });
  using reader = Deno.openSync(`${folder.path}/a.txt`);
  writeAtomically(`${folder.path}/a.txt`, "newer");
  assert.equal(Deno.readTextFileSync(`${folder.path}/a.txt`), "newer");
  assert.equal(reader.statSync().size, "old".length);
  Deno.mkdirSync(`${folder.path}/taken`);
  assert.throws(() => writeAtomically(`${folder.path}/taken`, "text"));
  assert.equal([...Deno.readDirSync(folder.path)].length, 2);
});
