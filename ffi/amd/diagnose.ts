/** Explains why a runtime that loaded has no device. */

import { UnavailableError } from "../backend.ts";
import {
  CGROUP_REMEDY,
  deniedBy,
  exists,
  fileStatus,
  glob,
  groupName,
  nativeVariable,
} from "../libc.ts";

/** The variables that hide or renumber AMD GPUs. */
export const MASK_VARIABLES: readonly string[] = [
  "ROCR_VISIBLE_DEVICES",
  "HIP_VISIBLE_DEVICES",
  "CUDA_VISIBLE_DEVICES",
];

/** What decides whether HIP can see a device. */
export interface DeviceFacts {
  /** Whether `/dev/kfd` exists. */
  readonly hasDriver: boolean;
  /** A device file that HIP needs and this process may not open, with the group that owns it. */
  readonly forbidden?: {
    readonly path: string;
    readonly group: string;
    readonly byCgroup: boolean;
  };
  /** Whether comgr, which the runtime loads as it starts, is nowhere to be found. */
  readonly lacksComgr?: boolean;
  /** Those of {@linkcode MASK_VARIABLES} that are set. */
  readonly masks: Readonly<Record<string, string>>;
}

/** Looks at this machine, or at another folder in the place of `/dev`. */
export function deviceFacts(dev = "/dev"): DeviceFacts {
  const driver = `${dev}/kfd`;
  const hasDriver = exists(driver);
  // HIP needs the driver, and the render node of at least one GPU.
  const path = hasDriver
    ? [[driver], glob(`${dev}/dri/renderD*`)].find((files) =>
      files.length > 0 && files.every(deniedBy)
    )?.[0]
    : undefined;
  const status = path === undefined ? undefined : fileStatus(path);
  const masks: Record<string, string> = {};
  for (const name of MASK_VARIABLES) {
    const value = nativeVariable(name);
    if (value !== undefined) masks[name] = value;
  }
  return {
    hasDriver,
    masks,
    forbidden: status &&
      { path: path!, group: groupName(status.groupId), byCgroup: deniedBy(path!) === "cgroup" },
  };
}

/** The most likely cause of there being no device, with its remedy. */
export function explainNoDevice(facts: DeviceFacts): UnavailableError {
  const { hasDriver, forbidden, masks } = facts;
  if (facts.lacksComgr) {
    return new UnavailableError(
      "missing-dependency",
      "HIP found no device, because it cannot start without libamd_comgr, which was not found.",
      "Install this ROCm's comgr beside libamdhip64, or add its folder to LD_LIBRARY_PATH.",
    );
  }
  if (forbidden?.byCgroup) {
    return new UnavailableError(
      "no-device-permission",
      `HIP found no device, because this job's or container's cgroup denies ${forbidden.path}.`,
      CGROUP_REMEDY,
    );
  }
  if (forbidden) {
    const { path, group } = forbidden;
    return new UnavailableError(
      "no-device-permission",
      `HIP found no device, because this user may not open ${path}, whose group is ${group}.`,
      `Join that group (sudo usermod -aG ${group} $USER) and log in again.`,
    );
  }
  const hiding = masksThatCanHideAll(masks);
  if (hiding.length > 0) {
    const settings = hiding.map((name) => `${name}=${masks[name] || '""'}`).join(" with ");
    const alsoDriver = hasDriver ? "" : " (and /dev/kfd is missing too)";
    return new UnavailableError(
      "devices-masked",
      `HIP found no device, because ${settings} masks them all out${alsoDriver}.`,
      `Unset ${hiding.join(" and ")}, or list a device that exists.`,
    );
  }
  if (!hasDriver) {
    return new UnavailableError(
      "no-driver",
      "HIP found no device, because /dev/kfd does not exist.",
      "Load the amdgpu driver (in a container, pass --device /dev/kfd --device /dev/dri).",
    );
  }
  return new UnavailableError(
    "no-device",
    "HIP found no device, although /dev/kfd is there and no variable masks the GPUs out.",
    "Check with rocminfo and dmesg that ROCm supports the GPU and that this job was given one.",
  );
}

function masksThatCanHideAll(masks: DeviceFacts["masks"]): string[] {
  return Object.keys(masks).filter((name) => {
    const overridden = name === "CUDA_VISIBLE_DEVICES" && "HIP_VISIBLE_DEVICES" in masks;
    // A list that starts with device 0 leaves one visible if there is any.
    return !overridden && masks[name].split(",")[0] !== "0";
  });
}
