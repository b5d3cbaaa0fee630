/** The facts about a run that a bug report needs. */

import { partitionMode } from "../../../ffi/amd/mod.ts";
import type { Backend } from "../../../ffi/backend.ts";
import { granted } from "../../../ffi/permission.ts";
import type { Gpu } from "../../gpu/gpu.ts";
import type { DeviceReport, Environment } from "../report/schema.ts";

const RUNTIME_VARIABLE =
  /^(HIP|HIPRTC|HSA|ROCR|ROCM|ROC|AMD|GPU|DEBUG_(CLR|HIP)|DENO_HIP)_|^CUDA_VIS/;
const SECRET = /TOKEN|SECRET|PASS|KEY|CREDENTIAL/;

/** This process's variables with some changes. An empty value unsets one. */
export function withVariables(env: Record<string, string>): Record<string, string> {
  const all = Object.entries({ ...Deno.env.toObject(), ...env });
  return Object.fromEntries(all.filter(([name]) => env[name] !== ""));
}

/** A value in one of the system's text files, if Deno may read that. */
function systemValue(path: string, pattern: RegExp): string | undefined {
  try {
    return granted({ name: "read", path })
      ? Deno.readTextFileSync(path).match(pattern)?.[1]
      : undefined;
  } catch {
    return undefined;
  }
}

/** The masks and runtime settings that are set. Reports are shared, so no secret is included. */
function runtimeVariables(env: Record<string, string>): Record<string, string> {
  const set = Object.entries(withVariables(env));
  return Object.fromEntries(
    set.filter(([name]) => RUNTIME_VARIABLE.test(name) && !SECRET.test(name)).sort(),
  );
}

/** What is known before any runtime is loaded. */
export function hostEnvironment(env: Record<string, string> = {}): Environment {
  const distribution = systemValue("/etc/os-release", /^PRETTY_NAME=["']?([^"'\n]+)/m);
  const kernel = granted({ name: "sys", kind: "osRelease" }) && `Linux ${Deno.osRelease()}`;
  return {
    host: Deno.env.get("SLURMD_NODENAME") || Deno.hostname(),
    devices: [],
    variables: runtimeVariables(env),
    os: [distribution, kernel].filter(Boolean).join(", ") || undefined,
    cpu: systemValue("/proc/cpuinfo", /^model name\s*: (.+)/m),
    deno: Deno.version.deno,
    startedAt: new Date().toISOString(),
  };
}

/** What a loaded runtime adds. */
export function runtimeEnvironment(backend: Backend): Partial<Environment> {
  const { name, library, runtimeVersion } = backend;
  const notice = name === "sim" ? "This ran on the simulator: no hardware was tested." : undefined;
  return { backend: name, library, runtimeVersion, ...notice && { notice } };
}

/** What a reader must know of a device that only imitates a GPU under AMD's real runtime. */
export function deviceNotice({ name }: DeviceReport): string | undefined {
  return name?.startsWith("soft-gpu")
    ? "This ran on a software device: no hardware was tested."
    : undefined;
}

/** A device, without running anything on it. */
export function describeDevice(gpu: Gpu): DeviceReport {
  const { index, info } = gpu;
  const mode = gpu.backend.name === "amd" ? partitionMode(info.busId) : undefined;
  return { index, ...info, memoryBytes: gpu.memory().totalBytes, partitionMode: mode };
}
