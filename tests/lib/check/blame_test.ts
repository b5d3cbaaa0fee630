import assert from "node:assert/strict";
import { blame } from "../../../lib/check/blame.ts";
import { seeded } from "./kit.ts";

const TILES = 240;

/**
 * The blame on a model device, where `fails({ address, workgroup, xcd })` decides each workgroup's
 * fate. `start()` is the XCD on which a launch begins, which real hardware does not keep fixed.
 */
function blamed(fails, { count = 8, start = () => 0, movesWorkgroups = true } = {}) {
  const attempt = ({ addresses, workgroups }) => {
    const [moved, first] = [movesWorkgroups ? workgroups : 0, start()];
    const work = Array.from({ length: TILES }, (_, address) => ({
      address,
      workgroup: (address + addresses - moved + (addresses ? 10 * count : 0)) % TILES,
      xcd: (address + addresses + first) % count,
    }));
    const wrong = work.map(fails);
    return {
      failures: work.filter((_, address) => wrong[address]),
      wrongAt: (address) => wrong[address],
      xcdAt: (address) => work[address].xcd,
    };
  };
  return blame(attempt({ addresses: 0, workgroups: 0 }), [...Array(count).keys()], attempt);
}

Deno.test("blame() names a die among any number, and none where there is only one", () => {
  for (const count of [1, 2, 3, 4, 6, 8]) {
    const { xcds } = blamed(({ xcd, address }) => xcd === count - 1 && address % 7 < 3, { count });
    assert.deepEqual(xcds, count > 1 ? [count - 1] : [], `${count}`);
  }
});

Deno.test("blame() names a die that fails only now and then, wherever launches begin", () => {
  const random = seeded(1);
  for (const start of [() => 0, () => Math.floor(8 * random())]) {
    const named = Array.from(
      { length: 200 },
      () => `${blamed(({ xcd }) => xcd === 3 && random() < 0.2, { start }).xcds}`,
    );
    assert.deepEqual(named.filter((xcds) => xcds !== "" && xcds !== "3"), []);
    assert.ok(named.filter(Boolean).length > 190);
  }
});

Deno.test("blame() names no die for random faults, bad addresses or bad workgroups", () => {
  const random = seeded(2);
  const models = [
    () => random() < 0.004,
    () => random() < 0.02,
    () => random() < 0.2,
    ({ address }) => address >= 100 && address < 103 && random() < 0.5,
    ({ address }) => address % 8 === 5 && random() < 0.3,
    ({ address }) => address % 4 === 1 && random() < 0.05,
    ({ workgroup }) => workgroup % 8 === 7,
    ({ workgroup }) => workgroup % 8 === 7 && random() < 0.2,
    ({ workgroup, address }) => workgroup % 8 === 7 && address % 7 === 0,
  ];
  for (
    const options of [{}, { start: () => Math.floor(8 * random()) }, { movesWorkgroups: false }]
  ) {
    for (const model of models) {
      for (let trial = 0; trial < 60; trial++) {
        assert.deepEqual(blamed(model, options).xcds, [], `${model}`);
      }
    }
  }
});

Deno.test("blame() says whether a failure follows the workgroup or the address", () => {
  for (const count of [1, 6, 8]) {
    assert.equal(blamed(({ workgroup }) => workgroup === 17, { count }).follows, "workgroup");
    assert.equal(blamed(({ address }) => address === 17, { count }).follows, "address");
  }
  const { follows, reason } = blamed(({ xcd }) => xcd === 3, { movesWorkgroups: false });
  assert.equal(follows, undefined);
  assert.match(reason, /same workgroups stayed on it/);
});
