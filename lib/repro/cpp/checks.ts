/** Poisoning and checking as statements. */

import type { Range, Step } from "../../check/steps.ts";
import { formatHex } from "../../gpu/format.ts";
import type { ParsedPattern } from "../../gpu/memory/pattern.ts";
import type { Decoder } from "../trace/decode.ts";
import type { Thing } from "../trace/things.ts";
import { describe } from "../../gpu/validate.ts";
import type { Statement } from "./calls.ts";
import type { Draft, Piece } from "./draft.ts";
import { braced, Expressions, literal, plus } from "./expression.ts";
import { enumerator } from "./headers.ts";
import type { HostMemory } from "./host.ts";
import { periodOf } from "./runs.ts";
import { quote } from "./text.ts";

type StepOf<Kind> = Step & { kind: Kind };

function isWhole(value: unknown): value is number | bigint | boolean {
  return typeof value === "boolean" || typeof value === "bigint" || Number.isSafeInteger(value);
}

/** Writes the steps of the checking code. */
export class CheckWriter {
  readonly #draft: Draft;
  readonly #decoder: Decoder;
  readonly #host: HostMemory;

  constructor(draft: Draft, decoder: Decoder, host: HostMemory) {
    this.#draft = draft;
    this.#decoder = decoder;
    this.#host = host;
  }

  /** Sends a step on memory as it begins. Gives its piece, unless it has to be left out. */
  memory(step: StepOf<"poison" | "expect">): Piece | undefined {
    const thing = this.#decoder.things.memory(step.range.base);
    if (!thing || this.#host.isArray(thing) && !this.#host.wasWritten(thing)) {
      // Its bytes would be copied from the recorded run, and the check could never come out anew.
      this.#leaveOut("A check of bytes that JavaScript computed is left out.");
      return undefined;
    }
    this.#host.catchUp([thing]);
    const piece = this.#draft.open();
    if (step.kind === "expect") this.#expect(piece, step, thing);
    else {
      const { range, byte } = step;
      const start = this.#start(piece, thing, range);
      piece.lines.push(`poison(${start}, ${range.byteLength}, ${formatHex(byte)});`);
      piece.needs.push("poison");
    }
    this.#draft.send(piece, { checks: step.kind === "expect", culprit: true });
    return piece;
  }

  /** Makes a check of the newest call that returned this status. */
  status({ status, expected }: StepOf<"status">, calls: readonly Statement[]): void {
    const statement = calls.findLast(({ result, piece }) => result === status && !piece.checks);
    if (!statement) return this.#leaveOut("A check of a status that no call returned is left out.");
    const want = enumerator("hipError_t", expected);
    statement.spell((call) => `expect_status(${call}, ${want});`, "status", {
      checks: true,
      hidden: false,
      culprit: status !== expected,
    });
  }

  /** Makes a check of a value that the last call wrote, or of the error that it returned. */
  equal({ what, actual, expected }: StepOf<"equal">, last: Statement | undefined): void {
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
        return this.#draft.send(this.#draft.open(), {
          lines: [`expect_equal(${got}, ${want}, ${quote(what)});`],
          needs: ["equal"],
          uses: [variable.split("[")[0]],
          checks: true,
          culprit: !Object.is(actual, expected),
        });
      }
      if (typeof actual === "number" && actual !== 0 && last.result === actual) {
        return this.status({ kind: "status", status: actual, expected: Number(expected) }, [last]);
      }
    }
    this.#leaveOut(
      `A check of a value that JavaScript computed is left out: ${what} was ${describe(actual)}, ` +
        `and should be ${describe(expected)}.`,
    );
  }

  #leaveOut(note: string): void {
    this.#draft.send(this.#draft.open(), { notes: [note] });
  }

  #start(piece: Piece, thing: Thing, { base, offset }: Range): string {
    const expressions = new Expressions(this.#draft, this.#decoder, piece);
    return expressions.place(thing, Number(base - thing.address) + offset);
  }

  #expect(piece: Piece, step: StepOf<"expect">, thing: Thing): void {
    const { range, layout, content, poison, writers } = step;
    const start = this.#start(piece, thing, range);
    const isArray = this.#host.isArray(thing);
    const got = isArray
      ? `Bytes(${start}, ${start} + ${range.byteLength})`
      : `download(${start}, ${range.byteLength})`;
    const offset = layout.offset - range.offset;
    const members = [
      `.offset = ${offset}, .width = ${layout.width}`,
      ...layout.height === 1 ? [] : [`.height = ${layout.height}, .pitch = ${layout.pitch}`],
      ...layout.depth === 1 ? [] : [`.depth = ${layout.depth}, .slice = ${layout.slicePitch}`],
    ];
    const box = `{${members.join(", ")}}`;
    const pattern = this.#pattern(piece, content, range, box);
    const rest = poison === undefined ? "" : `, ${formatHex(poison)}`;
    piece.needs.push("expect", ...isArray ? [] : ["download" as const]);
    if (!writers) return void piece.lines.push(`expect(${got}, ${box}, ${pattern}${rest});`);

    const name = this.#draft.names.next("got");
    const expressions = new Expressions(this.#draft, this.#decoder, piece);
    const records = expressions.of(this.#decoder.pointer(writers.records));
    piece.needs.push("writers");
    piece.lines.push(
      `Bytes ${name} = ${got};`,
      `expect(${name}, ${box}, ${pattern}${rest});`,
      `expect_writers(${
        plus(`${name}.data()`, offset)
      }, ${layout.width}, ${pattern}, ${records}, ` +
        `${writers.tag}, ${writers.shift});`,
    );
  }

  #pattern(piece: Piece, content: ParsedPattern, range: Range, box: string): string {
    if (!(content instanceof Uint8Array)) {
      piece.needs.push("address");
      return `address_pattern(${content.seed}, ${range.offset}, ${box})`;
    }
    // A long array has every expected byte, so its period need not divide its length.
    const period = content.length <= 16 ? content : periodOf(content);
    if (period.length <= 16) return braced(period);
    const data = this.#draft.data(period);
    return `Bytes(${data}, ${data} + ${period.length})`;
  }
}
