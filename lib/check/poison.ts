/** Poisoning memory, so that a byte which was never written cannot pass for one that was. */

import { hostArray } from "../../ffi/host_array.ts";
import { formatHex, formatSize } from "../gpu/format.ts";
import { PitchedBuffer } from "../gpu/memory/buffers.ts";
import { parsePattern } from "../gpu/memory/pattern.ts";
import { extentOf, layoutOf, linear, overlap, sizeOf, spanOf } from "../gpu/memory/span.ts";
import { BufferView, type Memory } from "../gpu/memory/views.ts";
import { notA } from "../gpu/validate.ts";
import { checkStep, passed, rangeOf } from "./check.ts";
import { examine, ifPossible, onMemory, usesCopyEngine } from "./diagnose.ts";
import {
  type CheckOptions,
  type Expectation,
  type Expected,
  parsePart,
  type Part,
  wantsDevice,
} from "./expectation.ts";
import type { Diagnosis, Findings } from "./findings.ts";
import { countOnDevice } from "./on_device.ts";
import { choosePoison, clashes, type Poisoning, writePoison } from "./poison_value.ts";
import { scan } from "./scan.ts";
import { found, hostOnly, progress, step } from "./steps.ts";
import { useThreads } from "./threads.ts";
import { examineWrite, type Writer } from "./tracked.ts";

/** Views of one buffer, each with what it should hold. */
export type ExpectedViews = readonly (readonly [view: Memory, expected: Expected])[];

/** How to poison. `on` holds for the later checks too. */
export interface PoisonOptions extends Pick<CheckOptions, "on"> {
  /**
   * What will be written, so that the poison can differ from it. An array that holds every byte
   * value is taken to begin where the buffer does, unless it is given with its view.
   */
  avoid?: Expected | ExpectedViews;
  /**
   * Copies the buffer in one `hipMemcpy` with pageable memory, as a plain C++ test does. That takes
   * as much host memory as the buffer. By default one above 5 MiB goes in pinned pieces.
   */
  wholeCopies?: boolean;
}

/** The poison cannot be told from what is expected. A scenario's runner retries with another. */
export class PoisonClashError extends RangeError {
  constructor(
    readonly poisoned: Poisoned,
    readonly parts: readonly Part[],
    offset: number,
    byte: number,
  ) {
    super(
      `The expected value holds the poison ${
        formatHex(byte)
      } at byte ${offset} of the buffer, so ` +
        "a lost write would pass. Use poison(buffer, { avoid: [[view, expected]] })",
    );
  }
}

function isViews(value: unknown): value is ExpectedViews {
  return Array.isArray(value) && Array.isArray(value[0]);
}

function partIn(whole: BufferView, view: Memory, expected: Expected, options: CheckOptions): Part {
  const span = spanOf(view, "view");
  const layout = sizeOf(span) === 0 ? linear(whole.byteOffset, 0) : layoutOf(span);
  const inside = layout.offset >= whole.byteOffset &&
    layout.offset + extentOf(layout) <= whole.byteOffset + whole.byteLength;
  if (span.allocation !== spanOf(whole).allocation || !inside) {
    throw new RangeError("The view is not within the poisoned buffer");
  }
  return parsePart(layout, expected, whole.byteOffset, options);
}

function avoided(buffer: Memory, whole: BufferView, avoid: PoisonOptions["avoid"]): Part[] {
  if (avoid === undefined) return [];
  if (isViews(avoid)) return avoid.map(([view, expected]) => partIn(whole, view, expected, {}));
  const length = ArrayBuffer.isView(avoid) && avoid.byteLength > 16 ? avoid.byteLength : undefined;
  const layout = (length ?? buffer.byteLength) === buffer.byteLength
    ? layoutOf(spanOf(buffer))
    : linear(whole.byteOffset, Math.min(length!, whole.byteLength));
  return [{ layout, content: parsePattern(avoid, length) }];
}

