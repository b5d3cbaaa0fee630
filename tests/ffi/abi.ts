/** Compares the generated tables with `hip-abi.json`, an independent description of HIP's ABI. */

import type { HipSymbol, NativeType, StructLayout } from "../../ffi/hip/mod.ts";
import { scalarSize } from "../../ffi/struct.ts";

type Versioned<T> = T & { differs?: (T & { versions: string[] })[] };

interface AbiSignature {
  ret: [c: string, ffi: string];
  params: [name: string, c: string, ffi: string][];
}

interface AbiStruct {
  size: number;
  align: number;
  fields: [name: string, offset: number, size: number, c: string, ffi: string][];
}

interface AbiEnum {
  values: Record<string, number>;
  versions: string[];
  differs?: {
    versions: string[];
    changed: Record<string, number>;
    added: Record<string, number>;
    absent: string[];
  }[];
}

export interface Abi {
  about: { versions: string[] };
  functions: Record<string, Versioned<AbiSignature> & { exported: string[]; declared: string[] }>;
  structs: Record<string, Versioned<AbiStruct> & { versions: string[] }>;
  enums: Record<string, AbiEnum>;
  constants: Record<string, Versioned<{ value: number }> & { first: string }>;
}

export interface Tables {
  symbols: Record<string, HipSymbol>;
  structs: Record<string, StructLayout>;
  enums: Record<string, Record<string, number>>;
  constants: Record<string, number | bigint>;
}

/** The description, which lies outside the repository and so may be absent. */
export function readAbi(): Abi | undefined {
  try {
    return JSON.parse(
      Deno.readTextFileSync(new URL("../../../shared/hip-abi.json", import.meta.url)),
    );
  } catch (error) {
    if (!(error instanceof Deno.errors.NotFound)) throw error;
  }
}

/** An entry as it is in one version. */
export function inVersion<T>(entry: Versioned<T>, version: string): T {
  return entry.differs?.find(({ versions }) => versions.includes(version)) ?? entry;
}

/** Each disagreement between the tables and the description of their version, as a line of text. */
export function disagreements(tables: Tables, abi: Abi, version: string): string[] {
  const found: string[] = [];
  const compare = (what: string, actual: unknown, expected: unknown) => {
    const [a, b] = [actual, expected].map((value) => JSON.stringify(value));
    if (a !== b) found.push(`${what}: ${a}, expected ${b}`);
  };
  const compareAll = (what: string, actual: object, expected: object) => {
    const [a, b] = [actual, expected].map((members) => new Map(Object.entries(members)));
    for (const key of new Set([...a.keys(), ...b.keys()])) {
      compare(`${what}${key}`, a.get(key), b.get(key));
    }
  };

  const functions = Object.entries(abi.functions).filter(([name, { exported, declared }]) =>
    name.startsWith("hip") && (exported.includes("6.3.3") || declared.includes(version))
  );
  compareAll(
    "",
    mapValues(Object.entries(tables.symbols), ({ result, parameters }) => [result, ...parameters]),
    mapValues(functions, (entry) => {
      const { ret, params } = inVersion(entry, version);
      const parameters = params.map(([, c, ffi]) =>
        pointsAtData(c) ? "buffer" : nativeType(ffi, abi, version)
      );
      return [nativeType(ret[1], abi, version), ...parameters];
    }),
  );

  for (const name of namesIn(tables.structs, abi.structs, version)) {
    if (!tables.structs[name] || !abi.structs[name]) {
      found.push(`${name}: only one side has this struct`);
      continue;
    }
    const { size, align, fields } = tables.structs[name];
    const expected = inVersion(abi.structs[name], version);
    compare(`${name} size and alignment`, [size, align], [expected.size, expected.align]);
    compareAll(
      `${name}.`,
      mapValues(Object.entries(fields), ({ offset, type, count, bits }) => [
        offset,
        scalarSize(type) * (count ?? 1),
        bits ? `bits:${bits.join(":")}` : count ? `${type}[${count}]` : type,
      ]),
      Object.fromEntries(leaves(name, abi, version)),
    );
  }

  for (const name of namesIn(tables.enums, abi.enums, version)) {
    const members = abi.enums[name] ? enumMembers(abi.enums[name], version) : {};
    const ours = name.startsWith("anonymous:") ? tables.constants : tables.enums[name] ?? {};
    // An enum that was described only from an older header may have gained members since.
    const isComplete = ours !== tables.constants &&
      abi.enums[name]?.versions.includes(version) !== false;
    if (isComplete) compareAll(`${name}.`, ours, members);
    else for (const key in members) compare(`${name}.${key}`, ours[key], members[key]);
  }

  const order = abi.about.versions;
  for (const [name, entry] of Object.entries(abi.constants)) {
    if (order.indexOf(entry.first) > order.indexOf(version)) continue;
    compare(name, Number(tables.constants[name]), inVersion(entry, version).value);
  }
  return found;
}

function mapValues<T>(entries: [string, T][], convert: (value: T) => unknown): object {
  return Object.fromEntries(entries.map(([key, value]) => [key, convert(value)]));
}

function namesIn(ours: object, theirs: Record<string, { versions: string[] }>, version: string) {
  const described = Object.keys(theirs).filter((name) => theirs[name].versions.includes(version));
  return new Set([...Object.keys(ours), ...described]);
}

function pointsAtData(c: string): boolean {
  return c.endsWith("*") && !/^(const )?void\*$/.test(c);
}

function widened(ffi: string): string {
  return ffi.replace(/^(pointer|usize)/, "u64");
}

function nativeType(ffi: string, abi: Abi, version: string): NativeType {
  if (!ffi.startsWith("struct:")) return widened(ffi) as NativeType;
  return {
    struct: leaves(ffi.slice("struct:".length), abi, version).flatMap(([, [, , member]]) => {
      const [type, count = "1"] = member.split(/[[\]]/);
      return Array(Number(count)).fill(type);
    }),
  };
}

type Leaf = [name: string, [offset: number, size: number, ffi: string]];

/** A struct's members, with those of nested structs under dotted names. */
export function leaves(struct: string, abi: Abi, version: string): Leaf[] {
  return inVersion(abi.structs[struct], version).fields.flatMap(([name, offset, size, , ffi]) =>
    ffi.startsWith("struct:")
      ? leaves(ffi.slice("struct:".length), abi, version)
        .map(([inner, [at, ...rest]]): Leaf => [`${name}.${inner}`, [offset + at, ...rest]])
      : [[name, [offset, size, widened(ffi)]] satisfies Leaf]
  );
}

function enumMembers({ values, differs }: AbiEnum, version: string): Record<string, number> {
  const change = differs?.find(({ versions }) => versions.includes(version));
  const members = { ...values, ...change?.changed, ...change?.added };
  for (const name of change?.absent ?? []) delete members[name];
  return members;
}
