/** Loading the runtime that a run names, opening its device, and planning its cases. */

import { type Backend, UnavailableError } from "../../../ffi/backend.ts";
import { selectBackend } from "../../../ffi/select.ts";
import type { CheckObserver } from "../../check/steps.ts";
import { deviceCount, type Gpu, open } from "../../gpu/gpu.ts";
import { observe } from "../../gpu/observer.ts";
import type { Command, Planned } from "./command.ts";
import { UsageError } from "./flags.ts";
import { type Job, type RuntimeChoice, send } from "./protocol.ts";

/** Makes the run's choices those of every `open()` in this process, on any thread. */
export function follow({ backend, library, faults }: RuntimeChoice, device: number): void {
  Deno.env.set("DENO_HIP_DEVICE", String(device));
  if (backend) Deno.env.set("DENO_HIP_BACKEND", backend);
  if (library) Deno.env.set("DENO_HIP_LIBRARY", library);
  else if (backend && backend !== "amd") Deno.env.delete("DENO_HIP_LIBRARY");
  if (faults) Deno.env.set("DENO_HIP_SIM_FAULT", faults);
}

/** Loads the runtime that `follow` chose. A name that makes no sense is bad usage. */
export function loadRuntime({ scenarios, options }: Command): Backend {
  // A report says for itself that it is the simulator's.
  const onFallback = (): void => {
    if (!scenarios.some(({ node }) => node)) return;
    const remedy = "Run doctor to see why, or use --backend sim, which tests no hardware.";
    throw new UnavailableError("no-library", "No GPU runtime was found.", remedy);
  };
  try {
    const backend = selectBackend({ onFallback });
    if (backend.api.hipGetDeviceCount(new Int32Array(1)) === 0) return backend;
    throw new UnavailableError("no-device", "There is no device.", "Run doctor to see why.");
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    const source = options["sim-fault"].length > 0 ? "--sim-fault" : "$&";
    throw new UsageError(error.message.replace("DENO_HIP_SIM_FAULT", source));
  }
}

/** Opens the device that `--device` names. */
export function openDevice(backend: Backend, device: number): Gpu {
  const count = deviceCount(backend);
  if (device < count) return open({ backend, device });
  const allowed = count === 1 ? "0" : `0 to ${count - 1}`;
  throw new UsageError(`--device must be ${allowed}, or all: there is no device ${device}`);
}

/** A case that another process or thread has planned too. */
export function findCase(
  cases: readonly Planned[],
  { scenario, name }: Pick<Planned, "scenario" | "name">,
): Planned {
  const planned = cases.find((one) => one.scenario === scenario && one.name === name);
  if (planned) return planned;
  throw new UsageError("the script does not give the same cases each time");
}

/** What a thread keeps throughout, so that its cases share the toolkit's kernels and buffers. */
export interface Session {
  readonly gpu: Gpu;
  readonly cases: readonly Planned[];
}

/** Keeps the traces of several threads from running into each other. */
function wholeLines(prefix: string): (text: string) => void {
  let line = "";
  return (text) => {
    line += text;
    if (!line.endsWith("\n")) return;
    console.error("%s", prefix + line.trimEnd());
    line = "";
  };
}

/** Plans first, so that bad usage is reported even where there is no device. */
export async function startSession(
  command: Command,
  job: Job,
  { loaded, thread }: { loaded?(backend: Backend): void; thread?: number },
): Promise<Session> {
  const tracer = command.options.trace && !job.only ? await import("../trace/trace.ts") : null;
  const write = thread === undefined ? undefined : wholeLines(`[thread ${thread}] `);
  const start = (): Gpu => {
    const plain = loadRuntime(command);
    loaded?.(plain);
    const gpu = openDevice(tracer?.trace(plain, write) ?? plain, job.device);
    observe<CheckObserver>(gpu, { progress: (text) => send({ type: "progress", text }) });
    return gpu;
  };
  let gpu: Gpu | undefined;
  const cases = command.plan(() => gpu ??= start(), job.seed);
  return { gpu: gpu ?? start(), cases };
}
