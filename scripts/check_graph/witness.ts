/** Shows one failure in the plainest way, which is also what is exported. */

import { type Bench, DONE, StandIn } from "./stand_in.ts";
import type { Failure } from "./survey.ts";
import { kernelsOf } from "./topology.ts";

const SOURCE = `extern "C" __global__ void step(int* to, volatile int* from, int bits, int delay) {
  for (bits |= *from; delay > 0; delay--) (void)+*from; *to = bits; }`;

/**
 * Runs a failure's graph so that only its own breach leaves a wrong mark. If the later node is a
 * kernel, it takes its mark from the earlier one. Otherwise it must overwrite a mark that the
 * earlier one spoils.
 */
export async function witness<T>(
  bench: Bench,
  { topology, around, earlier, later, ...turn }: Failure,
  judge: (standIn: StandIn) => T | undefined,
): Promise<T | undefined> {
  const spoiler = later !== undefined && !kernelsOf(topology).has(later) ? earlier : undefined;
  const step = bench.step(SOURCE, ["ptr", "ptr", "i32", "i32"]);
  using standIn = new StandIn(bench, topology, around, spoiler);
  const kernelFor = (id: string, delay: number) => {
    const to = standIn.markOf(id === spoiler ? later! : id);
    if (id === later) return [step, to, standIn.markOf(earlier!), 0, delay] as const;
    return [step, to, to, id === spoiler ? 1 : DONE * 0x01010101, delay] as const;
  };
  return await standIn.run(kernelFor, turn, () => judge(standIn));
}

/** Whether the same nodes go wrong again. */
export async function recurs(bench: Bench, failure: Failure): Promise<boolean> {
  const { earlier, later } = failure;
  return await witness(bench, failure, (standIn) => {
    const undone = new Set<string | undefined>(standIn.undone());
    // If the earlier node wrote the wrong bytes, the later one's prove nothing.
    return (later === undefined
      ? undone.has(earlier)
      : undone.has(later) && !undone.has(earlier)) ||
      undefined;
  }) ?? false;
}
