/** The generated tables, judged by a compiler other than the one that made them. */

import assert from "node:assert/strict";
import { loadAmd } from "../../../ffi/amd/mod.ts";
import { HipVersion } from "../../../ffi/amd/versions.ts";
import * as constants from "../../../ffi/hip/constants.ts";
import { ENUMS, HEADER_VERSION, STRUCTS, SYMBOLS } from "../../../ffi/hip/mod.ts";
import { scalarSize } from "../../../ffi/struct.ts";
import { ROOT, SOFT_GPU } from "../../support.ts";
import { HAS_CXX, HIP_HEADERS, refute } from "../claims.ts";

// Read as C, the main header has no overloads, so that each name is one function.
const AS_C = `
#define __HIP_PLATFORM_AMD__
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <stdbool.h>
#undef __cplusplus
#include <hip/hip_runtime_api.h>
#include <hip/hiprtc.h>`;

function sizeOf(type) {
  if (!type.struct) return scalarSize(type);
  return type.struct.map(sizeOf).reduce((end, size) => {
    const align = Math.min(size, 8);
    return Math.ceil(end / align) * align + size;
  }, 0);
}

function signature(name, { result, parameters }) {
  const spell = (type) => type.struct ? `record<${sizeOf(type)}>` : type.replace("void", "none");
  return `takes<${[result, ...parameters].map(spell)}>(${name})`;
}

function layout(name, { size, align, fields }) {
  return [
    `sizeof(${name}) == ${size} && alignof(${name}) == ${align}`,
    ...Object.entries(fields).filter(([, { bits }]) => !bits).map(([member, field]) =>
      `offsetof(${name}, ${member}) == ${field.offset} && ` +
      `sizeof(((${name}*)0)->${member}) == ${scalarSize(field.type) * (field.count ?? 1)}`
    ),
  ];
}

const present = HAS_CXX && HIP_HEADERS;

Deno.test("the compiler confirms each size, offset and value, and refutes a wrong one", {
  ignore: !present || HIP_HEADERS.version !== HEADER_VERSION,
}, async () => {
  const values = [constants, ...Object.values(ENUMS)].flatMap((members) => Object.entries(members));
  const claims = [
    ...Object.entries(STRUCTS).flatMap(([name, struct]) => layout(name, struct)),
    ...values.filter(([, value]) => typeof value === "number")
      .map(([name, value]) => `(long long)(${name}) == ${value}`),
  ];
  const planted = layout("hipPos", {
    size: 32,
    align: 8,
    fields: { y: { offset: 4, type: "u64" }, z: { offset: 16, type: "u32" } },
  });
  // hip_ext.h uses this, and only a HIP compiler is shown its declaration.
  const header = `template <int, class... A> void pArgs(A...);
    #include "${ROOT}tools/generate/api.h"`;
  const found = await refute(HIP_HEADERS.include, header, [...claims, ...planted]);
  assert.deepEqual(found, { wrong: planted, unknown: [] });
  assert.ok(claims.length > 1500);
});

Deno.test("a function is refused wherever this version's ABI is not the tables'", {
  ignore: !present,
}, async () => {
  const [major, minor] = HIP_HEADERS.version.split(".").map(Number);
  const runtime = new HipVersion(major * 10_000_000 + minor * 100_000);
  if (SOFT_GPU) assert.ok(loadAmd().runtimeVersion.startsWith(`${HIP_HEADERS.version}.`));
  const accepted = Object.entries(SYMBOLS)
    .filter(([name, symbol]) => !runtime.releaseNeededFor(name, symbol));
  const structs = new Set(
    accepted.flatMap(([, { c }]) => c.parameters.map(([type]) => type.replace(/^const |\*$/g, ""))),
  );
  const claims = [
    ...accepted.map(([name, symbol]) => signature(name, symbol)),
    // Later versions found a use for reserved bytes or a longer union, and moved nothing.
    ...[...structs].filter((name) => STRUCTS[name]).flatMap((name) => layout(name, STRUCTS[name]))
      .filter((claim) => !/reserved|hipLaunchAttributeValue/.test(claim)),
  ];
  const planted = signature("hipMemsetD8", { result: "i32", parameters: ["u64", "i32", "u64"] });
  const { wrong, unknown } = await refute(HIP_HEADERS.include, AS_C, [...claims, planted]);
  assert.deepEqual(wrong, [planted]);
  assert.ok(unknown.length < claims.length / 2, unknown.join("\n"));
});
