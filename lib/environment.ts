/** Optional settings from the environment. */

/** A variable's value, unless it is empty or may not be read. It never prompts. */
export function readVariable(variable: string): string | undefined {
  const { state } = Deno.permissions.querySync({ name: "env", variable });
  return state === "granted" && Deno.env.get(variable) || undefined;
}
