import assert from "node:assert/strict";
import { parseReports } from "../../../../lib/repro/report/cluster/parse.ts";
import { failing, passing, reportOf } from "./samples.ts";

const GOOD = reportOf([passing({ notes: ['a "}" \\', "srun: error: {"] })]);

const documentsOf = (text: string) => parseReports(text).documents;

Deno.test("parseReports() reads documents however they are laid out", () => {
  const compact = JSON.stringify(GOOD);
  const pretty = JSON.stringify(GOOD, null, 2);
  for (const text of [compact, pretty, `\ufeff${pretty.replaceAll("\n", "\r\n")}\r\n`]) {
    assert.deepEqual(documentsOf(text), [GOOD]);
    assert.deepEqual(documentsOf(`${text}\n\n${text}\n`), [GOOD, GOOD]);
  }
});

Deno.test("parseReports() finds no report in a document that is cut short anywhere", () => {
  const text = JSON.stringify(GOOD, null, 1);
  for (let length = 0; length < text.length; length++) {
    const documents = documentsOf(text.slice(0, length));
    assert.deepEqual(documents.map((document) => "problem" in document), [true]);
  }
});

Deno.test("parseReports() gives the host of a report that is cut short after another's", () => {
  const other = { ...GOOD, environment: { ...GOOD.environment, host: "node99" } };
  for (const indent of [0, 2]) {
    const cut = JSON.stringify(other, null, indent).slice(0, -20);
    assert.equal(documentsOf(`${JSON.stringify(GOOD)}\n${cut}`)[1].host, "node99");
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
  ) assert.match(Object(documentsOf(JSON.stringify(document))[0]).problem, problem);
});

Deno.test("parseReports() reads arrays and labelled output, and keeps every other line", () => {
  const stray = ["[INFO] {module} loaded", "srun: error: n1: task 0: Exited with exit code 1"];
  // srun -l breaks long lines into parts, and mixes those of its tasks.
  const labelled = (lines: string[]) =>
    lines.flatMap((it) => [` 9: ${it}`, `10: ${it}`]).join("\n");
  for (
    const text of [
      JSON.stringify([GOOD, GOOD]),
      JSON.stringify([GOOD, GOOD], null, 2),
      JSON.stringify(GOOD).repeat(2),
      labelled(JSON.stringify(GOOD, null, 2).split("\n")),
      ...[11, 64, 1024].map((n) => labelled(JSON.stringify(GOOD).match(RegExp(`.{1,${n}}`, "g"))!)),
    ]
  ) {
    assert.deepEqual(parseReports(text), { documents: [GOOD, GOOD], stray: [] });
    assert.deepEqual(parseReports(stray.join(`\r\n${text}\r\n`)), {
      documents: [GOOD, GOOD],
      stray,
    });
  }
  assert.deepEqual(parseReports(`login$ ${JSON.stringify(GOOD)} done`).stray, ["login$", "done"]);
  assert.deepEqual(parseReports(stray[1]!).documents, [{ problem: "it has no report" }]);
});
