/** The child process that runs cases, so that a crash or a hang is only one case's result. */

import { type Backend, UnavailableError } from "../../../ffi/backend.ts";
import { hipError_t } from "../../../ffi/hip/mod.ts";
import { selectBackend } from "../../../ffi/select.ts";
import type { CheckObserver } from "../../check/steps.ts";
import { HipError } from "../../gpu/errors.ts";
import { deviceCount, type Gpu, open, type OpenOptions } from "../../gpu/gpu.ts";
import { observe } from "../../gpu/observer.ts";
import { printable } from "../report/text.ts";
import type { Command, Planned } from "./command.ts";
import { describeDevice, runtimeEnvironment } from "./environment.ts";
import { UsageError } from "./flags.ts";
import { type Job, MARKER, type Message } from "./protocol.ts";
import { runTrial } from "./trial.ts";

const PR_SET_PDEATHSIG = 1;
const SIGKILL = 9n;

function send(message: Message): void {
  console.log("%s", MARKER + JSON.stringify(message));
}

/** Has the kernel end this process with its parent, even if that is killed while this one hangs. */
function dieWith(parent: number): void {
  const prctl = { parameters: ["i32", "u64"], result: "i32" } as const;
  Deno.dlopen("libc.so.6", { prctl }).symbols.prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (Deno.ppid !== parent) Deno.exit(1);
}

/** Loads the runtime that flags or variables name. A name that makes no sense is bad usage. */
export function loadRuntime({ backend, library, sim }: OpenOptions): Backend {
  try {
    return typeof backend === "object" ? backend : selectBackend({ backend, library, sim });
  } catch (error) {
    if (!(error instanceof RangeError)) throw error;
    throw new UsageError(sim ? `--sim-fault: ${error.message}` : error.message);
  }
}

/** Opens the device that `--device` names. */
export function openDevice(backend: Backend, device: number): Gpu {
  const count = deviceCount(backend);
  if (device < count) return open({ backend, device });
  const allowed = count === 1 ? "0" : `0 to ${count - 1}`;
  throw new UsageError(`--device must be ${allowed}, or all: there is no device ${device}`);
}

function start(job: Job, wrap?: (backend: Backend) => Backend): Gpu {
  const loaded = loadRuntime(job.runtime);
  const backend = wrap?.(loaded) ?? loaded;
  const environment = runtimeEnvironment(backend);
  send({ type: "loaded", environment, deviceCount: deviceCount(backend) });
  return openDevice(backend, job.device);
}

/** Runs all the trials of one case, and says whether the process is still fit for another. */
async function runCase(
  command: Command,
  gpu: Gpu,
  planned: Planned,
  index: number,
): Promise<boolean> {
  const { scenario, name, pair, notes, parameters, knownBug } = planned;
  const { repeat } = command.options;
  for (let trial = 1;; trial++) {
    send({ type: "start", index, case: { scenario, name, pair, notes, parameters, knownBug } });
    if (command.options.trace) console.error("# %s: %s", scenario, printable(name));
    const { report, unexpected } = await runTrial(planned, {
      backend: gpu.backend,
      device: gpu.index,
    });
    const exhausted = unexpected instanceof HipError &&
      unexpected.code === hipError_t.hipErrorOutOfMemory && /Malloc/.test(unexpected.call);
    if (exhausted && command.custom) throw new UsageError(`Out of memory: ${unexpected.message}`);
    const skipped = report.status === "skip";
    const last = trial === repeat || skipped;
    send({ type: "trial", index, report, first: trial === 1, last });
    // After a device fault, every later call in the process fails too.
    const faulted = unexpected instanceof HipError && gpu.raw.hipDeviceSynchronize() !== 0;
    if (last) return skipped || !planned.isolated && !faulted;
  }
}

/** Runs a case once more, and sends it as pieces of C++. */
async function recordCase(gpu: Gpu, planned: Planned, index: number): Promise<void> {
  const { record } = await import("../cpp/recorder.ts");
  const { scenario, name } = planned;
  const report = await record(planned, { backend: gpu.backend, device: gpu.index }, {
    restart: () => send({ type: "start", index, case: { scenario, name } }),
    send: (piece) => send({ type: "piece", piece }),
    // An exception would pass through the case, which could catch it.
    refuse: (text) => (send({ type: "usage", text }), Deno.exit(0)),
  });
  send({ type: "trial", index, report, first: true, last: true });
}

async function serve(command: Command, job: Job): Promise<void> {
  const tracer = command.options.trace && !job.record ? await import("../trace/trace.ts") : null;
  // The device stays open throughout, so the cases share the toolkit's kernels and buffers.
  let opened: Gpu | undefined;
  const gpu = (): Gpu => opened ??= start(job, tracer?.trace);
  const cases = command.plan(gpu, job.seed);
  if (job.record) {
    const { scenario, name } = job.record;
    const index = cases.findIndex((one) => one.scenario === scenario && one.name === name);
    if (index < 0) throw new UsageError("the script does not give the same cases each time");
    return await recordCase(gpu(), cases[index], index);
  }
  send({ type: "opened", device: describeDevice(gpu()) });
  observe<CheckObserver>(gpu(), { progress: (text) => send({ type: "progress", text }) });
  for (let index = job.from; index < cases.length; index++) {
    const fit = await runCase(command, gpu(), cases[index], index);
    if (!fit) return send({ type: "spent", from: index + 1 });
  }
  // The probe comes last, so that the first launch in the process is a case's own.
  let xcdCount: number | undefined;
  try {
    xcdCount = gpu().xcds().length;
  } catch {
    // The count is for the reader. Any case that needs it has reported the cause.
  }
  send({ type: "done", xcdCount });
}

/** Does a job, and ends the process. */
export async function work(command: Command, job: Job): Promise<never> {
  if (Deno.build.os === "linux") dieWith(job.parent);
  try {
    await serve(command, job);
  } catch (error) {
    if (error instanceof UsageError) send({ type: "usage", text: error.message });
    else if (error instanceof UnavailableError) send({ type: "unavailable", text: error.message });
    else throw error;
  }
  Deno.exit(0);
}
