/** A graph's nodes and edges, and the order that they demand. */

/** What a node does. `other` is a kind that has no stand-in, such as a conditional node. */
export type Kind =
  | "kernel"
  | "memset"
  | "copy"
  | "empty"
  | "host"
  | "child"
  | "record"
  | "wait"
  | "malloc"
  | "free"
  | "other";

/** A node of a dump. */
export interface Node {
  /** Its id in the dump, made unique. */
  readonly id: string;
  readonly kind: Kind;
  /** A kernel's name, or the dump's word for an `other`. */
  readonly symbol?: string;
  /** For a copy, as in `HtoD`. */
  readonly direction?: string;
  /** A copy or a memset's size, if the dump gives it. */
  readonly byteLength?: number;
  readonly disabled?: boolean;
  /** A child's graph. */
  readonly inner?: Topology;
}

/** Nodes and edges, both in the dump's order, on which a runtime's schedule depends. It is JSON. */
export interface Topology {
  readonly nodes: readonly Node[];
  readonly edges: readonly (readonly [from: string, to: string])[];
}

/** The kernel that is queued on the stream before each launch. No id in a dump has a newline. */
export const BEFORE: Node = { id: "\nbefore", kind: "kernel" };

/** The kernel that is queued after it. */
export const AFTER: Node = { id: "\nafter", kind: "kernel" };

/** Each node's parents, or each node's children. */
export type Neighbours = ReadonlyMap<string, readonly string[]>;

/** Every node, with those of child graphs. */
export function allNodes({ nodes }: Topology): Node[] {
  return nodes.flatMap((node) => node.inner ? [node, ...allNodes(node.inner)] : node);
}

/** The kernels that run in one launch. The first and the last are the stream's. */
export function kernelsOf(graph: Topology): Set<string> {
  const running = [BEFORE, ...allNodes(graph), AFTER].filter(({ disabled }) => !disabled);
  return new Set(running.filter(({ kind }) => kind === "kernel").map(({ id }) => id));
}

/** The parents and the children of each node that has some. */
export function neighboursOf(edges: Topology["edges"]): Record<"parents" | "children", Neighbours> {
  const by = (end: 0 | 1): Neighbours =>
    new Map(
      Map.groupBy(edges, (edge) => edge[end]).entries()
        .map(([id, own]) => [id, own.map((edge) => edge[1 - end])]),
    );
  return { parents: by(1), children: by(0) };
}

/** The ids with parents before children. Nodes on or after a cycle are left out. */
export function sorted({ nodes, edges }: Topology): string[] {
  const { parents, children } = neighboursOf(edges);
  const waiting = new Map(nodes.map(({ id }) => [id, parents.get(id)?.length ?? 0]));
  const order = nodes.map(({ id }) => id).filter((id) => waiting.get(id) === 0);
  for (const id of order) {
    for (const child of children.get(id) ?? []) {
      waiting.set(child, waiting.get(child)! - 1);
      if (waiting.get(child) === 0) order.push(child);
    }
  }
  return order;
}

/** The edges of one launch: with child graphs laid flat, and with the stream's work around it. */
export function launchEdges(
  graph: Topology,
  first = BEFORE.id,
  last = AFTER.id,
): Topology["edges"] {
  const { parents, children } = neighboursOf(graph.edges);
  const ends = new Map(graph.nodes.map(({ id, inner }) => [id, inner ? `${id}\nend` : id]));
  return [
    ...graph.edges.map(([from, to]) => [ends.get(from)!, to] as const),
    ...graph.nodes.flatMap(({ id, inner }) => [
      ...parents.has(id) ? [] : [[first, id] as const],
      ...children.has(id) ? [] : [[ends.get(id)!, last] as const],
      ...inner ? launchEdges(inner, id, ends.get(id)) : [],
    ]),
    ...graph.nodes.length > 0 ? [] : [[first, last] as const],
  ];
}

/**
 * For free nodes, an allocation node that comes before each, in the graph and in the dump. A dump
 * does not say which belong together, and a graph that leaves one unfreed cannot launch twice.
 */
export function pairAllocations(graph: Topology): Map<string, string> {
  type Stack = { readonly id: string; readonly rest?: Stack } | undefined;
  const { parents } = neighboursOf(graph.edges);
  const stacks = new Map<string, Stack>();
  const [pairs, taken] = [new Map<string, string>(), new Set<string>()];
  for (const { id, kind } of graph.nodes) {
    let stack = parents.get(id)?.map((parent) => stacks.get(parent)).find(Boolean);
    if (kind === "malloc") stack = { id, rest: stack };
    if (kind === "free" && stack) {
      if (!taken.has(stack.id)) pairs.set(id, stack.id);
      taken.add(stack.id);
      stack = stack.rest;
    }
    stacks.set(id, stack);
  }
  return pairs;
}

/** How far a search goes on through nodes that an earlier one has been through. */
const SPARE_STEPS = 8;

/**
 * Gives a function that finds a node's neighbours, and theirs wherever `isOpen`. Only the first
 * search through a node is sure to be whole, so all of them together take linear time, even where
 * thousands of nodes meet in one.
 */
export function searcher(next: Neighbours, isOpen: (id: string) => boolean) {
  const visited = new Set<string>();
  return (start: string): string[] => {
    const found = new Set(next.get(start));
    let spare = SPARE_STEPS;
    for (const id of found) {
      if (!isOpen(id)) continue;
      const all = next.get(id) ?? [];
      const more = visited.has(id) ? all.slice(0, spare) : all;
      if (visited.has(id)) spare -= more.length;
      visited.add(id);
      for (const other of more) found.add(other);
    }
    return [...found];
  };
}

/** A graph without some nodes. Their parents are joined to their children. */
export function without({ nodes, edges }: Topology, gone: ReadonlySet<string>): Topology {
  const kept = nodes.filter(({ id }) => !gone.has(id));
  const beyond = searcher(neighboursOf(edges).children, (id) => gone.has(id));
  return {
    nodes: kept.map((node) => node.inner ? { ...node, inner: without(node.inner, gone) } : node),
    edges: kept.flatMap(({ id }) =>
      beyond(id).filter((to) => !gone.has(to)).map((to) => [id, to] as const)
    ),
  };
}
