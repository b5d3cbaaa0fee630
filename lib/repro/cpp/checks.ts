/** Poisoning and checking as statements. */

import type { Part } from "../../check/expectation.ts";
import type { Range, Step } from "../../check/steps.ts";
import { formatHex } from "../../gpu/format.ts";
import { sizeOf } from "../../gpu/memory/span.ts";
import { describe } from "../../gpu/validate.ts";
import type { Decoder } from "../trace/decode.ts";
import type { HipObject } from "../trace/registry.ts";
import type { WrittenCall } from "./calls.ts";
import { braced, Expressions, literal } from "./expression.ts";
import { enumerator } from "./headers.ts";
import type { HostMemory } from "./host.ts";
import type { Statement, Transcript } from "./statement.ts";
import { periodOf } from "./stretches.ts";
import { quote } from "./text.ts";

type StepOf<Kind> = Step & { kind: Kind };

/** A step on memory that has begun. */
export interface MemoryCheck {
  readonly statement: Statement;
  /** Takes whether the step copied the memory, or read it where it lies. */
  ended(copied: boolean): void;
}

function isWhole(value: unknown): value is number | bigint | boolean {
  return typeof value === "boolean" || typeof value === "bigint" || Number.isSafeInteger(value);
}

function boxOf({ layout }: Part, range: Range): string {
  const members = [
    `.offset = ${layout.offset - range.offset}, .width = ${layout.width}`,
    ...layout.height === 1 ? [] : [`.height = ${layout.height}, .pitch = ${layout.pitch}`],
    ...layout.depth === 1 ? [] : [`.depth = ${layout.depth}, .slice = ${layout.slicePitch}`],
  ];
  return `{${members.join(", ")}}`;
}

/** Writes the steps of the checking code. */
export class CheckWriter {
  readonly #transcript: Transcript;
  readonly #decoder: Decoder;
  readonly #host: HostMemory;

  constructor(transcript: Transcript, decoder: Decoder, host: HostMemory) {
    this.#transcript = transcript;
    this.#decoder = decoder;
    this.#host = host;
  }

  /** Sends a step on memory as it begins, unless it has to be left out. */
  memory(step: StepOf<"poison" | "expect">): MemoryCheck | undefined {
    const block = this.#decoder.registry.memory(step.range.base);
    if (block?.memory === "array" && step.kind === "expect" && !this.#host.wasWritten(block)) {
      // Its bytes would be copied from the recorded run, and the check could never come out anew.
      return void this.#leaveOut("bytes that JavaScript computed");
    }
    if (block) this.#host.catchUp([block]);
    if (!block?.name) return void this.#leaveOut("memory that the program does not have");
    const statement = this.#transcript.open();
    const spell = (copies: boolean): void => {
      statement.lines = [];
      const expressions = new Expressions(this.#transcript, this.#decoder, statement);
      statement.lines.push(...this.#lines(step, block, expressions, copies));
    };
    const isArray = block.memory === "array";
    spell(!isArray);
    this.#transcript.send(statement, {
      checks: step.kind === "expect",
      movedToHost: step.on === "device",
      culprit: true,
    });
    const ended = (copied: boolean): void => {
      if (block.memory !== "device" && copied === isArray) spell(copied);
    };
    return { statement, ended };
  }

  /** Makes a check of the newest call that returned this status. */
  status({ status, expected }: StepOf<"status">, calls: readonly WrittenCall[]): void {
    const call = calls.findLast(({ result, statement }) => result === status && !statement.checks);
    if (!call) return this.#leaveOut("a status that no call returned");
    const want = enumerator("hipError_t", expected);
    call.spell((text) => `expect_status(${text}, ${want});`, {
      checks: true,
      optional: false,
      culprit: status !== expected,
    });
  }

