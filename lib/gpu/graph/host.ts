/** JavaScript functions as host nodes. */

import { hipHostNodeParams } from "../../../ffi/hip/mod.ts";
import { pack } from "../../../ffi/struct.ts";
import { notA, requireSynchronous } from "../validate.ts";

interface Launch {
  readonly calls: ReadonlyMap<bigint, HostCall>;
  readonly errors: unknown[];
}

const launches = new Set<Launch>();
let lastId = 0n;
let entryPoint: bigint | undefined;

function dispatch(id: bigint): void {
  for (const { calls, errors } of launches) {
    const call = calls.get(id);
    if (!call) continue;
    try {
      call.run();
    } catch (error) {
      errors.push(error);
    }
  }
}

/** One native callback serves every node, and is never closed, so HIP cannot call a freed one. */
function createEntryPoint(): bigint {
  const definition = { parameters: ["u64"], result: "void" } as const;
  const callback = Deno.UnsafeCallback.threadSafe(definition, dispatch);
  callback.unref();
  return Deno.UnsafePointer.value(callback.pointer);
}

export class HostCall {
  readonly kind = "host";
  readonly id: bigint = ++lastId;
  readonly #callback: () => unknown;

  constructor(callback: () => unknown) {
    if (typeof callback !== "function") throw notA("callback", "a function", callback);
    this.#callback = callback;
  }

  /** The native function that takes `id`. */
  get entryPoint(): bigint {
    return entryPoint ??= createEntryPoint();
  }

  parameters(): Uint8Array {
    return pack(hipHostNodeParams, { fn: this.entryPoint, userData: this.id });
  }

  run(): void {
    const callback = this.#callback;
    requireSynchronous(callback(), "A host node cannot be async: the graph would not wait");
  }
}

/** Answers these host nodes while `work` is pending, and then throws the first one's exception. */
export async function serve(calls: Iterable<HostCall>, work: () => Promise<void>): Promise<void> {
  const launch: Launch = { calls: new Map([...calls].map((call) => [call.id, call])), errors: [] };
  launches.add(launch);
  try {
    await work();
  } finally {
    launches.delete(launch);
  }
  if (launch.errors.length > 0) throw launch.errors[0];
}
