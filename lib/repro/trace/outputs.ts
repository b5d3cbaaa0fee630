/** Learning from a call that has returned: what it wrote, made and freed. */

import { SYMBOLS } from "../../../ffi/hip/mod.ts";
import { bytesOf, readCString } from "../../../ffi/pointer.ts";
import { unpack } from "../../../ffi/struct.ts";
import { parameterSize } from "../../gpu/kernel/arguments.ts";
import { isPointer, NUMBERS, readScalar, scalarOf, structOf } from "./c_types.ts";
import { type Call, type Decoder, lengthOf, peek, textIn } from "./decode.ts";
import type { HipObject } from "./registry.ts";
import type { Path } from "./traits.ts";
import { OPAQUE, type Value } from "./value.ts";

/** What a call gave back. */
export interface Outputs {
  /** By the parameter's position. */
  readonly values: Map<number, Value>;
  /** New memory whose address is in a struct, with the path to it, such as `params.dptr`. */
  readonly members: Map<HipObject, Path>;
  readonly freed: HipObject[];
}

/** The number or the address at a path. */
export function readPath({ name, args }: Call, path: Path): bigint {
  const [parameter, member] = path.split(".");
  const { parameters } = SYMBOLS[name].c;
  const i = parameters.findIndex(([, one]) => one === parameter);
  const arg = args[i];
  if (!ArrayBuffer.isView(arg)) return BigInt(arg as bigint ?? 0);
  if (!member) return readScalar("u64", arg) as bigint;
  return BigInt(unpack(structOf(parameters[i][0].replace("*", ""))!, arg)[member]);
}

/** Decodes a call's outputs, and tells the registry. It never throws. */
export function learnOutputs(decoder: Decoder, call: Call, result: unknown): Outputs {
  const outputs: Outputs = { values: new Map(), members: new Map(), freed: [] };
  const { allocates, releases, resets, endsLoans, explainsFailure } = call.traits;
  const { registry } = decoder;
  if (result !== 0 && !explainsFailure) return outputs;
  const [, first] = call.values[0] ?? [];
  const isMemory = first?.kind === "object" && first.object.memory;
  const ended = [
    releases && isMemory && BigInt(call.args[0] as bigint),
    endsLoans && "lent",
    resets && "all",
  ];
  for (const which of ended.filter(Boolean) as (bigint | "lent" | "all")[]) {
    for (const block of registry.free(which)) outputs.freed.push(block);
  }
  if (allocates) {
    const { at, size, host } = allocates;
    const byteLength = size.reduce((product, path) => product * Number(readPath(call, path)), 1);
    const block = registry.addMemory(host ? "host" : "device", readPath(call, at), byteLength);
    if (at.includes(".")) outputs.members.set(block, at);
  }
  call.values.forEach(([parameter, given], i) => {
    if (given.kind !== "out") return;
    try {
      const value = output(decoder, call, given, i);
      outputs.values.set(i, value);
      for (const [member, one] of value.kind === "struct" ? value.fields : []) {
        if (one.kind === "arguments") borrow(decoder, one, `${parameter}.${member}`, outputs);
      }
    } catch {
      outputs.values.set(i, OPAQUE);
    }
  });
  return outputs;
}

/** A kernel's arguments, when HIP gives them out, are the node's own and can be changed in place. */
function borrow(
  { registry }: Decoder,
  { address, items }: Value & { kind: "arguments" },
  path: Path,
  { members }: Outputs,
): void {
  if (items.length === 0 || registry.allocation(address)) return;
  const pointers = peek(address, 8 * items.length);
  members.set(registry.addMemory("lent", address, pointers.length), path);
  items.forEach(([type], i) => {
    const at = readScalar("u64", pointers, i) as bigint;
    members.set(registry.addMemory("lent", at, parameterSize(type)), `${path}[${i}]`);
  });
}

function output(decoder: Decoder, call: Call, out: Value & { kind: "out" }, i: number): Value {
  const { type, count, initial } = out;
  const { registry } = decoder;
  const bytes = bytesOf(call.args[i] as ArrayBufferView);
  if (type === "char") return textIn(bytes);
  if (structOf(type)) return decoder.struct(type, bytes, true);
  if (count !== undefined && !type.endsWith("*")) {
    const length = lengthOf(call, i, count)!;
    for (let k = 0; call.traits.listsNodes && k < length; k++) {
      registry.addHandle(type, readScalar("u64", bytes, k) as bigint);
    }
    return decoder.list(type, bytes, length);
  }
  const value = readScalar(scalarOf(type), bytes);
  if (type === "const char*") return { kind: "text", text: readCString(value as bigint) };
  const isNew = typeof value === "bigint" && value !== 0n && !(type in NUMBERS) && !initial &&
    !/error/i.test(call.values[i][0]);
  if (isNew && !isPointer(type)) registry.addHandle(type, value);
  else if (isNew && !registry.allocation(value)) {
    // The device may see mapped memory at another address than the host does.
    const [, mapped] = call.traits.maps ? call.values[i + 1] : [];
    const rest = mapped?.kind === "object" ? mapped.object.byteLength! - mapped.offset : 0;
    if (registry.memory(value)?.memory !== "array") registry.addMemory("device", value, rest);
  }
  return decoder.scalar(type, "", value);
}
