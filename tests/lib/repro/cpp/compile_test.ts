/** Builds exports with g++, against the headers in DENO_HIP_TEST_INCLUDE, and runs them on soft-gpu. */

import assert from "node:assert/strict";
import { open } from "../../../../mod.ts";
import { planted, ROOT, script, SOFT_GPU, temporaryFolder } from "../../../support.ts";
import { AWKWARD, SPIN_SOURCE } from "./cases.ts";

const INCLUDE = Deno.env.get("DENO_HIP_TEST_INCLUDE");
const CASES = `${ROOT}tests/lib/repro/cpp/cases.ts`;
const options = { ignore: !SOFT_GPU || !INCLUDE };

interface Ran {
  code: number;
  output: string;
}

async function execute(program: string, args: string[], env = {}): Promise<Ran> {
  const { code, stdout, stderr } = await new Deno.Command(program, { args, env }).output();
  return { code, output: [stdout, stderr].map((it) => new TextDecoder().decode(it)).join("") };
}

interface Built extends Disposable {
  text: string;
  /** What the script printed on standard error. */
  said: string;
  run(env?: Record<string, string>): Promise<Ran>;
}

async function build(name: string, args: string[], env = {}): Promise<Built> {
  using stack = new DisposableStack();
  const program = `${stack.use(temporaryFolder()).path}/repro`;
  const { stderr } = await script(name, [...args, "--emit-cpp", `${program}.cpp`], { env });
  assert.match(stderr, /^Wrote /m);
  const library = Deno.env.get("SOFT_GPU_LIB");
  const compiled = await execute("g++", [
    ...["-Wall", "-Werror", "-trigraphs", "-Wno-trigraphs", "-D__HIP_PLATFORM_AMD__"],
    ...["-isystem", INCLUDE!, `${program}.cpp`, "-o", program],
    // soft-gpu's older runtimes export a broken hiprtc of their own, so the real one comes first.
    ...[`-L${library}`, "-lhiprtc", "-lamdhip64", `-Wl,-rpath,${library},--disable-new-dtags`],
  ]);
  assert.equal(compiled.code, 0, compiled.output);
  const kept = stack.move();
  return {
    text: Deno.readTextFileSync(`${program}.cpp`),
    said: stderr,
    run: (env) => execute(program, [], env),
    [Symbol.dispose]: () => kept.dispose(),
  };
}

async function assertExit(built: Built, expected: number, env = {}): Promise<string> {
  const { code, output } = await built.run(env);
  assert.equal(code, expected, `${output}\n${built.text}`);
  return output;
}

const PASSING: Record<string, string[]> = {
  memset_d8: ["-N", "10013"],
  memset_2d: ["--filter", "async"],
  graph_memset_node: ["--filter", "hipMalloc3D 2D"],
  graph_node_enabled: ["--filter", "memcpy enabled again"],
};
for (const [name, args] of Object.entries(PASSING)) {
  Deno.test(`a passing export of ${name} exits 0`, options, async () => {
    using built = await build(name, args);
    await assertExit(built, 0);
  });
}

Deno.test("a passing export of poison_offset exits 0, and 1 with a fault", options, async () => {
  using built = await build("poison_offset", ["-n", "64K"]);
  await assertExit(built, 0);
  const output = await assertExit(built, 1, planted({ fault: "drop:xcd=5" }));
  assert.deepEqual(output.match(/XCD \d(?=: [1-9])/g), ["XCD 5"]);
});

function runtimeVersion(): string {
  using gpu = open();
  return gpu.backend.runtimeVersion;
}

const BUGS = {
  "a pitched memset node overruns its rows": "--style node --element-size 2 --width 2 --height 2",
  "a 2D memset of pinned memory fills one row": "--allocator pinned --width 1 --height 2",
  "a captured 3D memset ignores the slice height":
    "--style captured --width 1 --height 2 --depth 2 --skip 1",
};
for (const [bug, args] of Object.entries(BUGS)) {
  // The pinned one is not in the older runtimes.
  const ignore = options.ignore || /pinned/.test(bug) && /^6\.[01]\./.test(runtimeVersion());
  Deno.test(`an export shows in under 80 lines that ${bug}`, { ignore }, async () => {
    using built = await build("sweep", args.split(" "));
    assert.ok(built.text.split("\n").length < 80, built.text);
    assert.match(await assertExit(built, 1), /bytes are wrong/);
  });
}

const EXITS = {
  "reused array": 0,
  "queued download": 0,
  "pointers in data": 0,
  "address pattern": 0,
  "captured node": 0,
  "host node": 0,
  "tolerated error": 0,
  "two devices": 0,
  "wrong status": 1,
  "failed call": 1,
  "no check": 2,
  "script throws": 2,
};
for (const [name, code] of Object.entries(EXITS)) {
  Deno.test(`the export of a user's case exits ${code}: ${name}`, options, async () => {
    const env = planted({ devices: 2 });
    using built = await build(CASES, ["--filter", name], env);
    await assertExit(built, code, env);
  });
}

Deno.test("an export from sim, full of awkward text, runs on AMD's runtime", options, async () => {
  using built = await build(CASES, ["--backend", "sim", "--filter", AWKWARD]);
  await assertExit(built, 0);
});

Deno.test("the export of a crash crashes", options, async () => {
  using built = await build(CASES, ["--filter", "crash"]);
  assert.ok((await built.run()).code > 128);
});

Deno.test("the export of a hang ends at the call that hung", options, async () => {
  // With the kernel in the cache, the compiler cannot be where the time runs out.
  using gpu = open();
  gpu.compile(SPIN_SOURCE);
  using built = await build(CASES, ["--filter", "hang", "--timeout", "4", "--trace"]);
  assert.match(built.text, /timed out here\.\n {2}ok\(hipDeviceSynchronize\(\)\);\n {2}puts/);
  assert.match(built.said, /^hipDeviceSynchronize\(\)$/m);
});
