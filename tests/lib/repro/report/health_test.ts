import assert from "node:assert/strict";
import { assess, isHealthy } from "../../../../lib/repro/report/cluster/health.ts";
import type { Report } from "../../../../lib/repro/report/schema.ts";
import { failing, laidOn, overrun, passing, reportOf, screen } from "./samples.ts";

const rowsOf = (reports: Report[], expected?: string[]) =>
  [...assess(reports, expected).values()].flat();

Deno.test("assess() keeps every report of a host, and lets the worst decide", () => {
  const reports = ["n10", "n9", "n11"].map((host) => reportOf([passing()], { host }));
  assert.ok(isHealthy(assess(reports)));
  reports.push(reportOf([failing()], { host: "n11" }));
  assert.ok(!isHealthy(assess(reports)));
  assert.deepEqual(
    rowsOf(reports, ["n9", "n12"]).map(({ host, state }) => `${host} ${state}`),
    ["n11 failed", "n11 healthy", "n12 missing", "n9 healthy", "n10 healthy"],
  );
});

Deno.test("assess() marks fewer GPUs or XCDs than peers of the same model and mode have", () => {
  const node = (host: string, xcdCounts: number[], more = {}) =>
    reportOf(xcdCounts.map((_, device) => passing({ device })), {
      host,
      devices: xcdCounts.map((xcdCount, index) => ({ index, name: "A", xcdCount, ...more })),
    });
  const rows = rowsOf([
    node("whole", [8, 8]),
    node("whole", [8]),
    node("lost-gpu", [8]),
    node("lost-die", [8, 7]),
    node("other-model", [4], { name: "B" }),
    node("partitioned", [1, 1, 1], { partitionMode: "CPX" }),
  ]);
  assert.deepEqual(
    rows.filter(({ state }) => state !== "healthy").map((it) => [it.host, it.device, it.detail]),
    [["lost-die", 1, "7 XCDs, where a peer has 8"], [
      "lost-gpu",
      undefined,
      "1 GPU, where a peer has 2",
    ]],
  );
});

Deno.test("assess() uses the screens in other reports to tell hardware from the runtime", () => {
  const advice = (...reports: Report[]) => rowsOf(reports)[0]!.advice;
  const [copy, memset] = [reportOf([laidOn("copy-path")]), reportOf([overrun()])];
  const peer = reportOf([screen()], { host: "peer" });
  assert.equal(advice(copy, peer), "suspect-hardware");
  assert.equal(
    advice(copy, reportOf([screen()], { host: "peer", runtimeVersion: "7" })),
    "unexplained",
  );
  assert.equal(advice(memset, reportOf([screen()])), "runtime-bug");
  assert.equal(advice(memset, peer), "unexplained");
});
