import assert from "node:assert/strict";
import { isHealthy, judge, rank } from "../../../../lib/repro/report/cluster/health.ts";
import { parseReports } from "../../../../lib/repro/report/cluster/parse.ts";
import type { Report } from "../../../../lib/repro/report/schema.ts";
import { failing, passing, reportOf } from "./samples.ts";

const GOOD = reportOf([passing(), passing({ status: "skip" })]);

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
    ["simulated", reportOf([passing()], { backend: "sim" })],
    ["simulated,failed", reportOf([failing()], { backend: "sim" })],
  ];
  for (const [states, report] of planted) {
    assert.equal(judge(report).map(({ state }) => state).join(), states);
    assert.equal(isHealthy(rank(judge(report))), states === "healthy");
  }
});

Deno.test("judge() names only the devices and XCDs that a diagnosis names", () => {
  const unproven = failing({ device: 3, diagnosis: { kind: "lost-write", xcds: [], summary: "" } });
  const rows = judge(reportOf([passing(), failing({ device: 2 }), unproven]));
  assert.deepEqual(rows.map(({ device, xcds }) => [device, xcds]), [[2, [5]], [3, []]]);
});

Deno.test("rank() keeps every report of a host, and lets the worst decide", () => {
  const reports = [
    ...["n10", "n9", "n11"].map((host) => reportOf([passing()], { host })),
    reportOf([failing()], { host: "n11" }),
  ];
  const { rows, hosts } = rank(reports.flatMap(judge), ["n9", "n12"]);
  assert.deepEqual(
    rows.map(({ host, state }) => `${host} ${state}`),
    ["n11 failed", "n11 healthy", "n12 missing", "n9 healthy", "n10 healthy"],
  );
  assert.equal(hosts.get("n11"), "failed");
});

Deno.test("parseReports() reads documents however they are laid out", () => {
  const compact = JSON.stringify(GOOD);
  const pretty = JSON.stringify(GOOD, null, 2);
  for (const text of [compact, pretty, `\ufeff${pretty.replaceAll("\n", "\r\n")}\r\n`]) {
    assert.deepEqual(parseReports(text), [GOOD]);
    assert.deepEqual(parseReports(`${text}\n\n${text}\n`), [GOOD, GOOD]);
  }
});

Deno.test("parseReports() finds no report in a document that is cut short anywhere", () => {
  const text = JSON.stringify(GOOD, null, 1);
  for (let length = 0; length < text.length; length++) {
    const documents = parseReports(text.slice(0, length));
    assert.deepEqual(documents.map((document) => "problem" in document), [true]);
  }
});

Deno.test("parseReports() says what is wrong with a document", () => {
  for (
    const [document, problem] of [
      [null, /not a report/],
      [{ ...GOOD, schema: 2 }, /unknown schema 2/],
      [{ ...GOOD, environment: {} }, /environment\.host/],
      [{ ...GOOD, cases: [passing(), { ...passing(), status: "ok" }] }, /cases\[1]\.status/],
      [{ ...GOOD, cases: [{ ...failing(), evidence: null }] }, /cases\[0]\.evidence/],
    ] as const
  ) assert.match(Object(parseReports(JSON.stringify(document))[0]).problem, problem);
});
