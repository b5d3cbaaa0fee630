/** Decoding a call's arguments by their C types. */

import { ENUMS, type HipApi, SYMBOLS } from "../../../ffi/hip/mod.ts";
import { bytesOf, readCString } from "../../../ffi/pointer.ts";
import { scalarSize, unpack } from "../../../ffi/struct.ts";
import { parameterSize } from "../../gpu/kernel/arguments.ts";
import type { Fact } from "../../gpu/observer.ts";
import { isPointer, NUMBERS, readScalar, scalarOf, structOf } from "./c_types.ts";
import { Registry } from "./registry.ts";
import { type Traits, traitsOf } from "./traits.ts";
import { OPAQUE, type Value } from "./value.ts";

/** A call that is about to be made. */
export interface Call {
  readonly name: keyof HipApi;
  readonly traits: Traits;
  readonly args: readonly unknown[];
  /** Each parameter's name, and its argument. */
  readonly values: readonly (readonly [string, Value])[];
}

const NULL: Value = { kind: "null" };
/** The names that HIP gives an array of pointers to a kernel's arguments. */
const KERNEL_ARGUMENTS = ["kernelParams", "args", "params"];
/** How the name of an array's length begins. */
const COUNT = /^p?num/i;

const { getArrayBuffer } = Deno.UnsafePointerView;

/** Memory at an address. Unlike `bytesAt`, it tells no observer. */
export function peek(address: bigint, byteLength: number): Uint8Array {
  if (byteLength === 0) return new Uint8Array();
  const pointer = Deno.UnsafePointer.create(address)!;
  return new Uint8Array(getArrayBuffer(pointer, byteLength));
}

/** The C string at the start of some bytes. */
export function textIn(bytes: Uint8Array): Value {
  const end = bytes.indexOf(0);
  return { kind: "text", text: new TextDecoder().decode(end < 0 ? bytes : bytes.subarray(0, end)) };
}

/** The length of an array parameter, which a neighbour gives. A view may be shorter than that. */
export function lengthOf(
  { name, args }: Pick<Call, "name" | "args">,
  i: number,
  most: number,
): number | undefined {
  const { parameters, returns } = SYMBOLS[name].c;
  // hiprtc puts a length before its arrays, and HIP after them.
  const at = returns === "hiprtcResult"
    ? parameters.findIndex(([, other], j) => j < i && COUNT.test(other))
    : parameters.findIndex(([type], j) => j > i && type !== parameters[i][0]);
  if (at < 0 || !COUNT.test(parameters[at][1]) || args[at] === null) return undefined;
  const count = ArrayBuffer.isView(args[at]) ? readScalar("u64", args[at]) : args[at];
  return Math.min(Number(count), Math.floor(most));
}

/** Decodes the calls to one runtime. */
export class Decoder {
  readonly registry: Registry;

  constructor(registry: Registry = new Registry()) {
    this.registry = registry;
  }

  /** Learns the types of a kernel's parameters. */
  learn(fact: Fact): void {
    if (fact.kind !== "kernel") return;
    const kernel = this.registry.handle("hipFunction_t", fact.handle);
    if (kernel) kernel.signature = fact.signature;
  }

