/** Checks that parsed JSON has the shape of a report, so that judging and showing it cannot fail. */

/** Gives the path to the first part of a value that has the wrong shape, or `undefined`. */
type Shape = (value: unknown) => string | undefined;

const satisfying = (test: (value: unknown) => boolean): Shape => (value) =>
  test(value) ? undefined : "";
const text = satisfying((value) => typeof value === "string");
const number = satisfying((value) => typeof value === "number");
const oneOf = (...choices: unknown[]): Shape => satisfying((value) => choices.includes(value));
const optional = (shape: Shape): Shape => (value) => value === undefined ? undefined : shape(value);

const list = (shape: Shape): Shape => (value) => {
  if (!Array.isArray(value)) return "";
  for (let index = 0; index < value.length; index++) {
    const path = shape(value[index]);
    if (path !== undefined) return `[${index}]${path}`;
  }
};

/** Other fields are allowed, since later versions add some. */
function object(fields: Record<string, Shape>): Shape {
  const entries = Object.entries(fields);
  return (value) => {
    if (typeof value !== "object" || value === null) return "";
    for (const [name, shape] of entries) {
      const path = shape((value as Record<string, unknown>)[name]);
      if (path !== undefined) return `.${name}${path}`;
    }
  };
}

const numbers = (...names: string[]): Record<string, Shape> =>
  Object.fromEntries(names.map((name) => [name, number]));

const EVIDENCE = object({
  ...numbers("byteLength", "rangeCount"),
  ranges: list(object(numbers("start", "end"))),
  first: list(object({ ...numbers("offset", "expected", "actual"), kind: text })),
  flippedBits: list(number),
  regularity: object({}),
  map: object({ ...numbers("columns", "rows", "cellBytes", "cellRows"), counts: list(number) }),
});

const ECC_COUNTS = object(numbers("correctable", "uncorrectable"));

const CASE = object({
  scenario: text,
  name: text,
  device: number,
  status: oneOf("pass", "fail", "skip", "crash", "timeout"),
  reason: optional(text),
  log: optional(text),
  notes: optional(list(text)),
  trials: optional(object(numbers("total", "failed"))),
  mismatches: optional(object(numbers("total"))),
  xcds: optional(list(object(numbers("id", "bytes", "mismatches")))),
  evidence: optional(EVIDENCE),
  diagnosis: optional(object({
    kind: text,
    xcds: list(number),
    summary: optional(text),
    widths: optional(list(number)),
    ranges: optional(list(object({ ...numbers("start", "end"), bits: list(number) }))),
  })),
  knownBug: optional(text),
  coverage: optional(object({
    ...numbers("memoryBytes", "rounds", "bytesMoved"),
    widths: list(number),
    xcds: list(number),
  })),
  ecc: optional(object({ before: ECC_COUNTS, after: ECC_COUNTS })),
});

const REPORT = object({
  environment: object({
    host: satisfying((value) => typeof value === "string" && value !== ""),
    backend: optional(text),
    notice: optional(text),
    runtimeVersion: optional(text),
    devices: list(object({ index: number, name: optional(text), busId: optional(text) })),
    variables: optional(object({})),
  }),
  command: optional(text),
  env: optional(object({})),
  switches: optional(list(object({ tried: list(object({ setting: text })) }))),
  cases: list(CASE),
  summary: object(numbers("pass", "fail", "skip", "crash", "timeout")),
  error: optional(text),
});

/** The first field that is missing or of the wrong type, such as `cases[3].status`, if any. */
export function malformedField(document: object): string | undefined {
  return REPORT(document)?.slice(1);
}
