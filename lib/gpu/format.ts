/** Numbers as messages show them. */

/** A count with thousands separators. `toLocaleString` would load ICU data at start-up. */
export function formatCount(count: number): string {
  return String(count).replace(/\B(?=(\d{3})+$)/g, ",");
}

/** A size in the largest binary unit that divides it, such as `4 MiB` or `10,013 bytes`. */
export function formatSize(bytes: number): string {
  for (const [unit, power] of [["GiB", 30], ["MiB", 20], ["KiB", 10]] as const) {
    if (bytes > 0 && bytes % 2 ** power === 0) return `${formatCount(bytes / 2 ** power)} ${unit}`;
  }
  return plural(bytes, "byte");
}

/** A count and its noun, such as `1 byte` or `8,192 bytes`. */
export function plural(count: number, noun: string): string {
  return `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
}

/** A value in hexadecimal, with at least two digits. */
export function formatHex(value: number): string {
  return `0x${value.toString(16).padStart(2, "0")}`;
}
