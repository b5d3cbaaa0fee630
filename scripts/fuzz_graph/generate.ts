/** Random programs. The same seed gives the same ones on every platform. */

import type * as FastCheck from "npm:fast-check@5.0.1";
import {
  allNodes,
  type BufferName,
  type Change,
  type ElementSize,
  endOf,
  isWork,
  type Node,
  type Operation,
  type Place,
  type Program,
  type Step,
  type Work,
} from "./program.ts";
import { orderConflicts, overlap } from "./races.ts";

type Fc = typeof FastCheck;
type Arbitrary<T> = FastCheck.Arbitrary<T>;

const MAX_ROW_ELEMENTS = 96;

/** Numbers from which work of any kind can be made. */
interface Sketch {
  buffers: [BufferName, BufferName];
  offsets: [number, number];
  /** From the end of a row to the start of the next, at each end. */
  gaps: [number, number];
  count: number;
  rows: number;
  elementSize: ElementSize;
  value: number;
  slow: boolean;
}

interface WorkSketch {
  kind: Work["kind"];
  sketch: Sketch;
}

interface NodeSketch {
  operation:
    | WorkSketch
    | { kind: "empty" | "wait" | "record" }
    | { kind: "malloc"; sketch: Sketch }
    | { kind: "child"; nodes: NodeSketch[] };
  /** How many nodes back each parent is. */
  back: number[];
}

interface ChangeSketch {
  pick: number;
  reach: "value" | "address" | "shape";
  sketch: Sketch;
}

interface StepSketch {
  kind: Step["kind"];
  changes: ChangeSketch[];
  work: WorkSketch;
}

interface ProgramSketch {
  captured: boolean;
  nodes: NodeSketch[];
  steps: StepSketch[];
  /** Work on another stream, before the graph and after it. */
  before?: WorkSketch;
  behind?: WorkSketch;
}

function workOf(kind: Work["kind"], sketch: Sketch): Work {
  const { buffers, offsets, gaps, count, slow } = sketch;
  const elementSize = kind === "memset" ? sketch.elementSize : 1;
  const rows = kind === "kernel" ? 1 : sketch.rows;
  const width = elementSize * (rows > 1 ? (count - 1) % MAX_ROW_ELEMENTS + 1 : count);
  const [from, to] = [0, 1].map((end): Place => ({
    buffer: buffers[end],
    offset: offsets[end] - offsets[end] % elementSize,
    width,
    rows,
    pitch: rows > 1 ? width + elementSize * gaps[end] : width,
  }));
  const value = sketch.value % 256 ** elementSize;
  if (kind === "memset") return { kind, to, elementSize, value };
  const ends = { from, to: overlap(from, to) ? { ...to, offset: endOf(from) } : to };
  return kind === "copy" ? { kind, ...ends } : { kind, ...ends, value, slow };
}

/** A node's sketch with parts of another, but never so that a copy changes its form. */
function revise(old: Sketch, { reach, sketch: fresh }: ChangeSketch): Sketch {
  const revalued = { ...old, value: fresh.value, slow: fresh.slow };
  if (reach === "value") return revalued;
  const buffers = old.buffers.map((name, end) =>
    name === "h" || fresh.buffers[end] === "h" ? name : fresh.buffers[end]
  ) as Sketch["buffers"];
  const moved = { ...revalued, buffers, offsets: fresh.offsets };
  if (reach === "address") return moved;
  const { gaps, count, elementSize } = fresh;
  return old.rows > 1 ? { ...moved, gaps } : { ...moved, count, elementSize };
}

