/** As much of libclang's C interface as the generator needs. */

import { existsSync } from "node:fs";
import { addressOf, cString, readCString } from "../../ffi/pointer.ts";

const CURSOR = { struct: ["i32", "i32", "u64", "u64", "u64"] } as const;
const TYPE = { struct: ["i32", "u64", "u64"] } as const;
const STRING = { struct: ["u64", "u32"] } as const;

const SYMBOLS = {
  clang_createIndex: { parameters: ["i32", "i32"], result: "pointer" },
  clang_parseTranslationUnit: {
    parameters: ["pointer", "buffer", "buffer", "i32", "buffer", "u32", "u32"],
    result: "pointer",
  },
  clang_getNumDiagnostics: { parameters: ["pointer"], result: "u32" },
  clang_getDiagnostic: { parameters: ["pointer", "u32"], result: "pointer" },
  clang_getDiagnosticSeverity: { parameters: ["pointer"], result: "i32" },
  clang_formatDiagnostic: { parameters: ["pointer", "u32"], result: STRING },
  clang_getCString: { parameters: [STRING], result: "u64" },
  clang_getTranslationUnitCursor: { parameters: ["pointer"], result: CURSOR },
  clang_visitChildren: { parameters: [CURSOR, "function", "pointer"], result: "u32" },
  clang_getCursorSpelling: { parameters: [CURSOR], result: STRING },
  clang_getCursorType: { parameters: [CURSOR], result: TYPE },
  clang_getCursorResultType: { parameters: [CURSOR], result: TYPE },
  clang_getTypedefDeclUnderlyingType: { parameters: [CURSOR], result: TYPE },
  clang_getEnumConstantDeclValue: { parameters: [CURSOR], result: "i64" },
  clang_getFieldDeclBitWidth: { parameters: [CURSOR], result: "i32" },
  clang_isCursorDefinition: { parameters: [CURSOR], result: "u32" },
  clang_Cursor_getMangling: { parameters: [CURSOR], result: STRING },
  clang_Cursor_getOffsetOfField: { parameters: [CURSOR], result: "i64" },
  clang_Cursor_isMacroFunctionLike: { parameters: [CURSOR], result: "u32" },
  clang_Cursor_Evaluate: { parameters: [CURSOR], result: "pointer" },
  clang_EvalResult_getKind: { parameters: ["pointer"], result: "i32" },
  clang_EvalResult_getAsLongLong: { parameters: ["pointer"], result: "i64" },
  clang_getTypeSpelling: { parameters: [TYPE], result: STRING },
  clang_getCanonicalType: { parameters: [TYPE], result: TYPE },
  clang_getPointeeType: { parameters: [TYPE], result: TYPE },
  clang_getArrayElementType: { parameters: [TYPE], result: TYPE },
  clang_getArraySize: { parameters: [TYPE], result: "i64" },
  clang_Type_getSizeOf: { parameters: [TYPE], result: "i64" },
  clang_Type_getAlignOf: { parameters: [TYPE], result: "i64" },
  clang_Type_visitFields: { parameters: [TYPE, "function", "pointer"], result: "u32" },
} as const;

/** The members of `CXCursorKind` in use. */
export const CursorKind = {
  Unexposed: 1,
  Struct: 2,
  Union: 3,
  Enum: 5,
  EnumConstant: 7,
  Function: 8,
  Variable: 9,
  Parameter: 10,
  Typedef: 20,
  LinkageSpec: 23,
  Macro: 501,
} as const;

/** The members of `CXTypeKind` in use. */
export const TypeKind = {
  Void: 2,
  Bool: 3,
  UnsignedLongLong: 11,
  Char: 13,
  LongLong: 19,
  Float: 21,
  Double: 22,
  Pointer: 101,
  Record: 105,
  Enum: 106,
  Function: 111,
  ConstantArray: 112,
} as const;

const CONTINUE = 1;
const INTEGER_RESULT = 1;
const SEVERITY_ERROR = 3;
const RECORD_MACROS = 0x01;
const SKIP_FUNCTION_BODIES = 0x40;

type Clang = Deno.DynamicLibrary<typeof SYMBOLS>["symbols"];
type Bytes = Uint8Array<ArrayBuffer>;

function text(clang: Clang, string: Bytes): string {
  return readCString(clang.clang_getCString(string));
}

function leadingInt(bytes: Bytes): number {
  return new DataView(bytes.buffer, bytes.byteOffset).getInt32(0, true);
}

/** Gathers the cursors that a libclang visitor is called with. */
function collect(clang: Clang, visit: (visitor: Deno.PointerObject) => void): Cursor[] {
  const found: Cursor[] = [];
  // Each kind of visitor takes the cursor first, and a callee may ignore later arguments.
  const visitor = new Deno.UnsafeCallback({ parameters: [CURSOR], result: "i32" }, (cursor) => {
    found.push(new Cursor(clang, cursor.slice()));
    return CONTINUE;
  });
  visit(visitor.pointer);
  visitor.close();
  return found;
}

/** A C++ type. */
export class Type {
  constructor(private readonly clang: Clang, private readonly bytes: Bytes) {}

