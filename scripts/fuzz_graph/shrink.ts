/**
 * Making a program smaller. fast-check would shrink the numbers that it was drawn from, where
 * dropping one node changes what every later edge and step refers to.
 */

import {
  allNodes,
  type Change,
  changesOf,
  endOf,
  isWork,
  mapGraphs,
  type Node,
  type Operation,
  type Place,
  placesOf,
  type Program,
  type Step,
  type Work,
  workIn,
} from "./program.ts";
import { problemOf } from "./rules.ts";
import { format } from "./text.ts";

/** Rewrites the graph that holds a node, and drops the steps whose nodes are then gone. */
function edit(program: Program, id: number, rewrite: (graph: readonly Node[]) => Node[]): Program {
  const nodes = mapGraphs(
    program.nodes,
    (graph) => graph.some((node) => node.id === id) ? rewrite(graph) : graph,
  );
  const working = allNodes(nodes).filter(({ operation }) => isWork(operation));
  const exists = (one: { id: number }): boolean => working.some((node) => node.id === one.id);
  const steps = program.steps
    .filter((step) => !("id" in step) || exists(step))
    .map((step) => "changes" in step ? { ...step, changes: step.changes.filter(exists) } : step);
  return { ...program, nodes, steps };
}

/** Puts other nodes in a node's place. What followed it follows `exits` instead. */
function splice(program: Program, id: number, nodes: Node[], exits: readonly number[]): Program {
  return edit(program, id, (graph) =>
    graph.flatMap((node) => {
      if (node.id === id) return nodes;
      const after = node.after.flatMap((parent) => parent === id ? exits : parent);
      return { ...node, after: [...new Set(after)] };
    }));
}

function replace(program: Program, node: Node): Program {
  return splice(program, node.id, [node], [node.id]);
}

function inline(program: Program, { id, after }: Node, inner: readonly Node[]): Program {
  const nodes = inner.map((node) => node.after.length > 0 ? node : { ...node, after });
  const leaves = inner.filter((node) => !inner.some((other) => other.after.includes(node.id)));
  return splice(program, id, nodes, leaves.map((node) => node.id));
}

/** Numbers from `least` up to just below `value`, with ever smaller gaps. */
function* below(value: number, least: number, unit: number): Generator<number> {
  for (let cut = (value - least) / unit; cut >= 1; cut /= 2) yield value - unit * Math.floor(cut);
}

function* simplerWork(work: Work): Generator<Work> {
  const unit = work.kind === "memset" ? work.elementSize : 1;
  const ends = "from" in work ? ["from", "to"] as const : ["to"] as const;
  const places = placesOf(work);
  const reshape = (change: Partial<Place>, only?: number): Work => ({
    ...work,
    ...Object.fromEntries(ends.map((end, i) => {
      const place = only === undefined || only === i ? { ...places[i], ...change } : places[i];
      return [end, place.rows === 1 ? { ...place, pitch: place.width } : place];
    })),
  });
  if (work.to.rows > 1) yield reshape({ rows: 1, width: endOf(work.to) - work.to.offset });
  for (const rows of below(work.to.rows, 1, 1)) yield reshape({ rows });
  for (const [i, { buffer, offset, width, pitch }] of places.entries()) {
    for (const lower of below(offset, 0, unit)) yield reshape({ offset: lower }, i);
    for (const lower of below(pitch, width, unit)) yield reshape({ pitch: lower }, i);
    if (buffer !== "a") yield reshape({ buffer: "a" }, i);
    if (buffer === "h") yield reshape({ buffer: "b" }, i);
  }
  for (const width of below(work.to.width, unit, unit)) yield reshape({ width });
  if (work.kind === "memset" && unit > 1) {
    yield { ...work, elementSize: 1, value: work.value % 256 };
  }
}

function* simplerSteps(steps: readonly Step[]): Generator<Step[]> {
  for (const [i, step] of steps.entries()) {
    const changes = changesOf(step);
    const changed = (list: Change[]): Step[] =>
      steps.with(
        i,
        step.kind === "set" ? { ...step, ...list[0] } : { kind: "update", changes: list },
      );
    if (step.kind === "stream") {
      for (const work of simplerWork(step.work)) yield steps.with(i, { ...step, work });
    }
    for (const [j, { id, work }] of changes.entries()) {
      if (step.kind === "update") yield changed(changes.toSpliced(j, 1));
      for (const next of simplerWork(work)) yield changed(changes.with(j, { id, work: next }));
    }
  }
}

