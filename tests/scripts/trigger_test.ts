/** poison_offset does what memset_offset_current.cpp does, up to its first wait. */

import assert from "node:assert/strict";
import { runTrial } from "../../lib/repro/runner/trial.ts";
import { open } from "../../mod.ts";
import { poisonOffsetScenario } from "../../scripts/poison_offset.ts";
import { script, SOFT_GPU, temporaryFolder } from "../support.ts";

const HIP_7 = SOFT_GPU && (Deno.env.get("SOFT_GPU_HIP") ?? "7").startsWith("7");

/** What soft-gpu logs for the original on HIP 7.2.4, built by hipcc with -DPOISON_INIT_OFFSET_3. */
const ORIGINAL = [
  "copy of 4194304 bytes, host to device",
  "copy of 4194304 bytes, device to host",
  "packet dispatch, barrier 1, acquire system, release system",
  "set_bytes on device 0, 16384 workgroups of 256x1x1",
  "packet dispatch, barrier 1, acquire agent, release agent",
  "__amd_rocclr_fillBufferAligned on device 0, 304 workgroups of 256x1x1",
  "packet dispatch, barrier 1, acquire agent, release agent",
  "__amd_rocclr_fillBufferAligned on device 0, 1 workgroups of 256x1x1",
  "packet barrier-and, barrier 1, acquire system, release system",
];

function assertTrigger(stderr) {
  const lines = [...stderr.matchAll(/^soft-gpu: (\S.*?)(?:, [\d.]+ ms)?$/gm)].map(([, it]) => it);
  assert.deepEqual(lines.slice(0, ORIGINAL.length + 1), [...ORIGINAL, ORIGINAL[1]]);
}

Deno.test("poison_offset makes the original's HIP calls, with whole pageable copies", async () => {
  using real = open();
  const [n, m] = [6 * 2 ** 20, 6 * 2 ** 20 - 3];
  const calls = [];
  const api = new Proxy({}, {
    get: (_, name) => (...args) => {
      const size = args[name === "hipMalloc" ? 1 : 2];
      if (/^hip(Malloc|HostMalloc|HostRegister|Memcpy|Memset)/.test(name)) {
        calls.push(`${name} ${size}`);
      } else if (/Launch|Synchronize|Free/.test(name)) calls.push(name);
      return real.backend.api[name](...args);
    },
  });
  const flags = { n, offset: 3, memsetval: 0x42 };
  const [run] = Object.values(poisonOffsetScenario.cases(flags, { custom: true }));
  const { report } = await runTrial({ run }, { backend: { ...real.backend, api } });
  assert.equal(report.status, "pass", report.reason);
  assert.deepEqual(calls.slice(0, 12), [
    `hipMalloc ${n}`,
    `hipMemcpy ${n}`,
    `hipMemcpy ${n}`,
    `hipMalloc ${4 * m}`,
    `hipMalloc ${4 * m}`,
    "hipModuleLaunchKernel",
    `hipMalloc ${m}`,
    `hipMemset ${m}`,
    "hipDeviceSynchronize",
    "hipFree",
    "hipDeviceSynchronize",
    `hipMemcpy ${n}`,
  ]);
});

Deno.test(
  "its packets are the original's, and its kernel only stores",
  { ignore: !HIP_7 },
  async () => {
    const { stderr } = await script("poison_offset", ["-n", "4M"], {
      env: { SOFT_GPU_TRACE: "2" },
    });
    assertTrigger(stderr);
    const kernel = stderr.slice(0, stderr.indexOf("set_bytes on"));
    assert.deepEqual(kernel.match(/\b(global|flat|scratch|ds)_\w+/g), [
      "global_store_dword",
      "global_store_dword",
      "global_store_byte",
    ]);
  },
);

Deno.test("its export has the original's packets too", { ignore: !HIP_7 }, async () => {
  using folder = temporaryFolder();
  const [source, program] = [`${folder.path}/repro.cpp`, `${folder.path}/repro`];
  await script("poison_offset", ["-n", "4M", "--emit-cpp", source]);
  const lib = Deno.env.get("SOFT_GPU_LIB");
  const args = [
    "-D__HIP_PLATFORM_AMD__",
    source,
    "-o",
    program,
    `-L${lib}`,
    "-lamdhip64",
    "-lhiprtc",
  ];
  assert.ok((await new Deno.Command("g++", { args, stderr: "inherit" }).output()).success);
  const { code, stderr } = await new Deno.Command(program, { env: { SOFT_GPU_TRACE: "1" } })
    .output();
  assert.equal(code, 0);
  assertTrigger(new TextDecoder().decode(stderr));
});
