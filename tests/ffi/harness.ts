/** Shorthand for driving a backend through its raw table. */

import assert from "node:assert/strict";
import { loadAmd } from "../../ffi/amd/mod.ts";
import { type Backend, UnavailableError } from "../../ffi/backend.ts";
import { type HipApi, hipKernelNodeParams, hipMemsetParams } from "../../ffi/hip/mod.ts";
import { loadNvidia } from "../../ffi/nvidia/mod.ts";
import { addressOf, bytesAt, cString, readCString } from "../../ffi/pointer.ts";
import { loadSim, type SimOptions } from "../../ffi/sim/mod.ts";
import { pack, type StructValues } from "../../ffi/struct.ts";

/** `hipMemcpyDefault`. */
export const DEFAULT = 4;
export const POISON = 0xde;
export const MEMORY_KINDS = ["device", "managed", "pinned", "pageable"] as const;

/** A kernel argument: an address or 64-bit integer, a 32-bit integer, or any bytes. */
export type Argument = bigint | number | ArrayBufferView;

/** Asserts that a call succeeded. */
export function ok(status: number, message?: string): void {
  assert.equal(status, 0, message && `${message}: status ${status}`);
}

/** The result of `action`, or nothing if what it needs is not on this machine. */
export function ifAvailable<T>(action: () => T): T | undefined {
  try {
    return action();
  } catch (error) {
    if (!(error instanceof UnavailableError)) throw error;
  }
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

/** Compiles `test.hip` with hiprtc's calls, successfully or not. */
export function compile(api: HipApi, source: string, expressions: string[], options: string[]) {
  const program = out((p) =>
    api.hiprtcCreateProgram(p, cString(source), cString("test.hip"), 0, null, null)
  );
  for (const name of expressions) ok(api.hiprtcAddNameExpression(program, cString(name)));
  const strings = options.map(cString);
  const status = api.hiprtcCompileProgram(program, strings.length, list(...strings.map(addressOf)));
  assert.equal(strings.length, options.length, "the options live until the call is over");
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

/** A backend, with calls that must succeed wrapped up. */
export class Rig {
  /** The raw table. */
  readonly api: HipApi;
  /** Keeps alive whatever has been passed by address. */
  readonly #retained: ArrayBufferView[] = [];

  #queue: bigint | undefined;

  /** Wraps a backend. What it makes is destroyed with `stack`, if there is one. */
  constructor(readonly backend: Backend, readonly stack?: DisposableStack) {
    this.api = backend.api;
  }

  /** A handle or an address. */
  own(create: (out: BigUint64Array) => number, destroy: (handle: bigint) => number): bigint {
    const handle = out(create);
    this.stack?.defer(() => ok(destroy(handle)));
    return handle;
  }

  /** The stream on which `capture` records. */
  get queue(): bigint {
    return this.#queue ??= this.stream();
  }

  /** The address of a view, which then lives as long as the rig. */
  hold(view: ArrayBufferView): bigint {
    this.#retained.push(view);
    return addressOf(view);
  }

  /** Device memory. */
  malloc(size: number): bigint {
    return this.own((p) => this.api.hipMalloc(p, BigInt(size)), this.api.hipFree);
  }

  /** Zeroed pinned memory, whose bytes can be seen without waiting for anything. */
  pinned(size: number): { address: bigint; bytes: Uint8Array } {
    const address = this.own(
      (p) => this.api.hipHostMalloc(p, BigInt(size), 0),
      this.api.hipHostFree,
    );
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

  /** Memory that holds `bytes`, or that many bytes of poison, put there by a copy. */
  memory(bytes: number | Uint8Array, kind: typeof MEMORY_KINDS[number] = "device"): bigint {
    const { api } = this;
    const contents = typeof bytes === "number" ? new Uint8Array(bytes).fill(POISON) : bytes.slice();
    const [source, size] = [this.hold(contents), BigInt(contents.length)];
    const address = {
      device: () => this.malloc(contents.length),
      managed: () => this.own((p) => api.hipMallocManaged(p, size, 1), api.hipFree),
      pinned: () => this.pinned(contents.length).address,
      pageable: () => source,
    }[kind]();
    if (address !== source) ok(api.hipMemcpy(address, source, size, DEFAULT));
    return address;
  }

  /** Device memory that holds one value. */
  filled(size: number, value: number): bigint {
    return this.memory(new Uint8Array(size).fill(value));
  }

  /** A stream. */
  stream(flags = 0): bigint {
    return this.own((p) => this.api.hipStreamCreateWithFlags(p, flags), this.api.hipStreamDestroy);
  }

  /** An event. */
  event(flags = 0): bigint {
    return this.own((p) => this.api.hipEventCreateWithFlags(p, flags), this.api.hipEventDestroy);
  }

  /** An empty graph. */
  graph(): bigint {
    return this.own((p) => this.api.hipGraphCreate(p, 0), this.api.hipGraphDestroy);
  }

  /** A graph of what `work` gives to `queue`. */
  capture(work: () => void): bigint {
    ok(this.api.hipStreamBeginCapture(this.queue, 0));
    work();
    return this.own((p) => this.api.hipStreamEndCapture(this.queue, p), this.api.hipGraphDestroy);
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
    return this.own(
      (p) => this.api.hipGraphInstantiate(p, graph, null, null, 0n),
      this.api.hipGraphExecDestroy,
    );
  }

  /** Launches an executable graph and waits for it. */
  run(executable: bigint): void {
    ok(this.api.hipGraphLaunch(executable, 0n));
    ok(this.api.hipDeviceSynchronize());
  }

  /** Compiles for device 0, successfully or not. */
  compile(source: string, expressions: string[] = [], options: string[] = []) {
    return compile(this.api, source, expressions, this.backend.compileOptions(0, options));
  }

  /** Loads a code object, or source that must compile. */
  load(code: string | Uint8Array): bigint {
    const { log, image } = typeof code === "string" ? this.compile(code) : { log: "", image: code };
    assert.equal(log, "");
    return this.own(
      (p) => this.api.hipModuleLoadData(p, this.hold(image)),
      this.api.hipModuleUnload,
    );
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
export const HAS_COMPILER = Boolean(ifAvailable(loadSim({}).compiler));

/** A test that is ignored where there is no C++ compiler. */
export function kernelTest(name: string, fn: () => void | Promise<void>): void {
  Deno.test({ name, ignore: !HAS_COMPILER, fn });
}

/** Whether the release of HIP that the simulator models is at hand, on a healthy software GPU. */
function hasModel(): boolean {
  return Deno.env.has("SOFT_GPU_LIB") && !Deno.env.get("SOFT_GPU_FAULT") &&
    loadAmd().runtimeVersion.startsWith("6.3.");
}

/** A test of one of HIP's rules, which the real runtime must pass too where it is at hand. */
export function rule(name: string, fn: (rig: Rig) => void, { needsCompiler = false } = {}): void {
  Deno.test({
    name,
    ignore: needsCompiler && !HAS_COMPILER,
    async fn(test) {
      fn(sim());
      if (hasModel()) await test.step("as on libamdhip64", () => fn(new Rig(loadAmd())));
    },
  });
}

/** A test that is ignored where there is no NVIDIA device, or no compiler if it needs one. */
export function nvidiaTest(
  name: string,
  fn: (rig: Rig, api: HipApi) => void | Promise<void>,
  { needsCompiler = false } = {},
): void {
  const backend = ifAvailable(loadNvidia);
  Deno.test({
    name: `nvidia: ${name}`,
    ignore: !backend || (needsCompiler && !ifAvailable(backend.compiler)),
    sanitizeResources: false, // The libraries are never unloaded.
    async fn() {
      using stack = new DisposableStack();
      await fn(new Rig(backend!, stack), backend!.api);
    },
  });
}
