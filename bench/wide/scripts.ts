/** Every script as a whole process, with its kernels cached, on tiny and on huge inputs. */

import { type Bench, GIB, pathOf } from "../bench.ts";
import { deno, timeOnce } from "../process.ts";

export async function wideScripts(bench: Bench): Promise<void> {
  const [huge, side] = [bench.scaled(4 * GIB), bench.scaled(32_768, 256)];
  const square = ["width2D", "height2D", "memsetWidth", "memsetHeight"];
  // At their own sizes these would take minutes on a simulated device.
  const unscaled = bench.shrink > 1 ? [] : ["all", "xcd_pairs", "sweep", "known_bugs"];
  const runs = [
    ...unscaled,
    "doctor",
    "sweep --width 1",
    `fuzz_graph --seed 1 --runs ${bench.scaled(1000)}`,
    "memset_d8 -N 1",
    `memset_d8 -N ${huge}`,
    `memset_2d ${square.map((flag) => `--${flag} 1`).join(" ")}`,
    `memset_2d ${square.map((flag) => `--${flag} ${side}`).join(" ")}`,
    "graph_memset_node",
    "graph_node_enabled",
    "poison_offset -n 4",
    `poison_offset -n ${huge}`,
    `poison_offset -n ${huge / 4} --test-xcd 0`,
  ];
  for (const work of runs) {
    const [name, ...args] = work.split(" ");
    const program = { command: deno(pathOf(`../scripts/${name}.ts`), ...args) };
    const first = await timeOnce(program);
    // The first run may compile kernels, which is only worth excluding from a short one.
    const value = first < 3 ? await timeOnce(program) : first;
    bench.report({ work, value, unit: "seconds" });
  }
}
