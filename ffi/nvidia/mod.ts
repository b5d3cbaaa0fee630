/** HIP's table, served by NVIDIA's libcuda and NVRTC. */

import type { Backend } from "../backend.ts";
import { completeTable } from "../core.ts";
import { namingPermissions } from "../permission.ts";
import { capability, deviceCalls } from "./device.ts";
import { graphCalls } from "./graph.ts";
import { checkImage } from "./image.ts";
import { memcpyCalls } from "./memcpy.ts";
import { allocationAt, memoryCalls } from "./memory.ts";
import { memsetCalls } from "./memset.ts";
import { moduleCalls, parameterSizes } from "./module.ts";
import { createCompiler } from "./nvrtc.ts";
import { offThread } from "./off_thread.ts";
import { fatalOptions } from "./options.ts";
import { type Driver, startDriver, versionText } from "./start.ts";
import { streamCalls } from "./stream.ts";

let backend: Backend | undefined;

/**
 * Loads NVIDIA's driver, once. No context is made until a call needs one.
 *
 * @throws {UnavailableError} If the driver is absent, does not start, or has no device.
 */
export function loadNvidia(): Backend {
  return backend ??= serve(namingPermissions(startDriver));
}

function serve(driver: Driver): Backend {
  const compiler = createCompiler(Math.floor(driver.version / 1000));
  return {
    name: "nvidia",
    instance: driver,
    library: driver.path,
    runtimeVersion: versionText(driver.version),
    api: completeTable({
      ...deviceCalls,
      ...memoryCalls,
      ...memsetCalls,
      ...memcpyCalls,
      ...streamCalls,
      ...moduleCalls,
      ...graphCalls,
      ...compiler.calls,
      // The driver keeps no last error.
      hipGetLastError: () => 0,
    }),
    offThread,
    knownBugs: new Set(),
    detectsDestroyedHandles: false,
    arch: (device) => `sm_${capability(device)}`,
    memoryAt: allocationAt,
    memset2DWidth: (widthBytes, elementSize) => widthBytes / elementSize,
    nodeType: (reported) => reported,
    compiler: compiler.identity,
    compileOptions: (device, options) => compiler.options(capability(device), options),
    fatalOptions,
    checkImage: (image, device) => checkImage(image, capability(device)),
    parameterSizes: (_image, _symbol, kernel) => parameterSizes(kernel),
  };
}
