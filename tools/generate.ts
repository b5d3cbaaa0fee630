/** Writes `ffi/hip/` from a ROCm include folder. */

import { fileURLToPath } from "node:url";
import { parseArgs } from "node:util";
import { emit } from "./generate/emit.ts";
import { findLibclang, loadParser } from "./generate/libclang.ts";
import { readModel } from "./generate/model.ts";

const USAGE =
  `usage: deno run -A tools/generate.ts INCLUDE [--libclang FILE] [--out FOLDER] [-- CLANG_FLAG...]

INCLUDE holds hip/hip_runtime.h, as /opt/rocm/include does.`;

const here = (path: string) => fileURLToPath(new URL(path, import.meta.url));
const { values, positionals: [include, ...clangFlags] } = parseArgs({
  args: Deno.args,
  allowPositionals: true,
  options: { libclang: { type: "string" }, out: { type: "string", default: here("../ffi/hip") } },
});
if (include === undefined) {
  console.error(USAGE);
  Deno.exit(2);
}

const flags = ["-std=c++17", "-ferror-limit=0", `-I${include}`, ...clangFlags];
const parse = loadParser(values.libclang ?? findLibclang(include) ?? "libclang.so", flags);
const model = readModel(parse, `#include "${here("generate/api.h")}"`);

await Deno.mkdir(values.out, { recursive: true });
const paths: string[] = [];
for (const [name, text] of emit(model)) {
  paths.push(`${values.out}/${name}`);
  await Deno.writeTextFile(paths.at(-1)!, text);
}
const format = new Deno.Command(Deno.execPath(), {
  args: ["fmt", "--quiet", "--config", here("../deno.json"), ...paths],
});
if (!(await format.spawn().status).success) Deno.exit(1);

console.log(
  `HIP ${model.version}: ${model.functions.size} functions, ${model.structs.size} structs, ` +
    `${model.enums.size} enums and ${model.constants.size} constants in ${values.out}`,
);
