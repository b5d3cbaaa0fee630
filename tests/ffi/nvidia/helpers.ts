/** What the tests of the raw NVIDIA table share. */

import assert from "node:assert/strict";
import { type Backend, UnavailableError } from "../../../ffi/backend.ts";
import { type HipApi, hipMemcpyKind } from "../../../ffi/hip/mod.ts";
import type { CoreApi } from "../../../ffi/core.ts";
import { loadNvidia } from "../../../ffi/nvidia/mod.ts";
import { addressOf, bytesAt, cString, readCString } from "../../../ffi/pointer.ts";

export const ANY: number = hipMemcpyKind.hipMemcpyDefault;
export const POISON = 0xde;
export const MEMORY_KINDS = ["device", "managed", "pinned", "pageable"] as const;

/** The result of `action`, or nothing if what it needs is not on this machine. */
export function ifAvailable<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (error instanceof UnavailableError) return undefined;
    throw error;
  }
}

export function ok(status: number, message?: string): void {
  assert.equal(status, 0, message && `${message}: status ${status}`);
}

/** What a call writes to its out-parameter. */
export function made(call: (out: BigUint64Array) => number): bigint {
  const out = new BigUint64Array(1);
  ok(call(out));
  return out[0];
}

export function pattern(length: number): Uint8Array {
  return new Uint8Array(length).map((_, index) => index % 199);
}

export function assertBytes(actual: Uint8Array, expected: Uint8Array, message = "bytes"): void {
  const index = expected.findIndex((byte, index) => actual[index] !== byte);
  assert.equal(index, -1, `${message}: byte ${index} is ${actual[index]}, not ${expected[index]}`);
}

/** Resources that last as long as one test. */
export class Fixture {
  readonly api: HipApi;
  readonly stream: bigint;
  readonly #retained: ArrayBufferView[] = [];

  constructor(readonly backend: Backend, readonly stack: DisposableStack) {
    const api = this.api = backend.api;
    this.stream = this.own((out) => api.hipStreamCreateWithFlags(out, 0), api.hipStreamDestroy);
  }

  own(create: (out: BigUint64Array) => number, destroy: (handle: bigint) => number): bigint {
    return this.stack.adopt(made(create), (handle) => ok(destroy(handle)));
  }

  retain(view: ArrayBufferView): bigint {
    this.#retained.push(view);
    return addressOf(view);
  }

  /** Memory that holds `bytes`, or that many bytes of poison. */
  memory(bytes: number | Uint8Array, kind: typeof MEMORY_KINDS[number] = "device"): bigint {
    const { api } = this;
    const contents = typeof bytes === "number" ? new Uint8Array(bytes).fill(POISON) : bytes.slice();
    const [source, size] = [this.retain(contents), BigInt(contents.length)];
    if (kind === "pageable") return source;
    const address = kind === "pinned"
      ? this.own((out) => api.hipHostMalloc(out, size, 0), api.hipHostFree)
      : kind === "managed"
      ? this.own((out) => api.hipMallocManaged(out, size, 1), api.hipFree)
      : this.own((out) => api.hipMalloc(out, size), api.hipFree);
    ok(api.hipMemcpy(address, source, size, ANY));
    return address;
  }

  read(address: bigint, length: number): Uint8Array {
    const into = this.retain(new Uint8Array(length));
    ok(this.api.hipMemcpy(into, address, BigInt(length), ANY));
    return bytesAt(into, length);
  }

  graph(): bigint {
    return this.own((out) => this.api.hipGraphCreate(out, 0), this.api.hipGraphDestroy);
  }

  instantiate(graph: bigint): bigint {
    const { hipGraphInstantiate, hipGraphExecDestroy } = this.api;
    return this.own((out) => hipGraphInstantiate(out, graph, null, null, 0n), hipGraphExecDestroy);
  }

  run(exec: bigint): void {
    ok(this.api.hipGraphLaunch(exec, this.stream));
    ok(this.api.hipStreamSynchronize(this.stream));
  }

  capture(work: () => void): bigint {
    ok(this.api.hipStreamBeginCapture(this.stream, 0));
    work();
    return this.own(
      (out) => this.api.hipStreamEndCapture(this.stream, out),
      this.api.hipGraphDestroy,
    );
  }

  /** Compiles and loads the kernel `k`. */
  kernel(source: string, options: string[] = []): bigint {
    const { api, backend } = this;
    const { code, log } = compile(api, source, backend.compileOptions(0, options));
    assert.ok(code, log);
    backend.checkImage(code, 0);
    const module = this.own(
      (out) => api.hipModuleLoadData(out, this.retain(code)),
      api.hipModuleUnload,
    );
    return made((out) => api.hipModuleGetFunction(out, module, cString("k")));
  }

  /** A `kernelParams` array. */
  params(...values: bigint[]): BigUint64Array {
    return BigUint64Array.from(values, (value) => this.retain(BigUint64Array.of(value)));
  }
}

const backend = ifAvailable(loadNvidia);

/** Registers a test that is ignored where there is no NVIDIA device, or no compiler if it needs one. */
export function gpuTest(
  name: string,
  body: (fixture: Fixture, api: HipApi) => void | Promise<void>,
  { compiles = false } = {},
): void {
  Deno.test({
    name: `nvidia: ${name}`,
    ignore: !backend || (compiles && !ifAvailable(backend.compiler)),
    sanitizeResources: false, // The libraries are never unloaded.
    async fn() {
      using stack = new DisposableStack();
      await body(new Fixture(backend!, stack), backend!.api);
    },
  });
}

const strings: Uint8Array[] = [];

/** Compiles `test.hip`, and lowers a name if given one. */
export function compile(
  rtc: Pick<CoreApi, Extract<keyof CoreApi, `hiprtc${string}`>>,
  source: string,
  options: string[],
  name?: string,
): { code?: Uint8Array; log: string; lowered?: string } {
  const program = made((out) =>
    rtc.hiprtcCreateProgram(out, cString(source), cString("test.hip"), 0, null, null)
  );
  using stack = new DisposableStack();
  stack.defer(() => ok(rtc.hiprtcDestroyProgram(BigUint64Array.of(program))));
  if (name) ok(rtc.hiprtcAddNameExpression(program, cString(name)));
  strings.splice(0, Infinity, ...options.map(cString));
  const status = rtc.hiprtcCompileProgram(
    program,
    options.length,
    BigUint64Array.from(strings, addressOf),
  );
  const fetch = (what: "ProgramLog" | "Code"): Uint8Array => {
    const bytes = new Uint8Array(Number(made((out) => rtc[`hiprtcGet${what}Size`](program, out))));
    ok(rtc[`hiprtcGet${what}`](program, bytes));
    return bytes;
  };
  const log = readCString(fetch("ProgramLog"));
  if (status !== 0) return { log };
  const lowered = name &&
    readCString(made((out) => rtc.hiprtcGetLoweredName(program, cString(name), out)));
  return { code: fetch("Code"), log, lowered };
}
