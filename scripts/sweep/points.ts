/** Where to look: the sizes and shapes at which ROCm's memset changes its method. */

import { CALLS } from "./calls.ts";
import { ALLOCATORS, bytesSet, nameOf, type Point, STYLES, STYLES_OF, whyNot } from "./point.ts";

type Shape = Omit<Point, "allocator" | "style">;

const ELEMENT_SIZES = [1, 2, 4] as const;

function range(from: number, to: number, step: number): number[] {
  return Array.from({ length: (to - from) / step + 1 }, (_, i) => from + i * step);
}

/** A fill is split into a head, a body of 16-byte stores and a tail. These give every split. */
function* small(elementSize: Shape["elementSize"]): Generator<Shape> {
  for (const offset of range(0, 16, elementSize)) {
    for (const width of range(0, 48, elementSize)) yield { elementSize, offset, width };
  }
}

/** A cache line, a wavefront's and a workgroup's stores, a pass over the XCDs, the CUs, an L2. */
function* boundaries(elementSize: Shape["elementSize"], computeUnits: number): Generator<Shape> {
  const pass = computeUnits * 4096;
  for (const body of [128, 2048, 4096, 8 * 4096, pass, 2 * pass, 4 * 2 ** 20]) {
    for (const change of [-16, -8, -elementSize, 0, elementSize, 8, 16]) {
      for (const offset of [0, 3 * elementSize]) {
        yield { elementSize, offset, width: body + change };
      }
    }
  }
}

/** The 2D kernel has workgroups of 16 by 16, and pitches are multiples of 256. */
function* rows(elementSize: Shape["elementSize"]): Generator<Shape> {
  for (const width of [1, 15, 16, 17, 255, 256, 257].map((count) => count * elementSize)) {
    for (const height of [1, 2, 15, 16, 17]) {
      for (const offset of [0, 3 * elementSize]) yield { elementSize, offset, width, height };
      if (width % 256 === 0) yield { elementSize, offset: 0, width, height, unpadded: true };
    }
  }
  for (const width of [1, 16, 17].map((count) => count * elementSize)) {
    for (const [height, depth] of [[2, 2], [3, 4], [17, 2]]) {
      for (const [offset, skip] of [[0, 0], [0, 1], [3 * elementSize, 0], [3 * elementSize, 2]]) {
        yield { elementSize, offset, width, height, depth, skip };
      }
    }
  }
  yield wholeRows(elementSize);
}

/** Slices of whole rows, which a runtime may take for one stretch of bytes. */
function wholeRows(elementSize: Shape["elementSize"]): Shape {
  return { elementSize, offset: 0, width: 256, height: 2, depth: 2, skip: 1, unpadded: true };
}

/** A few shapes of each kind, for the ways that end in the same code as the main ones. */
function* sample(elementSize: Shape["elementSize"]): Generator<Shape> {
  for (
    const [offset, width] of [[0, 16], [3, 17]].map((pair) => pair.map((n) => n * elementSize))
  ) {
    for (const more of [{}, { height: 2 }, { height: 2, depth: 2, skip: +(offset > 0) }]) {
      yield { elementSize, offset, width, ...more };
    }
  }
  yield { elementSize, offset: 0, width: 0 };
  yield { elementSize, offset: 0, width: 4096 + elementSize };
  yield wholeRows(elementSize);
}

/** Nodes that are changed after instantiation, and the calls that the library does not make. */
const OTHER_WAYS: Pick<Point, "style" | "call">[] = [
  { style: "changed" },
  { style: "updated" },
  ...Object.entries(CALLS).flatMap(([call, { role }]) =>
    STYLES_OF[role].map((style) => ({ style, call }))
  ),
];

/** Where a count or an index outgrows 31 or 32 bits. */
function* huge(): Generator<Point> {
  const sizes = [2 ** 31 - 4, 2 ** 31 + 4, 2 ** 32 - 4, 2 ** 32, 2 ** 32 + 20];
  for (const [i, width] of sizes.entries()) {
    yield { allocator: "device", style: STYLES[i % 4], elementSize: 1, offset: i % 2 * 3, width };
    yield { allocator: "device", style: STYLES[(i + 2) % 4], elementSize: 4, offset: 0, width };
  }
  const shape = { elementSize: 1, offset: 0, width: 2 ** 20 - 64, height: 4097 } as const;
  yield { allocator: "pitched", style: "sync", ...shape };
}

/**
 * The sweep's points, smallest first. Rows meet every allocator and call style. A linear shape
 * meets a few of those pairings in turn, or all of them if the sweep is `thorough`.
 */
export function points(computeUnits: number, thorough: boolean): Point[] {
  const ways = ALLOCATORS.flatMap((allocator) =>
    STYLES.slice(0, 4).map((style) => ({ allocator, style }))
  );
  const all: Point[] = [];
  let turn = 0;
  const add = (shapes: Iterable<Shape>, count: (shape: Shape) => number): void => {
    for (const shape of shapes) {
      // 7 shares no factor with the number of pairings, so the turns visit them all evenly.
      const chosen = Array.from({ length: count(shape) }, () => ways[turn++ * 7 % ways.length]);
      all.push(...chosen.map((way) => ({ ...way, ...shape })));
    }
  };
  for (const elementSize of ELEMENT_SIZES) {
    add(small(elementSize), () => thorough ? ways.length : 3);
    add(
      boundaries(elementSize, computeUnits),
      ({ width }) => thorough ? ways.length : width > 2 ** 16 ? 1 : 3,
    );
    add(rows(elementSize), () => ways.length);
  }
  for (const way of OTHER_WAYS) {
    for (const elementSize of ELEMENT_SIZES) {
      for (
        const shape of thorough
          ? [...sample(elementSize), ...rows(elementSize), ...boundaries(elementSize, 16)]
          : sample(elementSize)
      ) {
        all.push(...ALLOCATORS.map((allocator) => ({ allocator, ...way, ...shape })));
      }
    }
  }
  if (thorough) all.push(...huge());
  const distinct = new Map(all.map((point) => [nameOf(point), point]));
  return [...distinct.values()].filter((point) => !whyNot(point)).sort(bySize);
}

/** Orders points from the simplest. */
export function bySize(a: Point, b: Point): number {
  return bytesSet(a) - bytesSet(b) || a.offset - b.offset ||
    ALLOCATORS.indexOf(a.allocator) - ALLOCATORS.indexOf(b.allocator) ||
    STYLES.indexOf(a.style) - STYLES.indexOf(b.style);
}
