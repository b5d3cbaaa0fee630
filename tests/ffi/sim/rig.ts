/** Shorthand for driving a backend through its raw table. */

import assert from "node:assert/strict";
import { loadAmd } from "../../../ffi/amd/mod.ts";
import type { Backend } from "../../../ffi/backend.ts";
import { type HipApi, hipKernelNodeParams, hipMemsetParams } from "../../../ffi/hip/mod.ts";
import { addressOf, bytesAt, cString, readCString } from "../../../ffi/pointer.ts";
import { loadSim, type SimOptions } from "../../../ffi/sim/mod.ts";
import { pack, type StructValues } from "../../../ffi/struct.ts";

/** `hipMemcpyDefault`. */
export const DEFAULT = 4;

/** A kernel argument: an address or 64-bit integer, a 32-bit integer, or any bytes. */
export type Argument = bigint | number | ArrayBufferView;

/** Asserts that a call succeeded. */
export function ok(status: number): void {
  assert.equal(status, 0);
}

/** The 64-bit result of a call that must succeed. */
export function out(call: (pointer: BigUint64Array) => number): bigint {
  const pointer = new BigUint64Array(1);
  ok(call(pointer));
  return pointer[0];
}

/** An array of handles. */
export function list(...handles: bigint[]): BigUint64Array {
  return BigUint64Array.from(handles);
}

/** A `hipMemsetParams`, by default for one row of bytes. */
export function memsetParams(values: Partial<StructValues<typeof hipMemsetParams>>): Uint8Array {
  return pack(hipMemsetParams, { elementSize: 1, height: 1n, width: 1n, ...values });
}

/** A backend, with calls that must succeed wrapped up. */
export class Rig {
  /** The raw table. */
  readonly api: HipApi;
  /** Keeps alive whatever has been passed by address. */
  readonly #retained: ArrayBufferView[] = [];

  /** Wraps a backend. */
  constructor(readonly backend: Backend) {
    this.api = backend.api;
  }

  /** The address of a view, which then lives as long as the rig. */
  hold(view: ArrayBufferView): bigint {
    this.#retained.push(view);
    return addressOf(view);
  }

  /** Device memory. */
  malloc(size: number): bigint {
    return out((pointer) => this.api.hipMalloc(pointer, BigInt(size)));
  }

  /** Zeroed pinned memory, whose bytes can be seen without waiting for anything. */
  pinned(size: number): { address: bigint; bytes: Uint8Array } {
    const address = out((pointer) => this.api.hipHostMalloc(pointer, BigInt(size), 0));
    return { address, bytes: bytesAt(address, size).fill(0) };
  }

  /** Downloads with a synchronous copy. */
  read(address: bigint, size: number): Uint8Array<ArrayBuffer> {
    const bytes = new Uint8Array(size);
    ok(this.api.hipMemcpy(addressOf(bytes), address, BigInt(size), DEFAULT));
    return bytes;
  }

  /** Downloads 32-bit words. */
  words(address: bigint, count: number): number[] {
    return [...new Uint32Array(this.read(address, count * 4).buffer)];
  }

  /** Device memory that holds one value, put there by a copy. */
  filled(size: number, value: number): bigint {
    const address = this.malloc(size);
    const bytes = this.hold(new Uint8Array(size).fill(value));
    ok(this.api.hipMemcpy(address, bytes, BigInt(size), DEFAULT));
    return address;
  }

  /** A stream. */
  stream(flags = 0): bigint {
    return out((pointer) => this.api.hipStreamCreateWithFlags(pointer, flags));
  }

  /** An event. */
  event(flags = 0): bigint {
    return out((pointer) => this.api.hipEventCreateWithFlags(pointer, flags));
  }

  /** An empty graph. */
  graph(): bigint {
    return out((pointer) => this.api.hipGraphCreate(pointer, 0));
  }

  /** Adds an empty node. */
  emptyNode(graph: bigint, ...after: bigint[]): bigint {
    return out((p) =>
      this.api.hipGraphAddEmptyNode(p, graph, list(...after), BigInt(after.length))
    );
  }

  /** Adds a memset node. */
  memsetNode(graph: bigint, parameters: Uint8Array, ...after: bigint[]): bigint {
    const count = BigInt(after.length);
    return out((p) => this.api.hipGraphAddMemsetNode(p, graph, list(...after), count, parameters));
  }

  /** How many nodes and edges a graph has. */
  size(graph: bigint): [number, number] {
    return [
      Number(out((count) => this.api.hipGraphGetNodes(graph, null, count))),
      Number(out((count) => this.api.hipGraphGetEdges(graph, null, null, count))),
    ];
  }

