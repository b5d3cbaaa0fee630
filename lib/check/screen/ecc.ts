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
interface Counters {
  readonly blocks: ReadonlyMap<string, EccCounts>;
  readonly retiredPages?: number;
}

/** The memory controller. */
const MEMORY_BLOCK = "umc";
/** Each read of a counter is a request to the GPU's firmware, so they are kept this far apart. */
const POLL_MS = 10_000;

/** A file may be absent or forbidden, and the driver fails a read while the GPU is resetting. */
function attempt<T>(read: () => T): T | undefined {
  try {
    return read();
  } catch {
    return undefined;
  }
}

function readCounters(folder: string): Counters {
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
  return { blocks, retiredPages: pages && [...pages].length };
}

/** The blocks in which a count has risen, and by how much. */
function risen(
  before: Counters,
  after: Counters,
  count: "correctable" | "uncorrectable",
): [block: string, rise: number][] {
  return [...after.blocks]
    .map(([name, now]): [string, number] => [name, now[count] - before.blocks.get(name)![count]])
    .filter(([, rise]) => rise > 0);
}

/** Follows the counts of one card through a screen. */
export class EccWatch {
  readonly #folder: string;
  readonly #first: Counters;
  readonly #recurring = new Set<string>();
  #last: Counters;
  #doubted: string[] = [];
  #polled = performance.now();

  /** `devices` is the folder in which sysfs lists PCI devices. */
  constructor(busId: string, devices = "/sys/bus/pci/devices") {
    // Partitions differ in the last digit of their id, and only the first of them is in sysfs.
    this.#folder = `${devices}/${busId.toLowerCase().replace(/\.\w+$/, ".0")}/ras`;
    this.#first = this.#last = readCounters(this.#folder);
  }

  /** Whether one more round would tell a failing cell, which errs again, from a stray particle. */
  get isInDoubt(): boolean {
    return this.#doubted.some((name) => !this.#recurring.has(name));
  }

  /** Reads the counts after a round, if that is due or if it is to be the `last`. */
  poll(last: boolean): void {
    if (!last && !this.isInDoubt && performance.now() - this.#polled < POLL_MS) return;
    this.#polled = performance.now();
    const read = readCounters(this.#folder), { blocks, retiredPages } = this.#last;
    // Only what could be read at first is compared, and a count that cannot be read now stands.
    const now = {
      blocks: new Map([...blocks].map(([name, counts]) => [name, read.blocks.get(name) ?? counts])),
      retiredPages: retiredPages === undefined ? undefined : read.retiredPages ?? retiredPages,
    };
    const doubted = risen(this.#last, now, "correctable").map(([name]) => name);
    for (const name of doubted) if (this.#doubted.includes(name)) this.#recurring.add(name);
    [this.#last, this.#doubted] = [now, doubted];
  }

  /** The totals, unless the driver gives no counts. */
  get counts(): { before: EccCounts; after: EccCounts } | undefined {
    const total = ({ blocks, retiredPages }: Counters): EccCounts => ({
      correctable: [...blocks.values()].reduce((sum, block) => sum + block.correctable, 0),
      uncorrectable: [...blocks.values()].reduce((sum, block) => sum + block.uncorrectable, 0),
      ...retiredPages !== undefined && { retiredPages },
    });
    if (this.#first.blocks.size === 0) return undefined;
    return { before: total(this.#first), after: total(this.#last) };
  }

  /** What the counts say against the card, if anything. */
  get diagnosis(): Diagnosis | undefined {
    const [first, last] = [this.#first, this.#last];
    const uncorrectable = risen(first, last, "uncorrectable");
    const recurring = risen(first, last, "correctable").filter(([name]) =>
      this.#recurring.has(name)
    );
    const pages = (last.retiredPages ?? 0) - (first.retiredPages ?? 0);
    const facts = [
      ...uncorrectable.map(([name, rise]) => `${plural(rise, "uncorrectable error")} in ${name}`),
      ...recurring.map(([name, rise]) =>
        `${plural(rise, "recurring correctable error")} in ${name}`
      ),
      ...pages > 0 ? [plural(pages, "new bad page")] : [],
    ];
    if (facts.length === 0) return undefined;
    const memory = pages > 0 ||
      [...uncorrectable, ...recurring].some(([name]) => name === MEMORY_BLOCK);
    const summary = `While the screen ran, the driver counted ${facts.join(" and ")}.`;
    return { kind: "corrupted", ...memory && { suspect: "memory" }, xcds: [], summary };
  }
}
