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

// The names are spelled out, since joining one at each use would cost more than the access.
const ACCESSORS = {
  u8: { get: "getUint8", set: "setUint8" },
  i8: { get: "getInt8", set: "setInt8" },
  u16: { get: "getUint16", set: "setUint16" },
  i16: { get: "getInt16", set: "setInt16" },
  u32: { get: "getUint32", set: "setUint32" },
  i32: { get: "getInt32", set: "setInt32" },
  u64: { get: "getBigUint64", set: "setBigUint64" },
  i64: { get: "getBigInt64", set: "setBigInt64" },
  f32: { get: "getFloat32", set: "setFloat32" },
  f64: { get: "getFloat64", set: "setFloat64" },
} as const;

/** The bytes that a scalar occupies. */
export function scalarSize(type: Scalar): number {
  return Number(type.slice(1)) / 8;
}

/** Builds a struct. Members that are left out are zero. */
export function pack<L extends StructLayout>(
  layout: L,
  values: Partial<StructValues<L>>,
): Uint8Array<ArrayBuffer> {
  const view = new DataView(new ArrayBuffer(layout.size));
  const bytes = new Uint8Array(view.buffer);
  for (const name of Object.keys(values)) {
    const value = values[name];
    if (!Object.hasOwn(layout.fields, name)) throw new TypeError(`No struct member "${name}"`);
    const { offset, type, count, bits } = layout.fields[name];
    if (count !== undefined) {
      bytes.subarray(offset, offset + count * scalarSize(type)).set(value as Uint8Array);
    } else if (bits) {
      const shifted = (value as number % 2 ** bits[1]) << bits[0];
      view.setUint32(offset, view.getUint32(offset, true) | shifted, true);
    } else {
      view[ACCESSORS[type].set](offset, value as never, true);
    }
  }
  return bytes;
}

/** Reads every member of a struct. */
export function unpack<L extends StructLayout>(layout: L, from: ArrayBufferView): StructValues<L> {
  const view = new DataView(from.buffer, from.byteOffset, from.byteLength);
  const values: Record<string, number | bigint | Uint8Array> = {};
  for (const name of Object.keys(layout.fields)) {
    const { offset, type, count, bits } = layout.fields[name];
    if (count !== undefined) {
      values[name] = new Uint8Array(
        from.buffer,
        from.byteOffset + offset,
        count * scalarSize(type),
      );
    } else if (bits) {
      values[name] = (view.getUint32(offset, true) >>> bits[0]) % 2 ** bits[1];
    } else {
      values[name] = view[ACCESSORS[type].get](offset, true);
    }
  }
  return values as StructValues<L>;
}
