import assert from "node:assert/strict";
import { type Backend, type UnavailableCause, UnavailableError } from "../../ffi/backend.ts";
import { type Machine, selectOn, type SelectOptions } from "../../ffi/select.ts";
import { buildLibrary, realAmd, runtimeSource, scratch, selectInChild } from "./support.ts";

interface Setup {
  amd?: UnavailableCause | "works";
  nvidia?: UnavailableCause | "works";
  files?: string[];
  env?: Record<string, string>;
}

let fallbacks = 0;

function select(setup: Setup, options: SelectOptions = {}): string {
  const load = (name: "amd" | "nvidia") => (library?: string) => {
    const state = setup[name] ?? "no-library";
    if (state !== "works") throw new UnavailableError(state, `No ${name}.`, "Fix it.");
    return { name, library } as Backend;
  };
  const machine: Machine = {
    setting: (name) => setup.env?.[name],
    exists: (path) => setup.files?.includes(path) ?? false,
    amd: load("amd"),
    nvidia: load("nvidia"),
    sim: () => ({ name: "sim" }) as Backend,
    fellBack: () => fallbacks++,
  };
  const { name, library } = selectOn(machine, options);
  return library ? `${name} ${library}` : name;
}

const BOTH = { amd: "works", nvidia: "works" } as const;

Deno.test("selectBackend() prefers AMD, then NVIDIA, and takes sim on a bare machine", () => {
  assert.equal(select(BOTH), "amd");
  assert.equal(select({ amd: "no-driver", nvidia: "works" }), "nvidia");
  assert.equal(select({}), "sim");
});

Deno.test("selectBackend() tells of a simulator that nobody asked for", () => {
  fallbacks = 0;
  select(BOTH);
  select({}, { backend: "sim" });
  select({ env: { DENO_HIP_BACKEND: "sim" } });
  assert.equal(fallbacks, 0);
  select({});
  assert.equal(fallbacks, 1);
  assert.throws(() => select({}, { onFallback: () => assert.fail("No GPU") }), /No GPU/);
  assert.equal(fallbacks, 1);
});

Deno.test("selectBackend() never gives sim to a machine with a sign of a GPU", () => {
  const broken: [Setup, string, string][] = [
    [{ amd: "no-driver" }, "amd", "no-driver"],
    [{ amd: "missing-dependency" }, "amd", "missing-dependency"],
    [{ nvidia: "no-device" }, "nvidia", "no-device"],
    [{ files: ["/dev/kfd"] }, "amd", "no-library"],
    [{ files: ["/dev/nvidiactl"] }, "nvidia", "no-library"],
    [{ amd: "no-driver", nvidia: "no-device", files: ["/dev/nvidiactl"] }, "nvidia", "no-device"],
  ];
  for (const [setup, blamed, reason] of broken) {
    const message = `No ${blamed}. Fix it; or use --backend sim, which tests no hardware.`;
    assert.throws(() => select(setup), { reason, message });
  }
  assert.throws(() => select({ ...BOTH, amd: "no-deno-permission" }), {
    reason: "no-deno-permission",
  });
});

Deno.test("selectBackend() obeys options, then the environment", () => {
  const env = { DENO_HIP_BACKEND: "NVidia" };
  assert.equal(select({ ...BOTH, env }), "nvidia");
  assert.equal(select({ ...BOTH, env }, { backend: "sim" }), "sim");
  assert.equal(select({ ...BOTH, env }, { library: "/a" }), "amd /a");
  const withLibrary = { ...BOTH, env: { DENO_HIP_LIBRARY: "/b" } };
  assert.equal(select(withLibrary), "amd /b");
  assert.equal(select(withLibrary, { backend: "amd" }), "amd /b");
  assert.equal(select(withLibrary, { library: "/a" }), "amd /a");
  assert.equal(select(withLibrary, { backend: "nvidia" }), "nvidia");
});

Deno.test("selectBackend() fails rather than depart from an explicit choice", () => {
  assert.throws(() => select({ nvidia: "works" }, { backend: "amd" }), /No amd/);
  assert.throws(() => select({ nvidia: "works" }, { library: "/a" }), /No amd/);
  assert.throws(() => select({ amd: "works" }, { backend: "nvidia" }), /No nvidia/);
  assert.throws(() => select(BOTH, { backend: "sim", library: "/a" }), RangeError);
  assert.throws(
    () => select({ env: { DENO_HIP_BACKEND: "sim", DENO_HIP_LIBRARY: "/b" } }),
    RangeError,
  );
  assert.throws(() => select({ env: { DENO_HIP_BACKEND: "cuda" } }), {
    name: "RangeError",
    message: 'DENO_HIP_BACKEND must be one of amd, nvidia, sim, but is "cuda"',
  });
});