  /** Makes a check of a value that the last call wrote, or of the error that it returned. */
  equal({ what, actual, expected }: StepOf<"equal">, last: WrittenCall | undefined): void {
    if (last && isWhole(actual) && isWhole(expected)) {
      const isFlag = typeof actual === "boolean";
      const matches = [...last.numbers].filter(([, { value }]) =>
        isFlag ? Boolean(value) === actual : value == actual
      );
      if (matches.length === 1) {
        const [variable] = matches[0];
        const got = variable + (isFlag ? " != 0" : "");
        const want = typeof expected === "boolean" ? expected : literal({ value: expected });
        last.numbers.delete(variable);
        return this.#transcript.add({
          lines: [`expect_equal(${got}, ${want}, ${quote(what)});`],
          checks: true,
          culprit: !Object.is(actual, expected),
        });
      }
      if (typeof actual === "number" && actual !== 0 && last.result === actual) {
        return this.status({ kind: "status", status: actual, expected: Number(expected) }, [last]);
      }
    }
    const values = `${what} was ${describe(actual)}, and should be ${describe(expected)}`;
    this.#leaveOut(`a value that JavaScript computed (${values})`);
  }

  #leaveOut(what: string): void {
    this.#transcript.lack("check", `A check of ${what} is left out.`);
  }

  #lines(
    step: StepOf<"poison" | "expect">,
    block: HipObject,
    expressions: Expressions,
    copies: boolean,
  ): string[] {
    const { range } = step;
    const size = range.byteLength;
    const start = expressions.place(block, Number(range.base - block.address) + range.offset);
    const bytes = (pattern: Uint8Array): string => this.#bytes(pattern, expressions);
    if (step.kind === "poison") {
      const poison = step.bytes ? bytes(step.bytes) : `{${formatHex(step.byte)}}`;
      return [`poison(${start}, ${size}, ${poison});`];
    }

    const { poison, poisonBytes, writers } = step;
    const parts = [step, ...step.more ?? []].filter(({ layout }) => sizeOf(layout) > 0);
    const patternOf = (part: Part): string =>
      part.content instanceof Uint8Array
        ? bytes(part.content)
        : `address_pattern(${part.content.seed}, ${range.offset}, ${boxOf(part, range)})`;
    const isPlain = !writers && parts.every(({ tolerance }) => !tolerance);
    const rest = poisonBytes ? bytes(poisonBytes) : poison === undefined ? "" : braced([poison]);
    let got = copies ? `download(${start}, ${size})` : `Bytes(${start}, ${start} + ${size})`;
    if (isPlain && parts.length === 0) return [`expect(${got}, ${rest});`];
    if (isPlain && sizeOf(parts[0].layout) === size) {
      return [`expect(${got}, ${patternOf(parts[0])});`];
    }

    if (!isPlain || !rest) got = expressions.local("Bytes", "got", ` = ${got}`);
    const want = parts.reduce((others, part) => {
      const [box, rule] = [boxOf(part, range), part.tolerance];
      const exact = `with(${others}, ${box}, ${patternOf(part)})`;
      if (!rule) return exact;
      const limits = [rule.absolute, rule.relative].map((value) => literal({ value })).join(", ");
      return `within(${exact}, ${got}, ${box}, ${rule.size}, ${limits}, ${rest || "{}"})`;
    }, rest ? `repeated(${size}, ${rest})` : got);
    if (!writers) return [`expect(${got}, ${want});`];
    const wanted = expressions.local("Bytes", "want", ` = ${want}`);
    const { offset, width } = step.layout;
    const records = expressions.of(this.#decoder.pointer(writers.records));
    return [
      `expect(${got}, ${wanted});`,
      `expect_writers(${got}, ${wanted}, ${offset - range.offset}, ${width}, ${records}, ` +
      `${writers.tag}, ${writers.shift});`,
    ];
  }

  /** A pattern as a `Bytes`, with any addresses in it corrected. */
  #bytes(content: Uint8Array, expressions: Expressions): string {
    // A long array has every expected byte, so its period need not divide its length.
    const period = content.length <= 16 ? content : periodOf(content);
    const data = period.length > 16 && this.#transcript.data(period);
    const text = data ? `Bytes(${data}, ${data} + ${period.length})` : braced(period);
    if (this.#decoder.registry.addressesIn(period).next().done) return text;
    const name = expressions.local("Bytes", "pattern", ` = ${text}`);
    expressions.relocate(`${name}.data()`, period);
    return name;
  }
}
