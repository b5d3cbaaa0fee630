import assert from "node:assert/strict";
import { findCures } from "../../../../lib/repro/runner/cures.ts";

const SWITCHES = [..."abcdefghi"].map((setting) => ({ setting, effect: "" }));

/** Searches many times, with seeded trials that fail at these rates. */
async function searches(count, plain, rates = {}) {
  let state = 1;
  const random = () => (state = state * 48271 % 2147483647) / 2147483647;
  const trial = (setting) =>
    Promise.resolve(random() < (rates[setting] ?? plain) ? "fail" : "pass");
  const all = [];
  while (all.length < count) all.push(await findCures(SWITCHES, trial));
  return all;
}

const named = ({ tried }, outcome) =>
  tried.filter((one) => one.outcome === outcome).map(({ setting }) => setting).join("");

Deno.test("a switch that does nothing is called a cure in under 1% of searches", async () => {
  for (const rate of [1, 0.5, 0.1, 0.02]) {
    const fooled = (await searches(2000, rate)).filter((one) => named(one, "cures")).length;
    assert.ok(fooled < 20, `${fooled} of 2,000 at a rate of ${rate}`);
  }
});

Deno.test("a cure is found however flaky the case, or is left unsure", async () => {
  for (const [rate, least] of [[1, 200], [0.3, 200], [0.1, 180], [0.01, 0]]) {
    const all = await searches(200, rate, { e: 0 });
    assert.ok(all.filter((one) => named(one, "cures").includes("e")).length >= least, `${rate}`);
    assert.ok(all.every((one) => !named(one, "fails").includes("e")));
  }
});

Deno.test("a case that never fails alone, a skip and lack of time prove no cure", async () => {
  const [never] = await searches(1, 0);
  assert.deepEqual([named(never, "unsure"), never.baseline], ["abcdefghi", {
    failed: 0,
    total: 50,
  }]);
  const skipping = await findCures(SWITCHES, (setting) => setting ? "skip" : "fail");
  assert.equal(named(skipping, "unsure"), "abcdefghi");
  let time = 95;
  const late = await findCures(SWITCHES, (setting) => setting ? "pass" : "fail", () => time-- > 0);
  assert.deepEqual([named(late, "cures"), named(late, "unsure")], ["abcd", "efghi"]);
});
