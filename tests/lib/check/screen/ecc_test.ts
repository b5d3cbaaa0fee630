import assert from "node:assert/strict";
import { EccWatch } from "../../../../lib/check/screen/ecc.ts";
import { open, screen } from "../../../../mod.ts";
import { temporaryFolder } from "../../../support.ts";

const PAGE = "0x00000001 : 0x00001000 : R\n", PENDING = "0x0003fa2c : 0x00001000 : P\n";
const counts = (ue, ce, de) => `ue: ${ue}\nce: ${ce}\n${de === undefined ? "" : `de: ${de}\n`}`;

/** Writes files as amdgpu's `ras` folder has them. */
function writeRas(devices, busId, files) {
  Deno.mkdirSync(`${devices}/${busId}/ras`, { recursive: true });
  for (const [name, text] of Object.entries(files)) {
    Deno.writeTextFileSync(`${devices}/${busId}/ras/${name}`, text);
  }
}

/** A watch that has been polled after each change to the files. */
function watched(first, ...changes) {
  using folder = temporaryFolder();
  writeRas(folder.path, "0000:c1:00.0", first);
  const watch = new EccWatch("0000:C1:00.3", folder.path);
  for (const files of changes) {
    writeRas(folder.path, "0000:c1:00.0", files);
    watch.poll(true);
  }
  return watch;
}

Deno.test("EccWatch reads both of the driver's layouts, and blames no error from before", () => {
  const watch = watched({
    features: "feature mask: 0x3fff\n",
    aca_umc: counts(1, 20, 2),
    umc_err_count: counts(1, 20, 2),
    gfx_err_count: counts(0, 5),
    sdma_err_count: "Query currently inaccessible\n",
    gpu_vram_bad_pages: PAGE + PENDING,
  }, { sdma_err_count: counts(9, 9), gfx_err_count: "Query currently inaccessible\n" });
  const total = { correctable: 25, uncorrectable: 3, retiredPages: 2 };
  assert.deepEqual([watch.counts, watch.diagnosis], [{ before: total, after: total }, undefined]);
  assert.equal(watched({}, {}).counts, undefined);
  assert.equal(new EccWatch("0000:01:00.0", "/nonexistent").counts, undefined);
});

Deno.test("EccWatch fails new uncorrectable errors and bad pages, and blames memory only for its own", () => {
  const clean = {
    aca_umc: counts(0, 0, 0),
    aca_xgmi_wafl: counts(0, 0, 0),
    gpu_vram_bad_pages: "",
  };
  for (
    const [change, suspect, summary] of [
      [{ aca_umc: counts(0, 0, 1) }, "memory", /1 uncorrectable error in umc/],
      [{ gpu_vram_bad_pages: PENDING }, "memory", /1 new bad page/],
      [{ aca_xgmi_wafl: counts(2, 0, 0) }, undefined, /2 uncorrectable errors in xgmi_wafl/],
    ]
  ) {
    const { diagnosis } = watched(clean, change);
    assert.equal(diagnosis.suspect, suspect);
    assert.match(diagnosis.summary, summary);
  }
});

Deno.test("screen() gives correctable errors one more round, and fails only if they recur", () => {
  using gpu = open();
  const busId = gpu.info.busId.toLowerCase();
  for (const recurs of [false, true]) {
    using folder = temporaryFolder();
    const count = (ce) => writeRas(folder.path, busId, { umc_err_count: counts(0, ce) });
    count(3);
    const { diagnosis, ecc, coverage } = screen(gpu, {
      memory: 256 * 1024,
      rounds: 2,
      pciDevices: folder.path,
      onRound: ({ coverage: { rounds } }) => count(recurs ? 3 + rounds : 4),
    });
    assert.deepEqual(
      [coverage.rounds, ecc.before.correctable, ecc.after.correctable, diagnosis?.suspect],
      recurs ? [3, 3, 5, "memory"] : [3, 3, 4, undefined],
    );
  }
});
