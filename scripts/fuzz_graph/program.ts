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

export type Operation = Work | { kind: "empty" } | { kind: "child"; nodes: readonly Node[] };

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
 * `launch` waits and compares, and `queue` only launches. `set` changes one node. `update` takes
 * every node from a second graph, which is the first but for its changes.
 */
export type Step =
  | { kind: "launch" | "queue" }
  | { kind: "enable" | "disable"; id: number }
  | { kind: "set" } & Change
  | { kind: "update"; changes: readonly Change[] };

export interface Program {
  readonly nodes: readonly Node[];
  readonly steps: readonly Step[];
}

export function isWork(operation: Operation): operation is Work {
  return "to" in operation;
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
export function worksOf({ nodes, steps }: Program): Work[] {
  const changes = steps.flatMap(changesOf);
  return allNodes(nodes).flatMap(({ id, operation }) => [
    ...isWork(operation) ? [operation] : [],
    ...changes.filter((change) => change.id === id).map(({ work }) => work),
  ]);
}

export function placesOf(work: Work): Place[] {
  return "from" in work ? [work.from, work.to] : [work.to];
}

/** The offset just past the last byte. */
export function endOf({ offset, width, rows, pitch }: Place): number {
  return offset + (rows - 1) * pitch + width;
}
