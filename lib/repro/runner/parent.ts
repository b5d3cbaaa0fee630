/** What the process that a user started does: it runs each runtime, and writes the reports. */

import { adviceOf } from "../report/advice.ts";
import { type FailureGroup, isMissing, type Report, wentWrong } from "../report/schema.ts";
import { shellCommand } from "../report/shell.ts";
import { checkOutputs, OutputError, writeOutputs } from "../report/write.ts";
import { type Launcher, requirePermissions, type RunResult } from "./child.ts";
import type { Command } from "./command.ts";
import { Display, print, printError } from "./display.ts";
import { UsageError } from "./flags.ts";
import { isPlanned, NO_MEMORY } from "./outcome.ts";
import type { RuntimeChoice } from "./protocol.ts";
import { interruption } from "./signals.ts";
import { Supervisor } from "./supervisor.ts";

/** The renderer of each output flag, which is loaded only if the flag is given. */
const FORMATS = {
  junit: async () => (await import("../report/junit.ts")).renderJunit,
  html: async () => (await import("../report/html.ts")).renderHtml,
  markdown: async () => (await import("../report/markdown.ts")).renderMarkdown,
  prometheus: async () => (await import("../report/prometheus.ts")).renderPrometheus,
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

/** Runs the cases on one runtime with one combination of variables, and shows how they end. */
async function runOnce(
  command: Command,
  chosen: RuntimeChoice,
  launcher: Launcher,
  display: Display,
  invocation: readonly string[],
): Promise<RunResult & { misused: boolean }> {
  const supervisor = new Supervisor(command, chosen, launcher, display);
  const report = await supervisor.run();
  const { runtime, misused } = supervisor;
  const result = { launcher, runtime, report, misused };
  report.command = shellCommand([...invocation, ...command.args]);
  if (Object.keys(launcher.env).length > 0) report.env = launcher.env;
  const groups = groupsOf(command, result, invocation);
  if (groups.length > 0) report.groups = groups;
  if (command.inventory) await (await import("./inventory.ts")).addLibraries(result);
  return result;
}

/** Runs the cases, and gives the exit code. `script` starts a worker, and `invocation` is shown. */
export async function supervise(
  command: Command,
  script: readonly string[],
  invocation: readonly string[],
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
  const runs = command.runtimes.flatMap((runtime) =>
    command.combinations.map((env) => ({ runtime, launcher: { ...shared, env } }))
  );

  const results: RunResult[] = [];
  const reports: Report[] = [];
  let [misused, published] = [false, 0];
  const publish = (): void => {
    for (const report of reports.slice(published)) {
      report.advice = adviceOf(report);
      if (options.json) print(JSON.stringify(report));
    }
    published = reports.length;
  };
  try {
    for (const { runtime, launcher } of runs) {
      display.begin(launcher.env);
      const result = await runOnce(command, runtime, launcher, display, invocation);
      const { report } = result;
      misused ||= result.misused;
      // With nothing found yet, there is nothing to lose.
      if (misused && reports.length + report.cases.length === 0) throw new UsageError(report.error);
      results.push(result);
      reports.push(report);
      display.finish(report);
      if (options["try-switches"]) {
        const { trySwitches } = await import("./switches.ts");
        report.switches = await trySwitches(command, result, display);
        display.switches(report);
      }
      if (!options["emit-cpp"]) publish();
      if (signal.aborted) break;
    }
    if (reports.length > 1) display.compare(reports);
    if (options["emit-cpp"] && !signal.aborted) {
      const { exportCase } = await import("./export.ts");
      const { error } = await exportCase(options["emit-cpp"], results);
      misused ||= error !== undefined && reports.some((report) => !report.error);
    }
  } finally {
    publish();
    if (reports.length > 0 && !await writeReports(command, reports)) misused = true;
  }
  return signal.aborted ? signal.reason : exitCode(command, reports, misused);
}
