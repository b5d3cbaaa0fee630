/** The `sim` backend: HIP's table served by host memory and the host's C++ compiler. */

import type { Backend } from "../backend.ts";
import { completeTable } from "../core.ts";
import { hipError_t } from "../hip/mod.ts";
import { deviceCalls } from "./api/device.ts";
import { executableCalls } from "./api/executable.ts";
import { graphCalls } from "./api/graph.ts";
import { memcpyCalls } from "./api/memcpy.ts";
import { memoryCalls } from "./api/memory.ts";
import { memsetCalls } from "./api/memset.ts";
import { moduleCalls } from "./api/module.ts";
import { orderedCalls } from "./api/ordered.ts";
import { rtcCalls } from "./api/rtc.ts";
import { eventCalls, streamCalls } from "./api/stream.ts";
import { compilerIdentity, FAULT_OPTIONS } from "./compiler.ts";
import { endOf } from "./heap.ts";
import { imageProblem } from "./image.ts";
import { Machine } from "./machine.ts";
import { libc } from "./native.ts";
import { type Settings, settingsFromEnvironment, settingsOf, type SimOptions } from "./options.ts";
import { type Handlers, refuse, serve } from "./table.ts";

export type { SimOptions };

/** The release of HIP whose rules the simulator follows. */
const MODELLED_VERSION = "6.3.0";

let shared: Backend | undefined;

/**
 * With no options, the process's one simulator, as the `DENO_HIP_SIM_*` variables describe it.
 * With options, a new and independent one, on which those variables have no effect.
 *
 * @throws {RangeError} If an option or a variable has a bad value.
 */
export function loadSim(options?: SimOptions): Backend {
  if (options) return createBackend(settingsOf(options));
  return shared ??= createBackend(settingsFromEnvironment());
}

function handlersOf(machine: Machine): Handlers {
  const handlers = {
    ...deviceCalls(machine),
    ...memoryCalls(machine),
    ...orderedCalls(machine),
    ...memsetCalls(machine),
    ...memcpyCalls(machine),
    ...streamCalls(machine),
    ...eventCalls(machine),
    ...moduleCalls(machine),
    ...graphCalls(machine),
    ...executableCalls(machine),
  };
  if (machine.settings.devices === 0) {
    for (const name of Object.keys(handlers) as (keyof typeof handlers)[]) {
      if (name !== "hipGetDeviceCount") handlers[name] = () => refuse(hipError_t.hipErrorNoDevice);
    }
  }
  return { ...handlers, ...rtcCalls() };
}

async function inLaterMacrotask(call: () => number): Promise<number> {
  await new Promise((resolve) => setTimeout(resolve));
  return call();
}

function createBackend(settings: Settings): Backend {
  // A missing --allow-ffi shows now, and not at the first allocation.
  libc();
  const machine = new Machine(settings);
  const core = serve(handlersOf(machine));
  return {
    name: "sim",
    instance: machine,
    library: "built-in simulator",
    runtimeVersion: MODELLED_VERSION,
    api: completeTable(core),
    offThread: {
      hipGraphLaunch: (exec, stream) => inLaterMacrotask(() => core.hipGraphLaunch(exec, stream)),
      hipStreamSynchronize: (stream) => inLaterMacrotask(() => core.hipStreamSynchronize(stream)),
    },
    knownBugs: new Set(),
    detectsDestroyedHandles: true,
    arch: () => "sim",
    memoryAt(address) {
      const found = machine.heap.find(Number(address));
      return found && { kind: found.kind, device: found.device, end: BigInt(endOf(found)) };
    },
    nodeType: (reported) => reported,
    compiler: compilerIdentity,
    compileOptions: (device, options) =>
      machine.planted.ofKernels(device).length > 0 ? [...FAULT_OPTIONS, ...options] : [...options],
    checkImage(image) {
      const problem = imageProblem(image);
      if (problem) throw new TypeError(`The code object ${problem}`);
    },
    parameterSizes(_image, symbol, handle) {
      const kernel = machine.kernels.get(handle);
      if (!kernel) throw new TypeError(`The kernel "${symbol}" is not loaded`);
      return [...kernel.parameterSizes];
    },
  };
}
