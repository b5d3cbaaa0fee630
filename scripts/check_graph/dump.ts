/** Reads a graph as HIP, CUDA or `toDot()` wrote it. */

import { type ClusterStatementASTNode, parse } from "npm:@ts-graphviz/ast@3.0.11";
import { formatCount, formatSize, UsageError } from "../../mod.ts";
import { type Kind, neighboursOf, type Node, sorted, type Topology } from "./topology.ts";

const MAX_BYTES = 32 * 2 ** 20;
const MAX_NODES = 50_000;
const MAX_EDGES = 250_000;
const MAX_DEPTH = 32;

/** The kinds, by the words of HIP, CUDA and `toDot()` in upper case. */
const KINDS = new Map<string, Kind>([
  ...([
    "kernel",
    "memset",
    "copy",
    "empty",
    "host",
    "child",
    "record",
    "wait",
    "malloc",
    "free",
  ] as const)
    .map((kind) => [kind.toUpperCase(), kind] as const),
  ["MEMCPY", "copy"],
  ["GRAPH", "child"],
  ["EVENT_RECORD", "record"],
  ["EVENT_WAIT", "wait"],
  ["WAIT_EVENT", "wait"],
  ["MEM_ALLOC", "malloc"],
  ["MEM_FREE", "free"],
]);

/** A node as the file has it. */
interface Declared {
  /** The label of the cluster that it is in. Each graph of a dump has one, as in `graph_3`. */
  readonly cluster: string;
  readonly attributes: Record<string, string>;
}

/** The graph in a file. Throws `UsageError`, with one line, if there is none that can be run. */
export function readDump(path: string): Topology {
  try {
    const { isFile, size } = Deno.statSync(path);
    if (!isFile) refuse("it must be a plain file, since each process reads it again");
    if (size > MAX_BYTES) refuse(`it is over the limit of ${formatSize(MAX_BYTES)}`);
    return parseDump(Deno.readTextFileSync(path));
  } catch (error) {
    if (!(error instanceof UsageError || error instanceof Error && "code" in error)) throw error;
    throw new UsageError(`${path}: ${error.message.split(" (os error")[0].replace(/\s+/g, " ")}`);
  }
}

function refuse(reason: string): never {
  throw new UsageError(reason);
}

/** The graph in a dump's text. Throws as `readDump` does. */
export function parseDump(text: string): Topology {
  const declared = new Map<string, Declared>();
  const edges = new Map<string, readonly [string, string]>();
  const collect = (statements: readonly ClusterStatementASTNode[], outer: string): void => {
    const label = statements.find((it) => it.type === "Attribute" && it.key.value === "label");
    const name = label?.type === "Attribute" ? label.value.value : "";
    const cluster = /^graph_\d+$/.test(name) ? name : outer;
    const declare = ({ id: { value } }: { id: { value: string } }): string => {
      const id = value.replaceAll("\n", " ");
      if (!declared.has(id)) declared.set(id, { cluster, attributes: {} });
      return id;
    };
    for (const statement of statements) {
      if (statement.type === "Subgraph") collect(statement.children, cluster);
      if (statement.type === "Node") {
        const { attributes } = declared.get(declare(statement))!;
        for (const it of statement.children) {
          if (it.type === "Attribute") attributes[it.key.value] = it.value.value;
        }
      }
      if (statement.type !== "Edge") continue;
      const ends = statement.targets.map((it) =>
        (it.type === "NodeRef" ? [it] : it.children).map(declare)
      );
      ends.slice(1).forEach((targets, i) => {
        for (const from of ends[i]) for (const to of targets) addEdge(from, to);
      });
    }
  };
  const addEdge = (from: string, to: string): void => {
    edges.set(`${from}\n${to}`, [from, to]);
    if (edges.size > MAX_EDGES) refuse(`it has over ${formatCount(MAX_EDGES)} edges, the limit`);
  };
  collect(statementsOf(text), "");
  if (declared.size === 0) refuse("the graph has no nodes");
  return assemble(declared, [...edges.values()]);
}

function statementsOf(text: string): readonly ClusterStatementASTNode[] {
  // With the flag for kernels' parameters or that for their attributes, HIP leaves out a quote.
  const source = text.replace(/\r\n?/g, "\n").trimEnd().replace(/^\ufeff/, "")
    .replaceAll('[style="bold\nshape="', '[style="bold"\nshape="');
  if (source === "") refuse("the file is empty");
  let graph;
  try {
    graph = parse(source, { maxInputSize: 0, maxASTNodes: 0 }).children
      .find((it) => it.type === "Graph");
  } catch (error) {
    const { message, cause } = error as Error;
    const { found, location } = Object(cause);
    if (!/^\s*(strict\s+)?(di)?graph\b/im.test(source)) {
      refuse("it is not a graph in the DOT language");
    }
    if (found === null || !source.endsWith("}")) {
      refuse(`it is cut short, at line ${source.split("\n").length}`);
    }
    refuse(`it is not valid DOT${location ? `, at line ${location.start.line}` : ""}: ${message}`);
  }
  return graph?.directed ? graph.children : refuse("it is not a digraph, so it gives no order");
}

