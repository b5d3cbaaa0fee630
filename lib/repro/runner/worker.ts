/** The child process that runs cases, so that a crash or a hang is only one case's result. */

import { UnavailableError } from "../../../ffi/backend.ts";
import { HipError } from "../../gpu/errors.ts";
import { deviceCount, type Gpu } from "../../gpu/gpu.ts";
import { printable } from "../report/text.ts";
import { recorded, type Setting } from "./attempt.ts";
import type { Command, Planned } from "./command.ts";
import { describeDevice, runtimeEnvironment } from "./environment.ts";
import { UsageError } from "./flags.ts";
import { NO_MEMORY } from "./outcome.ts";
import { type Job, send } from "./protocol.ts";
import { findCase, follow, startSession } from "./session.ts";
import { isOutOfMemory, Tally } from "./tally.ts";
import { runTrial } from "./trial.ts";

const PR_SET_PDEATHSIG = 1;
const SIGKILL = 9n;

/** Has the kernel end this process with its parent, even if that is killed while this one hangs. */
function dieWith(parent: number): void {
  const prctl = { parameters: ["i32", "u64"], result: "i32" } as const;
  Deno.dlopen("libc.so.6", { prctl }).symbols.prctl(PR_SET_PDEATHSIG, SIGKILL);
  if (Deno.ppid !== parent) Deno.exit(1);
}

/** Runs all the trials of one case, and ends the process if it is no longer fit for another. */
async function runCase(
  { options }: Command,
  setting: Setting,
  gpu: Gpu,
  planned: Planned,
  index: number,
): Promise<void> {
  const { scenario, name, long, isolated } = planned;
  const repeat = setting.recording ? 1 : options.repeat;
  for (let trial = 1;; trial++) {
    send({ type: "start", index, report: new Tally(planned, gpu.index).report(), long });
    if (options.trace && !setting.job?.only) console.error("# %s: %s", scenario, printable(name));
    const { report, unexpected, abandoned } = await runTrial(planned, setting);
    const skipped = report.status === "skip";
    if (unexpected instanceof HipError) send({ type: "so-far", report });
    // After a device fault, every later call in the process fails too.
    const damaged = abandoned ||
      unexpected instanceof HipError && gpu.raw.hipDeviceSynchronize() !== 0;
    const last = trial === repeat || skipped || damaged;
    send({ type: "trial", index, report, first: trial === 1, last });
    if (!last) continue;
    if (!damaged && (skipped || !isolated)) return;
    send({ type: "spent", from: index + 1 });
    // The runtime's own teardown would wait for the work that was left.
    if (damaged) Deno.kill(Deno.pid, "SIGKILL");
    Deno.exit(0);
  }
}

async function serve(command: Command, job: Job): Promise<void> {
  if (job.inventory) {
    return send({ type: "libraries", found: (await import("./inventory.ts")).loadLibraries() });
  }
  const { gpu, cases } = await startSession(command, job, {
    loaded(backend) {
      const environment = runtimeEnvironment(backend);
      send({ type: "loaded", environment, deviceCount: deviceCount(backend) });
    },
  });
  send({ type: "opened", device: describeDevice(gpu) });
  const setting = await recorded(job, gpu.backend);
  if (job.only) {
    await runCase(command, setting, gpu, findCase(cases, job.only), 0);
    return send({ type: "done" });
  }
  for (let index = job.from; index < cases.length; index++) {
    await runCase(command, setting, gpu, cases[index], index);
  }
  // The probe comes last, so that the first launch in the process is a case's own.
  let xcdCount: number | undefined;
  try {
    xcdCount = gpu.xcds().length || undefined;
  } catch {
    // Any case that needs the count has reported the cause.
  }
  send({ type: "done", xcdCount });
}

/** Does the job on standard input, and ends the process. */
export async function work(command: Command): Promise<never> {
  const job: Job = await new Response(Deno.stdin.readable).json();
  if (Deno.build.os === "linux") dieWith(job.parent);
  follow(job.runtime, job.device);
  try {
    await serve(command, job);
  } catch (error) {
    if (error instanceof UsageError) send({ type: "usage", text: error.message });
    else if (error instanceof UnavailableError) {
      send({ type: "unavailable", text: error.message, reason: error.reason });
    } else if (isOutOfMemory(error)) {
      send({ type: "unavailable", text: `${NO_MEMORY}: ${error.message}` });
    } else throw error;
  }
  Deno.exit(0);
}
