/** Decoding a call's arguments by their C types. */

import { ENUMS, type HipApi, STRUCTS, SYMBOLS } from "../../../ffi/hip/mod.ts";
import { bytesAt, bytesOf, readCString } from "../../../ffi/pointer.ts";
import { type Scalar, scalarSize, type StructLayout, unpack } from "../../../ffi/struct.ts";
import type { Fact } from "../../gpu/observer.ts";
import { parameterSize } from "../../gpu/kernel/arguments.ts";
import { Things } from "./things.ts";
import type { Value } from "./value.ts";

/** A call that is about to be made. */
export interface Call {
  readonly name: keyof HipApi;
  readonly args: readonly unknown[];
  /** Each parameter's name, and its argument. */
  readonly values: readonly (readonly [string, Value])[];
}

const NULL: Value = { kind: "null" };
const OPAQUE: Value = { kind: "opaque" };

/** The types that are plain numbers. Any other that is no struct or enum is a pointer or handle. */
const NUMBERS: Readonly<Record<string, Scalar>> = {
  "char": "i8",
  "unsigned char": "u8",
  "unsigned short": "u16",
  "int": "i32",
  "hipDevice_t": "i32",
  "unsigned int": "u32",
  "uint32_t": "u32",
  "size_t": "u64",
  "uint64_t": "u64",
  "unsigned long long": "u64",
  "float": "f32",
};
const KERNEL_ARGUMENTS = /^(kernelParams|args|params)$/;
const POINTER_ARRAYS = /^(extra|dsts|srcs|data)$|values$|_vals_/i;
const COUNT = /^p?num|count$/i;

/** Whether a C type points at memory, rather than being a handle. */
export function isPointer(type: string): boolean {
  return type.endsWith("void*") || type === "hipDeviceptr_t";
}

/** The layout of a C type that is a struct. */
export function layoutOf(type: string): StructLayout | undefined {
  return STRUCTS[type as keyof typeof STRUCTS];
}

function scalarOf(type: string): Scalar {
  return NUMBERS[type] ?? (type in ENUMS ? "i32" : "u64");
}

function readScalar(type: Scalar, bytes: Uint8Array, index = 0): number | bigint {
  const value = { offset: index * scalarSize(type), type, c: "" };
  return unpack({ size: 0, align: 1, fields: { value } }, bytes).value;
}

function textIn(bytes: Uint8Array): Value {
  const end = bytes.indexOf(0);
  return { kind: "text", text: new TextDecoder().decode(end < 0 ? bytes : bytes.subarray(0, end)) };
}

/** Decodes the calls to one runtime, and learns from each what it made and freed. */
export class Decoder {
  readonly things: Things = new Things();

  /** Learns the types of a kernel's parameters. */
  learn(fact: Fact): void {
    if (fact.kind !== "kernel") return;
    const kernel = this.things.handle("hipFunction_t", fact.handle);
    if (kernel) kernel.signature = fact.signature;
  }

