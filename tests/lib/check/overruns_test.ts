import assert from "node:assert/strict";
import { checkOnDevice, expect, open, poison } from "../../../mod.ts";
import { failure } from "./kit.ts";

const SOURCE = `extern "C" __global__ void poke(char* to, int at) { to[at] = 1; }`;

Deno.test("with guards, any check sees an overrun of any allocation, once", () => {
  using gpu = open({ guardBytes: 64 });
  const poke = gpu.compile(SOURCE).kernel("poke", ["ptr", "i32"]);
  const [checked, other] = [gpu.malloc(100), gpu.malloc(1001)];
  const poisoned = poison(checked);
  const checks = [
    () => poisoned.expectUntouched(),
    () => expect(checked, 0xde),
    () => expect(checked, 0xde, { on: "device" }),
  ];
  for (const check of checks) {
    for (
      const [at, message] of [[1001, /after.* 1,001 bytes.*offset 1,001\./], [
        -3,
        /before.*offset -3\./,
      ]]
    ) {
      poke.launch({ grid: 1, block: 1 }, other, at);
      const { mismatches, diagnosis } = failure(check);
      assert.deepEqual([mismatches.outOfBounds, diagnosis.kind], [1, "out-of-bounds"]);
      assert.match(diagnosis.summary, message);
      assert.ok(check().guardBytesChecked >= 4 * 64);
    }
  }
  poke.launch({ grid: 1, block: 1 }, other, 1002);
  assert.equal(checkOnDevice(checked, 0xde).mismatches.outOfBounds, 1);

  poke.launch({ grid: 1, block: 1 }, checked, 100);
  const { mismatches, diagnosis } = failure(() => expect(checked, 0));
  assert.deepEqual([mismatches.corrupted, mismatches.outOfBounds], [100, 1]);
  assert.match(diagnosis.summary, /100 bytes were wrong.*1 byte after the buffer of 100/);
});
