import assert from "node:assert/strict";
import { HEADER_VERSION } from "../../ffi/hip/mod.ts";
import { findLibclang, loadParser } from "../../tools/generate/libclang.ts";
import { emit } from "../../tools/generate/emit.ts";
import { readModel } from "../../tools/generate/model.ts";
import { HIP_HEADERS } from "../ffi/claims.ts";
import { ROOT, script, temporaryFolder } from "../support.ts";

const libclang = findLibclang("/opt/rocm/include");
// soft-gpu's hipcc comes with libclang, so there these tests cannot go missing unnoticed.
const ignore = libclang === undefined && Deno.env.get("SOFT_GPU_HIPCC") !== "1";

const HEADER = `
  #define HIP_VERSION_MAJOR 9
  #define HIP_VERSION_MINOR 2
  #define hipFlag (1u << 31)
  #define hipSpecial ((hipThing_t)2)
  #define hipText "not a number"
  typedef struct Thing* hipThing_t;
  typedef enum { hipFirst = 3, hipSecond } hipKind;
  #define hipOldKind hipKind
  #define HIP_OLD_SECOND hipSecond
  typedef struct hipPair_st { char a; unsigned long b; } hipPair;
  struct hipOuter { int low : 3, high : 2; union { hipPair pair; short list[3]; }; };
  /** A comment of the header's. */
  extern "C" hipKind hipCall(hipThing_t thing, hipThing_t* out, const void* in, hipPair pair, bool);
  hipKind hipCall(int overload);
  static inline int hipHelper() { return 0; }`;

Deno.test("the generator describes a header as the compiler sees it", { ignore }, () => {
  const model = readModel(loadParser(libclang!, []), HEADER);
  assert.equal(model.version, "9.2");
  assert.deepEqual([...model.constants], [["hipFlag", 2 ** 31], ["hipSpecial", 2n]]);
  assert.deepEqual([...model.enums], [["hipOldKind", { HIP_OLD_SECOND: 4 }], ["hipKind", {
    hipFirst: 3,
    hipSecond: 4,
  }]]);
  assert.deepEqual([...model.functions.keys()], ["hipCall"]);
  assert.deepEqual(
    model.functions.get("hipCall")!.parameters,
    ["u64", "buffer", "u64", { struct: ["i8", "u64"] }, "u8"],
  );
  assert.deepEqual([...model.structs.keys()], ["hipPair", "hipOuter"]);
  assert.deepEqual(model.structs.get("hipOuter"), {
    size: 24,
    align: 8,
    fields: {
      low: { offset: 0, type: "u32", c: "int", bits: [0, 3] },
      high: { offset: 0, type: "u32", c: "int", bits: [3, 2] },
      "pair.a": { offset: 8, type: "i8", c: "char" },
      "pair.b": { offset: 16, type: "u64", c: "unsigned long" },
      list: { offset: 8, type: "i16", c: "short", count: 3 },
    },
  });

  const text = emit(model).get("runtime.ts")!;
  assert.match(text, /in_: bigint, pair: Uint8Array, arg4: number\): number;/);
  assert.doesNotMatch(text, /A comment/);
});

Deno.test("the generator stops at a header that does not compile", { ignore }, () => {
  assert.throws(() => readModel(loadParser(libclang!, []), "hipUnknown x;"), /hipUnknown/);
});

Deno.test("ffi/hip is what the generator makes of its version's headers", {
  ignore: ignore || HIP_HEADERS?.version !== HEADER_VERSION,
}, async () => {
  using folder = temporaryFolder();
  const { code, stderr } = await script("tools/generate.ts", [
    HIP_HEADERS.include,
    "--out",
    folder.path,
  ]);
  assert.equal(code, 0, stderr);
  const filesIn = (path) =>
    new Map(
      Array.from(
        Deno.readDirSync(path),
        ({ name }) => [name, Deno.readTextFileSync(`${path}/${name}`)],
      ),
    );
  const [made, kept] = [filesIn(folder.path), filesIn(`${ROOT}ffi/hip`)];
  const differing = [...new Set([...made.keys(), ...kept.keys()])].filter((name) =>
    made.get(name) !== kept.get(name)
  );
  assert.deepEqual(differing, [], `Run \`deno task generate\`, and commit ${differing.join(", ")}`);
});
