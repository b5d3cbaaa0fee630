/** The direction of imports between folders. */

import assert from "node:assert/strict";
import { globSync } from "node:fs";
import { pathToFileURL } from "node:url";
import { deno, ROOT, temporaryFolder } from "./support.ts";

/** Each imports only from itself and from those after it. */
const LAYERS = [
  "scripts/",
  "mod.ts",
  "lib/repro/mod.ts",
  "lib/repro/runner/",
  "lib/repro/cpp/",
  "lib/repro/trace/",
  "lib/repro/report/",
  "lib/check/",
  "lib/gpu/",
  "ffi/",
];

const layerOf = (file) => LAYERS.findIndex((layer) => file.startsWith(layer));

/** What each shipped file under `root` imports, and whether for types only. */
async function importsUnder(root) {
  const base = pathToFileURL(root).href;
  const files = globSync(["mod.ts", "{scripts,lib,ffi}/**/*.ts"], { cwd: root });
  using folder = temporaryFolder();
  const entry = `${folder.path}/all.ts`;
  Deno.writeTextFileSync(entry, files.map((file) => `import "${base}${file}";`).join("\n"));
  const { code, stdout, stderr } = await deno(["info", "--json", entry], { cwd: folder.path });
  assert.equal(code, 0, stderr);
  const modules = new Map(JSON.parse(stdout).modules.map((module) => [module.specifier, module]));
  return new Map(files.map((file) => [
    file,
    (modules.get(base + file).dependencies ?? []).map(({ code, type }) => ({
      to: (code ?? type).specifier.replace(base, ""),
      isType: !code,
    })),
  ]));
}

function wrongWay(imports) {
  const isAllowed = (from, to) =>
    to.startsWith("node:") ||
    (from.startsWith("scripts/")
      ? /^(scripts\/|mod\.ts$|npm:.+@\d)/.test(to)
      : layerOf(from) >= 0 && layerOf(to) >= layerOf(from));
  return [...imports].flatMap(([from, list]) =>
    list.filter(({ to }) => !isAllowed(from, to)).map(({ to }) => `${from} -> ${to}`)
  ).sort();
}

function cycles(imports) {
  const [found, done] = [[], new Set()];
  const visit = (file, path) => {
    if (path.includes(file)) found.push([...path.slice(path.indexOf(file)), file].join(" -> "));
    if (done.has(file)) return;
    done.add(file);
    for (const { to, isType } of imports.get(file) ?? []) if (!isType) visit(to, [...path, file]);
  };
  for (const file of [...imports.keys()].sort()) visit(file, []);
  return found;
}

function reachedFrom(imports, entry) {
  const reached = new Set([entry]);
  for (const file of reached) for (const { to } of imports.get(file) ?? []) reached.add(to);
  return [...reached];
}

Deno.test("imports run one way, with no cycle, and lib/gpu stands alone", async () => {
  const imports = await importsUnder(ROOT);
  const reached = reachedFrom(imports, "lib/gpu/mod.ts");
  assert.ok(reached.includes("lib/gpu/gpu.ts") && reached.includes("ffi/hip/mod.ts"));
  assert.deepEqual({
    wrongWay: wrongWay(imports),
    cycles: cycles(imports),
    beyondGpu: reached.filter((file) => !/^(lib\/gpu\/|ffi\/|node:)/.test(file)),
  }, { wrongWay: [], cycles: [], beyondGpu: [] });
});

Deno.test("planted imports are caught, and a cycle of types is not", async () => {
  using folder = temporaryFolder();
  const files = {
    "scripts/a.ts": `import "../lib/gpu/mod.ts";`,
    "lib/gpu/mod.ts": `import "./a.ts"; import type {} from "../check/a.ts";`,
    "lib/gpu/a.ts": `import "./b.ts"; import type {} from "./mod.ts";`,
    "lib/gpu/b.ts": `export * from "./a.ts";`,
    "lib/check/a.ts": "",
    "lib/repro/report/a.ts": `await import("../runner/a.ts");`,
    "lib/repro/runner/a.ts": "",
  };
  for (const [file, text] of Object.entries(files)) {
    Deno.mkdirSync(`${folder.path}/${file}`.replace(/[^/]*$/, ""), { recursive: true });
    Deno.writeTextFileSync(`${folder.path}/${file}`, text);
  }
  const imports = await importsUnder(`${folder.path}/`);
  assert.deepEqual(wrongWay(imports), [
    "lib/gpu/mod.ts -> lib/check/a.ts",
    "lib/repro/report/a.ts -> lib/repro/runner/a.ts",
    "scripts/a.ts -> lib/gpu/mod.ts",
  ]);
  assert.deepEqual(cycles(imports), ["lib/gpu/a.ts -> lib/gpu/b.ts -> lib/gpu/a.ts"]);
  assert.ok(reachedFrom(imports, "lib/gpu/mod.ts").includes("lib/check/a.ts"));
});
