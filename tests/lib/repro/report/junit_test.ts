import assert from "node:assert/strict";
import { SaxesParser } from "npm:saxes@6.0.0";
import { renderJunit } from "../../../../lib/repro/report/junit.ts";
import { curedReport, failing, hostileReport, passing, reportOf } from "./samples.ts";

/** The attributes of each element with this name. Throws unless the XML is well-formed. */
function elements(xml: string, name: string): Record<string, string>[] {
  const found: Record<string, string>[] = [];
  const parser = new SaxesParser();
  parser.on("opentag", (tag) => void (tag.name === name && found.push({ ...tag.attributes })));
  parser.write(xml).close();
  return found;
}

Deno.test("the XML parser rejects what the renderer must escape", () => {
  for (const text of ["\x00", "\x1b", "]]>", "&", "\uffff"]) {
    assert.throws(() => elements(`<a>${text}</a>`, "a"));
  }
});

Deno.test("renderJunit() stays well-formed whatever a report holds", () => {
  const xml = renderJunit([hostileReport()]);
  assert.ok(xml.isWellFormed());
  assert.match(
    elements(xml, "testcase")[0]!.name!,
    /^<script>x<\/script>"'&]]>\\x00.*\\ud800.*😀$/,
  );
});

Deno.test("renderJunit() counts each status, and tells devices apart", () => {
  const others = (["skip", "crash", "timeout"] as const).map((status) =>
    passing({ status, skipped: "not-applicable" })
  );
  const xml = renderJunit([reportOf([passing({ device: 1 }), failing(), ...others])]);
  assert.deepEqual(elements(xml, "testsuites"), [
    { name: "deno-hip", tests: "5", failures: "1", errors: "2", time: "1.250" },
  ]);
  assert.equal(elements(xml, "testsuite")[0]!.skipped, "1");
  assert.equal(elements(xml, "failure")[0]!.type, "lost-write");
  assert.deepEqual(elements(xml, "error").map(({ type }) => type), ["crash", "timeout"]);
  assert.equal(elements(xml, "testcase")[0]!.name, "offset 0 [device 1]");
});

Deno.test("renderJunit() is green only for a finished run in which a case passed", () => {
  const good = reportOf([passing()]);
  assert.equal(elements(renderJunit([good]), "error").length, 0);
  const skipped = reportOf([passing(), passing({ status: "skip", skipped: "missing" })]);
  for (const report of [{ ...good, error: "" }, { ...good, interrupted: true as const }, skipped]) {
    const xml = renderJunit([good, report]);
    assert.equal(elements(xml, "error").length, 1);
    assert.deepEqual(elements(xml, "testsuite").map(({ errors }) => errors), ["0", "1"]);
  }
});

Deno.test("renderJunit() records the command, the variables, the advice and the cures", () => {
  const xml = renderJunit([curedReport()]);
  const properties = Object.fromEntries(elements(xml, "property").map((it) => [it.name, it.value]));
  assert.equal(properties.command, "deno run -A check_graph.ts late");
  assert.equal(properties.advice, "runtime-bug");
  assert.match(elements(xml, "testsuite")[0]!.name!, /with GPU_MAX_HW_QUEUES=late$/);
  assert.match(xml, /<system-out>[^]*Workaround: set DEBUG_A=0/);
});