  /** An executable graph. */
  instantiate(graph: bigint): bigint {
    return out((pointer) => this.api.hipGraphInstantiate(pointer, graph, null, null, 0n));
  }

  /** Launches an executable graph and waits for it. */
  run(executable: bigint): void {
    ok(this.api.hipGraphLaunch(executable, 0n));
    ok(this.api.hipDeviceSynchronize());
  }

  /** Compiles, successfully or not. */
  compile(source: string, expressions: string[] = [], options: string[] = []) {
    const { api } = this;
    const program = out((p) =>
      api.hiprtcCreateProgram(p, cString(source), cString("test.hip"), 0, null, null)
    );
    for (const name of expressions) ok(api.hiprtcAddNameExpression(program, cString(name)));
    const all = this.backend.compileOptions(0, options).map((text) => this.hold(cString(text)));
    const status = api.hiprtcCompileProgram(program, all.length, list(...all));
    const log = new Uint8Array(Number(out((p) => api.hiprtcGetProgramLogSize(program, p))) + 1);
    api.hiprtcGetProgramLog(program, log);
    const size = status ? 0n : out((p) => api.hiprtcGetCodeSize(program, p));
    const image = new Uint8Array(Number(size));
    if (!status) ok(api.hiprtcGetCode(program, image));
    const lowered = status
      ? []
      : expressions.map((name) =>
        readCString(out((p) => api.hiprtcGetLoweredName(program, cString(name), p)))
      );
    ok(api.hiprtcDestroyProgram(list(program)));
    return { status, log: readCString(log), image, lowered };
  }

  /** Loads a code object, or source that must compile. */
  load(code: string | Uint8Array): bigint {
    const { log, image } = typeof code === "string" ? this.compile(code) : { log: "", image: code };
    assert.equal(log, "");
    return out((pointer) => this.api.hipModuleLoadData(pointer, this.hold(image)));
  }

  /** A kernel of a module. */
  kernel(module: bigint, name: string): bigint {
    return out((pointer) => this.api.hipModuleGetFunction(pointer, module, cString(name)));
  }

  /** A `kernelParams` array. */
  arguments(values: Argument[]): BigUint64Array {
    const box = (value: Argument): ArrayBufferView =>
      typeof value === "bigint"
        ? list(value)
        : typeof value === "number"
        ? Uint32Array.of(value)
        : value;
    return list(...values.map((value) => this.hold(box(value))));
  }

  /** Launches, and returns the status. */
  launch(
    kernel: bigint,
    grid: number[],
    block: number[],
    values: Argument[],
    stream = 0n,
    shared = 0,
  ): number {
    const [[x, y = 1, z = 1], [bx, by = 1, bz = 1]] = [grid, block];
    const parameters = this.arguments(values);
    return this.api.hipModuleLaunchKernel(
      kernel,
      x,
      y,
      z,
      bx,
      by,
      bz,
      shared,
      stream,
      parameters,
      null,
    );
  }

  /** A `hipKernelNodeParams` for one workgroup. */
  kernelParams(func: bigint, threads: number, values: Argument[]): Uint8Array {
    return pack(hipKernelNodeParams, {
      func,
      kernelParams: this.hold(this.arguments(values)),
      "gridDim.x": 1,
      "gridDim.y": 1,
      "gridDim.z": 1,
      "blockDim.x": threads,
      "blockDim.y": 1,
      "blockDim.z": 1,
    });
  }
}

/** A fresh simulator. */
export function sim(options: SimOptions = {}): Rig {
  return new Rig(loadSim(options));
}

/** Whether the simulator can build kernels here. */
export const HAS_COMPILER: boolean = (() => {
  try {
    return Boolean(loadSim({}).compiler());
  } catch {
    return false;
  }
})();

/** A test that is ignored where there is no C++ compiler. */
export function kernelTest(name: string, fn: () => void | Promise<void>): void {
  Deno.test({ name, ignore: !HAS_COMPILER, fn });
}

/** Whether the release of HIP that the simulator models is at hand, on a healthy software GPU. */
const HAS_MODEL = Deno.env.has("SOFT_GPU_LIB") && !Deno.env.get("SOFT_GPU_FAULT") &&
  loadAmd().runtimeVersion.startsWith("6.3.");

/** A test of one of HIP's rules, which the real runtime must pass too where it is at hand. */
export function rule(name: string, fn: (rig: Rig) => void, { needsCompiler = false } = {}): void {
  Deno.test({
    name,
    ignore: needsCompiler && !HAS_COMPILER,
    async fn(test) {
      fn(sim());
      if (HAS_MODEL) await test.step("as on libamdhip64", () => fn(new Rig(loadAmd())));
    },
  });
}
