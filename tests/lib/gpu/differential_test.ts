import assert from "node:assert/strict";
import { isDeepStrictEqual } from "node:util";
import * as fc from "npm:fast-check@5.0.1";
import { deviceCount, open } from "../../../mod.ts";
import { programs } from "./commands.ts";
import { seeded } from "./helpers.ts";
import { interpret } from "./interpreter.ts";

/** A simulator of its own, through which `lib/` refuses the same bugs as on `backend`. */
function modelOf(backend, faults) {
  using gpu = open({ backend: "sim", sim: { devices: deviceCount(backend), faults } });
  return { ...gpu.backend, knownBugs: backend.knownBugs };
}

const NVIDIA_LIMITS = [
  "hipGraphExecUpdate: hipGraphExecUpdateErrorParametersChanged",
  "hipGraphExecMemcpyNodeSetParams: hipErrorInvalidValue",
  "hipGraphExecMemsetNodeSetParams: hipErrorInvalidValue",
  "hipMemcpy: hipErrorStreamCaptureUnsupported",
];

/** Whether CUDA and sim may differ so, as docs/library.md lists. The comparison ends there. */
function isNvidiaLimit(outcomes) {
  // A captured 3D memset may be several nodes there, which changes why an update is refused.
  return outcomes.some((it) => NVIDIA_LIMITS.includes(it)) ||
    outcomes.every((it) => /^hipGraphExecUpdate:/.test(it));
}

function agreement(backend, model) {
  return fc.asyncProperty(programs, async (program) => {
    const [actual, expected] = [await interpret(backend, program), await interpret(model, program)];
    const at = actual.findIndex((outcome, i) => !isDeepStrictEqual(outcome, expected[i]));
    if (at < 0 || backend.name === "nvidia" && isNvidiaLimit([actual[at], expected[at]])) return;
    assert.deepEqual(actual[at], expected[at], `Command ${at} differs`);
  });
}

Deno.test("random programs give the same bytes and errors as on sim", async () => {
  using gpu = open();
  await fc.assert(agreement(gpu.backend, modelOf(gpu.backend)), seeded(100));
});

Deno.test("random programs find a memset that drops bytes", async () => {
  using gpu = open();
  const faulty = modelOf(gpu.backend, "drop:kernels=blit,width=any,every=1");
  const options = { numRuns: 200, seed: 1, endOnFailure: true };
  await assert.rejects(
    async () => await fc.assert(agreement(gpu.backend, faulty), options),
    ({ cause }) => "contents" in cause.actual,
  );
});
