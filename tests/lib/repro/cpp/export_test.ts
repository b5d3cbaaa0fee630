/** What an export says. `compile_test.ts` builds and runs them. */

import assert from "node:assert/strict";
import { breakLine, commentLine, quote, quoteLines } from "../../../../lib/repro/cpp/text.ts";
import { type CaseBody, expect, hipError_t, selectBackend } from "../../../../mod.ts";
import { CAN_PLANT, ROOT, script, temporaryFolder } from "../../../support.ts";
import { CASES } from "./cases.ts";
import { exported, SCRIPT } from "./exported.ts";

const UNBUILT = { env: { CXX: "false" } };

/** A backend with some calls replaced. */
function altered(calls) {
  const base = selectBackend();
  const own = Object.entries(calls(base.api)).map(([name, value]) => [name, { value }]);
  return { backend: { ...base, api: Object.create(base.api, Object.fromEntries(own)) } };
}

Deno.test("an export has the case's calls and checks, and nothing else", async () => {
  const { text, main } = await exported(({ gpu, poison }) => {
    using buffer = gpu.malloc(gpu.limits.block.length * 100);
    const poisoned = poison(buffer, { on: "device" });
    buffer.subarray(3).memset(0x42);
    poisoned.expect(buffer.subarray(3), 0x42);
  });
  assert.equal(
    main,
    `int main() {
  unsigned char *buffer1{};
  ok(hipMalloc((void**)&buffer1, 300));
  poison(buffer1, 300, {0xde});
  ok(hipMemsetD8(buffer1 + 3, 0x42, 297));
  expect(download(buffer1, 300), with(repeated(300, {0xde}), {.offset = 3, .width = 297}, {0x42}));
  ok(hipFree(buffer1));
  return puts(failures ? "FAILED" : "PASSED"), failures ? 1 : 0;
}
`,
  );
  assert.doesNotMatch(text, /hiprtc[A-Z]|expect_status|arguments|#if/);
});

Deno.test("an export repeats what JavaScript changed in an array, compactly", async () => {
  const { main } = await exported(CASES["reused array"]);
  assert.match(main, /memset\(host1, 0x07, 4096\);[^]*memset\(host1 \+ 100, 0x09, 200\);/);
  assert.match(main, /repeat\(host1 \+ 2048, 2048, \{0x04, 0x03, 0x02, 0x01\}\);/);
});

Deno.test("an export never copies what queued work wrote to the host", async () => {
  let [land, queries] = [() => 0, 0];
  // This download lands some time after its call, as it would on hardware.
  const late = altered((api) => ({
    hipMemcpyAsync: (to, from, size, kind) => (land = () => api.hipMemcpy(to, from, size, kind), 0),
    hipStreamQuery: () => ++queries < 3 ? hipError_t.hipErrorNotReady : land(),
  }));
  const { main, notes } = await exported(({ gpu }) => {
    const [buffer, stream, host] = [gpu.malloc(32), gpu.stream(), new Uint8Array(64)];
    buffer.memset(0x77);
    buffer.read({ into: host.subarray(0, 32), stream });
    host.fill(0x31, 32);
    stream.synchronize();
    expect(host.subarray(0, 32), 0x77);
    buffer.write(host.subarray(32));
  }, late);
  assert.deepEqual(main.match(/(memset|memcpy|repeat)\(.*/g), ["memset(host1 + 32, 0x31, 32);"]);
  assert.equal(notes, "");
});

Deno.test("an export says so where it cannot tell who wrote host memory", async () => {
  const { main, notes } = await exported(({ gpu }) => {
    const [buffer, stream, pinned] = [gpu.malloc(8), gpu.stream(), gpu.mallocHost(8)];
    const { bytes } = pinned;
    buffer.memset(0);
    gpu.copy({ from: buffer, to: pinned, stream });
    gpu.synchronize();
    bytes[0] = 1;
    expect(buffer, 0);
  }, altered(() => ({ hipStreamQuery: () => hipError_t.hipErrorNotReady })));
  assert.match(notes, /changed while the device could be writing it too/);
  assert.match(main, /failures \? 1 : 2;/);
});

Deno.test("an export repeats a write through a bare pointer", async () => {
  const { main } = await exported(({ gpu }) => {
    const pinned = gpu.mallocHost(64);
    const view = new Deno.UnsafePointerView(Deno.UnsafePointer.create(pinned.address));
    new Uint8Array(view.getArrayBuffer(8, 4)).fill(3);
    expect(pinned.subarray(4, 12), 3);
  });
  assert.match(main, /memset\(buffer1 \+ 4, 0x03, 8\);/);
});

Deno.test("an export makes loops of calls that repeat", async () => {
  const { text, main } = await exported(CASES["many updates"]);
  assert.ok(text.split("\n").length < 130, text);
  assert.match(main, /i < 40; i\+\+\) \{\n.*\{node\[1 \+ i\]\};\n.*&node\[2 \+ i\]/);
  assert.match(main, /i < 6000; i\+\+\) \{\n[^}]*\.value = 1 \+ \(i % 251\)/);
  assert.match(main, /j < 20; j\+\+\) \{\n.*i < 8.*\n.*D8\(buffer1 \+ i, 10 \* j \+ i, 1\)/);
  assert.match(main, /table1\[i\]/);
});

Deno.test("an export of a flaky case gives the rate, and tries often enough", async () => {
  const trials = { total: 30, failed: 11, first: 1, firstFailed: 0 };
  const flaky = await exported(CASES["reused array"], { original: { status: "fail", trials } });
  assert.match(flaky.text.replaceAll("\n//", ""), /There it failed in 11 of 30 trials/);
  assert.ok((19 / 30) ** flaky.trials < 1e-4 && flaky.trials < 100);
  assert.ok(flaky.main.includes(`trial < ${flaky.trials} && !failures`));
  const once = await exported(CASES["reused array"], { original: { status: "fail" } });
  assert.ok(once.main.includes(`in_fresh_processes(${once.trials});`) && once.trials > 20);
  assert.equal((await exported(CASES["reused array"])).trials, 1);
});

Deno.test("an export sets the variables of --env, unless they are set", async () => {
  const { main } = await exported(CASES["reused array"], { env: { A: 'x"', UNSET: "" } });
  assert.deepEqual(main.match(/setenv.*/g), ['setenv("A", "x\\"", 0);']);
});

Deno.test("an export follows an address, wherever the case put it", async () => {
  const { main } = await exported(CASES["addresses in data and in integers"]);
  assert.match(main, /uint64_t\(buffer1 \+ 8\)/);
  assert.equal(main.match(/put_address\(/g).length, 3);
});

Deno.test("an export waits in one loop, however often the case polled", async () => {
  const { main } = await exported(CASES["queued download"]);
  assert.deepEqual(main.match(/.*Query.*/g), ["  poll([&] { return hipStreamQuery(stream1); });"]);
});

Deno.test("an export keeps a query only if its answer is used", async () => {
  const { text, main } = await exported(CASES["captured node"]);
  assert.deepEqual(main.match(/hipGraph(GetNodes|NodeGetType)/g), ["hipGraphGetNodes"]);
  assert.match(main, /expect_equal\(isEnabled1 != 0, false, "enabled"\);/);
  assert.match(text, /#if HIP_VERSION < \d+\nextern "C" hipError_t hipGraphNodeSetEnabled/);
});

Deno.test("an export asks for rows that give another platform's pitch", async () => {
  const wide = altered((api) => ({
    hipMallocPitch: (to, pitch, _width, height) => api.hipMallocPitch(to, pitch, 512n, height),
  }));
  const run: CaseBody = ({ gpu }) => gpu.mallocPitch({ widthBytes: 10, height: 10 });
  const { main, notes } = await exported(run, wide);
  assert.match(main, /&pitch1, 512, 10\)\);\n +if \(pitch1 < 512\) .*_Exit\(2\)/);
  assert.match(notes, /Rows of 10 bytes are asked for as 512/);
});

Deno.test("an export has only the last attempt after a poison clash", async () => {
  const { main } = await exported(CASES["poison clash"]);
  assert.deepEqual(main.match(/poison\(.*/g), ["poison(buffer1, 16, {0x21});"]);
});

for (
  const [name, why] of [
    ["no check", /JavaScript computed[^]*it is incomplete/],
    ["script throws", /failed outside the calls and checks/],
    ["overrun of a guard", /guardBytes[^]*it is incomplete/],
    ["host node", /callback's body is JavaScript/],
    ["unknown memory", /ends before hipMemcpy[^]*incomplete/],
  ] as const
) {
  Deno.test(`an export cannot exit 0 after: ${name}`, async () => {
    const { main, notes } = await exported(CASES[name]);
    assert.match(notes, why);
    assert.match(main, /failures \? 1 : 2;/);
  });
}

for (
  const [name, why] of [["own worker", /a Worker/], ["node's worker", /a Worker/], [
    "address in halves",
    /two 32-bit/,
  ], ["opened behind its back", /open\(\)/]]
) {
  Deno.test(`an export can only exit 2 after: ${name}`, async () => {
    const { text, notes } = await exported(CASES[name]);
    assert.match(notes, why);
    assert.match(text, /return puts\("INCONCLUSIVE"\), 2;/);
    assert.doesNotMatch(text, /_Exit\(1\)|PASSED/);
  });
}

Deno.test("an export cannot exit 0 where only a kernel saw the failure", async () => {
  const { main, notes } = await exported(({ gpu }) => {
    const buffer = gpu.malloc(16);
    buffer.memset(1);
    expect(buffer, 1, { on: "device" });
  }, { original: { status: "fail" } });
  assert.match(notes, /checked its memory with a kernel/);
  assert.match(main, /failures \? 1 : 2;/);
});

Deno.test("text cannot end the literal or the comment that it is in", () => {
  assert.equal(quote('"??/\\\né1'), String.raw`"\"?\?/\\\n\303\2511"`);
  assert.equal(quoteLines('a)hip"\nb'), 'R"hip1(a)hip"\nb)hip1"');
  assert.equal(quoteLines("a\r\nb"), '\n  "a\\015\\n"\n  "b"');
  assert.deepEqual(["a\nb\\ ", "a??/"].map(commentLine), ["// a\\x0ab\\.", "// a??/."]);
  const long = `f("${"a, ".repeat(50)}\\", b",`;
  assert.deepEqual(breakLine(`${long} 1);`, ""), [long, "    1);"]);
});

Deno.test("--emit-cpp writes a case that crashed", { ignore: !CAN_PLANT }, async () => {
  using folder = temporaryFolder();
  const path = `${folder.path}/crash.cpp`;
  const { code, stderr } = await script(SCRIPT, ["--filter", "crash", "--emit-cpp", path], UNBUILT);
  assert.equal(code, 1);
  assert.ok(stderr.includes(`Wrote "cases: crash" to ${path} (the first case that went wrong)`));
  assert.match(
    Deno.readTextFileSync(path),
    /ok\(hipMemcpy\(buffer1, \(void\*\)0x8.*crashed here\./,
  );
});

Deno.test("--emit-cpp refuses a case past its limit, and writes nothing", async () => {
  using folder = temporaryFolder();
  const args = ["--filter", "too much data", "--emit-cpp", `${folder.path}/big.cpp`];
  const { code, stderr } = await script(SCRIPT, args);
  assert.match(stderr, /big\.cpp was not written: .* more than 1 MiB of host data/);
  assert.deepEqual([code, [...Deno.readDirSync(folder.path)]], [2, []]);
});

Deno.test("--emit-cpp never replaces the script, or a file of another kind", async () => {
  using folder = temporaryFolder();
  const [own, notes] = [`${folder.path}/repro.ts`, `${folder.path}/notes`];
  const source = `import { run, scenario } from ${JSON.stringify(`${ROOT}mod.ts`)};
    await run(scenario({ name: "s", cases: () => ({ c() {} }) }), import.meta.url);`;
  Deno.writeTextFileSync(own, source);
  Deno.writeTextFileSync(notes, "mine");
  for (const [path, text] of [[own, source], [notes, "mine"]]) {
    const { code, stderr } = await script(own, ["--emit-cpp", path]);
    assert.deepEqual([code, Deno.readTextFileSync(path)], [2, text], stderr);
  }
});
