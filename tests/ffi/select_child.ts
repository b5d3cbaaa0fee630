/** Prints what `selectBackend` does with the options in the first argument. */

import type { UnavailableError } from "../../ffi/backend.ts";
import { selectBackend } from "../../ffi/select.ts";

try {
  const { name, library, runtimeVersion } = selectBackend(JSON.parse(Deno.args[0]));
  console.log(JSON.stringify({ name, library, runtimeVersion }));
} catch (error) {
  const { name, reason, message } = error as UnavailableError;
  console.log(JSON.stringify({ name, reason, message }));
}