  /** Reads the arguments. It never throws, since a bad call is HIP's to refuse. */
  decode(name: keyof HipApi, args: readonly unknown[]): Call {
    const values = SYMBOLS[name].c.parameters.map(([, parameter], i): [string, Value] => {
      try {
        return [parameter, this.#argument(name, args, i)];
      } catch {
        return [parameter, OPAQUE];
      }
    });
    return { name, args, values };
  }

  /** What a call wrote, by the index of the parameter. */
  outputs(call: Call, result: unknown): Map<number, Value> {
    const outputs = new Map<number, Value>();
    // An update that is refused still writes the reason.
    if (result !== 0 && call.name !== "hipGraphExecUpdate") return outputs;
    if (/^hip(Host)?Free/.test(call.name)) this.things.free(BigInt(call.args[0] as bigint ?? 0));
    call.values.forEach(([, value], i) => {
      try {
        if (value.kind === "out") outputs.set(i, this.#output(call, value, i));
      } catch {
        outputs.set(i, OPAQUE);
      }
    });
    return outputs;
  }

  /** A pointer, by the memory that it is in. */
  pointer(address: bigint, readOnly = false): Value {
    if (address === 0n) return NULL;
    const thing = this.things.memory(address);
    if (!thing) return { kind: "address", type: "void*", address };
    return { kind: "thing", thing, offset: Number(address - thing.address), readOnly };
  }

  #scalar(type: string, name: string, value: number | bigint): Value {
    if (type in ENUMS) return { kind: "enum", type, value: Number(value) };
    if (type in NUMBERS || typeof value === "number" && !/_t$|\*$/.test(type)) {
      return { kind: "number", value, hex: name === "value" && Number.isInteger(Number(value)) };
    }
    const address = BigInt(value);
    if (address === 0n) return NULL;
    // A kernel node takes its kernel as a plain pointer.
    if (name === "func" && type === "void*") return this.#scalar("hipFunction_t", "", address);
    if (isPointer(type)) return this.pointer(address, /^src/.test(name) || /^const/.test(type));
    const thing = this.things.handle(type, address);
    return thing ? { kind: "thing", thing, offset: 0 } : { kind: "address", type, address };
  }

  #argument(name: keyof HipApi, args: readonly unknown[], i: number): Value {
    const { parameters, c } = SYMBOLS[name];
    const [[declared, parameter], arg] = [c.parameters[i], args[i]];
    if (typeof parameters[i] === "object") return this.#struct(declared, arg as Uint8Array, false);
    if (parameters[i] !== "buffer") {
      const isNumeric = typeof arg === "number" || typeof arg === "bigint";
      return isNumeric ? this.#scalar(declared, parameter, arg) : OPAQUE;
    }
    if (arg === null) return NULL;

    const bytes = arg instanceof ArrayBuffer ? new Uint8Array(arg) : bytesOf(arg as Uint8Array);
    const constant = /^const [^*]*\*$/.test(declared);
    const type = declared.slice(constant ? "const ".length : 0, -1);
    if (type === "char") {
      return constant ? textIn(bytes) : { kind: "out", type, count: bytes.length };
    }
    if (type === "void*" && KERNEL_ARGUMENTS.test(parameter)) {
      return this.#arguments(BigInt(args[0] as bigint), () => bytes);
    }
    if (type === "void*" && POINTER_ARRAYS.test(parameter)) return OPAQUE;
    if (layoutOf(type)) {
      if (!constant && /Get|Malloc/.test(name)) return { kind: "out", type };
      return /(Array|List|_list)$/.test(parameter) && !/^p?Allocate/.test(parameter)
        ? OPAQUE
        : this.#struct(type, bytes, true);
    }

    const count = this.#count(name, args, i, bytes.length / scalarSize(scalarOf(type)));
    const given = constant || type === "const char*" && count !== undefined;
    if (given) return count === undefined ? OPAQUE : this.#list(type, bytes, count);
    // Arrays that a call fills come with their room, which it reads and then overwrites.
    const room = COUNT.test(parameter) && args.slice(0, i).some(ArrayBuffer.isView);
    const read = room || /Destroy|Exchange/.test(name);
    const initial = read ? this.#scalar(type, "", readScalar(scalarOf(type), bytes)) : undefined;
    return { kind: "out", type, count, initial };
  }

