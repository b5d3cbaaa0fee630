import assert from "node:assert/strict";
import { marked } from "npm:marked@15.0.12";
import { renderMarkdown } from "../../../../lib/repro/report/markdown.ts";
import { CONTROL, curedReport, failing, hostileReport, overrun, reportOf } from "./samples.ts";

Deno.test("renderMarkdown() gives what ROCm's issue form asks for", () => {
  const text = renderMarkdown([curedReport()]);
  assert.deepEqual(text.match(/(?<=^### ).*/gm), [
    "Problem Description",
    "Operating System",
    "CPU",
    "GPU",
    "ROCm Version",
    "ROCm Component",
    "Steps to Reproduce",
    "Additional Information",
  ]);
  for (
    const part of [
      "**Failure rate:** 5 of 6 trials failed",
      "**Goes away with:** `DEBUG_A=0`\n",
      "1 × `Made-up GPU, gfx942, 8 XCDs, 8 GiB`",
      "HIP runtime `6.3.42134`",
      "```sh\nexport GPU_MAX_HW_QUEUES=late\ndeno run -A check_graph.ts late\n```",
      "9 of 10 runs failed",
      "```cpp\n// late\n```",
    ]
  ) assert.ok(text.includes(part), part);
  const known = reportOf([{ ...overrun(), knownBug: "pitched-memset-node-overruns" }]);
  assert.match(renderMarkdown([known]), /Known bug:\*\* `pitched-memset-node-overruns`: `\w/);
});

Deno.test("renderMarkdown() keeps a user's text as text", () => {
  const report = curedReport("` @evil ``` <b>evil</b>\n````\n# evil [evil](x) `");
  const html = marked.parse(renderMarkdown([report, report]), { async: false });
  assert.match(html, /evil/);
  assert.doesNotMatch(html.replace(/<code[^]*?<\/code>/g, ""), /evil/);
  assert.doesNotMatch(renderMarkdown([hostileReport()]), CONTROL);
});

Deno.test("renderMarkdown() fits in an issue however much failed", () => {
  const cases = Array.from(
    { length: 500 },
    (_, n) => failing({ name: `${n}`, log: "x".repeat(1e5) }),
  );
  const text = renderMarkdown([{
    ...reportOf(cases),
    export: { path: "a", source: "y".repeat(1e5) },
  }]);
  assert.ok(text.length < 65_536);
  assert.match(text, /497 more failures[^]*too long to quote/);
});
