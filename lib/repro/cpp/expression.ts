/** Decoded arguments as C++ expressions. */

import { formatHex } from "../../gpu/format.ts";
import type { ParameterType } from "../../gpu/kernel/arguments.ts";
import { type Decoder, isPointer, layoutOf } from "../trace/decode.ts";
import { nounOf, type Thing } from "../trace/things.ts";
import { numeral, type Value } from "../trace/value.ts";
import type { Draft, Piece } from "./draft.ts";
import { enumerator, sourceName } from "./headers.ts";
import type { Run } from "./runs.ts";
import { quote } from "./text.ts";

/** An argument has no spelling in C++. */
export class Inexpressible extends Error {}

const EMPTY_CALLBACKS: Readonly<Record<string, string>> = {
  hipHostFn_t: "[](void*) {}",
  hipStreamCallback_t: "[](hipStream_t, hipError_t, void*) {}",
};

const ZERO: Value = { kind: "number", value: 0 };

/** Nothing is mapped this low, so a value below it is a plain number or one of HIP's constants. */
const LOWEST_ADDRESS = 0x10000n;

/** A place so many bytes on. */
export function plus(pointer: string, offset: number): string {
  return offset === 0 ? pointer : `${pointer} + ${offset}`;
}

/** A few bytes as an initializer. */
export function braced(bytes: Uint8Array): string {
  return `{${Array.from(bytes, formatHex).join(", ")}}`;
}

/** A number as a literal of a type that holds it. */
export function literal(number: { value: number | bigint; hex?: boolean }): string {
  const { value } = number;
  if (Number.isNaN(value)) return '__builtin_nan("")';
  if (Math.abs(Number(value)) === Infinity) return `${value < 0 ? "-" : ""}__builtin_inf()`;
  if (Object.is(value, -0)) return "-0.0";
  if (typeof value === "number") {
    return Number.isInteger(value) && !Number.isSafeInteger(value)
      ? value.toExponential()
      : numeral(number);
  }
  if (value === -(2n ** 63n)) return `(${value + 1n} - 1)`;
  return numeral(number) + (value >= 2n ** 63n ? "ull" : "");
}

/** Spells values for one piece, and adds to it the statements that they need first. */
export class Expressions {
  /** Whether it has met a pointer to memory that the program does not have. */
  metUnknownMemory = false;
  readonly #draft: Draft;
  readonly #decoder: Decoder;
  readonly #piece: Piece;

  constructor(draft: Draft, decoder: Decoder, piece: Piece) {
    this.#draft = draft;
    this.#decoder = decoder;
    this.#piece = piece;
  }

  /** A handle, or a place in memory. */
  place(thing: Thing, offset = 0): string {
    const name = this.#draft.names.of(thing);
    if (!name) throw new Inexpressible(`a ${thing.noun} that the toolkit's own checks made`);
    this.#piece.uses.push(name.split("[")[0]);
    return plus(name, offset);
  }

  /** `name` is the parameter's or the member's. */
  of(value: Value, name = ""): string {
    switch (value.kind) {
      case "null":
        return "nullptr";
      case "number":
        return literal(value);
      case "enum":
        return enumerator(value.type, value.value);
      case "text":
        return quote(value.text);
      case "thing":
        return this.place(value.thing, value.offset);
      case "address":
        return this.#address(value, name);
      case "struct":
        return this.#struct(value);
      case "list": {
        const items = value.items.map((item) => this.of(item));
        const list = this.#draft.names.next(`${nounOf(value.type)}s`);
        this.#say(`${value.type} ${list}[${items.length ? "" : 1}] = {${items.join(", ")}};`);
        return list;
      }
      case "arguments":
        this.#piece.needs.push("arguments");
        return `arguments(${value.items.map(([type, one]) => this.#typed(type, one)).join(", ")})`;
      default:
        throw new Inexpressible("an argument that cannot be decoded");
    }
  }

