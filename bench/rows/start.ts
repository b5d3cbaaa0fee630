/** Whole processes, from their start to their exit. */

import { formatSize } from "../../mod.ts";
import { type Bench, MIB, pathOf } from "../bench.ts";
import { buildCommand, python, startPeer, whyAbsent } from "../peer.ts";
import { deno, type Program, timeMedian, timeOnce, treePeakMiB } from "../process.ts";
import { ahead, type Figure, type Result, type Target } from "../result.ts";

const RUNS = 5;
const PEER_RUNS = 3;
const HOST_MIB = 600;

export function withinHostMemory(work: string, value: number): Result {
  const target: Target = { text: `under ${HOST_MIB} MiB`, met: value < HOST_MIB };
  return { work, value, unit: "MiB", targets: [target] };
}

function poisonOffset(size: number, offset: number, value: number): Program {
  const script = pathOf("../scripts/poison_offset.ts");
  return {
    command: deno(script, "-n", size, "--offset", offset, "--memsetval", value, "--json"),
    prints: new RegExp(`"status":"pass".*"bytesChecked":${size - offset},`),
  };
}

/** How to build and run one of the original's tests, or why that cannot be done. */
function original(bench: Bench, test: string, size: number): string | [Program, Program] {
  const absent = whyAbsent(bench, "C++");
  if (absent || !bench.original) return absent ?? "name its source with --original";
  const [source, binary] = [`${bench.scratch}/original.cpp`, `${bench.scratch}/original`];
  const text = Deno.readTextFileSync(bench.original);
  // It reads this device array from the host, which only AMD's GPUs allow.
  const portable = text.replaceAll("if (mismatch_d[i])", "if (false)");
  Deno.writeTextFileSync(source, bench.backend === "amd" ? text : portable);
  return [
    { command: [...buildCommand(bench, source, binary), `-D${test}`] },
    { command: [binary, "-n", String(size)], prints: /Result: PASS/ },
  ];
}

export async function poisonCached(bench: Bench): Promise<void> {
  const size = bench.scaled(256 * MIB);
  const ours = poisonOffset(size, 0, 0xa6);
  await timeOnce(ours);
  const value = await timeMedian(RUNS, () => ours);
  const steps = original(bench, "POISON_INIT_OFFSET_0", size);
  const theirs = typeof steps === "string"
    ? steps
    : await timeOnce(steps[0]).then(() => timeMedian(PEER_RUNS, () => steps[1]));
  const work = `poison_offset, ${formatSize(size)}, kernels cached`;
  const result: Result = { work, value, unit: "seconds", peers: { "the original": theirs } };
  bench.report({ ...result, targets: [ahead(result, "the original", 5)] });
  bench.report(withinHostMemory("its two processes' host memory", await treePeakMiB(ours)));
}

export async function poisonCold(bench: Bench): Promise<void> {
  const size = bench.scaled(4 * MIB);
  const ours = (): Program => ({
    ...poisonOffset(size, 3, 0x42),
    env: { DENO_HIP_CACHE: Deno.makeTempDirSync({ dir: bench.scratch }) },
  });
  await timeOnce(ours());
  const value = await timeMedian(RUNS, ours);
  const steps = original(bench, "POISON_INIT_OFFSET_3", size);
  const theirs = typeof steps === "string"
    ? steps
    : await timeMedian(PEER_RUNS, () => steps[0]) + await timeMedian(PEER_RUNS, () => steps[1]);
  const work = `poison_offset, ${formatSize(size)}, empty kernel cache`;
  const peer = "compiling and running the original";
  const result: Result = { work, value, unit: "seconds", peers: { [peer]: theirs } };
  bench.report({ ...result, targets: [ahead(result, peer, 4)] });
}

async function warm(runs: number, command: string[]): Promise<number> {
  const program = { command, prints: /^right$/m };
  await timeOnce(program);
  return await timeMedian(runs, () => program);
}

export async function oneOff(bench: Bench): Promise<void> {
  const size = bench.scaled(256 * MIB);
  const value = await warm(RUNS, deno(pathOf("peers/one_off.ts"), size));
  const probe = await startPeer(bench, "CuPy");
  await probe[Symbol.asyncDispose]();
  const CuPy: Figure = probe.absent ?? await warm(PEER_RUNS, python("one_off.py", size));
  const work = `a script that fills and checks ${formatSize(size)}`;
  const result: Result = { work, value, unit: "seconds", peers: { CuPy } };
  bench.report({ ...result, targets: [ahead(result, "CuPy", 3)] });
}
