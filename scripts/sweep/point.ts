/** One memset of the sweep: what it is, and how it is named and selected by flags. */

import { type Call, CALLS } from "./calls.ts";

export const ALLOCATORS = ["device", "pitched", "3d", "managed", "pinned"] as const;
/** The last two give an instantiated node the memset: by itself, or by an update of its graph. */
export const STYLES = ["sync", "async", "captured", "node", "changed", "updated"] as const;

/** The styles in which each kind of call is made. */
export const STYLES_OF: Record<Call["role"], readonly Point["style"][]> = {
  sync: ["sync"],
  async: ["async", "captured"],
  add: ["node"],
  set: ["node"],
  change: ["changed"],
};

/** A memset. It is 2D if it has a `height`, and 3D if it has a `depth` too. */
export type Point = {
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
  /** One of `CALLS`, in place of the call that the library would make. */
  call?: string;
};

/** The bytes that it sets. */
export function bytesSet({ width, height = 1, depth = 1 }: Point): number {
  return width * height * depth;
}

/** Whether it is made as a node, and not on a stream. */
export function isNode({ style }: Point): boolean {
  return STYLES.indexOf(style) >= STYLES.indexOf("node");
}

export function dimensionsOf({ height, depth }: Point): number {
  return depth !== undefined ? 3 : height !== undefined ? 2 : 1;
}

/** Such as `node pitched 2-byte 6x2 at 0`. */
export function nameOf(point: Point): string {
  const { style, allocator, elementSize, width, height, depth, offset, skip, unpadded } = point;
  const shape = [width, height, depth].filter((size) => size !== undefined).join("x");
  return `${style} ${allocator} ${elementSize}-byte ${shape} at ${offset}` +
    `${skip ? ` skip ${skip}` : ""}${unpadded ? " unpadded" : ""}${
      point.call ? ` by ${point.call}` : ""
    }`;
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
  if (isNode(point) && width === 0) return `--width must be 1 or more for --style ${style}`;
  if (isNode(point) && skip) return `--skip must be 0 for --style ${style}`;
  if (isNode(point) && point.allocator === "3d" && depth !== undefined) {
    return `--depth is not allowed with --style ${style} and --allocator 3d: a node covers one slice`;
  }
  if (point.call) {
    const call = CALLS[point.call];
    const styles = STYLES_OF[call.role];
    if (!styles.includes(style)) return `${point.call} needs --style ${styles.join(" or ")}`;
    if ((call.elementSize ?? elementSize) !== elementSize) {
      return `${point.call} needs --element-size ${call.elementSize}`;
    }
    if (call.dimensions && call.dimensions !== dimensionsOf(point)) {
      return `${point.call} needs ${
        ["no --height", "--height and no --depth", "--depth"][call.dimensions - 1]
      }`;
    }
  } else if (!isNode(point) && height !== undefined && elementSize > 1) {
    return "--element-size must be 1 with --height, except for a node or with --call";
  }
}
