/** Loads and starts the driver, or says why it cannot be used. */

import { UnavailableError } from "../backend.ts";
import {
  CGROUP_REMEDY,
  deniedBy,
  exists,
  nativeVariable,
  realPath,
  SharedLibrary,
} from "../libc.ts";
import { readCString } from "../pointer.ts";
import { DRIVER_CONSTANTS as CU, OLDEST_DRIVER } from "./abi.ts";
import { deviceCount } from "./device.ts";
import { cu, DRIVER_SONAME } from "./driver.ts";

const CONTROL_DEVICE = "/dev/nvidiactl";

/** A driver that has started and has a device. */
export interface Driver {
  /** The file that was loaded. Its name ends in the driver's own version. */
  readonly path: string;
  /** The newest CUDA that it supports, as major * 1000 + minor * 10. */
  readonly version: number;
}

/** A CUDA version as it is usually written, such as `13.0`. */
export function versionText(version: number): string {
  return `${Math.floor(version / 1000)}.${version % 1000 / 10}`;
}

/** Starts the driver, making no context. Throws `UnavailableError` unless it has a device. */
export function startDriver(): Driver {
  const path = loadDriver();
  const status = cu.cuInit(0);
  if (status !== 0 || deviceCount() === 0) throw explain(status || CU.CUDA_ERROR_NO_DEVICE, path);
  const version = new Int32Array(1);
  cu.cuDriverGetVersion(version);
  if (version[0] >= OLDEST_DRIVER) return { path, version: version[0] };
  throw new UnavailableError(
    "no-driver",
    `NVIDIA's driver supports only CUDA ${versionText(version[0])}.`,
    `Install one for CUDA ${versionText(OLDEST_DRIVER)} or later.`,
  );
}

function loadDriver(): string {
  const library = Deno.build.os === "linux" ? SharedLibrary.load(DRIVER_SONAME) : undefined;
  if (library instanceof SharedLibrary) {
    const path = library.fileOf("cuInit");
    if (path) return realPath(path) ?? path;
  } else if (
    !library || library.startsWith(`${DRIVER_SONAME}: cannot open shared object file: No`)
  ) {
    throw new UnavailableError(
      "no-library",
      `${DRIVER_SONAME} was not found.`,
      "Install NVIDIA's Linux driver, or start the container with its GPUs.",
    );
  }
  throw new UnavailableError(
    "no-driver",
    `${DRIVER_SONAME} is there but unusable (${
      typeof library === "string" ? library : "it has no cuInit"
    }).`,
    "Reinstall NVIDIA's driver.",
  );
}

function explain(status: number, path: string): UnavailableError {
  if (status === CU.CUDA_ERROR_STUB_LIBRARY) {
    return new UnavailableError(
      "no-driver",
      `${path} is the CUDA toolkit's stub, not a driver.`,
      "Take its folder off LD_LIBRARY_PATH, or install NVIDIA's driver.",
    );
  }
  const hasModule = exists(CONTROL_DEVICE);
  const denial = hasModule && deniedBy(CONTROL_DEVICE);
  if (denial) {
    return new UnavailableError(
      "no-device-permission",
      `This ${
        denial === "cgroup" ? "job's or container's cgroup" : "user"
      } may not open ${CONTROL_DEVICE}.`,
      denial === "cgroup" ? CGROUP_REMEDY : "Join the group that owns it, then log in again.",
    );
  }
  const mask = nativeVariable("CUDA_VISIBLE_DEVICES");
  // A mask that names one device twice makes the driver report an invalid one.
  const foundNone = status === CU.CUDA_ERROR_NO_DEVICE || status === CU.CUDA_ERROR_INVALID_DEVICE;
  if (foundNone && mask !== undefined) {
    return new UnavailableError(
      "devices-masked",
      `CUDA_VISIBLE_DEVICES="${mask}" leaves no NVIDIA device visible.`,
      "Unset it, or list devices that nvidia-smi shows.",
    );
  }
  if (foundNone && hasModule) {
    return new UnavailableError(
      "no-device",
      "NVIDIA's driver found no device.",
      "Check that nvidia-smi lists one, and that this job or container was given it.",
    );
  }
  const name = new BigUint64Array(1);
  const error = cu.cuGetErrorName(status, name) === 0 ? readCString(name[0]) : `error ${status}`;
  return new UnavailableError(
    "no-driver",
    `${path} did not start (${error})${hasModule ? "" : `, and there is no ${CONTROL_DEVICE}`}.`,
    "Check with nvidia-smi that the kernel module is loaded and has the library's version.",
  );
}
