import assert from "node:assert/strict";
import { blame } from "../../../lib/check/blame.ts";
import { open, poison, TRACKING_PARAMETERS, TRACKING_SOURCE } from "../../../mod.ts";

const XCDS = [0, 1, 2, 3, 4, 5, 6, 7];
const GROUPS = 512;

/** The verdict on a model device on which `fails(group, xcd)` decides each workgroup's fate. */
function verdict(fails) {
  const groups = Array.from({ length: GROUPS }, (_, i) => i);
  const runWith = (rotation) => {
    const writer = (group) => (group + rotation) % 8;
    return { writer, bad: new Set(groups.filter((group) => fails(group, writer(group)))) };
  };
  const byXcd = ({ bad, writer }) => XCDS.map((xcd) => [...bad].filter((it) => writer(it) === xcd));
  const first = runWith(0);
  const attribution = {
    mismatches: byXcd(first).map(({ length }) => length),
    samples: byXcd(first).map((own) => own.slice(0, 16)),
  };
  return blame(attribution, XCDS.map(() => GROUPS / 8), XCDS, (rotation) => {
    const run = runWith(rotation);
    return {
      failed: run.bad.size > 0,
      newGroups: byXcd(run).map((own) => own.filter((it) => !first.bad.has(it)).length),
      revisit: (group) => ({ xcd: run.writer(group), good: !run.bad.has(group) }),
    };
  }).xcds;
}

function seeded(state) {
  return () => (state = state * 48271 % 0x7fffffff) / 0x7fffffff;
}

Deno.test("blame() names a die that fails only now and then", () => {
  const random = seeded(1);
  const verdicts = Array.from(
    { length: 200 },
    () => verdict((_, xcd) => xcd === 3 && random() < 0.1),
  );
  assert.ok(verdicts.every((named) => named.length === 0 || `${named}` === "3"));
  assert.ok(verdicts.filter((named) => named.length === 1).length > 190);
});

Deno.test("blame() names no die for random faults, or for addresses that fail now and then", () => {
  const random = seeded(2);
  const models = [
    () => random() < 0.002,
    () => random() < 0.01,
    () => random() < 0.2,
    (group) => group >= 100 && group < 103 && random() < 0.5,
    (group) => group % 8 === 5 && random() < 0.3,
    (group) => group % 4 === 1 && random() < 0.05,
  ];
  for (const model of models) {
    for (let trial = 0; trial < 300; trial++) assert.deepEqual(verdict(model), [], `${model}`);
  }
});

const SOURCE = `${TRACKING_SOURCE}
extern "C" __global__ void set(unsigned char* dst, unsigned long long n, unsigned long long untracked, TRACKING) {
  unsigned long long i = tracked_index();
  if (i >= n) return;
  if (i >= untracked) track(i);
  dst[i] = 0x42;
}`;

function trackedWrite(gpu, byteLength, untracked = 0) {
  const set = gpu.compile(SOURCE).kernel("set", ["ptr", "u64", "u64", ...TRACKING_PARAMETERS]);
  const buffer = gpu.malloc(byteLength);
  return poison(buffer).expectWrite(buffer, 0x42, ({ target, shape, tracking }) => {
    set.launch(shape, target, byteLength, untracked, ...tracking);
  });
}

Deno.test("a record that is missing, or left by an earlier run, means writer unknown", () => {
  using gpu = open();
  const { xcds } = trackedWrite(gpu, 10_013);
  assert.equal(xcds.reduce((sum, { bytes }) => sum + bytes, 0), 10_013);
  assert.deepEqual(xcds.map(({ id }) => id), gpu.xcds());
  assert.throws(() => trackedWrite(gpu, 10_013, 301), ({ findings }) => {
    assert.deepEqual(findings.unknownWriter, { bytes: 301, mismatches: 0 });
    assert.deepEqual(findings.diagnosis.xcds, []);
    return true;
  });
});

Deno.test("a misread of the poison or of the tracking is a bad read-back, and names no XCD", () => {
  using poisonStale = open({ backend: "sim", sim: { faults: "stale" } });
  poisonStale.xcds();
  assert.throws(() => poison(poisonStale.malloc(2 ** 20)), ({ findings: { diagnosis } }) => {
    assert.deepEqual([diagnosis.kind, diagnosis.xcds], ["bad-readback", []]);
    return /poison did not read back/.test(diagnosis.summary);
  });

  // The data is too small to go stale, and its tracking is not.
  using trackingStale = open({ backend: "sim", sim: { faults: "drop:xcd=5;stale" } });
  assert.throws(() => trackedWrite(trackingStale, 100_000), ({ findings: { diagnosis } }) => {
    assert.deepEqual(diagnosis.xcds, []);
    return /two reads of the tracking disagreed/.test(diagnosis.summary);
  });
});