function programOf({ captured, before, behind, ...drawn }: ProgramSketch): Program {
  const sketches = new Map<number, Sketch>();
  let nextId = 0;
  const graphOf = (list: NodeSketch[]): Node[] => {
    const nodes: Node[] = [];
    for (const { operation: plan, back } of list) {
      const id = nextId++;
      if ("sketch" in plan) sketches.set(id, plan.sketch);
      const operation: Operation = plan.kind === "child"
        ? { kind: "child", nodes: graphOf(plan.nodes) }
        : plan.kind === "malloc"
        ? { kind: "malloc", work: workOf("copy", { ...plan.sketch, rows: 1 }) }
        : "sketch" in plan
        ? workOf(plan.kind, plan.sketch)
        : plan;
      nodes.push({ id, operation, after: back.flatMap((n) => nodes.at(-n)?.id ?? []) });
    }
    return nodes;
  };
  const eventNode = (kind: "wait" | "record", beside?: WorkSketch): Node[] =>
    beside
      ? [{ id: nextId++, operation: { kind, work: workOf(beside.kind, beside.sketch) }, after: [] }]
      : [];
  const nodes = [
    ...eventNode("wait", before),
    ...graphOf(drawn.nodes),
    ...eventNode("record", behind),
  ];
  const allocates = nodes.some(({ operation }) => operation.kind === "malloc");

  const changeAmong = (among: Node[], change: ChangeSketch): Change[] => {
    const working = among.filter(({ operation }) => isWork(operation));
    if (working.length === 0) return [];
    const { id, operation } = working[change.pick % working.length];
    return [{ id, work: workOf((operation as Work).kind, revise(sketches.get(id)!, change)) }];
  };
  const disabled: number[] = [];
  const steps = drawn.steps.flatMap(({ kind, changes, work }): Step[] => {
    if (kind === "launch" || kind === "queue" || kind === "sync") return [{ kind }];
    if (kind === "stream") return [{ kind, work: workOf(work.kind, work.sketch) }];
    if (kind === "update") {
      if (allocates) return [];
      const all = changes.flatMap((change) => changeAmong(allNodes(nodes), change));
      return [{ kind, changes: [...new Map(all.map((it) => [it.id, it])).values()] }];
    }
    return changeAmong(nodes, changes[0]).map(({ id, work }): Step => {
      if (kind === "set") return { kind, id, work };
      if (kind === "disable") disabled.push(id);
      return { kind, id: kind === "enable" ? disabled.pop() ?? id : id };
    });
  });
  const launches = steps.some(({ kind }) => kind === "queue") && steps.at(-1)!.kind === "stream";
  return orderConflicts({
    captured,
    nodes,
    steps: [...steps, { kind: launches ? "sync" : "launch" }],
  });
}

/**
 * Each program has only some of these. If all had all, nearly every one would meet a listed bug,
 * and that would hide the rest.
 */
const FEATURES = [
  "memset",
  "copy",
  "pinned",
  "rows",
  "child",
  "event",
  "malloc",
  "disable",
  "set",
  "update",
  "stream",
  "queue",
] as const;
type Feature = typeof FEATURES[number];

