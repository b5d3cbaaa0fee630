/** `--try-switches`: which of the runtime's variables make a failure go away. */

import { KNOWN_BUGS, type KnownBugEntry } from "../../../ffi/known_bugs.ts";
import { type CaseReport, type SwitchSearch, wentWrong } from "../report/schema.ts";
import { type RunResult, runWorker } from "./child.ts";
import type { Command } from "./command.ts";
import { findCures, type Switch, type Try } from "./cures.ts";
import { type Display, printError } from "./display.ts";
import { isPlanned } from "./outcome.ts";

/**
 * From ROCclr's `flags.hpp` and ROCr's `flag.h`, those that change least first. A runtime ignores
 * one that it does not have.
 */
const SWITCHES: Readonly<Record<string, string>> = {
  "DEBUG_HIP_GRAPH_SEGMENT_SCHEDULING=0": "schedules graphs as before HIP 7.2",
  "DEBUG_CLR_GRAPH_PACKET_CAPTURE=0": "builds a graph's packets at each launch",
  "DEBUG_HIP_FORCE_GRAPH_QUEUES=1": "runs a graph's branches on one stream",
  "HIP_FORCE_DEV_KERNARG=0": "keeps kernel arguments in host memory",
  "AMD_OPT_FLUSH=0": "gives every fence system scope",
  "HSA_ENABLE_SDMA=0": "copies with kernels, not the copy engine",
  "GPU_MAX_HW_QUEUES=1": "puts every stream on one hardware queue",
  "AMD_SERIALIZE_COPY=3": "waits before and after each copy",
  "AMD_SERIALIZE_KERNEL=3": "waits before and after each kernel",
};

/** No trial begins after this long. */
const PATIENCE_MS = 15 * 60_000;

function switchesFor({ report }: RunResult): Switch[] {
  const listed = Object.values<KnownBugEntry & { curedBy?: string }>(KNOWN_BUGS)
    .flatMap(({ curedBy }) => curedBy ?? []);
  const set = Object.entries(report.environment.variables ?? {}).map((pair) => pair.join("="));
  return [...new Set([...Object.keys(SWITCHES), ...listed]).difference(new Set(set))]
    .map((setting) => ({ setting, effect: SWITCHES[setting] ?? "cures a known bug" }));
}

/** Runs a case alone as the command would, in fresh processes, until its first failure. */
async function runAlone(
  { launcher, runtime }: RunResult,
  { scenario, name, device, parameters }: CaseReport,
  processes: number,
  setting?: string,
): Promise<Try> {
  const failure = new AbortController();
  const quiet = {
    ...launcher,
    env: { ...launcher.env, ...setting && Object.fromEntries([setting.split("=")]) },
    signal: AbortSignal.any([launcher.signal, failure.signal]),
    print() {},
    printError() {},
  };
  const only = { scenario, name, purpose: "switches", parameters } as const;
  let skipped = false;
  await Promise.all(Array.from({ length: processes }, async () => {
    let closed = false;
    await runWorker(quiet, { runtime, device, from: 0, only }, (message) => {
      const { type } = message;
      if ((type === "trial" || type === "so-far") && wentWrong(message.report)) failure.abort();
      const refused = type === "usage" || type === "unavailable";
      skipped ||= refused || type === "trial" && message.report.status === "skip";
      closed ||= refused || type === "done" || type === "spent";
    });
    if (!closed && !quiet.signal.aborted) failure.abort();
  }));
  return failure.signal.aborted ? "fail" : skipped || launcher.signal.aborted ? "skip" : "pass";
}

/** Tries the switches on a run's first failure, or on the smallest of its first group. */
export async function trySwitches(
  { options }: Command,
  result: RunResult,
  display: Display,
): Promise<SwitchSearch[] | undefined> {
  const { cases, groups, environment } = result.report;
  const failures = cases.filter((one) => wentWrong(one) && isPlanned(one));
  const failure = failures.find(({ name }) => name === groups?.[0].smallest) ?? failures[0];
  if (!failure || result.launcher.signal.aborted) return undefined;
  if (environment.backend !== "amd") {
    printError(`No switch was tried: they are HIP's, and this ran on ${environment.backend}.`);
    return undefined;
  }
  const { scenario, name, device } = failure;
  const deadline = performance.now() + PATIENCE_MS;
  const found = await findCures(switchesFor(result), (setting) => {
    display.running(`${scenario}: ${name}: with ${setting ?? "no switch"}`, true);
    return runAlone(result, failure, options.processes, setting);
  }, () => performance.now() < deadline);
  return [{ scenario, name, device, ...found }];
}
