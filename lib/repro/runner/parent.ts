/** What the process that a user started does: it runs each runtime, and writes the reports. */

import { type FailureGroup, isMissing, type Report, wentWrong } from "../report/schema.ts";
import { shellCommand } from "../report/shell.ts";
import { renderComparison, useColour } from "../report/terminal.ts";
import { checkOutputs, OutputError, writeOutputs } from "../report/write.ts";
import { type Launcher, requirePermissions, type RunResult } from "./child.ts";
import type { Command } from "./command.ts";
import { Display, print, printError } from "./display.ts";
import { UsageError } from "./flags.ts";
import { isPlanned, NO_MEMORY } from "./outcome.ts";
import { interruption } from "./signals.ts";
import { Supervisor } from "./supervisor.ts";

/** The renderer of each output flag, which is loaded only if the flag is given. */
const FORMATS = {
  junit: async () => (await import("../report/junit.ts")).renderJunit,
  html: async () => (await import("../report/html.ts")).renderHtml,
} as const;

function groupsOf(
  { scenarios }: Command,
  { report: { cases, environment }, runtime: { backend, library, faults }, launcher }: RunResult,
  invocation: readonly string[],
): FailureGroup[] {
  const runtime = faults
    ? ["--sim-fault", faults]
    : library
    ? ["--library", library]
    : ["--backend", String(backend)];
  const env = Object.entries(launcher.env)
    .flatMap(([name, value]) => ["--env", `${name}=${value.replaceAll(",", "\\,")}`]);
  return scenarios.flatMap((scenario) =>
    environment.devices.flatMap(({ index: device }) => {
      const own = cases.filter((one) => one.scenario === scenario.name && one.device === device);
      const where = [...runtime, ...env, ...device > 0 ? ["--device", String(device)] : []];
      return (scenario.group?.(own.filter(isPlanned)) ?? []).map(({ title, cases, args }) => ({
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

/** Writes each file that was asked for, whatever becomes of the others. Says whether all were. */
async function writeReports({ options }: Command, reports: readonly Report[]): Promise<boolean> {
  const renderers: Record<string, () => string> = {};
  for (const flag of Object.keys(FORMATS) as (keyof typeof FORMATS)[]) {
    if (!options[flag]) continue;
    const render = await FORMATS[flag]();
    renderers[flag] = () => render(reports);
  }
  const failures = writeOutputs(options, renderers);
  for (const line of failures) printError(line);
  return failures.length === 0;
}

function exitCode({ custom }: Command, reports: readonly Report[], misused: boolean): number {
  const cases = reports.flatMap(({ cases }) => cases);
  if (cases.some(wentWrong)) return 1;
  const isTooLarge = custom && cases.length > 0 &&
    cases.every(({ reason }) => reason?.startsWith(NO_MEMORY));
  if (isTooLarge) printError(cases[0].reason!);
  if (isTooLarge || misused) return 2;
  return reports.some(({ error }) => error) || cases.some(isMissing) ? 3 : 0;
}

/** Runs the cases, and gives the exit code. `script` starts a worker; the rest is what was typed. */
export async function supervise(
  command: Command,
  script: readonly string[],
  invocation: readonly string[],
  args: readonly string[],
): Promise<number> {
  const { options } = command;
  try {
    checkOutputs(options, [script[0], ...command.inputs, ...options.library]);
  } catch (error) {
    throw error instanceof OutputError ? new UsageError(error.message) : error;
  }
  requirePermissions();
  const signal = interruption();
  using display = new Display(command);
  const shared: Omit<Launcher, "env"> = {
    script,
    timeoutSeconds: options.timeout,
    signal,
    ...options.trace && (command.severalDevices || options.processes > 1) &&
      { label: (device, pid) => `[device ${device}, pid ${pid}] ` },
    print: (line) => options.json ? printError(line) : display.result(line),
    printError,
  };
  const results: RunResult[] = [];
  let [misused, published] = [false, 0];
  const publish = (): void => {
    for (const { report } of results.slice(published)) {
      if (options.json) print(JSON.stringify(report));
    }
    published = results.length;
  };

  const runs = command.runtimes.flatMap((runtime) =>
    command.combinations.map((env) => ({ runtime, launcher: { ...shared, env } }))
  );
  try {
    for (const { runtime, launcher } of runs) {
      if (signal.aborted) break;
      const settings = Object.entries(launcher.env).map(([name, value]) => `${name}=${value}`);
      if (settings.length > 0) {
        display.result(`${results.length > 0 ? "\n" : ""}${shellCommand(settings)}`);
      }
      const supervisor = new Supervisor(command, runtime, launcher, display);
      const report: Report = {
        ...await supervisor.run(),
        command: shellCommand([...invocation, ...args]),
        ...settings.length > 0 && { env: launcher.env },
      };
      const isEmpty = results.length === 0 && report.cases.length === 0;
      if (supervisor.misused && isEmpty) throw new UsageError(report.error);
      misused ||= supervisor.misused;
      const result = { launcher, runtime: supervisor.runtime, report };
      results.push(result);
      const groups = groupsOf(command, result, invocation);
      if (groups.length > 0) report.groups = groups;
      if (command.inventory) {
        (await import("./inventory.ts")).addLibraries(report.environment, result.runtime.library);
      }
      display.finish(report);
      if (options["try-switches"]) {
        report.switches = await (await import("./switches.ts")).trySwitches(
          command,
          result,
          display,
        );
        display.idle();
      }
      if (!options["emit-cpp"]) publish();
    }
    if (results.length > 1) {
      display.result(renderComparison(results.map(({ report }) => report), useColour()));
    }
    if (options["emit-cpp"] && !signal.aborted) {
      const outcome = await (await import("./export.ts")).exportCase(options["emit-cpp"], results);
      misused ||= outcome.error !== undefined && results.some(({ report }) => !report.error);
    }
  } finally {
    publish();
    const reports = results.map(({ report }) => report);
    if (reports.length > 0 && !await writeReports(command, reports)) misused = true;
  }
  if (signal.aborted) return signal.reason;
  return exitCode(command, results.map(({ report }) => report), misused);
}
