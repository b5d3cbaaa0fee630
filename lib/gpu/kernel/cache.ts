/**
 * The disk cache of code objects. An entry is a checksum, a line of JSON that holds the whole key,
 * and the image. It appears by a rename, and one that fails any test is compiled again.
 */

import { checksum } from "../../../ffi/checksum.ts";
import { granted, readVariable } from "../../../ffi/permission.ts";

/** A code object, and the symbols of the kernels that were asked for by their C++ names. */
export interface Compiled {
  /** The code object. */
  readonly image: Uint8Array;
  /** The symbol for each C++ name. */
  readonly symbols: Readonly<Record<string, string>>;
}

function hash(data: Uint8Array | string): string {
  return checksum(data).toString(16).padStart(8, "0");
}

/** The cache's folder, if the environment gives one. */
export function cacheFolder(): string | undefined {
  const home = readVariable("HOME");
  const base = readVariable("XDG_CACHE_HOME") ?? (home && `${home}/.cache`);
  return readVariable("DENO_HIP_CACHE") ?? (base && `${base}/deno-hip`);
}

function locate(key: string, name: "read" | "write"): { folder: string; path: string } | undefined {
  const folder = cacheFolder();
  if (!folder || !granted({ name, path: folder })) return;
  return { folder, path: `${folder}/${hash(key)}.kernel` };
}

/** The entry for a key, if there is a sound one. */
export function readCache(key: string): Compiled | undefined {
  const path = locate(key, "read")?.path;
  if (!path) return undefined;
  try {
    const file = Deno.readFileSync(path);
    const decoder = new TextDecoder();
    if (decoder.decode(file.subarray(0, 8)) !== hash(file.subarray(8))) return undefined;
    const end = file.indexOf(10);
    const header = JSON.parse(decoder.decode(file.subarray(8, end)));
    if (header.key === key) return { image: file.subarray(end + 1), symbols: header.symbols };
  } catch {
    // An entry that cannot be read is a miss.
  }
}

/** Stores an entry, if that is permitted and possible. */
export function writeCache(key: string, { image, symbols }: Compiled): void {
  const place = locate(key, "write");
  if (!place) return;
  const encoder = new TextEncoder();
  const header = encoder.encode(JSON.stringify({ key, symbols }) + "\n");
  const file = new Uint8Array(8 + header.length + image.length);
  file.set(header, 8);
  file.set(image, 8 + header.length);
  encoder.encodeInto(hash(file.subarray(8)), file);
  const partial = `${place.path}.${crypto.randomUUID()}`;
  try {
    Deno.mkdirSync(place.folder, { recursive: true, mode: 0o700 });
    try {
      Deno.writeFileSync(partial, file);
      Deno.renameSync(partial, place.path);
    } catch {
      Deno.removeSync(partial);
    }
  } catch {
    // A full or read-only disk only costs the next run a compilation.
  }
}
