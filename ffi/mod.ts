/**
 * The raw layer: HIP's functions, structs, enums and constants under their C names, and the
 * backends that serve them. Nothing here checks an argument or owns a resource.
 *
 * @module
 */

import "./deno_version.ts";

export type { RocmLibrary } from "./amd/mod.ts";
export * from "./backend.ts";
export * from "./hip/mod.ts";
export { hostArray } from "./host_array.ts";
export { KNOWN_BUGS, type KnownBug, type KnownBugEntry, type Repair } from "./known_bugs.ts";
export type { Observer } from "./observer.ts";
export { addressOf, bytesAt, cString, readCString } from "./pointer.ts";
export { pack, type StructValues, unpack } from "./struct.ts";
export { selectBackend, type SelectOptions } from "./select.ts";
export type { SimOptions } from "./sim/mod.ts";
