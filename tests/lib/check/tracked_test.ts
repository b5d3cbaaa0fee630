import assert from "node:assert/strict";
import { observe } from "../../../lib/gpu/observer.ts";
import { HipError, open } from "../../../mod.ts";
import { CAN_PLANT, openFaulty } from "../../support.ts";
import { BUGS, failure, trackedWriter } from "./kit.ts";

const SIZE = 40_000;
const test = (name, fn) => Deno.test({ name, ignore: !CAN_PLANT, fn });

function underFault(fault, byteLength = SIZE, options = {}) {
  using gpu = openFaulty(fault);
  return failure(() => trackedWriter(gpu)(byteLength, options));
}

function gist({ diagnosis: { kind, suspect, xcds } }) {
  return [kind, suspect, xcds];
}

Deno.test("a record that is missing, or left by an earlier run, means writer unknown", () => {
  using gpu = open();
  const write = trackedWriter(gpu);
  const { xcds } = write(10_013);
  assert.equal(xcds.reduce((sum, { bytes }) => sum + bytes, 0), 10_013);
  assert.deepEqual(xcds.map(({ id }) => id), gpu.xcds());
  const findings = failure(() => write(10_013, { bug: "no track", k: 301 }));
  assert.deepEqual(findings.unknownWriter, { bytes: 301, mismatches: 0 });
  assert.deepEqual(gist(findings), ["lost-write", undefined, []]);
});

Deno.test("no mistake in a kernel is laid on a die, and one of workgroups is laid on the kernel", () => {
  using gpu = open();
  const write = trackedWriter(gpu);
  const onKernel = Object.keys(BUGS).slice(1).filter((bug) => {
    const { diagnosis } = failure(() => write(16_384, { bug, k: 39 }));
    assert.deepEqual(diagnosis.xcds, [], bug);
    assert.ok([undefined, "kernel"].includes(diagnosis.suspect), bug);
    return diagnosis.suspect === "kernel";
  });
  for (
    const bug of ["last thread", "one workgroup", "every eighth workgroup", "the last workgroups"]
  ) {
    assert.ok(onKernel.includes(bug), bug);
  }
});

test("a launch with a shape of the caller's own names no die, and says what to do", () => {
  const wrap = (launch) => (write) => launch({ ...write, shape: { grid: 157, block: 256 } });
  const { diagnosis } = underFault("drop:xcd=5", SIZE, { wrap });
  assert.deepEqual(diagnosis.xcds, []);
  assert.match(diagnosis.summary, /launch with the callback's shape/);
});

test("flipped bits in the tracking are corruption, and are laid on their die", () => {
  const findings = underFault("flip:xcd=2,width=4,bit=5");
  assert.deepEqual(gist(findings), ["corrupted", "writing-xcd", [2]]);
  assert.deepEqual(findings.xcds.filter((row) => row.badRecords).map(({ id }) => id), [2]);
  assert.deepEqual([findings.mismatches.total, findings.diagnosis.widths], [0, [4]]);
  assert.deepEqual(gist(underFault("drop:xcd=6,width=4")), ["lost-write", "writing-xcd", [6]]);
});

test("a die that spoils every one of its stores, records and all, is named", () => {
  for (const kind of ["drop", "flip"]) {
    // HIP's own kernels, which make its small copies, run on that die too.
    const fault = `${kind}:xcd=0,width=any,every=1,kernels=all`;
    assert.deepEqual(underFault(fault).diagnosis.xcds, [0]);
  }
});

test("a stuck bit is laid on its address, whether or not the poison shows it", () => {
  // The poison has bit 0 clear and bit 1 set, and byte 30,005 should have both set.
  for (const [bit, value] of [[0, 0], [1, 0]]) {
    const findings = underFault(`stuck:at=30005,bit=${bit},value=${value}`);
    assert.deepEqual(gist(findings), ["corrupted", "memory", []]);
    const [{ start, end, bits, address }] = findings.diagnosis.ranges;
    assert.deepEqual([start, end, bits], [30_005, 30_006, [bit]]);
    assert.match(address, /^0x[\da-f]+$/);
  }
});

test("a late write, a bad read and a bad copy are told apart", () => {
  assert.deepEqual(gist(underFault("late")), ["late-write", "ordering", []]);
  assert.deepEqual(gist(underFault("late:xcd=4")), ["late-write", "writing-xcd", [4]]);
  assert.deepEqual(gist(underFault("stale", 300_000)), ["bad-readback", undefined, []]);
  assert.deepEqual(gist(underFault("flip:op=download")), ["bad-readback", "copy-path", []]);
  assert.deepEqual(gist(underFault("flip:op=upload")), ["corrupted", "copy-path", []]);
});

test("a misread of the tracking names no XCD", () => {
  // The data is too small to go stale, and its tracking is not.
  const { diagnosis } = underFault("drop:xcd=5;stale", 100_000);
  assert.deepEqual(diagnosis.xcds, []);
  assert.match(diagnosis.summary, /two reads of the tracking disagreed/);
});

test("wrong bytes are told before any rerun, and survive one that fails", () => {
  using gpu = openFaulty("drop:xcd=5");
  const events = [];
  observe(gpu, {
    foundSoFar: ({ mismatches, xcds }) => events.push([mismatches.total, xcds?.length]),
  });
  const wrap = (launch) => (write) => {
    if (write.rotation === 0) return launch(write);
    events.push("rerun");
    throw new HipError("hipModuleLaunchKernel", 719);
  };
  const { mismatches: { total }, diagnosis } = failure(() => trackedWriter(gpu)(SIZE, { wrap }));
  assert.ok(total > 0);
  assert.deepEqual(events, [[total, undefined], [total, 8], "rerun"]);
  assert.match(diagnosis.summary, /could not be repeated/);
});

test("CheckError's message has the whole diagnosis", () => {
  using gpu = openFaulty("drop:xcd=5");
  assert.throws(() => trackedWriter(gpu)(SIZE), ({ message, findings }) => {
    assert.equal(message.split("\n")[0], findings.diagnosis.summary);
    assert.match(message, /suspect +writing-xcd\n +wrong +[\d,]+ of 40,000 bytes/);
    assert.match(message, /ranges +\[\d+, \d+\).*\n +first +byte \d+ is 0xde, not .*XCD 5 CU \d+/);
    assert.match(message, /XCD 5: [1-9].* wrong\n +XCD 6: 0 of/);
    return true;
  });
});

test("the probe finds a die whose stores or atomics are bad, and no die that is not there", () => {
  for (
    const fault of [
      "drop:xcd=1,width=any,every=1",
      "drop:op=atomic,xcd=1,every=1",
      "stuck:at=80,bit=0,value=1",
      "drop:op=upload,every=1",
      "flip:op=download,every=1",
      "drop:xcd=0,width=any,every=1,kernels=all",
    ]
  ) {
    using gpu = openFaulty(fault);
    assert.deepEqual(gpu.xcds(), [0, 1, 2, 3, 4, 5, 6, 7], fault);
  }
});
