/** Picks the code for a device out of an image: one ELF file, or a clang offload bundle of them. */

import { type CodeObject, readCodeObject } from "./elf.ts";
import { damaged, Reader, startsWith } from "./reader.ts";
import { runsOn, targetOf } from "./target.ts";
import type { HipVersion } from "./versions.ts";

const BUNDLE = "__CLANG_OFFLOAD_BUNDLE__";
const COMPRESSED_BUNDLE = "CCOB";
const ZLIB = 0;
const ZSTD = 1;

/** The code that HIP would load. Throws `TypeError` if it is damaged or there is none. */
export function codeFor(image: Uint8Array, device: string, version: HipVersion): CodeObject {
  const fits = (target: string) => runsOn(target, device, version.loadsGenericTargets);
  const wrongTarget = (targets: string[]) =>
    new TypeError(`The code object is for ${targets.join(", ")}, but the device is ${device}`);

  if (startsWith(image, COMPRESSED_BUNDLE)) {
    if (!version.loadsCompressedBundles) {
      throw damaged(`HIP ${version} cannot load a compressed bundle; omit --offload-compress`);
    }
    image = decompress(image);
  }
  if (startsWith(image, BUNDLE)) {
    const entries = bundleEntries(image);
    if (entries.size === 0) throw damaged("the bundle has no AMD GPU code");
    const target = entries.keys().find(fits);
    if (target === undefined) throw wrongTarget([...entries.keys()]);
    image = entries.get(target)!;
  }
  const code = readCodeObject(image);
  if (!fits(code.target)) throw wrongTarget([code.target]);
  return code;
}

/** A bundle's GPU code by target. It also has an empty entry for the host. */
function bundleEntries(bundle: Uint8Array): Map<string, Uint8Array> {
  const index = new Reader(bundle, "the bundle").at(BUNDLE.length);
  const entries = new Map<string, Uint8Array>();
  for (let left = index.little(8); left > 0; left--) {
    const [offset, size, id] = [index.little(8), index.little(8), index.text(index.little(8))];
    const code = new Reader(bundle, "the bundle").at(offset).bytes(size);
    const target = targetOf(id);
    if (target !== undefined) entries.set(target, code);
  }
  return entries;
}

function decompress(image: Uint8Array): Uint8Array {
  const header = new Reader(image, "the compressed bundle").at(COMPRESSED_BUNDLE.length);
  const [format, method] = [header.little(2), header.little(2)];
  // Format 1 does not give its own size, so HIP would not know where it ends.
  if ((format !== 2 && format !== 3) || (method !== ZLIB && method !== ZSTD)) {
    throw damaged(`the bundle is compressed with unknown format ${format}, method ${method}`);
  }
  const sizeBytes = format === 2 ? 4 : 8;
  const [totalBytes, plainBytes] = [header.little(sizeBytes), header.little(sizeBytes)];
  const start = header.position + 8; // Past a hash.
  const packed = header.at(0).bytes(totalBytes).subarray(start);

  // Importing this takes longer than all the rest of the start-up.
  const zlib = process.getBuiltinModule("node:zlib");
  let plain: Uint8Array;
  try {
    const inflate = method === ZLIB ? zlib.inflateSync : zlib.zstdDecompressSync;
    plain = inflate(packed, { maxOutputLength: plainBytes });
  } catch (error) {
    throw damaged(`the bundle does not decompress (${(error as Error).message})`);
  }
  if (plain.length !== plainBytes || !startsWith(plain, BUNDLE)) {
    throw damaged("the bundle does not decompress to what its header describes");
  }
  return plain;
}
