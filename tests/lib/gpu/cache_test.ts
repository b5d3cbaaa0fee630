import assert from "node:assert/strict";
import { open } from "../../../mod.ts";
import { cacheFolder, readCache, writeCache } from "../../../lib/gpu/kernel/cache.ts";
import { BACKEND, temporaryFolder } from "../../support.ts";
import { isolated, kernels, readsOptionVariables } from "./helpers.ts";

/** Points the cache at an empty folder until the end of the `using` scope. */
function emptyCache() {
  const [folder, before] = [temporaryFolder(), Deno.env.get("DENO_HIP_CACHE")];
  Deno.env.set("DENO_HIP_CACHE", folder.path);
  return {
    path: folder.path,
    files: () => [...Deno.readDirSync(folder.path)].map(({ name }) => `${folder.path}/${name}`),
    [Symbol.dispose]() {
      if (before === undefined) Deno.env.delete("DENO_HIP_CACHE");
      else Deno.env.set("DENO_HIP_CACHE", before);
      folder[Symbol.dispose]();
    },
  };
}

/** A backend whose compiler counts its runs, and always gives the image that it was made with. */
function withCountingCompiler(gpu, image) {
  const counter = { runs: 0 };
  const calls = {
    hiprtcCompileProgram: () => (counter.runs++, 0),
    hiprtcGetCodeSize: (_, size) => (size[0] = BigInt(image.length), 0),
    hiprtcGetCode: (_, bytes) => (bytes.set(image), 0),
  };
  const api = Object.create(gpu.backend.api, Object.getOwnPropertyDescriptors(calls));
  /** How many times the compiler ran, and checks the image. */
  return (source, options, traits) => {
    using counted = open({ backend: { ...gpu.backend, api, ...traits } });
    counter.runs = 0;
    assert.deepEqual(counted.compile(source, options).image, image);
    return counter.runs;
  };
}

Deno.test("the cache is keyed by source, options, target and compiler", () => {
  using gpu = open();
  const runs = withCountingCompiler(gpu, kernels(gpu).module.image);
  using _cache = emptyCache();
  const variants = [
    ["// a"],
    ["// b"],
    ["// a", { options: ["-DX"] }],
    ["// a", {}, { arch: () => "another" }],
    ["// a", {}, { compiler: () => "another" }],
  ];
  assert.deepEqual(variants.map((it) => runs(...it)), [1, 1, 1, 1, 1]);
  assert.deepEqual(variants.map((it) => runs(...it)), [0, 0, 0, 0, 0]);
  assert.equal(runs("// a", { cache: false }), 1);
});

Deno.test("nothing is cached that a file or the time could change", () => {
  using gpu = open();
  const runs = withCountingCompiler(gpu, kernels(gpu).module.image);
  using _cache = emptyCache();
  const traits = { fatalOptions: undefined };
  const again = (
    source,
    ...options
  ) => (runs(source, { options }, traits), runs(source, { options }, traits));
  const sources = [
    '#include "mine.h"',
    '#include "hip/mine.h"',
    "#include <hip/mine.h>",
    "#/**/ include_next NAME",
    "#inc\\\r\nlude NAME",
    "%:import NAME",
    "#embed NAME",
    "#if __has_include(NAME)\n#endif",
    'asm(".incbin \\"file\\"");',
    "auto when = __TIME__;",
  ];
  for (const source of sources) assert.equal(again(source), 1, source);
  const options = [
    "-include mine.h",
    "-includemine",
    "-Wp,-include,mine.h",
    "-Xclang -include -Xclang mine.h",
    "-imacros mine.h",
    "--pre-include=mine.h",
    "-Ifolder",
    "@options",
    "--config=mine",
    "-fprofile-use",
    "-fpass-plugin=mine",
    "-DWHEN=__DATE__",
  ];
  for (const option of options) assert.equal(again("// a", ...option.split(" ")), 1, option);
  assert.equal(again("#include <cstdint>", "-O3", "-DA=b/c", "-ffast-math", "-mllvm", "-a=3"), 0);
});

