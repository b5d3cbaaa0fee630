/** The tables of docs/known-bugs.md, from the list and its cases. Running this rewrites them. */

import { TESTED_RELEASES } from "../../ffi/known_bugs.ts";
import { KNOWN_BUGS, type KnownBug, type KnownBugEntry } from "../../mod.ts";
import { allCases, BUG_CASES } from "../../scripts/known_bugs/cases.ts";

export const PAGE = new URL("../../docs/known-bugs.md", import.meta.url);

const NEWEST = TESTED_RELEASES.at(-1)!;
const BUGS = Object.entries(KNOWN_BUGS) as [KnownBug, KnownBugEntry][];

function table(head: string[], rows: string[][]): string {
  return [head, head.map(() => "---"), ...rows].map((row) => `| ${row.join(" | ")} |\n`).join("");
}

function code(text = ""): string {
  return text && `\`${text}\``;
}

function linked(source: string): string {
  return source.replace(/https:\/\/github\.com\/(\S+)\/issues\/(\d+)/g, "[$1#$2]($&)");
}

function described({ symptom, remark }: Pick<KnownBugEntry, "symptom" | "remark">): string {
  return [symptom.replace(/\.?$/, "."), remark].join(" ").trim().replace(/__\w+__/g, code);
}

const TABLES: Record<string, string> = {
  open: table(
    ["Bug", "Cured by", "Command that writes its report"],
    BUGS.filter(([, { versions }]) => versions.includes(NEWEST)).map(([id, bug]) => [
      described({ symptom: bug.symptom }),
      code(bug.curedBy),
      code(`report ${id}`),
    ]),
  ),
  all: table(
    ["Id", "Bug", ...TESTED_RELEASES, "Repair", "Cured by", "Case", "Source"],
    BUGS.map(([id, bug]) => [
      code(id),
      described(bug),
      ...TESTED_RELEASES.map((it) =>
        bug.versions.includes(it) ? "✗" : bug.suspected?.includes(it) ? "?" : ""
      ),
      bug.repair,
      code(bug.curedBy),
      BUG_CASES[id].name.replace(/__\w+__/g, code),
      linked(bug.source),
    ]),
  ),
  reported: table(
    ["Case", "Bug", "Source"],
    Object.entries(allCases()).flatMap(([name, one]) => {
      if (!("knownBug" in one)) return [[name, described(one), linked(one.source)]];
      const isOwn = BUG_CASES[one.knownBug].name === name;
      return isOwn ? [] : [[name, `Another form of ${code(one.knownBug)}.`, ""]];
    }),
  ),
};

/** The page, with a fresh table after each of its markers. */
export function withTables(page: string): string {
  return page.replace(
    /(<!-- table: (\w+) -->\s+<!-- deno-fmt-ignore -->\n)(?:\|.*\n)*/g,
    (_, marker, name) => marker + TABLES[name],
  );
}

if (import.meta.main) Deno.writeTextFileSync(PAGE, withTables(Deno.readTextFileSync(PAGE)));
