/** What an export says. `compile_test.ts` builds and runs them. */

import assert from "node:assert/strict";
import type { Piece } from "../../../../lib/repro/cpp/draft.ts";
import { renderProgram } from "../../../../lib/repro/cpp/program.ts";
import { record } from "../../../../lib/repro/cpp/recorder.ts";
import { commentLine, fold, quote, quoteLines } from "../../../../lib/repro/cpp/text.ts";
import { runTrial } from "../../../../lib/repro/runner/trial.ts";
import { type Backend, type CaseBody, expect, selectBackend } from "../../../../mod.ts";
import { CAN_PLANT, ROOT, script, temporaryFolder } from "../../../support.ts";
import { CASES } from "./cases.ts";

const SCRIPT = `${ROOT}tests/lib/repro/cpp/cases.ts`;

async function exported(
  run: CaseBody,
  backend: Backend = selectBackend(),
): Promise<{ text: string; main: string; notes: string }> {
  let pieces: Piece[] = [];
  const heard = record(backend, {
    send: (piece) => piece ? pieces[piece.at] = structuredClone(piece) : pieces = [],
    refuse: (reason) => assert.fail(reason),
  });
  const setting = { backend: heard.backend, recording: heard };
  const { report } = await runTrial({ scenario: "s", name: "n", run }, setting);
  const environment = { host: "node17", devices: [] };
  const recording = { path: "a.cpp", environment, original: report, recorded: report, pieces };
  const { text, notes } = renderProgram(recording);
  return { text, main: text.slice(text.indexOf("int main")), notes: notes.join("\n") };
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
  unsigned char* buffer1 = nullptr;
  ok(hipMalloc((void**)&buffer1, 300));
  poison(buffer1, 300, 0xde);
  ok(hipMemsetD8(buffer1 + 3, 0x42, 297));
  expect(download(buffer1, 300), {.offset = 3, .width = 297}, {0x42}, 0xde);
  ok(hipFree(buffer1));
  puts(failures ? "FAILED" : "PASSED");
  return failures ? 1 : 0;
}
`,
  );
  assert.doesNotMatch(text, /hiprtc[A-Z]|expect_status|arguments|#if/);
});

Deno.test("an export repeats what JavaScript changed in an array, compactly", async () => {
  const { main } = await exported(CASES["reused array"]);
  assert.match(main, /memset\(host1, 0x07, 4096\);[^]*memset\(host1 \+ 100, 0x09, 200\);/);
  assert.match(main, /i < 2048; i\+\+\) host1\[i \+ 2048\] = .*\[i % 4\];/);
});

Deno.test("an export never copies what queued work wrote to the host", async () => {
  const base = selectBackend();
  let land = (): number => 0;
  // This download lands between two calls, as it would on hardware.
  const hipMemcpyAsync: typeof base.api.hipMemcpyAsync = (to, from, size, kind) => {
    land = () => base.api.hipMemcpy(to, from, size, kind);
    return 0;
  };
  const api = Object.create(base.api, { hipMemcpyAsync: { value: hipMemcpyAsync } });
  const { main } = await exported(({ gpu }) => {
    const [buffer, stream, host] = [gpu.malloc(8), gpu.stream(), new Uint8Array(8)];
    buffer.memset(0x77);
    buffer.read({ into: host, stream });
    land();
    stream.synchronize();
    expect(host, 0x77);
    buffer.write(host.fill(0x31));
  }, { ...base, api });
  assert.deepEqual(main.match(/mem(set|cpy)\(.*/g), ["memset(host1, 0x31, 8);"]);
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
  const base = selectBackend();
  const hipMallocPitch: typeof base.api.hipMallocPitch = (to, pitch, _width, height) =>
    base.api.hipMallocPitch(to, pitch, 512n, height);
  const api = Object.create(base.api, { hipMallocPitch: { value: hipMallocPitch } });
  const run: CaseBody = ({ gpu }) => gpu.mallocPitch({ widthBytes: 10, height: 10 });
  const { main, notes } = await exported(run, { ...base, api });
  assert.match(main, /&pitch1, 512, 10\)\);\n {2}if \(pitch1 < 512\) return/);
  assert.match(notes, /Rows of 10 bytes are asked for as 512/);
});

Deno.test("an export has only the last attempt after a poison clash", async () => {
  const { main } = await exported(CASES["poison clash"]);
  assert.deepEqual(main.match(/poison\(.*/g), ["poison(buffer1, 16, 0x21);"]);
});

for (
  const [name, why] of [
    ["no check", /JavaScript computed[^]*it has no check/],
    ["script throws", /failed outside the calls and checks/],
    ["unknown memory", /ends before hipMemcpy[^]*incomplete/],
  ] as const
) {
  Deno.test(`an export cannot exit 0 after: ${name}`, async () => {
    const { main, notes } = await exported(CASES[name]);
    assert.match(notes, why);
    assert.match(main, /return failures \? 1 : 2;/);
  });
}

Deno.test("text cannot end the literal or the comment that it is in", () => {
  assert.equal(quote('"??/\\\né1'), String.raw`"\"?\?/\\\n\303\2511"`);
  assert.equal(quoteLines('a)hip"\nb'), 'R"hip1(a)hip"\nb)hip1"');
  assert.equal(quoteLines("a\r\nb"), '\n  "a\\015\\n"\n  "b"');
  assert.deepEqual(["a\nb\\ ", "a??/"].map(commentLine), ["// a\\x0ab\\.", "// a??/."]);
  const long = `f("${"a, ".repeat(50)}\\", b",`;
  assert.deepEqual(fold(`${long} 1);`, ""), [long, "    1);"]);
});

Deno.test("--emit-cpp writes a case that crashed", { ignore: !CAN_PLANT }, async () => {
  using folder = temporaryFolder();
  const path = `${folder.path}/crash.cpp`;
  const { code, stderr } = await script(SCRIPT, ["--filter", "ash", "--emit-cpp", path]);
  assert.equal(code, 1);
  assert.ok(stderr.includes(`Wrote "cases: crash" to ${path} (the first case that went wrong)`));
  assert.match(
    Deno.readTextFileSync(path),
    /crashed here\.\n {2}ok\(hipMemcpy\(buffer1, \(void\*\)0x8/,
  );
});

Deno.test("--emit-cpp refuses a case past its limit, and writes nothing", async () => {
  using folder = temporaryFolder();
  const args = ["--filter", "too much data", "--emit-cpp", `${folder.path}/big.cpp`];
  const { code, stderr } = await script(SCRIPT, args);
  assert.match(stderr, /big\.cpp was not written: .* more than 1 MiB of host data/);
  assert.deepEqual([code, [...Deno.readDirSync(folder.path)]], [2, []]);
});
