/**
 * Every row, by name. Those that begin with `wide` have no targets, and are there to find gaps.
 * Those that begin with `slow` run only when they are asked for.
 */

import type { Row } from "./bench.ts";
import { calls } from "./rows/calls.ts";
import { checkDevice, checkHost } from "./rows/check.ts";
import { everyday } from "./rows/everyday.ts";
import { fillLinear, fillRows } from "./rows/fill.ts";
import { graph, memsetGraph } from "./rows/graph.ts";
import { screenPasses, screenProcess } from "./rows/screen.ts";
import { clone, repair } from "./rows/repair.ts";
import { oneOff, poisonCached, poisonCold } from "./rows/start.ts";
import { wait } from "./rows/wait.ts";
import { wideDeviceChecks, wideHostChecks } from "./wide/checks.ts";
import { wideGraphs } from "./wide/graphs.ts";
import { wideCalls, wideTransfers } from "./wide/methods.ts";
import { bugHunts, wideScripts } from "./wide/scripts.ts";

export const ROWS: Readonly<Record<string, Row>> = {
  "poison-cached": poisonCached,
  "poison-cold": poisonCold,
  "one-off": oneOff,
  "check-device": checkDevice,
  "check-host": checkHost,
  "fill-linear": fillLinear,
  "fill-rows": fillRows,
  "screen-passes": screenPasses,
  "screen-process": screenProcess,
  calls,
  everyday,
  wait,
  graph,
  repair,
  clone,
  "wide-device-checks": wideDeviceChecks,
  "wide-host-checks": wideHostChecks,
  "wide-calls": wideCalls,
  "wide-transfers": wideTransfers,
  "wide-graphs": wideGraphs,
  "wide-scripts": wideScripts,
  "slow-graph": memsetGraph,
  "slow-scripts": bugHunts,
};
