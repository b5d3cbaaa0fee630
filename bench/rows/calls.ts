/** The host's time for one call, beside C++ and Python. */

import assert from "node:assert/strict";
import { expect, formatSize, open } from "../../mod.ts";
import type { Bench } from "../bench.ts";
import { VALUE } from "../cases.ts";
import { type Peer, race, startPeer } from "../peer.ts";
import { type Figure, show, type Target } from "../result.ts";
import { median, once } from "../timing.ts";

/** Few enough that the device's queue never fills, which would time the device instead. */
const BATCH = 200;
const ROUNDS = 9;

export const ADD_SOURCE = `
extern "C" __global__ void add(unsigned long long* total, unsigned amount, unsigned long long n) {
  if (threadIdx.x < n) atomicAdd(total, (unsigned long long)amount);
}`;

interface Call {
  readonly work: string;
  /** What the peers call it. */
  readonly request: string;
  readonly pythons: Readonly<Record<string, Peer>>;
  readonly mostAddedSeconds?: number;
  batch(): void;
}

function targetsOf({ mostAddedSeconds: most }: Call, ours: number, peers: Figure[]): Target[] {
  const [native, ...others] = peers;
  const pythons = others.filter((one) => typeof one === "number");
  const half = "adds at most half of what the fastest Python peer adds to C++";
  if (typeof native !== "number") return [{ text: half, met: undefined }];
  const [added, theirs] = [ours - native, Math.min(...pythons) - native];
  const adds = show(added, "seconds");
  const relative = pythons.length === 0
    ? { text: half, met: undefined }
    : { text: `${half} (${adds}, ${show(theirs, "seconds")})`, met: added <= theirs / 2 };
  if (!most) return [relative];
  return [relative, {
    text: `adds at most ${show(most, "seconds")} (${adds})`,
    met: added <= most,
  }];
}

async function compare(bench: Bench, call: Call, native: Peer, settle: () => void): Promise<void> {
  const batches = bench.scaled(50);
  const ours = (): number =>
    median(Array.from({ length: batches }, () => {
      const seconds = once(call.batch);
      settle();
      return seconds / BATCH;
    }));
  const raced = await race(ROUNDS, ours, { "C++": native, ...call.pythons }, [
    call.request,
    batches,
  ]);
  const targets = targetsOf(call, raced.value, Object.values(raced.peers));
  bench.report({ work: call.work, ...raced, targets });
}

export async function calls(bench: Bench): Promise<void> {
  await using native = await startPeer(bench, "C++");
  await using bindings = await startPeer(bench, "cuda.bindings");
  await using cupy = await startPeer(bench, "CuPy");
  const pythons = { "cuda.bindings": bindings, "CuPy": cupy };
  using gpu = open();
  using stream = gpu.stream();
  using buffer = gpu.malloc(8);
  const settle = (): void => stream.synchronize();

  const memset = (): void => {
    for (let i = 0; i < BATCH; i++) buffer.memset(VALUE, { stream });
  };
  const work = "async memset";
  await compare(bench, { work, request: "memset", pythons, batch: memset }, native, settle);
  expect(buffer, VALUE);

  using module = gpu.compile(ADD_SOURCE);
  const add = module.kernel("add", ["ptr", "u32", "u64"]);
  let launches = 0;
  buffer.memset(0);
  const launch: Call = {
    work: "launch, 3 arguments",
    request: "launch",
    pythons,
    mostAddedSeconds: 300e-9,
    batch() {
      for (let i = 0; i < BATCH; i++) add.launch({ grid: 1, block: 1, stream }, buffer, 1, 1);
      launches += BATCH;
    },
  };
  await compare(bench, launch, native, settle);
  expect(buffer, BigUint64Array.of(BigInt(launches)));

  // On NVIDIA, enabling a memset of up to 4 KiB is an update of its parameters instead.
  for (const [request, size] of [["enable", 8192], ["enable_small", 8]] as const) {
    using graph = gpu.graph();
    using target = gpu.malloc(size);
    const node = graph.memset(target, VALUE);
    using exec = graph.instantiate();
    const enable: Call = {
      work: `enable a memset node of ${formatSize(size)}`,
      request,
      pythons: { "cuda.bindings": bindings },
      batch() {
        for (let i = 0; i < BATCH; i++) exec.setEnabled(node, i % 2 === 0);
      },
    };
    await compare(bench, enable, native, settle);
    assert.equal(exec.isEnabled(node), false);
  }
}
