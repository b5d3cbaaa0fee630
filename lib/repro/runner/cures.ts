/**
 * Telling a cure from luck.
 *
 * In each round the case runs with no switch until it fails, and then as many times under each
 * switch that has never failed. A switch that does nothing is as likely to fail first as the plain
 * case is, so it survives a round less than half the time, whatever the failure rate, and `k`
 * rounds less than once in `2 ** k`.
 */

import type { SwitchResult, SwitchSearch } from "../report/schema.ts";

/** The chance that any switch which does nothing is called a cure. */
const FALSE_CURE = 0.01;
/** A case that passes this often in a row with no switch fails too seldom to tell. */
const MAX_PASSES = 50;

/** A variable to try. */
export type Switch = Pick<SwitchResult, "setting" | "effect">;

/** One independent trial. One that is skipped shows nothing. */
export type Try = "pass" | "fail" | "skip";

/** Tries each switch until it fails or is shown to cure, for as long as `hasTime` allows. */
export async function findCures(
  switches: readonly Switch[],
  trial: (setting?: string) => Promise<Try>,
  hasTime: () => boolean = () => true,
): Promise<Pick<SwitchSearch, "baseline" | "tried">> {
  const rounds = Math.ceil(Math.log2(switches.length / FALSE_CURE));
  const baseline = { failed: 0, total: 0 };
  const tried = switches.map((one): SwitchResult => ({ ...one, ...baseline, outcome: "unsure" }));

  /** Counts trials until one does not pass, or there are `total`, and gives the last. */
  const runUpTo = async (total: number, rate: typeof baseline, setting?: string): Promise<Try> => {
    while (rate.total < total) {
      const outcome = hasTime() ? await trial(setting) : "skip";
      rate.total += +(outcome !== "skip");
      rate.failed += +(outcome === "fail");
      if (outcome !== "pass") return outcome;
    }
    return "pass";
  };

  let surviving = tried;
  while (surviving.length > 0 && baseline.failed < rounds) {
    if (await runUpTo(baseline.total + MAX_PASSES, baseline) !== "fail") break;
    const next: SwitchResult[] = [];
    for (const one of surviving) {
      const outcome = await runUpTo(baseline.total, one, one.setting);
      if (outcome === "pass") next.push(one);
      else if (outcome === "fail") one.outcome = "fails";
    }
    surviving = next;
  }
  if (baseline.failed === rounds) { for (const one of surviving) one.outcome = "cures"; }
  const order = ["cures", "unsure", "fails"];
  return {
    baseline,
    tried: tried.sort((a, b) => order.indexOf(a.outcome) - order.indexOf(b.outcome)),
  };
}
