/** Bugs in compiling and launching kernels. */

import {
  addressOf,
  type CaseBody,
  type CaseContext,
  cString,
  expectEqual,
  type Gpu,
  type Kernel,
} from "../../mod.ts";
import { type Bugs, report, runtimeSource } from "./bug.ts";
import { covering, guarded, kernels, launch, MIB, VALUE } from "./tools.ts";

const BLOCK = 1024;
/** A launch that would take longer is left out, unless the run is thorough. */
const PATIENCE_SECONDS = 20;

/** Launches without the library's check of the shape, and waits. Says whether HIP took it. */
function rawLaunch(
  gpu: Gpu,
  kernel: Pick<Kernel, "handle">,
  threads: number,
  values: bigint[],
): boolean {
  // The values follow the pointers to them, so that one array keeps both alive.
  const words = new BigUint64Array(new ArrayBuffer(16 * values.length));
  words.set(values.map((_, i) => addressOf(words) + BigInt(8 * (values.length + i))));
  words.set(values, values.length);
  const status = gpu.raw
    .hipModuleLaunchKernel(kernel.handle, threads / BLOCK, 1, 1, BLOCK, 1, 1, 0, 0n, words, null);
  gpu.synchronize();
  return status === 0;
}

function skipIfSlow(context: CaseContext, threads: number): void {
  const { view } = guarded(context, 16 * MIB);
  const { store } = kernels(context.gpu);
  const started = performance.now();
  store.launch(covering(view), view, view.byteLength, VALUE, 0);
  context.gpu.synchronize();
  const seconds = Math.round((performance.now() - started) / 1000 * threads / view.byteLength);
  if (seconds <= PATIENCE_SECONDS) return;
  context.skip(`It would take about ${seconds} s on this device. --thorough runs it.`);
}

function threadPerByte(...sizes: number[]): CaseBody {
  return (context) => {
    const { gpu, poison } = context;
    const { store } = kernels(gpu);
    const first = guarded(context, Math.max(...sizes));
    let { poisoned } = first;
    let written = false;
    for (const size of sizes) {
      if (written) poisoned = poison(first.whole);
      const view = first.view.subarray(0, size);
      const values = [view.address, BigInt(size), BigInt(VALUE), 0n];
      written = rawLaunch(gpu, store, size, values);
      if (written) poisoned.expect(view, VALUE);
      else poisoned.expectUntouched();
    }
  };
}

/** `thorough` runs a launch however long it takes. */
export function kernelBugs(thorough: boolean): Bugs {
  const hugeLaunch = {
    symptom: "It succeeds and writes nothing, or only a part.",
    source: report("ROCm/hip", 2253),
    seen: [],
    needs: { deviceBytes: 2 ** 32 },
  };
  return {
    "kernel node with a module's function": {
      symptom: "HIP 5.4 refuses it with hipErrorInvalidDeviceFunction.",
      source: runtimeSource("hipamd/src/hip_graph_internal.hpp", "getFunc"),
      seen: [],
      run(context) {
        const { view, poisoned } = guarded(context, 16);
        const graph = context.gpu.graph();
        graph.kernel(kernels(context.gpu).store, covering(view), view, 16, VALUE, 0);
        launch(context.gpu, graph.instantiate());
        poisoned.expect(view, VALUE);
      },
    },

    "hiprtc with an unknown target": {
      symptom: "It crashes, where it should return an error.",
      source: runtimeSource("hipamd/src/hiprtc/hiprtcInternal.cpp", "RTCCompileProgram::compile"),
      seen: ["6.0.2", "6.1.0", "6.3.3"],
      isolated: true,
      run({ gpu, skip }) {
        if (!gpu.info.arch.startsWith("gfx")) skip("This platform's compiler has no gfx targets.");
        // Without a compiler this throws the error that skips the case.
        gpu.backend.compiler();
        const program = new BigUint64Array(1);
        const source = cString('extern "C" __global__ void nothing() {}');
        const created = gpu.raw
          .hiprtcCreateProgram(program, source, cString("nothing.hip"), 0, null, null);
        expectEqual(created, 0, "The status of hiprtcCreateProgram");
        // The text follows the pointer to it, so that one array keeps both alive.
        const options = new BigUint64Array(new ArrayBuffer(64));
        new Uint8Array(options.buffer).set(cString("--offload-arch=gfx999"), 8);
        options[0] = addressOf(options) + 8n;
        const status = gpu.raw.hiprtcCompileProgram(program[0], 1, options);
        gpu.raw.hiprtcDestroyProgram(program);
        expectEqual(status !== 0, true, "Whether the target was refused");
      },
    },

    "launch of just under 2^32 threads": {
      ...hugeLaunch,
      run(context) {
        if (!thorough) skipIfSlow(context, 2 ** 32);
        threadPerByte(2 ** 32 - BLOCK)(context);
      },
    },

    "launch of 2^32 threads or more": {
      ...hugeLaunch,
      run: threadPerByte(2 ** 32, 2 ** 32 + BLOCK),
    },
  };
}
