/** Poisoning memory, so that a byte which was never written cannot pass for one that was. */

import { formatHex, formatSize } from "../gpu/format.ts";
import { PitchedBuffer } from "../gpu/memory/buffers.ts";
import { type ParsedPattern, parsePattern, POISON } from "../gpu/memory/pattern.ts";
import { extentOf, type Layout, layoutOf, linear, sizeOf, spanOf } from "../gpu/memory/span.ts";
import { BufferView, type Memory } from "../gpu/memory/views.ts";
import { notA } from "../gpu/validate.ts";
import { type Expected, expectStep, passed, rangeOf } from "./check.ts";
import { badReadback, examine, findingsOf } from "./diagnose.ts";
import type { Findings } from "./findings.ts";
import { countOnDevice, UnreliableCountError } from "./on_device.ts";
import type { Expectation } from "./scan.ts";
import { found, hostOnly, progress, step } from "./steps.ts";
import { examineWrite, type Writer } from "./tracked.ts";
import { upload } from "./transfer.ts";

/** Where the work of a check is done. */
export interface CheckOptions {
  /**
   * `host`, the default, uses plain copies. `device` uses kernels, which is far faster, and
   * downloads only to diagnose a failure. A kernel can see data that a copy misses.
   */
  on?: "host" | "device";
}

/** How to poison. */
export interface PoisonOptions extends CheckOptions {
  /** What will be written. The poison is 0xde unless this holds that byte. */
  avoid?: Expected;
}

/** The poison cannot be told from what is expected. A scenario's runner retries with another. */
export class PoisonClashError extends RangeError {
  /** What was expected. */
  readonly expected: Uint8Array;

  /** Describes the clash. */
  constructor(byte: number, expected: Uint8Array) {
    super(
      `The expected value holds the poison ${formatHex(byte)}, so a lost write would pass. ` +
        "Use poison(buffer, { avoid: value })",
    );
    this.expected = expected;
  }
}

/** The usual poison if it does not occur, or else the rarest byte. Zero is too common a fault. */
function choosePoison(content: ParsedPattern | undefined): number {
  if (!(content instanceof Uint8Array) || !content.includes(POISON)) return POISON;
  const counts = new Float64Array(256);
  for (const byte of content) counts[byte]++;
  let best = POISON ^ 0xff;
  for (let byte = 1; byte < 0xff; byte++) if (counts[byte] < counts[best]) best = byte;
  return best;
}

function onDevice({ on = "host" }: CheckOptions): boolean {
  if (on !== "host" && on !== "device") throw notA("on", '"host" or "device"', on);
  return on === "device" && !hostOnly();
}

/** Counts on the device, and turns to the host for the evidence if anything is wrong. */
function screen(expectation: Expectation & { whole: BufferView }): Findings {
  let counted: Findings;
  try {
    counted = findingsOf(expectation, { mismatches: countOnDevice(expectation) });
  } catch (error) {
    if (error instanceof UnreliableCountError) return examine(expectation);
    throw error;
  }
  if (counted.mismatches.total === 0) return counted;
  const downloaded = examine(expectation);
  if (downloaded.diagnosis) return downloaded;
  const explanation = "A kernel read wrong bytes, but a download found the memory right.";
  return { ...counted, diagnosis: badReadback(explanation) };
}

