/** Decoded arguments as C++ expressions. */

import { formatHex } from "../../gpu/format.ts";
import type { ParameterType } from "../../gpu/kernel/arguments.ts";
import { isPointer, nounOf, structOf } from "../trace/c_types.ts";
import type { Decoder } from "../trace/decode.ts";
import type { HipObject } from "../trace/registry.ts";
import { numeral, type Value } from "../trace/value.ts";
import { enumerator, sourceName } from "./headers.ts";
import type { Statement, Transcript } from "./statement.ts";
import type { Stretch } from "./stretches.ts";
import { quote } from "./text.ts";

/** An argument has no spelling in C++. */
export class Inexpressible extends Error {}

/** The type of every variable that points at memory. */
export const POINTER = "unsigned char*";

const EMPTY_CALLBACKS: Readonly<Record<string, string>> = {
  hipHostFn_t: "[](void*) {}",
  hipStreamCallback_t: "[](hipStream_t, hipError_t, void*) {}",
};

const ZERO: Value = { kind: "number", value: 0 };

/** Nothing is mapped this low, so a value below it is a plain number or one of HIP's constants. */
const LOWEST_ADDRESS = 0x10000n;

/** A place so many bytes on. */
export function plus(pointer: string, offset: number): string {
  return `${pointer} + ${offset}`;
}

