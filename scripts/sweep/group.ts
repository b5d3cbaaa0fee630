/**
 * Finds what failures have in common. It looks for the conditions on
 * a memset's traits that cover the most failures and no pass, sets those aside, and looks again.
 */

import type { CaseReport, Grouping } from "../../mod.ts";
import { bytesSet, flagsFor, type Point } from "./point.ts";
import { bySize } from "./points.ts";

/** Each trait's value is also the phrase that describes it. */
const TRAITS: ((point: Point) => string)[] = [
  ({ style }) =>
    style === "node"
      ? "an explicit node"
      : /^(changed|updated)$/.test(style)
      ? `a node that is ${style}`
      : style,
  ({ call }) => call ? `by ${call}` : "by the library's call",
  ({ allocator }) => `${allocator} memory`,
  ({ height = 1, unpadded }) =>
    height === 1 ? "one row" : unpadded ? "unpadded rows" : "padded rows",
  ({ elementSize }) => `${elementSize}-byte elements`,
  ({ skip }) => skip ? "rows skipped between slices" : "no rows skipped",
  ({ height, depth }) => depth ? "3D" : height ? "2D" : "1D",
  ({ width, elementSize }) =>
    `a width that is ${width / elementSize % 16 ? "not " : ""}16n elements`,
  ({ offset }) => offset === 0 ? "at the base" : offset % 16 ? "unaligned" : "offset by 16n bytes",
  (point) => {
    const size = bytesSet(point);
    if (size === 0) return "empty";
    return size < 4096 ? "under 4 KiB" : size < 2 ** 31 ? "4 KiB to 2 GiB" : "2 GiB or more";
  },
];

/** Beyond this many, the failures are not explained by the traits. */
const MOST_RULES = 12;

/** For some traits, by index, the values that are allowed. */
type Rule = Map<number, string[]>;

interface Failure {
  readonly report: CaseReport;
  readonly point: Point;
  readonly traits: readonly string[];
  readonly symptom: string;
}

function traitsOf(point: Point): string[] {
  return TRAITS.map((trait) => trait(point));
}

function covers(rule: Rule, traits: readonly string[]): boolean {
  for (const [trait, values] of rule) if (!values.includes(traits[trait])) return false;
  return true;
}

function distinct(rows: readonly (readonly string[])[]): (readonly string[])[] {
  return [...new Map(rows.map((row) => [row.join(), row])).values()];
}

/** The widest rule that covers `seed` and no pass. Of equally wide ones, the shortest. */
function ruleAround(
  seed: readonly string[],
  failures: readonly (readonly string[])[],
  passes: readonly (readonly string[])[],
): Rule | undefined {
  const sound = (rule: Rule): boolean => !passes.some((traits) => covers(rule, traits));
  const reach = (rule: Rule): number => failures.filter((traits) => covers(rule, traits)).length;
  let best: { rule: Rule; score: number } | undefined;
  for (let mask = 0; mask < 2 ** seed.length; mask++) {
    let rule: Rule = new Map(seed.flatMap((value, i) => mask >> i & 1 ? [[i, [value]]] : []));
    if (!sound(rule)) continue;
    for (const trait of [...rule.keys()]) {
      for (const value of new Set(failures.map((traits) => traits[trait]))) {
        const wider = new Map(rule).set(trait, [...rule.get(trait)!, value].sort());
        if (reach(wider) > reach(rule) && sound(wider)) rule = wider;
      }
    }
    const score = reach(rule) - rule.size / (seed.length + 1);
    if (!best || score > best.score) best = { rule, score };
  }
  return best?.rule;
}

function grouping(conditions: readonly string[], members: readonly Failure[]): Grouping {
  const [{ report, symptom, point }] = members;
  const listed = report.knownBug ? `known bug ${report.knownBug}, in ` : "";
  return {
    title: `${listed}${conditions.join(", ") || "Any memset"}: ${
      report.diagnosis?.kind ?? symptom
    }`,
    cases: members.map((member) => member.report),
    args: flagsFor(point),
  };
}

function groupAlike(failures: readonly Failure[], passes: (readonly string[])[]): Grouping[] {
  const found: { rule: Rule; members: Failure[] }[] = [];
  const unexplained: Failure[] = [];
  let rest = failures;
  while (rest.length > 0) {
    const seed = rest[0].traits;
    const rule = found.length < MOST_RULES &&
      ruleAround(seed, distinct(rest.map(({ traits }) => traits)), passes);
    const taken = ({ traits }: Failure): boolean =>
      rule ? covers(rule, traits) : traits.every((value, i) => value === seed[i]);
    if (rule) found.push({ rule, members: rest.filter(taken) });
    else unexplained.push(...rest.filter(taken));
    rest = rest.filter((failure) => !taken(failure));
  }
  // A case that only one rule covers shows that fault alone, so it makes the best example.
  const overlap = ({ traits }: Failure): number =>
    found.filter(({ rule }) => covers(rule, traits)).length;
  const groups = found.map(({ rule, members }) => {
    // A call style that the rule only implies is worth saying too.
    const [style] = members[0].traits;
    const implied = !rule.has(0) && members.every(({ traits }) => traits[0] === style);
    const conditions = [...rule.values()].map((values) => values.join(" or "));
    members.sort((a, b) => overlap(a) - overlap(b));
    return grouping(implied ? [style, ...conditions] : conditions, members);
  });
  if (unexplained.length === 0) return groups;
  const shared = unexplained[0].traits
    .filter((value, i) => unexplained.every(({ traits }) => traits[i] === value));
  return [...groups, grouping([...shared, "only some of them"], unexplained)];
}

/** Groups the failures among one device's cases. Those of listed bugs are set apart, at the end. */
export function group(cases: readonly CaseReport[]): Grouping[] {
  const passes: string[][] = [];
  const failures: Failure[] = [];
  for (const report of cases) {
    const point = report.parameters as Point | undefined;
    if (!point || report.status === "skip") continue;
    const symptom = report.diagnosis
      ? "wrong bytes"
      : report.reason?.match(/hipError\w+/)?.[0] ?? report.reason ?? report.status;
    if (report.status === "pass") passes.push(traitsOf(point));
    else failures.push({ report, point, traits: traitsOf(point), symptom });
  }
  // With nothing to compare against, a lone case has nothing in common with anything.
  if (cases.length < 2) return [];
  failures.sort((a, b) => +!!a.report.knownBug - +!!b.report.knownBug || bySize(a.point, b.point));
  const kinds = distinct(passes);
  return [
    ...Map.groupBy(failures, ({ report, symptom }) => `${report.knownBug} ${symptom}`).values(),
  ]
    .flatMap((alike) => groupAlike(alike, kinds));
}
