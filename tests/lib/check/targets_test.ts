/** Every built-in kernel, for GPUs that no test can run on. */

import assert from "node:assert/strict";
import { compile } from "../../../lib/gpu/kernel/compile.ts";
import { Scope } from "../../../lib/gpu/scope.ts";
import { stateOf } from "../../../lib/gpu/state.ts";
import { open } from "../../../mod.ts";
import { EVERY_XCD_SOURCE } from "../../../scripts/poison_offset.ts";
import { report, ROOT, SOFT_GPU } from "../../support.ts";

const TARGETS = ["gfx90a", "gfx942", "gfx950", "gfx1030", "gfx1100", "gfx1201", "gfx1250"];
const SOURCE = /^(?:export )?(const (?:\w+_)?SOURCE\b)/gm;

/** Older compilers do not know all the targets. */
const ignore = !SOFT_GPU || !(Deno.env.get("SOFT_GPU_HIP") ?? "7").startsWith("7");

function* filesUnder(folder) {
  for (const { name, isDirectory } of Deno.readDirSync(folder)) {
    yield* isDirectory ? filesUnder(`${folder}/${name}`) : [`${folder}/${name}`];
  }
}

/** The constants named `SOURCE` or `..._SOURCE` that hold kernels, exported or not. */
async function builtInSources() {
  const sources = new Map();
  for (
    const path of ["lib/gpu", "lib/check", "scripts"].flatMap((it) => [...filesUnder(ROOT + it)])
  ) {
    const text = Deno.readTextFileSync(path);
    if (!/^(?! *(\*|\/\/)).*__global__ void/m.test(text)) continue;
    const copy = text.replace(SOURCE, "export $1")
      .replace(/from "(\.[^"]+)"/g, (_, to) => `from "${new URL(to, `file://${path}`)}"`);
    const module = await import(`data:application/typescript,${encodeURIComponent(copy)}`);
    const own = Object.entries(module).filter(([name, value]) =>
      name.endsWith("SOURCE") && value.includes("__global__")
    );
    assert.ok(
      own.length > 0 || text.includes("__global__ void nothing()"),
      `${path} has a kernel outside a SOURCE`,
    );
    for (const [name, source] of own) sources.set(`${path.slice(ROOT.length)} ${name}`, source);
  }
  return sources;
}

function imageFor(gpu, source, target) {
  return compile(stateOf(Scope, gpu), source, { options: [`--offload-arch=${target}`] }).image;
}

Deno.test("every built-in kernel compiles for each target", { ignore }, async () => {
  using gpu = open();
  const sources = await builtInSources();
  assert.ok(sources.size >= 8);
  for (const target of TARGETS) {
    for (const [name, source] of sources) {
      try {
        imageFor(gpu, source, target);
      } catch (cause) {
        throw new Error(`${name} does not compile for ${target}`, { cause });
      }
    }
  }
});

Deno.test("each target reads its own registers for the XCD and the CU", { ignore }, () => {
  using gpu = open();
  const reads = (target) => {
    const words = new Uint32Array(imageFor(gpu, EVERY_XCD_SOURCE, target).slice().buffer);
    // Each is matched without its destination register.
    const has = (instruction) => words.some((word) => (word & 0xff80ffff) >>> 0 === instruction);
    return {
      xccId: has(0xb8801814),
      seAidId: has(0xbe804c87),
      hwId1: has(0xb880f817),
    };
  };
  assert.deepEqual(reads("gfx950"), { xccId: true, seAidId: false, hwId1: false });
  assert.deepEqual(reads("gfx90a"), { xccId: false, seAidId: false, hwId1: false });
  assert.deepEqual(reads("gfx1201"), { xccId: false, seAidId: true, hwId1: true });
  assert.deepEqual(reads("gfx1250"), { xccId: false, seAidId: true, hwId1: true });

  const isConstant = (target, value) => {
    const source = `${EVERY_XCD_SOURCE}
      __device__ void unresolved();
      extern "C" __global__ void test() { if (xcd_id() != ${value}) unresolved(); }`;
    try {
      return !!imageFor(gpu, source, target);
    } catch {
      return false;
    }
  };
  assert.deepEqual(TARGETS.filter((it) => isConstant(it, 0)), [
    "gfx90a",
    "gfx1030",
    "gfx1100",
    "gfx1201",
  ]);
});

Deno.test("on an unknown target the XCD is unknown, not 0", { ignore }, async () => {
  const env = { HIPRTC_COMPILE_OPTIONS_APPEND: "-U__gfx942__" };
  const run = (fault) =>
    report("poison_offset", ["-n", "64k"], { env: { ...env, SOFT_GPU_FAULT: fault } });
  const [{ cases: [sound] }, { cases: [faulty] }] = await Promise.all([run(""), run("drop:xcd=5")]);
  assert.deepEqual([sound.status, sound.xcds, sound.unknownWriter.bytes], ["pass", [], 65_533]);
  assert.deepEqual([faulty.status, faulty.xcds, faulty.diagnosis.xcds], ["fail", [], []]);
  assert.equal(faulty.diagnosis.suspect, undefined);
  assert.ok(faulty.evidence.first.every(({ xcd }) => xcd === undefined));
});
