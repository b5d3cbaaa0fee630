/** What the fuzzer runs: a graph, and the steps that are then taken with its executable. */

/** `a` comes from `hipMalloc`, `b` from `hipMallocPitch` and `h` from `hipHostMalloc`. */
export const BUFFERS = ["a", "b", "h"] as const;
export type BufferName = typeof BUFFERS[number];

/** Bytes of a buffer. With one row they are linear, and the pitch is the width. */
export interface Place {
  readonly buffer: BufferName;
  readonly offset: number;
  readonly width: number;
  readonly rows: number;
  readonly pitch: number;
}

export type ElementSize = 1 | 2 | 4;

/** What a node that moves bytes does. A slow kernel gives an unordered node time to overtake it. */
export type Work =
  | { kind: "memset"; to: Place; elementSize: ElementSize; value: number }
  | { kind: "copy"; from: Place; to: Place }
  | { kind: "kernel"; from: Place; to: Place; value: number; slow: boolean };

/**
 * With `work`, a `wait` node follows that work on another stream, and a `record` node comes before
 * it. `malloc` is four nodes: it allocates, makes its copy by way of that memory, and frees it.
 */
export type Operation =
  | Work
  | { kind: "empty" }
  | { kind: "child"; nodes: readonly Node[] }
  | { kind: "wait" | "record" | "malloc"; work?: Work };

/** Ids are unique in a program. `after` names earlier nodes of the same graph. */
export interface Node {
  readonly id: number;
  readonly operation: Operation;
  readonly after: readonly number[];
}

/** Other work for a node. */
export interface Change {
  readonly id: number;
  readonly work: Work;
}

/**
 * `queue` launches, `sync` waits and compares, and `launch` does both. `stream` queues work beside
 * the launches. `set` changes one node. `update` takes every node from a second graph, which is the
 * first but for its changes.
 */
export type Step =
  | { kind: "launch" | "queue" | "sync" }
  | { kind: "stream"; work: Work }
  | { kind: "enable" | "disable"; id: number }
  | { kind: "set" } & Change
  | { kind: "update"; changes: readonly Change[] };

export interface Program {
  /** Whether the graph is captured, with a forked stream for each branch, and not built. */
  readonly captured?: boolean;
  readonly nodes: readonly Node[];
  readonly steps: readonly Step[];
}

export function isWork(operation: Operation): operation is Work {
  return "to" in operation;
}

/** The work that a node does or stands for, without that of a child graph. */
export function workIn(operation: Operation): Work | undefined {
  return isWork(operation) ? operation : "work" in operation ? operation.work : undefined;
}

/** The nodes, each followed by those of its child graph. */
export function allNodes(nodes: readonly Node[]): Node[] {
  return nodes.flatMap((node) =>
    node.operation.kind === "child" ? [node, ...allNodes(node.operation.nodes)] : [node]
  );
}

/** A graph and all its child graphs. */
export function allGraphs(nodes: readonly Node[]): (readonly Node[])[] {
  const children = allNodes(nodes).map(({ operation }) => operation);
  return [nodes, ...children.flatMap((child) => child.kind === "child" ? [child.nodes] : [])];
}

/** Rewrites a graph and all its child graphs, innermost first. */
export function mapGraphs(
  nodes: readonly Node[],
  rewrite: (nodes: readonly Node[]) => readonly Node[],
): readonly Node[] {
  return rewrite(nodes.map((node): Node => {
    if (node.operation.kind !== "child") return node;
    const inner = mapGraphs(node.operation.nodes, rewrite);
    return { ...node, operation: { kind: "child", nodes: inner } };
  }));
}

export function changesOf(step: Step): readonly Change[] {
  return step.kind === "set" ? [step] : step.kind === "update" ? step.changes : [];
}

/** Everything that these nodes and their children do, at first or after any of the steps. */
export function nodeWorks(nodes: readonly Node[], steps: readonly Step[]): Work[] {
  const changes = steps.flatMap(changesOf);
  return allNodes(nodes).flatMap(({ id, operation }) => [
    ...[workIn(operation) ?? []].flat(),
    ...changes.filter((change) => change.id === id).map(({ work }) => work),
  ]);
}

/** Everything that a program does. */
export function worksOf({ nodes, steps }: Program): Work[] {
  const beside = steps.flatMap((step) => step.kind === "stream" ? step.work : []);
  return [...nodeWorks(nodes, steps), ...beside];
}

export function placesOf(work: Work): Place[] {
  return "from" in work ? [work.from, work.to] : [work.to];
}

export function rowStarts({ offset, rows, pitch }: Place): number[] {
  return Array.from({ length: rows }, (_, row) => offset + row * pitch);
}

/** The offset just past the last byte. */
export function endOf({ offset, width, rows, pitch }: Place): number {
  return offset + (rows - 1) * pitch + width;
}

/** What a node does in a graph that has these changes. */
export function changed({ id, operation }: Node, changes: readonly Change[]): Operation {
  return changes.findLast((change) => change.id === id)?.work ?? operation;
}

/** The buffers that a program uses, with the bytes and the rows that each needs. */
export function buffersOf(program: Program): { name: BufferName; size: number; rows: number }[] {
  const places = worksOf(program).flatMap(placesOf);
  return BUFFERS.flatMap((name) => {
    const own = places.filter(({ buffer }) => buffer === name);
    if (own.length === 0) return [];
    // HIP wants room for the last row's padding.
    const size = Math.max(...own.map(({ offset, rows, pitch }) => offset + rows * pitch));
    return { name, size, rows: Math.max(...own.map(({ rows }) => rows)) };
  });
}
