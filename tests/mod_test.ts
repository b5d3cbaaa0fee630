/** What mod.ts offers: its names, its types, and the examples that the docs give of them. */

import assert from "node:assert/strict";
import { globSync } from "node:fs";
import { deno, ROOT, temporaryFolder } from "./support.ts";

const PAGES = ["README.md", ...globSync("docs/*.md", { cwd: ROOT })];

/** The exports that no code in `text` names, and that no named one's type leads to. */
function undocumented(symbols, text) {
  const code = text.match(/```[^]*?```|`[^`]+`/g).join(" ");
  const named = new Set(code.match(/\w+/g));
  const byName = new Map(symbols.map((symbol) => [symbol.name, symbol]));
  const isGenerated = ({ declarations }) => declarations[0].location.filename.includes("/ffi/hip/");
  const reached = new Set(
    symbols.filter((symbol) => named.has(symbol.name) || isGenerated(symbol)),
  );
  for (const symbol of reached) {
    const types = JSON.stringify(symbol).matchAll(
      /"(?:typeName|extends)":"(\w+)|"typeQuery","value":"(\w+)/g,
    );
    for (const [, type, value] of types) {
      if (byName.has(type ?? value)) reached.add(byName.get(type ?? value));
    }
  }
  return symbols.filter((symbol) => !reached.has(symbol)).map(({ name }) => name);
}

Deno.test("every export is named in the docs, or is a type that a named one leads to", async () => {
  const { stdout } = await deno(["doc", "--json", "mod.ts"]);
  const [{ symbols }] = Object.values(JSON.parse(stdout).nodes);
  const text = PAGES.map((page) => Deno.readTextFileSync(ROOT + page)).join("\n");
  assert.deepEqual(undocumented(symbols, text), []);

  const withOnlyOpen = undocumented(symbols, "`open()` and poison");
  assert.ok(withOnlyOpen.includes("poison") && !withOnlyOpen.includes("OpenOptions"));
});

Deno.test("the examples in the docs type-check", async () => {
  const { code, stderr } = await deno(["check", "--quiet", "--doc-only", "mod.ts", ...PAGES]);
  assert.equal(code, 0, stderr);
});

Deno.test("an example with a wrong kernel argument does not compile", async () => {
  const launches = [
    "scale.launch(shape, buffer, 0.5, 3n);",
    "scale.launch(shape, 0.5, 0.5, 3n);",
    "scale.launch(shape, buffer, buffer, 3n);",
    'scale.launch(shape, buffer, "0.5", 3n);',
    "scale.launch(shape, buffer, 0.5);",
    "scale.launch(shape, buffer, 0.5, 3n, 4);",
  ];
  const setUp = `import { open } from "${new URL("../mod.ts", import.meta.url)}";
    using gpu = open();
    const [buffer, shape] = [gpu.malloc(12), { grid: 1, block: 3 }];
    const scale = gpu.compile("").kernel("scale", ["ptr", "f32", "u64"]);`;
  using folder = temporaryFolder();
  const page = `${folder.path}/page.md`;
  const examples = launches.map((launch) => "```ts\n" + `${setUp}\n${launch}` + "\n```\n");
  Deno.writeTextFileSync(page, examples.join("\n"));
  const { stderr } = await deno(["check", "--quiet", "--doc-only", page]);
  assert.deepEqual(launches.filter((launch) => stderr.includes(launch)), launches.slice(1), stderr);
});
