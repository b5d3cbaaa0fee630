/** The checked descriptions of work that streams queue and graph nodes hold. */

import type { Copy } from "./copy.ts";
import type { Fill } from "./fill.ts";
import type { Allocation } from "./heap.ts";
import type { Launch } from "./launch.ts";
import type { Plan } from "./plan.ts";
import type { Graph } from "./topology.ts";

/** Something that can be freed while a graph still refers to it. */
export interface Resource {
  /** False once it is gone. */
  readonly isLive: boolean;
}

/** What memsets, copies and kernels have in common. */
export interface Work {
  /** The memory and the module that it needs. */
  readonly uses: readonly (Resource | undefined)[];
  /** Does the work, as if on a device. */
  run(device: number): void;
}

/** An allocation node, or a free node. */
export interface MemoryNode {
  readonly type: "malloc" | "free";
  readonly allocation: Allocation;
}

/** What a graph node does. It never changes, so clones and executables can share it. */
export type Operation =
  | Fill
  | Copy
  | Launch
  | MemoryNode
  | { readonly type: "host"; run(): void }
  | { readonly type: "empty" }
  | { readonly type: "record" | "wait"; readonly event: bigint }
  | { readonly type: "child"; readonly plan: Plan; readonly graph: Graph };

/** The size of a box of bytes. */
export interface Extent {
  /** Bytes in a row. */
  readonly width: number;
  /** Rows in a slice. */
  readonly height: number;
  /** Slices. */
  readonly depth: number;
}

/** Where the rows of a box lie. */
export interface Layout {
  /** The first byte. */
  readonly address: number;
  /** Bytes from one row to the next. */
  readonly pitch: number;
  /** Bytes from one slice to the next. */
  readonly slicePitch: number;
}

/** The bytes in a box. */
export function volumeOf({ width, height, depth }: Extent): number {
  return width * height * depth;
}

/** The address of a row. */
export function rowAt({ address, pitch, slicePitch }: Layout, y: number, z: number): number {
  return address + y * pitch + z * slicePitch;
}

/** The address just past a box's last byte. */
export function endOfBox(layout: Layout, { width, height, depth }: Extent): number {
  return rowAt(layout, height - 1, depth - 1) + width;
}