Deno.test(
  "a header that a variable brings in is read afresh",
  { ignore: BACKEND !== "sim" && !readsOptionVariables() },
  async () => {
    using cache = emptyCache();
    const option = `-include ${cache.path}/mine.h`;
    const env = BACKEND === "amd"
      ? { HIPRTC_COMPILE_OPTIONS_APPEND: option }
      : { CXX: `c++ ${option}` };
    const body = () => {
      using gpu = open();
      using out = gpu.malloc(1);
      gpu.compile('extern "C" __global__ void k(char* out) { *out = VALUE; }').kernel("k").launch(
        ONE,
        out,
      );
      console.log(out.read()[0]);
    };
    for (const value of [1, 2]) {
      Deno.writeTextFileSync(`${cache.path}/mine.h`, `#define VALUE ${value}\n`);
      assert.equal(await isolated(body, { env }), `${value}\n`);
    }
  },
);

Deno.test("a torn, altered or foreign entry is compiled again and replaced", () => {
  using gpu = open();
  const runs = withCountingCompiler(gpu, kernels(gpu).module.image);
  using cache = emptyCache();
  runs("// other");
  const foreign = Deno.readFileSync(cache.files()[0]);
  Deno.removeSync(cache.files()[0]);
  runs("// a");
  const [path] = cache.files();
  const sound = Deno.readFileSync(path);
  const torn = [0, 5, 20, sound.length - 1].map((length) => sound.slice(0, length));
  for (const damaged of [...torn, sound.with(-9, sound.at(-9) ^ 1), foreign]) {
    Deno.writeFileSync(path, damaged);
    assert.deepEqual([runs("// a"), runs("// a")], [1, 0]);
  }
  assert.deepEqual(cache.files(), [path]);
});

Deno.test("a cache folder that cannot be made only costs a compilation", () => {
  using gpu = open();
  const runs = withCountingCompiler(gpu, kernels(gpu).module.image);
  using cache = emptyCache();
  Deno.writeTextFileSync(`${cache.path}/file`, "");
  Deno.env.set("DENO_HIP_CACHE", `${cacheFolder()}/file/below`);
  assert.deepEqual([runs("// a"), runs("// a")], [1, 1]);
});

Deno.test("concurrent writers never leave a reader with a partial entry", async () => {
  using cache = emptyCache();
  const entry = (byte) => ({ image: new Uint8Array(200_000).fill(byte), symbols: {} });
  writeCache("key", entry(0));
  const write = async ([url, byte]) => {
    const { readCache, writeCache } = await import(url);
    for (let i = 0; i < 60; i++) {
      writeCache("key", { image: new Uint8Array(200_000).fill(byte), symbols: {} });
      const { image } = readCache("key");
      assert.deepEqual(image, new Uint8Array(200_000).fill(image[0]));
    }
  };
  const url = import.meta.resolve("../../../lib/gpu/kernel/cache.ts");
  await Promise.all([1, 2, 3].map((byte) => isolated(write, { argument: [url, byte] })));
  assert.ok([1, 2, 3].includes(readCache("key").image[0]));
  assert.equal(cache.files().length, 1);
});

Deno.test("without permission to read or write, kernels run and the cache is left alone", async () => {
  using cache = emptyCache();
  const printed = await isolated(() => {
    using gpu = open();
    using out = gpu.malloc(1);
    gpu.compile('extern "C" __global__ void k(char* out) { *out = 7; }')
      .kernel("k", ["ptr"]).launch(ONE, out);
    console.log(out.read()[0]);
  }, { flags: ["-A", `--deny-read=${cache.path}`, `--deny-write=${cache.path}`] });
  assert.equal(printed, "7\n");
  assert.deepEqual(cache.files(), []);
});
