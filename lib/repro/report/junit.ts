/** Reports as JUnit XML, for CI systems. */

import { type CaseReport, type Report, summarize } from "./schema.ts";
import { adviceOf } from "./advice.ts";
import { type Markup, markup } from "./markup.ts";
import {
  caseFacts,
  caseReason,
  describeDevice,
  describeEnv,
  describeRuntime,
  INTERRUPTED,
  noticeOf,
} from "./phrases.ts";
import { renderFollowUp } from "./terminal.ts";
import { renderCase } from "./terminal_case.ts";
import { joined, printable } from "./text.ts";
import { runVerdict } from "./verdict.ts";

/** One suite for each report. One that is unfinished or proved nothing gets a case in error. */
export function renderJunit(reports: readonly Report[]): string {
  const cases = reports.map((report) => [...report.cases, ...runErrors(report)]);
  return markup`<?xml version="1.0" encoding="UTF-8"?>
<testsuites name="deno-hip" ${totals(cases.flat())}>
${reports.map((report, index) => suite(report, cases[index]!))}</testsuites>
`.source;
}

function runErrors(report: Report): CaseReport[] {
  const reason = report.error ?? (report.interrupted && INTERRUPTED) ??
    (runVerdict(report) === "doubt" ? adviceOf(report).summary : undefined);
  if (reason === undefined) return [];
  return [{ scenario: "deno-hip", name: "run", device: -1, status: "crash", reason }];
}

/** Jenkins's schema allows `skipped` on a suite, but not on the whole. */
function totals(cases: readonly CaseReport[]): Markup {
  const { fail, crash, timeout } = summarize(cases);
  const time = cases.reduce((sum, { seconds = 0 }) => sum + seconds, 0).toFixed(3);
  const outcomes = markup`failures="${fail}" errors="${crash + timeout}"`;
  return markup`tests="${cases.length}" ${outcomes} time="${time}"`;
}

function suite(report: Report, cases: readonly CaseReport[]): Markup {
  const { environment, command, env } = report;
  const advice = adviceOf(report);
  const followUp = renderFollowUp(report, false).trim();
  const { host, backend, library, runtimeVersion, devices, variables } = environment;
  const properties = Object.entries({
    command,
    advice: advice.kind,
    adviceSummary: advice.summary,
    backend,
    library,
    runtimeVersion,
    notice: noticeOf(environment),
    ...Object.fromEntries(devices.map((each) => [`device ${each.index}`, describeDevice(each)])),
    ...variables,
    ...env,
  }).map(([name, value]) =>
    value !== undefined && markup`      <property name="${name}" value="${value}"/>\n`
  );
  const name = joined(
    [`${describeRuntime(environment)} on ${host}`, describeEnv(report)],
    " with ",
  );
  const counts = markup`${totals(cases)} skipped="${summarize(cases).skip}"`;
  const output = followUp !== "" && markup`    <system-out>${followUp}</system-out>\n`;
  return markup`  <testsuite name="${name}" hostname="${host}" ${counts}>
    <properties>
${properties}    </properties>
${cases.map((result) => testCase(result, devices.length > 1))}${output}  </testsuite>\n`;
}

function testCase(result: CaseReport, showDevice: boolean): Markup {
  // CI systems tell cases apart by name, and a parser would turn a newline in one into a space.
  const device = showDevice && result.device >= 0 && ` [device ${result.device}]`;
  const names = markup`classname="${result.scenario}" name="${printable(result.name)}${device}"`;
  const time = (result.seconds ?? 0).toFixed(3);
  return markup`    <testcase ${names} time="${time}">${outcome(result)}</testcase>\n`;
}

function outcome(result: CaseReport): Markup | false {
  const { status, diagnosis, xcds } = result;
  const message = caseReason(result) ?? status;
  if (status === "skip") return markup`<skipped message="${message}"/>`;
  const details = renderCase(result, { colour: false });
  if (status === "pass") {
    return !!(caseFacts(result).length || xcds) && markup`<system-out>${details}</system-out>`;
  }
  const tag = status === "fail" ? "failure" : "error";
  const type = diagnosis?.kind ?? status;
  return markup`<${tag} type="${type}" message="${message}">${details}</${tag}>`;
}
