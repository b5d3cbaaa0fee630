/** What any GPU program does, beside CuPy: transfers, scratch memory and launches. */

import assert from "node:assert/strict";
import { expect, formatCount, open } from "../../mod.ts";
import type { Bench } from "../bench.ts";
import { VALUE } from "../cases.ts";
import { race, startPeer } from "../peer.ts";
import { ahead, show } from "../result.ts";
import { gigabytesPerSecond, median, once } from "../timing.ts";
import { ADD_SOURCE } from "./calls.ts";

const BATCH = 200;
const ROUNDS = 7;
const TARGET_BYTES = 200e6;

export async function everyday(bench: Bench): Promise<void> {
  await using CuPy = await startPeer(bench, "CuPy");
  await using native = await startPeer(bench, "C++");
  using gpu = open();
  using stream = gpu.stream();

  async function transfer(
    work: string,
    request: string,
    size: number,
    ours: () => number,
    lead?: number,
  ) {
    const { value, peers } = await race(ROUNDS, ours, { CuPy }, [request, size]);
    const rate = typeof peers.CuPy === "number" ? gigabytesPerSecond(size, peers.CuPy) : peers.CuPy;
    const result = {
      work: `${work}, ${formatCount(size)} bytes`,
      value: gigabytesPerSecond(size, value),
      unit: "GB/s",
      peers: { CuPy: rate },
    } as const;
    bench.report({ ...result, targets: lead ? [ahead(result, "CuPy", lead)] : [] });
  }

  for (const full of [40e3, 3e6, 30e6, TARGET_BYTES, 1.1e9]) {
    const size = bench.scaled(full);
    const host = new Uint8Array(size).fill(VALUE);
    using buffer = gpu.upload(host);
    const read = (): number => {
      // As the peer does, so that neither times a device that has gone idle.
      let bytes = buffer.subarray(0, 1).read();
      const seconds = once(() => bytes = buffer.read());
      assert.ok(bytes[0] === VALUE && bytes.at(-1) === VALUE);
      return seconds;
    };
    await transfer(
      "read into a new array",
      "download",
      size,
      read,
      full === TARGET_BYTES ? 2 : undefined,
    );
    const upload = (): number => {
      using made = new DisposableStack();
      return once(() => made.use(gpu.upload(host)));
    };
    await transfer("upload to new memory", "upload", size, upload);
  }

  /** The time of one call, in batches that each end with a wait which is not timed. */
  const perCall = (call: () => void) => (): number =>
    median(Array.from({ length: bench.scaled(50) }, () => {
      const seconds = once(() => {
        for (let i = 0; i < BATCH; i++) call();
      });
      stream.synchronize();
      return seconds / BATCH;
    }));

  const size = bench.scaled(64 * 2 ** 20);
  const allocate = perCall(() => gpu.malloc(size, { stream })[Symbol.dispose]());
  const scratch = {
    work: `allocate and free ${formatCount(size)} bytes on a stream`,
    ...await race(ROUNDS, allocate, { CuPy }, ["allocate", size]),
  };
  bench.report({ ...scratch, targets: [ahead(scratch, "CuPy", 1)] });

  const add = gpu.compile(ADD_SOURCE).kernel("add");
  using total = gpu.upload(BigUint64Array.of(0n));
  const launch = perCall(() => add.launch({ grid: 1, block: 1, stream }, total, 1, 1));
  const raced = await race(ROUNDS, launch, { "C++": native, CuPy }, ["launch", bench.scaled(50)]);
  expect(total, BigUint64Array.of(BigInt(ROUNDS * bench.scaled(50) * BATCH)));
  const theirs = raced.peers["C++"];
  const added = typeof theirs === "number" ? raced.value - theirs : undefined;
  const text = `adds at most 300 ns to C++${
    added === undefined ? "" : ` (${show(added, "seconds")})`
  }`;
  const targets = [{ text, met: added === undefined ? undefined : added <= 300e-9 }];
  bench.report({ work: "launch with an inferred signature", ...raced, targets });
}
