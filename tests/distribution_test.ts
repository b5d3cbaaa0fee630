/** The ways in which users get the toolkit, each from a folder that has no deno.json. */

import assert from "node:assert/strict";
import { deno, ROOT, temporaryFolder } from "./support.ts";

const repro = (from) => `
import { run, scenario } from ${JSON.stringify(from)};
const mine = scenario({
  name: "mine",
  cases: () => ({
    async "host node"({ gpu, poison }) {
      const [buffer, graph] = [gpu.malloc(100), gpu.graph()];
      const poisoned = poison(buffer);
      graph.host(() => {}, { after: [graph.fill(buffer.subarray(3), [1, 2, 3])] });
      await graph.instantiate().run();
      poisoned.expect(buffer.subarray(3), [1, 2, 3]);
    },
  }),
});
await run(mine, import.meta.url);`;

async function passes(args, options) {
  const { code, stdout, stderr } = await deno(["run", ...args, "--json"], options);
  assert.equal(code, 0, stdout + stderr);
  assert.ok(JSON.parse(stdout).summary.pass > 0);
}

Deno.test("a script runs, and mod.ts imports, by URL", async () => {
  using folder = temporaryFolder();
  await using server = Deno.serve({ hostname: "127.0.0.1", port: 0, onListen() {} }, (request) => {
    const headers = { "content-type": "application/typescript" };
    return new Response(Deno.readFileSync(ROOT + new URL(request.url).pathname), { headers });
  });
  const host = `127.0.0.1:${server.addr.port}`;
  const options = { cwd: folder.path, env: { DENO_DIR: `${folder.path}/cache` } };
  const least = ["--allow-ffi", "--allow-run", "--allow-env", "--allow-sys=hostname"];
  await passes([...least, `http://${host}/scripts/poison_offset.ts`, "-n", "64k"], options);
  Deno.writeTextFileSync(`${folder.path}/my repro.ts`, repro(`http://${host}/mod.ts`));
  await passes([...least, `--allow-import=${host}`, "my repro.ts"], options);
});

Deno.test("importing mod.ts needs no permission, and so loads no library", async () => {
  using folder = temporaryFolder();
  const source = `import { open } from "file://${ROOT}mod.ts"; console.log(typeof open); open();`;
  Deno.writeTextFileSync(`${folder.path}/main.ts`, source);
  const { stdout, stderr } = await deno(["run", "main.ts"], { cwd: folder.path });
  assert.equal(stdout, "function\n");
  assert.match(stderr, /UnavailableError.*--allow-ffi/);
});

// Bundling fetches esbuild, which a GPU node with no network cannot do.
const BUNDLE = Deno.env.get("DENO_HIP_TEST_BUNDLE");

Deno.test("the bundle runs every script with no network", { ignore: !BUNDLE }, async () => {
  using folder = temporaryFolder();
  Deno.copyFileSync(BUNDLE, `${folder.path}/deno-hip.js`);
  const options = { cwd: folder.path, env: { DENO_DIR: `${folder.path}/cache` } };
  const offline = ["-A", "--no-remote", "--no-npm"];
  const runs = [
    "doctor",
    "all --filter memset_2d",
    "memset_d8 -N 10",
    "memset_2d --width2D 30",
    "graph_memset_node --filter 1D",
    "graph_node_enabled --filter again",
    "poison_offset -n 64k --trace --emit-cpp case.cpp",
    "xcd_pairs -n 4k --filter 0",
    "sweep --width 5",
    "fuzz_graph --seed 1 --runs 3",
    "known_bugs --filter odd",
  ];
  for (const line of runs) await passes([...offline, "deno-hip.js", ...line.split(" ")], options);
  assert.match(Deno.readTextFileSync(`${folder.path}/case.cpp`), /hipModuleLaunchKernel/);
  const merged = await deno(["run", ...offline, "deno-hip.js", "report", "--help"], options);
  assert.match(merged.stdout, /--expect/);
  assert.equal((await deno(["run", "deno-hip.js", "bogus"], options)).code, 2);
  Deno.writeTextFileSync(`${folder.path}/mine.ts`, repro("./deno-hip.js"));
  await passes([...offline, "mine.ts"], options);
});
