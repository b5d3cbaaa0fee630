/** Argument checks. Deno wraps a bad integer silently once a call is hot, so none may reach it. */

/** A value as an error message should show it. */
export function describe(value: unknown): string {
  if (typeof value === "string") return JSON.stringify(value);
  if (typeof value === "bigint") return `${value}n`;
  if (typeof value === "function") return "a function";
  if (typeof value !== "object" || value === null) return String(value);
  return `an instance of ${value.constructor?.name ?? "Object"}`;
}

/** Returns `value` if it is a whole number from `min` to `max`, and throws otherwise. */
export function requireInteger(
  name: string,
  value: unknown,
  min: number,
  max: number = Number.MAX_SAFE_INTEGER,
): number {
  if (typeof value === "number" && Number.isInteger(value) && value >= min && value <= max) {
    return value;
  }
  throw notInRange(name, value, min, max);
}

/** The error for a value that is not a whole number within limits. */
export function notInRange(
  name: string,
  value: unknown,
  min: number | bigint,
  max: number | bigint,
): Error {
  const range = max === Number.MAX_SAFE_INTEGER ? `of at least ${min}` : `from ${min} to ${max}`;
  const numeric = typeof value === "number" || typeof value === typeof max;
  const Kind = numeric ? RangeError : TypeError;
  return new Kind(`${name} must be a whole number ${range}, not ${describe(value)}`);
}

/** Throws if a callback returned a promise, whose own failure then goes unreported. */
export function requireSynchronous(result: unknown, message: string): void {
  if (!(result instanceof Promise)) return;
  result.catch(() => {});
  throw new TypeError(message);
}

/** The error for an argument of the wrong kind. */
export function notA(name: string, wanted: string, value: unknown): TypeError {
  return new TypeError(`${name} must be ${wanted}, not ${describe(value)}`);
}
