/** Says whether to drain a node. */

import { byUrgency, judge, type Judgement } from "./judge.ts";
import { isSimulated } from "./phrases.ts";
import type { Advice, AdviceKind, Report } from "./schema.ts";
import { capitalised, joined } from "./text.ts";
import type { Verdict } from "./verdict.ts";

/** Each kind of advice in a word or two, as a sentence, and as a colour. */
export const ADVICE: Record<AdviceKind, { word: string; action: string; verdict: Verdict }> = {
  "suspect-hardware": {
    word: "drain",
    action: "Suspect hardware: drain the node.",
    verdict: "bad",
  },
  unexplained: {
    word: "investigate",
    action: "Unexplained: the hardware is neither blamed nor cleared.",
    verdict: "bad",
  },
  "runtime-bug": { word: "keep", action: "Runtime bug: do not drain for this.", verdict: "doubt" },
  "not-tested": {
    word: "retest",
    action: "Not tested: this does not show that the node is healthy.",
    verdict: "doubt",
  },
  healthy: { word: "none", action: "Healthy, as far as tested.", verdict: "good" },
};

const MAX_REASONS = 8;

/** What to do about the node that a report comes from. */
export function adviceOf(report: Report): Advice {
  const advice = adviceFrom(judge(report));
  const isAboutHardware = advice.kind === "suspect-hardware" && isSimulated(report.environment);
  if (isAboutHardware) advice.summary += " The GPU was simulated, so no real one is at fault.";
  return advice;
}

/** The most urgent advice among a host's judgements, with the reasons for it. */
export function adviceFrom(judgements: readonly Judgement[]): Advice {
  const sorted = judgements.toSorted(byUrgency);
  const kind = sorted[0]!.advice;
  const reasons = sorted.filter(({ advice }) => advice === kind).map(
    ({ device, busId, detail, cause }) => {
      const place = device !== undefined &&
        joined([`Device ${device}`, busId && `(${busId})`], " ");
      const line = (cause ?? detail).replace(/\s+/g, " ").replace(/\.? ?$/, ".");
      return capitalised(joined([place, line], ": "));
    },
  );
  const more = reasons.length > MAX_REASONS && `And ${reasons.length - MAX_REASONS} more.`;
  return {
    kind,
    summary: joined([ADVICE[kind].action, ...reasons.slice(0, MAX_REASONS), more], " "),
  };
}
