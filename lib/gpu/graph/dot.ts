/** A graph in Graphviz's DOT language. */

import { formatHex, formatSize, plural } from "../format.ts";
import { sizeOf } from "../memory/span.ts";
import { kindOf, type Operation } from "./operation.ts";
import type { Snapshot } from "./snapshot.ts";

function sizes(shape: Int32Array): string {
  return shape.join("x").replace(/(x1)+$/, "");
}

function detailsOf(operation: Operation): string | undefined {
  switch (operation.kind) {
    case "kernel": {
      const { kernel, shape } = operation;
      return `${kernel.name} <<<${sizes(shape.subarray(0, 3))}, ${sizes(shape.subarray(3, 6))}>>>`;
    }
    case "memset":
      return `${formatSize(sizeOf(operation.span))} to ${formatHex(operation.value)}`;
    case "copy":
      return `${
        formatSize(operation.byteLength)
      }, ${operation.from.place} to ${operation.to.place}`;
    case "malloc":
    case "free":
      return formatSize(operation.allocation.byteLength);
    case "child":
      return plural(operation.snapshot.operations.length, "node");
  }
}

/** `serials` name the nodes, and `disabled` has a 1 for each that is off. All go by position. */
export function toDot(
  serials: readonly number[],
  { operations, edges }: Pick<Snapshot, "operations" | "edges">,
  disabled?: Uint8Array,
): string {
  const nodes = operations.map((operation, i) => {
    const words = [
      `${serials[i]}:`,
      kindOf(operation),
      detailsOf(operation),
      disabled?.[i] && "(disabled)",
    ];
    const label = words.filter(Boolean).join(" ").replace(/["\\]/g, "\\$&");
    return `  n${serials[i]} [label="${label}"${disabled?.[i] ? ", style=dashed" : ""}];`;
  });
  const arrows = edges.flatMap((from, i) => i % 2 ? [] : [[serials[from], serials[edges[i + 1]]]])
    .sort(([a, b], [c, d]) => a - c || b - d)
    .map(([from, to]) => `  n${from} -> n${to};`);
  return ["digraph {", ...nodes, ...arrows, "}\n"].join("\n");
}
