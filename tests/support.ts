/** What the tests share. They run on whichever backend `open()` chooses. */

import assert from "node:assert/strict";
import { open } from "../mod.ts";

export const ROOT = decodeURIComponent(new URL("..", import.meta.url).pathname);

/** Known without loading HIP where that can be, since CI repeats only the files that load it. */
export const BACKEND = Deno.env.get("DENO_HIP_BACKEND") || (() => {
  using gpu = open();
  return gpu.backend.name;
})();

/** Whether this is AMD's runtime on the software device, which can plant faults. */
export const SOFT_GPU = BACKEND === "amd" && Deno.env.has("SOFT_GPU_LIB");

/** Whether faults can be planted on this backend. */
export const CAN_PLANT = SOFT_GPU || BACKEND === "sim";

/** The variables that plant a fault, or shape the device, on sim and on soft-gpu alike. */
export function planted({ fault, xcds, devices, memoryMib }) {
  const names = SOFT_GPU
    ? ["SOFT_GPU_FAULT", "SOFT_GPU_XCDS", "SOFT_GPU_COUNT", "SOFT_GPU_MEMORY_MIB"]
    : ["FAULT", "XCDS", "DEVICES", "MEMORY_MIB"].map((name) => `DENO_HIP_SIM_${name}`);
  const values = [fault, xcds, devices, memoryMib];
  return Object.fromEntries(names.flatMap((name, i) => values[i] ? [[name, `${values[i]}`]] : []));
}

/**
 * A device with a planted fault, until the end of its `using` scope. On soft-gpu the fault is the
 * whole process's, so use one at a time.
 */
export function openFaulty(faults, options = {}) {
  if (!SOFT_GPU) return open({ ...options, backend: "sim", sim: { faults } });
  const gpu = open(options);
  const dispose = gpu[Symbol.dispose].bind(gpu);
  plantInSoftGpu(faults);
  return Object.defineProperty(gpu, Symbol.dispose, {
    value() {
      try {
        dispose();
      } finally {
        plantInSoftGpu("");
      }
    },
  });
}

function plantInSoftGpu(faults) {
  const shim = Deno.dlopen("libhsa-runtime64.so.1", {
    soft_gpu_set_faults: { parameters: ["buffer"], result: "void" },
  });
  shim.symbols.soft_gpu_set_faults(new TextEncoder().encode(`${faults}\0`));
  shim.close();
}

/** Runs Deno, and gives its exit code and output. */
export async function deno(args, { env = {}, cwd = ROOT } = {}) {
  const options = { args, cwd, env: { NO_COLOR: "1", ...env }, stdin: "null" };
  const { code, stdout, stderr } = await new Deno.Command(Deno.execPath(), options).output();
  const decoder = new TextDecoder();
  return { code, stdout: decoder.decode(stdout), stderr: decoder.decode(stderr) };
}

/** Runs one of `scripts/` by name, or any other file by path. */
export function script(name, args = [], options = {}) {
  return deno(
    ["run", "-A", name.includes("/") ? name : `${ROOT}scripts/${name}.ts`, ...args],
    options,
  );
}

/** Runs a script with `--json`, and gives its exit code and its report. */
export async function report(name, args = [], options = {}) {
  const { code, stdout, stderr } = await script(name, [...args, "--json"], options);
  assert.ok(stdout.startsWith("{"), `No report, exit ${code}: ${stdout}${stderr}`);
  return { code, stderr, ...JSON.parse(stdout) };
}

/** A folder that is removed at the end of its `using` scope. */
export function temporaryFolder() {
  const path = Deno.makeTempDirSync({ prefix: "deno-hip-" });
  return { path, [Symbol.dispose]: () => Deno.removeSync(path, { recursive: true }) };
}