/** Tells bad memory from a bad upload, by writing the poison in the other way too. */
function diagnosePoison(
  poisoning: Poisoning,
  byKernel: boolean,
  { diagnosis, evidence }: Findings,
): Diagnosis {
  const twoWays = !poisoning.poisonBytes && usesCopyEngine(poisoning.whole);
  if (diagnosis!.kind !== "corrupted" || !evidence || !twoWays) return diagnosis!;
  const firstWrong = (kernel: boolean): number | undefined =>
    scan(writePoison(poisoning, kernel)).evidence?.first[0].offset;
  const other = firstWrong(!byKernel);
  const kernelSeesIt = (): boolean =>
    countOnDevice(writePoison(poisoning, byKernel), { doubtCopies: true }).total > 0;
  if (other === evidence.first[0].offset && firstWrong(byKernel) === other && kernelSeesIt()) {
    return onMemory(diagnosis!, poisoning.whole, evidence);
  }
  const uploadFails = !byKernel && other === undefined &&
    scan(writePoison({ ...poisoning, poison: poisoning.poison! ^ 0x5a })).evidence;
  if (!uploadFails) return diagnosis!;
  const summary = `${diagnosis!.summary} A kernel could write them, and a second upload could not.`;
  return { ...diagnosis!, suspect: "copy-path", summary };
}

/** Poisons, and reads back. Gives the findings if the poison is not all there. */
function applyPoison(poisoning: Poisoning, onDevice: boolean): Findings | undefined {
  const byKernel = onDevice && !hostOnly();
  const findings = examine(writePoison(poisoning, byKernel), onDevice);
  if (!findings.diagnosis) return undefined;
  const diagnosis = ifPossible(() => diagnosePoison(poisoning, byKernel, findings)) ??
    findings.diagnosis;
  const summary = "The poison did not read back intact, so the operation under test was not run. " +
    diagnosis.summary;
  return { ...findings, diagnosis: { ...diagnosis, summary } };
}

/**
 * Fills a buffer with poison, row padding included, and confirms it by reading it back. Throws
 * `CheckError` if it is not all there.
 *
 * @example
 * ```ts
 * import { open, poison } from "../../mod.ts";
 *
 * using gpu = open();
 * using buffer = gpu.malloc(10_013);
 * const poisoned = poison(buffer);
 * buffer.subarray(3).memset(0x42);
 * poisoned.expect(buffer.subarray(3), 0x42); // and the first three bytes are still poison
 * ```
 */
export function poison(buffer: BufferView | PitchedBuffer, options: PoisonOptions = {}): Poisoned {
  return poisonAvoiding([], buffer, options);
}

function poisonAvoiding(
  learnt: readonly Part[],
  buffer: BufferView | PitchedBuffer,
  options: PoisonOptions,
): Poisoned {
  const whole = buffer instanceof PitchedBuffer ? buffer.flat : buffer;
  if (!(whole instanceof BufferView)) {
    throw notA("buffer", "a buffer, not a part of its rows", buffer);
  }
  if (whole.byteLength === 0) {
    throw new RangeError("The buffer is empty: there is nothing to poison");
  }
  const onDevice = wantsDevice(options);
  const chosen = choosePoison(whole, [...avoided(buffer, whole, options.avoid), ...learnt]);
  progress(`poisoning ${formatSize(whole.byteLength)}`);
  const poisoning = {
    whole,
    ...chosen,
    pitch: buffer instanceof PitchedBuffer ? buffer.pitchBytes : undefined,
    staging: options.wholeCopies ? hostArray(whole.byteLength) : undefined,
  };
  // With one check to come, the array is filled three times and compared twice.
  if (poisoning.staging) useThreads(5 * whole.byteLength);
  const { poison: byte, poisonBytes: bytes } = chosen;
  const failure = step(
    { kind: "poison", range: rangeOf(whole), byte, bytes, ...onDevice && { on: "device" } },
    () => applyPoison(poisoning, onDevice),
  );
  if (failure) passed(found(failure));
  return new Poisoned(poisoning, options.on);
}

const MOST_RETRIES = 16;

/** A `poison` for a case that is run again after each clash, and then avoids what clashed. */
export class PoisonRetries {
  /** For each call, in order. */
  readonly #learnt: Part[][] = [];
  readonly #calls = new WeakMap<Poisoned, number>();
  #count = 0;
  #retries = 0;

