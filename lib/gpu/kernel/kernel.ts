/** Launching a kernel. */

import { hipError_t, hipFunction_attribute, hipKernelNodeParams } from "../../../ffi/hip/mod.ts";
import { pack } from "../../../ffi/struct.ts";
import { type Device, OUT32 } from "../device.ts";
import { ok } from "../errors.ts";
import type { Resource } from "../resource.ts";
import { streamOn, type StreamOption } from "../stream.ts";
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
  const threads = SHAPE[0] * SHAPE[3];
  if (threads > 0xffffffff) {
    throw new RangeError(
      `grid * block must be below 2^32 threads, not ${threads}. Use a grid-stride loop or a 2D grid`,
    );
  }
}

/** A kernel of a module, with the types of its parameters. It lasts as long as the module. */
export class Kernel<S extends readonly ParameterType[] = readonly ParameterType[]> {
  /** The name that it was asked for by. */
  readonly name: string;
  readonly #module: Resource;
  readonly #handle: bigint;
  readonly #arguments: ArgumentBlock;
  readonly #attributes: number[] = [];

  /** @ignore */
  constructor(module: Resource, name: string, handle: bigint, signature: S) {
    this.name = name;
    this.#module = module;
    this.#handle = handle;
    this.#arguments = new ArgumentBlock(module.device, name, signature);
  }

  /** HIP's `hipFunction_t`, for calls through `gpu.raw`. */
  get handle(): bigint {
    this.#module.handleOn(this.#module.device);
    return this.#handle;
  }

  /** Queues the kernel on the stream, or else on the null stream. */
  launch(options: LaunchShape & StreamOption, ...values: Arguments<S>): void {
    const { device } = this.#module;
    const { handle } = this;
    const stream = streamOn(device, options.stream);
    this.#readShape(options);
    this.#arguments.set(values as unknown[]);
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
    ok("hipModuleLaunchKernel", status);
    stream.capturing?.add(stream, this.#uses(values as unknown[]));
  }

  /**
   * The launch as `hipKernelNodeParams`, which hold until this kernel is next used.
   * @ignore
   */
  asNode(
    device: Device,
    shape: LaunchShape,
    values: readonly unknown[],
  ): { parameters: Uint8Array; uses: Resource[] } {
    this.#module.handleOn(device);
    this.#readShape(shape);
    this.#arguments.set(values);
    const parameters = pack(hipKernelNodeParams, {
      func: this.#handle,
      "gridDim.x": SHAPE[0],
      "gridDim.y": SHAPE[1],
      "gridDim.z": SHAPE[2],
      "blockDim.x": SHAPE[3],
      "blockDim.y": SHAPE[4],
      "blockDim.z": SHAPE[5],
      sharedMemBytes: SHAPE[6],
      kernelParams: this.#arguments.address,
    });
    return { parameters, uses: this.#uses(values) };
  }

  /**
   * Throws if the kernel's own bounds rule out the shape that `asNode` has just read.
   * @ignore
   */
  requireOwnBounds(): void {
    const most = this.#attribute(hipFunction_attribute.HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK);
    if (most) requireInteger("Threads per block", SHAPE[3] * SHAPE[4] * SHAPE[5], 1, most);
  }

  #readShape(shape: LaunchShape): void {
    const { device } = this.#module;
    readShape(device, shape);
    if (SHAPE[6] === 0) return;
    // AMD's runtime checks only the dynamic part, and then dispatches what cannot run.
    const declared = this.#attribute(hipFunction_attribute.HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES);
    requireInteger("sharedBytes", SHAPE[6], 0, device.limits.sharedBytes - declared);
  }

  /** It is 0 on a platform that does not tell, and so has to check for itself. */
  #attribute(id: number): number {
    if (this.#attributes[id] !== undefined) return this.#attributes[id];
    const status = this.#module.device.enter().hipFuncGetAttribute(OUT32, id, this.#handle);
    if (status !== hipError_t.hipErrorNotSupported) ok("hipFuncGetAttribute", status);
    return this.#attributes[id] = status === 0 ? OUT32[0] : 0;
  }

  #uses(values: readonly unknown[]): Resource[] {
    return [this.#module, ...this.#arguments.allocationsIn(values)];
  }
}
