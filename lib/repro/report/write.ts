/** Writes a report's file. */

/** Renaming over /dev/null or /dev/stdout would replace the device with a file. */
export function isDevice(path: string): boolean {
  return /^\/dev\/(?!shm\/)/.test(path);
}

/** Writes beside `path` and then renames, so that a reader never sees half a file. */
export function writeAtomically(path: string, text: string): void {
  if (isDevice(path)) return Deno.writeTextFileSync(path, text);
  // Process ids repeat across the nodes that share a folder.
  const partial = `${path}.${Math.random().toString(36).slice(2)}.partial`;
  Deno.writeTextFileSync(partial, text, { createNew: true });
  try {
    Deno.renameSync(partial, path);
  } catch (error) {
    Deno.removeSync(partial);
    throw error;
  }
}
