/** `--list`. */

import { namingPermissions } from "../../../ffi/permission.ts";
import type { Gpu } from "../../gpu/gpu.ts";
import { SEED } from "./child.ts";
import type { Command } from "./command.ts";
import { follow, loadRuntime, openDevice } from "./session.ts";

/** Prints the selected cases. */
export function list(command: Command): void {
  const gpu = (): Gpu => {
    const device = command.devices === "all" ? 0 : command.devices[0];
    namingPermissions(() => follow(command.runtimes[0], device));
    return openDevice(loadRuntime(command), device);
  };
  const cases = command.plan(gpu, SEED).map(({ scenario, name }) => ({ scenario, name }));
  const lines = cases.map(({ scenario, name }) => `${scenario}: ${name}`);
  console.log("%s", command.options.json ? JSON.stringify(cases) : lines.join("\n"));
}
