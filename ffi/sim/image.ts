/** The simulator's code object: a shared library behind a header that gives its length and sum. */

import { checksum } from "../checksum.ts";
import { bytesAt } from "../pointer.ts";
import { PRELUDE } from "./cpp/translate.ts";

const MAGIC = "HIPSIM\r\n";
const [VERSION_AT, LENGTH_AT, SUM_AT, HEADER_BYTES] = [8, 12, 16, 20];

let version: number | undefined;

/** A number that changes with the C++ that code objects carry, and with the host's processor. */
export function imageVersion(): number {
  return version ??= checksum(Deno.build.target + PRELUDE);
}

/** Makes a code object of a shared library. */
export function wrapImage(library: Uint8Array): Uint8Array {
  const image = new Uint8Array(HEADER_BYTES + library.length);
  image.set(new TextEncoder().encode(MAGIC));
  image.set(library, HEADER_BYTES);
  const header = new DataView(image.buffer);
  header.setUint32(VERSION_AT, imageVersion(), true);
  header.setUint32(LENGTH_AT, library.length, true);
  header.setUint32(SUM_AT, checksum(library), true);
  return image;
}

function hasMagic(image: Uint8Array): boolean {
  return [...MAGIC].every((letter, i) => image[i] === letter.charCodeAt(0));
}

function field(image: Uint8Array, offset: number): number {
  return new DataView(image.buffer, image.byteOffset).getUint32(offset, true);
}

/** Why a code object cannot be loaded, if it cannot. */
export function imageProblem(image: Uint8Array): string | undefined {
  if (image.length < HEADER_BYTES || !hasMagic(image)) return "was not built for the simulator";
  if (field(image, VERSION_AT) !== imageVersion()) {
    return "was built by another version of the simulator, or for another processor";
  }
  const expected = HEADER_BYTES + field(image, LENGTH_AT);
  if (image.length !== expected) return `has ${image.length} bytes instead of ${expected}`;
  return field(image, SUM_AT) === checksum(image.subarray(HEADER_BYTES)) ? undefined : "is damaged";
}

/** The shared library in the code object at an address, if that is a sound one. */
export function libraryAt(address: bigint): Uint8Array | undefined {
  const header = bytesAt(address, HEADER_BYTES);
  if (!hasMagic(header)) return undefined;
  const image = bytesAt(address, HEADER_BYTES + field(header, LENGTH_AT));
  return imageProblem(image) ? undefined : image.subarray(HEADER_BYTES);
}
