/** Launching a kernel. */

import { hipFunction_attribute, hipKernelNodeParams } from "../../../ffi/hip/mod.ts";
import { pack } from "../../../ffi/struct.ts";
import type { Device } from "../device.ts";
import type { Allocation } from "../memory/allocation.ts";
import { OUT32 } from "../out.ts";
import type { ResourceState } from "../resource.ts";
import { Facade, stateOf } from "../state.ts";
import type { StreamOption } from "../stream.ts";
import { streamOn, type StreamState } from "../stream_state.ts";
import { notA, requireInteger } from "../validate.ts";
import { ArgumentBlock, type Arguments, type ParameterType } from "./arguments.ts";

/** A size in x, or in x, y and perhaps z. */
export type Dimensions = number | readonly [x: number, y?: number, z?: number];

/** How many threads to launch. */
export interface LaunchShape {
  /** Workgroups. In each dimension, `grid * block` must be below 2^32. */
  grid: Dimensions;
  /** Threads in each workgroup. */
  block: Dimensions;
  /** Bytes of `extern __shared__` memory for each workgroup. */
  sharedBytes?: number;
}

// Grid x, y and z, block x, y and z, and shared bytes of the launch that was last checked.
const SHAPE = new Int32Array(7);
const AXES = ["grid", "grid y", "grid z", "block", "block y", "block z"];

function readDimensions(at: number, sizes: Dimensions, limits: readonly number[]): void {
  if (typeof sizes === "number") {
    SHAPE[at] = requireInteger(AXES[at], sizes, 1, limits[0]);
    SHAPE[at + 1] = SHAPE[at + 2] = 1;
    return;
  }
  if (!Array.isArray(sizes) || sizes.length < 1 || sizes.length > 3) {
    throw notA(AXES[at], "a number, or an array of one to three", sizes);
  }
  for (let i = 0; i < 3; i++) {
    SHAPE[at + i] = requireInteger(AXES[at + i], sizes[i] ?? 1, 1, limits[i]);
  }
}

function readShape({ limits }: Device, { grid, block, sharedBytes = 0 }: LaunchShape): void {
  readDimensions(0, grid, limits.grid);
  readDimensions(3, block, limits.block);
  SHAPE[6] = requireInteger("sharedBytes", sharedBytes, 0, limits.sharedBytes);
  requireInteger("Threads per block", SHAPE[3] * SHAPE[4] * SHAPE[5], 1, limits.threadsPerBlock);
  // AMD's dispatch packet holds this product in 32 bits, and some paths let it wrap.
  const threads = Math.max(SHAPE[0] * SHAPE[3], SHAPE[1] * SHAPE[4], SHAPE[2] * SHAPE[5]);
  if (threads > 0xffffffff) {
    throw new RangeError(
      `grid * block must be below 2^32 threads in each dimension, not ${threads}. ` +
        "Use a grid-stride loop, or more dimensions",
    );
  }
}

/** A launch as a graph holds it. */
export interface KernelLaunch {
  readonly kind: "kernel";
  readonly kernel: KernelState;
  /** Grid x, y and z, block x, y and z, and shared bytes. */
  readonly shape: Int32Array;
  readonly arguments: Uint8Array;
  readonly allocations: readonly Allocation[];
}

export class KernelState {
  static readonly described = "a Kernel";
  readonly module: ResourceState;
  readonly name: string;
  readonly signature: readonly ParameterType[];
  readonly #handle: bigint;
  readonly #arguments: ArgumentBlock;
  readonly #attributes: number[] = [];

  constructor(
    module: ResourceState,
    name: string,
    handle: bigint,
    signature: readonly ParameterType[],
    actual?: readonly ParameterType[],
  ) {
    this.module = module;
    this.name = name;
    this.signature = signature;
    this.#handle = handle;
    this.#arguments = new ArgumentBlock(module.device, name, signature, actual);
  }

  get handle(): bigint {
    this.module.handleOn(this.module.device);
    return this.#handle;
  }

  launch(shape: LaunchShape, stream: StreamState, values: readonly unknown[]): void {
    const { handle, module: { device, scope } } = this;
    this.#readShape(shape);
    this.#arguments.set(values);
    const status = device.enter().hipModuleLaunchKernel(
      handle,
      SHAPE[0],
      SHAPE[1],
      SHAPE[2],
      SHAPE[3],
      SHAPE[4],
      SHAPE[5],
      SHAPE[6],
      stream.handle,
      this.#arguments.pointers,
      null,
    );
    scope.ok("hipModuleLaunchKernel", status);
    stream.capturing?.add(stream, this.#keep(values));
  }

  /** Checks a launch that is to run later. */
  prepare(device: Device, shape: LaunchShape, values: readonly unknown[]): KernelLaunch {
    this.module.handleOn(device);
    this.#readShape(shape);
    this.#arguments.set(values);
    return this.#keep(values);
  }

  /** A launch as `hipKernelNodeParams`, which hold until this kernel is next used. */
  nodeParameters({ shape, arguments: bytes }: KernelLaunch): Uint8Array {
    this.#arguments.bytes.set(bytes);
    return pack(hipKernelNodeParams, {
      func: this.#handle,
      "gridDim.x": shape[0],
      "gridDim.y": shape[1],
      "gridDim.z": shape[2],
      "blockDim.x": shape[3],
      "blockDim.y": shape[4],
      "blockDim.z": shape[5],
      sharedMemBytes: shape[6],
      kernelParams: this.#arguments.address,
    });
  }

  /** Throws if the kernel's own bounds rule out a launch. */
  requireOwnBounds({ shape }: KernelLaunch): void {
    const most = this.#attribute(hipFunction_attribute.HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    requireInteger("Threads per block", shape[3] * shape[4] * shape[5], 1, most);
  }

  #readShape(shape: LaunchShape): void {
    const { device } = this.module;
    readShape(device, shape);
    if (SHAPE[6] === 0) return;
    // AMD's runtime checks only the dynamic part, and then dispatches what cannot run.
    const declared = this.#attribute(hipFunction_attribute.HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    requireInteger("sharedBytes", SHAPE[6], 0, device.limits.sharedBytes - declared);
  }

  #attribute(id: number): number {
    if (this.#attributes[id] !== undefined) return this.#attributes[id];
    const { device, scope } = this.module;
    scope.ok("hipFuncGetAttribute", device.enter().hipFuncGetAttribute(OUT32, id, this.#handle));
    return this.#attributes[id] = OUT32[0];
  }

  /** The launch that was last checked. */
  #keep(values: readonly unknown[]): KernelLaunch {
    return {
      kind: "kernel",
      kernel: this,
      shape: SHAPE.slice(),
      arguments: this.#arguments.bytes.slice(),
      allocations: this.#arguments.allocationsIn(values),
    };
  }
}

/** A kernel of a module, with the types of its parameters. It lasts as long as the module. */
export class Kernel<S extends readonly ParameterType[] = readonly ParameterType[]> extends Facade {
  readonly #state = stateOf(KernelState, this);
  /** The name that it was asked for by. */
  readonly name: string = this.#state.name;
  /** Its parameters' types: as they were declared, or else as the compiler gave them. */
  readonly signature: S = this.#state.signature as S;

  /** HIP's `hipFunction_t`, for calls through `gpu.raw`. */
  get handle(): bigint {
    return this.#state.handle;
  }

  /** Queues the kernel on the stream, or else on the null stream. */
  launch(options: LaunchShape & StreamOption, ...values: Arguments<S>): void {
    const state = this.#state;
    state.launch(options, streamOn(state.module.device, options.stream), values as unknown[]);
  }
}
