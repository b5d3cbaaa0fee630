/** Binds functions that return a status, each on its first use. */

interface Arguments {
  u8: number;
  u16: number;
  u32: number;
  i32: number;
  u64: bigint;
  buffer: ArrayBufferView | null;
}

type Signature = readonly (keyof Arguments)[];
type ArgumentsOf<S extends Signature> = { -readonly [I in keyof S]: Arguments[S[I]] };

/** The functions that a table of parameter types describes. */
export type Functions<Table extends Record<string, Signature>> = {
  readonly [Name in keyof Table]: (...args: ArgumentsOf<Table[Name]>) => number;
};

/** Makes a table whose members become Deno's own functions when first read. */
export function bindLazily<Table extends Record<string, Signature>>(
  library: () => string,
  table: Table,
): Functions<Table> {
  const binders = {};
  const bound = Object.create(binders);
  for (const [name, parameters] of Object.entries(table)) {
    Object.defineProperty(binders, name, {
      get(): unknown {
        const { symbols } = Deno.dlopen(library(), { [name]: { parameters, result: "i32" } });
        Object.defineProperty(bound, name, { value: symbols[name] });
        return symbols[name];
      },
    });
  }
  return bound;
}
