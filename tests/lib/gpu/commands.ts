/** Random programs for `interpreter.ts`. Numbers that name a resource count round its pool. */

import * as fc from "npm:fast-check@5.0.1";

const index = fc.nat(7);
const rarely = (usual, ...others) =>
  fc.oneof({ weight: 24, arbitrary: usual }, { weight: 1, arbitrary: fc.constantFrom(...others) });
const integer = (min, max) => rarely(fc.integer({ min, max }), 0, -1, 1.5, NaN, 2 ** 32, 5000);
const record = (fields) => fc.record(fields, { noNullPrototype: true });
const command = (op, fields = {}) => record({ op: fc.constant(op), ...fields });

const placeIn = (memory) =>
  record({
    memory,
    dimensions: fc.constantFrom(1, 2, 3),
    asArray: fc.constantFrom(false, false, false, true),
    x: fc.oneof(fc.constantFrom(0, 4, 16), integer(0, 9)),
    y: fc.nat(2),
    z: fc.nat(1),
    spare: fc.constantFrom(0, 4, 12, 1),
  });
const slot = fc.nat(12);
const place = placeIn(slot);
/** Slots 5 and 7 hold typed arrays. */
const target = placeIn(fc.constantFrom(0, 1, 2, 3, 4, 6, 8, 9, 10, 11, 12));
const extent = record({
  widthBytes: fc.oneof(fc.constantFrom(4, 16, 32), integer(1, 32)),
  height: fc.integer({ min: 1, max: 4 }),
  depth: fc.constantFrom(1, 1, 2, 3),
});
const value = integer(0, 255);

/** What can be done at once, queued, captured or made a node. */
const work = fc.oneof(
  command("memset", { to: target, extent, value, size: fc.constantFrom(1, 1, 1, 2, 4) }),
  command("fill", { to: target, extent, value, length: integer(1, 16) }),
  command("copy", { from: place, to: place, extent }),
  command("copy", { from: place, to: place, extent }),
  command("add", { to: target, extent, value, block: integer(1, 64) }),
);
const stream = fc.option(index, { nil: undefined, freq: 3 });
const plainNode = fc.oneof(
  { weight: 8, arbitrary: work },
  { weight: 1, arbitrary: fc.oneof(command("empty"), command("host"), command("record")) },
);
/** A copy by way of memory that is allocated and freed in a stream's or a graph's order. */
const staged = command("staged", { from: place, to: place, extent });
const node = fc.oneof(
  { weight: 1, arbitrary: staged },
  { weight: 12, arbitrary: plainNode },
  { weight: 1, arbitrary: command("child", { nodes: fc.array(plainNode, { maxLength: 3 }) }) },
);
const step = record({ stream: fc.nat(2), work: fc.oneof({ weight: 8, arbitrary: work }, staged) });

const COMMANDS = [
  [12, command("work", { work, stream })],
  [1, command("work", { work: staged, stream: index })],
  [1, command("host", { stream: index })],
  [
    1,
    command("read", { slot, type: fc.constantFrom("Int16Array", "Uint32Array", "BigInt64Array") }),
  ],
  [
    4,
    command("graph", {
      nodes: fc.array(node, { maxLength: 6 }),
      chain: fc.boolean(),
      clone: fc.boolean(),
      stream,
    }),
  ],
  [
    3,
    command("capture", {
      steps: fc.array(step, { maxLength: 4 }),
      ending: rarely(fc.constant("join"), "throw", "allocate", "read", "unjoined"),
      stream: index,
    }),
  ],
  [2, command("launch", { exec: index, stream, wait: fc.boolean(), upload: fc.boolean() })],
  [2, command("enable", { exec: index, node: index, enabled: fc.boolean() })],
  [3, command("set", { exec: index, node: index, shift: fc.nat(4), inGraph: fc.boolean() })],
  [2, command("update", { exec: index, shift: fc.nat(4), other: rarely(fc.constant(-1), 0, 1) })],
  [
    1,
    command("edit", {
      exec: index,
      how: fc.constantFrom("addEdge", "removeEdge", "remove"),
      from: index,
      to: index,
    }),
  ],
  [
    1,
    command("dispose", {
      pool: fc.constantFrom("memory", "streams", "graphs", "execs", "events"),
      which: slot,
    }),
  ],
  [
    1,
    command("allocate", {
      slot,
      kind: fc.constantFrom(0, 1, 2, 3, 4, 6, 7, 8, 9, 10),
      device: index,
      bytes: rarely(fc.integer({ min: 200, max: 900 }), 0, 1.5),
    }),
  ],
  [1, command("stream", { nonBlocking: fc.boolean(), device: index })],
  [1, command("wait", { stream: index, how: fc.constantFrom("synchronize", "done") })],
  [1, command("observe")],
];

export const programs = fc.array(
  fc.oneof(...COMMANDS.map(([weight, arbitrary]) => ({ weight, arbitrary }))),
  { minLength: 1, maxLength: 30, size: "max" },
);