  /** Declares the variable that a call writes. Gives its name, and the argument. */
  out({ type, count, initial }: Value & { kind: "out" }, parameter: string): [string, string] {
    const { names } = this.#draft;
    const declare = (name: string, as: string, suffix = "", value = "{}"): string => {
      this.#say(`${as} ${name}${suffix} = ${value};`);
      return name;
    };
    const isHandle = /^hip/.test(type) && type !== "hipDevice_t";
    const word = parameter.replace(/^p(?=[A-Z])|_out$/g, "").replace(/^./, (c) => c.toLowerCase());
    const noun = isHandle ? nounOf(type) : word;
    if (count !== undefined) {
      const name = declare(names.next(isHandle ? `${noun}s` : noun), type, `[${count || 1}]`);
      return [name, name];
    }
    if (isPointer(type)) {
      const name = declare(names.next("buffer"), "unsigned char*", "", "nullptr");
      return [name, `(void**)&${name}`];
    }
    const name = declare(names.next(noun), sourceName(type), "", initial && this.of(initial));
    return [name, `&${name}`];
  }

  /** Corrects the addresses of allocations in the words of `to` that a run of its bytes touches. */
  relocate(to: string, bytes: Uint8Array, [start, end]: Run): void {
    const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
    for (let at = start - start % 8; at < end && at + 8 <= bytes.length; at += 8) {
      const address = view.getBigUint64(at, true);
      const thing = this.#decoder.things.allocation(address);
      if (!thing || !this.#draft.names.of(thing)) continue;
      const pointer = this.place(thing, Number(address - thing.address));
      this.#say(`*(void**)(${plus(to, at)}) = ${pointer};`);
    }
  }

  #say(line: string): void {
    this.#piece.lines.push(line);
  }

  #address({ type, address }: Value & { kind: "address" }, name: string): string {
    if (type in EMPTY_CALLBACKS) {
      this.#piece.notes.push("A callback's body is JavaScript, so here it does nothing.");
      return EMPTY_CALLBACKS[type];
    }
    if (address >= LOWEST_ADDRESS && name !== "userData") this.metUnknownMemory = true;
    return `(${type})0x${address.toString(16)}`;
  }

  #struct({ type, fields, byPointer }: Value & { kind: "struct" }): string {
    const members = Object.entries(layoutOf(type)!.fields);
    const isFlat = members.every(([name, { count, offset }], i) =>
      !name.includes(".") && !count && offset !== members[i - 1]?.[1].offset
    );
    // dim3 has a constructor, so its members cannot be designated, and they start at 1.
    if (type === "dim3") {
      const size = (axis: string): string => this.of(new Map(fields).get(axis) ?? ZERO);
      return `dim3(${["x", "y", "z"].map(size).join(", ")})`;
    }
    const designated = isFlat
      ? fields.map(([name, one]) => `.${name} = ${this.of(one, name)}`)
      : [];
    if (isFlat && !byPointer) return `${type}{${designated.join(", ")}}`;

    const variable = this.#draft.names.next(nounOf(type));
    this.#say(`${sourceName(type)} ${variable} = {${designated.join(", ")}};`);
    const zeroed = members.filter(([name]) =>
      /Dim\.[xyz]$/.test(name) && !fields.some(([given]) => given === name)
    ).map(([name]): [string, Value] => [name, ZERO]);
    for (const [name, one] of isFlat ? [] : [...fields, ...zeroed]) {
      if (one.kind !== "bytes") this.#say(`${variable}.${name} = ${this.of(one, name)};`);
      else {
        this.#piece.needs.push("<cstring>");
        const data = this.#draft.data(one.bytes);
        this.#say(`memcpy(${variable}.${name}, ${data}, ${one.bytes.length});`);
      }
    }
    return byPointer ? `&${variable}` : variable;
  }

  /** A kernel's argument, whose type decides how many bytes HIP copies. */
  #typed(type: ParameterType, value: Value): string {
    if (value.kind === "bytes") {
      const { bytes } = value;
      const name = this.#draft.names.next("value");
      const used = bytes.subarray(0, bytes.findLastIndex(Boolean) + 1);
      this.#piece.needs.push("<array>");
      this.#draft.spend(used.length);
      this.#say(
        `alignas(8) std::array<unsigned char, ${bytes.length}> ${name} = {${used.join(", ")}};`,
      );
      this.relocate(`${name}.data()`, bytes, [0, bytes.length]);
      return name;
    }
    if (type === "ptr") return value.kind === "null" ? "(void*)nullptr" : this.of(value);
    const cast = { bool: "bool", f32: "float", f64: "double" }[type as string] ??
      `${String(type).replace(/^u/, "uint").replace(/^i/, "int")}_t`;
    return `${cast}(${this.of(value)})`;
  }
}
