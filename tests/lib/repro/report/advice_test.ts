import assert from "node:assert/strict";
import { adviceOf } from "../../../../lib/repro/report/advice.ts";
import { judge } from "../../../../lib/repro/report/judge.ts";
import type { Report } from "../../../../lib/repro/report/schema.ts";
import { curedReport, failing, laidOn, overrun, passing, reportOf, screen } from "./samples.ts";

const GOOD = reportOf([passing(), passing({ status: "skip", skipped: "not-applicable" })]);

Deno.test("judge() calls a report healthy only if nothing is wrong with it", () => {
  const planted: [string, Report][] = [
    ["healthy", GOOD],
    ["failed", reportOf([passing(), failing()])],
    ["crashed", reportOf([passing(), passing({ status: "crash" })])],
    ["timed out", reportOf([passing(), passing({ status: "timeout" })])],
    ["error", { ...reportOf([]), error: "no device" }],
    ["interrupted", { ...GOOD, interrupted: true }],
    ["inconsistent", { ...GOOD, summary: { ...GOOD.summary, pass: 2 } }],
    ["inconsistent", reportOf([failing({ status: "pass" })])],
    ["untested", reportOf([])],
    ["untested", reportOf([passing(), passing({ device: 1, status: "skip" })])],
    ["untested", reportOf([passing()], { devices: [{ index: 0 }, { index: 1 }] })],
    ["untested", reportOf([passing()], { backend: undefined })],
    ["untested", reportOf([passing(), passing({ status: "skip", skipped: "missing" })])],
    ["untested", reportOf([passing(), passing({ status: "skip" })])],
    ["simulated", reportOf([passing()], { devices: [{ index: 0, name: "soft-gpu MI300X" }] })],
    ["simulated", reportOf([passing()], { backend: "sim" })],
    ["simulated,failed", reportOf([failing()], { backend: "sim" })],
  ];
  for (const [states, report] of planted) {
    assert.equal(judge(report).map(({ state }) => state).join(), states);
    assert.equal(adviceOf(report).kind === "healthy", states === "healthy");
  }
});

Deno.test("judge() names only the devices and XCDs that a diagnosis names", () => {
  const unproven = failing({ device: 3, diagnosis: { kind: "lost-write", xcds: [], summary: "" } });
  const rows = judge(reportOf([passing(), failing({ device: 2 }), unproven]));
  assert.deepEqual(rows.map(({ device, xcds }) => [device, xcds]), [[2, [5]], [3, []]]);
});

Deno.test("adviceOf() advises a drain only where the runtime and the kernel are ruled out", () => {
  const known = { ...overrun(), knownBug: "pitched-memset-node-overruns" };
  const counts = { correctable: 0, uncorrectable: 1 };
  const ecc = (uncorrectable: number) =>
    screen({ status: "fail", ecc: { before: counts, after: { ...counts, uncorrectable } } });
  const short = passing({ status: "fail", shortfall: { of: "devices", expected: 8, found: 7 } });
  const flaky = { ...overrun(), trials: { total: 9, failed: 2, first: 1, firstFailed: 0 } };
  const reports: Record<string, Report[]> = {
    "suspect-hardware": [
      reportOf([laidOn("writing-xcd", { xcds: [2] }), known]),
      reportOf([laidOn("reading-xcd", { xcds: [2] })]),
      reportOf([laidOn("memory")]),
      reportOf([laidOn("copy-path"), screen({ device: 1 })]),
      reportOf([ecc(2)]),
      reportOf([short]),
    ],
    "runtime-bug": [
      reportOf([known]),
      reportOf([{ ...known, knownBug: "listed-later" }]),
      reportOf([laidOn("ordering")]),
      reportOf([overrun(), screen()]),
      curedReport(),
    ],
    unexplained: [
      reportOf([laidOn(), known]),
      reportOf([laidOn("copy-path"), screen()]),
      reportOf([passing({ status: "crash" })]),
      reportOf([overrun(), screen({ device: 1 })]),
      reportOf([flaky, screen()]),
      reportOf([ecc(1)]),
      reportOf([short], { variables: { ROCR_VISIBLE_DEVICES: "0,1" } }),
      reportOf([{ ...known, knownBug: "memset-node-value-is-overwritten" }]),
    ],
    "not-tested": [reportOf([laidOn("kernel")])],
  };
  for (const [kind, planted] of Object.entries(reports)) {
    assert.deepEqual(planted.map((it) => adviceOf(it).kind), planted.map(() => kind));
  }
  assert.match(adviceOf(reportOf([known])).summary, /do not drain.*pitched-memset-node-overruns/);
});

Deno.test("adviceOf() gives the bus id and the die, or what a pass covered", () => {
  assert.equal(
    adviceOf(reportOf([passing(), failing({ device: 3 })])).summary,
    "Suspect hardware: drain the node. Device 3 (0000:03:00.0): lost-write, XCD 5.",
  );
  assert.match(adviceOf(reportOf([failing()], { backend: "sim" })).summary, /was simulated/);
  assert.match(adviceOf(reportOf([screen()])).summary, /screened 4 GiB for 2 rounds on 8 XCDs/);
  assert.match(adviceOf(reportOf([screen(), passing({ device: 1 })])).summary, /not screened\.$/);
});
