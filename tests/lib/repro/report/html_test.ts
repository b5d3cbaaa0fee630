import assert from "node:assert/strict";
import { assess } from "../../../../lib/repro/report/cluster/health.ts";
import { renderHealthHtml } from "../../../../lib/repro/report/cluster/render.ts";
import { renderHtml } from "../../../../lib/repro/report/html.ts";
import type { Report } from "../../../../lib/repro/report/schema.ts";
import {
  CONTROL,
  curedReport,
  failing,
  HOSTILE,
  hostileReport,
  laidOn,
  overrun,
  pairs,
  passing,
  reportOf,
} from "./samples.ts";

const headline = (...reports: Report[]) => renderHtml(reports).match(/<h1>(.*)<\/h1>/)![1];

Deno.test("renderHtml() opens with a verdict that never overstates", () => {
  const good = reportOf([passing()]);
  assert.equal(headline(good), "Passed");
  assert.equal(headline(good, reportOf([failing()])), "Failed: XCD 5 of device 0, lost-write");
  assert.equal(headline(reportOf([failing(), failing({ device: 1 })])), "Failed");
  const lacking = passing({ status: "skip", skipped: "missing" });
  assert.equal(headline(reportOf([passing(), lacking])), "Incomplete");
  const soft = { devices: [{ index: 0, name: "soft-gpu MI300X" }] };
  assert.equal(headline(reportOf([passing()], soft)), "Passed on a software GPU");
  assert.equal(headline(reportOf([passing()], { backend: "sim" })), "Passed on the simulator");
  assert.equal(headline(good, { ...good, interrupted: true }), "Incomplete");
  assert.equal(headline({ ...good, error: "no device" }), "Incomplete");
  assert.equal(headline(reportOf([passing({ status: "skip" })])), "Incomplete");
  assert.equal(headline(), "Incomplete");
});

Deno.test("pages show names, numbers and logs as text, and ask for nothing", () => {
  const report = hostileReport();
  const merged = { health: assess([report]), stray: [{ line: HOSTILE, files: [HOSTILE] }] };
  for (const html of [renderHtml([report, report]), renderHealthHtml(merged)]) {
    assert.match(html, /&lt;script&gt;x&lt;\/script&gt;&quot;/);
    assert.doesNotMatch(html, /<script|<link|\bsrc=|href=|url\(|@import/);
    assert.doesNotMatch(html, CONTROL);
  }
});

Deno.test("renderHtml() draws a pitched buffer's wrong bytes at their row and column", () => {
  const html = renderHtml([reportOf([overrun()])]);
  assert.match(html, /viewBox="0 0 8 16"/);
  const rows = Array.from({ length: 12 }, (_, row) => `M5 ${row + 3}h2v-1h-2z`);
  assert.deepEqual(html.match(/(?<= d=")[^"]*/g), [rows.join("")]);
});

Deno.test("renderHtml() shows advice, bad ranges, cures, the export and the command", () => {
  const ranges = [{ start: 0x100, end: 0x180, address: "0x7f0100", bits: [3] }];
  assert.match(
    renderHtml([reportOf([laidOn("memory", { ranges })])]),
    /memory of device 0, corrupted<\/h1>[^]*drain the node[^]*0000:00:00\.0[^]*address 0x7f0100\), bit 3/,
  );
  assert.doesNotMatch(renderHtml([reportOf([laidOn("memory")])]), /class="bad">XCD/);
  assert.match(
    renderHtml([curedReport()]),
    /Workaround: set DEBUG_A=0<[^]*9 of 10 runs failed[^]*\/\/ late[^]*check_graph\.ts late/,
  );
});

Deno.test("renderHtml() marks the one pair that failed", () => {
  const matrix = renderHtml([reportOf(pairs(3))]).match(/class="matrix"[^]*?<\/table>/)![0];
  assert.match(matrix, /<th>XCD 1<\/th>(<td class="good">ok<\/td>){2}<td class="bad">8,192/);
  assert.equal(matrix.match(/"bad"/g)?.length, 1);
});

Deno.test("renderHtml() stays small for a big sweep, and leads with a group's smallest case", () => {
  const passes = Array.from({ length: 20_000 }, (_, n) => passing({ name: `good ${n}` }));
  const failures = Array.from({ length: 2000 }, (_, n) => failing({ name: `bad ${n}` }));
  const group = { scenario: "poison_offset", title: "odd", count: 2000, device: 0, command: "x" };
  const html = renderHtml([
    { ...reportOf([...passes, ...failures]), groups: [{ ...group, smallest: "bad 1999" }] },
  ]);
  assert.ok(html.length < 300_000);
  assert.match(html, /<h2>Failures<\/h2>\n<article.*\n.*bad 1999\n[^]*good 0[^]*19,700 more/);
});
