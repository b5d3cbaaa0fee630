/** The syntax of planted faults: `KIND[:SETTING,...]`, joined by `;`. soft-gpu reads the same. */

/** The cache line by which faults choose their victims. */
export const LINE_BYTES = 128;

/** What can go wrong. The first three spoil accesses, and the next two are faults of memory. */
export const KINDS = ["drop", "flip", "late", "stuck", "alias", "stale", "overrun"] as const;

/** The accesses that can be spoiled: three by kernels, and two by the copy engine. */
export const OPS = ["store", "load", "atomic", "upload", "download"] as const;

/** One planted fault. A setting that is absent matches everything. */
export interface Fault {
  /** What goes wrong. */
  kind: typeof KINDS[number];
  /** The accesses that are hit. */
  op: typeof OPS[number];
  /** The device that is hit. */
  device?: number;
  /** The XCD whose accesses are hit. */
  xcd?: number;
  /** The size in bytes of the accesses that are hit. */
  width?: number;
  /** One line in this many is hit. */
  every: number;
  /** In place of `every`, the offset into an allocation of the one byte that is hit. */
  at?: number;
  /** The offset of the line that `alias` joins to the one at `at`. */
  to?: number;
  /** Whose accesses are hit: kernels', memsets' or both. */
  kernels: "user" | "blit" | "all";
  /** The bit that is inverted or stuck. */
  bit: number;
  /** What a stuck bit holds. */
  value: number;
  /** How likely a matching access is to be hit. */
  chance: number;
  /** Decides which accesses those are. */
  seed: number;
  /** How many accesses have matched so far, where kernels can count them too. */
  readonly draws: Uint32Array;
}

interface Shape {
  readonly devices: number;
  readonly xcds: number;
}

const ACCESS_SETTINGS = ["xcd", "device", "every", "at", "width", "kernels", "chance", "seed"];
const SETTINGS: Record<Fault["kind"], readonly string[]> = {
  drop: ["op", ...ACCESS_SETTINGS],
  flip: ["op", ...ACCESS_SETTINGS, "bit"],
  late: ACCESS_SETTINGS,
  stuck: ["device", "at", "bit", "value"],
  alias: ["device", "at", "to"],
  stale: ["every"],
  overrun: ["device"],
};

/** Checks a number, or its decimal or 0x spelling. */
export function wholeNumber(
  what: string,
  given: number | string,
  low: number,
  high: number,
): number {
  const value = /^(\d+|0x[\da-f]+)$/.test(`${given}`) ? Number(given) : NaN;
  if (value >= low && value <= high) return value;
  throw new RangeError(`${what} must be a whole number from ${low} to ${high}, not "${given}"`);
}

function oneOf<T extends string>(what: string, given: string, allowed: readonly T[]): T {
  if (allowed.includes(given as T)) return given as T;
  const choices = allowed.join(", ").replace(/, (?=\w+$)/, " or ");
  throw new RangeError(`${what} must be ${choices}, not "${given}"`);
}

/** Splits at the first separator. */
function cut(text: string, separator: string): [string, string] {
  const [first, ...rest] = text.split(separator);
  return [first.trim(), rest.join(separator).trim()];
}

function parseFault(origin: string, text: string, { devices, xcds }: Shape): Fault {
  const prefix = `${origin}: in "${text.trim()}",`;
  const require = (condition: unknown, problem: string): void => {
    if (!condition) throw new RangeError(`${prefix} ${problem}`);
  };
  const [name, settings] = cut(text.toLowerCase(), ":");
  const kind = oneOf(`${prefix} the kind`, name, KINDS);
  const defaults = { every: 7, bit: 0, value: 0, chance: 1, seed: 0, draws: new Uint32Array(1) };
  const fault: Fault = { kind, op: "store", kernels: "user", ...defaults };
  const ranges = {
    xcd: [0, xcds - 1],
    device: [0, Math.max(devices - 1, 0)],
    every: [1, 2 ** 32 - 1],
    seed: [0, 2 ** 32 - 1],
    at: [0, 2 ** 40],
    to: [0, 2 ** 40],
    bit: [0, 7],
    value: [0, 1],
  } as const;
  const given = new Map(settings ? settings.split(",").map((setting) => cut(setting, "=")) : []);
  for (const [key, value] of given) {
    const what = `${prefix} ${oneOf(`${prefix} a setting of ${kind}`, key, SETTINGS[kind])}`;
    if (key === "op") fault.op = oneOf(what, value, OPS);
    else if (key === "kernels") fault.kernels = oneOf(what, value, ["user", "blit", "all"]);
    else if (key === "chance") fault.chance = Number(value);
    else if (key === "width") {
      const width = oneOf(what, value, ["1", "2", "4", "8", "12", "16", "any"]);
      fault.width = width === "any" ? undefined : Number(width);
    } else {
      const [low, high] = ranges[key as keyof typeof ranges];
      fault[key as keyof typeof ranges] = wholeNumber(what, value, low, high);
    }
  }
  const { op, at, to, chance } = fault;
  if (!given.has("width") && (op === "store" || op === "load")) fault.width = 1;
  for (const key of ["xcd", "width", "kernels"]) {
    require(!isCopy(fault) || !given.has(key), `the copy engine has no ${key}`);
  }
  require(chance > 0 && chance <= 1, "chance must be above 0 and at most 1");
  require(at === undefined || !given.has("every"), "at and every exclude each other");
  require(kind !== "stuck" || at !== undefined, "stuck needs at");
  if (kind === "alias") {
    require(at !== undefined && to !== undefined && at !== to, "alias needs at and another to");
    require(at! % LINE_BYTES + to! % LINE_BYTES === 0, "at and to must each be a multiple of 128");
  }
  return fault;
}

/** Reads a list of faults. A `RangeError` names `origin`, the bad part and what is allowed. */
export function parseFaults(origin: string, text: string, shape: Shape): Fault[] {
  return text.split(";").filter((part) => part.trim())
    .map((part) => parseFault(origin, part, shape));
}

/** Whether a fault is the copy engine's. */
export function isCopy({ op }: Fault): boolean {
  return op === "upload" || op === "download";
}

/** The `n`th 32-bit number of the sequence that a seed decides. */
export function draw(seed: number, n: number): number {
  let x = Math.imul(n, 0x9e3779b9) + Math.imul(seed, 0x632be5ab);
  x = Math.imul(x ^ x >>> 16, 0x85ebca6b);
  x = Math.imul(x ^ x >>> 13, 0xc2b2ae35);
  return (x ^ x >>> 16) >>> 0;
}
