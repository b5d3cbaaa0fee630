/** The frame and the style sheet of every HTML page. */

import { formatCount } from "../../gpu/format.ts";
import { type Fragment, Markup, markup } from "./markup.ts";
import type { Verdict } from "./verdict.ts";

const STYLE = new Markup(`
:root { color-scheme: light dark; --page: #f5f6f8; --card: #fff; --text: #1b2028; --faint: #5d6775;
  --line: #dde1e7; --good: #17753c; --bad: #c8202f; --doubt: #8a5c00; --clean: #cfe8d8 }
@media (prefers-color-scheme: dark) {
  :root { --page: #0f1217; --card: #181c23; --text: #e4e8ee; --faint: #9aa4b2; --line: #2d343f;
    --good: #5cc985; --bad: #ff6b72; --doubt: #e6b450; --clean: #22402f }
}
* { box-sizing: border-box }
body { margin: 0 auto; max-width: 62rem; padding: 1.25rem; background: var(--page);
  color: var(--text); font: 15px/1.5 system-ui, sans-serif; overflow-wrap: break-word }
h1, h2, h3, p, figure, pre { margin: 0 }
h1 { font-size: 1.6rem; line-height: 1.3; color: var(--tone) }
h2 { font-size: 1.1rem; margin: 1.5rem 0 .5rem }
h3 { font-size: 1rem }
code, pre { font: 13px/1.6 ui-monospace, "DejaVu Sans Mono", monospace }
td :is(code, small) { line-height: 1 }
pre { padding: .6rem .8rem; border-radius: 6px; background: var(--page); white-space: pre-wrap }
.good { --tone: var(--good) } .bad { --tone: var(--bad) } .doubt { --tone: var(--doubt) }
p.good, p.bad, p.doubt, td.good, td.bad, td.doubt { color: var(--tone) }
p { white-space: pre-line }
p.advice { color: inherit } .advice b { color: var(--tone) }
.faint, th, dt, figcaption, summary { color: var(--faint) }
header, .card { display: grid; grid-template-columns: minmax(0, 1fr); gap: .75rem;
  padding: 1rem 1.25rem; margin-bottom: .75rem; border: 1px solid var(--line); border-radius: 8px;
  background: var(--card) }
header { gap: .2rem; border-left: 6px solid var(--tone) }
.badge { padding: .1rem .5rem; border-radius: 4px; color: var(--tone); font-size: 12px;
  font-weight: 700; text-transform: uppercase; white-space: nowrap;
  background: color-mix(in srgb, var(--tone) 14%, transparent) }
.scroll { overflow-x: auto }
table { width: 100%; border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th { font-size: 12px; font-weight: 600; text-align: left; white-space: nowrap }
th, td { padding: .15rem .75rem .15rem 0; vertical-align: baseline }
td { border-top: 1px solid var(--line) }
.split { display: grid; grid-template-columns: repeat(auto-fit, minmax(min(24rem, 100%), 1fr));
  gap: .75rem 2rem }
.split td, .hosts td:not(:last-child) { white-space: nowrap }
.hosts td:last-child { width: 100%; min-width: 14rem }
.writers :is(td, th):nth-last-child(-n+2) { text-align: right }
.writers td:nth-child(2) { width: 100%; min-width: 4rem }
.bar { height: .65rem; border-radius: 2px; background: var(--clean); overflow: hidden }
.bar div { height: 100%; min-width: 3px; background: var(--bad) }
.matrix { width: auto; border-collapse: separate; border-spacing: 3px }
.matrix :is(td, th) { min-width: 4.2rem; padding: .3rem .5rem; border: 0; text-align: center }
.matrix td { border-radius: 4px; background: color-mix(in srgb, var(--tone) 14%, transparent) }
.matrix td.bad { background: var(--bad); color: var(--card); font-weight: 700 }
svg { display: block; width: 100%; border-radius: 3px; background: var(--clean); fill: var(--bad) }
figcaption { display: flex; justify-content: space-between; gap: 1rem; font-size: 12px }
figcaption :not(:nth-child(2)) { white-space: nowrap }
dl { display: grid; grid-template-columns: fit-content(40%) minmax(0, 1fr); gap: .1rem 1.25rem;
  margin: 0; font-size: 14px }
dd { margin: 0 }
summary { cursor: pointer }
details[open] > summary { margin-bottom: .5rem }
`);

/** A whole page, which opens with its verdict. Its policy forbids scripts and requests. */
export function page(
  verdict: Verdict,
  headline: string,
  remarks: Fragment,
  body: Fragment,
): string {
  return markup`<!doctype html>
<html lang="en">
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>deno-hip: ${headline}</title>
<style>${STYLE}</style>
<header class="${verdict}"><h1>${headline}</h1>${remarks}</header>
<main>${body}</main>
</html>
`.source;
}

/** A word in a coloured box. */
export function badge(verdict: Verdict, text: string): Markup {
  return markup`<span class="badge ${verdict}">${text}</span>`;
}

/** A table. Each row is a list of `td` or `th` elements. */
export function table(headings: readonly string[], rows: readonly Fragment[], kind = ""): Markup {
  return markup`<div class="scroll"><table class="${kind}">
<tr>${headings.map((heading) => markup`<th>${heading}</th>`)}</tr>
${rows.map((row) => markup`<tr>${row}</tr>\n`)}</table></div>`;
}

/** Plain cells of a table. */
export function cells(...contents: Fragment[]): Markup[] {
  return contents.map((content) => markup`<td>${content}</td>`);
}

/** Labelled values, without those that are empty. */
export function facts(entries: readonly (readonly [string, Fragment])[]): Markup | false {
  const items = entries.filter(([, value]) => value)
    .map(([label, value]) => markup`<dt>${label}</dt><dd>${value}</dd>`);
  return items.length > 0 && markup`<dl>${items}</dl>`;
}

/** Says how many items a bounded list leaves out, if any. */
export function leftOut(count: number): Markup | false {
  return count > 0 && markup`<p class="faint">And ${formatCount(count)} more, not shown.</p>`;
}