/** Programs with fewer steps, nodes or edges. Some of them break a rule. */
function* smaller(program: Program): Generator<Program> {
  const { steps } = program;
  const nodes = allNodes(program.nodes).reverse();
  for (let count = program.nodes.length >> 1; count > 1; count >>= 1) {
    for (let from = 0; from < program.nodes.length; from += count) {
      yield program.nodes.slice(from, from + count).reduceRight(
        (rest, { id, after }) => splice(rest, id, [], after),
        program,
      );
    }
  }
  if (program.captured) yield { ...program, captured: false };
  for (const [i, { kind }] of steps.entries()) {
    yield { ...program, steps: steps.toSpliced(i, 1) };
    if (kind === "queue") yield { ...program, steps: steps.with(i, { kind: "launch" }) };
  }
  for (const { id, after } of nodes) yield splice(program, id, [], after);
  for (const node of nodes) {
    const { id, operation, after } = node;
    if (operation.kind === "child") yield inline(program, node, operation.nodes);
    if (nodes.some((it) => it.after.includes(id))) yield splice(program, id, [], []);
    if ("work" in operation && operation.work) {
      yield replace(program, { ...node, operation: operation.work });
      yield replace(program, { ...node, operation: { kind: operation.kind } });
    }
    if (operation.kind !== "empty") {
      yield replace(program, { ...node, operation: { kind: "empty" } });
    }
    for (const i of after.keys()) yield replace(program, { ...node, after: after.toSpliced(i, 1) });
  }
  // A change may matter only for the work that it brings, which the node can have from the start.
  for (const [i, step] of steps.entries()) {
    for (const { id, work } of changesOf(step)) {
      const node = nodes.find((it) => it.id === id)!;
      yield replace({ ...program, steps: steps.toSpliced(i, 1) }, { ...node, operation: work });
    }
  }
}

/** Programs of the same structure with plainer work. */
function* plainer(program: Program): Generator<Program> {
  for (const node of allNodes(program.nodes)) {
    const { operation } = node;
    const own = workIn(operation);
    for (const work of own ? simplerWork(own) : []) {
      yield replace(program, {
        ...node,
        operation: own === operation ? work : { ...operation, work } as Operation,
      });
    }
  }
  for (const steps of simplerSteps(program.steps)) yield { ...program, steps };
}

function renumber({ captured, nodes, steps }: Program): Program {
  const ids = allNodes(nodes).map(({ id }) => id);
  const rename = <T extends { id: number }>(one: T): T => ({ ...one, id: ids.indexOf(one.id) });
  const move = (node: Node): Node => ({
    ...rename(node),
    after: node.after.map((id) => ids.indexOf(id)),
  });
  return {
    captured,
    nodes: mapGraphs(nodes, (graph) => graph.map(move)),
    steps: steps.map((step) =>
      "changes" in step
        ? { ...step, changes: step.changes.map(rename) }
        : "id" in step
        ? rename(step)
        : step
    ),
  };
}

/**
 * Takes one simplification after another for as long as the program still `differs`. The work of one
 * that is already `explained` is left as it is.
 */
export async function shrink(
  program: Program,
  differs: (candidate: Program) => Promise<boolean>,
  explained: (program: Program) => boolean = () => false,
): Promise<Program> {
  const tried = new Set<string>();
  const first = async (candidates: Iterable<Program>): Promise<[Program?, number?]> => {
    let passed = 0;
    for (const candidate of candidates) {
      const text = format(candidate);
      if (!tried.has(text)) {
        tried.add(text);
        if (!problemOf(candidate) && await differs(candidate)) return [candidate, passed];
      }
      passed++;
    }
    return [];
  };
  while (true) {
    const before = program;
    for (const candidates of [smaller, plainer]) {
      if (candidates === plainer && explained(program)) continue;
      // A pass goes on from the candidate that it last kept, and not from those that just failed.
      for (let skipped = 0;;) {
        const [next, passed = 0] = await first(candidates(program).drop(skipped));
        if (!next) break;
        [program, skipped] = [next, skipped + passed];
      }
    }
    if (program === before) return renumber(program);
  }
}
