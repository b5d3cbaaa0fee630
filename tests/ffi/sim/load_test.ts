import assert from "node:assert/strict";
import { loadSim } from "../../../ffi/sim/mod.ts";
import { kernelTest, list, sim } from "../harness.ts";

/** Prints an expression, or what it throws, in a process with only these permissions. */
async function evaluate(
  code: string,
  flags: string[],
  env: Record<string, string>,
): Promise<string> {
  const program = `import { loadSim } from "${import.meta.resolve("../../../ffi/sim/mod.ts")}";
    const count = new Int32Array(1);
    try { console.log(String(${code})); } catch (e) { console.log(e.reason ?? e.name, e.message); }`;
  const root = new URL("../../../ffi/", import.meta.url).pathname;
  const url = `data:text/javascript,${encodeURIComponent(program)}`;
  const args = ["run", "--no-prompt", "--allow-ffi", `--allow-read=${root}`, ...flags, url];
  const { stdout } = await new Deno.Command(Deno.execPath(), { args, env, stderr: "inherit" })
    .output();
  return new TextDecoder().decode(stdout).trim();
}

Deno.test("options give an independent simulator, and none gives the shared one", () => {
  assert.equal(loadSim().instance, loadSim().instance);
  const [one, other] = [sim(), sim()];
  assert.equal(other.api.hipFree(one.malloc(1)), 1);
  assert.equal(other.api.hipStreamSynchronize(one.stream()), 709);
  assert.equal(one.api.hipMemAdvise(0n, 0n, 0, 0), 801);
  assert.equal(sim({ devices: 0 }).api.hipMalloc(list(0n), 1n), 100);
  for (const bad of [{ devices: 9 }, { xcds: 0 }, { xcds: 1.5 }, { memoryBytes: NaN }]) {
    assert.throws(() => loadSim(bad), { name: "RangeError", message: /^sim\.\w+ must be/ });
  }
});

Deno.test("the environment configures the shared simulator, where it can be read", async () => {
  const devices = "(loadSim().api.hipGetDeviceCount(count), count[0])";
  const [read, unread, bad] = await Promise.all([
    evaluate(devices, ["--allow-env"], { DENO_HIP_SIM_DEVICES: "3" }),
    evaluate(devices, [], { DENO_HIP_SIM_DEVICES: "3" }),
    evaluate(devices, ["--allow-env"], { DENO_HIP_SIM_FAULT: "melt" }),
  ]);
  assert.deepEqual([read, unread], ["3", "1"]);
  assert.match(bad, /^RangeError DENO_HIP_SIM_FAULT: /);
});

kernelTest("a compiler that is missing or forbidden is reported as such", async () => {
  const [missing, forbidden] = await Promise.all([
    evaluate("loadSim().compiler()", ["--allow-run"], { CXX: "no-such-compiler" }),
    evaluate("loadSim().compiler()", [], {}),
  ]);
  assert.match(missing, /^no-compiler .*no-such-compiler/);
  assert.match(forbidden, /^no-deno-permission .*--allow-run/);
});
