/** Every script as a whole process, with its kernels cached, on tiny and on huge inputs. */

import { existsSync, readdirSync } from "node:fs";
import { cacheFolder } from "../../lib/gpu/kernel/cache.ts";
import { type Bench, GIB, pathOf } from "../bench.ts";
import { deno, outputOf, type Program, timeOnce } from "../process.ts";

function script(line: string): Program {
  const [name, ...args] = line.split(" ");
  return { command: deno(pathOf(`../scripts/${name}.ts`), ...args) };
}

function cachedKernels(): number {
  const folder = cacheFolder();
  return folder && existsSync(folder) ? readdirSync(folder).length : 0;
}

async function time(bench: Bench, work: string, program: Program): Promise<void> {
  const before = cachedKernels();
  const first = await timeOnce(program);
  const value = cachedKernels() === before ? first : await timeOnce(program);
  bench.report({ work, value, unit: "seconds" });
}

async function timeReports(bench: Bench): Promise<void> {
  const report = JSON.parse(await outputOf(script("graph_node_enabled --json")));
  for (const hosts of [1, bench.scaled(1000, 2)]) {
    const folder = Deno.makeTempDirSync({ dir: bench.scratch });
    for (let i = 0; i < hosts; i++) {
      report.environment.host = `node${i}`;
      Deno.writeTextFileSync(`${folder}/${i}.json`, JSON.stringify(report));
    }
    const command = [...script("report").command, folder];
    // A simulated host does not count as a healthy one.
    const exitCodes = bench.backend === "sim" ? [1, 3] : [0];
    const program = { command, exitCodes, prints: /^[\d,]+ hosts?:/m };
    await time(bench, `report, on ${hosts} of graph_node_enabled's`, program);
  }
}

export async function wideScripts(bench: Bench): Promise<void> {
  const [huge, side] = [bench.scaled(4 * GIB), bench.scaled(32_768, 256)];
  const square = (size: number): string =>
    ["width2D", "height2D", "memsetWidth", "memsetHeight"].map((it) => `--${it} ${size}`).join(" ");
  const lines = [
    // At their own sizes these would take minutes on a simulated device.
    ...bench.shrink > 1 ? [] : ["all", "xcd_pairs", "sweep"],
    "doctor",
    "sweep --width 1",
    "memset_d8 -N 1",
    `memset_d8 -N ${huge}`,
    `memset_2d ${square(1)}`,
    `memset_2d ${square(side)}`,
    "graph_memset_node",
    "graph_node_enabled",
    "poison_offset -n 4",
    `poison_offset -n ${huge}`,
    `poison_offset -n ${bench.scaled(GIB)} --test-xcd 0`,
  ];
  for (const line of lines) await time(bench, line, script(line));
  await timeReports(bench);
}

/** These two exit with 1 on a runtime that has the bugs they look for, which is no failure here. */
export async function bugHunts(bench: Bench): Promise<void> {
  const lines = [
    `known_bugs --max-memory ${bench.scaled(64 * 2 ** 20)}`,
    `fuzz_graph --seed 1 --runs ${bench.scaled(1000, 10)}`,
  ];
  for (const line of lines) {
    await time(bench, line, { ...script(line), prints: /\d+ passed/, exitCodes: [0, 1] });
  }
}
