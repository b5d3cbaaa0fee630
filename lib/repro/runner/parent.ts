/** What the process that a user started does: it runs each runtime, and writes the reports. */

import type { Run } from "./export.ts";
import type { Gpu, OpenOptions } from "../../gpu/gpu.ts";
import { renderHtml } from "../report/html.ts";
import { renderJunit } from "../report/junit.ts";
import { renderComparison, useColour } from "../report/terminal.ts";
import { isDevice, writeAtomically } from "../report/write.ts";
import { type Launcher, requirePermissions, SEED } from "./child.ts";
import { type Command, shellCommand } from "./command.ts";
import { Display } from "./display.ts";
import { UsageError } from "./flags.ts";
import { addLibraries } from "./inventory.ts";
import { type FailureGroup, type Report, wentWrong } from "../report/schema.ts";
import { Supervisor } from "./supervisor.ts";
import { loadRuntime, openDevice } from "./worker.ts";

const SIGNALS = { SIGINT: 130, SIGTERM: 143 } as const;

/** Prints the selected cases. */
export function list(command: Command): void {
  const { device, json } = command.options;
  const gpu = (): Gpu =>
    openDevice(loadRuntime(command.runtimes[0]), device === "all" ? 0 : device);
  const cases = command.plan(gpu, SEED).map(({ scenario, name }) => ({ scenario, name }));
  const lines = cases.map(({ scenario, name }) => `${scenario}: ${name}`);
  console.log("%s", json ? JSON.stringify(cases) : lines.join("\n"));
}

/** Finds out now, and not after a long run, whether a report can be written. */
function requireWritable(flag: string, path: string): void {
  const trial = `${path}.${Deno.pid}.probe`;
  try {
    if (!isDevice(path)) {
      writeAtomically(trial, "");
      Deno.removeSync(trial);
    }
  } catch (error) {
    const cause = error instanceof Deno.errors.NotCapable
      ? "Deno needs --allow-read and --allow-write for its folder"
      : (error as Error).message.split(" (os error")[0];
    throw new UsageError(`--${flag} must be a file that can be written, not ${path}: ${cause}`);
  }
}

function groupsOf(
  command: Command,
  { cases, environment }: Report,
  invocation: readonly string[],
  { backend, library, sim }: OpenOptions,
): FailureGroup[] {
  const runtime = sim?.faults
    ? ["--sim-fault", sim.faults]
    : library
    ? ["--library", library]
    : ["--backend", String(backend)];
  return command.scenarios.flatMap((scenario) =>
    environment.devices.flatMap(({ index: device }) => {
      const own = cases.filter((one) => one.scenario === scenario.name && one.device === device);
      const where = [...runtime, ...device > 0 ? ["--device", String(device)] : []];
      return (scenario.group?.(own) ?? []).map(({ title, cases, args }) => ({
        scenario: scenario.name,
        title,
        count: cases.length,
        smallest: cases[0].name,
        device,
        command: shellCommand([...invocation, ...args, ...where]),
      }));
    })
  );
}

/** Runs the cases, and gives the exit code. */
export async function supervise(
  command: Command,
  script: readonly string[],
  invocation: readonly string[],
): Promise<number> {
  const { options } = command;
  for (const flag of ["junit", "html", "emit-cpp"] as const) {
    if (options[flag]) requireWritable(flag, options[flag]);
  }
  requirePermissions();
  const interrupt = new AbortController();
  for (const [signal, code] of Object.entries(SIGNALS)) {
    Deno.addSignalListener(signal as Deno.Signal, () => interrupt.abort(code));
  }
  using display = new Display(command);
  const launcher: Launcher = {
    script,
    timeoutSeconds: options.timeout,
    signal: interrupt.signal,
    ...options.trace && (options.device === "all" || options.processes > 1) &&
      { label: (device, pid) => `[device ${device}, pid ${pid}] ` },
    print: (line) => options.json ? console.error("%s", line) : display.result(line),
  };

  const runs: Run[] = [];
  for (const runtime of command.runtimes) {
    const supervisor = new Supervisor(command, runtime, launcher, display);
    const report = await supervisor.run();
    const groups = groupsOf(command, report, invocation, supervisor.runtime);
    if (groups.length > 0) report.groups = groups;
    if (command.inventory) addLibraries(report.environment, supervisor.runtime);
    runs.push({ runtime: supervisor.runtime, report });
    display.finish(report);
    if (options.json) console.log("%s", JSON.stringify(report));
    if (interrupt.signal.aborted) break;
  }
  const reports = runs.map(({ report }) => report);
  if (reports.length > 1) display.result(renderComparison(reports, useColour()));
  if (options.junit) writeAtomically(options.junit, renderJunit(reports));
  if (options.html) writeAtomically(options.html, renderHtml(reports));
  let exported = true;
  if (options["emit-cpp"] && !interrupt.signal.aborted) {
    // Its ticking would go on showing the last case as running.
    display[Symbol.dispose]();
    const { exportCase } = await import("./export.ts");
    exported = await exportCase(options["emit-cpp"], runs, launcher);
  }

  if (interrupt.signal.aborted) return interrupt.signal.reason;
  if (reports.some(({ cases }) => cases.some(wentWrong))) return 1;
  if (reports.some(({ error }) => error)) return 3;
  return exported ? 0 : 2;
}
