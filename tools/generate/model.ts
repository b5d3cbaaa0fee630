/** Turns what clang parsed into plain descriptions of HIP's functions, types and constants. */

import type { Field, Scalar, StructLayout } from "../../ffi/struct.ts";
import type { HipSymbol, NativeType } from "../../ffi/symbol.ts";
import { type Cursor, CursorKind, type Parser, type Type, TypeKind } from "./libclang.ts";

/** Everything that the tables are written from. */
export interface Model {
  /** The headers' major and minor version, such as `7.1`. */
  version: string;
  functions: Map<string, HipSymbol>;
  structs: Map<string, StructLayout>;
  enums: Map<string, Record<string, number>>;
  /** A constant of pointer type is a bigint, as its parameters are. */
  constants: Map<string, number | bigint>;
}

const HIP_NAME = /^(hip|HIP(?!_VERSION)|dim3$|textureReference$)/;

/** Describes the HIP declarations in a translation unit. */
export function readModel(parse: Parser, source: string): Model {
  const { declarations, errors } = parse(source);
  if (errors.length > 0) throw new Error(`The headers do not compile:\n${errors.join("\n")}`);
  const ofKind = (...kinds: number[]) => declarations.filter(({ kind }) => kinds.includes(kind));

  const macros = ofKind(CursorKind.Macro)
    .filter((macro) => HIP_NAME.test(macro.name) && !macro.isFunctionLikeMacro)
    .map((macro) => macro.name);
  const version = evaluate(parse, source, ["HIP_VERSION_MAJOR", "HIP_VERSION_MINOR"]).constants;
  const model: Model = {
    version: [...version.values()].join("."),
    functions: new Map(),
    structs: new Map(),
    ...evaluate(parse, source, [...new Set(macros)]),
  };

  for (const declaration of ofKind(CursorKind.Function)) {
    // Inline helpers and C++ overloads have no symbol of their own name.
    const { name } = declaration;
    if (name.startsWith("hip") && declaration.symbol === name && !declaration.isDefinition) {
      model.functions.set(name, signature(declaration));
    }
  }

  // A type goes by its first typedef, since that is the name which the functions use.
  const typedefs = new Map(
    ofKind(CursorKind.Typedef).reverse()
      .map((typedef) => [typedef.underlyingType.canonical.spelling, typedef.name]),
  );
  for (const declaration of ofKind(CursorKind.Struct, CursorKind.Union, CursorKind.Enum)) {
    if (!declaration.isDefinition) continue;
    const type = declaration.type.canonical;
    const name = typedefs.get(type.spelling) ?? declaration.name;
    if (declaration.kind === CursorKind.Enum) {
      const members = declaration.children
        .filter(({ kind }) => kind === CursorKind.EnumConstant)
        .map((member) => [member.name, member.enumValue] as const);
      if (HIP_NAME.test(name)) model.enums.set(name, Object.fromEntries(members));
      else {for (const [key, value] of members) {
          if (HIP_NAME.test(key)) model.constants.set(key, value);
        }}
    } else if (HIP_NAME.test(name)) {
      const fields = Object.fromEntries(flatten(type, "", 0));
      model.structs.set(name, { size: type.size, align: type.align, fields });
    }
  }
  return model;
}

/**
 * Has clang work out each macro, and keeps those that turn out to be integers or pointers. The only
 * macro to name an enum is an enum too, of the macros of that type, as hiprtc.h has them.
 */
function evaluate(
  parse: Parser,
  source: string,
  macros: string[],
): Pick<Model, "constants" | "enums"> {
  const probes = macros.map((name) =>
    `auto type_${name} = (${name});\nconst long long value_${name} = (long long)(${name});\n` +
    `extern ${name} instance_${name};`
  );
  const variables = new Map(
    parse([source, ...probes].join("\n")).declarations
      .filter(({ kind }) => kind === CursorKind.Variable)
      .map((variable) => [variable.name, variable]),
  );
  const typeOf = (variable: string) => variables.get(variable)?.type.canonical;
  const enumNames = Map.groupBy(
    macros.filter((name) => typeOf(`instance_${name}`)?.kind === TypeKind.Enum),
    (name) => typeOf(`instance_${name}`)?.spelling,
  );
  const constants: Model["constants"] = new Map();
  const enums: Model["enums"] = new Map();
  for (const name of macros) {
    const value = variables.get(`value_${name}`)?.integerValue;
    const { kind, spelling } = typeOf(`type_${name}`) ?? {};
    if (value === undefined || kind === TypeKind.Float || kind === TypeKind.Double) continue;
    const [owner, rival] = enumNames.get(spelling) ?? [];
    if (owner && !rival) enums.set(owner, { ...enums.get(owner), [name]: Number(value) });
    else constants.set(name, kind === TypeKind.Pointer ? value : Number(value));
  }
  return { constants, enums };
}

