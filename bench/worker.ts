/** Runs one row and prints its results as JSON or, given no row, describes the device. */

import { open } from "../mod.ts";
import type { Setup } from "./bench.ts";
import { ROWS } from "./rows.ts";

function send(message: object): void {
  console.log("%s", JSON.stringify(message));
}

const [row, settings] = Deno.args;
if (row === undefined) {
  using gpu = open();
  send({ backend: gpu.backend.name, arch: gpu.info.arch, device: gpu.info.name });
} else {
  const setup: Setup = JSON.parse(settings);
  const judged = setup.shrink === 1 && setup.backend !== "sim";
  await ROWS[row]({
    ...setup,
    scaled: (full, least = 1) => Math.max(least, Math.floor(full / setup.shrink)),
    report(result) {
      send(judged ? result : { ...result, targets: result.targets?.map(({ text }) => ({ text })) });
    },
  });
}