  get kind(): number {
    return leadingInt(this.bytes);
  }
  get spelling(): string {
    return text(this.clang, this.clang.clang_getTypeSpelling(this.bytes));
  }
  /** The type with every typedef resolved. */
  get canonical(): Type {
    return new Type(this.clang, this.clang.clang_getCanonicalType(this.bytes));
  }
  get pointee(): Type {
    return new Type(this.clang, this.clang.clang_getPointeeType(this.bytes));
  }
  get element(): Type {
    return new Type(this.clang, this.clang.clang_getArrayElementType(this.bytes));
  }
  get length(): number {
    return Number(this.clang.clang_getArraySize(this.bytes));
  }
  /** `sizeof`, or a negative number for an incomplete type. */
  get size(): number {
    return Number(this.clang.clang_Type_getSizeOf(this.bytes));
  }
  get align(): number {
    return Number(this.clang.clang_Type_getAlignOf(this.bytes));
  }
  /** A record's members. An anonymous struct or union is a member with no name. */
  get fields(): Cursor[] {
    return collect(
      this.clang,
      (visit) => this.clang.clang_Type_visitFields(this.bytes, visit, null),
    );
  }
}

/** A declaration or a macro definition. */
export class Cursor {
  constructor(private readonly clang: Clang, private readonly bytes: Bytes) {}

  get kind(): number {
    return leadingInt(this.bytes);
  }
  get name(): string {
    const name = text(this.clang, this.clang.clang_getCursorSpelling(this.bytes));
    // Newer versions of libclang describe what has no name.
    return /\((anonymous|unnamed) /.test(name) ? "" : name;
  }
  /** The name that the linker sees. */
  get symbol(): string {
    return text(this.clang, this.clang.clang_Cursor_getMangling(this.bytes));
  }
  get type(): Type {
    return new Type(this.clang, this.clang.clang_getCursorType(this.bytes));
  }
  get resultType(): Type {
    return new Type(this.clang, this.clang.clang_getCursorResultType(this.bytes));
  }
  get underlyingType(): Type {
    return new Type(this.clang, this.clang.clang_getTypedefDeclUnderlyingType(this.bytes));
  }
  get children(): Cursor[] {
    return collect(this.clang, (visit) => this.clang.clang_visitChildren(this.bytes, visit, null));
  }
  get isDefinition(): boolean {
    return this.clang.clang_isCursorDefinition(this.bytes) !== 0;
  }
  get isFunctionLikeMacro(): boolean {
    return this.clang.clang_Cursor_isMacroFunctionLike(this.bytes) !== 0;
  }
  get enumValue(): number {
    return Number(this.clang.clang_getEnumConstantDeclValue(this.bytes));
  }
  get bitOffset(): number {
    return Number(this.clang.clang_Cursor_getOffsetOfField(this.bytes));
  }
  /** A bit-field's width, or -1 for any other member. */
  get bitWidth(): number {
    return this.clang.clang_getFieldDeclBitWidth(this.bytes);
  }
  /** A variable's initial value, if that is an integer constant. */
  get integerValue(): bigint | undefined {
    const result = this.clang.clang_Cursor_Evaluate(this.bytes);
    if (!result || this.clang.clang_EvalResult_getKind(result) !== INTEGER_RESULT) return undefined;
    return this.clang.clang_EvalResult_getAsLongLong(result);
  }
}

/** Parses C++ source into its top-level declarations and the errors found in it. */
export type Parser = (source: string) => { declarations: Cursor[]; errors: string[] };

/** ROCm's own libclang if it has one, then the newest that the distribution installed. */
export function findLibclang(include: string): string | undefined {
  const distribution = [...Deno.readDirSync("/usr/lib")]
    .filter(({ name }) => name.startsWith("llvm-"))
    .map(({ name }) => `/usr/lib/${name}/lib/libclang-${name.slice("llvm-".length)}.so.1`)
    .sort((a, b) => b.localeCompare(a, "en", { numeric: true }));
  return [`${include}/../llvm/lib/libclang.so`, ...distribution].find(existsSync);
}

/** Loads libclang, which will parse with the given command-line flags. */
export function loadParser(library: string, flags: readonly string[]): Parser {
  const clang = Deno.dlopen(library, SYMBOLS).symbols;
  const index = clang.clang_createIndex(0, 0);
  return (source) => {
    // One allocation holds every string, and is in use until the call returns.
    const strings = ["unit.cpp", ...flags, source];
    const block = cString(strings.join("\0"));
    const starts = [addressOf(block)];
    for (const string of strings) starts.push(starts.at(-1)! + BigInt(cString(string).length));
    const [start, end] = starts.slice(-2);
    const unit = clang.clang_parseTranslationUnit(
      index,
      block,
      BigUint64Array.from(starts.slice(1, -2)),
      flags.length,
      BigUint64Array.of(starts[0], start, end - start - 1n),
      1,
      RECORD_MACROS | SKIP_FUNCTION_BODIES,
    );
    if (!unit) throw new Error(`libclang could not start with the flags ${flags.join(" ")}`);

    const errors: string[] = [];
    for (let i = 0; i < clang.clang_getNumDiagnostics(unit); i++) {
      const diagnostic = clang.clang_getDiagnostic(unit, i);
      if (clang.clang_getDiagnosticSeverity(diagnostic) < SEVERITY_ERROR) continue;
      errors.push(text(clang, clang.clang_formatDiagnostic(diagnostic, 1)));
    }
    const root = new Cursor(clang, clang.clang_getTranslationUnitCursor(unit));
    return { declarations: withoutLinkageBlocks(root), errors };
  };
}

function withoutLinkageBlocks(parent: Cursor): Cursor[] {
  // Older versions of libclang report `extern "C"` as an unexposed declaration.
  return parent.children.flatMap((child) =>
    child.kind === CursorKind.LinkageSpec || child.kind === CursorKind.Unexposed
      ? withoutLinkageBlocks(child)
      : child
  );
}
