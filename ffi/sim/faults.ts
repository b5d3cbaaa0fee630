/** The syntax of planted faults: `KIND[:SETTING,...]`, joined by `;`. */

/** One planted fault. A setting that is absent matches everything. */
export interface Fault {
  /** What goes wrong. */
  kind: keyof typeof SETTINGS;
  /** The device whose stores are hit. */
  device?: number;
  /** The XCD whose stores are hit. */
  xcd?: number;
  /** The size in bytes of the stores that are hit. */
  width?: number;
  /** One 128-byte line in this many is hit. */
  every: number;
  /** Whose stores are hit: kernels', memsets' or both. */
  kernels: "user" | "blit" | "all";
  /** The bit that `flip` inverts. */
  bit: number;
}

interface Shape {
  readonly devices: number;
  readonly xcds: number;
}

const STORE_SETTINGS = ["xcd", "device", "every", "width", "kernels"];
const SETTINGS = {
  drop: STORE_SETTINGS,
  flip: [...STORE_SETTINGS, "bit"],
  stale: ["every"],
  overrun: ["device"],
};

/** Checks a number, or its decimal spelling. */
export function wholeNumber(
  what: string,
  given: number | string,
  low: number,
  high: number,
): number {
  const value = /^\d+$/.test(`${given}`) ? Number(given) : NaN;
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
  const [name, settings] = cut(text.toLowerCase(), ":");
  const kind = oneOf(`${prefix} the kind`, name, Object.keys(SETTINGS) as Fault["kind"][]);
  const fault: Fault = { kind, width: 1, every: 7, kernels: "user", bit: 0 };
  for (const setting of settings ? settings.split(",") : []) {
    const [key, value] = cut(setting, "=");
    const what = `${prefix} ${oneOf(`${prefix} a setting of ${kind}`, key, SETTINGS[kind])}`;
    if (key === "xcd") fault.xcd = wholeNumber(what, value, 0, xcds - 1);
    if (key === "device") fault.device = wholeNumber(what, value, 0, Math.max(devices - 1, 0));
    if (key === "every") fault.every = wholeNumber(what, value, 1, 2 ** 32 - 1);
    if (key === "bit") fault.bit = wholeNumber(what, value, 0, 7);
    if (key === "kernels") fault.kernels = oneOf(what, value, ["user", "blit", "all"]);
    if (key === "width") {
      const width = oneOf(what, value, ["1", "2", "4", "8", "12", "16", "any"]);
      fault.width = width === "any" ? undefined : Number(width);
    }
  }
  return fault;
}

/** Reads a list of faults. A `RangeError` names `origin`, the bad part and what is allowed. */
export function parseFaults(origin: string, text: string, shape: Shape): Fault[] {
  return text.split(";").filter((part) => part.trim())
    .map((part) => parseFault(origin, part, shape));
}

/** The faults that hit the stores of kernels (`user`) or of memsets (`blit`) on a device. */
export function storeFaults(
  faults: readonly Fault[],
  by: "user" | "blit",
  device: number,
): Fault[] {
  return faults.filter((fault) =>
    (fault.kind === "drop" || fault.kind === "flip") &&
    (fault.kernels === by || fault.kernels === "all") && (fault.device ?? device) === device
  );
}

/** The bits that a fault inverts, which are none for one that drops the store. */
export function flipMask(fault: Fault): number {
  return fault.kind === "flip" ? 1 << fault.bit : 0;
}
