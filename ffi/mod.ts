/**
 * The raw layer: HIP's functions, structs, enums and constants under their C names, and the
 * backends that serve them. Nothing here checks an argument or owns a resource.
 *
 * @module
 */

export * from "./backend.ts";
export * from "./hip/mod.ts";
export { KNOWN_BUGS, type KnownBug, type KnownBugEntry, type Repair } from "./known_bugs.ts";
export type { Observer } from "./observer.ts";
export { addressOf, bytesAt, bytesOf, cString, readCString } from "./pointer.ts";
export * from "./struct.ts";
export {
  loadAmd,
  MASK_VARIABLES,
  partitionMode,
  rocmLibraries,
  type RocmLibrary,
} from "./amd/mod.ts";
export { selectBackend, type SelectOptions } from "./select.ts";
export type { SimOptions } from "./sim/mod.ts";
