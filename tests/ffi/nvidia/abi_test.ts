import assert from "node:assert/strict";
import { existsSync } from "node:fs";
import {
  DRIVER_ATTRIBUTES,
  DRIVER_CONSTANTS,
  DRIVER_FUNCTIONS,
  DRIVER_STRUCTS,
} from "../../../ffi/nvidia/abi.ts";
import { NVRTC_FUNCTIONS } from "../../../ffi/nvidia/nvrtc.ts";
import { HAS_CXX, refute } from "../claims.ts";

const INCLUDE = `${Deno.env.get("CUDA_HOME") ?? "/usr/local/cuda"}/include`;

function signatures(table: Record<string, readonly string[]>): string[] {
  return Object.entries(table).map(([name, types]) =>
    `takes<i32, ${types}>(${name})`.replace(", >", ">")
  );
}

function headerTest(header: string, claims: string[], wrong: string): void {
  Deno.test(`nvidia: the tables agree with ${header}`, {
    ignore: !HAS_CXX || !existsSync(`${INCLUDE}/${header}`),
  }, async () => {
    const found = await refute(INCLUDE, `#include <${header}>`, [...claims, wrong]);
    assert.deepEqual(found, { wrong: [wrong], unknown: [] });
  });
}

/** Attributes whose names in the two APIs differ by more than spelling. */
const RENAMED: Record<string, string> = {
  MemoryBusWidth: "GlobalMemoryBusWidth",
  IsMultiGpuBoard: "MultiGpuBoard",
  ReservedSharedMemPerBlock: "ReservedSharedMemoryPerBlock",
};

function attributeName(hipName: string): string {
  const name = hipName.replace("hipDeviceAttribute", "").replace(
    "MultiProcessor",
    "Multiprocessor",
  );
  return `CU_DEVICE_ATTRIBUTE_${
    (RENAMED[name] ?? name).replace(/(?<=[a-z\d])(?=[A-Z])/g, "_").toUpperCase()
  }`;
}

headerTest("cuda.h", [
  ...signatures(DRIVER_FUNCTIONS),
  ...Object.entries(DRIVER_STRUCTS).flatMap(([name, { size, at }]) => [
    `sizeof(${name}) == ${size}`,
    ...Object.entries(at).map(([member, offset]) => `offsetof(${name}, ${member}) == ${offset}`),
  ]),
  ...Object.entries(DRIVER_CONSTANTS).map(([name, value]) => `${name} == ${value}`),
  ...Object.entries(DRIVER_ATTRIBUTES).map(([name, value]) => `${attributeName(name)} == ${value}`),
], "takes<i32, u64, u8, u32>(cuMemsetD8_v2)");

headerTest("nvrtc.h", signatures(NVRTC_FUNCTIONS), "takes<i32, u64, i32>(nvrtcGetCUBIN)");
