import assert from "node:assert/strict";
import { ownerOf } from "../../../../lib/check/screen/alias.ts";
import { phasesOf } from "../../../../lib/check/screen/round.ts";
import { allocateTiles, shareOfHost } from "../../../../lib/check/screen/size.ts";
import { recordedXcd } from "../../../../lib/check/screen/survey.ts";
import { patternBytes } from "../../../../lib/check/screen/tiles.ts";
import { open, screen } from "../../../../mod.ts";

const [KIB, GIB] = [2 ** 10, 2 ** 30];
const ROUNDS = Deno.env.get("DENO_HIP_TEST_LONG") === "1" ? 1000 : 9;

Deno.test("screen() passes a sound device, says what it covered, and frees its memory", () => {
  using gpu = open();
  const heard = [];
  const onRound = ({ coverage }) => heard.push(coverage.rounds);
  const { diagnosis, bytesChecked, coverage } = screen(gpu, {
    memory: 280 * KIB,
    rounds: ROUNDS,
    onRound,
  });
  const { seconds, ...covered } = coverage, memoryBytes = 272 * KIB;
  assert.equal(diagnosis, undefined);
  assert.deepEqual(covered, {
    memoryBytes,
    rounds: ROUNDS,
    bytesMoved: 34 * ROUNDS * memoryBytes,
    widths: [1, 2, 4, 8, 16],
    xcds: gpu.xcds(),
    atomics: true,
    copiedBytes: 2 * ROUNDS * memoryBytes,
  });
  assert.ok(seconds > 0);
  assert.equal(bytesChecked, 14 * ROUNDS * memoryBytes);
  assert.deepEqual(heard, Array.from({ length: ROUNDS }, (_, i) => i + 1));
  assert.equal(gpu.liveHandles, 0);
});

Deno.test("screen() refuses limits that would test nothing", () => {
  using gpu = open();
  const bad = [{ memory: 1000 }, { memory: { percent: 0 } }, { rounds: 0 }, { seconds: NaN }];
  for (const options of bad) assert.throws(() => screen(gpu, options), RangeError);
});

Deno.test("a round gives each bit both values at each width, and changes every byte each time", () => {
  using gpu = open();
  using memory = allocateTiles(gpu, 256 * KIB);
  const read = () => memory.data.subarray(128, memory.byteLength).read();
  const byTile = () => Array.from({ length: memory.count }, () => new Set());
  const xcds = { writer: byTile(), reader: byTile() }, byWidth = new Map();
  memory.reseed(7, { rotation: 0 });
  let last = read();
  for (const { write, load } of phasesOf(0, memory.turn)) {
    memory.write(write);
    assert.ok(memory.verify(load.width, load));
    const now = read();
    assert.ok(now.every((byte, i) => byte !== last[i]));
    assert.deepEqual(now, patternBytes(memory.pattern, 128, now.length));
    byWidth.set(write.width, [...byWidth.get(write.width) ?? [], last = now]);
    for (const [role, tiles] of Object.entries(xcds)) {
      tiles.forEach((seen, tile) => seen.add(recordedXcd(memory, role, tile)));
    }
  }
  assert.equal(memory.pattern.mask, 0);
  for (const all of byWidth.values()) {
    const changed = (i) => all.reduce((bits, bytes) => bits | bytes[i] ^ all[0][i], 0);
    assert.ok(last.every((_, i) => changed(i) === 0xff));
  }
  const least = Math.min(2, gpu.xcds().length);
  assert.ok([...xcds.writer, ...xcds.reader].every(({ size }) => size >= least));
});

Deno.test("a round moves writers and readers over any number of XCDs, and in time pairs them all", () => {
  for (const turn of [2, 3, 4, 6, 8]) {
    const phases = phasesOf(0, turn).filter(({ write }) => !write.descending);
    for (const role of ["write", "load"]) {
      assert.ok(new Set(phases.map((phase) => phase[role].rotation)).size > 1);
    }
    const pairs = Array.from({ length: turn * turn }, (_, round) => phasesOf(round, turn).at(-1));
    const distinct = new Set(pairs.map(({ write, load }) => `${write.rotation} ${load.rotation}`));
    assert.equal(distinct.size, turn * (turn - 1));
  }
});

Deno.test("ownerOf() traces a line to its address anywhere in 288 GiB, and other data to none", () => {
  for (let i = 0; i < 300; i++) {
    const pattern = { seed: Math.imul(i, 0x2545f491) >>> 0, mask: i & 0xff };
    const offset = 128 * 8_000_009 * i, line = patternBytes(pattern, offset, 128);
    assert.equal(ownerOf(line, pattern, 288 * GIB), offset);
    line[100] ^= 1;
    assert.equal(ownerOf(line, pattern, 288 * GIB), undefined);
  }
});

Deno.test("shareOfHost() leaves an APU's host a tenth of its memory, and 4 GiB if it has them", () => {
  assert.equal(shareOfHost({ total: 500 * GIB, available: 450 * GIB }, 4), 100 * GIB);
  assert.equal(shareOfHost({ total: 16 * GIB, available: 12 * GIB }, 1), 8 * GIB);
  assert.equal(shareOfHost({ total: 16 * GIB, available: 2 * GIB }, 1), GIB);
});