  /** The length of an array parameter, which a neighbour gives. A view may be shorter than that. */
  #count(
    name: keyof HipApi,
    args: readonly unknown[],
    i: number,
    most: number,
  ): number | undefined {
    const { parameters } = SYMBOLS[name].c;
    const at = name.startsWith("hiprtc")
      ? parameters.findIndex(([, other], j) => j < i && COUNT.test(other))
      : parameters.findIndex(([type], j) => j > i && type !== parameters[i][0]);
    if (at < 0 || !/^p?num/i.test(parameters[at][1]) || args[at] === null) return undefined;
    const count = ArrayBuffer.isView(args[at]) ? readScalar("u64", bytesOf(args[at])) : args[at];
    return Math.min(Number(count), Math.floor(most));
  }

  #list(type: string, bytes: Uint8Array, length: number, known = true): Value {
    const items = Array.from({ length }, (_, i): Value => {
      const item = readScalar(scalarOf(type), bytes, i);
      if (type === "const char*") return { kind: "text", text: readCString(item as bigint) };
      if (!known) this.things.addHandle(type, item as bigint);
      return this.#scalar(type, "", item);
    });
    return { kind: "list", type, items };
  }

  #struct(type: string, from: ArrayBufferView, byPointer: boolean): Value {
    const layout = layoutOf(type)!;
    const members = unpack(layout, from) as Record<string, number | bigint | Uint8Array>;
    const fields = Object.entries(members).flatMap(([name, member]): [string, Value][] => {
      const { c } = layout.fields[name];
      if (member instanceof Uint8Array) {
        if (!member.some(Boolean)) return [];
        return [[name, { kind: "bytes", bytes: member.slice() }]];
      }
      if (!member && !(c in ENUMS && !name.includes("."))) return [];
      if (c !== "void**") return [[name, this.#scalar(c, name, member)]];
      const read = (length: number): Uint8Array => bytesAt(member as bigint, length);
      const isArguments = KERNEL_ARGUMENTS.test(name);
      return [[name, isArguments ? this.#arguments(members.func as bigint, read) : OPAQUE]];
    });
    return { kind: "struct", type, fields, byPointer };
  }

  #arguments(kernel: bigint, read: (byteLength: number) => Uint8Array): Value {
    const signature = this.things.handle("hipFunction_t", kernel)?.signature;
    if (!signature) return OPAQUE;
    const pointers = read(8 * signature.length);
    const items = signature.map((type, i): [typeof type, Value] => {
      const bytes = bytesAt(readScalar("u64", pointers, i) as bigint, parameterSize(type));
      if (typeof type === "object") return [type, { kind: "bytes", bytes: bytes.slice() }];
      if (type === "ptr") return [type, this.pointer(readScalar("u64", bytes) as bigint)];
      const value = readScalar(type === "bool" ? "u8" : type, bytes);
      return [type, { kind: "number", value, hex: type === "u8" }];
    });
    return { kind: "arguments", items };
  }

  #output(call: Call, { type, count }: Value & { kind: "out" }, i: number): Value {
    const { name, args, values } = call;
    const bytes = bytesOf(args[i] as ArrayBufferView);
    if (type === "char") return /Code|Bitcode/.test(name) ? OPAQUE : textIn(bytes);
    if (count !== undefined) {
      // The nodes of a capture are first seen here, and may be where destroyed ones were.
      return this.#list(type, bytes, this.#count(name, args, i, count)!, !/GetNodes/.test(name));
    }
    if (layoutOf(type)) {
      if (name === "hipMalloc3D") this.#allocated(call, readScalar("u64", bytes) as bigint);
      return this.#struct(type, bytes, true);
    }
    const value = readScalar(scalarOf(type), bytes);
    if (type === "const char*") return { kind: "text", text: readCString(value as bigint) };
    const isNew = typeof value === "bigint" && value !== 0n && !(type in NUMBERS) &&
      !/Destroy/.test(name) && !/error/i.test(values[i][0]);
    if (isNew && isPointer(type)) this.#allocated(call, value);
    else if (isNew) this.things.addHandle(type, value);
    return this.#scalar(type, "", value);
  }

  #allocated({ name, args, values }: Call, address: bigint): void {
    if (!/alloc/i.test(name) && this.things.allocation(address)) return;
    const size = (parameter: RegExp, word = 0): number => {
      const arg = args[values.findIndex(([one]) => parameter.test(one))] ?? 0;
      return Number(ArrayBuffer.isView(arg) ? readScalar("u64", bytesOf(arg), word) : arg);
    };
    const byteLength = name === "hipMalloc3D"
      ? size(/^pitched/, 1) * size(/^extent/, 1) * size(/^extent/, 2)
      : size(/^pitch$/) * size(/^height$/) || size(/^(size|sizeBytes|bytes)$/);
    this.things.addAllocation(address, byteLength, /Host|Managed/.test(name));
  }
}
