/** What the C types in HIP's generated tables stand for. */

import { ENUMS, STRUCTS } from "../../../ffi/hip/mod.ts";
import { type Scalar, scalarSize, type StructLayout, unpack } from "../../../ffi/struct.ts";

/** The types that are plain numbers. Any other that is no struct or enum is a pointer or handle. */
export const NUMBERS: Readonly<Record<string, Scalar>> = {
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

const NOUNS: Readonly<Record<string, string>> = {
  hipFunction_t: "kernel",
  hipGraphExec_t: "exec",
  hipGraphNode_t: "node",
};

/** A type as a word: `hipStream_t` gives `stream`. */
export function nounOf(type: string): string {
  const word = type.replace(/^(hiprtc|hip|HIP)_?|(_const)?_t(R\d+)?$/g, "");
  return NOUNS[type] ?? (/[a-z]/.test(word) ? word[0].toLowerCase() + word.slice(1) : "params");
}

/** Whether a type points at memory, rather than being a handle. */
export function isPointer(type: string): boolean {
  return type.endsWith("void*") || type === "hipDeviceptr_t";
}

/** The layout of a type that is a struct. */
export function structOf(type: string): StructLayout | undefined {
  return STRUCTS[type as keyof typeof STRUCTS];
}

/** How a type that is no struct is stored. */
export function scalarOf(type: string): Scalar {
  return NUMBERS[type] ?? (type in ENUMS ? "i32" : "u64");
}

/** One element of an array of scalars. */
export function readScalar(type: Scalar, from: ArrayBufferView, index = 0): number | bigint {
  const value = { offset: index * scalarSize(type), type, c: "" };
  return unpack({ size: 0, align: 1, fields: { value } }, from).value;
}