  readonly poison: typeof poison = (buffer, options = {}) => {
    const call = this.#count++;
    const poisoned = poisonAvoiding(this.#learnt[call] ?? [], buffer, options);
    this.#calls.set(poisoned, call);
    return poisoned;
  };

  /** Whether running the case again may get past this error. */
  learn(error: unknown): boolean {
    if (!(error instanceof PoisonClashError) || !this.#calls.has(error.poisoned)) return false;
    const learnt = this.#learnt[this.#calls.get(error.poisoned)!] ??= [];
    this.#count = 0;
    learnt.push(...error.parts);
    // A case that expects other bytes in each run would never get past.
    return ++this.#retries <= MOST_RETRIES;
  }
}

/** A poisoned buffer. Each of its checks covers all of it, and throws `CheckError` if it fails. */
export class Poisoned {
  /** The poison. Where `avoid` held every value, some of the bytes that it covers have another. */
  readonly byte: number;
  readonly #poisoning: Poisoning;
  readonly #on: CheckOptions["on"];

  /** `poison` makes one. */
  constructor(poisoning: unknown, on: CheckOptions["on"]) {
    this.#poisoning = poisoning as Poisoning;
    this.byte = this.#poisoning.poison!;
    this.#on = on;
  }

  /** Checks that a view holds what is expected, and that every other byte is still poison. */
  expect(view: Memory, expected: Expected, options?: CheckOptions): Findings;
  /** The same for several views, which may not overlap. */
  expect(views: ExpectedViews, options?: CheckOptions): Findings;
  expect(first: Memory | ExpectedViews, second?: unknown, third?: CheckOptions): Findings {
    const [views, options = {}] = Array.isArray(first)
      ? [first as ExpectedViews, second as CheckOptions | undefined]
      : [[[first as Memory, second as Expected] as const], third];
    const expectation = this.#expectation(views, options);
    const onDevice = wantsDevice({ on: options.on ?? this.#on });
    progress(`checking ${formatSize(expectation.whole.byteLength)}`);
    return passed(checkStep(expectation, onDevice));
  }

  /** Checks that every byte is still poison. */
  expectUntouched({ on }: Pick<CheckOptions, "on"> = {}): Findings {
    return this.expect(this.#poisoning.whole.subarray(0, 0), 0, { on });
  }

  /**
   * Has `write` launch a kernel that tracks its writers, waits for the device, and checks as
   * `expect` does on the host, with counts by XCD. After a failure it calls `write` again with the
   * work moved, which overwrites the buffer.
   */
  expectWrite(view: BufferView, expected: Expected, write: Writer): Findings {
    if (!(view instanceof BufferView)) throw notA("view", "a linear buffer", view);
    if (view.byteLength === 0) throw new RangeError("The view is empty: there is nothing to write");
    const expectation = this.#expectation([[view, expected]], {});
    return passed(examineWrite(expectation, write));
  }

  #expectation(views: ExpectedViews, options: CheckOptions): Expectation<BufferView> {
    if (views.length === 0 || !views.every((pair) => Array.isArray(pair) && pair.length === 2)) {
      throw notA("views", "one or more [view, expected] pairs", views);
    }
    const poisoning = this.#poisoning;
    const parts = views.map(([view, expected]) => partIn(poisoning.whole, view, expected, options));
    requireApart(parts);
    for (const part of parts) {
      for (const at of clashes(poisoning, part)) {
        throw new PoisonClashError(this, parts, at, poisoning.poisonBytes?.[at] ?? this.byte);
      }
    }
    const span = spanOf(views[0][0]);
    const pitch = poisoning.pitch ?? (span.dimensions > 1 ? span.pitch : undefined);
    return { ...poisoning, ...parts[0], ...parts.length > 1 && { more: parts.slice(1) }, pitch };
  }
}

function requireApart(parts: readonly Part[]): void {
  const layouts = parts.map(({ layout }) => layout).filter(sizeOf).sort((a, b) =>
    a.offset - b.offset
  );
  for (const [i, layout] of layouts.entries()) {
    const end = layout.offset + extentOf(layout);
    for (let j = i + 1; j < layouts.length && layouts[j].offset < end; j++) {
      if (!overlap(layout, layouts[j])) continue;
      throw new RangeError(`The views at bytes ${layout.offset} and ${layouts[j].offset} overlap`);
    }
  }
}
