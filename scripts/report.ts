/**
 * Merges JSON reports into one table and one page, worst first, by host, device and XCD.
 *
 * ```sh
 * deno run --allow-read --allow-write scripts/report.ts reports/ --html cluster.html
 * ```
 *
 * @module
 */

import { mergeReports } from "../mod.ts";

if (import.meta.main) Deno.exitCode = await mergeReports(Deno.args);