function signature(declaration: Cursor): HipSymbol {
  const parameters = declaration.children.filter(({ kind }) => kind === CursorKind.Parameter);
  const { resultType } = declaration;
  return {
    parameters: parameters.map(({ type }) => takesView(type) ? "buffer" : byValue(type)),
    result: resultType.canonical.kind === TypeKind.Void ? "void" : byValue(resultType),
    c: {
      returns: spell(resultType),
      parameters: parameters.map(({ type, name }, index) => [spell(type), name || `arg${index}`]),
    },
  };
}

/** Whether a parameter points at data that the caller lays out. Handles are typedefs, so do not. */
function takesView(type: Type): boolean {
  if (type.kind !== TypeKind.Pointer) return false;
  const { kind, size } = type.pointee.canonical;
  return kind !== TypeKind.Void && kind !== TypeKind.Function && size > 0;
}

function byValue(type: Type): NativeType {
  const { canonical } = type;
  if (canonical.kind !== TypeKind.Record) return scalar(type);
  const { fields } = canonical;
  if (fields.some((field, index) => field.bitWidth >= 0 || (index > 0 && field.bitOffset === 0))) {
    throw new Error(`Deno cannot pass ${type.spelling} by value: it has a union or a bit-field`);
  }
  return {
    struct: fields.flatMap(({ type }) =>
      type.kind === TypeKind.ConstantArray
        ? Array.from({ length: type.length }, () => byValue(type.element))
        : [byValue(type)]
    ),
  };
}

function scalar(type: Type): Scalar {
  const { kind, size } = type.canonical;
  const sized = (letter: string) => `${letter}${size * 8}` as Scalar;
  if (kind === TypeKind.Pointer) return "u64";
  if (kind === TypeKind.Float || kind === TypeKind.Double) return sized("f");
  if (kind >= TypeKind.Bool && kind <= TypeKind.UnsignedLongLong) return sized("u");
  if (kind === TypeKind.Enum || (kind >= TypeKind.Char && kind <= TypeKind.LongLong)) {
    return sized("i");
  }
  throw new Error(`No FFI type for ${type.spelling}`);
}

/** Lists the scalars and arrays of scalars inside a value, under dotted names. */
function flatten(type: Type, path: string, offset: number): [string, Field][] {
  const { canonical } = type;
  if (canonical.kind === TypeKind.Record) {
    return canonical.fields.flatMap(({ name, type, bitOffset, bitWidth }): [string, Field][] => {
      const inner = [path, name].filter(Boolean).join(".");
      if (bitWidth < 0) return flatten(type, inner, offset + bitOffset / 8);
      const word = offset + Math.floor(bitOffset / 32) * 4;
      return [[inner, {
        offset: word,
        type: "u32",
        c: spell(type),
        bits: [bitOffset % 32, bitWidth],
      }]];
    });
  }
  if (canonical.kind !== TypeKind.ConstantArray) {
    return [[path, { offset, type: scalar(type), c: spell(type) }]];
  }
  const { element, length } = type.kind === TypeKind.ConstantArray ? type : canonical;
  if (element.canonical.kind !== TypeKind.Record) {
    return [[path, { offset, type: scalar(element), c: spell(element), count: length }]];
  }
  return Array.from(
    { length },
    (_, i) => flatten(element, `${path}[${i}]`, offset + i * element.size),
  )
    .flat();
}

function spell(type: Type): string {
  return type.spelling.replace(/\b(struct|union|enum) /g, "").replaceAll(" *", "*");
}
