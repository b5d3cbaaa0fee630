/** What makes a program one that HIP must accept, and that has only one right result. */

import {
  allGraphs,
  allNodes,
  changesOf,
  isWork,
  type Node,
  type Operation,
  placesOf,
  type Program,
  type Work,
  worksOf,
} from "./program.ts";
import { orderConflicts, overlap } from "./races.ts";
import { formatWork } from "./text.ts";

const MAX_BYTES = 2 ** 24;
const MAX_ROWS = 1024;

function workProblem(work: Work): string | undefined {
  const { to } = work;
  for (const place of placesOf(work)) {
    if (place.width < 1 || place.rows < 1) return "covers no byte";
    if (place.pitch < place.width) return "has a pitch below its width";
    if (place.rows > MAX_ROWS) return `has more than ${MAX_ROWS} rows`;
    if (place.offset + place.rows * place.pitch > MAX_BYTES) {
      return `reaches past byte ${MAX_BYTES}`;
    }
    if (place.width !== to.width || place.rows !== to.rows) return "has ends of different shapes";
  }
  const size = work.kind === "memset" ? work.elementSize : 1;
  if ("value" in work && work.value >= 256 ** size) return `has a value of over ${8 * size} bits`;
  if ([to.offset, to.width, to.pitch].some((bytes) => bytes % size !== 0)) {
    return `needs an offset, a width and a pitch that are multiples of ${size}`;
  }
  if (work.kind === "kernel" && to.rows > 1) return "has rows, and a kernel takes linear memory";
  if ("from" in work && overlap(work.from, to)) return "has ends that overlap";
}

/** What no update may change. */
function fixedPart(operation: Operation): string {
  if (operation.kind !== "copy") {
    return `a${operation.kind === "empty" ? "n" : ""} ${operation.kind}`;
  }
  const [from, to] = placesOf(operation).map(({ buffer }) => buffer === "h" ? "host" : "device");
  return `a ${operation.to.rows > 1 ? "pitched" : "linear"} copy from ${from} to ${to}`;
}

function graphProblem({ nodes }: Program): string | undefined {
  const ids = allNodes(nodes).map(({ id }) => id);
  const repeated = ids.find((id, i) => ids.indexOf(id) < i);
  if (repeated !== undefined) return `two nodes are named n${repeated}`;
  for (const graph of allGraphs(nodes)) {
    if (graph.length === 0) return "a graph has no node";
    for (const [i, { id, after }] of graph.entries()) {
      const stray = after.find((parent) => !graph.slice(0, i).some((it) => it.id === parent));
      if (stray === undefined) continue;
      return `n${id} is after n${stray}, which is not an earlier node of the same graph`;
    }
  }
}

function nodeProblem({ captured, nodes }: Program, node: Node): string | undefined {
  const { operation } = node;
  if (isWork(operation) || operation.kind === "empty") return;
  if (captured) return "cannot be captured";
  if (operation.kind === "child") return;
  const { kind, work } = operation;
  if (!nodes.includes(node)) return "must be in the outer graph";
  if (kind === "malloc" && (work?.kind !== "copy" || work.to.rows > 1)) {
    return "needs a linear copy";
  }
  // No edge could order the other stream's work with a node on the wrong side of the event.
  if (work && kind === "wait" && node !== nodes[0]) return "has work, so it must come first";
  if (work && kind === "record" && node !== nodes.at(-1)) return "has work, so it must come last";
}

function stepProblem({ captured, nodes, steps }: Program): string | undefined {
  const last = steps.at(-1)?.kind;
  if (last !== "launch" && last !== "sync") return 'the last step must be "launch" or "sync"';
  for (const step of steps) {
    if (captured && "id" in step) return `a captured graph has no "${step.kind}"`;
    if (step.kind === "update" && nodes.some(({ operation }) => operation.kind === "malloc")) {
      return 'a graph that allocates has no "update"';
    }
    if ("id" in step && !nodes.some(({ id, operation }) => id === step.id && isWork(operation))) {
      return `"${step.kind}" needs a memset, copy or kernel of the outer graph, not n${step.id}`;
    }
    for (const { id, work } of changesOf(step)) {
      const node = allNodes(nodes).find((it) => it.id === id);
      if (!node) return `there is no node n${id} to update`;
      const [was, becomes] = [node.operation, work].map(fixedPart);
      if (was !== becomes) return `n${id} is ${was}, and cannot become ${becomes}`;
    }
  }
}

/** The first rule that a program breaks, if any. */
export function problemOf(program: Program): string | undefined {
  let problem = graphProblem(program) ?? stepProblem(program);
  if (problem) return problem;
  for (const node of allNodes(program.nodes)) {
    problem = nodeProblem(program, node);
    if (problem) return `n${node.id} = ${node.operation.kind} ${problem}`;
  }
  for (const work of worksOf(program)) {
    problem = workProblem(work);
    if (problem) return `"${formatWork(work)}" ${problem}`;
  }
  orderConflicts(program, (from, to) => {
    problem ??= `n${from.id} and n${to.id} race. Put n${to.id} after n${from.id}`;
  });
  return problem;
}

/**
 * Whether a platform is within its rights to refuse a node this work. CUDA does not update pitched
 * copies, nor always a memset's shape, and HIP measures a pitched memset against its allocation.
 */
export function mayRefuse(current: Work, next: Work): boolean {
  if (current.to.rows > 1 || next.to.rows > 1) return true;
  if (current.kind !== "memset" || next.kind !== "memset") return false;
  return formatWork({ ...current, value: next.value }) !== formatWork(next);
}
