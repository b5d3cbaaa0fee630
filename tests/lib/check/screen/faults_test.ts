import assert from "node:assert/strict";
import { screen } from "../../../../mod.ts";
import { CAN_PLANT, openFaulty } from "../../../support.ts";
import { seeded } from "../kit.ts";

const WIDTHS = [1, 2, 4, 8, 16];
const MEMORY = 256 * 1024;
const RUNS = Number(Deno.env.get("DENO_HIP_TEST_RUNS") || 6);

function test(name, fn) {
  Deno.test({ name: `screen() ${name}`, ignore: !CAN_PLANT, fn });
}

function screened(faults, options = {}) {
  using gpu = openFaulty(faults);
  return screen(gpu, { memory: MEMORY, ...options });
}

/** What a fault is laid on. It must have been found. */
function laidOn(faults, options) {
  const { diagnosis } = screened(faults, options);
  assert.ok(diagnosis, `${faults} passed`);
  const { suspect, xcds, widths, ranges } = diagnosis;
  return [suspect, xcds, widths ?? ranges?.map(({ start, end }) => [start, end])];
}

test("lays a fault of one store width, or one load width, on its die and role", () => {
  for (const [i, width] of WIDTHS.entries()) {
    const kind = i % 2 ? "drop" : "flip";
    assert.deepEqual(laidOn(`${kind}:xcd=${i},width=${width}`), ["writing-xcd", [i], [width]]);
    assert.deepEqual(
      laidOn(`${kind}:op=load,xcd=${7 - i},width=${width}`),
      ["reading-xcd", [7 - i], [width]],
    );
  }
});

test("gives every bad width, the bit, and exact counts by XCD", () => {
  const faults = "flip:xcd=2,width=16,every=1,bit=5;flip:xcd=2,width=8";
  const { diagnosis, mismatches, xcds, evidence, coverage } = screened(faults);
  assert.deepEqual([diagnosis.kind, diagnosis.bit, diagnosis.widths], ["corrupted", 5, [8, 16]]);
  assert.match(diagnosis.summary, /16-byte stores .* follows XCD 2.* XCD 2: 8-byte stores/);
  assert.equal(mismatches.corrupted, MEMORY / 8);
  assert.deepEqual(
    xcds.map(({ bytes, mismatches }) => [bytes, mismatches]),
    xcds.map((_, id) => [MEMORY / 8, id === 2 ? MEMORY / 8 : 0]),
  );
  assert.equal(evidence.map.counts.reduce((sum, count) => sum + count), MEMORY / 8);
  assert.ok(evidence.first.every((byte) => byte.xcd === 2 && (byte.actual ^ byte.expected) === 32));
  assert.deepEqual([coverage.rounds, coverage.failedRounds], [1, 1]);
});

test("names a die with bad atomics, and two dies at once", () => {
  assert.deepEqual(laidOn("flip:op=atomic,xcd=1"), ["writing-xcd", [1], [4, 8]]);
  assert.deepEqual(laidOn("flip:xcd=1,width=2;drop:xcd=6,width=2"), ["writing-xcd", [1, 6], [2]]);
  assert.deepEqual(
    laidOn("flip:xcd=1,width=8;flip:op=load,xcd=5,width=8"),
    ["writing-xcd", [1], [8]],
  );
});

test("names a die that also spoils the screen's own records and counts", () => {
  // The runtime's small copies and memsets run on the first die.
  const lost = screened("drop:xcd=0,width=any,every=1,kernels=all").diagnosis;
  assert.deepEqual([lost.kind, lost.suspect, lost.xcds], ["lost-write", "writing-xcd", [0]]);
  assert.deepEqual(laidOn("flip:xcd=0,width=any,kernels=all"), ["writing-xcd", [0], WIDTHS]);
  assert.deepEqual(
    laidOn("flip:xcd=3,width=any,every=1,kernels=all;flip:op=atomic,xcd=3,every=1"),
    ["writing-xcd", [3], WIDTHS],
  );
  assert.deepEqual(
    laidOn("flip:op=load,xcd=0,width=any,every=1;drop:op=atomic,xcd=0,every=1"),
    ["reading-xcd", [0], WIDTHS],
  );
  // The die that reads the counts of wrong bytes reads zeros.
  assert.deepEqual(laidOn("drop:op=load,xcd=0,width=8,every=1"), ["reading-xcd", [0], [8]]);
});

test("fails, and names nothing, where no atomic lands or only a record is damaged", () => {
  assert.deepEqual(laidOn("drop:op=atomic,at=70001").slice(0, 2), [undefined, []]);
  // In the first round, XCD 0 makes 4-byte stores to the first record, but not to the first tile.
  const { diagnosis, mismatches } = screened("flip:xcd=0,width=4,at=1");
  assert.deepEqual([diagnosis.suspect, mismatches.total], [undefined, 0]);
  assert.match(diagnosis.summary, /own records/);
});