Deno.test("selectBackend() finds a lone libamdhip64.so.7, with the least permissions", () => {
  using root = scratch();
  const library = buildLibrary(`${root.path}/lib/libamdhip64.so.7`, runtimeSource(70152802));
  const found = { name: "amd", library, runtimeVersion: "7.1.52802" };
  const flags = ["--allow-ffi", "--allow-env=ROCM_PATH"];
  assert.deepEqual(selectInChild({}, { ROCM_PATH: root.path }, flags), found);
  assert.deepEqual(
    selectInChild({}, { LD_LIBRARY_PATH: `${root.path}/lib` }, ["--allow-ffi"]),
    found,
  );
});

Deno.test("selectBackend() starts a runtime whose comgr has only its bare name", () => {
  using root = scratch();
  // As HIP 7 does, it looks for comgr once, in its first call.
  const library = buildLibrary(
    `${root.path}/torch[1]/libamdhip64.so`,
    `void* dlopen(const char*, int);
    static int devices;
    int hipRuntimeGetVersion(int* version) {
      devices = dlopen("libamd_comgr.so.97", 1) != 0;
      return *version = 70152802, 0;
    }
    int hipGetDeviceCount(int* count) { return *count = devices, 0; }`,
  );
  assert.notEqual(selectInChild({ library }).name, "amd");
  buildLibrary(`${root.path}/torch[1]/libamd_comgr.so`, "", "-Wl,-soname,libamd_comgr.so.97");
  Deno.removeSync(`${root.path}/torch[1]/libamd_comgr.so.cpp`);
  assert.equal(selectInChild({ library }).name, "amd");
});

Deno.test("selectBackend() refuses a library that is cut short", () => {
  using root = scratch();
  const library = buildLibrary(`${root.path}/libamdhip64.so.7`, runtimeSource(70152802));
  Deno.truncateSync(library, 2000);
  assert.match(selectInChild({ library }).message!, /did not load .*cut short/);
});

Deno.test("selectBackend() names the flag of a missing Deno permission", () => {
  const denials: [Record<string, string>, string[], RegExp][] = [
    [{}, [], /--allow-ffi/],
    [{}, ["--allow-env"], /--allow-ffi/],
    [{}, ["--allow-env", "--allow-ffi=."], /--allow-ffi, with no list/],
    [{ DENO_HIP_BACKEND: "sim" }, ["--allow-ffi"], /--allow-env=DENO_HIP_BACKEND/],
  ];
  for (const [env, flags, message] of denials) {
    const selection = selectInChild({}, env, flags);
    assert.equal(selection.reason, "no-deno-permission");
    assert.match(selection.message!, message);
  }
});

Deno.test("selectBackend() lists the places tried", {
  ignore: selectInChild({ backend: "amd" }).reason !== "no-library",
}, () => {
  using root = scratch();
  const { message } = selectInChild({ backend: "amd" }, { ROCM_PATH: root.path });
  assert.match(
    message!,
    new RegExp(`in ${root.path}/lib, the system's library path, /opt/rocm/lib`),
  );
});

const amd = realAmd()!;

Deno.test("a child given its parent's library loads the same runtime", { ignore: !amd }, () => {
  const { library, runtimeVersion } = amd;
  const env = {
    LD_LIBRARY_PATH: Deno.env.get("SOFT_GPU_LIB") ? "" : Deno.env.get("LD_LIBRARY_PATH") ?? "",
  };
  assert.deepEqual(selectInChild({ library }, env), { name: "amd", library, runtimeVersion });
});

Deno.test("selectBackend() names the mask that hides every device", { ignore: !amd }, () => {
  const { reason, message } = selectInChild({ library: amd.library }, {
    HIP_VISIBLE_DEVICES: "99",
  });
  assert.equal(reason, "devices-masked");
  assert.match(message!, /HIP_VISIBLE_DEVICES=99/);
});

Deno.test("selectBackend() fails on a real runtime with no device", {
  ignore: !Deno.env.has("SOFT_GPU_LIB"),
}, () => {
  const env = { LD_LIBRARY_PATH: Deno.env.get("LD_LIBRARY_PATH")!, SOFT_GPU_COUNT: "0" };
  const { reason, message } = selectInChild({}, env);
  assert.match(reason!, /^no-(driver|device)$/);
  assert.match(message!, /--backend sim/);
});
