/** Lays one failure on the hardware, on the runtime, or on neither. */

import { KNOWN_BUGS, type KnownBug, knownBugsIn } from "../../../ffi/known_bugs.ts";
import { caseReason, caseTitle, describeEcc, describeFault } from "./phrases.ts";
import type { AdviceKind, CaseReport, Environment, Report } from "./schema.ts";
import { joined } from "./text.ts";

/** The GPUs that passed a screen of their memory. They help to tell hardware from the runtime. */
export class Screened {
  readonly #gpus = new Set<string>();
  readonly #byRuntime = new Map<string, Set<string>>();

  /** Takes note of a report's screens. */
  add(report: Report): this {
    for (const { device, status, coverage } of report.cases) {
      if (status !== "pass" || !coverage?.rounds) continue;
      this.#gpus.add(gpuKey(report, device));
      if (!coverage.copiedBytes) continue;
      const key = runtimeKey(report);
      this.#byRuntime.set(key, (this.#byRuntime.get(key) ?? new Set()).add(gpuKey(report, device)));
    }
    return this;
  }

  /** Whether this GPU passed one. */
  has(report: Report, device: number): boolean {
    return this.#gpus.has(gpuKey(report, device));
  }

  /** Whether the same runtime made a screen's copies correctly on another GPU. */
  copiedElsewhere(report: Report, device: number): boolean {
    const gpus = this.#byRuntime.get(runtimeKey(report));
    return !!gpus && gpus.size > Number(gpus.has(gpuKey(report, device)));
  }
}

/** The PCI address of a report's device, if it is known. */
export function busIdOf({ environment }: Report, device: number): string | undefined {
  return environment.devices.find(({ index }) => index === device)?.busId;
}

function gpuKey(report: Report, device: number): string {
  const { host, backend } = report.environment;
  return JSON.stringify([host, backend, busIdOf(report, device), device]);
}

function runtimeKey({ environment: { backend, runtimeVersion }, env }: Report): string {
  return JSON.stringify([backend, runtimeVersion, env]);
}

/** Hardware is accused only on evidence that rules out the runtime and the script's own kernel. */
export function explain(
  report: Report,
  result: CaseReport,
  screened: Screened,
): { advice: AdviceKind; cause: string } {
  const { diagnosis, device, trials, coverage, ecc, shortfall } = result;
  const fault = describeFault(result) || caseReason(result) || result.status;
  const said = (advice: AdviceKind, remark?: string) => ({
    advice,
    cause: joined([remark ? fault.replace(/\.$/, "") : fault, remark]),
  });
  // Reports from before `suspect` name XCDs only where the fault followed the writer.
  const suspect = diagnosis?.suspect ?? (diagnosis?.xcds.length ? "writing-xcd" : undefined);

  if (suspect === "writing-xcd" || suspect === "reading-xcd" || suspect === "memory") {
    return said("suspect-hardware");
  }
  if (eccRose(result, "uncorrectable") || eccRose(result, "retiredPages")) {
    return { advice: "suspect-hardware", cause: `ECC: ${describeEcc(ecc!)}` };
  }
  if (shortfall) {
    if (mayHide(report.environment)) {
      return said("unexplained", "which a mask or a partition mode can cause");
    }
    return said(
      "suspect-hardware",
      shortfall.found === 0 ? "or the driver is not loaded" : undefined,
    );
  }
  if (suspect === "copy-path") {
    // Every copy goes through the runtime, so only a sound peer can rule that out.
    return screened.copiedElsewhere(report, device)
      ? said("suspect-hardware", "while this runtime copies correctly on another GPU")
      : said("unexplained", "which is the copy engine, the bus, host memory or the runtime");
  }
  if (suspect === "kernel") return said("not-tested");
  const knownBug = knownBugOf(report, result);
  if (knownBug) return { advice: "runtime-bug", cause: `known bug ${knownBug}` };
  const [cure] = curesOf(report, result);
  if (cure) return said("runtime-bug", `cured by ${cure}`);
  if (suspect === "ordering") return said("runtime-bug", "a missing wait");
  // A fault that comes and goes could have missed the screen, and a screen cannot clear itself.
  const isSteady = !coverage && (!trials || trials.failed === trials.total);
  return isSteady && screened.has(report, device)
    ? said("runtime-bug", "on a GPU that passed a screen")
    : said("unexplained");
}

/** Whether a setting could be hiding GPUs or XCDs from the run. */
function mayHide({ variables = {}, devices }: Environment): boolean {
  return Object.keys(variables).some((name) =>
    /VISIBLE_DEVICES|DEVICE_ORDINAL|CU_MASK/.test(name)
  ) ||
    devices.some(({ partitionMode = "SPX" }) => partitionMode !== "SPX");
}

/** Whether one of the driver's counts rose while a case ran. */
export function eccRose({ ecc }: CaseReport, count: "uncorrectable" | "retiredPages"): boolean {
  return (ecc?.after[count] ?? 0) > (ecc?.before[count] ?? Infinity);
}

/** The known bug that a failure shows, unless this runtime is known not to have it. */
export function knownBugOf({ environment }: Report, { knownBug }: CaseReport): string | undefined {
  if (!knownBug || environment.backend !== "amd") return undefined;
  // A later release of the toolkit wrote the report.
  if (!Object.hasOwn(KNOWN_BUGS, knownBug)) return knownBug;
  const [major = 0, minor = 0] = (environment.runtimeVersion ?? "").split(".").map(Number);
  return knownBugsIn(major, minor).has(knownBug as KnownBug) ? knownBug : undefined;
}

/** The settings under which `--try-switches` saw a failure go away. */
export function curesOf({ switches = [] }: Report, result: CaseReport): string[] {
  return switches.filter((it) => caseTitle(it) === caseTitle(result) && it.device === result.device)
    .flatMap(({ tried }) => tried.filter(({ outcome }) => outcome === "cures"))
    .map(({ setting }) => setting);
}
