import assert from "node:assert/strict";
import { KNOWN_BUGS, knownBugsIn, TESTED_RELEASES } from "../../ffi/known_bugs.ts";

const ids = (keep) => new Set(Object.keys(KNOWN_BUGS).filter((id) => keep(KNOWN_BUGS[id])));

Deno.test("a tested release has the bugs that it shows, and those that it is suspected of", () => {
  for (const release of TESTED_RELEASES) {
    const listed = ids(({ versions, suspected = [] }) =>
      [...versions, ...suspected].includes(release)
    );
    assert.deepEqual(knownBugsIn(...release.split(".").map(Number)), listed);
  }
  assert.equal(ids(({ versions }) => versions.some((it) => !TESTED_RELEASES.includes(it))).size, 0);
});

Deno.test("an untested release has its neighbours' bugs", () => {
  assert.deepEqual(knownBugsIn(6, 2), knownBugsIn(6, 1).union(knownBugsIn(6, 3)));
  for (const [major, minor] of [[6, 10], [7, 0], [7, 1]]) {
    assert.deepEqual(knownBugsIn(major, minor), knownBugsIn(6, 4).union(knownBugsIn(7, 2)));
  }
  const older = knownBugsIn(5, 7).union(new Set(["memset-node-writes-element-size"]));
  assert.deepEqual(knownBugsIn(5, 3), older);
});

Deno.test("a newer release than any tested gets every repair, and no refusal", () => {
  for (const [major, minor] of [[7, 3], [7, 10], [7, 20], [10, 0]]) {
    assert.deepEqual(knownBugsIn(major, minor), ids(({ repair }) => repair !== "refuse"));
  }
});

Deno.test("at most three bugs have no repair", () => {
  assert.ok(ids(({ repair }) => repair === "refuse").size <= 3);
});
