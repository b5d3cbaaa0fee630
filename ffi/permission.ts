/** Keeps a missing Deno permission from being mistaken for a missing runtime. */

import { UnavailableError } from "./backend.ts";
import { nativeVariable } from "./libc.ts";

/** Whether Deno already permits something. It never prompts. */
export function granted(descriptor: Deno.PermissionDescriptor): boolean {
  return Deno.permissions.querySync(descriptor).state === "granted";
}

/** An optional variable's value, unless it is empty or may not be read. */
export function readVariable(variable: string): string | undefined {
  return granted({ name: "env", variable }) && Deno.env.get(variable) || undefined;
}

/** Runs `action`, and turns a denial into an `UnavailableError` that names the flag. */
export function namingPermissions<T>(action: () => T): T {
  try {
    return action();
  } catch (error) {
    if (!(error instanceof Deno.errors.NotCapable)) throw error;
    const flag = error.message.match(/--allow-[a-z]+/)?.[0] ?? "--allow-all";
    throw new UnavailableError(
      "no-deno-permission",
      flag === "--allow-ffi"
        ? "Deno has no permission to call native libraries."
        : `Deno refused an operation (${error.message.split(", run again")[0]}).`,
      `Run again with ${flag}${flag === "--allow-ffi" ? ", with no list of paths" : ""}.`,
    );
  }
}

/**
 * An environment variable that steers a choice, or `undefined` if it is unset or empty.
 * Only one that is set needs `--allow-env`, so it is neither ignored nor asked for in vain.
 */
export function setting(name: string): string | undefined {
  const readable = granted({ name: "env", variable: name });
  if (!readable && Deno.build.os === "linux" && !nativeVariable(name)) return undefined;
  try {
    return Deno.env.get(name) || undefined;
  } catch (error) {
    if (!(error instanceof Deno.errors.NotCapable)) throw error;
    throw new UnavailableError(
      "no-deno-permission",
      `${name} decides which GPU or runtime to use, but Deno has no permission to read it.`,
      `Run again with --allow-env or --allow-env=${name}.`,
    );
  }
}
