import assert from "node:assert/strict";
import { CAN_PLANT, planted, report, ROOT } from "../../../support.ts";

const THREADED = `${ROOT}tests/lib/repro/runner/fixtures/threaded.ts`;

Deno.test("threads run on the run's device, and their checks count", async () => {
  const args = CAN_PLANT ? ["--device", "1"] : [];
  const { cases } = await report(THREADED, args, { env: planted({ devices: 2 }) });
  const [memsets, barrier, caught, idle, skipped, own, abandoned] = cases;
  assert.deepEqual([memsets.status, memsets.checks], ["pass", 8]);
  assert.equal(memsets.bytesChecked, 7 * 3904 * 488);
  assert.deepEqual([barrier.status, barrier.checks], ["pass", 150]);
  assert.deepEqual([caught.status, caught.mismatches.stillPoison], ["fail", 8]);
  assert.match(idle.reason, /checked nothing/);
  assert.equal(skipped.skipped, "missing");
  assert.equal(own.status, "pass");
  assert.match(abandoned.reason, /work pending/);
});

Deno.test("--sim-fault reaches threads, and a case's own Worker", async () => {
  const args = ["--sim-fault", "overrun", "--sim-fault", "drop:width=any"];
  const { cases } = await report(THREADED, [...args, "--filter", "seven", "--filter", "its own"]);
  assert.equal(cases[0].diagnosis.kind, "out-of-bounds");
  assert.match(cases[1].reason, /The number of wrong bytes/);
});
