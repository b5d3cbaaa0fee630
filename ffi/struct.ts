/** Reads and writes C structs by their generated layouts. */

/** How a scalar is stored. Pointers, handles and `size_t` are `u64`; enums are `i32`. */
export type Scalar = "u8" | "i8" | "u16" | "i16" | "u32" | "i32" | "u64" | "i64" | "f32" | "f64";

/** One member of a struct. */
export interface Field {
  /** Bytes from the start of the outermost struct. */
  readonly offset: number;
  /** How the member, or each element of an array, is stored. */
  readonly type: Scalar;
  /** The C spelling of the type, or of an array's elements. */
  readonly c: string;
  /** The length of an inline array, which is read and written as raw bytes. */
  readonly count?: number;
  /** The first bit and the width of a bit-field within the 32-bit word at `offset`. */
  readonly bits?: readonly [number, number];
}

/** A struct or union. Members of nested structs have dotted names, such as `extent.width`. */
export interface StructLayout {
  /** `sizeof`. */
  readonly size: number;
  /** `alignof`. */
  readonly align: number;
  /** The members, in order. */
  readonly fields: Readonly<Record<string, Field>>;
}

/** The members of a struct as JavaScript values. */
export type StructValues<L extends StructLayout> = {
  -readonly [K in keyof L["fields"]]: L["fields"][K] extends { count: number } ? Uint8Array
    : L["fields"][K]["type"] extends "u64" | "i64" ? bigint
    : number;
};

const ACCESSORS = {
  u8: "Uint8",
  i8: "Int8",
  u16: "Uint16",
  i16: "Int16",
  u32: "Uint32",
  i32: "Int32",
  u64: "BigUint64",
  i64: "BigInt64",
  f32: "Float32",
  f64: "Float64",
} as const;

/** The bytes that a scalar occupies. */
export function sizeOf(type: Scalar): number {
  return Number(type.slice(1)) / 8;
}

/** Builds a struct. Members that are left out are zero. */
export function pack<L extends StructLayout>(
  layout: L,
  values: Partial<StructValues<L>>,
): Uint8Array<ArrayBuffer> {
  const bytes = new Uint8Array(layout.size);
  const view = new DataView(bytes.buffer);
  for (const [name, value] of Object.entries(values)) {
    if (!Object.hasOwn(layout.fields, name)) throw new TypeError(`No struct member "${name}"`);
    const { offset, type, count, bits } = layout.fields[name];
    if (count !== undefined) {
      bytes.subarray(offset, offset + count * sizeOf(type)).set(value);
    } else if (bits) {
      const shifted = (value % 2 ** bits[1]) << bits[0];
      view.setUint32(offset, view.getUint32(offset, true) | shifted, true);
    } else {
      view[`set${ACCESSORS[type]}`](offset, value as never, true);
    }
  }
  return bytes;
}

/** Reads every member of a struct. */
export function unpack<L extends StructLayout>(layout: L, from: ArrayBufferView): StructValues<L> {
  const view = new DataView(from.buffer, from.byteOffset, from.byteLength);
  const values: Record<string, number | bigint | Uint8Array> = {};
  for (const [name, { offset, type, count, bits }] of Object.entries(layout.fields)) {
    if (count !== undefined) {
      values[name] = new Uint8Array(from.buffer, from.byteOffset + offset, count * sizeOf(type));
    } else if (bits) {
      values[name] = (view.getUint32(offset, true) >>> bits[0]) % 2 ** bits[1];
    } else {
      values[name] = view[`get${ACCESSORS[type]}`](offset, true);
    }
  }
  return values as StructValues<L>;
}
