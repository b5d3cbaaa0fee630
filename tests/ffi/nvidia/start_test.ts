import assert from "node:assert/strict";
import { hipDeviceAttribute_t, hipError_t, SYMBOLS } from "../../../ffi/hip/mod.ts";
import { readCString } from "../../../ffi/pointer.ts";
import { nvidiaTest, ok, out } from "../harness.ts";

/** How loading ends in a fresh process. */
async function failure(flags: string[], env: Record<string, string> = {}): Promise<string> {
  const code = `import { loadNvidia } from "${import.meta.resolve("../../../ffi/nvidia/mod.ts")}";
    try { loadNvidia(); } catch (error) { console.log(error.reason, error.message); }`;
  const { stdout } = await new Deno.Command(Deno.execPath(), {
    args: [
      "run",
      "--no-prompt",
      "--allow-read",
      ...flags,
      `data:text/javascript,${encodeURIComponent(code)}`,
    ],
    env,
  }).output();
  return new TextDecoder().decode(stdout);
}

Deno.test("nvidia: a denied permission is not read as a missing driver", async () => {
  assert.match(await failure([]), /^no-deno-permission .*--allow-ffi/);
});

Deno.test("nvidia: a damaged driver is not read as a missing one", async () => {
  const folder = await Deno.makeTempDir();
  try {
    await Deno.writeTextFile(`${folder}/libcuda.so.1`, "not a library");
    assert.match(
      await failure(["--allow-ffi"], { LD_LIBRARY_PATH: folder }),
      /^no-driver .*Reinstall/,
    );
  } finally {
    await Deno.remove(folder, { recursive: true });
  }
});

nvidiaTest("an empty mask is named", async () => {
  const message = await failure(["--allow-ffi"], { CUDA_VISIBLE_DEVICES: "" });
  assert.match(message, /^devices-masked CUDA_VISIBLE_DEVICES/);
});

nvidiaTest("devices are counted, chosen and described", ({ backend }, api) => {
  const count = Number(out(api.hipGetDeviceCount));
  assert.equal(api.hipSetDevice(count), hipError_t.hipErrorInvalidDevice);
  for (const device of [count - 1, 0]) {
    ok(api.hipSetDevice(device));
    assert.equal(out(api.hipGetDevice), BigInt(device));
    ok(api.hipDeviceSynchronize());
  }
  const { hipDeviceAttributeWarpSize } = hipDeviceAttribute_t;
  assert.equal(out((p) => api.hipDeviceGetAttribute(p, hipDeviceAttributeWarpSize, 0)), 32n);
  const busId = new Uint8Array(32);
  ok(api.hipDeviceGetPCIBusId(busId, busId.length, 0));
  assert.match(readCString(busId), /^\w+:\w\w:\w\w\.\d$/);
  assert.match(backend.arch(0), /^sm_\d+$/);
  assert.equal(api.hipDeviceReset(), hipError_t.hipErrorNotSupported);
});

nvidiaTest("null arguments are refused, unless they mean nothing to do", (_, api) => {
  const harmless =
    /^hip(Memset|Memcpy(2D)?(Async)?$|(Host)?Free|SetDevice|.*Synchronize|StreamQuery|GetLastError)/;
  const wrong: string[] = [];
  for (const name of Object.keys(api) as (keyof typeof api)[]) {
    if (name.startsWith("hiprtc")) continue;
    const nulls = SYMBOLS[name].parameters.map((type) =>
      type === "buffer"
        ? null
        : type === "u64"
        ? 0n
        : typeof type === "object"
        ? new Uint8Array(32)
        : 0
    );
    const status = Reflect.apply(api[name], api, nulls);
    const shouldPass = harmless.test(name) && name !== "hipEventSynchronize";
    const isRight = name.startsWith("hipGraph")
      ? status === hipError_t.hipErrorInvalidValue
      : (status === 0) === shouldPass;
    if (!isRight) wrong.push(`${name}: ${status}`);
  }
  assert.deepEqual(wrong, []);
});