function arbitraryProgram(
  fc: Fc,
  features: readonly Feature[],
  captured: boolean,
  large: boolean,
): Arbitrary<Program> {
  const given = <const T>(feature: Feature, ...values: T[]): T[] =>
    features.includes(feature) ? values : [];
  const built = <const T>(feature: Feature, ...values: T[]): T[] =>
    captured ? [] : given(feature, ...values);
  const weighted = <T>(...choices: [number, Arbitrary<T>][]): Arbitrary<T> =>
    fc.oneof(...choices.map(([weight, arbitrary]) => ({ weight, arbitrary })));
  const between = (min: number, max: number): Arbitrary<number> => fc.integer({ min, max });
  const times = (unit: number, min: number, max: number): Arbitrary<number> =>
    between(min, max).map((n) => n * unit);
  const pair = <T>(one: Arbitrary<T>): Arbitrary<[T, T]> => fc.tuple(one, one);
  const list = <T>(one: Arbitrary<T>, minLength: number, maxLength: number): Arbitrary<T[]> =>
    fc.array(one, { minLength, maxLength, size: "max" });

  // Most work falls in the first few hundred bytes, so that nodes depend on one another's results.
  const sketch: Arbitrary<Sketch> = fc.record({
    buffers: pair(fc.constantFrom<BufferName[]>("a", "b", "a", "b", ...given("pinned", "h"))),
    // In a large graph that would make one chain.
    offsets: pair(large ? between(0, 8000) : weighted([2, between(0, 300)], [1, times(64, 0, 4)])),
    gaps: pair(weighted([3, between(0, 40)], [1, times(16, 0, 4)])),
    count: weighted([9, between(1, 200)], [9, times(16, 1, 16)], [
      large ? 0 : 1,
      between(4000, 40_000),
    ]),
    rows: weighted([3, fc.constant(1)], [given("rows", 1).length, between(2, 18)]),
    elementSize: fc.constantFrom<ElementSize[]>(1, 2, 4),
    value: between(0, 0xffffffff),
    slow: fc.boolean(),
  });
  const kind = fc.constantFrom<Work["kind"][]>(
    "kernel",
    ...given("memset", "memset"),
    ...given("copy", "copy"),
  );
  const work: Arbitrary<WorkSketch> = fc.record({ kind, sketch });
  const graph = (depth: number, minNodes: number, maxNodes: number): Arbitrary<NodeSketch[]> => {
    const rare: Arbitrary<NodeSketch["operation"]>[] = [
      fc.constant({ kind: "empty" }),
      ...depth < 2
        ? built("child", fc.record({ kind: fc.constant("child"), nodes: graph(depth + 1, 1, 4) }))
        : [],
      ...depth > 0 ? [] : [
        ...built("event", fc.record({ kind: fc.constantFrom("wait", "record") })),
        ...built("malloc", fc.record({ kind: fc.constant("malloc"), sketch })),
      ],
    ];
    const operation = weighted<NodeSketch["operation"]>([3, work], [1, fc.oneof(...rare)]);
    const back = weighted([3, between(1, 3)], [1, between(1, maxNodes)]);
    // A runtime may have a path of its own for a graph that is one chain.
    return weighted(
      [
        3,
        list(
          fc.record({ operation, back: fc.uniqueArray(back, { maxLength: 2 }) }),
          minNodes,
          maxNodes,
        ),
      ],
      [1, list(fc.record({ operation, back: fc.constant([1]) }), minNodes, maxNodes)],
    );
  };
  const change: Arbitrary<ChangeSketch> = fc.record({
    pick: between(0, 999),
    reach: fc.constantFrom("value", "address", "shape"),
    sketch,
  });
  const step: Arbitrary<StepSketch> = fc.record({
    kind: fc.constantFrom<Step["kind"][]>(
      "launch",
      ...given("queue", "queue"),
      ...given("stream", "stream", "queue"),
      ...built("disable", "disable", "enable"),
      ...built("set", "set"),
      ...given("update", "update"),
    ),
    changes: list(change, 1, 3),
    work,
  });
  const beside = fc.oneof(fc.constant(undefined), ...built("event", work));
  return fc.record({
    captured: fc.constant(captured),
    nodes: large ? graph(0, 20, 150) : graph(0, 1, 12),
    steps: list(step, 0, 8),
    before: beside,
    behind: beside,
  }).map(programOf);
}

/** Draws programs. More of them from one seed begin with the same ones. */
export async function generate(seed: number, count: number): Promise<Program[]> {
  const fc = await import("npm:fast-check@5.0.1");
  const oneIn = (n: number): Arbitrary<boolean> => fc.nat(n - 1).map((it) => it === 0);
  const programs = fc.tuple(fc.tuple(...FEATURES.map(() => oneIn(3))), oneIn(5), oneIn(8))
    .chain(([chosen, captured, large]) =>
      arbitraryProgram(fc, FEATURES.filter((_, i) => chosen[i]), captured, large)
    );
  return await fc.sample(fc.noBias(programs), { seed, numRuns: count });
}
