/** Binds native functions one at a time, because binding all of HIP's takes 50 ms. */

import type { NativeType } from "./symbol.ts";

/** What `Deno.dlopen` needs to know of a function. */
export interface NativeSignature {
  readonly parameters: readonly NativeType[];
  readonly result: NativeType | "void";
}

/** Binds one function. A `nonblocking` one runs on Deno's thread pool, and returns a promise. */
export function bind(
  path: string,
  name: string,
  { parameters, result }: NativeSignature,
  nonblocking = false,
): unknown {
  return Deno.dlopen(path, { [name]: { parameters, result, nonblocking } }).symbols[name];
}

/**
 * A table in which each name starts as a getter on the prototype. Its first use shadows that with
 * what `resolve` gives, so that later calls pass through no JavaScript of ours.
 */
export function lazyTable<Table extends object>(
  names: readonly string[],
  resolve: (name: keyof Table & string) => unknown,
): Table {
  const unbound = {};
  const table: Table = Object.create(unbound);
  for (const name of names as (keyof Table & string)[]) {
    Object.defineProperty(unbound, name, {
      enumerable: true,
      get: () => define(table, name, resolve(name)),
      // Without this, an object that wraps the table could not override a name that is unbound.
      set(value: unknown) {
        define(this, name, value);
      },
    });
  }
  return table;
}

function define(target: object, name: string, value: unknown): unknown {
  Object.defineProperty(target, name, {
    value,
    enumerable: true,
    writable: true,
    configurable: true,
  });
  return value;
}

interface Arguments {
  u8: number;
  u16: number;
  u32: number;
  i32: number;
  u64: bigint;
  buffer: ArrayBufferView | null;
}

type ParameterLists = Record<string, readonly (keyof Arguments)[]>;
type ArgumentsOf<S extends ParameterLists[string]> = { -readonly [I in keyof S]: Arguments[S[I]] };

/** The functions that a table of parameter types describes. Each returns a status. */
export type Functions<Table extends ParameterLists> = {
  readonly [Name in keyof Table]: (...args: ArgumentsOf<Table[Name]>) => number;
};

/** A {@linkcode lazyTable} of functions that return a status. */
export function bindLazily<Table extends ParameterLists>(
  library: () => string,
  table: Table,
): Functions<Table> {
  return lazyTable(
    Object.keys(table),
    (name) => bind(library(), name, { parameters: table[name], result: "i32" }),
  );
}
