import assert from "node:assert/strict";
import { renderPrometheus } from "../../../../lib/repro/report/prometheus.ts";
import { curedReport, failing, hostileReport, overrun, reportOf, screen } from "./samples.ts";

const counts = { correctable: 3, uncorrectable: 0, retiredPages: 1 };
const REPORTS = [
  reportOf([failing({ device: 2 }), screen({ ecc: { before: counts, after: counts } })], {
    startedAt: "2026-01-01T00:00:00Z",
  }),
  reportOf([{ ...overrun(), knownBug: "pitched-memset-node-overruns" }]),
];

/** What `promtool check metrics` objects to, or `undefined` if there is no promtool. */
function objections(text: string): string | undefined {
  const script = 'printf %s "$1" | "${PROMTOOL:-promtool}" check metrics';
  const { code, stderr } = new Deno.Command("sh", { args: ["-c", script, "-", text] }).outputSync();
  return code === 127
    ? undefined
    : code === 0
    ? ""
    : `${code}: ${new TextDecoder().decode(stderr)}`;
}

Deno.test("renderPrometheus() gives the advice, the die and the bug, each series once", () => {
  const lines = renderPrometheus(REPORTS).split("\n").map((it) => it.replace('host="node01"', ""));
  for (
    const line of [
      'advice{,advice="suspect-hardware"} 1',
      'advice{,advice="healthy"} 0',
      'suspect_xcd{,device="2",bus_id="0000:02:00.0",xcd="5"} 1',
      'known_bug{,id="pitched-memset-node-overruns"} 1',
      'cases{,status="fail"} 2',
      'ecc_errors{,device="0",bus_id="0000:00:00.0",kind="correctable"} 3',
      "last_run_timestamp_seconds{} 1767225600",
    ]
  ) assert.ok(lines.includes(`deno_hip_${line}`), line);
  const series = lines.map((line) => line.replace(/} \S+$/, ""));
  assert.equal(new Set(series).size, series.length);
});

Deno.test("promtool accepts the metrics, whatever a report holds", {
  ignore: objections("") === undefined && !Deno.env.has("CI"),
}, () => {
  assert.match(objections('a{b="\n"} 1\n')!, /^1: /);
  const text = renderPrometheus([...REPORTS, hostileReport(), curedReport('a"\\\nb')]);
  assert.equal(objections(text), "");
});
