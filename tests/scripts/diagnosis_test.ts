/** poison_offset under planted faults: on sim, and on AMD's runtime under soft-gpu. */

import assert from "node:assert/strict";
import { runTrial } from "../../lib/repro/runner/trial.ts";
import { open } from "../../mod.ts";
import { xcdPairsScenario } from "../../scripts/xcd_pairs.ts";
import { CAN_PLANT, planted, report, SOFT_GPU } from "../support.ts";

const SIZE = 2 ** 18;
const test = (name, fn) => Deno.test({ name, ignore: !CAN_PLANT, fn });

async function poisonOffset(plant, ...args) {
  const size = args.includes("-n") ? [] : ["-n", `${SIZE}`];
  const result = await report("poison_offset", [...size, ...args], { env: planted(plant) });
  return { ...result, ...result.cases[0] };
}

/** The bytes at offset 3 that an XCD writes to every seventh line. */
function hitOn(xcd) {
  let count = 0;
  for (let at = 3; at < SIZE; at++) count += (at - 3 >> 8) % 8 === xcd && (at >> 7) % 7 === 0;
  return count;
}

async function diagnosed(fault, args, kind, xcds) {
  const result = await poisonOffset({ fault }, ...args);
  assert.deepEqual([result.code, result.status], [1, "fail"], fault);
  assert.deepEqual([result.diagnosis.kind, result.diagnosis.xcds], [kind, xcds], fault);
  return result;
}

test("an XCD that loses writes is named, with the exact count", async () => {
  await Promise.all([0, 7].map(async (xcd) => {
    const { mismatches, xcds, evidence } = await diagnosed(`drop:xcd=${xcd}`, [], "lost-write", [
      xcd,
    ]);
    const total = hitOn(xcd);
    assert.deepEqual(mismatches, { total, stillPoison: total, corrupted: 0, outOfBounds: 0 });
    assert.deepEqual(
      xcds.map((row) => row.mismatches),
      xcds.map(({ id }) => id === xcd ? total : 0),
    );
    assert.ok(evidence.first.every((byte) => byte.xcd === xcd && byte.cu >= 0));
  }));
});

test("a flipped bit, and two bad XCDs, are named", async () => {
  const [flipped] = await Promise.all([
    diagnosed("flip:xcd=2,bit=3", [], "corrupted", [2]),
    diagnosed("drop:xcd=1;drop:xcd=5", [], "lost-write", [1, 5]),
  ]);
  assert.deepEqual([flipped.diagnosis.bit, flipped.mismatches.corrupted], [3, hitOn(2)]);
});

test("a fault that stays with its addresses, or does not recur, names no XCD", async () => {
  const [periodic, gone] = await Promise.all([
    diagnosed("drop:every=16", ["--offset", "0"], "lost-write", []),
    diagnosed("drop:xcd=0,every=16", ["--offset", "0"], "lost-write", []),
    diagnosed("drop", ["--test-xcd", "5"], "lost-write", []),
  ]);
  assert.equal(periodic.xcds[0].mismatches, SIZE / 16);
  assert.equal(periodic.evidence.regularity.periodBytes, 2048);
  assert.equal(gone.xcds[0].mismatches, SIZE / 16);
  assert.match(gone.diagnosis.summary, /did not recur.*prove nothing/);
});

test("damaged tracking never names a wrong XCD, and a stale read names none", async () => {
  const [damaged] = await Promise.all([
    diagnosed("drop:xcd=5,width=any", [], "lost-write", [5]),
    diagnosed("stale", [], "bad-readback", []),
  ]);
  assert.ok(damaged.unknownWriter.mismatches > 0);
  assert.ok(damaged.xcds.every(({ id, mismatches }) => id === 5 || mismatches === 0));
});

test("a healthy device passes, and lists as many XCDs as it has", async () => {
  await Promise.all([1, 6, 8].map(async (count) => {
    const { code, xcds, bytesChecked, environment } = await poisonOffset({ xcds: count });
    assert.deepEqual([code, xcds.length, environment.devices[0].xcdCount], [0, count, count]);
    assert.equal(xcds.reduce((sum, { bytes }) => sum + bytes, 0), bytesChecked);
    assert.equal(xcds.at(-1).aid, SOFT_GPU && count === 8 ? 3 : undefined);
  }));
});

test("--test-xcd all has each XCD write alone, and fails only the bad one", async () => {
  const { cases } = await poisonOffset({ fault: "drop:xcd=5" }, "--test-xcd", "all");
  assert.deepEqual(cases.map(({ xcds }) => xcds.map(({ id }) => id)), cases.map((_, i) => [i]));
  const failed = cases.filter(({ status }) => status !== "pass");
  assert.deepEqual([cases.length, failed.map(({ diagnosis }) => diagnosis.xcds)], [8, [[5]]]);
});

test("tracking falls back to workgroups where memory is short, and says so", async () => {
  const plant = { fault: "drop:xcd=5", memoryMib: 64 };
  const { diagnosis, notes, xcds } = await poisonOffset(plant, "-n", "8000001");
  assert.deepEqual(diagnosis.xcds, [5]);
  assert.match(notes[0], /per workgroup/);
  assert.equal(xcds.reduce((sum, { bytes }) => sum + bytes, 0), 8_000_001 - 3);
});

test("--device all names the one bad XCD of the one bad device", async () => {
  const plant = { fault: "drop:device=2,xcd=3", devices: 4 };
  const { cases, environment } = await poisonOffset(plant, "--device", "all");
  assert.deepEqual(cases.map(({ device, diagnosis }) => [device, diagnosis?.xcds]), [
    [0, undefined],
    [1, undefined],
    [2, [3]],
    [3, undefined],
  ]);
  assert.equal(new Set(environment.devices.map(({ busId }) => busId)).size, 4);
});

test("xcd_pairs fails the row of a bad writer, and no other", async () => {
  const env = planted({ fault: "drop:xcd=2", xcds: 4 });
  const { code, cases } = await report("xcd_pairs", ["-n", "32k"], { env });
  assert.deepEqual([code, cases.length], [1, 16]);
  for (const { pair, diagnosis } of cases) {
    assert.deepEqual(diagnosis?.xcds, pair.writer === 2 ? [2] : undefined);
  }
});

Deno.test("xcd_pairs catches a reader that sees old data, and blames no XCD", async () => {
  using real = open();
  const { api } = real.backend;
  // The writer's launch is held back until the reader's second launch has been made.
  const launches = [];
  const hipModuleLaunchKernel = (...args) => {
    const turn = launches.push(args);
    if (turn !== 2) {
      const status = api.hipModuleLaunchKernel(...args);
      return turn === 3 ? api.hipModuleLaunchKernel(...launches[1]) : status;
    }
    return 0;
  };
  const wrapped = Object.create(api);
  const backend = { ...real.backend, api: wrapped };
  using gpu = open({ backend });
  const [body] = Object.values(xcdPairsScenario.cases({ n: 4096 }, { device: () => gpu }));
  Object.defineProperty(wrapped, "hipModuleLaunchKernel", { value: hipModuleLaunchKernel });
  const { report: { status, diagnosis, mismatches } } = await runTrial(body, { backend });
  assert.deepEqual([status, diagnosis.kind, diagnosis.xcds], ["fail", "bad-readback", []]);
  assert.equal(mismatches.stillPoison, 4096);
});
