/** Printing each HIP call. */

import type { Backend } from "../../../ffi/backend.ts";
import { hipError_t, SYMBOLS } from "../../../ffi/hip/mod.ts";
import { readCString } from "../../../ffi/pointer.ts";
import { formatCount, plural } from "../../gpu/format.ts";
import type { GpuObserver } from "../../gpu/observer.ts";
import { printable } from "../report/text.ts";
import { type Call, Decoder } from "./decode.ts";
import { intercept, type Outcome } from "./intercept.ts";
import { learnOutputs } from "./outputs.ts";
import { Names } from "./registry.ts";
import { memberOf, numeral, type Value } from "./value.ts";

const TEXT_SHOWN = 120;
const BYTES_SHOWN = 32;
const ITEMS_SHOWN = 16;

function writeToStderr(text: string): void {
  let bytes = new TextEncoder().encode(text);
  while (bytes.length > 0) bytes = bytes.subarray(Deno.stderr.writeSync(bytes));
}

function show(value: Value, names: Names): string {
  const all = (items: Value[]): string => items.map((item) => show(item, names)).join(", ");
  switch (value.kind) {
    case "number":
      return numeral(value);
    case "enum":
      return memberOf(value.type, value.value) ?? String(value.value);
    case "text": {
      const { text } = value;
      const rest = text.length > TEXT_SHOWN ? `... (${plural(text.length, "character")})` : "";
      return printable(JSON.stringify(text.slice(0, TEXT_SHOWN))) + rest;
    }
    case "bytes": {
      const { bytes } = value;
      const rest = bytes.length > BYTES_SHOWN ? `... (${plural(bytes.length, "byte")})` : "";
      return `<${bytes.subarray(0, BYTES_SHOWN).toHex()}${rest}>`;
    }
    case "object": {
      const { object, offset } = value;
      const name = object.name ??
        `${object.name = names.next(object.noun)} (0x${object.address.toString(16)})`;
      return offset === 0 ? name : `${name} + ${offset}`;
    }
    case "cast":
      return show(value.pointer, names);
    case "address":
      return `0x${value.address.toString(16)}`;
    case "struct":
      return `{${value.fields.map(([name, one]) => `${name}: ${show(one, names)}`).join(", ")}}`;
    case "list": {
      const more = value.items.length - ITEMS_SHOWN;
      const rest = more > 0 ? `, and ${formatCount(more)} more` : "";
      return `[${all(value.items.slice(0, ITEMS_SHOWN))}${rest}]`;
    }
    case "arguments":
      return `(${all(value.items.map(([, item]) => item))})`;
    case "out":
      return value.initial ? `&${show(value.initial, names)}` : "out";
    case "null":
      return "null";
    case "opaque":
      return "?";
  }
}

function ending(call: Call, outcome: Outcome, decoder: Decoder, names: Names): string {
  if ("error" in outcome) return `threw ${printable(String(outcome.error))}`;
  const { result } = outcome;
  const type = SYMBOLS[call.name].c.returns;
  const returned: Value = type === "hipError_t" || type === "hiprtcResult"
    ? { kind: "enum", type, value: result as number }
    : type === "const char*" && typeof result === "bigint"
    ? { kind: "text", text: readCString(result) }
    : typeof result === "number"
    ? { kind: "number", value: result }
    : { kind: "opaque" };
  const { values, members } = learnOutputs(decoder, call, result);
  const written = [...values].map(([i, value]): [string, Value] => [call.values[i][0], value]);
  // A struct that the call reads may be where it leaves an address.
  for (const [object, path] of members) {
    const isShown = written.some(([parameter]) => path.startsWith(`${parameter}.`));
    if (!isShown) written.push([path, { kind: "object", object, offset: 0 }]);
  }
  const outputs = written.map(([label, value]) => `, ${label}: ${show(value, names)}`);
  return `= ${type === "void" ? "void" : show(returned, names)}${outputs.join("")}`;
}

/** The same runtime, with each call written out before it is made and its result after. */
export function trace(backend: Backend, write: (text: string) => void = writeToStderr): Backend {
  const [decoder, names] = [new Decoder(), new Names()];
  const observer: GpuObserver = {
    told: (fact, instance) => instance === backend.instance && decoder.learn(fact),
  };
  /** The query that last found its work unfinished. Asking again is counted, and not printed. */
  let polled: { text: string; again: number } | undefined;
  const endPolling = (): void => {
    if (polled?.again) write(`(the same, ${plural(polled.again, "more time")})\n`);
    polled = undefined;
  };

  return intercept(backend, observer, (name, args, offThread) => {
    const call = decoder.decode(name, args);
    const shown = call.values.map(([parameter, value]) => `${parameter}: ${show(value, names)}`);
    const text = `${name}(${shown.join(", ")})`;
    const repeated = polled?.text === text;
    if (!repeated) {
      endPolling();
      write(offThread ? `${text} begins on another thread\n` : text);
    }
    return (outcome) => {
      const unfinished = call.traits.polls && "result" in outcome &&
        outcome.result === hipError_t.hipErrorNotReady;
      if (unfinished && repeated) return void polled!.again++;
      endPolling();
      write(`${repeated || offThread ? text : ""} ${ending(call, outcome, decoder, names)}\n`);
      if (unfinished) polled = { text, again: 0 };
    };
  });
}
