/** Kernel arguments: their declared types, their range checks and their packing. */

import { addressOf, bytesOf } from "../../../ffi/pointer.ts";
import { type Scalar, scalarSize } from "../../../ffi/struct.ts";
import type { Device } from "../device.ts";
import type { Allocation } from "../memory/allocation.ts";
import { spanOf } from "../memory/span.ts";
import type { Memory } from "../memory/views.ts";
import { describe, notA, notInRange, requireInteger } from "../validate.ts";

/** A parameter's type: a pointer, a `bool`, a number, or a struct of so many bytes by value. */
export type ParameterType = "ptr" | "bool" | Scalar | { readonly bytes: number };

/** What may be passed for a parameter. */
export type Argument<T extends ParameterType> = T extends "ptr" ? Memory | null
  : T extends "bool" ? boolean
  : T extends "u64" | "i64" ? number | bigint
  : T extends Scalar ? number
  : ArrayBufferView;

/** The arguments that a signature takes. */
export type Arguments<S extends readonly ParameterType[]> = {
  -readonly [I in keyof S]: Argument<S[I]>;
};

type Writer = (view: DataView, at: number, value: unknown, name: string, device: Device) => void;

function write64(view: DataView, at: number, value: unknown, name: string, min: bigint): void {
  if (typeof value === "number" && Number.isSafeInteger(value) && (value >= 0 || min < 0n)) {
    view.setUint32(at, value >>> 0, true);
    view.setInt32(at + 4, Math.floor(value / 2 ** 32), true);
    return;
  }
  const max = min + 0xffff_ffff_ffff_ffffn;
  if (typeof value === "bigint" && value >= min && value <= max) {
    return view.setBigUint64(at, value, true);
  }
  if (typeof value !== "number" || !Number.isInteger(value) || value < min || value > max) {
    throw notInRange(name, value, min, max);
  }
  throw new RangeError(`${name} is too large to be exact as a number. Pass a bigint`);
}

function float(name: string, value: unknown): number {
  if (typeof value !== "number") throw notA(name, "a number", value);
  return value;
}

const WRITERS: Record<Exclude<ParameterType, object>, Writer> = {
  ptr: (view, at, value, name, device) =>
    view.setBigUint64(at, value === null ? 0n : spanOf(value, name).addressOn(device), true),
  bool(view, at, value, name) {
    if (typeof value !== "boolean") throw notA(name, "true or false", value);
    view.setUint8(at, +value);
  },
  u8: (view, at, value, name) => view.setUint8(at, requireInteger(name, value, 0, 0xff)),
  i8: (view, at, value, name) => view.setInt8(at, requireInteger(name, value, -0x80, 0x7f)),
  u16: (view, at, value, name) => view.setUint16(at, requireInteger(name, value, 0, 0xffff), true),
  i16: (view, at, value, name) =>
    view.setInt16(at, requireInteger(name, value, -0x8000, 0x7fff), true),
  u32: (view, at, value, name) =>
    view.setUint32(at, requireInteger(name, value, 0, 0xffffffff), true),
  i32: (view, at, value, name) =>
    view.setInt32(at, requireInteger(name, value, -0x80000000, 0x7fffffff), true),
  u64: (view, at, value, name) => write64(view, at, value, name, 0n),
  i64: (view, at, value, name) => write64(view, at, value, name, -0x8000_0000_0000_0000n),
  f32(view, at, value, name) {
    if (Number.isFinite(value) && !Number.isFinite(Math.fround(value as number))) {
      throw new RangeError(`${name} is too large for f32: ${value}`);
    }
    view.setFloat32(at, float(name, value), true);
  },
  f64: (view, at, value, name) => view.setFloat64(at, float(name, value), true),
};

function structWriter(bytes: Uint8Array, size: number): Writer {
  return (_view, at, value, name) => {
    if (!ArrayBuffer.isView(value)) throw notA(name, "a typed array", value);
    if (value.byteLength !== size) {
      throw new RangeError(`${name} must have ${size} bytes, not ${value.byteLength}`);
    }
    bytes.set(value instanceof Uint8Array ? value : bytesOf(value), at);
  };
}

/** An integer that is declared as another type of its size has to mean the same in both. */
function scalarWriter(declared: keyof typeof WRITERS, actual: ParameterType = declared): Writer {
  const write = WRITERS[declared];
  if (actual === declared || typeof actual === "object" || actual === "ptr") return write;
  if (declared === "ptr" || declared === "bool") return write;
  return (view, at, value, name, device) => {
    write(view, at, value, name, device);
    const asActual = `${name}, which the kernel takes as ${actual},`;
    if (actual === "bool") requireInteger(asActual, value, 0, 1);
    else WRITERS[actual](view, at, value, asActual, device);
  };
}

/** The bytes that a parameter occupies. Throws if it is not a type. */
export function parameterSize(type: ParameterType): number {
  if (typeof type === "object" && type !== null) return requireInteger("bytes", type.bytes, 1);
  if (!Object.hasOwn(WRITERS, type)) {
    const known = Object.keys(WRITERS).join(", ");
    throw new TypeError(`${describe(type)} is not a parameter type. Use ${known} or { bytes }`);
  }
  return type === "ptr" ? 8 : type === "bool" ? 1 : scalarSize(type);
}

/** One kernel's arguments in native memory. HIP copies them during each call, so it is reused. */
export class ArgumentBlock {
  /** HIP's `kernelParams`: a pointer to each argument. */
  readonly pointers: BigUint64Array;
  readonly address: bigint;
  /** The arguments that were last set. */
  readonly bytes: Uint8Array;
  readonly #kernel: string;
  readonly #device: Device;
  readonly #view: DataView;
  readonly #slots: { write: Writer; at: number; name: string }[] = [];

  /** `actual` is the signature as the compiler gave it, if it did. */
  constructor(
    device: Device,
    kernel: string,
    signature: readonly ParameterType[],
    actual?: readonly ParameterType[],
  ) {
    const strides = signature.map((type) => Math.ceil(parameterSize(type) / 16) * 16);
    const bytes = this.bytes = new Uint8Array(strides.reduce((sum, stride) => sum + stride, 16));
    this.pointers = new BigUint64Array(signature.length + 1);
    this.address = addressOf(this.pointers);
    this.#kernel = kernel;
    this.#device = device;
    this.#view = new DataView(bytes.buffer);
    let at = 0;
    signature.forEach((type, i) => {
      const write = typeof type === "object"
        ? structWriter(bytes, type.bytes)
        : scalarWriter(type, actual?.[i]);
      this.#slots.push({ write, at, name: `Argument ${i + 1} of ${kernel}` });
      this.pointers[i] = addressOf(bytes) + BigInt(at);
      at += strides[i];
    });
  }

  /** Checks and stores the arguments. */
  set(values: readonly unknown[]): void {
    const slots = this.#slots;
    if (values.length !== slots.length) {
      throw new TypeError(`${this.#kernel} takes ${slots.length} arguments, not ${values.length}`);
    }
    for (let i = 0; i < slots.length; i++) {
      const { write, at, name } = slots[i];
      write(this.#view, at, values[i], name, this.#device);
    }
  }

  /** The allocations among arguments that have been checked. */
  allocationsIn(values: readonly unknown[]): Allocation[] {
    return values
      .filter((value, i) => value !== null && this.#slots[i].write === WRITERS.ptr)
      .map((value) => spanOf(value).allocation);
  }
}
