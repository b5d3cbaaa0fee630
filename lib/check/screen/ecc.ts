/** amdgpu's own counts of errors, in sysfs. ECC hides a failing cell from any check of the data. */

import { plural } from "../../gpu/format.ts";
import type { Diagnosis } from "../findings.ts";

/** The driver's counts of errors, over all the blocks of a card. */
export interface EccCounts {
  /** Errors that ECC put right. */
  correctable: number;
  /** Errors that it could not, with those that the driver calls deferred. */
  uncorrectable: number;
  /** Pages that the driver has marked bad, if it says. */
  retiredPages?: number;
}

/** The counts of each block that could be read, by its name, and the bad pages. */
export interface EccReading {
  readonly blocks: ReadonlyMap<string, EccCounts>;
  readonly retiredPages?: number;
}

/** The memory controller. */
const MEMORY_BLOCK = "umc";

/** A file may be absent or forbidden, and the driver fails a read while the GPU is resetting. */
function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

/** Reads the `ras` folder of the GPU at a bus id. `devices` is where sysfs lists PCI devices. */
export function readEcc(busId: string, devices = "/sys/bus/pci/devices"): EccReading | undefined {
  // Partitions differ in the last digit of their id, and only the first of them is in sysfs.
  const folder = `${devices}/${busId.toLowerCase().replace(/\.\w+$/, ".0")}/ras`;
  const text = (name: string): string | undefined =>
    attempt(() => Deno.readTextFileSync(`${folder}/${name}`));
  const blocks = new Map<string, EccCounts>();
  for (const { name } of attempt(() => [...Deno.readDirSync(folder)]) ?? []) {
    // MI300 and later have aca_BLOCK, with the same lines as BLOCK_err_count.
    if (!/^aca_|_err_count$/.test(name)) continue;
    const [, ue, ce, de = 0] = text(name)?.match(/^ue: (\d+)\nce: (\d+)\n(?:de: (\d+))?/) ?? [];
    const counts = { correctable: Number(ce), uncorrectable: Number(ue) + Number(de) };
    if (ue) blocks.set(name.replace(/^aca_|_err_count$/, ""), counts);
  }
  const pages = text("gpu_vram_bad_pages")?.matchAll(/^0x[\da-f]+ : 0x[\da-f]+ : [RPF]$/gm);
  if (blocks.size === 0 && !pages) return undefined;
  return { blocks, retiredPages: pages && [...pages].length };
}

/** The totals of two readings, over what both have. */
export function compareEcc(
  before: EccReading,
  after: EccReading,
): { before: EccCounts; after: EccCounts } {
  const names = [...before.blocks.keys()].filter((name) => after.blocks.has(name));
  const paged = before.retiredPages !== undefined && after.retiredPages !== undefined;
  const total = ({ blocks, retiredPages }: EccReading): EccCounts => ({
    correctable: names.reduce((sum, name) => sum + blocks.get(name)!.correctable, 0),
    uncorrectable: names.reduce((sum, name) => sum + blocks.get(name)!.uncorrectable, 0),
    ...paged && { retiredPages },
  });
  return { before: total(before), after: total(after) };
}

/** The blocks in which a count has risen, and by how much. */
export function risen(
  before: EccReading,
  after: EccReading,
  count: "correctable" | "uncorrectable",
): Map<string, number> {
  const rises = [...after.blocks].map(([name, now]) =>
    [name, now[count] - (before.blocks.get(name)?.[count] ?? Infinity)] as const
  );
  return new Map(rises.filter(([, rise]) => rise > 0));
}

/**
 * What the counts say against the GPU, if anything. Sound memory has a correctable error now and
 * then, so those count only if the same block had more after `between`.
 */
export function diagnoseEcc(
  before: EccReading,
  between: EccReading,
  after: EccReading,
): Diagnosis | undefined {
  const [early, late] = [
    risen(before, between, "correctable"),
    risen(between, after, "correctable"),
  ];
  const recurring = [...risen(before, after, "correctable")]
    .filter(([name]) => early.has(name) && late.has(name));
  const uncorrectable = [...risen(before, after, "uncorrectable")];
  const pages = (after.retiredPages ?? 0) - (before.retiredPages ?? Infinity);
  const facts = [
    ...uncorrectable.map(([name, rise]) => `${plural(rise, "uncorrectable error")} in ${name}`),
    ...recurring.map(([name, rise]) => `${plural(rise, "recurring correctable error")} in ${name}`),
    ...pages > 0 ? [plural(pages, "new bad page")] : [],
  ];
  if (facts.length === 0) return undefined;
  const memory = pages > 0 ||
    [...uncorrectable, ...recurring].some(([name]) => name === MEMORY_BLOCK);
  const summary = `While the screen ran, the driver counted ${facts.join(" and ")}.`;
  return { kind: "corrupted", ...memory && { suspect: "memory" }, xcds: [], summary };
}