/** Poisons a range and reads it back. Gives the findings if the poison is not all there. */
export function applyPoison(
  whole: BufferView,
  byte: number,
  device: boolean,
): Findings | undefined {
  const { byteOffset, byteLength } = whole;
  const expectation = {
    whole,
    layout: linear(byteOffset, byteLength),
    content: Uint8Array.of(byte),
  };
  if (device) whole.fill(byte);
  else upload(whole, byte);
  const findings = device ? screen(expectation) : examine(expectation);
  if (!findings.diagnosis) return undefined;
  findings.diagnosis.summary = "The poison did not read back intact, so the operation under test " +
    `was not run. ${findings.diagnosis.summary}`;
  return findings;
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
  const whole = buffer instanceof PitchedBuffer ? buffer.flat : buffer;
  if (!(whole instanceof BufferView)) {
    throw notA("buffer", "a buffer, not a part of its rows", buffer);
  }
  if (whole.byteLength === 0) {
    throw new RangeError("The buffer is empty: there is nothing to poison");
  }
  const { avoid } = options;
  const wholeLength = ArrayBuffer.isView(avoid) ? avoid.byteLength : undefined;
  const byte = choosePoison(avoid === undefined ? undefined : parsePattern(avoid, wholeLength));
  const device = onDevice(options);
  progress(`poisoning ${formatSize(whole.byteLength)}`);
  const failure = step(
    { kind: "poison", range: rangeOf(whole), byte },
    () => applyPoison(whole, byte, device),
  );
  if (failure) passed(found(failure));
  const pitch = buffer instanceof PitchedBuffer ? buffer.pitchBytes : undefined;
  return new Poisoned(whole, byte, pitch, options);
}

/** A poisoned buffer. Each of its checks covers all of it, and throws `CheckError` if it fails. */
export class Poisoned {
  /** The poison. */
  readonly byte: number;
  readonly #whole: BufferView;
  readonly #pitch: number | undefined;
  readonly #options: CheckOptions;

  /** `poison` makes one. */
  constructor(whole: BufferView, byte: number, pitch: number | undefined, options: CheckOptions) {
    this.byte = byte;
    this.#whole = whole;
    this.#pitch = pitch;
    this.#options = options;
  }

  /** Checks that a view holds what is expected, and that every other byte is still poison. */
  expect(view: Memory, expected: Expected, options: CheckOptions = this.#options): Findings {
    const expectation = this.#expectation(view, expected);
    const device = onDevice(options);
    progress(`checking ${formatSize(this.#whole.byteLength)}`);
    const run = (): Findings => device ? screen(expectation) : examine(expectation);
    return passed(found(expectStep(expectation, run)));
  }

  /** Checks that every byte is still poison. */
  expectUntouched(options?: CheckOptions): Findings {
    return this.expect(this.#whole.subarray(0, 0), 0, options);
  }

  /**
   * Has `write` launch a kernel that tracks its writers, waits for the device, and checks as
   * `expect` does on the host, with counts by XCD. After a failure it calls `write` again under other
   * mappings of workgroups to XCDs, which overwrites the buffer.
   */
  expectWrite(view: BufferView, expected: Expected, write: Writer): Findings {
    if (!(view instanceof BufferView)) throw notA("view", "a linear buffer", view);
    if (view.byteLength === 0) throw new RangeError("The view is empty: there is nothing to write");
    return passed(found(examineWrite(this.#expectation(view, expected), write)));
  }

  #expectation(view: Memory, expected: Expected): Expectation & { whole: BufferView } {
    const span = spanOf(view, "view");
    const [whole, size] = [this.#whole, sizeOf(span)];
    const layout: Layout = size === 0 ? linear(whole.byteOffset, 0) : layoutOf(span);
    const inside = layout.offset >= whole.byteOffset &&
      layout.offset + extentOf(layout) <= whole.byteOffset + whole.byteLength;
    if (span.allocation !== spanOf(whole).allocation || !inside) {
      throw new RangeError("The view is not within the poisoned buffer");
    }
    const content = parsePattern(expected, size);
    // Long arrays are exempt: they may well hold every byte value, or untouched poison.
    if (size > 0 && content instanceof Uint8Array && content.includes(this.byte)) {
      const repeats = content.length < size || content.every((byte) => byte === this.byte);
      if (repeats) throw new PoisonClashError(this.byte, content.subarray(0, 16));
    }
    const pitch = this.#pitch ?? (span.dimensions > 1 ? span.pitch : undefined);
    return { whole, layout, content, poison: this.byte, pitch };
  }
}
