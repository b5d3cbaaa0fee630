/** A decoded argument, which the trace prints and the export writes as C++. */

import { ENUMS } from "../../../ffi/hip/mod.ts";
import type { ParameterType } from "../../gpu/kernel/arguments.ts";
import type { HipObject } from "./registry.ts";

/** Each `type` is as C spells it. */
export type Value =
  | { kind: "null" }
  | { kind: "number"; value: number | bigint; hex?: boolean }
  | { kind: "enum"; type: string; value: number }
  | { kind: "text"; text: string }
  | { kind: "bytes"; bytes: Uint8Array }
  /** A handle, or a place in known memory, which the callee may write unless it is `readOnly`. */
  | { kind: "object"; object: HipObject; offset: number; readOnly?: boolean }
  /** An integer that is an address in known memory. */
  | { kind: "cast"; pointer: Value }
  /** A pointer or a handle that no call is known to have made. */
  | { kind: "address"; type: string; address: bigint }
  /** The members that are not zero. */
  | { kind: "struct"; type: string; fields: [string, Value][]; byPointer: boolean }
  | { kind: "list"; type: string; items: Value[] }
  /** A kernel's arguments, and where the array of pointers to them is. */
  | { kind: "arguments"; items: [ParameterType, Value][]; address: bigint }
  /** Room for the callee to write one `type`, or `count` of them. */
  | { kind: "out"; type: string; count?: number; initial?: Value }
  /** What cannot be decoded. */
  | { kind: "opaque" };

export const OPAQUE: Value = { kind: "opaque" };

/** The name that a value has in an enum. */
export function memberOf(type: string, value: number): string | undefined {
  const members: Readonly<Record<string, number>> = ENUMS[type as keyof typeof ENUMS];
  return Object.keys(members).find((name) => members[name] === value);
}

/** A number, in the base that suits it. */
export function numeral({ value, hex }: { value: number | bigint; hex?: boolean }): string {
  if (Object.is(value, -0)) return "-0";
  return hex && value > 9 ? `0x${value.toString(16)}` : String(value);
}

/** The handles and the places in known memory that a value holds. */
export function objectsIn(value: Value): (Value & { kind: "object" })[] {
  switch (value.kind) {
    case "object":
      return [value];
    case "cast":
      return objectsIn(value.pointer);
    case "list":
      return value.items.flatMap(objectsIn);
    case "struct":
      return value.fields.flatMap(([, member]) => objectsIn(member));
    case "arguments":
      return value.items.flatMap(([, item]) => objectsIn(item));
    default:
      return [];
  }
}