test("names a die that fails now and then, however long that takes to show", () => {
  const soak = { rounds: 500, untilFailure: true };
  assert.deepEqual(
    laidOn("flip:xcd=2,width=16,every=1,chance=0.00004,seed=5", soak),
    ["writing-xcd", [2], [16]],
  );
  assert.deepEqual(
    laidOn("flip:op=load,xcd=5,width=8,every=1,chance=0.00003,seed=1", soak),
    ["reading-xcd", [5], [8]],
  );
});

test("lays a stuck bit on its address and bit, and on no die", () => {
  for (const [at, bit, value] of [[0, 0, 0], [70_001, 3, 1], [MEMORY - 1, 7, 0]]) {
    const { diagnosis } = screened(`stuck:at=${at},bit=${bit},value=${value}`);
    const [{ address, ...range }, ...others] = diagnosis.ranges;
    assert.deepEqual([diagnosis.suspect, diagnosis.xcds, others], ["memory", [], []]);
    assert.deepEqual(range, { start: at, end: at + 1, bits: [bit] });
    assert.equal((Number(address) - at) % 128, 0);
  }
});

test("lays an aliased line on both of its addresses, and on no die", () => {
  for (const [at, to] of [[4096, 199_936], [256, 512]]) {
    assert.deepEqual(
      laidOn(`alias:at=${at},to=${to}`),
      ["memory", [], [[at, at + 128], [to, to + 128]]],
    );
  }
});

test("finds one wrong byte, also from a weak cell", () => {
  const { mismatches, evidence } = screened("drop:at=200001,width=any");
  assert.equal(mismatches.total, 1);
  assert.deepEqual(evidence.ranges, [{ start: 200_001, end: 200_002 }]);
  assert.deepEqual(
    laidOn("flip:at=70001,width=any,chance=0.4,seed=2"),
    ["memory", [], [[70_001, 70_002]]],
  );
});

test("blames the copy path only if a copy fails again while kernels do not", () => {
  for (const fault of ["flip:op=download,every=1", "flip:op=download,at=70001", "drop:op=upload"]) {
    assert.deepEqual(laidOn(fault), ["copy-path", [], undefined], fault);
  }
  assert.deepEqual(laidOn("stale"), [undefined, [], undefined]);
});

test("does not take bad downloads for bad memory while it looks into a bad die", () => {
  const [suspect, xcds] = laidOn("flip:op=download,every=5;flip:xcd=4,width=8");
  assert.deepEqual([suspect, xcds], suspect ? ["writing-xcd", [4]] : [undefined, []]);
});

test("accuses no hardware of what every XCD gets wrong at one width", () => {
  assert.deepEqual(laidOn("flip:width=8,every=1001"), [undefined, [], [8]]);
  assert.deepEqual(laidOn("flip:op=load,width=8"), [undefined, [], [8]]);
  assert.deepEqual(laidOn("late:width=8,every=63"), ["ordering", [], [8]]);
});

test("goes on after a failure unless told to stop, in findings that do not grow", () => {
  const [one, many] = [1, 4].map((rounds) => screened("flip:xcd=4,width=8", { rounds }));
  assert.deepEqual([many.coverage.rounds, many.coverage.failedRounds], [4, 4]);
  assert.deepEqual(many.diagnosis, one.diagnosis);
  assert.equal(screened("flip:xcd=4,width=8", { untilFailure: true }).coverage.rounds, 1);
});

test("never passes a random fault, and never lays it on the wrong suspect", () => {
  const random = seeded(13), pick = (list) => list[Math.floor(random() * list.length)];
  let unnamed = 0;
  for (let run = 0; run < RUNS; run++) {
    const xcd = pick([0, 1, 2, 3, 4, 5, 6, 7]), width = pick([...WIDTHS, "any"]);
    const how = `every=${pick([1, 7, 61])},chance=${pick([1, 1, 0.5, 0.05])},seed=${run}`;
    const kind = pick(["flip", "drop"]), at = Math.floor(random() * MEMORY);
    const [line, twin] = [at - at % 128, (at - at % 128 + 128 * pick([1, 128, 1024])) % MEMORY];
    const die = `xcd=${xcd},kernels=${pick(["user", "all"])},${how}`;
    const [fault, suspect, xcds] = pick([
      [`${kind}:width=${width},${die}`, "writing-xcd", [xcd]],
      [`${kind}:op=load,width=${width},${die}`, "reading-xcd", [xcd]],
      [`${kind}:op=atomic,${die}`, "writing-xcd", [xcd]],
      [`${kind}:op=${pick(["upload", "download"])},${how}`, "copy-path", []],
      [`stuck:at=${at},bit=${xcd},value=${pick([0, 1])}`, "memory", []],
      [`alias:at=${line},to=${twin}`, "memory", []],
    ]);
    const found = laidOn(fault, { rounds: 50, untilFailure: true }).slice(0, 2);
    if (found[0] === undefined) unnamed++;
    assert.deepEqual(found, found[0] ? [suspect, xcds] : [undefined, []], fault);
  }
  if (RUNS > 6) console.log(`${RUNS} faults, ${unnamed} laid on nothing`);
  assert.ok(unnamed <= Math.ceil(RUNS / 20));
});
