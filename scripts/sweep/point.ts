/** One memset of the sweep: how it is named, selected by flags, and run. */

import type { BufferView, CaseContext, Gpu, Memory, PitchedBuffer } from "../../mod.ts";

export const ALLOCATORS = ["device", "pitched", "3d", "managed", "pinned"] as const;
export const STYLES = ["sync", "async", "captured", "node"] as const;

/** A memset. It is 2D if it has a `height`, and 3D if it has a `depth` too. */
export interface Point {
  allocator: typeof ALLOCATORS[number];
  style: typeof STYLES[number];
  elementSize: 1 | 2 | 4;
  /** Bytes before the first element of each row. */
  offset: number;
  /** Bytes in each row. */
  width: number;
  height?: number;
  depth?: number;
  /** Rows that are left out at the end of each slice. */
  skip?: number;
  /** Whether a row ends where the next begins, if the allocator allows. */
  unpadded?: boolean;
}

/** More than the longest overrun that rounding a row up to 16 elements can cause. */
const GUARD_BYTES = 64;
const VALUE = [0x45, 0x44, 0x43, 0x42];
const NAME =
  /^(\w+) (\w+) (\d)-byte (\d+)(?:x(\d+))?(?:x(\d+))? at (\d+)(?: skip (\d+))?( unpadded)?$/;

/** The bytes that it sets. */
export function sizeOf({ width, height = 1, depth = 1 }: Point): number {
  return width * height * depth;
}

/** Such as `node pitched 2-byte 6x2 at 0`. */
export function nameOf(point: Point): string {
  const { style, allocator, elementSize, width, height, depth, offset, skip, unpadded } = point;
  const shape = [width, height, depth].filter((size) => size !== undefined).join("x");
  return `${style} ${allocator} ${elementSize}-byte ${shape} at ${offset}` +
    `${skip ? ` skip ${skip}` : ""}${unpadded ? " unpadded" : ""}`;
}

/** The inverse of `nameOf`. */
export function pointNamed(name: string): Point | undefined {
  const [, style, allocator, ...rest] = name.match(NAME) ?? [];
  if (!style) return undefined;
  const [elementSize, width, height, depth, offset, skip] = rest.map((text) =>
    text && Number(text)
  );
  const unpadded = rest[6] !== undefined;
  return { style, allocator, elementSize, width, height, depth, offset, skip, unpadded } as Point;
}

/** The flags that run just this one. */
export function flagsFor({ elementSize, unpadded, ...rest }: Point): string[] {
  const valued = Object.entries({ ...rest, "element-size": elementSize })
    .flatMap(([name, value]) => value === undefined ? [] : [`--${name}`, String(value)]);
  return unpadded ? [...valued, "--unpadded"] : valued;
}

/** Why HIP has no such memset, if it has none. */
export function whyNot(point: Point): string | undefined {
  const { style, elementSize, offset, width, height, depth, skip } = point;
  if (offset % elementSize !== 0) return `--offset must be a multiple of ${elementSize}`;
  if (width % elementSize !== 0) return `--width must be a multiple of ${elementSize}`;
  if (depth !== undefined && height === undefined) return "--depth needs --height";
  if (skip && depth === undefined) return "--skip needs --depth";
  if (style === "node" && width === 0) return "--width must be 1 or more for --style node";
  if (style === "node" && skip) return "--skip must be 0 for --style node";
  if (style === "node" && point.allocator === "3d" && depth !== undefined) {
    return "--depth is not allowed with --style node and --allocator 3d: a node covers one slice";
  }
  if (style !== "node" && height !== undefined && elementSize > 1) {
    return "--element-size must be 1 with --height, except for --style node";
  }
}

/** The allocation, with a guard after every row and after the last, and the part of it to set. */
function allocate(gpu: Gpu, point: Point): { whole: BufferView | PitchedBuffer; target: Memory } {
  const { allocator, offset, width, height, depth, skip = 0, unpadded } = point;
  const widthBytes = Math.max(offset + width + (unpadded && height ? 0 : GUARD_BYTES), 1);
  const rows = (height ?? 1) + skip;
  const spare = height === undefined ? 0 : 1;
  const part = { xBytes: offset, widthBytes: width, height, depth };
  if (allocator === "3d" && depth !== undefined) {
    const whole = gpu.malloc3D({ widthBytes, height: rows, depth: depth + spare });
    return { whole, target: whole.region(part) };
  }
  const extent = { widthBytes, height: rows * (depth ?? 1) + spare };
  const whole = allocator === "pitched"
    ? gpu.mallocPitch(extent)
    : allocator === "3d"
    ? gpu.malloc3D({ ...extent, depth: 1 })
    : gpu
      [({ device: "malloc", managed: "mallocManaged", pinned: "mallocHost" } as const)[allocator]](
        widthBytes * extent.height,
      );
  const [flat, pitchBytes] = "flat" in whole ? [whole.flat, whole.pitchBytes] : [whole, widthBytes];
  const target = height === undefined
    ? flat.subarray(offset, offset + width)
    : flat.pitched({ pitchBytes, height: rows, depth }).region(part);
  return { whole, target };
}

/** Poisons, sets and checks. Both ends run on the device, unless something is wrong. */
export function runPoint(point: Point, { gpu, poison, skip }: CaseContext): void {
  const { style, elementSize } = point;
  if (sizeOf(point) >= 2 ** 30 && 1.1 * sizeOf(point) > gpu.memory().freeBytes) {
    skip("The device has too little free memory.");
  }
  const pattern = VALUE.slice(-elementSize);
  const value = pattern.reduceRight((sum, byte) => sum * 256 + byte);
  const { whole, target } = allocate(gpu, point);
  const poisoned = poison(whole, { on: "device" });

  using stream = style === "sync" ? undefined : gpu.stream();
  const memset = (): void => target.memset(value, { elementSize, stream });
  if (style === "sync" || style === "async") {
    memset();
    stream?.synchronize();
  } else {
    using graph = style === "captured" ? stream!.capture(memset) : gpu.graph();
    if (style === "node") graph.memset(target, value, { elementSize });
    using exec = graph.instantiate();
    exec.launch(stream);
    stream!.synchronize();
  }
  poisoned.expect(target, pattern);
}
