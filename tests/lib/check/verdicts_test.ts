/** Random planted faults: never a pass with one, a failure without one, or the wrong die. */

import assert from "node:assert/strict";
import { CheckError, open, poison } from "../../../mod.ts";
import { CAN_PLANT, openFaulty } from "../../support.ts";
import { BUGS, seeded, trackedWriter } from "./kit.ts";

const RUNS = Number(Deno.env.get("DENO_HIP_TEST_RUNS") || 72);

/**
 * Each draws a `fault` or a kernel's `bug`, with the `dies` at fault and the `suspects` that may be
 * given. One that `mayMiss` strikes by chance, so the test looks for itself whether it did.
 */
const KINDS = {
  none: () => ({ suspects: [] }),
  die({ pick, below, seed }) {
    const dies = [...new Set(Array.from({ length: pick(1, 1, 1, 2) }, () => below(8)))];
    const mayMiss = below(3) === 0;
    const how = mayMiss
      ? `every=1,chance=${pick(0.1, 0.01, 0.001, 0.0003)},seed=${seed}`
      : `every=${pick(1, 3, 5, 7)},width=${pick(1, 1, 4, "any")},kernels=${pick("user", "all")}`;
    const fault = dies.map((xcd) => `${pick("drop:", `flip:bit=${below(8)},`)}xcd=${xcd},${how}`);
    return { fault: fault.join(";"), dies, mayMiss, suspects: ["writing-xcd"] };
  },
  address({ pick, below, seed, size, offset }) {
    const [index, bit] = [4096 + below(size - 4096), below(8)];
    const at = offset + index, line = at - at % 128;
    const chance = `chance=${pick(0.01, 0.001, 0.0001)},seed=${seed}`;
    const fault = pick(
      `stuck:at=${at},bit=${bit},value=${~(index % 211 >> bit) & 1}`,
      `alias:at=${line},to=${line - 128 * (1 + below(16))}`,
      `${pick("drop", "flip")}:at=${at}`,
      `${pick("drop", "flip")}:every=${pick(3, 7, 8, 16, 32)}`,
      `flip:every=${pick(1, 16)},${chance}`,
    );
    return { fault, mayMiss: fault.includes("chance"), suspects: ["memory"] };
  },
  "read-back"({ pick, below, seed }) {
    const copy = `${pick("drop", "flip")}:op=download,every=${1 + below(9)}`;
    const fault = pick(copy, copy, `flip:op=download,every=1,chance=0.2,seed=${seed}`, "stale");
    return { fault, suspects: ["copy-path"], ...fault === "stale" && { size: 2 ** 18 } };
  },
  runtime({ pick, below }) {
    if (below(3) === 0) return { fault: `late:every=${pick(1, 7, 16)}`, suspects: ["ordering"] };
    const fault = `${pick("drop", "flip")}:kernels=blit,width=any,every=${pick(1, 3, 7)}`;
    return { fault, memset: true, suspects: [] };
  },
  kernel({ pick, below, size }) {
    const bug = pick(...Object.keys(BUGS).slice(1));
    return { bug, k: 1 + below(Math.floor(size / 256) - 1), suspects: ["kernel"] };
  },
};

function draw(seed) {
  const random = seeded(seed);
  const below = (count) => Math.floor(random() * count);
  const pick = (...choices) => choices[below(choices.length)];
  const kind = Object.keys(KINDS)[seed % Object.keys(KINDS).length];
  const shape = { size: 17_000 + below(50_000), offset: pick(0, 3, below(300)) };
  return { seed, kind, ...shape, ...KINDS[kind]({ pick, below, seed, ...shape }) };
}

/** The diagnosis, if a check failed, and whether the fault struck. */
function run({ fault = "", size, offset, bug, k, memset, mayMiss, kind }) {
  using gpu = openFaulty(fault);
  let struck = mayMiss ? undefined : kind !== "none";
  const wrap = (launch) => (write) => {
    launch(write);
    struck ??= write.target.read().some((byte, i) => byte !== i % 211);
  };
  try {
    if (!memset) trackedWriter(gpu)(size, { offset, bug, k, wrap });
    if (memset || kind === "none") {
      const buffer = gpu.malloc(offset + size + 16), view = buffer.subarray(offset, offset + size);
      const poisoned = poison(buffer);
      view.memset(0x42);
      poisoned.expect(view, 0x42);
    }
    return { struck };
  } catch (error) {
    if (!(error instanceof CheckError)) throw error;
    return { struck, diagnosis: error.findings.diagnosis };
  }
}

Deno.test(
  "random faults get no false pass, false failure or wrong die",
  { ignore: !CAN_PLANT },
  () => {
    // The toolkit's kernels stay loaded while the device is open.
    using _ = open();
    const [counts, wrong] = [{}, []];
    for (let seed = 1; seed <= RUNS; seed++) {
      const planted = draw(seed);
      const { kind, mayMiss, dies = [], suspects } = planted;
      const { struck, diagnosis } = run(planted);
      const { xcds = [], suspect } = diagnosis ?? {};
      const mistakes = {
        "false pass": struck && !diagnosis,
        "false failure": !struck && diagnosis,
        "wrong die": xcds.some((xcd) => !dies.includes(xcd)),
        "wrong suspect": suspect && !suspects.includes(suspect),
      };
      for (const mistake in mistakes) {
        if (mistakes[mistake]) {
          wrong.push({ mistake, planted, diagnosis });
        }
      }

      const row = counts[mayMiss ? `${kind}, by chance` : kind] ??= {};
      const unnamed = diagnosis && dies.some((xcd) => !xcds.includes(xcd));
      const events = { runs: 1, failed: diagnosis, "die unnamed": unnamed, [suspect]: suspect };
      for (const event in events) if (events[event]) row[event] = (row[event] ?? 0) + 1;
    }
    if (Deno.env.has("DENO_HIP_TEST_RUNS")) console.table(counts);
    assert.deepEqual(wrong, []);
    assert.ok(counts.die["writing-xcd"] >= 0.9 * counts.die.runs);
  },
);