/** A few bytes as an initializer. */
export function braced(bytes: Iterable<number>): string {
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

/** Spells values for one statement, and adds to it the lines that they need first. */
export class Expressions {
  /** Whether it has met a pointer to memory that the program does not have. */
  metUnknownMemory = false;
  /** Whether it has met a JavaScript function. */
  metCallback = false;
  /** The memory whose address it has put into data. */
  readonly relocated: HipObject[] = [];
  readonly #transcript: Transcript;
  readonly #decoder: Decoder;
  readonly #statement: Statement;
  #locals = 0;

  constructor(transcript: Transcript, decoder: Decoder, statement: Statement) {
    this.#transcript = transcript;
    this.#decoder = decoder;
    this.#statement = statement;
  }

  /** A handle, or a place in memory. */
  place({ name, noun, memory }: HipObject, offset = 0): string {
    if (!name) throw new Inexpressible(`a ${noun} that the toolkit's own checks made`);
    return memory ? plus(name, offset) : name;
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
      case "object":
        return this.place(value.object, value.offset);
      case "cast":
        return `uint64_t(${this.of(value.pointer)})`;
      case "address":
        return this.#address(value, name);
      case "struct":
        return this.#struct(value);
      case "list": {
        const items = value.items.map((item) => this.of(item));
        const rest = items.length > 0 ? `[] = {${items.join(", ")}}` : "[1]{}";
        return this.local(value.type, `${nounOf(value.type)}s`, rest);
      }
      case "arguments":
        return this.#arguments(value);
      default:
        throw new Inexpressible("an argument that cannot be decoded");
    }
  }

  /** Declares the variable that a call writes. Gives its name, and the argument. */
  out({ type, count, initial }: Value & { kind: "out" }, parameter: string): [string, string] {
    const declare = (noun: string, as: string, length?: number): string =>
      this.#transcript.declare(this.#statement, noun, as, length);
    const isHandle = /^hip/.test(type) && type !== "hipDevice_t" && !isPointer(type);
    const word = parameter.replace(/^p(?=[A-Z])|_out$/g, "").replace(/^./, (c) => c.toLowerCase());
    const noun = isHandle ? nounOf(type) : word;
    if (count !== undefined && !type.endsWith("*")) {
      const name = declare(isHandle ? `${noun}s` : noun, type, count || 1);
      return [name, name];
    }
    if (isPointer(type)) {
      const name = declare("buffer", POINTER);
      return [name, `(void**)&${name}`];
    }
    const name = declare(noun, sourceName(type));
    if (initial) this.#say(`${name} = ${this.of(initial)};`);
    return [name, `&${name}`];
  }

  /** Corrects the addresses in `to`, which has these bytes. `name` may name their memory first. */
  relocate(to: string, bytes: Uint8Array, stretch?: Stretch, name?: (of: HipObject) => void): void {
    const { registry } = this.#decoder;
    for (const [at, address] of registry.addressesIn(bytes, ...stretch ?? [])) {
      const block = registry.memory(address)!;
      name?.(block);
      if (!block.name) {
        this.#lack("Data holds the address of memory that the program does not have.");
        continue;
      }
      this.relocated.push(block);
      const pointer = this.place(block, Number(address - block.address));
      this.#say(`put_address(${plus(to, at)}, ${pointer});`);
    }
  }

  /** Declares a variable that only this statement uses, and gives its name. */
  local(type: string, noun: string, initializer: string): string {
    const name = `${noun}$${this.#locals++}`;
    this.#say(`${type} ${name}${initializer};`);
    return name;
  }

  #say(line: string): void {
    this.#statement.lines.push(line);
  }

  #lack(text: string): void {
    this.#statement.gaps.push({ lacks: "work", text });
  }

  #address({ type, address }: Value & { kind: "address" }, name: string): string {
    if (type in EMPTY_CALLBACKS) {
      this.metCallback = true;
      return EMPTY_CALLBACKS[type];
    }
    if (address >= LOWEST_ADDRESS && name !== "userData") this.metUnknownMemory = true;
    return `(${type})0x${address.toString(16)}`;
  }

  #struct({ type, fields, byPointer }: Value & { kind: "struct" }): string {
    const given = new Map(fields);
    const members = Object.entries(structOf(type)!.fields);
    // dim3 has a constructor, so its members cannot be designated, and they start at 1.
    const dim3 = (prefix: string): string =>
      `dim3(${
        ["x", "y", "z"].map((axis) => this.of(given.get(prefix + axis) ?? ZERO)).join(", ")
      })`;
    if (type === "dim3") return dim3("");

    const hasUnion = members.some(([, { offset }], i) => offset <= members[i - 1]?.[1].offset);
    const isAssigned = ([name, { kind }]: [string, Value]): boolean =>
      !/Dim\.[xyz]$/.test(name) && (hasUnion || kind === "bytes" || name.includes("."));
    const designated = members.flatMap(([name]) => {
      if (/^\w+Dim\.x$/.test(name)) return `.${name.slice(0, -2)} = ${dim3(name.slice(0, -1))}`;
      const one = given.get(name);
      const isHere = one && !name.includes(".") && !isAssigned([name, one]);
      return isHere ? `.${name} = ${this.of(one, name)}` : [];
    });
    const nestedDims = members.flatMap(([name]) => /^(.+\.\w+Dim)\.x$/.exec(name)?.[1] ?? []);
    const assigned = fields.filter(isAssigned);
    const initializer = `{${designated.join(", ")}}`;
    if (!byPointer && assigned.length === 0) return type + initializer;

    const noun = /Para?ms$/.test(type) ? "params" : nounOf(type);
    const variable = this.local(sourceName(type), noun, ` = ${initializer}`);
    for (const name of nestedDims.filter((name) => given.has(`${name}.x`))) {
      this.#say(`${variable}.${name} = ${dim3(`${name}.`)};`);
    }
    for (const [name, one] of assigned) {
      this.#say(
        one.kind === "bytes"
          ? `memcpy(${variable}.${name}, ${this.#transcript.data(one.bytes)}, ${one.bytes.length});`
          : `${variable}.${name} = ${this.of(one, name)};`,
      );
    }
    return byPointer ? `&${variable}` : variable;
  }

  #arguments({ items, address }: Value & { kind: "arguments" }): string {
    const { registry } = this.#decoder;
    const block = registry.memory(address);
    if (block?.memory === "lent" && block.name && block.address === address) {
      if (registry.allocation(address) !== block) {
        this.#lack("Arguments that HIP lent are used after a call that may have freed them.");
      }
      return `(void**)${block.name}`;
    }
    const words = items.map(([type, one]) =>
      (type === "u32" || type === "i32") && one.kind === "number"
        ? BigInt.asUintN(32, BigInt(one.value))
        : 0n
    );
    const joins = (low: bigint, high: bigint): unknown =>
      low && registry.memoryIfAddress(high << 32n | low);
    if (
      words.some((word, i) => i > 0 && (joins(word, words[i - 1]) || joins(words[i - 1], word)))
    ) {
      this.#lack("A kernel takes an address as two 32-bit numbers, which are not corrected.");
    }
    return `arguments(${items.map(([type, one]) => this.#typed(type, one)).join(", ")})`;
  }

  /** A kernel's argument, whose type decides how many bytes HIP copies. */
  #typed(type: ParameterType, value: Value): string {
    if (value.kind === "bytes") {
      const { bytes } = value;
      const used = bytes.subarray(0, bytes.findLastIndex(Boolean) + 1);
      this.#transcript.spend(used.length);
      const array = `alignas(8) std::array<unsigned char, ${bytes.length}>`;
      const name = this.local(array, "value", ` = {${used.join(", ")}}`);
      this.relocate(`${name}.data()`, bytes);
      return name;
    }
    if (value.kind === "null") return "(void*)nullptr";
    // Where the run's two addresses for it were the same, the program's may differ.
    if (value.kind === "object" && value.object.mapped) {
      const { name, offset } = value.object.mapped;
      if (value.offset >= offset) return plus(name, value.offset - offset);
    }
    if (type === "ptr" || value.kind === "cast") return this.of(value);
    const cast = { bool: "bool", f32: "float", f64: "double" }[type as string] ??
      `${String(type).replace(/^u/, "uint").replace(/^i/, "int")}_t`;
    return `${cast}(${this.of(value)})`;
  }
}
