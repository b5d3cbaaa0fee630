import assert from "node:assert/strict";
import { stripVTControlCharacters } from "node:util";
import {
  renderCase,
  renderComparison,
  renderFollowUp,
  renderFooter,
  renderHeader,
} from "../../../../lib/repro/report/terminal.ts";
import type { Report } from "../../../../lib/repro/report/schema.ts";
import * as samples from "./samples.ts";

const { failing, passing, reportOf } = samples;
const PLAIN = { colour: false };

function renderAll(report: Report, colour: boolean): string {
  return [
    renderHeader(report.environment, colour),
    ...report.cases.map((result) => renderCase(result, { colour, showDevice: true })),
    renderFooter(report, colour),
    renderFollowUp(report, colour),
  ].join("\n");
}

Deno.test("renderCase() gives a plain pass or a skip one line", () => {
  assert.equal(renderCase(passing(), PLAIN), "pass  poison_offset: offset 0  4,194,304 bytes");
  assert.equal(
    renderCase(passing({ status: "skip", reason: "no hiprtc" }), { ...PLAIN, showDevice: true }),
    "skip  [device 0] poison_offset: offset 0  no hiprtc",
  );
});

Deno.test("renderCase() marks only the faulty XCD's bar, and says the diagnosis once", () => {
  const text = renderCase(failing({ unknownWriter: { bytes: 100, mismatches: 0 } }), PLAIN);
  assert.equal(text.match(/AID \d.*█/g)?.length, 1);
  assert.match(text, /XCD 5 +AID 2 +█─+ +524,288 bytes +8,192 wrong/);
  assert.match(text, /unknown +─ +100 bytes +ok/);
  assert.match(text, /map +0 ▁{16}·{48} 4 MiB/);
  assert.match(text, /0x503-0x582, .* and 61 more/);
  assert.match(text, /0x503 +expected 0x42, got 0xde +STILL POISON +XCD 5 CU 17/);
  assert.equal(text.match(/Writes by XCD 5 were lost/g)?.length, 1);
});

Deno.test("renderCase() shows bars, notes and trials for a pass", () => {
  const trials = { total: 10, failed: 0, first: 2, firstFailed: 0 };
  const text = renderCase(passing({ xcds: samples.xcdCounts(), notes: ["hi"], trials }), PLAIN);
  assert.equal(text.match(/XCD \d.* ok/g)?.length, 8);
  assert.match(text, /0 of 10 trials failed \(first launch 0 of 2, later 0 of 8\)/);
  assert.match(text, /note +hi/);
});

Deno.test("a failing report fits a screen, and colour changes nothing else", () => {
  const report = reportOf([failing()], { backend: "sim" });
  const plain = renderAll(report, false);
  assert.ok(plain.split("\n").length <= 32);
  assert.deepEqual(plain.split("\n").filter((line) => line.length >= 100), []);
  const coloured = renderAll(report, true);
  assert.notEqual(coloured, plain);
  assert.equal(stripVTControlCharacters(coloured), plain);
  assert.equal(plain.match(/No hardware was tested/g)?.length, 2);
});

Deno.test("no control character in a report reaches the terminal", () => {
  const report = samples.hostileReport();
  assert.match(samples.HOSTILE, samples.CONTROL);
  assert.doesNotMatch(renderAll(report, false), samples.CONTROL);
  assert.doesNotMatch(renderComparison([report, reportOf([])], false), samples.CONTROL);
  assert.match(renderCase(passing({ name: "a\nb\x1b" }), PLAIN), /a\\x0ab\\x1b/);
});

Deno.test("renderFooter() puts writers down and readers across, for each device", () => {
  const text = renderFooter(reportOf([...samples.pairs(3, 1), ...samples.pairs(2)]), false);
  assert.match(text, /device 0[^]*XCD 1 +ok +ok\n[^]*device 1[^]*XCD 1 +ok +ok +8,192\n/);
});

Deno.test("renderFooter() shows groups, and says why a run is unfinished", () => {
  const group = { scenario: "sweep", title: "pinned", count: 9, smallest: "2x2", device: 0 };
  const text = renderFooter({
    ...reportOf([failing(), passing()]),
    groups: [{ ...group, command: "sweep --filter 2x2" }],
    interrupted: true,
    error: "lost the device",
  }, false);
  assert.match(text, /9 failures +sweep: pinned\n.*2x2\n.*sweep --filter 2x2/);
  assert.match(text, /1 failed, 1 passed\n.*interrupted.*\nlost the device/);
});

Deno.test("renderComparison() finds the differences among thousands of cases that agree", () => {
  const same = Array.from({ length: 3000 }, (_, n) => passing({ name: `size ${n}` }));
  const blamed = failing({ diagnosis: { kind: "lost-write", xcds: [2], summary: "" } });
  const text = renderComparison([
    reportOf([...same, failing(), passing({ name: "only here" })]),
    reportOf([...same, blamed], { runtimeVersion: "6.1.0" }),
  ], false);
  assert.ok(text.split("\n").length < 40);
  assert.match(text, /≠ .*offset 3 +fail lost-write, XCD 5 +fail lost-write, XCD 2\n/);
  assert.match(text, /≠ .*only here +pass +not run\n/);
  assert.match(text, /3,002 cases: 2 different, 3,000 the same/);
});

Deno.test("renderCase() gives a fault's role and widths, and what a screen covered", () => {
  const read = samples.laidOn("reading-xcd", { xcds: [2], widths: [8, 16] });
  assert.match(renderCase(read, PLAIN), /^FAIL .* corrupted, XCD 2, loads of 8 and 16 bytes\n/);
  const before = { correctable: 1, uncorrectable: 0 };
  const ecc = { before, after: { ...before, correctable: 4 } };
  const text = renderCase(samples.screen({ ecc }), PLAIN);
  assert.match(
    text,
    /covered +4 GiB for 2 rounds on 8 XCDs, with stores and loads of 1, 2, 4, 8 and 16/,
  );
  assert.match(text, /moved +256 GiB at 2,200 GB\/s\n +ECC +4 corrected \(3 new\), 0 uncorrected$/);
});

Deno.test("renderFollowUp() names the cure, and renderComparison() each run's variables", () => {
  const report = samples.curedReport();
  const text = renderFollowUp(report, false);
  assert.match(text, /no switch +5 of 6 trials failed\n +cures +DEBUG_A=0 +0 of 8 trials failed/);
  assert.match(text, /Workaround: set DEBUG_A=0\n\nr\.cpp was built with hipcc, and 9 of 10 runs/);
  assert.equal(renderFollowUp(reportOf([failing()]), false), "");
  assert.match(renderComparison([report, report], false), /\nA .*GPU_MAX_HW_QUEUES=late\n/);
});

Deno.test("renderCase() calls no XCD with bad records ok, and names readers as such", () => {
  const xcds = [{ id: 0, bytes: 8, mismatches: 0, badRecords: 2 }];
  assert.match(renderCase(failing({ xcds }), PLAIN), /writers +XCD 0 .* 2 bad records\n/);
  const coverage = { ...samples.screen().coverage!, failedRounds: 1 };
  const misread = { ...samples.laidOn("reading-xcd", { kind: "bad-readback" }), coverage };
  assert.match(renderCase(misread, PLAIN), /readers +XCD 0[^]*rounds +1 of 2 rounds failed/);
});
