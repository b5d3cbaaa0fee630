import assert from "node:assert/strict";
import { HipVersion } from "../../ffi/amd/versions.ts";
import * as constants from "../../ffi/hip/constants.ts";
import { ENUMS, HEADER_VERSION, type HipApi, STRUCTS, SYMBOLS } from "../../ffi/hip/mod.ts";
import { disagreements, inVersion, leaves, readAbi, type Tables } from "./abi.ts";

const abi = readAbi()!;
const ignore = abi === undefined;

function tables(): Tables {
  return structuredClone({
    symbols: SYMBOLS,
    structs: STRUCTS,
    enums: ENUMS,
    constants: { ...constants },
  });
}

Deno.test("the tables agree with hip-abi.json", { ignore }, () => {
  assert.deepEqual(disagreements(tables(), abi, HEADER_VERSION), []);
});

const FAULTS: Record<string, (tables: Tables) => unknown> = {
  "hipMemsetD8:": (t) => Object.assign(t.symbols.hipMemsetD8.parameters, { 1: "i32" }),
  "hipMalloc3D:": (t) => Object.assign(t.symbols.hipMalloc3D.parameters, { 1: "buffer" }),
  "hipGetErrorName:": (t) => Object.assign(t.symbols.hipGetErrorName, { result: "i32" }),
  "hipFree:": (t) => delete t.symbols.hipFree,
  "hipMemsetParams size": (t) => Object.assign(t.structs.hipMemsetParams, { size: 40 }),
  "hipMemcpy3DParms.extent.width:": (t) =>
    Object.assign(t.structs.hipMemcpy3DParms.fields["extent.width"], { offset: 136 }),
  "hipPos:": (t) => delete t.structs.hipPos,
  "hipMemcpyKind.hipMemcpyDefault:": (t) => t.enums.hipMemcpyKind.hipMemcpyDefault++,
  "hipStreamNonBlocking:": (t) => t.constants.hipStreamNonBlocking = 2,
};

Deno.test("the comparison with hip-abi.json catches planted faults", { ignore }, () => {
  for (const [expected, plant] of Object.entries(FAULTS)) {
    const faulty = tables();
    plant(faulty);
    const found = disagreements(faulty, abi, HEADER_VERSION);
    assert.deepEqual(found.map((line) => line.slice(0, expected.length)), [expected]);
  }
});

Deno.test("a function is refused wherever its ABI is not the tables'", { ignore }, () => {
  // Later versions gave these a use for reserved bytes or a longer union, and moved nothing.
  const compatible =
    /^hip(MemPoolProps|MemAllocNodeParams|LaunchAttributeValue|KernelNodeAttrValue)$/;
  const shape = (name: string, version: string) =>
    JSON.stringify(
      inVersion(abi.functions[name], version).params.map(([, c, ffi]) => {
        const struct = c.replace(/^const |\*$/g, "");
        if (!abi.structs[struct] || compatible.test(struct)) return ffi;
        const members = leaves(struct, abi, version).map(([, member]) => `${member}`);
        return [inVersion(abi.structs[struct], version).size, ...new Set(members)];
      }),
    );

  const accepted: string[] = [];
  let refused = 0;
  for (const version of abi.about.versions) {
    const [major, minor] = version.split(".").map(Number);
    const runtime = new HipVersion(major * 10_000_000 + minor * 100_000);
    for (const name of Object.keys(SYMBOLS) as (keyof HipApi)[]) {
      if (!abi.functions[name].declared.includes(version)) continue;
      if (shape(name, version) === shape(name, HEADER_VERSION)) continue;
      if (runtime.releaseNeededFor(name, SYMBOLS[name])) refused++;
      else accepted.push(`${name} in ${version}`);
    }
  }
  assert.deepEqual(accepted, []);
  assert.ok(refused > 0);
});
