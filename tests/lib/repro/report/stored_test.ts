import assert from "node:assert/strict";
import { judge } from "../../../../lib/repro/report/judge.ts";
import { parseReports } from "../../../../lib/repro/report/cluster/parse.ts";
import { renderHtml } from "../../../../lib/repro/report/html.ts";
import { renderJunit } from "../../../../lib/repro/report/junit.ts";
import { renderMarkdown } from "../../../../lib/repro/report/markdown.ts";
import type { Report } from "../../../../lib/repro/report/schema.ts";

// Users keep reports, so this one, from `poison_offset.ts --sim-fault drop:xcd=5`, must never change.
const STORED = Deno.readTextFileSync(new URL("./fixtures/schema1.json", import.meta.url));

Deno.test("a stored schema 1 report opens whole", () => {
  const reports = parseReports(STORED).documents as Report[];
  assert.deepEqual(reports, [JSON.parse(STORED)]);
  assert.deepEqual(judge(reports[0]!).map(({ state, advice, xcds }) => [state, advice, xcds]), [
    ["simulated", "not-tested", undefined],
    ["failed", "suspect-hardware", [5]],
  ]);
  for (const text of [renderHtml(reports), renderJunit(reports), renderMarkdown(reports)]) {
    assert.match(text, /74,880 still poison[^]*0xe00-0xe02[^]*every 14,336[^]*XCD 5 CU 16/);
    assert.doesNotMatch(text, /undefined|NaN/);
  }
});
