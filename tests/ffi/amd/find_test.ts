import assert from "node:assert/strict";
import { loadAmd, rocmLibraries } from "../../../ffi/amd/mod.ts";
import { SharedLibrary } from "../../../ffi/libc.ts";
import { buildLibrary, runtimeSource, scratch } from "../support.ts";

const COMGR = "void amd_comgr_get_version() {}";

Deno.test("loadAmd() obeys a library or fails", () => {
  using folder = scratch();
  const file = buildLibrary(`${folder.path}/rocm/lib/libamdhip64.so.7`, runtimeSource(71460850));
  for (const given of [file, `${folder.path}/rocm/lib`, `${folder.path}/rocm`]) {
    assert.deepEqual([loadAmd(given).library, loadAmd(given).runtimeVersion], [file, "7.14.60850"]);
  }
  for (const given of [folder.path, `${folder.path}/absent.so`, ""]) {
    assert.throws(() => loadAmd(given), { reason: "no-library", message: new RegExp(given) });
  }
  assert.throws(() => loadAmd("libm.so.6"), /libm.so.6 is not a HIP runtime/);
  assert.throws(() => loadAmd(`${file}.cpp`), /did not load \(.*invalid ELF header/);
});

Deno.test("loadAmd() names a missing dependency", () => {
  using folder = scratch();
  const needed = buildLibrary(`${folder.path}/away/libgone.so.3`, "", "-Wl,-soname,libgone.so.3");
  buildLibrary(
    `${folder.path}/libamdhip64.so.6`,
    runtimeSource(60342134),
    "-Wl,--no-as-needed",
    needed,
  );
  assert.throws(() => loadAmd(folder.path), {
    reason: "missing-dependency",
    message: /libamdhip64.so.6 needs libgone.so.3, which was not found/,
  });
});

Deno.test("a function that the runtime lacks names itself and the version", () => {
  using folder = scratch();
  const source = `${runtimeSource(50221153)} int hipDrvMemcpy3D(void*) { return 0; }`;
  const { api } = loadAmd(buildLibrary(`${folder.path}/libamdhip64.so.5`, source));
  assert.throws(
    () => api.hipGraphNodeSetEnabled(0n, 0n, 0),
    /hipGraphNodeSetEnabled is not in HIP 5.2.21153/,
  );
  assert.throws(() => api.hipCreateChannelDesc(0, 0, 0, 0, 0), /hipCreateChannelDesc is not in/);
  assert.throws(() => api.hipDrvMemcpy3D(null), /hipDrvMemcpy3D .* HIP 5.2.21153.* 6.0 or later/);
});

Deno.test("an object that wraps the table can override an unbound function", () => {
  using folder = scratch();
  const { api } = loadAmd(buildLibrary(`${folder.path}/libamdhip64.so.6`, runtimeSource(60342134)));
  const wrapper: typeof api = Object.assign(Object.create(api), { hipGetDeviceCount: () => 99 });
  const count = new Int32Array(1);
  assert.deepEqual([wrapper.hipGetDeviceCount(count), api.hipGetDeviceCount(count)], [99, 0]);
});

Deno.test("each version gives the right target, node numbering and bugs", () => {
  using folder = scratch();
  const naming = (name: string, offset: number) =>
    `int ${name}(char* p, int) { for (const char* s = "gfx90a:xnack-"; (p++[${offset}] = *s++);); return 0; }`;
  const old = naming("hipGetDeviceProperties", 396);
  const both = old + naming("hipGetDevicePropertiesR0600", 1160);
  const versions = [[50221153, old, 0, true], [50731921, old, 1, false], [
    70152802,
    both,
    1,
    false,
  ]] as const;
  for (const [version, source, nodeType, hasBug] of versions) {
    const amd = loadAmd(
      buildLibrary(`${folder.path}/${version}.so`, runtimeSource(version) + source),
    );
    assert.equal(amd.arch(0), "gfx90a");
    assert.equal(amd.nodeType(1), nodeType);
    assert.equal(amd.knownBugs.has("memset-node-writes-element-size"), hasBug);
    assert.ok(amd.knownBugs.has("pitched-memset-node-overruns"));
  }
});

Deno.test("hiprtc is taken from beside the runtime, and only when it is called", () => {
  using folder = scratch();
  const rtc = (status: number) => `int hiprtcCompileProgram() { return ${status}; }`;
  const amd = loadAmd(
    buildLibrary(`${folder.path}/libamdhip64.so.6`, runtimeSource(60342134) + rtc(1)),
  );
  buildLibrary(`${folder.path}/libamd_comgr.so.2`, COMGR);
  const hiprtc = buildLibrary(`${folder.path}/libhiprtc.so.6`, rtc(2));
  const identity = amd.compiler();
  assert.equal(SharedLibrary.loaded(hiprtc), undefined);
  assert.equal(amd.api.hiprtcCompileProgram(0n, 0, null), 2);
  Deno.utimeSync(hiprtc, 1, 1);
  assert.notEqual(amd.compiler(), identity);

  const alone = loadAmd(
    buildLibrary(`${folder.path}/5/libamdhip64.so.5`, runtimeSource(50221153) + rtc(1)),
  );
  assert.equal(alone.api.hiprtcCompileProgram(0n, 0, null), 1);
});

Deno.test("a runtime with no hiprtc loads, and says so when asked to compile", () => {
  using folder = scratch();
  const file = buildLibrary(`${folder.path}/libamdhip64.so.7`, runtimeSource(70152802));
  const expected = {
    reason: "no-compiler",
    message: new RegExp(`libhiprtc is not in ${folder.path}`),
  };
  assert.throws(() => loadAmd(file).compiler(), expected);
  assert.throws(() => loadAmd(file).api.hiprtcVersion(null, null), expected);
  const ours = rocmLibraries(file).filter(({ name }) => name === "HIP" || name === "hiprtc");
  assert.deepEqual(ours, [{ name: "HIP", path: file, version: "7.1.52802" }]);
});
