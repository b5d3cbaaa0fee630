/** Checking a large buffer, on the device and through the host. */

import assert from "node:assert/strict";
import {
  addressPattern,
  type BufferView,
  check,
  checkOnDevice,
  type Expected,
  formatSize,
  open,
} from "../../mod.ts";
import { type Bench, GIB, MIB } from "../bench.ts";
import { plant, VALUE } from "../cases.ts";
import { rateOf, startPeer } from "../peer.ts";
import { peakMiB } from "../process.ts";
import { ahead, type Figure, type Result } from "../result.ts";
import { gigabytesPerSecond, onHost } from "../timing.ts";
import { withinHostMemory } from "./start.ts";

const [ALL, AMINMAX] = ["torch (a == v).all()", "torch.aminmax"];

async function devicePeers(bench: Bench, size: number): Promise<Record<string, Figure>> {
  await using native = await startPeer(bench, "C++");
  await using torch = await startPeer(bench, "PyTorch");
  await using cupy = await startPeer(bench, "CuPy");
  return {
    "a C++ kernel, aligned": await rateOf(native, "check", size),
    [AMINMAX]: await rateOf(torch, "aminmax", size),
    [ALL]: await rateOf(torch, "equal_all", size),
    "CuPy (a == v).all()": await rateOf(cupy, "equal_all", size),
  };
}

export async function checkDevice(bench: Bench): Promise<void> {
  const size = bench.scaled(4 * GIB);
  const peers = await devicePeers(bench, size);
  using gpu = open();
  using buffer = gpu.malloc(size + 128);
  buffer.memset(VALUE);
  const rate = (offset: number, wrong: number): number => {
    const view = buffer.subarray(offset, offset + size);
    const count = (): void => assert.equal(checkOnDevice(view, VALUE).mismatches.total, wrong);
    return gigabytesPerSecond(size, onHost(count, 0.1));
  };

  let clean = 0;
  for (const offset of [0, 3, 77]) {
    const value = rate(offset, 0);
    const work = `check ${formatSize(size)} on the device, at offset ${offset}`;
    const result: Result = { work, value, unit: "GB/s", peers };
    const met = bench.device.includes("H100") ? value >= 3000 : undefined;
    const fast = { text: "3,000 GB/s on an H100", met };
    bench.report({
      ...result,
      targets: [fast, ahead(result, ALL, 3.5), ahead(result, AMINMAX, 1.7)],
    });
    clean ||= value;
  }
  const value = rate(0, plant(buffer.subarray(0, size), 1000, 0));
  const work = "the same, with one byte in 1,000 wrong";
  const result: Result = { work, value, unit: "GB/s", peers: { clean } };
  bench.report({ ...result, targets: [ahead(result, "clean", 0.5)] });
}

export async function checkHost(bench: Bench): Promise<void> {
  const size = bench.scaled(4 * GIB);
  using gpu = open();
  using buffer = gpu.malloc(size);
  buffer.memset(VALUE);
  const compare = (): void => assert.equal(check(buffer, VALUE).mismatches.total, 0);
  const value = gigabytesPerSecond(size, onHost(compare, 1));
  const memory = peakMiB(Deno.pid);
  buffer.subarray(size - 1).memset(0);
  assert.equal(check(buffer, VALUE).mismatches.total, 1);

  await using cupy = await startPeer(bench, "CuPy");
  const peer = "CuPy's download alone";
  const peers = { [peer]: await rateOf(cupy, "download", size) };
  const work = `check ${formatSize(size)} through the host`;
  const result: Result = { work, value, unit: "GB/s", peers };
  const fast = { text: "16 GB/s", met: value >= 16 };
  bench.report({ ...result, targets: [fast, ahead(result, peer, 6)] });
  bench.report(withinHostMemory("its process's host memory", memory));

  const row = (
    work: string,
    view: BufferView,
    expected: Expected,
    wrong: number,
    least: number,
  ): void => {
    const count = (): void => assert.equal(check(view, expected).mismatches.total, wrong);
    const value = gigabytesPerSecond(view.byteLength, onHost(count, 1));
    const targets = [{ text: `${least} GB/s`, met: value >= least }];
    bench.report({ work: `${work}, ${formatSize(view.byteLength)}`, value, unit: "GB/s", targets });
  };
  buffer.fill(addressPattern(1));
  row("check an address pattern through the host", buffer, addressPattern(1), 0, 10);
  const part = buffer.subarray(0, bench.scaled(256 * MIB));
  part.memset(VALUE);
  row("diagnose with every other byte wrong", part, VALUE, plant(part, 2, 0), 1);
}
