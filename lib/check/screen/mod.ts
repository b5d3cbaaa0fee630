/** A screen of a whole device's memory. */

export type { EccCounts } from "./ecc.ts";
export { type Coverage, screen, type ScreenFindings, type ScreenOptions } from "./screen.ts";
