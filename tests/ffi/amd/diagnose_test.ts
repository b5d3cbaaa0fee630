import assert from "node:assert/strict";
import { type DeviceFacts, deviceFacts, explainNoDevice } from "../../../ffi/amd/diagnose.ts";
import { partitionMode } from "../../../ffi/amd/mod.ts";
import { scratch } from "../support.ts";

const forbidden = { path: "/dev/kfd", group: "render", byCgroup: false };
const CAUSES: [string, Partial<DeviceFacts>, string, RegExp][] = [
  ["no driver", { hasDriver: false }, "no-driver", /\/dev\/kfd does not exist.*amdgpu/],
  ["no permission", { forbidden }, "no-device-permission", /\/dev\/kfd.*usermod -aG render/],
  [
    "a cgroup's denial",
    { forbidden: { ...forbidden, byCgroup: true } },
    "no-device-permission",
    /cgroup denies \/dev\/kfd.*--gpus-per-node/,
  ],
  ["no comgr", { hasDriver: false, lacksComgr: true }, "missing-dependency", /libamd_comgr/],
  ["a mask", { masks: { ROCR_VISIBLE_DEVICES: "9" } }, "devices-masked", /ROCR_VISIBLE_DEVICES=9/],
  ["an empty mask", { masks: { HIP_VISIBLE_DEVICES: "" } }, "devices-masked", /_DEVICES=""/],
  [
    "a mask and no driver",
    { hasDriver: false, masks: { CUDA_VISIBLE_DEVICES: "-1" } },
    "devices-masked",
    /CUDA_VISIBLE_DEVICES=-1.*\/dev\/kfd/,
  ],
  [
    "a harmless mask and no driver",
    { hasDriver: false, masks: { HIP_VISIBLE_DEVICES: "0,1", CUDA_VISIBLE_DEVICES: "-1" } },
    "no-driver",
    /\/dev\/kfd/,
  ],
  ["nothing amiss", {}, "no-device", /rocminfo/],
];

for (const [name, facts, reason, message] of CAUSES) {
  Deno.test(`explainNoDevice() with ${name} gives ${reason}`, () => {
    const error = explainNoDevice({ hasDriver: true, masks: {}, ...facts });
    assert.equal(error.reason, reason);
    assert.match(error.message, message);
    assert.equal(error.message.split(/\. |\n/).length, 2);
  });
}

Deno.test("deviceFacts() sees whether the driver's file is there", () => {
  using dev = scratch();
  assert.equal(deviceFacts(dev.path).hasDriver, false);
  Deno.writeTextFileSync(`${dev.path}/kfd`, "");
  assert.deepEqual([deviceFacts(dev.path).hasDriver, deviceFacts(dev.path).forbidden], [
    true,
    undefined,
  ]);
});

// Root may open any file.
Deno.test(
  "deviceFacts() names a file that is closed to this user",
  { ignore: Deno.uid() === 0 },
  () => {
    using dev = scratch();
    const group = new TextDecoder().decode(
      new Deno.Command("id", { args: ["-gn"] }).outputSync().stdout,
    ).trim();
    Deno.mkdirSync(`${dev.path}/dri`);
    for (const path of [`${dev.path}/kfd`, `${dev.path}/dri/renderD128`]) {
      Deno.writeTextFileSync(path, "", { mode: 0o400 });
      assert.deepEqual(deviceFacts(dev.path).forbidden, { path, group, byCgroup: false });
      Deno.chmodSync(path, 0o600);
    }
  },
);

Deno.test("partitionMode() reads the mode of the card that a partition is on", () => {
  using sys = scratch();
  Deno.mkdirSync(`${sys.path}/0000:0c:00.0`);
  Deno.writeTextFileSync(`${sys.path}/0000:0c:00.0/current_compute_partition`, "CPX\n");
  const modes = ["0000:0c:00.0", "0000:0C:00.3", "0000:0d:00.0"].map((id) =>
    partitionMode(id, sys.path)
  );
  assert.deepEqual(modes, ["CPX", "CPX", undefined]);
});