  /** Reads the arguments. It never throws, since a bad call is HIP's to refuse. */
  decode(name: keyof HipApi, args: readonly unknown[]): Call {
    const call = { name, traits: traitsOf(name), args };
    const values = SYMBOLS[name].c.parameters.map(([, parameter], i): [string, Value] => {
      try {
        return [parameter, this.#argument(call, i)];
      } catch {
        return [parameter, OPAQUE];
      }
    });
    return { ...call, values };
  }

  /** A pointer, by the memory that it is in. */
  pointer(address: bigint, readOnly = false): Value {
    if (address === 0n) return NULL;
    const object = this.registry.memory(address);
    if (!object) return { kind: "address", type: "void*", address };
    return { kind: "object", object, offset: Number(address - object.address), readOnly };
  }

  /** `name` is the parameter's or the member's. */
  scalar(type: string, name: string, value: number | bigint): Value {
    if (type in ENUMS) return { kind: "enum", type, value: Number(value) };
    if (type in NUMBERS || typeof value === "number" && !/_t$|\*$/.test(type)) {
      const hex = name === "value" && Number.isInteger(Number(value));
      return type === "size_t" ? { kind: "number", value } : this.#number(value, hex);
    }
    const address = BigInt(value);
    if (address === 0n) return NULL;
    // A kernel node takes its kernel as a plain pointer.
    if (name === "func" && type === "void*") return this.scalar("hipFunction_t", "", address);
    if (isPointer(type)) return this.pointer(address, /^src/.test(name) || /^const/.test(type));
    const object = this.registry.handle(type, address);
    return object ? { kind: "object", object, offset: 0 } : { kind: "address", type, address };
  }

  list(type: string, bytes: Uint8Array, length: number): Value {
    const items = Array.from({ length }, (_, i): Value => {
      const item = readScalar(scalarOf(type), bytes, i);
      return type === "const char*"
        ? { kind: "text", text: readCString(item as bigint) }
        : this.scalar(type, "", item);
    });
    return { kind: "list", type, items };
  }

  struct(type: string, from: ArrayBufferView, byPointer: boolean): Value {
    const layout = structOf(type)!;
    const members = unpack(layout, from) as Record<string, number | bigint | Uint8Array>;
    const fields = Object.entries(members).flatMap(([name, member]): [string, Value][] => {
      const { c } = layout.fields[name];
      if (member instanceof Uint8Array) {
        return member.some(Boolean) ? [[name, { kind: "bytes", bytes: member.slice() }]] : [];
      }
      if (!member && !(c in ENUMS && !name.includes("."))) return [];
      if (c !== "void**") return [[name, this.scalar(c, name, member)]];
      const isArguments = KERNEL_ARGUMENTS.includes(name);
      return [[name, isArguments ? this.#arguments(members.func, member as bigint) : OPAQUE]];
    });
    return { kind: "struct", type, fields, byPointer };
  }

  /** An integer that holds an address has to follow its memory, as a pointer does. */
  #number(value: number | bigint, hex: boolean): Value {
    const isAddress = typeof value === "bigint" && this.registry.memoryIfAddress(value);
    return isAddress
      ? { kind: "cast", pointer: this.pointer(value) }
      : { kind: "number", value, hex };
  }

  #argument(call: Omit<Call, "values">, i: number): Value {
    const { name, args, traits } = call;
    const { parameters, c } = SYMBOLS[name];
    const [[declared, parameter], arg] = [c.parameters[i], args[i]];
    if (typeof parameters[i] === "object") return this.struct(declared, arg as Uint8Array, false);
    if (parameters[i] !== "buffer") {
      const isNumeric = typeof arg === "number" || typeof arg === "bigint";
      return isNumeric ? this.scalar(declared, parameter, arg) : OPAQUE;
    }
    if (arg === null) return NULL;
    if (traits.opaque?.includes(parameter)) return OPAQUE;

    const bytes = arg instanceof ArrayBuffer ? new Uint8Array(arg) : bytesOf(arg as Uint8Array);
    const constant = /^const [^*]*\*$/.test(declared);
    const type = declared.slice(constant ? "const ".length : 0, -1);
    const read = constant || traits.reads?.includes(parameter);
    if (type === "char") return read ? textIn(bytes) : { kind: "out", type, count: bytes.length };
    if (type === "void*" && KERNEL_ARGUMENTS.includes(parameter)) {
      const address = Deno.UnsafePointer.value(Deno.UnsafePointer.of(bytes as BufferSource));
      return this.#arguments(args[0], address, bytes);
    }
    // A texture reference is the runtime's own, and is changed where it lies.
    if (type === "textureReference") return OPAQUE;
    if (structOf(type)) return read ? this.struct(type, bytes, true) : { kind: "out", type };

    const count = lengthOf(call, i, bytes.length / scalarSize(scalarOf(type)));
    if (read || type === "const char*" && count !== undefined) {
      return count === undefined ? OPAQUE : this.list(type, bytes, count);
    }
    // Arrays that a call fills come with their room, which it reads and then overwrites.
    const room = COUNT.test(parameter) && args.slice(0, i).some(ArrayBuffer.isView);
    const initial = room || traits.exchanges?.includes(parameter)
      ? this.scalar(type, "", readScalar(scalarOf(type), bytes))
      : undefined;
    return { kind: "out", type, count, initial };
  }

  #arguments(kernel: unknown, address: bigint, given?: Uint8Array): Value {
    const signature = this.registry.handle("hipFunction_t", BigInt(kernel as bigint))?.signature;
    if (!signature) return OPAQUE;
    const pointers = given ?? peek(address, 8 * signature.length);
    const items = signature.map((type, i): [typeof type, Value] => {
      const bytes = peek(readScalar("u64", pointers, i) as bigint, parameterSize(type));
      if (typeof type === "object") return [type, { kind: "bytes", bytes: bytes.slice() }];
      if (type === "ptr") return [type, this.pointer(readScalar("u64", bytes) as bigint)];
      return [type, this.#number(readScalar(type === "bool" ? "u8" : type, bytes), type === "u8")];
    });
    return { kind: "arguments", items, address };
  }
}
