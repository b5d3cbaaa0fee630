/** Reports as metrics, for node_exporter's textfile collector. */

import { assess, type Health } from "./cluster/health.ts";
import { ADVICE_KINDS } from "./judge.ts";
import type { Report } from "./schema.ts";
import { printable } from "./text.ts";

const METRICS = {
  advice: "1 for the advice that the last run gives, and 0 for the other kinds.",
  suspect_device: "1 for a GPU that is suspect hardware.",
  suspect_xcd: "1 for an XCD that a fault follows.",
  known_bug: "1 for a known bug of the runtime that showed.",
  cases: "The cases that ended with each status.",
  devices: "The GPUs that were asked for and found.",
  xcds: "The XCDs that a probe kernel saw on a GPU.",
  screened_bytes: "The memory that a screen held on a GPU.",
  ecc_errors: "The driver's count of memory errors on a GPU, after a screen.",
  retired_pages: "The pages of a GPU that the driver has retired, after a screen.",
  last_run_timestamp_seconds: "When the last run began.",
  run_info: "1, with the runtime and the command of a run.",
} as const;

type Labels = Record<string, string | number | undefined>;

/** The metrics of one host's runs. */
export function renderPrometheus(reports: readonly Report[]): string {
  return renderHealthMetrics(assess(reports));
}

/** The metrics of each host. All are gauges, and none has a timestamp, which the collector refuses. */
export function renderHealthMetrics(health: Health): string {
  const series = new Map(Object.keys(METRICS).map((name) => [name, new Map<string, number>()]));
  for (const [host, rows] of health) {
    // Several reports may give the same series, which may appear only once.
    const put = (name: keyof typeof METRICS, labels: Labels, value?: number, merge = Math.max) => {
      if (!Number.isFinite(value)) return;
      const [values, key] = [series.get(name)!, labelText({ host, ...labels })];
      values.set(key, values.has(key) ? merge(values.get(key)!, value!) : value!);
    };
    for (const advice of ADVICE_KINDS) {
      put("advice", { advice }, Number(advice === rows[0]!.advice));
    }
    for (const { advice, device, busId: bus_id, xcds = [], knownBugs = [] } of rows) {
      if (advice === "suspect-hardware") put("suspect_device", { device, bus_id }, 1);
      for (const xcd of xcds) put("suspect_xcd", { device, bus_id, xcd }, 1);
      for (const id of knownBugs) put("known_bug", { id }, 1);
    }
    for (const report of new Set(rows.flatMap(({ report }) => report ?? []))) {
      const { environment: { backend, runtimeVersion, devices, startedAt }, summary } = report;
      for (const status of ["pass", "fail", "skip", "crash", "timeout"] as const) {
        put("cases", { status }, summary[status], (a, b) => a + b);
      }
      put("devices", {}, devices.length);
      for (const { index: device, busId: bus_id, xcdCount } of devices) {
        put("xcds", { device, bus_id }, xcdCount, Math.min);
        for (const { coverage, ecc } of report.cases.filter((it) => it.device === device)) {
          put("screened_bytes", { device, bus_id }, coverage?.memoryBytes);
          for (const kind of ["correctable", "uncorrectable"] as const) {
            put("ecc_errors", { device, bus_id, kind }, ecc?.after[kind]);
          }
          put("retired_pages", { device, bus_id }, ecc?.after.retiredPages);
        }
      }
      put("last_run_timestamp_seconds", {}, Date.parse(startedAt ?? "") / 1000);
      put("run_info", { backend, runtime_version: runtimeVersion, command: report.command }, 1);
    }
  }
  return Object.entries(METRICS).filter(([name]) => series.get(name)!.size > 0)
    .flatMap(([name, help]) => [
      `# HELP deno_hip_${name} ${help}\n# TYPE deno_hip_${name} gauge\n`,
      ...series.get(name)!.entries().map(([labels, value]) =>
        `deno_hip_${name}{${labels}} ${value}\n`
      ),
    ]).join("");
}

function labelText(labels: Labels): string {
  return Object.entries(labels).filter(([, value]) => value !== undefined && value !== "")
    .map(([name, value]) => `${name}="${printable(String(value)).replace(/["\\]/g, "\\$&")}"`)
    .join();
}
