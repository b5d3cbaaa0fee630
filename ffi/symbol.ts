/** The shape of the generated symbol tables. */

import type { Scalar } from "./struct.ts";

/** How a value crosses the FFI: a scalar, the address of a view, or a struct by value. */
export type NativeType = Scalar | "buffer" | { readonly struct: readonly NativeType[] };

/** One function: what `Deno.dlopen` needs, and the declaration as C spells it. */
export interface HipSymbol {
  /** The FFI type of each parameter. */
  readonly parameters: readonly NativeType[];
  /** The FFI type of the result. */
  readonly result: NativeType | "void";
  /** The C type of the result, and the C type and name of each parameter. */
  readonly c: {
    readonly returns: string;
    readonly parameters: readonly (readonly [type: string, name: string])[];
  };
}

/** An entry for each function of an interface. */
export type SymbolTable<Api> = { readonly [Name in keyof Api]: HipSymbol };
