import assert from "node:assert/strict";
import { BACKEND, report, ROOT, temporaryFolder } from "../../../support.ts";

const DOUBTFUL = `${ROOT}tests/lib/repro/runner/fixtures/doubtful.ts`;

Deno.test("--try-switches names a cure on HIP, and every format has it", async () => {
  using folder = temporaryFolder();
  const [markdown, metrics] = [`${folder.path}/issue.md`, `${folder.path}/node.prom`];
  const outputs = ["--markdown", markdown, "--prometheus", metrics];
  const args = ["--filter", "needs a switch", "--try-switches", ...outputs];
  const { code, switches, stderr, advice } = await report(DOUBTFUL, args);
  assert.equal(code, 1);
  assert.ok(Deno.readTextFileSync(metrics).includes(`advice="${advice.kind}"} 1`));
  assert.match(Deno.readTextFileSync(markdown), /--filter 'needs a switch' --try-switches/);
  if (BACKEND !== "amd") return assert.match(stderr, /No switch was tried/);
  const [{ baseline, tried: [cure, ...others] }] = switches;
  assert.equal(baseline.failed, baseline.total);
  assert.deepEqual([cure.setting, cure.outcome], ["HSA_ENABLE_SDMA=0", "cures"]);
  assert.equal(cure.total, baseline.total);
  assert.deepEqual(new Set(others.map(({ outcome }) => outcome)), new Set(["fails"]));
  assert.match(Deno.readTextFileSync(markdown), /Goes away with.*HSA_ENABLE_SDMA=0/);
});