/** Puts each cluster inside the child nodes that name it. What is left is the graph. */
function assemble(declared: Map<string, Declared>, edges: Topology["edges"]): Topology {
  const nodes = [...declared].map(([id, it]) => ({ cluster: it.cluster, ...nodeOf(id, it) }));
  const members = Map.groupBy(nodes, ({ cluster }) => cluster);
  const edgesIn = Map.groupBy(edges, ([from, to]) => {
    const { cluster } = declared.get(from)!;
    if (cluster === declared.get(to)!.cluster) return cluster;
    return refuse(`the edge from ${from} to ${to} joins two graphs`);
  });
  for (const [cluster, own] of members) {
    refuseCycle({ nodes: own.map(({ node }) => node), edges: edgesIn.get(cluster) ?? [] });
  }
  const used = new Set<string>();
  let count = 0;
  const build = (cluster: string, path: readonly string[]): Topology => {
    if (path.length > MAX_DEPTH) {
      refuse(`child graphs are nested over ${MAX_DEPTH} deep, or in a cycle`);
    }
    // CUDA prints a graph once, however many child nodes have it.
    const suffix = used.has(cluster) ? ` in ${path.at(-1)}` : "";
    used.add(cluster);
    return {
      nodes: members.get(cluster)!.map(({ node, holds }): Node => {
        if (++count > MAX_NODES) refuse(`it has over ${formatCount(MAX_NODES)} nodes, the limit`);
        const id = node.id + suffix;
        if (node.kind !== "child") return { ...node, id };
        // toDot() does not show what a child holds.
        const inner: Topology = holds && members.has(holds)
          ? build(holds, [...path, id])
          : { nodes: [{ id: `the inside of ${id}`, kind: "kernel" }], edges: [] };
        return { ...node, id, inner };
      }),
      edges: (edgesIn.get(cluster) ?? []).map(([from, to]) => [from + suffix, to + suffix]),
    };
  };
  const inner = new Set(nodes.map(({ holds }) => holds));
  const [top, second] = members.keys().filter((cluster) => !inner.has(cluster));
  if (top === undefined) refuse("its child graphs hold each other, in a cycle");
  if (second !== undefined) refuse(`it has several graphs, and no node holds ${second || top}`);
  return build(top, []);
}

function refuseCycle(graph: Topology): void {
  const done = new Set(sorted(graph));
  let id = graph.nodes.find((node) => !done.has(node.id))?.id;
  if (id === undefined) return;
  const { parents } = neighboursOf(graph.edges);
  for (
    const seen = new Set<string>();
    !seen.has(id);
    id = parents.get(id)!.find((it) => !done.has(it))!
  ) {
    seen.add(id);
  }
  refuse(`its edges form a cycle, through ${id}`);
}

/** A node, and the cluster that it holds. A label that names no kind is taken for a kernel's. */
function nodeOf(id: string, { attributes }: Declared): { node: Node; holds?: string } {
  const { label = "", shape, style } = attributes;
  // toDot() has a number, a kind and details. HIP and CUDA have lines, or the cells of a record.
  const [, ownWord, details] = label.match(/^\d+: (\w+) ?(.*)/) ?? [];
  const cells = label.split(/\\n|[\n|{}]|\\<\\<\\<|StreamId:/).map((cell) => cell.trim())
    .filter((cell) => !/^(ID|\d+( \(topoId: \d+\))?|)$/.test(cell));
  const [word = "", next] = ownWord ? [ownWord.toUpperCase(), details.split(" <<<")[0]] : cells;
  const isDrawnAsKernel = shape === "octagon" || style === "bold";
  const holds = isDrawnAsKernel ? undefined : cells.find((cell) => /^graph_\d+$/.test(cell));
  const isKeyword = ownWord !== undefined || /^[A-Z_]{4,}$/.test(word) && shape !== undefined;
  const kind = isDrawnAsKernel
    ? "kernel"
    : KINDS.get(word) ?? (holds ? "child" : isKeyword ? "other" : "kernel");
  const symbol = kind === "other" ? word : kind === "kernel" && (word === "KERNEL" ? next : word);
  return {
    holds,
    node: {
      id,
      kind,
      ...symbol && { symbol },
      ...kind === "copy" && copyOf(label),
      ...details?.endsWith("(disabled)") && { disabled: true },
    },
  };
}

function copyOf(label: string): Pick<Node, "direction" | "byteLength"> {
  const ends = label.match(/\b([HD])to([HD])\b/) ?? label.match(/, (\w+) to (\w+)/) ?? [];
  const [from, to] = [ends[1], ends[2]].map((end) => /^(H|array|pinned)$/.test(end) ? "H" : "D");
  const [, digits = "0", unit] =
    label.match(/(?:to[HD], ?|Width \| |: copy )([\d,]+)(?: ([KMG])iB)?/) ?? [];
  const byteLength = Number(digits.replaceAll(",", "")) *
    1024 ** (unit ? "KMG".indexOf(unit) + 1 : 0);
  return { direction: `${from}to${to}`, byteLength };
}
