/** What a program must give. It has no races, so its nodes can run in the order of its text. */

import {
  allNodes,
  type BufferName,
  buffersOf,
  type Change,
  changed,
  type Program,
  rowStarts,
  type Work,
  workIn,
} from "./program.ts";

/** A buffer's first contents, which differ from every other's. */
export function initialBytes(name: BufferName, size: number): Uint8Array {
  const start = 67 * name.charCodeAt(0);
  return new Uint8Array(size).map((_, i) => 1 + (start + i) % 211);
}

function perform(work: Work, memory: Map<BufferName, Uint8Array>): void {
  const target = memory.get(work.to.buffer)!;
  const sources = "from" in work ? rowStarts(work.from) : [];
  for (const [row, start] of rowStarts(work.to).entries()) {
    const to = target.subarray(start, start + work.to.width);
    if (work.kind === "memset") {
      to.set(to.map((_, i) => work.value >>> 8 * (i % work.elementSize)));
      continue;
    }
    const from = memory.get(work.from.buffer)!.subarray(sources[row], sources[row] + to.length);
    to.set(work.kind === "copy" ? from : to.map((old, i) => 3 * old + from[i] + work.value));
  }
}

/** The bytes of each of `buffersOf(program)`, at each step that waits. */
export function predict(program: Program): Uint8Array[][] {
  const memory = new Map(
    buffersOf(program).map(({ name, size }) => [name, initialBytes(name, size)]),
  );
  const disabled = new Set<number>();
  let changes: readonly Change[] = [];
  return program.steps.flatMap((step) => {
    if (step.kind === "disable") disabled.add(step.id);
    else if (step.kind === "enable") disabled.delete(step.id);
    else if (step.kind === "set") changes = [...changes, step];
    else if (step.kind === "update") changes = step.changes;
    else if (step.kind === "stream") perform(step.work, memory);
    else if (step.kind !== "sync") {
      for (const node of allNodes(program.nodes)) {
        const work = workIn(changed(node, changes));
        if (work && !disabled.has(node.id)) perform(work, memory);
      }
    }
    const waits = step.kind === "launch" || step.kind === "sync";
    return waits ? [[...memory.values()].map((bytes) => bytes.slice())] : [];
  });
}
